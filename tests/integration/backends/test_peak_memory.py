"""A plan's `peak_bytes` bounds what its job takes, and caches keep little behind.

The jobs run in a child process, which is this file as a script. On the CPU it measures its resident
set, and on a GPU what CuPy's pools hand out and cuFFT's plans keep. `-rP` prints every figure.
"""

import contextlib
import ctypes
import gc
import json
import math
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from teleflop.arrays import BIG_INTEGERS, BigInts, Csr, DType, Spec
from teleflop.errors import LibraryFailed
from teleflop.graph import Pipeline, make_plan
from teleflop.jobs import Device
from teleflop_worker.backends.factory import open_backend
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import ON_DEVICE, upload

MIB, M = 2**20, 2**20
ALLOWANCE = 16 * MIB
"""Buffers of a fixed size, which a plan does not count."""
CACHES = {"cpu": 64 * MIB, "cuda": 512 * MIB}
ORDER = {"cpu": 1000, "cuda": 4096}


class Stored(NamedTuple):
    """Random values below `scale`. A square matrix is positive definite if `is_dominant`."""

    dtype: str
    shape: tuple[int, ...]
    order: str = "C"
    scale: float = 100
    is_dominant: bool = False

    @property
    def spec(self):
        return Spec(DType(self.dtype), self.shape)

    def make(self, rng):
        values = rng.random(self.shape, np.float32)
        if self.is_dominant:
            values = values / self.shape[-1] + np.eye(self.shape[-1], dtype=np.float32)
        return np.asarray(values * np.float64(self.scale), self.dtype, self.order)


class Integers(NamedTuple):
    shape: tuple[int, ...]
    bits: int
    radix: int = 2

    @property
    def spec(self):
        return Spec(DType.BIGINT, self.shape, self.bits, self.radix == 10)

    def make(self, rng):
        count = math.prod(self.shape)
        size = self.bits // 64 if self.radix == 2 else int(self.bits * math.log10(2))
        low, high, unit = (128, 256, 8) if self.radix == 2 else (ord("1"), ord("9"), 1)
        magnitudes = rng.integers(low, high, count * size * unit, np.uint8)
        return BigInts(self.shape, self.radix, rng.choice([-size, size], count), magnitudes)


class Band(NamedTuple):
    """A square sparse matrix with `width` entries in each row."""

    n: int
    width: int = 4

    @property
    def spec(self):
        return Spec(DType.FLOAT64, (self.n, self.n), nnz=self.width * self.n)

    def make(self, rng):
        n, width = self
        columns = np.arange(n)[:, None] % (n - width + 1) + np.arange(width)
        offsets = width * np.arange(n + 1)
        return Csr.checked(self.spec.shape, rng.random(width * n), columns.ravel(), offsets)


def array(dtype):
    return lambda *shape, **options: Stored(dtype, shape, **options)


f16, f32, f64, c64, c128 = map(array, ["float16", "float32", "float64", "complex64", "complex128"])
i8, i32, i64 = map(array, ["int8", "int32", "int64"])


def op(name, **fields):
    return [{"id": "s", name: fields}]


def loop(steps, **fields):
    return [{"id": "l", "repeat": {"steps": steps, **fields}}]


