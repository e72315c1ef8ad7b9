"""Solvers that say how far to trust them, on LAPACK or cuSOLVER."""
