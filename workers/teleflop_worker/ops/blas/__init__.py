"""The BLAS routines, as adapters that both backends share."""
