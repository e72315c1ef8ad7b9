// Updates out[o, places[j], i] with values[o, order[j], i], for row-major arrays of DTYPE. The
// places, of type PLACE, have been sorted stably, and `order` says where each came from.
//
// So the values of one place are a run. A run is joined by the FUNCTION in a tree that depends on
// the places alone, with no atomics: `spread` copies the values to `partial` [outer, picks, inner]
// as WIDE, each `fold` joins RADIX partial results into the first, and `update` applies the totals.
// Every kernel has one thread for each of the `count` values.
#include "arrays/complex.cuh"

struct Entry {
  int64 at, outer, pick, column;

  __device__ Entry(int64 picks, int64 inner) : at(int64(blockIdx.x) * THREADS + threadIdx.x) {
    const int64 row = at / inner;
    outer = row / picks;
    pick = row - outer * picks;
    column = at - row * inner;
  }

  __device__ int64 in(int64 length, int64 index, int64 inner) const {
    return (outer * length + index) * inner + column;
  }
};

extern "C" __global__ void spread(const DTYPE* values, const int64* order, WIDE* partial,
                                  int64 picks, int64 inner, int64 count) {
  const Entry e(picks, inner);
  if (e.at < count) partial[e.at] = convert<WIDE>(values[e.in(picks, order[e.pick], inner)]);
}

// Partial results lie at the start of each run, and at the multiples of `gap`, a power of RADIX.
extern "C" __global__ void fold(const PLACE* places, WIDE* partial, int64 gap, int64 picks,
                                int64 inner, int64 count) {
  const Entry e(picks, inner);
  if (e.at >= count) return;
  const PLACE place = places[e.pick];
  const int64 within = gap * RADIX - 1, stop = min((e.pick | within) + 1, picks);
  if ((e.pick & within) && places[e.pick - 1] == place) return;
  int64 next = (e.pick | (gap - 1)) + 1;
  if (next >= stop || places[next] != place) return;
  WIDE total = partial[e.at];
  for (; next < stop && places[next] == place; next += gap) {
    total = numpy::FUNCTION(total, partial[e.in(picks, next, inner)]);
  }
  partial[e.at] = total;
}

// Without partial results, the last value of each run replaces the element.
extern "C" __global__ void update(const PLACE* places, const WIDE* partial, const DTYPE* values,
                                  const int64* order, DTYPE* out, bool* outside, int64 length,
                                  int64 picks, int64 inner, int64 count) {
  const Entry e(picks, inner);
  if (e.at >= count) return;
  const int64 place = places[e.pick], neighbour = partial ? e.pick - 1 : e.pick + 1;
  if (0 <= neighbour && neighbour < picks && places[neighbour] == place) return;
  if (place >= length) {
    *outside = true;
    return;
  }
  DTYPE& element = out[e.in(length, place, inner)];
  if (partial) element = convert<DTYPE>(numpy::FUNCTION(convert<WIDE>(element), partial[e.at]));
  else element = values[e.in(picks, order[e.pick], inner)];
}
