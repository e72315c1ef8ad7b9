"""The memory monitor, in a process that finds a fake driver."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT
from support.programs import missing

PROGRAM = """
from teleflop_worker.runtime.memory_monitor import MemoryMonitor
print(MemoryMonitor(1).memory_used())
"""


@pytest.fixture
def memory_used(tmp_path):
    compiler = shutil.which("cc") or missing("there is no C compiler to build a fake driver")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        files = [ROOT / "tests/support/fake_driver.c", "-o", tmp_path / name]
        subprocess.run([compiler, "-shared", "-fPIC", *files], check=True)

    def run(program=PROGRAM, **fake):
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0,1"}
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=environment | fake, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr

    return run


def test_nvml_is_asked_about_the_gpu_on_the_same_bus(memory_used):
    assert memory_used() == (str(18 * 2**20), "")


def test_a_card_is_known_by_its_uuid(memory_used):
    program = "from teleflop_worker.runtime.devices import card_name; print(card_name(1))"
    assert memory_used(program) == (f"{2:032x}", "")


def test_an_nvml_that_fails_costs_only_the_figure(memory_used, tmp_path):
    assert memory_used(FAKE_NVML_STATUS="15") == ("None", "")
    (tmp_path / "libnvidia-ml.so.1").write_bytes(b"")  # It hides any real one.
    used, log = memory_used()
    assert (used, "cannot be shown" in log) == ("None", True)
