// Whether a function of int64 arguments has lost its exact value. `r` is what it gave, wrapped.
#pragma once
#include "arrays/types.cuh"

namespace overflows {

__device__ inline bool add(int64 r, int64 a, int64 b) { return ((a ^ r) & (b ^ r)) < 0; }
__device__ inline bool subtract(int64 r, int64 a, int64 b) { return ((a ^ b) & (a ^ r)) < 0; }
__device__ inline bool multiply(int64 r, int64 a, int64 b) { return __mul64hi(a, b) != r >> 63; }

// These overflow only where they turn -2^63 into 2^63.
constexpr uint64 LEAST = 1ull << 63;
__device__ inline bool negative(int64, int64 a) { return uint64(a) == LEAST; }
__device__ inline bool absolute(int64, int64 a) { return uint64(a) == LEAST; }
__device__ inline bool floor_divide(int64, int64 a, int64 b) {
  return uint64(a) == LEAST && b == -1;
}

// A wrapped value is at least 2^64 from the true one, which no rounding of the estimate hides.
__device__ __noinline__ inline bool power(int64 r, int64 a, int64 b) {
  return b < 0 ? a != 1 && a != -1 : fabs(pow(double(a), double(b)) - double(r)) > 0x1p62;
}

__device__ inline bool left_shift(int64 r, int64 a, int64 b) {
  return (uint64(b) < 64 ? r >> b : 0) != a;
}
__device__ inline bool gcd(int64 r, int64, int64) { return r < 0; }

}  // namespace overflows