def jobs(n):
    """`n` is the order of the solvers' matrices, at which their workspaces must show."""
    square, small = f64(n, n, is_dominant=True), f32(50_000, 3, 3, is_dominant=True)
    batch, long, decimal = Integers((M // 4,), 64), Integers((), 2**25), Integers((), 2**23, 10)
    keys = Integers((n * n // 400,), 512)
    primes = (500_009, 500_029, 500_041, 500_057, 500_069)
    band, index = Band(n * 250), i32(n * 1000, scale=10**5)
    coordinates = {"rows": index, "columns": index, "values": f64(n * 1000)}
    scaled = op("elementwise", expr="x * 0.5 + 1", args={"x": "v"})
    return {
        "fft, prime": op("fft", x=c128(1_000_003)),
        "fft, smooth": op("fft", x=c64(4 * M)),
        "fft, odd real": op("rfft", x=f32(3**14)),
        "fft, prime rows": op("rfft", x=f32(1009, 2003, order="F"), axes=[0, 1]),
        "fft, rows of 127": op("fft", x=c64(256, 127 * 127)),
        "fft, padded columns": op("fft", x=c64(2000, 2000), axes=[0], lengths=[2048]),
        "fft, four axes": op("irfft", x=c64(32, 32, 32, 129), axes=[0, 1, 2, 3]),
        "convolve": op("convolve", x=f32(2 * M + 1), kernel=f32(2 * M), mode="valid"),
        **{f"fft, length {p}": op("fft", x=c128(3), lengths=[p]) for p in primes},
        "bigint_add, batch": op("bigint_add", a=batch, b=batch),
        "bigint_divmod, batch": op("bigint_divmod", a=batch, b=Integers((), 64)),
        "bigint_mul, long": op("bigint_mul", a=long, b=long),
        "bigint_mul, batch": op("bigint_mul", a=Integers((2000,), 7680), b=Integers((2000,), 7680)),
        "bigint_pow": op("bigint_pow", a=-3, exponent=2**25),
        "bigint_pow, batch": op("bigint_pow", a=batch, exponent=3),
        "bigint_isqrt": [
            {"id": "a", "bigint_shift": {"a": 3, "bits": 2**25}},
            *op("bigint_isqrt", a="a"),
        ],
        "bigint_powmod": op("bigint_powmod", a=keys, exponent=2**700 - 1, modulus=keys),
        "bigint_mulmod, batch": op("bigint_mulmod", a=keys, b=keys, modulus=keys),
        "bigint_gcd": op("bigint_gcd", a=keys, b=keys),
        "bigint_sum": op("bigint_sum", a=Integers((M // 4 + 1,), 640)),
        "bigint_prod": op("bigint_prod", a=Integers((M // 4 + 1,), 64)),
        "bigint_radix": op("bigint_radix", a=Integers((), 2**24), radix=10),
        "bigint_add, two radixes": op("bigint_add", a=decimal, b=Integers((), 2**23)),
        "sparse_matmul": op("sparse_matmul", a=band, b=f64(band.n, 4), trans="transpose"),
        "svds": op("svds", a=band._replace(n=50_000), k=2, maxiter=2),
        "svds, dense": op("svds", a=c64(n, n), k=2, maxiter=2),
        "sparse_matmul, long rows": op("sparse_matmul", a=Band(n * 10, 130), b=f64(n * 10, 40)),
        "sparse_add": op("sparse_add", a=band, b=band),
        "sparse_transpose": op("sparse_transpose", a=band),
        "sparse_from_coo": op("sparse_from_coo", **coordinates, shape=[10**5, 10**5]),
        **{
            name: op(name, a=band, b=f64(band.n), maxiter=3)
            for name in ("cg", "minres", "bicgstab", "lsmr")
        },
        "gmres": op("gmres", a=band, b=f64(band.n), maxiter=30, restart=30),
        "poly_mul": op("poly_mul", a=i8(50_000), b=i64(50_000)),
        "ntt": op("ntt", x=i64(M // 2, 4)),
        **{
            name: op(name, a=square)
            for name in ("lu", "inv", "slogdet", "cholesky", "qr", "svd", "svdvals", "eigh")
        },
        "eigvalsh": op("eigvalsh", a=square),
        "expm": op("expm", a=f32(n, n, scale=20 / n)),
        "eig": op("eig", a=f64(n // 2, n // 2)),
        **{
            f"{name}, second try": op(name, a=square._replace(dtype="float32"))
            for name in ("lu", "qr", "svd", "eigh")
        },
        **{f"{name}, stack": op(name, a=small) for name in ("inv", "qr", "svd", "eigh")},
        "solve": op("solve", a=square, b=f64(n)),
        "solve, many sides": op("solve", a=f64(4, 4, is_dominant=True), b=f64(M // 8, 4, 2)),
        "svd, tall": op("svd", a=f32(200_000, 8)),
        "qr, complete": op("qr", a=f32(2 * n, 4), mode="complete"),
        "lstsq": op("lstsq", a=f32(n // 2, n // 2), b=f32(n // 2)),
        "lstsq, wide": op("lstsq", a=f32(8, 100_000), b=f32(8)),
        "gemm, float16": op("gemm", a=f16(8192, 2048), b=f16(2048, 8)),
        "gemm, broadcast": op("gemm", a=f32(64, 1, 64, 256), b=f32(1, 8, 256, 64)),
        "matmul, integers": op("matmul", a=i8(16, 4096), b=i8(4096, 1024)),
        "gbmv": op("gbmv", a=f64(3, M), x=f64(M), kl=1, ku=1),
        "herk": op("herk", a=c128(1500, 4)),
        "sum": op("sum", x=f32(4 * M)),
        "sum, sorted": op("sum", x=f32(2048, 2048), axes=[0], method="sorted"),
        "sum, exact": op("sum", x=f32(4 * M), method="exact"),
        "var": op("var", x=f32(2048, 2048), axes=[0]),
        "norm": op("norm", x=i8(4 * M)),
        "cumsum": op("cumsum", x=f32(4 * M)),
        "sort": op("sort", x=f64(4 * M)),
        "sort, columns": op("sort", x=f32(2048, 2048), axis=0),
        "argsort": op("argsort", x=f32(2 * M)),
        "argsort, columns": op("argsort", x=f64(2048, 1024), axis=0),
        "scatter, few": op("scatter", x=f32(4 * M), indices=[i64(999)], values=1, mode="add"),
        "scatter, many": op("scatter", x=f32(100), indices=[i64(4 * M)], values=1, mode="add"),
        "scatter, rows": op("scatter", x=i8(M, 4), indices=[i32(4, scale=4)], values=1, axis=1),
        "take": op("take", x=i8(100), indices=i32(2048, 2048, order="F")),
        "nonzero": op("nonzero", x=i8(4 * M), count=M),
        "pad": op("pad", x=f32(4 * M), before=[5], mode="reflect"),
        "float_inspect": op("float_inspect", x=f32(M)),
        "float_round": op("float_round", x=f32(2 * M), exponent_bits=5, mantissa_bits=3),
        "compare": op("compare", actual=f32(M), expected=f32(M)),
        "random": op("random", shape=[4 * M], offset=5),
        "random, xorwow": op("random", shape=[4 * M], offset=5, generator="xorwow"),
        "random_streams": op("random_streams", shape=[1024, 1024], distribution="normal"),
        "loop": loop(scaled, times=40, state={"v": f32(2 * M)}, next={"v": "s"}),
        "loop, stopped early": loop(
            [*scaled, {"id": "done", "elementwise": {"expr": "i > 13", "args": {"i": "index"}}}],
            times=16,
            state={"v": f32(M // 2)},
            collect=["s"],
            until="done",
        ),
    }


class ResidentSet:
    """Without the pages of the libraries' code."""

    def __init__(self):
        self._before = self._read("VmRSS")

    def start(self):
        self._read("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")  # The peak is now the present.

    def peak(self):
        return self._read("VmHWM") - self._before

    def left(self):
        return self._read("VmRSS") - self._before

    def _read(self, name):
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_text()))
        return 1024 * (int(kib[name]) - int(kib["RssFile"]))


def pool_meter(backend):
    """It sees the pools of recordings too. It stays hooked in until the process ends."""

    class Pools(backend.xp.cuda.MemoryHook):
        name = "peak"

        def start(self):
            self.blocks, self.most = {}, 0

        def malloc_postprocess(self, **block):
            if block["mem_ptr"]:
                self.blocks[block["mem_ptr"]] = block["mem_size"]
                self.most = max(self.most, self.left())

        def free_postprocess(self, **block):
            self.blocks.pop(block["mem_ptr"], None)

        def peak(self):
            return self.most

        def left(self):
            return sum(self.blocks.values()) + backend.fft.cached_bytes

    meter = Pools()
    meter.start()
    meter.__enter__()
    return meter


def measure(backend, steps, meter):
    """The bytes that were planned, that were taken, and that stayed taken."""
    stored, rng = {}, np.random.default_rng(0)

    def ref(value):
        if isinstance(value, Stored | Integers | Band):
            stored[name := f"arr_{len(stored)}"] = value
            return name
        if isinstance(value, dict):
            return {key: ref(each) for key, each in value.items()}
        return list(map(ref, value)) if isinstance(value, list) else value

    pipeline = Pipeline.parse({"steps": ref(steps)}, 100)
    plan, refs, packed = make_plan(pipeline, {name: x.spec for name, x in stored.items()})
    bound, context = BoundPlan(backend, plan), Context(backend)
    values = context.values
    values |= {name: stored[ref].make(rng) for name, ref in zip(plan.inputs, refs, strict=True)}
    values |= plan.unpack_constants(packed)
    meter.start()
    for name in values.keys() - bound.host_values:
        values[name] = upload(context, values[name])
    bound.run(context)
    context.finish()
    for name, spec in plan.output_specs().items():
        if spec.kind is BIG_INTEGERS:  # A dense array is stored from where it lies.
            ON_DEVICE[spec.kind].download(context, values[plan.outputs[name]])
    backend.synchronize()
    taken = meter.peak()
    values.clear()
    del bound, context
    return plan.peak_bytes, taken, meter.left()


@contextlib.contextmanager
def failing_in_single_precision(lapack):
    def failing(routine):
        def call(a, *args, **options):
            if a.dtype == np.float32:
                raise LibraryFailed("The first try fails.")
            return routine(a, *args, **options)

        return call

    routines = {name: failing(getattr(lapack, name)) for name in ("getrf", "qr", "svd", "eigh")}
    with mock.patch.multiple(lapack, polar_svd=None, **routines):
        yield


def main(device):
    backend = open_backend(Device(device))
    pools = pool_meter(backend) if device == "cuda" else None
    # BLAS's buffers are the worker's, and are there from their first use.
    square = c128(600, 600, is_dominant=True)
    for steps in (op("gemm", a=f64(8, 600), b=f64(600, 9000)), op("inv", a=square)):
        measure(backend, steps, pools or ResidentSet())
    gc.freeze()
    for name, steps in jobs(ORDER[device]).items():
        if not name.startswith("fft, length"):  # These show what a row of plans leaves behind.
            backend.drop_caches()
            meter = pools or ResidentSet()
            before = 0
        try:
            with contextlib.ExitStack() as stack:
                if name.endswith("second try"):
                    stack.enter_context(failing_in_single_precision(backend.lapack))
                planned, taken, left = measure(backend, steps, meter)
            print(json.dumps([name, planned, taken - before, left]), flush=True)
            before = left
        except Exception:  # The other jobs still have figures to give.
            print(name, traceback.format_exc(), file=sys.stderr)


def test_jobs_stay_within_their_planned_peaks_and_leave_little_behind(device):
    if device == "cpu" and not os.access("/proc/self/clear_refs", os.W_OK):
        pytest.skip("only Linux can reset the peak of a resident set")
    # Otherwise glibc keeps freed blocks of up to 32 MiB, which is the size of these arrays.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(MIB)}
    command = [sys.executable, "-P", __file__, device]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    lines, wrong = [], []
    for name, planned, taken, left in map(json.loads, done.stdout.splitlines()):
        lines.append(f"{name}: measured {taken:,} bytes, planned {planned:,}, left {left:,}")
        if taken > planned + ALLOWANCE or left > CACHES[device] + ALLOWANCE:
            wrong.append(lines[-1])
    print(*lines, sep="\n")
    is_complete = len(lines) == len(jobs(ORDER[device]))
    assert is_complete and not wrong, "\n".join([*wrong, done.stderr])


if __name__ == "__main__":
    main(sys.argv[1])
