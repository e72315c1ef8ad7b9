// Programmatic dependent launch: a kernel starts while the one before it still runs.
#pragma once

// In a CUDA graph, every kernel of a file that has this call is launched early, so each must make
// it. Before it, a kernel may read only what its predecessor does not write, and may write nothing.
// After it, neither __restrict__ nor __ldg may serve for what the predecessor wrote, since they
// would let a load move ahead of the wait.
__device__ inline void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Lets the next kernel start before this one's wait, which suits a kernel with next to no work.
// That kernel then runs beside this one's predecessor too, and must not read what either writes.
__device__ inline void release_successor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
