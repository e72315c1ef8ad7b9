// out[i] is how many of the `length` ascending elements of `sorted` come before values[i]: those
// that are less, or if `is_right` those that are not greater. NaN is greater than every number.
#include "arrays/fill.cuh"

template <class T> __device__ bool precedes(T a, T b) { return a < b || (a == a && b != b); }

extern "C" __global__ void search(const DTYPE* sorted, const DTYPE* values, int64* out,
                                  int64 is_right, int64 length, int64 count) {
  fill(out, count, [=](int64 i) {
    const auto value = widen(values[i]);
    int64 low = 0, high = length;
    while (low < high) {
      const int64 middle = (low + high) >> 1;
      const auto element = widen(sorted[middle]);
      if (is_right ? !precedes(value, element) : precedes(element, value)) low = middle + 1;
      else high = middle;
    }
    return low;
  });
}
