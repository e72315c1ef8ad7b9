// The reducer for the product of a matrix of DTYPE and a few columns, in double precision.
#pragma once
#include "arrays/reducers.cuh"

using Double = Wide<DTYPE>;

template <int N>
struct alignas(N % 2 ? sizeof(Double) : 16) Row {
  Double values[N];
};

__device__ inline double times(double a, double x, bool) { return a * x; }
__device__ inline complex128 times(complex128 a, complex128 x, bool conjugate) {
  if (conjugate) a.im = -a.im;
  return {a.re * x.re - a.im * x.im, a.re * x.im + a.im * x.re};
}

// Each line of a stack of matrices, times a matrix of a few columns. Out is a Row of that product.
template <class In, class Out>
struct ThinProduct {
  enum Part : int64 { WHOLE, UPPER, UNIT_LOWER };
  const Out* x;        // [items, length], or [length] where the stride is 0
  int64 stride, rows;  // of an item of x, and the lines in an item of the stack
  int64 conjugate;
  Part part;

  using State = Out;
  static constexpr int COLUMNS = sizeof(Out) / sizeof(Double);

  // Without a branch, so that a batch of these loads its rows of x at once.
  __device__ State of(In value, int64 line, int64 index) const {
    const int64 item = line / rows, row = line % rows;
    const bool is_implied = (part == UPPER & index < row) | (part == UNIT_LOWER & index >= row);
    const Double entry = is_implied ? convert<Double>(double(index == row)) : in_double(value);
    State terms = x[item * stride + index];
    for (int k = 0; k < COLUMNS; ++k) terms.values[k] = times(entry, terms.values[k], conjugate);
    return terms;
  }
  __device__ State join(State a, State b) const {
    for (int k = 0; k < COLUMNS; ++k) a.values[k] = a.values[k] + b.values[k];
    return a;
  }
  __device__ Out finish(State sums) const { return sums; }
};
