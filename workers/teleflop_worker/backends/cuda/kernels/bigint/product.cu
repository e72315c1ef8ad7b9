// What a product needs beside the transform: the convolution of short operands, the carries that
// turn a convolution into a number, and the check of that number.
//
// A convolution is a row of `length` coefficients modulo p. Coefficient i weighs RADIX^(i width).

#include "bigint/carry.cuh"
#include "bigint/field.cuh"
#include "bigint/residue.cuh"

constexpr int SPAN = 32 * RUN;

// Convolves term by term. The operands have `a_limbs` and `b_limbs`, and b is the shorter. A block
// is one warp, and takes a span of coefficients: a run to each thread. It cuts the limbs that they
// need into shared memory, for a span of b at a time.
extern "C" __global__ void __launch_bounds__(32)
    schoolbook(u64* coefficients, Numbers a, Numbers b, i64 width, i64 a_limbs, i64 b_limbs) {
  struct alignas(16) Eight {
    u32 limbs[RUN];
  };
  __shared__ Eight xs[2 * 32], ys[32];
  const int length = a_limbs + b_limbs - 1, lane = threadIdx.x;
  const u32 spans = (length - 1) / SPAN + 1, row = blockIdx.x / spans;
  const int first = blockIdx.x % spans * SPAN, stop = min(int(b_limbs), first + SPAN);
  const Limbs x(a[row], width), y(b[row], width);
  u64 sums[RUN] = {};
  for (int low = max(0, first + 1 - int(a_limbs)); low < stop; low += SPAN) {
    const int steps = min((stop - low - 1) / RUN + 1, 32), lowest = first - low - steps * RUN;
    __syncthreads();
    for (int i = lane; i < steps * RUN; i += 32) ys[i / RUN].limbs[i % RUN] = y[low + i];
    for (int i = lane; i < steps * RUN + SPAN; i += 32) {
      xs[i / RUN].limbs[i % RUN] = lowest + i < 0 ? 0 : x[lowest + i];
    }
    __syncthreads();
    Eight upper = xs[steps + lane];
    for (int step = 0; step < steps; ++step) {
      const Eight lower = xs[steps + lane - step - 1], factors = ys[step];
#pragma unroll
      for (int term = 0; term < RUN * RUN; ++term) {
        const int i = term / RUN, j = term % RUN;
        sums[j] += u64(factors.limbs[i]) * (j < i ? lower : upper).limbs[(j - i + RUN) % RUN];
      }
      upper = lower;
    }
  }
#pragma unroll
  for (int j = 0; j < RUN; ++j) {
    const int k = first + lane * RUN + j;
    if (k < length) coefficients[u64(row) * length + k] = sums[j];
  }
}

// Walks along a convolution a word at a time. One or two coefficients start in each word, since a
// limb is more than half a word wide, and each reaches into the next two or three.
struct Gatherer {
  static constexpr int REACH = RADIX == 2 ? 2 : 3;
  const u64* coefficients;
  u32 length, width, next, skip;
  u64 pending[REACH] = {};

  // Starts REACH words early, to take in all that spills into word `first`. Before the number's
  // start, `next` has wrapped around and lies past `length`.
  INLINE Gatherer(const u64* coefficients, u32 length, u32 width, u32 first)
      : coefficients(coefficients), length(length), width(width) {
    const u64 digit = u64(first + width - REACH) * WORD_DIGITS, limb = (digit + width - 1) / width;
    next = limb - WORD_DIGITS;
    skip = limb * width - digit;
  }

  INLINE void take(bool starts_here) {
    const u64 value = starts_here && next < length ? canonical(coefficients[next]) : 0;
    const u64 scale = power(starts_here ? skip : 0);
    pending[0] += value % BASE * scale;
    pending[1] += value / BASE % BASE * scale;
    if constexpr (REACH > 2) pending[REACH - 1] += value / BASE / BASE * scale;
    next += starts_here;
    skip += starts_here ? width : 0;
  }

  // All that weighs as much as the next word. It stays below 0.8 BASE^2.
  INLINE u64 column() {
    take(true);
    take(skip < WORD_DIGITS);
    skip -= WORD_DIGITS;
    const u64 total = pending[0];
#pragma unroll
    for (int j = 0; j < REACH; ++j) pending[j] = j + 1 < REACH ? pending[j + 1] : 0;
    return total;
  }
};

// out = a * b, from the convolution of their magnitudes. A negative product is ~(|a b| - 1), and
// subtracting 1 is adding FULL to every word.
extern "C" __global__ void __launch_bounds__(1024)
    gather(Numbers out, u32* outcomes, Numbers a, Numbers b, const u64* coefficients, i64 length,
           i64 width) {
  const Run run(out);
  const u32 sign = a[run.row].sign() ^ b[run.row].sign();
  Gatherer gatherer(coefficients + run.row * length, length, width, run.first);
  u64 spill = 0;
  const auto sum = [&](u32) {
    const u64 column = gatherer.column() + sign, word = column % BASE + spill;
    spill = column / BASE;
    return word;
  };
#pragma unroll
  for (int j = 0; j < Gatherer::REACH; ++j) sum(0);
  write_carried(out, run, outcomes, sum, sign);
}

// Where the warps of one number add up their sums. It is zero between launches.
struct Tally {
  u64 sums[3], warps;

  // The last of `all` warps to report gets true, and the totals in place of its own.
  INLINE bool report(u64 (&own)[3], u32 all) {
    for (int i = 0; i < 3; ++i) atomicAdd(&sums[i], own[i]);
    __threadfence();
    if (atomicAdd(&warps, 1) + 1 < all) return false;
    __threadfence();
    for (int i = 0; i < 3; ++i) own[i] = atomicExch(&sums[i], 0);
    warps = 0;
    return true;
  }
};

// Sets `fault` unless out = a * b modulo Q, reading all three from memory afresh. A number has
// `blocks` blocks, and a tally if that is more than one warp.
extern "C" __global__ void check(Numbers out, Numbers a, Numbers b, i64 blocks, Tally* tallies,
                                 const u32* weights, u32* fault) {
  const u32 row = blockIdx.x / u32(blocks), threads = blocks * blockDim.x;
  const u32 thread = blockIdx.x % u32(blocks) * blockDim.x + threadIdx.x;
  const auto share = [&](Numbers x) { return residue(x[row], thread, threads, weights); };
  u64 sums[] = {share(a), share(b), share(out)};
  for (int lanes = 16; lanes; lanes /= 2) {
    for (u64& sum : sums) sum += __shfl_down_sync(WARP, sum, lanes);
  }
  if (thread % 32 || (threads > 32 && !tallies[row].report(sums, threads / 32))) return;
  if (sums[0] % Q * (sums[1] % Q) % Q != sums[2] % Q) *fault = 1;
}
