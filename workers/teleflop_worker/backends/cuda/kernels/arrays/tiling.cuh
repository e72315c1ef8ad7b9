// How blocks and threads share the lines of a row-major array [outer, length, inner], which run
// along its middle axis.
//
// A line is cut into `parts` of `span` elements, each for another block. There `lanes` threads
// share it. Side by side lie `width` threads on neighbouring lines, so that they read neighbouring
// memory, and what is left of the block takes further lines.
#pragma once
#include "arrays/thin_product.cuh"

using Reducer = REDUCER<DTYPE, OUT>;
using State = Reducer::State;
static_assert(sizeof(State) <= 64, "the host allots 64 bytes");

struct Tiling {
  int64 lines, length, inner, parts, span, lanes, width;
};

// One thread's share.
struct Share {
  int lane;
  bool has_line;
  int64 line, part, start, stop;
  int64 origin;  // of the line, in the array
  int64 slot;    // of the part, in an array [outer, parts, inner]

  __device__ explicit Share(const Tiling& t) {
    const unsigned width = t.width, lanes = t.lanes, parts = t.parts;
    lane = threadIdx.x / width % lanes;
    part = blockIdx.x % parts;
    line = int64(blockIdx.x / parts) * (THREADS / lanes);
    line += threadIdx.x / (width * lanes) * width + threadIdx.x % width;
    has_line = line < t.lines;
    start = part * t.span;
    stop = has_line ? min(start + t.span, t.length) : 0;
    const int64 outer = line / t.inner, column = line % t.inner;
    origin = outer * t.length * t.inner + column;
    slot = (outer * t.parts + part) * t.inner + column;
  }
};

// The States of N elements, `step` apart from `first`. Those past the share's end are empty.
// The input is the array itself if FIRST, and else States from an earlier pass.
template <bool FIRST, int N, class In>
__device__ void load(State (&states)[N], const In* in, const Reducer& reducer, const Tiling& t,
                     const Share& share, int64 first, int step) {
  const int left = max(share.stop - first, 0ll);
  const int64 stride = step * t.inner;
  in += share.origin + first * t.inner;
  In values[N];
#pragma unroll
  for (int k = 0; k < N; ++k) values[k] = k * step < left ? in[k * stride] : In();
  const auto state = [&](int k) -> State {
    if constexpr (FIRST) return reducer.of(values[k], share.line, first + k * step);
    else return values[k];
  };
  if ((N - 1) * step < left) {  // With no test between them, they share what depends on the line.
#pragma unroll
    for (int k = 0; k < N; ++k) states[k] = state(k);
  } else {
#pragma unroll
    for (int k = 0; k < N; ++k) states[k] = k * step < left ? state(k) : State();
  }
}
