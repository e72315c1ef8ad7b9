"""Runs the sparse kernels on the GPU, for compute-sanitizer to watch."""

import cupy
import numpy as np
from scipy.sparse import diags_array

from support.local import run_locally
from teleflop_worker.backends.cuda.backend import CudaBackend

backend = CudaBackend()
cupy.cuda.set_allocator(None)  # A pool would hide an access past the end of an array.

for dtype in (np.float32, np.complex128):
    for rows, band in (1, 1), (300, 3), (700, 20):  # The last rows are empty.
        a = diags_array([1.0] * band, offsets=range(band), shape=(2 * rows, rows), dtype=dtype)
        run_locally(backend, "sparse_matmul", {"a": a, "b": np.ones(rows, dtype)}, poison=None)
        run_locally(backend, "sparse_diagonal", {"a": a}, poison=None)
