// Turns sums of words into words, by a parallel scan of their carries in a single pass.
//
// A thread takes a run of 8 words, and a block a stretch of one number. Each run, warp and block
// either generates a carry, absorbs one or passes it on. Blocks tell each other which through
// `outcomes`, one zeroed word to a block, which a number that fits one block does not need.

#pragma once
#include "bigint/words.cuh"

constexpr int RUN = 8;
constexpr u32 WARP = 0xffffffff;

enum Outcome : u32 { UNKNOWN, ABSORBS, GENERATES, PASSES };

// The run of `out` that this thread writes. In a launch with fewer blocks than numbers, each block
// takes as many whole numbers as it can, and its other threads have runs past the end of the last.
struct Run {
  u32 row, stretch, first;

  INLINE Run(Numbers out) {
    const u32 runs = (u32(out.size) - 1) / RUN + 1, stretches = (runs - 1) / blockDim.x + 1;
    if (gridDim.x < out.count) {
      const u32 rows = blockDim.x / runs, start = blockIdx.x * rows;
      const u32 own = min(threadIdx.x / runs, min(rows, u32(out.count) - start) - 1);
      row = start + own, stretch = 0, first = (threadIdx.x - own * runs) * RUN;
    } else {
      row = blockIdx.x / stretches, stretch = blockIdx.x % stretches;
      first = (stretch * blockDim.x + threadIdx.x) * RUN;
    }
  }
};

// The outcomes of a warp's 32 lanes. One integer addition scans them.
struct Lanes {
  u64 generate, pass;

  INLINE Lanes(Outcome own)
      : generate(__ballot_sync(WARP, own == GENERATES)), pass(__ballot_sync(WARP, own == PASSES)) {}

  INLINE bool carry_into(u32 lane, bool carry) const {
    return (((generate | pass) + generate + carry) ^ pass) >> lane & 1;
  }

  INLINE Outcome outcome() const {
    return pass == WARP ? PASSES : carry_into(32, false) ? GENERATES : ABSORBS;
  }
};

// Publishes a block's outcome, and finds its carry in the nearest earlier block that settles it.
// Blocks start in order, so those waited for are running. One that passes its carry on then
// publishes what that was, which shortens the walk of all that follow.
INLINE bool look_back(volatile u32* published, u32 stretch, Outcome own) {
  *published = own;
  u32 found = ABSORBS;
  for (u32 back = 1; back <= stretch; ++back) {
    do found = *(published - back);
    while (found == UNKNOWN);
    if (found != PASSES) break;
  }
  const bool carry = found == GENERATES;
  if (own == PASSES) *published = carry ? GENERATES : ABSORBS;
  return carry;
}

INLINE bool carry_into_run(Outcome own, u32 stretch, u32* outcomes) {
  __shared__ Outcome of_warp[32];
  __shared__ bool into_block;
  const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const Lanes runs(own);
  if (lane == 0) of_warp[warp] = runs.outcome();
  __syncthreads();
  const Lanes warps(lane < blockDim.x / 32 ? of_warp[lane] : PASSES);
  if (threadIdx.x == 0) {
    into_block = outcomes && look_back(outcomes + blockIdx.x, stretch, warps.outcome());
  }
  __syncthreads();
  return runs.carry_into(lane, warps.carry_into(warp, into_block));
}

// Writes the number whose word k, before carries, is `sum(k)`: at most 2 BASE - 2, or one more in
// word 0. `sum` is called for the words of the run, in order. With `sign` FULL, this writes the
// complement.
template <class Sum>
INLINE void write_carried(Numbers out, Run run, u32* outcomes, Sum sum, u32 sign = 0) {
  u32 words[RUN];
  bool carry = false, full = true;
#pragma unroll
  for (int j = 0; j < RUN; ++j) {
    const u64 total = sum(run.first + j) + carry;
    carry = total >= BASE;
    words[j] = carry ? total - BASE : total;
    full &= words[j] == FULL;
  }
  const bool is_last = run.first + RUN >= out.size;  // The next run may be another number's.
  const Outcome own = is_last ? ABSORBS : carry ? GENERATES : full ? PASSES : ABSORBS;
  carry = carry_into_run(own, run.stretch, outcomes);
#pragma unroll
  for (int j = 0; j < RUN; ++j) {
    const bool wraps = carry && words[j] == FULL;
    words[j] = flipped(wraps ? 0 : words[j] + carry, sign);
    carry = wraps;
  }
  // A new number's size is a multiple of four words.
  uint4* const target = reinterpret_cast<uint4*>(out[run.row].words + run.first);
#pragma unroll
  for (int j = 0; j < RUN; j += 4) {
    if (run.first + j >= out.size) return;
    target[j / 4] = {words[j], words[j + 1], words[j + 2], words[j + 3]};
  }
}
