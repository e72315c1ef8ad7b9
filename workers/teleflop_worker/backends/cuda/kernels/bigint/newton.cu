// The start and the end of each step of Newton's iterations, on numbers laid out as in words.cuh.
//
// A seed has a thread to a number. It takes the fraction u = d / BASE^3, and gives a function of it
// times BASE^2, within a few hundred units.

#include "bigint/carry.cuh"

// The top two words of the fraction.
INLINE u64 leading(Number d) { return d[2] * BASE + d[1]; }

INLINE void write_seed(Number out, u32 whole, u64 fraction) {
  *reinterpret_cast<uint4*>(out.words) = {u32(fraction % BASE), u32(fraction / BASE), whole, 0};
}

// 1 / u, for u from 1 / RADIX up to 1, by long division. Halving both sides keeps it in 64 bits.
extern "C" __global__ void reciprocal(Numbers out, Numbers d) {
  if (thread_number() >= out.count) return;
  const u64 divisor = leading(d[thread_number()]) / 2, unit = BASE / 2 * BASE;
  u64 fraction = 0, rest = unit % divisor;
  for (u32 i = 0; i < 2 * WORD_DIGITS; ++i) {
    fraction *= RADIX;
    for (rest *= RADIX; rest >= divisor; rest -= divisor) ++fraction;
  }
  write_seed(out[thread_number()], unit / divisor, fraction);
}

// 1 / sqrt(u), for u from 1 / 4 up to 1, in radix 2 only. x has 62 bits after the point, and rises
// from 1 by x (3 - u x^2) / 2.
extern "C" __global__ void reciprocal_root(Numbers out, Numbers d) {
  if (thread_number() >= out.count) return;
  const u64 u = leading(d[thread_number()]);
  u64 x = 1ull << 62;
  for (int i = 0; i < 8; ++i) {
    x = __umul64hi(x, (3ull << 62) - 4 * __umul64hi(__umul64hi(u, x), x)) * 2;
  }
  write_seed(out[thread_number()], x >> 62, x << 2);
}

// x RADIX^up - floor(correction / RADIX^down). A thread to a run of words.
extern "C" __global__ void __launch_bounds__(1024)
    refine(Numbers out, u32* outcomes, Numbers x, i64 up, Numbers correction, i64 down) {
  const Run run(out);
  const Number start = x[run.row], step = correction[run.row];
  write_carried(out, run, outcomes, [&](u32 k) {
    return u64(start.shifted(k, up)) + flipped(step.shifted(k, -down), FULL) + (k == 0);
  });
}
