// The end of a product modulo m = 2^n + sign: the carries that turn a weighted convolution into a
// residue from 0 to m - 1, and the check of that residue.
//
// A convolution is a row of signed coefficients, laid out as in irrational_base.cuh. Their sum T
// is congruent to the product, and some 45 bits longer than m. At most STARTS begin in one word.

#include "bigint/carry.cuh"
#include "bigint/irrational_base.cuh"
#include "bigint/residue.cuh"

constexpr int THREADS = 256;

// What the launches of one product tell each other. It starts as zeros.
struct Reduction {
  i64 quotient;  // floor(T / m), or one more
  u32 is_too_large, checked_blocks;
};

// floor(T / m), or one more if the residue is within 2^-45 m of m. The carry that this starts with
// is more than any that can come from below.
INLINE i64 estimate_quotient(const i64* coefficients, IrrationalBase base) {
  i64 carry = 1ll << 50;
#pragma unroll
  for (int back = 3 * STARTS; back; --back) {
    const u32 i = base.length() - back;
    carry = (carry + coefficients[i]) >> base.width(i);
  }
  return carry;
}

// x * 2^bits, for fewer than 32 of them.
INLINE Wide scaled(i64 x, u32 bits) {
  const u32 lo = x, mid = x >> 32;
  return {lo << bits, __funnelshift_l(lo, mid, bits), __funnelshift_l(mid, x >> 63, bits)};
}

// The terms of T - quotient * m that start in word k.
INLINE Wide terms_in(u32 k, const i64* coefficients, IrrationalBase base, i64 quotient) {
  Wide sum = {};
  const u32 first = base.first_from(32 * k);
#pragma unroll
  for (int j = 0; j < STARTS; ++j) {
    const u32 i = first + j, bit = base.start(i);
    sum = sum + scaled(i < base.length() && bit / 32 == k ? coefficients[i] : 0, bit % 32);
  }
  if (k == 0) sum = sum - scaled(quotient * base.sign, 0);
  if (k == u32(base.n) / 32) sum = sum - scaled(quotient, base.n % 32);
  return sum;
}

// out = T - quotient * m. The second `attempt` does nothing unless the first came out negative.
extern "C" __global__ void __launch_bounds__(THREADS)
    wrap_around(Numbers out, u32* outcomes, const i64* coefficients, IrrationalBase base,
                Reduction* reductions, i64 attempt) {
  // Terms reach two words further, and their sums one more. Neighbouring threads fetch those of
  // neighbouring words. One spare slot in each run then keeps runs free of bank conflicts.
  constexpr int REACH = 3, WORDS = THREADS * RUN + REACH;
  __shared__ Wide terms[WORDS + WORDS / RUN];
  const Run run(out);
  Reduction& reduction = reductions[run.row];
  if (attempt) release_successor();  // The check sums the operands beside the first attempt.
  await_predecessor();
  if (attempt && !reduction.is_too_large) return;

  coefficients += u64(run.row) << base.bits;
  const i64 quotient = estimate_quotient(coefficients, base) - attempt;
  const int lowest = run.stretch * THREADS * RUN - REACH;
  const auto fetch = [&](int i) {
    const Wide sum = terms_in(max(lowest + i, 0), coefficients, base, quotient);
    terms[i + i / RUN] = lowest + i < 0 ? Wide{} : sum;
  };
#pragma unroll
  for (int j = 0; j < RUN; ++j) fetch(REACH + j * THREADS + threadIdx.x);
  if (threadIdx.x < REACH) fetch(threadIdx.x);
  __syncthreads();

  // FULL in every word and 1 more in the lowest add up to nothing, and leave no column negative.
  const Wide* own = terms + threadIdx.x * (RUN + 1);
  const auto column = [&](int j) -> u64 {
    const auto at = [&](int i) { return own[i + i / RUN]; };
    return i64(FULL) + at(j + REACH).lo + at(j + REACH - 1).mid + int(at(j + REACH - 2).hi);
  };
  write_carried(out, run, outcomes, [&](u32 k) {
    const int j = k - run.first;
    return column(j) % BASE + column(j - 1) / BASE + (k == 0);
  });
  if (!attempt && out.size - 1 - run.first < u64(RUN)) {
    reduction.quotient = quotient;
    reduction.is_too_large = out[run.row].words[out.size - 1] != 0;
  }
}

