"""The worker: runs plans on a CUDA or a CPU backend, under a supervisor."""
