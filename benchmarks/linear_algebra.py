"""BLAS and solve through the service, beside the bare library call, at sizes that fill the GPU.

Run: python benchmarks/linear_algebra.py
"""

import sys

import cupy
import numpy as np
from nvmath.bindings import cublas

from harness import Table, beside, device_ms, service
from teleflop import Client

PLAIN, TRANSPOSED, LOWER, RIGHT, NON_UNIT = 0, 1, 0, 1, 0


def stored(client: Client, shape: list[int], dtype: str, finish=lambda p, x: x):
    """A random array, made on the server."""
    p = client.pipeline()
    x = finish(p, p.random(shape=shape, dtype=dtype, seed=len(shape), low=-1).result)
    return next(iter(p.submit(x).wait().outputs.values()))


def bare(routine, dtype: str, *args):
    """The timer of one cuBLAS call, with the flags that Teleflop passes for row-major arrays."""
    held = [np.array(arg, dtype) if isinstance(arg, float) else arg for arg in args]
    pointers = [
        a.ctypes.data if isinstance(a, np.ndarray) else a.data.ptr if hasattr(a, "data") else a
        for a in held
    ]
    handle = cupy.cuda.device.get_cublas_handle()
    return lambda held=held: device_ms(lambda: routine(handle, *pointers))


def main() -> int:
    with service() as client:
        table = Table("Job", "compute_ms", "Bare call, ms", "Ratio", "Allowed, ms")

        def row(title, peer_ms, op, factor=1.05, slack=0.05, **fields):
            ours, theirs, job = beside(lambda: client.submit(op, **fields), peer_ms, runs=5)
            job.delete()
            allowed = factor * theirs + slack
            table.row(title, ours, theirs, f"{ours / theirs:.3f}", allowed, holds=ours <= allowed)

        def local(*shape, dtype="float32"):
            return cupy.random.uniform(-1, 1, shape, dtype)

        n = 8192
        a, out, square = local(n, n), local(n, n), stored(client, [n, n], "float32")
        peer = bare(cublas.sgemm, "f", PLAIN, PLAIN, n, n, n, 1.0, a, n, a, n, 0.0, out, n)
        row("gemm, 8192² float32", peer, "gemm", a=square, b=square)
        peer = bare(cublas.ssyrk, "f", LOWER, TRANSPOSED, n, n, 1.0, a, n, 0.0, out, n)
        row("syrk, 8192² float32", peer, "syrk", a=square)
        triangle = a / n + cupy.eye(n, dtype="f")
        kept = stored(client, [n, n], "float32", lambda p, x: x / n + p.eye(n=n, dtype="float32"))
        peer = bare(
            cublas.strsm, "f", RIGHT, LOWER, PLAIN, NON_UNIT, n, n, 1.0, triangle, n, out, n
        )
        row("trsm, 8192² float32", peer, "trsm", a=kept, b=square)

        a, b = local(n, n, dtype="d"), local(n, dtype="d")
        fields = {"a": stored(client, [n, n], "float64"), "b": stored(client, [n], "float64")}
        title = "solve, 8192² float64 (cupy.linalg.solve)"
        row(title, lambda: device_ms(lambda: cupy.linalg.solve(a, b)), "solve", 1.25, 0, **fields)

        n = 65536
        a, x, y = local(n, n), local(n), local(n)
        fields = {"a": stored(client, [n, n], "float32"), "x": stored(client, [n], "float32")}
        peer = bare(cublas.sgemv, "f", TRANSPOSED, n, n, 1.0, a, n, x, 1, 0.0, y, 1)
        row("gemv, 65536² float32", peer, "gemv", **fields)
        peer = bare(cublas.ssymv, "f", LOWER, n, 1.0, a, n, x, 1, 0.0, y, 1)
        row("symv, 65536² float32", peer, "symv", **fields)

        k = 2047
        peer = bare(cublas.sgbmv, "f", PLAIN, n, n, k, k, 1.0, a, 2 * k + 1, x, 1, 0.0, y, 1)
        fields = {"x": fields["x"], "kl": k, "ku": k}
        band = stored(client, [n, 2 * k + 1], "float32", lambda p, x: x.T)
        row(
            "gbmv, 4,095 diagonals of 65,536, float32, column-major", peer, "gbmv", a=band, **fields
        )
    return 0 if table.all_held else 1


if __name__ == "__main__":
    sys.exit(main())