// The check. T is a b, less m W / 2^n, where W is the part of a b that wraps around: the products
// of limbs i and j, in their places, with i + j >= N. Modulo Q that takes linear time, as j goes up
// through b and meets the sum of the top j limbs of a.

// Modulo Q, for a stretch of j: its limbs of a and of b, their terms of W, and a share of `out`.
struct alignas(16) Sums {
  u32 a, b, wrapped, out;

  INLINE Sums then(Sums next) const {
    const auto plus = [](u64 x, u64 y) { return modulo_q(x + y); };
    const u32 across = modulo_q(u64(a) * next.b + wrapped + next.wrapped);
    return {plus(a, next.a), plus(b, next.b), across, plus(out, next.out)};
  }
};

constexpr int CHECKED = 16;  // The limbs that a thread takes. So many terms of W fit in 64 bits.

INLINE u64 signed_modulo_q(i64 x) { return modulo_q(x < 0 ? x + (Q << 32) : x); }

INLINE u64 power_of_two(u32 bits, const u32* weights) {
  return modulo_q(weight(weights, bits / 32) << bits % 32);
}

INLINE Sums sums_from(u32 first, Number a, Number b, IrrationalBase base, const u32* weights) {
  u32 top = 0, place = power_of_two(base.start(first), weights);
  i64 low = 0, wrapped = 0;
#pragma unroll
  for (int step = 0; step < CHECKED; ++step) {
    const u32 j = first + step, i = base.length() - 1 - j;
    const int limb = base.limb(b, j);
    // Limbs j and N - j weigh 2^n together, or twice that.
    wrapped += i64(base.fraction(j) ? 2 * limb : limb) * top;
    low += i64(limb) * place;
    place = modulo_q(u64(place) * power(base.width(j)));
    top = modulo_q(u64(top) * power(base.width(i)) + Q + base.limb(a, i));
  }
  const u32 lowest = base.start(base.length() - first - CHECKED);
  return {modulo_q(top * power_of_two(lowest, weights)), u32(signed_modulo_q(low)),
          modulo_q(signed_modulo_q(wrapped) * power_of_two(base.n, weights)), 0};
}

// Those of the block's first threads, a power of two of them, in order.
// A barrier must come between two calls.
INLINE Sums total(Sums own, u32 threads) {
  __shared__ Sums of[THREADS];
  of[threadIdx.x] = own;
  for (u32 apart = 1; apart < threads; apart *= 2) {
    __syncthreads();
    if (const u32 i = 2 * apart * threadIdx.x; i < threads) of[i] = of[i].then(of[i + apart]);
  }
  __syncthreads();
  return of[0];
}

// Sets `fault` unless out + quotient * m = T modulo Q, with T worked out afresh from a and b. The
// last block of a number to finish joins the `partials` of all.
extern "C" __global__ void __launch_bounds__(THREADS)
    check_wrapped(Numbers out, Numbers a, Numbers b, IrrationalBase base, Reduction* reductions,
                  Sums* partials, const u32* weights, u32* fault) {
  __shared__ bool is_last;
  const u32 blocks = base.length() / (THREADS * CHECKED), row = blockIdx.x / blocks;
  const u32 thread = blockIdx.x % blocks * THREADS + threadIdx.x;
  Reduction& reduction = reductions[row];
  Sums sums = sums_from(thread * CHECKED, a[row], b[row], base, weights);
  const u64 two_to_n = power_of_two(base.n, weights), m = modulo_q(two_to_n + Q + base.sign);
  await_predecessor();
  const i64 quotient = reduction.quotient - reduction.is_too_large;
  const bool is_negative = out[row].words[out.size - 1];
  sums.out = modulo_q(residue(out[row], thread, blocks * THREADS, weights));
  sums = total(sums, THREADS);
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = sums;
    __threadfence();
    is_last = atomicAdd(&reduction.checked_blocks, 1) + 1 == blocks;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;

  sums = {};
  const u32 each = (blocks - 1) / THREADS + 1;
  for (u32 i = threadIdx.x * each; i < min(blocks, (threadIdx.x + 1) * each); ++i) {
    sums = sums.then(partials[row * blocks + i]);
  }
  sums = total(sums, blocks / each);
  if (threadIdx.x) return;
  const u64 t = modulo_q(signed_modulo_q(quotient) * m + sums.out);
  const u64 lost = modulo_q(u64(sums.a) * sums.b + Q - t);
  if (is_negative || modulo_q(lost * two_to_n) != modulo_q(sums.wrapped * m)) *fault = 1;
}
