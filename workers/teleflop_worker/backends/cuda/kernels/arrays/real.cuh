// The functions of expressions on bool, integers and real numbers, with NumPy's names and meanings.
// Templates serve integers, or every type. Floating point has overloads where it differs.
#pragma once
#include "arrays/quick.cuh"

namespace numpy {

// Integers wrap around, which C++ promises only of unsigned ones.
template <class T> __device__ T add(T a, T b) { return T(uint64(a) + uint64(b)); }
template <class T> __device__ T subtract(T a, T b) { return T(uint64(a) - uint64(b)); }
template <class T> __device__ T multiply(T a, T b) { return T(uint64(a) * uint64(b)); }
template <class T> __device__ T negative(T a) { return T(0 - uint64(a)); }
template <class T> __device__ T positive(T a) { return a; }
template <class T> __device__ T absolute(T a) { return a > T(0) ? a : negative(a); }
template <class T> __device__ T bitwise_and(T a, T b) { return a & b; }
template <class T> __device__ T bitwise_or(T a, T b) { return a | b; }
template <class T> __device__ T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> __device__ T invert(T a) { return ~a; }
__device__ inline bool invert(bool a) { return !a; }

template <class T> __device__ bool is_negative(T a) { return T(-1) < T(1) && int64(a) < 0; }

// A count that is negative, or as great as the width, shifts every bit out.
template <class T>
__device__ T left_shift(T a, T b) {
  return uint64(b) < 8 * sizeof(T) ? T(uint64(a) << b) : T(0);
}

template <class T>
__device__ T right_shift(T a, T b) {
  return uint64(b) < 8 * sizeof(T) ? T(a >> b) : T(-is_negative(a));
}

template <class T>
__device__ T gcd(T a, T b) {
  uint64 x = is_negative(a) ? 0 - uint64(a) : a, y = is_negative(b) ? 0 - uint64(b) : b;
  while (x && y) x > y ? x %= y : y %= x;
  return T(x | y);
}

template <class T>
__device__ T fmod(T a, T b) {
  return b == 0 || (is_negative(b) && b == T(-1)) ? 0 : a % b;
}

template <class T>
__device__ T floor_divide(T a, T b) {
  if (b == 0) return 0;
  if (is_negative(b) && b == T(-1)) return negative(a);
  return a / b - (a % b != 0 && is_negative(a) != is_negative(b));
}

template <class T>
__device__ T remainder(T a, T b) {
  return b == 0 ? 0 : subtract(a, multiply(floor_divide(a, b), b));
}

template <class T>
__device__ T power(T base, T exponent) {
  if (is_negative(exponent) && absolute(base) != 1) return 0;
  T result = 1;
  for (uint64 bits = is_negative(exponent) ? exponent & 1 : exponent; bits; bits >>= 1) {
    if (bits & 1) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

template <class T> __device__ bool less(T a, T b) { return a < b; }
template <class T> __device__ bool equal(T a, T b) { return a == b; }
__device__ inline bool less(int64 a, uint64 b) { return a < 0 || uint64(a) < b; }
__device__ inline bool less(uint64 a, int64 b) { return b > 0 && a < uint64(b); }
__device__ inline bool equal(int64 a, uint64 b) { return a >= 0 && uint64(a) == b; }
__device__ inline bool equal(uint64 a, int64 b) { return equal(b, a); }
template <class Real>
__device__ bool equal(Complex<Real> a, Complex<Real> b) { return a.re == b.re && a.im == b.im; }
template <class A, class B> __device__ bool not_equal(A a, B b) { return !equal(a, b); }
template <class A, class B> __device__ bool greater(A a, B b) { return less(b, a); }
template <class A, class B>
__device__ bool less_equal(A a, B b) { return less(a, b) || equal(a, b); }
template <class A, class B> __device__ bool greater_equal(A a, B b) { return less_equal(b, a); }

template <class T> __device__ T where(bool condition, T a, T b) { return condition ? a : b; }
template <class T> __device__ T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> __device__ T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> __device__ T fmin(T a, T b) { return a < b || b != b ? a : b; }
template <class T> __device__ T fmax(T a, T b) { return a > b || b != b ? a : b; }
template <class T> __device__ T clip(T a, T low, T high) { return minimum(maximum(a, low), high); }
template <class T> __device__ T sign(T a) { return T((a > T(0)) - is_negative(a)); }
template <class T> __device__ T real(T a) { return a; }
template <class T> __device__ T imag(T) { return 0; }
template <class T> __device__ T conj(T a) { return a; }
template <class T> __device__ T floor(T a) { return a; }
template <class T> __device__ T ceil(T a) { return a; }
template <class T> __device__ T trunc(T a) { return a; }
template <class T> __device__ bool signbit(T a) { return is_negative(a); }
template <class T> __device__ bool isinf(T a) { return ::isinf(double(a)); }
template <class T> __device__ bool isnan(T a) { return a != a; }
template <class T> __device__ bool isfinite(T a) { return ::isfinite(double(a)); }

// Each is rounded by itself, as on a CPU: a fused multiply-add would give other bits.
__device__ inline float add(float a, float b) { return __fadd_rn(a, b); }
__device__ inline double add(double a, double b) { return __dadd_rn(a, b); }
__device__ inline float multiply(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double multiply(double a, double b) { return __dmul_rn(a, b); }

template <class Real>
__device__ __noinline__ Real floored_remainder(Real a, Real b) {
  const Real rest = ::fmod(a, b);
  return rest == 0 ? copysign(Real(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// From the exact remainder, because floor(a / b) is one too many where a / b rounds up.
template <class Real>
__device__ __noinline__ Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const Real rest = ::fmod(a, b);
  const Real quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return copysign(Real(0), a / b);
  return ::floor(quotient) + (quotient - ::floor(quotient) > Real(0.5));
}

// CUDA's pow may miss by an ulp, but 5.0 ** 3 should be 125 and 10.0 ** -2 should be 0.01. So a
// whole exponent is worked through bit by bit, with what each product loses carried in `low`.
__device__ __noinline__ inline double real_power(double base, double exponent) {
  if (exponent == 0.5 && base > 0) return ::sqrt(base);
  if (exponent != ::rint(exponent) || exponent == 0 || fabs(exponent) > 1024) {
    return pow(base, exponent);
  }
  double high = base, low = 0;
  const auto times = [&](double factor, double rest) {
    const double product = multiply(high, factor);
    low = fma(high, factor, -product) + rest;
    high = product;
  };
  const int n = fabs(exponent);
  for (int bit = 30 - __clz(n); bit >= 0; --bit) {
    times(high, 2 * high * low);
    if (n >> bit & 1) times(base, low * base);
  }
  if (!(0x1p-960 < fabs(high) && fabs(high) <= 0x1p1023)) return pow(base, exponent);
  if (exponent > 0) return high + low;
  const double inverse = 1 / high;
  return fma(inverse, fma(-inverse, high, 1.0) - inverse * low, inverse);
}

__device__ inline double any_power(double a, double b) { return real_power(a, b); }

__device__ inline float any_power(float a, float b) {
  bool is_usual = true;
  const float result = quick::power(is_usual, a, b);
  return is_usual ? result : real_power(a, b);
}

#define FLOATING_FUNCTIONS(Real)                                                           \
  __device__ inline Real subtract(Real a, Real b) { return add(a, -b); }                   \
  __device__ inline Real divide(Real a, Real b) { return a / b; }                          \
  __device__ inline Real floor_divide(Real a, Real b) { return floored_quotient(a, b); }   \
  __device__ inline Real remainder(Real a, Real b) { return floored_remainder(a, b); }     \
  __device__ inline Real power(Real a, Real b) {                                           \
    return b == 2 ? multiply(a, a) : any_power(a, b);                                      \
  }                                                                                        \
  __device__ inline Real negative(Real a) { return -a; }                                   \
  __device__ inline Real absolute(Real a) { return fabs(a); }                              \
  __device__ inline Real sign(Real a) { return a != a ? a : Real((a > 0) - (a < 0)); }     \
  __device__ inline Real floor(Real a) { return ::floor(a); }                              \
  __device__ inline Real ceil(Real a) { return ::ceil(a); }                                \
  __device__ inline Real arcsin(Real a) { return asin(a); }                                \
  __device__ inline Real arccos(Real a) { return acos(a); }                                \
  __device__ inline Real arctan(Real a) { return atan(a); }                                \
  __device__ inline Real arctan2(Real a, Real b) { return atan2(a, b); }                   \
  __device__ inline Real trunc(Real a) { return ::trunc(a); }                              \
  __device__ inline Real fmod(Real a, Real b) { return ::fmod(a, b); }                     \
  __device__ inline Real arcsinh(Real a) { return asinh(a); }                              \
  __device__ inline Real arccosh(Real a) { return acosh(a); }                              \
  __device__ inline Real arctanh(Real a) { return atanh(a); }                              \
  __device__ inline bool signbit(Real a) { return ::signbit(a); }                          \
  __device__ inline Real angle(Real a) { return atan2(Real(0), a); }

FLOATING_FUNCTIONS(float)
FLOATING_FUNCTIONS(double)

using ::sqrt, ::exp, ::expm1, ::log, ::log1p, ::log2, ::log10, ::rint, ::cbrt, ::exp2;
using ::sin, ::cos, ::tan, ::sinh, ::cosh, ::tanh, ::copysign, ::nextafter;

// CUDA's may round up by an ulp, and so overflow, where the smaller side adds nothing.
template <class Real>
__device__ Real hypot(Real a, Real b) {
  const Real larger = ::fmax(fabs(a), fabs(b));
  return ::fmin(fabs(a), fabs(b)) < larger * Real(0x1p-60) ? larger : ::hypot(a, b);
}

template <class Real, class N>
__device__ Real ldexp(Real a, N n) {
  return ::ldexp(a, int(is_negative(n) ? max(int64(n), -9999ll) : int64(min(uint64(n), 9999ull))));
}

template <class Real>
__device__ Real logaddexp(Real a, Real b) {
  return a == b ? a + Real(0.6931471805599453) : maximum(a, b) + log1p(exp(-fabs(a - b)));
}

// These take a float16 as it is: a wider one has other neighbours, and a NaN may lose its sign.
__device__ inline bool signbit(float16 a) { return a.bits >> 15; }
__device__ inline float16 copysign(float16 a, float16 b) {
  return {uint16((a.bits & 0x7fff) | (b.bits & 0x8000))};
}
__device__ inline float16 nextafter(float16 a, float16 b) {
  const float from = widen(a), to = widen(b);
  if (!(from < to || from > to)) return from != from ? a : b;
  if (from == 0) return copysign(float16{1}, b);
  return {uint16(a.bits + ((from < to) == (from > 0) ? 1 : -1))};
}

}  // namespace numpy
