// Copies a half spectrum as one that a real signal could have, as NumPy's irfftn reads it.
// cuFFT's result is undefined on any other.
//
// The data is C-ordered complex REAL of shape [batch, rows, columns, length / 2 + 1]. Only the
// first entry of the last axis, and its last where `length` is even, are their own mirror images.
// In those planes X[i, j] becomes (X[i, j] + conj(X[-i, -j])) / 2.

#include "arrays/types.cuh"

// Exact where both are equal, as they are in a true spectrum, and safe from overflow.
__device__ REAL mean(REAL a, REAL b) { return a == b ? a : a / 2 + b / 2; }

extern "C" __global__ void hermitian_part(const Complex<REAL>* x, Complex<REAL>* out,
                                          uint64 rows, uint64 columns, uint64 length, int64 count) {
  await_predecessor();
  const uint64 half = length / 2 + 1;
  const uint64 n = uint64(blockIdx.x) * THREADS + threadIdx.x;
  if (n >= count) return;
  Complex<REAL> a = x[n];
  const uint64 line = n / half, k = n - line * half;
  if (k == 0 || 2 * k == length) {
    const uint64 row = line / columns, j = line - row * columns, i = row % rows;
    const uint64 mirror = (row - i + (i ? rows - i : 0)) * columns + (j ? columns - j : 0);
    const Complex<REAL> b = x[mirror * half + k];
    a = {mean(a.re, b.re), mirror == line ? 0 : mean(a.im, -b.im)};
  }
  out[n] = a;
}
