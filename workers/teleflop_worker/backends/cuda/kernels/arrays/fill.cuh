// Writes out[i] = element(i) for a contiguous array. A block takes FILL_ITEMS * THREADS in a row.
#pragma once
#include "arrays/types.cuh"

constexpr int FILL_ITEMS = 4;

template <class T, class Element>
__device__ void fill(T* out, int64 count, Element element) {
  const int64 first = int64(blockIdx.x) * FILL_ITEMS * THREADS + threadIdx.x;
  if (first >= count) return;
  // Past the end the last element is read again, so that no branch stands between the loads.
  T values[FILL_ITEMS];
#pragma unroll
  for (int k = 0; k < FILL_ITEMS; ++k) values[k] = element(min(first + k * THREADS, count - 1));
#pragma unroll
  for (int k = 0; k < FILL_ITEMS; ++k) {
    if (first + k * THREADS < count) out[first + k * THREADS] = values[k];
  }
}
