// Numbers modulo Q, the second prime, by which results are checked.

#pragma once
#include "bigint/field.cuh"
#include "bigint/words.cuh"

// The largest safe prime below 2^32. The powers of 2 and 10 take 2^31 steps to repeat modulo it,
// so a run of equal errors does not cancel, as it would modulo a Mersenne prime.
constexpr u64 Q = 4294967087, WRAP = (1ull << 32) - Q;

// x % Q, in a third of the instructions.
INLINE u32 modulo_q(u64 x) {
  x = (x >> 32) * WRAP + u32(x);
  x = (x >> 32) * WRAP + u32(x);
  const u32 word = u32(x >> 32) * u32(WRAP) + u32(x);
  return min(word, word - u32(Q));
}

// BASE^k modulo Q, from a table for each 10 bits of k.
INLINE u64 weight(const u32* weights, u32 k) {
  const u64 low = weights[k % 1024], middle = weights[1024 + k / 1024 % 1024];
  return modulo_q(u64(modulo_q(low * middle)) * weights[2048 + (k >> 20)]);
}

// A thread's share of x modulo Q. With `threads` to the number, each warp takes 256 words in every
// 8 * threads. It sums a lane's 8 of them unreduced, and joins such sums by Horner's rule.
INLINE u64 residue(Number x, u32 thread, u32 threads, const u32* weights) {
  const u32 first = thread / 32 * 256 + thread % 32, stride = 8 * threads;
  const u64 step = weight(weights, stride);
  u32 sum = 0;
  for (int k = (x.size - 1) / stride * stride + first; k >= 0; k -= stride) {
    Wide total = widen(sum * step);
#pragma unroll
    for (int j = 0; j < 256; j += 32) {
      total = total + widen(u64(k + j < x.size ? x.words[k + j] : 0) * weights[j]);
    }
    sum = modulo_q(total.lo + total.mid * WRAP + total.hi * (WRAP * WRAP));
  }
  const u64 borrowed = thread == 0 && x.words[x.size - 1] ? Q - weight(weights, x.size) : 0;
  return modulo_q(sum * weight(weights, first)) + borrowed;
}
