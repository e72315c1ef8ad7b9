// Converts a contiguous array from FROM to TO, element by element, and keeps subnormals.
// FROM and TO are dtype names. Complex values are interleaved: real, then imaginary.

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
};
using complex64 = Complex<float>;
using complex128 = Complex<double>;

// Reading a value gives a built-in type or a Complex, exactly.
template <class T>
__device__ T read(T value) {
  return value;
}

__device__ float read(float16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// Writing one rounds it once.
template <class T, class V>
__device__ void write(T& out, V value) {
  out = static_cast<T>(value);
}

template <class V>
__device__ void write(float16& out, V value) {
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(out.bits) : "d"(static_cast<double>(value)));
}

template <class Real, class V>
__device__ void write(Complex<Real>& out, V value) {
  out = {static_cast<Real>(value), 0};
}

template <class Real, class Other>
__device__ void write(Complex<Real>& out, Complex<Other> value) {
  out = {static_cast<Real>(value.re), static_cast<Real>(value.im)};
}

extern "C" __global__ void cast(const FROM* __restrict__ in, TO* __restrict__ out, int64 count) {
  const int64 stride = int64(gridDim.x) * blockDim.x;
  for (int64 i = int64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
    write(out[i], read(in[i]));
  }
}
