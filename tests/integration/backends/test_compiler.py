"""Every CUDA kernel compiles, and every function in an expression, under CUDA 12 and 13.

NVRTC needs no GPU.
"""

import contextlib
import json
import math
import os
import re
import struct
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

from support import ROOT
from support.graphs import RandomGraph
from support.programs import installed
from teleflop.arrays import DType, Layout
from teleflop.errors import UnsupportedDtype
from teleflop.graph import Pipeline, make_plan
from teleflop.graph.fusion import Fusion, Terms
from teleflop.graph.nodes import walk
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.options import NUMBERS
from teleflop.ops.arrays.program import CHECKED, input_dtypes, translate
from teleflop_worker.backends.cuda.arrays.source import kernel_source
from teleflop_worker.backends.cuda.signatures import parameters

compiler = pytest.importorskip(
    "teleflop_worker.backends.cuda.compiler", reason="NVRTC is not installed"
)


def variants(names, *rows):
    return [dict(zip(names.split(), row.split(), strict=True)) for row in rows]


REALS, RADICES = variants("REAL", "float", "double"), variants("RADIX", "2", "10")
SUMS = ["Sum float16 float16", "Sum complex128 complex128", "IntegerSum bool int64"]
PRODUCTS = ["Product complex64 complex64", "Product float16 float16", "IntegerProduct int8 int64"]
VARIANTS = {
    "cast.cu": variants(
        "FROM TO",
        *("bool float64", "uint64 complex64", "float16 float32", "float64 float16"),
        "complex128 complex64",
    ),
    "gemv.cu": REALS,
    "hermitian.cu": REALS,
    "mirror.cu": [real | {"PARTS": parts} for real in REALS for parts in (1, 2)],
    "nothing.cu": [{}],
    "philox.cu": variants(
        "VALUE DRAW", "uint32 BITS", "float32 UNIFORM", "float32 NORMAL", "float64 LOGNORMAL"
    ),
    "put.cu": [{}],
    "handover.cu": variants("WHILE", "1", "0"),
    "streams.cu": variants(
        "STATE VALUE DRAW",
        "curandStatePhilox4_32_10_t double normal",
        "curandStateXORWOW_t unsigned poisson",
        "curandStateMRG32k3a_t float lognormal",
    ),
    "stretch.cu": REALS,
    "arrays/reduce.cu": variants(
        "REDUCER DTYPE OUT",
        *SUMS,
        *PRODUCTS,
        *("Variance complex128 float64", "Deviation float16 float16", "Norm float64 float64"),
        *("Min float16 float16", "Argmax uint8 int64"),
        *("ThinProduct float32 Row<4>", "ThinProduct complex128 Row<3>"),
    ),
    "arrays/scan.cu": variants(
        "REDUCER DTYPE OUT", *SUMS, *PRODUCTS, "Min float16 float16", "Max bool bool"
    ),
    "arrays/scatter.cu": variants(
        "DTYPE WIDE PLACE FUNCTION RADIX",
        *("float16 float64 uint8 add 16", "complex64 complex128 uint64 multiply 16"),
        "bool bool uint32 minimum 16",
    ),
    "arrays/search.cu": variants("DTYPE", "float16", "bool"),
    "arrays/sequential.cu": variants("DTYPE LANES", "float16 1", "float64 32"),
    "arrays/exact.cu": variants("DTYPE", "float16", "float64"),
    "arrays/take.cu": variants("DTYPE INDEX", "complex128 int8", "float16 uint64"),
    "sparse/diagonal.cu": variants("DTYPE INDEX", "int8 int32", "complex128 int64"),
    "sparse/short_rows.cu": variants(
        "DTYPE INDEX WEIGHTED", "float32 int32 0", "complex128 int64 1"
    ),
    "bigint/add.cu": RADICES,
    "bigint/clear.cu": [{}],
    "bigint/gcd.cu": variants("RADIX LIMBS", "2 9"),
    "bigint/inner.cu": [{}],
    "bigint/linear.cu": RADICES,
    "bigint/newton.cu": RADICES,
    "bigint/mulmod.cu": variants("RADIX LIMBS", "2 18"),
    "bigint/ntt_outer.cu": [{"OUTER_BITS": 12}],
    "bigint/ntt_rows.cu": [{}],
    "bigint/outer.cu": variants("RADIX OUTER_BITS", "2 9", "10 0"),
    "bigint/picking.cu": RADICES,
    "bigint/powmod.cu": variants("RADIX LIMBS RING", "2 9 Montgomery"),
    "bigint/product.cu": RADICES,
    "bigint/roots.cu": [{}],
    "bigint/rows.cu": [{}],
    "bigint/short.cu": RADICES,
    "bigint/transfer.cu": RADICES,
    "bigint/weighted.cu": variants("RADIX OUTER_BITS", "2 3"),
    "bigint/wraparound.cu": variants("RADIX STARTS", "2 2"),
}

# What a worker's installation has of the compiler and its headers, and what our compiler imports.
PACKAGES = {
    12: "cupy-cuda12x nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-curand-cu12",
    13: "cupy-cuda13x nvidia-cuda-nvrtc nvidia-cuda-runtime",
}
COMMON = "cuda-bindings cuda-core nvidia-curand platformdirs pydantic-settings"

COMPILE = """
import json, sys
from teleflop_worker.backends.cuda import compiler

for arguments in json.load(sys.stdin):
    assert compiler.compile_cubin(*arguments).startswith(b"\\x7fELF")
print(compiler.nvrtc.nvrtcVersion()[1])
"""


def python_of(toolkit):
    """This Python if it has the toolkit, else one with the pinned wheels of the toolkit."""
    if compiler.nvrtc.nvrtcVersion()[1] == toolkit:
        return sys.executable
    pins = ROOT / "requirements" / f"cuda{toolkit}.txt"
    packages = f"{PACKAGES[toolkit]} {COMMON}".split()
    pip = [sys.executable, "-m", "pip", "--python=bin/python", "--retries=0"]
    commands = [
        [sys.executable, "-m", "venv", "--without-pip", "."],
        [*pip, "install", "--quiet", "--no-compile", "--constraint", pins, *packages],
    ]
    recipe = [pins.read_text(), packages, sys.base_prefix, sys.version]
    return (
        installed(f"cuda{toolkit}", recipe, commands, os.environ | {"PYTHONPATH": ""})
        / "bin/python"
    )


def source_of(fusion):
    shapes = [term.shape for term in fusion.terms if term.op == "input"]
    strides = [tuple(math.prod(s[axis + 1 :]) for axis in range(len(s))) for s in shapes]
    return kernel_source(fusion, strides).text


def expression(code, *shapes):
    terms = Terms()
    specs = enumerate(zip(input_dtypes(code), shapes, strict=True))
    inputs = [terms.input(n, dtype, shape) for n, (dtype, shape) in specs]
    result = terms.expression(code, "0" * 32 * code.count("constant"), inputs)
    fault = terms.overflow(result)
    return source_of(Fusion(tuple(terms.terms), terms.terms[result].shape, (result,), (), fault))


def fusions(seeds):
    for graph in map(RandomGraph, seeds):
        specs = {ref: Layout.of(np.array(array)).spec for ref, array in graph.stored.items()}
        pipeline = Pipeline.parse({"steps": graph.steps, "outputs": graph.outputs}, 1000)
        yield from (n.fusion for n in walk(make_plan(pipeline, specs).plan.nodes) if n.fusion)


