// The functions of expressions that scipy.special has, with its names and its special values.
// Those that lose digits in single precision compute in double, and are not inlined.
#pragma once
#include "arrays/real.cuh"

namespace numpy {

using ::erf, ::erfc, ::erfcx, ::erfinv, ::erfcinv;

template <class Real> __device__ Real ndtr(Real a) { return normcdf(a); }
template <class Real> __device__ Real ndtri(Real a) { return normcdfinv(a); }
template <class Real> __device__ Real expit(Real a) { return 1 / (1 + exp(-a)); }

template <class Real>
__device__ Real xlogy(Real a, Real b) {
  return a == 0 && b == b ? 0 : a * log(b);
}

// Near 1/2 the quotient would round away the digits of its logarithm.
template <class Real>
__device__ Real logit(Real p) {
  return p < Real(0.3) || p > Real(0.65) ? log(p / (1 - p)) : 2 * atanh(2 * p - 1);
}

#define ELABORATE __device__ __noinline__ inline double

ELABORATE gamma(double x) { return tgamma(x); }
ELABORATE gammaln(double x) { return isinf(x) ? x : lgamma(x); }
ELABORATE i0(double x) { return isinf(x) ? not_a_number() : cyl_bessel_i0(x); }
ELABORATE i1(double x) { return isinf(x) ? not_a_number() : cyl_bessel_i1(x); }
ELABORATE j0(double x) { return isinf(x) ? not_a_number() : ::j0(x); }
ELABORATE j1(double x) { return isinf(x) ? not_a_number() : ::j1(x); }
ELABORATE y0(double x) { return isinf(x) ? not_a_number() : ::y0(x); }
ELABORATE y1(double x) { return isinf(x) ? not_a_number() : ::y1(x); }

ELABORATE log_ndtr(double x) {
  const double t = x * 0.7071067811865476;
  return x < -1 ? log(erfcx(-t) / 2) - t * t : log1p(-erfc(t) / 2);
}

// Reflected to positive x, moved up to 10 by the recurrence, and there by the asymptotic series.
ELABORATE digamma(double x) {
  if (x == 0) return -1 / x;
  double sum = 0;
  if (x < 0) {
    if (x == floor(x)) return not_a_number();
    sum = -3.141592653589793 * cospi(x) / sinpi(x);
    x = 1 - x;
  }
  for (; x < 10; ++x) sum -= 1 / x;
  const double z = 1 / (x * x);
  const double tail = -1.0 / 240 + z * (1.0 / 132 + z * (-691.0 / 32760 + z / 12));
  const double series = z * (1.0 / 12 + z * (-1.0 / 120 + z * (1.0 / 252 + z * tail)));
  return sum + log(x) - 0.5 / x - series;
}

#undef ELABORATE

}  // namespace numpy
