"""The array operations: what a pipeline needs between the calls to the libraries."""
