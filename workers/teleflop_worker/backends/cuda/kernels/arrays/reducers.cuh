// What can be reduced in any order. A reducer makes a State `of` each element, can `join` two, and
// `finish`es one as a value of OUT. A State of all zeros stands for no elements.
// Floating point is added in double precision. No State is longer than 64 bytes.
#pragma once
#include "arrays/types.cuh"

// What only some reducers need.
struct Extras {
  double divisor, length;
  const void* means;
  bool* overflow;
};

template <class V> __device__ double in_double(V value) { return widen(value); }
template <class Real> __device__ complex128 in_double(Complex<Real> z) { return z; }
template <class V> using Wide = decltype(in_double(V()));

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

__device__ inline double dot(double a, double b) { return a * b; }
__device__ inline double dot(complex128 a, complex128 b) { return a.re * b.re + a.im * b.im; }
__device__ inline double if_finite(double x, double other) { return isfinite(x) ? x : other; }
__device__ inline complex128 if_finite(complex128 z, complex128 other) {
  return {if_finite(z.re, other.re), if_finite(z.im, other.im)};
}

// The sum over the divisor.
template <class In, class Out, bool MAY_OVERFLOW = is_same<In, Wide<In>>>
struct Sum : Extras {
  using State = Wide<In>;
  __device__ State of(In x, int64, int64) const { return in_double(x); }
  __device__ State join(State a, State b) const { return a + b; }
  __device__ Out finish(State sum) const { return convert<Out>(sum / divisor); }
};

// A second sum, scaled down, stands in where a partial sum has overflowed.
template <class In, class Out>
struct Sum<In, Out, true> : Extras {
  struct State {
    Wide<In> plain, reduced;
  };
  __device__ State of(In x, int64, int64) const { return {x, x * 0x1p-64}; }
  __device__ State join(State a, State b) const {
    return {a.plain + b.plain, a.reduced + b.reduced};
  }
  __device__ Out finish(State sums) const {
    if (divisor != 1) sums = {sums.plain / divisor, sums.reduced / divisor};
    return if_finite(sums.plain, sums.reduced * 0x1p64);
  }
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

__device__ inline complex128 operator*(complex128 a, complex128 b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class In, class Out, class Value>
struct ProductIn : Extras {
  struct State {
    Value value;
    bool has_value;
  };
  __device__ State of(In x, int64, int64) const { return {convert<Value>(x), true}; }
  __device__ State join(State a, State b) const {
    if (!a.has_value || !b.has_value) return a.has_value ? a : b;
    return {a.value * b.value, true};
  }
  __device__ Out finish(State all) const {
    return all.has_value ? convert<Out>(all.value) : convert<Out>(1);
  }
};

template <class In, class Out> using Product = ProductIn<In, Out, Wide<In>>;
template <class In, class Out> using IntegerProduct = ProductIn<In, Out, uint64>;

// A sum of squares at three scales, of which one has neither overflowed nor underflowed.
template <class In>
struct Squares {
  double plain, enlarged, reduced;

  // `small` is x times 2^-600. Only values in double precision need the other scales.
  static __device__ Squares of(Wide<In> x, Wide<In> small) {
    if constexpr (!is_same<In, Wide<In>>) return {squared(x), 0, 0};
    else return {squared(x), squared(x * 0x1p600), squared(small)};
  }
  __device__ Squares operator+(Squares b) const {
    return {plain + b.plain, enlarged + b.enlarged, reduced + b.reduced};
  }
  // What the values were multiplied by, in the sum that is sound.
  __device__ double scale() const {
    if (!is_same<In, Wide<In>>) return 1;
    return isinf(plain) ? 0x1p-600 : plain < 0x1p-900 ? 0x1p600 : 1;
  }
  __device__ double sum() const { return scale() < 1 ? reduced : scale() > 1 ? enlarged : plain; }
};

template <class In, class Out>
struct Norm : Extras {
  using State = Squares<In>;
  __device__ State of(In x, int64, int64) const {
    return Squares<In>::of(in_double(x), in_double(x) * 0x1p-600);
  }
  __device__ State join(State a, State b) const { return a + b; }
  __device__ Out finish(State all) const { return convert<Out>(sqrt(all.sum()) / all.scale()); }
};

// The squared deviations from each line's mean, over the divisor, or the ROOT of that. The sum of
// the deviations takes out what the rounding of the mean put in, so that equal values give 0.
template <class In, class Out, bool ROOT>
struct Spread : Extras {
  struct State {
    Squares<In> squares;
    Wide<In> drift;
  };
  __device__ State of(In x, int64 line, int64) const {
    const Wide<In> value = in_double(x), mean = static_cast<const Wide<In>*>(means)[line];
    return {Squares<In>::of(value - mean, value * 0x1p-600 - mean * 0x1p-600), value - mean};
  }
  __device__ State join(State a, State b) const {
    return {a.squares + b.squares, a.drift + b.drift};
  }
  __device__ Out finish(State all) const {
    const double scale = all.squares.scale();
    const Wide<In> drift = all.drift * scale;
    const double sum = all.squares.sum() - if_finite(dot(drift, drift / length), 0);
    const double variance = (sum < 0 ? 0 : sum) / divisor;
    return convert<Out>(ROOT ? sqrt(variance) / scale : variance / scale / scale);
  }
};

template <class In, class Out> using Variance = Spread<In, Out, false>;
template <class In, class Out> using Deviation = Spread<In, Out, true>;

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
