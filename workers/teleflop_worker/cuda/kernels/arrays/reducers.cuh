// What can be reduced in any order. A reducer makes a State `of` each element, can `join` two, and
// `finish`es one as a value of OUT. A State of all zeros stands for no elements.
// Floating point is added in double precision. No State is longer than 24 bytes.
#pragma once
#include "arrays/types.cuh"

// What only some reducers need.
struct Extras {
  double divisor;
  const void* means;
  bool* overflow;
};

template <class V> __device__ double in_double(V value) { return widen(value); }
template <class Real> __device__ complex128 in_double(Complex<Real> z) { return z; }
using Double = decltype(in_double(DTYPE()));

__device__ inline double squared(double x) { return x * x; }
__device__ inline double squared(complex128 z) { return z.re * z.re + z.im * z.im; }
__device__ inline complex128 operator+(complex128 a, complex128 b) {
  return {a.re + b.re, a.im + b.im};
}
__device__ inline complex128 operator-(complex128 a, complex128 b) {
  return {a.re - b.re, a.im - b.im};
}
__device__ inline complex128 operator*(complex128 z, double x) { return {z.re * x, z.im * x}; }
__device__ inline complex128 operator/(complex128 z, double x) { return {z.re / x, z.im / x}; }

// The sum over the divisor.
template <class In, class Out>
struct Sum : Extras {
  using State = Double;
  __device__ State of(In x, int64, int64) const { return in_double(x); }
  __device__ State join(State a, State b) const { return a + b; }
  __device__ Out finish(State sum) const { return convert<Out>(sum / divisor); }
};

// In 128 bits, so that only a result can overflow.
template <class In, class Out>
struct IntegerSum : Extras {
  struct State {
    uint64 low;
    int64 high;
  };
  static __device__ int64 extension(uint64 low) { return -(is_same<Out, int64> && low >> 63); }

  __device__ State of(In x, int64, int64) const { return {uint64(x), extension(uint64(x))}; }
  __device__ State join(State a, State b) const {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
  }
  __device__ Out finish(State sum) const {
    if (overflow && sum.high != extension(sum.low)) *overflow = true;
    return sum.low;
  }
};

// The squared deviations from each line's mean, over the divisor.
template <class In, class Out>
struct Variance : Extras {
  using State = double;
  __device__ State of(In x, int64 line, int64) const {
    return squared(in_double(x) - static_cast<const Double*>(means)[line]);
  }
  __device__ State join(State a, State b) const { return a + b; }
  __device__ Out finish(State sum) const { return convert<Out>(sum / divisor); }
};

// The squares are summed at three scales, and one of them has neither overflowed nor underflowed.
template <class In, class Out>
struct Norm : Extras {
  struct State {
    double plain, enlarged, reduced;
  };
  __device__ State of(In x, int64, int64) const {
    const Double wide = in_double(x);
    if constexpr (!is_same<In, Double>) return {squared(wide), 0, 0};
    else return {squared(wide), squared(wide * 0x1p600), squared(wide * 0x1p-600)};
  }
  __device__ State join(State a, State b) const {
    return {a.plain + b.plain, a.enlarged + b.enlarged, a.reduced + b.reduced};
  }
  __device__ Out finish(State sums) const {
    if (is_same<In, Double> && isinf(sums.plain)) return convert<Out>(sqrt(sums.reduced) * 0x1p600);
    if (sums.plain < 0x1p-900) return convert<Out>(sqrt(sums.enlarged) * 0x1p-600);
    return convert<Out>(sqrt(sums.plain));
  }
};

// NaN beats every number, and the first wins a tie. Place is int64 to get the index, or else bool.
template <class In, class Out, bool GREATEST, class Place>
struct Extreme : Extras {
  static constexpr bool WANTS_INDEX = is_same<Place, int64>;
  using Value = decltype(widen(In()));
  struct State {
    Value value;
    Place place;  // from 1
  };
  static __device__ bool beats(Value a, Value b) { return b == b && !(GREATEST ? a <= b : a >= b); }

  __device__ State of(In x, int64, int64 index) const {
    return {widen(x), Place(WANTS_INDEX ? index + 1 : 1)};
  }
  __device__ State join(State a, State b) const {
    if (!a.place || !b.place) return a.place ? a : b;
    const bool is_first = !WANTS_INDEX || a.place < b.place;
    return (is_first ? !beats(b.value, a.value) : beats(a.value, b.value)) ? a : b;
  }
  __device__ Out finish(State best) const {
    return WANTS_INDEX ? convert<Out>(best.place - 1) : convert<Out>(best.value);
  }
};

template <class In, class Out> using Min = Extreme<In, Out, false, bool>;
template <class In, class Out> using Max = Extreme<In, Out, true, bool>;
template <class In, class Out> using Argmin = Extreme<In, Out, false, int64>;
template <class In, class Out> using Argmax = Extreme<In, Out, true, int64>;
