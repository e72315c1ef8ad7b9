"""These tests run the CUDA engine: on the GPU with `--device cuda`, and else on the emulator."""

import pytest

from integration.backends.bigint.emulator import COMPILER, EmulatedGpu
from teleflop_worker.backends.cpu.bigint import GmpIntegers
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    if COMPILER is None:
        pytest.skip("there is no C++ compiler to build the kernels for the CPU")
    return EmulatedGpu(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="session")
def gpu(device, request):
    if device == "cuda":
        return request.getfixturevalue("backend").multiplier.gpu
    return request.getfixturevalue("emulator")


@pytest.fixture(autouse=True)
def give_memory_back(device, backend):
    """Tests may run side by side on one GPU, and the longest take a quarter of it."""
    yield
    if device == "cuda":
        backend.xp.get_default_memory_pool().free_all_blocks()


@pytest.fixture(scope="session")
def engine(gpu):
    return CudaIntegers(Multiplier(gpu))


@pytest.fixture(params=["cuda", "gmp"])
def either(request):
    return request.getfixturevalue("engine") if request.param == "cuda" else GmpIntegers()
