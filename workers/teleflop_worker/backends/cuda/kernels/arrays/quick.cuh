// Functions of floats without a branch, which hold for the usual arguments. On others they clear
// `is_usual`, and the caller works the value out again with the function of that name in real.cuh.
#pragma once
#include "arrays/types.cuh"

namespace quick {

__device__ inline float rough_inverse(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Rounded correctly. Quotients with one divisor share its reciprocal.
__device__ inline float divide(bool& is_usual, float a, float b) {
  const float rough = rough_inverse(b), inverse = fmaf(fmaf(-b, rough, 1), rough, rough);
  const float estimate = __fmul_rn(a, inverse);
  is_usual &= (fabsf(b) > 0x1p-60f) & (fabsf(b) < 0x1p60f);
  is_usual &= ((fabsf(a) > 0x1p-60f) | (a == 0)) & (fabsf(a) < 0x1p60f);
  return copysignf(fmaf(fmaf(-b, estimate, a), inverse, estimate), estimate);
}

// Whole and half exponents up to 3, which are common in physics. What each product loses is carried
// in `low`, so that the result is rounded once.
__device__ inline float power(bool& is_usual, float a, float b) {
  const float size = fabsf(b), halves = __fadd_rn(2 * size, 0x1p23f);  // in its last bits
  const bool is_small = (halves - 0x1p23f == 2 * size) & (0 < size) & (size <= 3);
  is_usual &= (fabsf(a) > 0x1p-30f) & (fabsf(a) < (is_small ? 0x1p30f : 0));
  float high = a, low = 0;
  if (__float_as_int(halves) & 1) {
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(a));
    high = __fmul_rn(a, inverse);
    low = __fmul_rn(fmaf(-high, high, a), __fmul_rn(0.5f, inverse));
  }
  const auto times = [&](float factor) {
    const float product = __fmul_rn(high, factor);
    low = fmaf(low, factor, fmaf(high, factor, -product));
    high = product;
  };
  if (size > 1) times(a);
  if (size > 2) times(a);
  if (b > 0) return __fadd_rn(high, low);
  const float inverse = rough_inverse(high);
  return fmaf(inverse, fmaf(-inverse, low, fmaf(-inverse, high, 1)), inverse);
}

}  // namespace quick
