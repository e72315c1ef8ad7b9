// The functions of expressions on complex numbers, with NumPy's names and branch cuts.
// All but the simplest compute in double precision, to which complex64 converts by itself. Those
// are not inlined, so that a long expression still compiles quickly.
#pragma once
#include "arrays/real.cuh"

namespace numpy {

#define SIMPLE template <class R> __device__
#define ELABORATE __device__ __noinline__ inline complex128

SIMPLE Complex<R> add(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
SIMPLE Complex<R> subtract(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
SIMPLE Complex<R> negative(Complex<R> z) { return {-z.re, -z.im}; }
SIMPLE Complex<R> conj(Complex<R> z) { return {z.re, -z.im}; }
SIMPLE Complex<R> rint(Complex<R> z) { return {::rint(z.re), ::rint(z.im)}; }
SIMPLE Complex<R> complex(R re, R im) { return {re, im}; }
SIMPLE R real(Complex<R> z) { return z.re; }
SIMPLE R imag(Complex<R> z) { return z.im; }
SIMPLE R absolute(Complex<R> z) { return hypot(z.re, z.im); }
SIMPLE R angle(Complex<R> z) { return atan2(z.im, z.re); }
SIMPLE bool isnan(Complex<R> z) { return isnan(z.re) || isnan(z.im); }
SIMPLE bool isinf(Complex<R> z) { return isinf(z.re) || isinf(z.im); }
SIMPLE bool isfinite(Complex<R> z) { return isfinite(z.re) && isfinite(z.im); }

SIMPLE Complex<R> multiply(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method, in which no square can overflow.
SIMPLE Complex<R> divide(Complex<R> a, Complex<R> b) {
  if (b.re == 0 && b.im == 0) return {a.re / R(0), a.im / R(0)};
  if (fabs(b.re) < fabs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
  const R ratio = b.im / b.re, scale = b.re + b.im * ratio;
  return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

SIMPLE Complex<R> sign(Complex<R> z) {
  if (isinf(z.re) && !isinf(z.im)) return {sign(z.re), 0};
  if (isinf(z.im) && !isinf(z.re)) return {0, sign(z.im)};
  const R size = absolute(z);
  return size == 0 ? Complex<R>(0, 0) : Complex<R>(z.re / size, z.im / size);
}

__device__ inline complex128 scaled(complex128 z, double by) { return {z.re * by, z.im * by}; }
__device__ inline complex128 times_i(complex128 z) { return {-z.im, z.re}; }
__device__ inline complex128 over_i(complex128 z) { return {z.im, -z.re}; }
__device__ inline complex128 swapped(complex128 z) { return {z.im, z.re}; }

// An even power of two that takes z away from overflow and from the subnormals.
__device__ inline int safe_exponent(complex128 z) {
  const double size = fmax(fabs(z.re), fabs(z.im));
  return size > 0x1p1000 ? -4 : size < 0x1p-1000 ? 108 : 0;
}

ELABORATE sqrt(complex128 z) {
  if (isinf(z.im)) return {infinity(), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  const int exponent = safe_exponent(z);
  const complex128 w = scaled(z, ldexp(1.0, exponent));
  const double larger = ldexp(sqrt((fabs(w.re) + absolute(w)) / 2), -exponent / 2);
  const double smaller = fabs(z.im) / (2 * larger);
  if (z.re >= 0) return {larger, copysign(smaller, z.im)};
  return {smaller, copysign(larger, z.im)};
}

ELABORATE exp(complex128 z) {
  if (z.im == 0) return {exp(z.re), z.im};
  if (isinf(z.re) && !isfinite(z.im)) return z.re < 0 ? complex(0.0, 0.0) : complex(z.re, z.im * 0);
  const double root = z.re > 700 ? exp(z.re / 2) : 1;  // A part may be finite though exp is not.
  return scaled(scaled({cos(z.im), sin(z.im)}, z.re > 700 ? root : exp(z.re)), root);
}

ELABORATE exp2(complex128 z) {
  return z.im == 0 ? complex(exp2(z.re), z.im) : exp(scaled(z, 0.6931471805599453));
}

ELABORATE expm1(complex128 z) {
  if (!isfinite(z)) return {exp(z).re - 1, exp(z).im};
  const double half = sin(z.im / 2);
  return {expm1(z.re) * cos(z.im) - 2 * half * half, exp(z).im};
}

ELABORATE log(complex128 z) {
  const double larger = fmax(fabs(z.re), fabs(z.im)), smaller = fmin(fabs(z.re), fabs(z.im));
  if (0.5 < larger && larger < 2 && !isnan(z)) {
    return {log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2, angle(z)};
  }
  const int exponent = safe_exponent(z);
  return {log(absolute(scaled(z, ldexp(1.0, exponent)))) - exponent * log(2.0), angle(z)};
}

ELABORATE log1p(complex128 z) {
  const complex128 sum = {1 + z.re, z.im};
  if (absolute(z) < 0.5) return {log1p(z.re * (2 + z.re) + z.im * z.im) / 2, angle(sum)};
  return log(sum);
}

ELABORATE log2(complex128 z) { return scaled(log(z), 1.4426950408889634); }
ELABORATE log10(complex128 z) { return scaled(log(z), 0.4342944819032518); }

// A factor that is exactly zero wins over one that has overflowed.
__device__ inline double product(double a, double b) { return a * (a ? b : copysign(1.0, b)); }

ELABORATE sinh(complex128 z) {
  if (!isfinite(z.im) && (z.re == 0 || isinf(z.re))) return {z.re, not_a_number()};
  return {sinh(z.re) * cos(z.im), product(sin(z.im), cosh(z.re))};
}

ELABORATE cosh(complex128 z) {
  if (!isfinite(z.im) && z.re == 0) return {not_a_number(), 0};
  if (!isfinite(z.im) && isinf(z.re)) return {infinity(), not_a_number()};
  return {cosh(z.re) * cos(z.im), product(sin(z.im), sinh(z.re))};
}

ELABORATE tanh(complex128 z) {
  if (z.im == 0) return {tanh(z.re), z.im};
  if (!isfinite(z.im) && isinf(z.re)) return {sign(z.re), copysign(0.0, z.im)};
  if (!isfinite(z.im)) return {z.re == 0 ? z.re : not_a_number(), not_a_number()};
  if (fabs(z.re) > 20) return {sign(z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * fabs(z.re))};
  const double s = sinh(z.re), c = cos(z.im);
  return scaled({s * cosh(z.re), sin(z.im) * c}, 1 / (s * s + c * c));
}

ELABORATE sin(complex128 z) { return over_i(sinh(times_i(z))); }
ELABORATE cos(complex128 z) { return cosh(times_i(z)); }
ELABORATE tan(complex128 z) { return over_i(tanh(times_i(z))); }

// Far from 0, the magnitude of the imaginary part of arcsin and arccos, with the sign of z's.
__device__ inline bool is_far(complex128 z) { return absolute(z) > 0x1p100; }
__device__ inline double far_part(complex128 z) { return copysign(log(z).re + log(2.0), z.im); }

// Kahan's formulas, from sqrt(1 - z) and sqrt(1 + z), which keep to the right side of each cut.
ELABORATE arcsin(complex128 z) {
  if (is_far(z)) return {atan2(z.re, fabs(z.im)), far_part(z)};
  if (z.re == 0) return {z.re, asinh(z.im)};
  const complex128 a = sqrt(complex128(1 - z.re, -z.im)), b = sqrt(complex128(1 + z.re, z.im));
  return {atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}

ELABORATE arccos(complex128 z) {
  if (is_far(z)) return {fabs(angle(z)), -far_part(z)};
  if (z.re == 0) return {acos(0.0), -asinh(z.im)};
  const complex128 a = sqrt(complex128(1 - z.re, -z.im)), b = sqrt(complex128(1 + z.re, z.im));
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}

ELABORATE arctan(complex128 z) {
  const double x = z.re, y = fabs(z.im), size = absolute(z);
  if (y == 0) return {atan(x), z.im};
  if (is_far(z)) {
    const double im = isinf(size) ? 0 : y / size / size;
    return {isnan(x) ? x : copysign(acos(0.0), x), copysign(im, z.im)};
  }
  const double re = atan2(2 * x, (1 - y) * (1 + y) - x * x) / 2;
  if (y == 1 && fabs(x) < 0x1p-100) return {re, copysign((log(2.0) - log(fabs(x))) / 2, z.im)};
  return {re, copysign(log1p(4 * y / ((1 - y) * (1 - y) + x * x)) / 4, z.im)};
}

ELABORATE arcsinh(complex128 z) { return swapped(arcsin(swapped(z))); }
ELABORATE arctanh(complex128 z) { return swapped(arctan(swapped(z))); }

ELABORATE arccosh(complex128 z) {
  const complex128 w = arccos(z);
  return {fabs(w.im), copysign(w.re, z.im)};
}

ELABORATE complex_power(complex128 base, complex128 exponent) {
  const complex128 one = {1, 0};
  if (exponent.re == 0 && exponent.im == 0) return one;
  if (base.re == 0 && base.im == 0) return scaled({0, 0}, exponent.re > 0 ? 1 : not_a_number());
  if (exponent.im != 0 || exponent.re != ::rint(exponent.re) || fabs(exponent.re) >= 100) {
    return exp(multiply(exponent, log(base)));
  }
  const int n = fabs(exponent.re);
  complex128 result = base;
  for (int bit = 30 - __clz(n); bit >= 0; --bit) {
    result = multiply(result, result);
    if (n >> bit & 1) result = multiply(result, base);
  }
  return exponent.re < 0 ? divide(one, result) : result;
}

SIMPLE Complex<R> power(Complex<R> a, Complex<R> b) { return complex_power(a, b); }

#undef SIMPLE
#undef ELABORATE

}  // namespace numpy
