"""The array operations, on the few kernels of a backend's `arrays`."""
