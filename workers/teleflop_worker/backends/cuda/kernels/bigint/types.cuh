// The integer types of the big-integer kernels. Every scalar argument of a kernel is an i64.

#pragma once
#include "overlap.cuh"

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define INLINE __device__ __forceinline__

// The thread's number in the whole launch.
INLINE u64 thread_number() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
