"""Runs the sparse kernels on the GPU, for compute-sanitizer to watch."""

import cupy
import numpy as np
from scipy.sparse import csr_array, diags_array

from support.local import run_locally
from teleflop_worker.backends.cuda.backend import CudaBackend

backend = CudaBackend()
cupy.cuda.set_allocator(None)  # A pool would hide an access past the end of an array.


def run(name, **fields):
    run_locally(backend, name, fields, poison=None)


for dtype in (np.float32, np.complex128):
    banded = [
        diags_array([1.0] * band, offsets=range(band), shape=(2 * rows, rows), dtype=dtype)
        for rows, band in [(1, 1), (300, 3), (400, 70)]  # The last rows are empty.
    ]
    for a in *banded, csr_array(np.ones((2, 4000), dtype)):
        x = np.ones((a.shape[1], 3), dtype)
        for b in x[:, 0], x, np.asfortranarray(x):
            run("sparse_matmul", a=a, b=b)
        run("sparse_diagonal", a=a)
