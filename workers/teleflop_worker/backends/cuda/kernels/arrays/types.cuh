// The dtypes under their own names, and the conversions between them, which keep subnormals.
// Complex values are interleaved: real, then imaginary.
#pragma once
#include "overlap.cuh"

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned int;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

struct float16 {
  uint16 bits;
};

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;

  Complex() = default;
  __device__ Complex(Real re, Real im) : re(re), im(im) {}
  template <class Other>
  __device__ Complex(Complex<Other> z) : re(z.re), im(z.im) {}
};
using complex64 = Complex<float>;
using complex128 = Complex<double>;

template <class T> constexpr bool is_complex = false;
template <class Real> constexpr bool is_complex<Complex<Real>> = true;
template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

constexpr int THREADS = 256;  // in every block
constexpr int WARP = 32;
constexpr unsigned EVERY_LANE = 0xffffffff;

// Bytes that come as a parameter: numbers in words, or values of any dtype in 16 bytes each.
template <int BYTES>
struct Packed {
  int64 words[BYTES / 8];

  template <class T>
  __device__ T as(int which) const {
    T value;
    memcpy(&value, words + 2 * which, sizeof value);
    return value;
  }
};

// One value, on the device or else from the host, so that either takes the same kernel.
template <class T>
struct Scalar {
  const T* address;
  Packed<16> bits;

  __device__ T read() const { return address ? *address : bits.as<T>(0); }
};

// The same value in a type that has arithmetic.
template <class T>
__device__ T widen(T value) {
  return value;
}

__device__ inline float widen(float16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// Rounds once.
template <class To, class From>
__device__ To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_same<From, float16>) {
    return convert<To>(widen(value));
  } else if constexpr (is_same<To, float16>) {
    float16 half;
    if constexpr (is_same<From, float>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
    } else {
      asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(double(value)));
    }
    return half;
  } else if constexpr (is_complex<From> && is_same<To, bool>) {
    return value.re != 0 || value.im != 0;
  } else if constexpr (is_complex<To> && !is_complex<From>) {
    return To(value, 0);
  } else {
    return To(value);
  }
}

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }
