"""Every CUDA kernel compiles. NVRTC needs no GPU."""

import pytest

compiler = pytest.importorskip("teleflop_worker.cuda.compiler", reason="NVRTC is not installed")

REALS = [{"REAL": "float"}, {"REAL": "double"}]
VARIANTS = {
    "cast.cu": [
        {"FROM": source, "TO": target}
        for source, target in [
            ("bool", "float64"),
            ("uint64", "complex64"),
            ("float16", "float32"),
            ("float64", "float16"),
            ("complex128", "complex64"),
        ]
    ],
    "hermitian.cu": REALS,
    "mirror.cu": [real | {"PARTS": parts} for real in REALS for parts in (1, 2)],
    "nothing.cu": [{}],
    "philox.cu": [{"VALUE": value} for value in ("uint32", "float32", "float64")],
    "streams.cu": [
        {"STATE": f"curandState{state}_t", "VALUE": value, "DRAW": draw}
        for state, value, draw in [
            ("Philox4_32_10", "double", "normal"),
            ("XORWOW", "unsigned", "poisson"),
            ("MRG32k3a", "float", "lognormal"),
        ]
    ],
    "stretch.cu": REALS,
}


def test_every_kernel_is_listed():
    """Those in folders are compiled by the tests of their own family."""
    assert {path.name for path in compiler.KERNELS.glob("*.cu")} == VARIANTS.keys()


@pytest.mark.parametrize("source", VARIANTS)
@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_kernel_compiles(source, arch, long):
    """The oldest architecture lacks the most, so every variant is compiled for that one."""
    for defines in VARIANTS[source][: None if arch == "sm_75" or long else 1]:
        assert compiler.compile_cubin(source, arch, defines).startswith(b"\x7fELF")
