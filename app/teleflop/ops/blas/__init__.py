"""The BLAS routines."""