def generated():
    """Every kind of input, a reduction, every check for overflow, every function in every dtype,
    and what some random pipelines fuse into."""
    names = {"a": DType.COMPLEX64, "x": DType.INT64, "y": DType.UINT64}
    yield expression(translate("where(x < y, exp(a * x), 2j)", names).code, (), (5, 9), (9,))
    yield source_of(next(each for each in fusions(range(100)) if each.reduced))
    expr = "where(x < y, abs(-x) + y, x - y) * (x // y) ** gcd(x, left_shift(x, y))"
    code = translate(expr, dict.fromkeys("xy", DType.INT64)).code
    may_overflow = "add|subtract|multiply|negative|absolute|floor_divide|power|gcd|left_shift"
    yield expression(re.sub(may_overflow, rf"{CHECKED}\g<0>", code), (), (7,))
    for dtype in NUMBERS:
        codes = []
        for function in FUNCTIONS.values():
            with contextlib.suppress(UnsupportedDtype):
                program = translate(function.template.format(*"xyz"), dict.fromkeys("xyz", dtype))
                codes.append(f"{program.code} cast:bool")
        yield expression(" ".join(codes) + " bitwise_and:bool" * (len(codes) - 1), (), (), ())
    yield from map(source_of, islice(fusions(range(100)), 20))
    for op in ("assign", "lookup", "prod"):
        having = (each for each in fusions(range(400)) if any(t.op == op for t in each.terms))
        first, second = islice(having, 2)
        yield from map(source_of, (first, second))


def test_every_kernel_is_listed():
    kernels = compiler.KERNELS
    assert {str(path.relative_to(kernels)) for path in kernels.rglob("*.cu")} == VARIANTS.keys()


def compiled_parameters(source, defines, text):
    """For each kernel, the bytes of each parameter and whether it is a double, from the PTX."""
    nvrtc = compiler.nvrtc
    folders = [compiler.KERNELS, *compiler._curand_headers()]
    options = [f"-I{folder}" for folder in folders] + [f"-D{k}={v}" for k, v in defines.items()]
    options = [option.encode() for option in [*options, "-std=c++17"]]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), source.encode(), 0, [], [])
    assert nvrtc.nvrtcCompileProgram(program, len(options), options) == (0,)
    nvrtc.nvrtcGetPTX(program, ptx := b" " * nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcDestroyProgram(program)
    parameter = re.compile(r"\.param .*?\.([busf])(\d+) .*?(?:\[(\d+)\])?,?$", re.MULTILINE)
    return {
        name: [
            (int(bits) // 8 * int(n or 1), kind == "f") for kind, bits, n in parameter.findall(p)
        ]
        for name, p in re.findall(r"\.entry (\w+)\((.*?)\)", ptx.decode(), re.DOTALL)
    }


def kernel_texts():
    for source, variant in [*((source, 0) for source in VARIANTS), ("arrays/reduce.cu", -1)]:
        text = (compiler.KERNELS / source).read_text()
        yield pytest.param(source, VARIANTS[source][variant], text, id=source)
    for text in islice(generated(), 3):
        yield pytest.param("fused.cu", {}, text, id="fused")


@pytest.mark.parametrize(("source", "defines", "text"), list(kernel_texts()))
def test_the_launcher_packs_the_parameters_that_the_compiler_sees(source, defines, text):
    kernels = compiled_parameters(source, defines, text)
    assert len(kernels) == text.count("__global__")
    for name, compiled in kernels.items():
        assert [(struct.calcsize(p), p == "d") for p in parameters(text, name, defines)] == compiled


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("toolkit", "arch", "most"), [(13, "sm_75", None), (12, "sm_90", 1)], ids=["cuda13", "cuda12"]
)
def test_every_kernel_compiles(toolkit, arch, most, long):
    """The oldest architecture lacks the most, so every variant is compiled for that one."""
    jobs = [
        (source, arch, defines)
        for source, each in VARIANTS.items()
        for defines in each[: None if long else most]
    ]
    texts = islice(generated(), None if long or not most else 3)
    jobs += [("fused.cu", arch, {}, text) for text in texts]
    done = subprocess.run(
        [python_of(toolkit), "-c", COMPILE],
        input=json.dumps(jobs),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(source_path(toolkit))},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{toolkit}\n", done.stderr


def source_path(toolkit):
    is_own = compiler.nvrtc.nvrtcVersion()[1] == toolkit
    return sys.path if is_own else [str(ROOT / "app"), str(ROOT / "workers")]
