"""Turns the statuses of NVIDIA's libraries into errors that a job can fail with."""

import contextlib
from collections.abc import Iterator

from teleflop.errors import LibraryFailed

# For each exception class, its library and the status that means a lack of memory. They go by name,
# because to import a class loads its library, which is slow and which many workers never need.
_LIBRARIES = {
    "cuBLASError": ("cuBLAS", 3),
    "CUBLASError": ("cuBLAS", 3),
    "cuSOLVERError": ("cuSOLVER", 2),
    "CUSOLVERError": ("cuSOLVER", 2),
    "LinAlgError": ("cuSOLVER", None),
    "cuSPARSEError": ("cuSPARSE", 2),
    "cuFFTError": ("cuFFT", 2),
    "CUDARuntimeError": ("CUDA", 2),
    "CUDADriverError": ("CUDA", 2),
}


@contextlib.contextmanager
def library_errors() -> Iterator[None]:
    """Raises MemoryError or LibraryFailed in place of a library's own exception."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ not in _LIBRARIES:
            raise
        library, out_of_memory = _LIBRARIES[type(error).__name__]
        if getattr(error, "status", 0) == out_of_memory:
            raise MemoryError(f"{library} ran out of memory") from error
        raise LibraryFailed(f"{library} failed: {error}") from error
