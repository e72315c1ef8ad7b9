// A big integer in the registers of a group of neighbouring lanes, each with LIMBS limbs of 29 bits.
//
// With three bits to spare, a sum of 63 products of limbs fits 64 bits. So a product is a run of
// independent multiply-adds into wide columns, and carries wait until its end. Even then they go
// only one lane up, which leaves a limb a little outside its 29 bits. The top limb has the sign.
//
// A block is one warp. It holds as many groups as fit, and all its lanes take the same branches.

#pragma once
#include "bigint/words.cuh"

constexpr int WIDTH = 29, MASK = (1 << WIDTH) - 1, TOP = LIMBS - 1;
constexpr u32 WARP = 32, EVERY_LANE = ~0u;

static_assert(RADIX == 2 && 2 * LIMBS < 1 << (64 - 2 * WIDTH));

#define EACH_LIMB(k) _Pragma("unroll") for (int k = 0; k < LIMBS; ++k)

// One lane's share of a number, or of its columns.
template <class T>
struct Share {
  T limbs[LIMBS];

  INLINE T& operator[](int k) { return limbs[k]; }
  INLINE T operator[](int k) const { return limbs[k]; }
};

using Part = Share<int>;

// sum + a b. The assembler makes one IMAD.WIDE of this pair. Given a plain 64-bit sum, or mad.wide,
// it splits the additions off into instructions of their own.
#ifdef __CUDA_ARCH__
#define MULTIPLY_ADD(type)                                                                   \
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc." type " low, %1, %2, low;" \
      "madc.hi." type " high, %1, %2, high; mov.b64 %0, {low, high}; }"                      \
      : "+l"(sum)                                                                            \
      : "r"(a), "r"(b))
#else
#define MULTIPLY_ADD(type) sum += i64(a) * b
#endif

INLINE void multiply_add(u64& sum, u32 a, u32 b) { MULTIPLY_ADD("u32"); }
INLINE void multiply_add(i64& sum, int a, int b) { MULTIPLY_ADD("s32"); }

// Adds x times `factor` to the columns, from limb `from` up. Unsigned columns take no negative limb.
template <class Wide, class Narrow>
INLINE void add_row(Share<Wide>& t, const Part& x, Narrow factor, int from = 0) {
  EACH_LIMB(k) if (k >= from) multiply_add(t[k], Narrow(x[k]), factor);
}

// The 32 bits of x from bit `from` up. There are zeros below bit 0.
INLINE int bits_at(Number x, i64 from) {
  const i64 k = from >> 5;
  return __funnelshift_r(k < 0 ? 0 : x[k], k < -1 ? 0 : x[k + 1], from);
}

// -1 / x modulo 2^32, for an odd x. Each of Newton's steps doubles the 3 bits that x has right.
INLINE u32 negated_inverse(u32 x) {
  u32 inverse = x;
  for (int step = 0; step < 4; ++step) inverse *= 2 - x * inverse;
  return -inverse;
}

struct Group {
  int lanes, lane, first;
  u32 row;
  bool exists;  // The lanes that are left over go through the motions, and store nothing.

  INLINE Group(i64 count, int lanes) : lanes(lanes), lane(threadIdx.x % lanes) {
    first = threadIdx.x - lane;
    row = blockIdx.x * (WARP / lanes) + first / lanes;
    exists = row < count && first + lanes <= WARP;
    if (!exists) row = 0;
  }

  INLINE int bits() const { return lanes * LIMBS * WIDTH; }
  INLINE bool is_top() const { return lane == lanes - 1; }

  // Of all the groups of the warp.
  INLINE bool any(bool vote) const { return __ballot_sync(EVERY_LANE, vote && exists); }

  template <class T>
  INLINE T from(int source, T value) const {
    return __shfl_sync(EVERY_LANE, value, first + source);
  }

  template <class T>
  INLINE T from_below(T value) const {
    value = from(lane - 1, value);
    return lane ? value : 0;
  }

  INLINE Part one() const { return {lane == 0}; }

  // floor(x / 2^shift), which must fit.
  INLINE Part load(Number x, int shift = 0) const {
    Part part;
    EACH_LIMB(k) {
      part[k] = bits_at(x, (lane * LIMBS + k) * WIDTH + shift);
      if (k < TOP || !is_top()) part[k] &= MASK;
    }
    return part;
  }

  // Stores floor(x / 2^shift).
  INLINE void store(Numbers out, Part x, int shift = 0) const {
    __shared__ int limbs[WARP * LIMBS];
    const int sign = settle(x);
    EACH_LIMB(k) limbs[threadIdx.x * LIMBS + k] = x[k];
    __syncwarp();
    const auto limb = [&](int i) -> u64 {
      return i < 0 ? 0 : (i < lanes * LIMBS ? limbs[first * LIMBS + i] : sign) & MASK;
    };
    for (int k = lane; exists && k < out.size; k += lanes) {
      const int bit = 32 * k + shift, skip = (bit % WIDTH + WIDTH) % WIDTH;
      const int i = (bit - skip) / WIDTH;
      out[row].words[k] = (limb(i) | limb(i + 1) << WIDTH | limb(i + 2) << 2 * WIDTH) >> skip;
    }
    __syncwarp();
  }

  // Divides the columns of a multiple of 2^WIDTH by that.
  template <class Wide>
  INLINE void shift_down(Share<Wide>& t) const {
    const Wide lowest = t[0];
    EACH_LIMB(k) if (k < TOP) t[k] = t[k + 1];
    t[0] += lowest >> WIDTH;
    t[TOP] = from(is_top() ? 0 : lane + 1, u32(lowest) & MASK);  // The first lane's is zero.
  }

  // Columns as limbs. What comes from the lane below stops in limb 1.
  template <class Wide>
  INLINE Part carried(const Share<Wide>& t) const {
    Part x;
    Wide carry = 0;
    EACH_LIMB(k) {
      carry += t[k];
      x[k] = k == TOP && is_top() ? carry : carry & MASK;
      carry >>= WIDTH;
    }
    carry = from_below(carry) + x[0];
    x[0] = carry & MASK;
    x[1] += carry >> WIDTH;
    return x;
  }

  // Carries until every limb is exact, and gives the sign as 0 or -1.
  INLINE int settle(Part& x) const {
    do x = carried(x);
    while (any(x[1] & ~MASK));
    return from(lanes - 1, x[TOP] >> 31);
  }
};
