// What the kernel generated from a fusion is written in: its functions, its index arithmetic, and
// the way its threads share a reduction.
#pragma once
#include "arrays/complex.cuh"
#include "arrays/overflow.cuh"
#include "arrays/real.cuh"
#include "arrays/reducers.cuh"
#include "arrays/special.cuh"

// `inverse` is 2^63 / divisor + 1, which gives the exact quotient of any two int32 above 0.
__device__ inline int32 quotient(int32 n, int32, uint64 inverse) {
  const uint32 twice = 2 * uint32(n);
  return (uint64(twice) * uint32(inverse >> 32) + __umulhi(twice, uint32(inverse))) >> 32;
}
__device__ inline int64 quotient(int64 n, int64 divisor, uint64) { return uint64(n) / divisor; }

template <class I> __device__ bool is_within(I i, I n) { return i >= 0 && i < n; }

// A negative index counts from the end. One out of range, which fails the job elsewhere, reads 0.
template <class I, class T>
__device__ I clamped(T i, I n) {
  const uint64 from_start = numpy::is_negative(i) ? int64(i) + n : uint64(i);
  return from_start < uint64(n) ? I(from_start) : I(0);
}

// The element that stands at position i of an axis of length n, up to one length outside it.
namespace padding {
template <class I> __device__ I edge(I i, I n) { return min(max(i, I(0)), n - 1); }
template <class I> __device__ I wrap(I i, I n) { return i < 0 ? i + n : i < n ? i : i - n; }
template <class I> __device__ I reflect(I i, I n) { return i < 0 ? -i : min(i, 2 * n - 2 - i); }
template <class I> __device__ I symmetric(I i, I n) { return i < 0 ? ~i : min(i, 2 * n - 1 - i); }
}  // namespace padding

// A line that is short enough for one thread.
template <class Reducer, class... Values>
__device__ auto reduced(const Reducer& reducer, Values... values) {
  auto state = typename Reducer::State();
  int index = 0;
  ((state = reducer.join(state, reducer.of(values, 0, index++))), ...);
  return reducer.finish(state);
}

// The threads of a block that reduce one of `lines`, in an order that depends on the shape alone.
//
// A line is cut into `parts` of `span` elements, each for another block. There `lanes` threads
// share it. Side by side lie `width` threads on neighbouring lines. Where there are several parts,
// each block leaves its states in `scratch`, and whichever ends last joins them all.
template <class Index>
struct Team {
  Index lines, length, row, start, stop;
  int width, lanes, parts, lane, part, group;
  bool writes;
  char* scratch;

  // The width and the lanes are powers of two.
  __device__ Team(Index lines, Index length, int width, int lanes, int parts, Index span,
                  char* scratch)
      : lines(lines), length(length), width(width), lanes(lanes), parts(parts), scratch(scratch) {
    const int across = __ffs(width) - 1, along = __ffs(lanes) - 1, thread = threadIdx.x;
    group = blockIdx.x / unsigned(parts);
    part = blockIdx.x - group * parts;
    lane = thread >> across & (lanes - 1);
    const Index line = Index(group) * (THREADS >> along) + (thread >> (across + along) << across) +
                       (thread & (width - 1));
    row = min(line, lines - 1);
    start = part * span + lane;
    stop = line < lines ? min((part + 1) * span, length) : 0;
    writes = line < lines && lane == 0;
  }

  // Lane 0 gets the states of all lanes, joined.
  template <class Reducer, class State>
  __device__ State joined(const Reducer& reducer, State state) const {
    const int size = width * lanes;
    for (int gap = min(size, WARP) / 2; gap >= width; gap /= 2) {
      uint32 words[(sizeof(State) + 3) / 4] = {};
      memcpy(words, &state, sizeof state);
#pragma unroll
      for (uint32& word : words) word = __shfl_down_sync(EVERY_LANE, word, gap);
      State other;
      memcpy(&other, words, sizeof other);
      state = reducer.join(state, other);
    }
    if (size <= WARP) return state;
    __shared__ State states[THREADS];
    __syncthreads();
    states[threadIdx.x] = state;
    __syncthreads();
    for (int gap = WARP; lane == 0 && gap < size; gap += WARP) {
      state = reducer.join(state, states[threadIdx.x + gap]);
    }
    return state;
  }

  template <class State>
  __device__ State& slot(int total, int of_part) const {
    static_assert(sizeof(State) <= 64, "the host allots 64 bytes");
    State* all = reinterpret_cast<State*>(scratch + int64(total) * parts * lines * 64);
    return all[int64(of_part) * lines + row];
  }

  template <class State>
  __device__ void leave(int total, State state) const {
    if (writes) slot<State>(total, part) = state;
  }

  // A ticket goes back to 0 with the last block, and so is ready for the next kernel.
  __device__ bool is_last(unsigned* tickets) const {
    __threadfence();
    __syncthreads();
    const bool last = threadIdx.x == 0 && atomicInc(tickets + group, parts - 1) == parts - 1;
    if (!__syncthreads_or(last)) return false;
    __threadfence();
    return true;
  }

  template <class Reducer, class State = typename Reducer::State>
  __device__ State gathered(const Reducer& reducer, int total) const {
    State state = State();
#pragma unroll 4
    for (int each = lane; each < parts; each += lanes) {
      state = reducer.join(state, slot<State>(total, each));
    }
    return joined(reducer, state);
  }
};
