// How big integers lie in device memory, in RADIX 2 or 10.
//
// A number is a row of words, lowest first, each of 32 bits or 9 decimal digits. A negative number
// is in two's (or ten's) complement. The last word holds only the sign, as 0 or BASE - 1, and
// stands for all the words beyond it. A batch is a matrix of such rows.

#pragma once
#include "bigint/types.cuh"

constexpr u32 WORD_DIGITS = RADIX == 2 ? 32 : 9;
constexpr u64 BASE = RADIX == 2 ? 1ull << 32 : 1000000000;
constexpr u32 FULL = BASE - 1;

__device__ const u32 POWERS_OF_TEN[] = {1,      10,      100,      1000,      10000,
                                        100000, 1000000, 10000000, 100000000, 1000000000};

// RADIX^digits, where that fits in 32 bits.
INLINE u32 power(u32 digits) { return RADIX == 2 ? 1u << digits : POWERS_OF_TEN[digits]; }

// The word that starts `skip` digits into `low` and goes on in `high`.
INLINE u32 straddle(u32 low, u32 high, u32 skip) {
  if (RADIX == 2) return __funnelshift_r(low, high, skip);
  return low / power(skip) + high % power(skip) * power(WORD_DIGITS - skip);
}

// FULL - word where `sign` is FULL, and the word itself where it is 0.
INLINE u32 flipped(u32 word, u32 sign) {
  return RADIX == 2 ? word ^ sign : sign ? FULL - word : word;
}

struct Number {
  u32* words;
  u32 size;

  INLINE u32 operator[](u32 k) const { return __ldg(words + min(k, size - 1)); }
  INLINE u32 sign() const { return __ldg(words + size - 1); }

  // Word k of floor(this * RADIX^digits).
  INLINE u32 shifted(u32 k, i64 digits) const {
    // Counted from one word below, so that it is negative only where there is no digit to give.
    const i64 from = i64(k + 1) * WORD_DIGITS - digits;
    if (from < 0) return 0;
    const u32 high = min(u64(from) / WORD_DIGITS, u64(size));
    return straddle(high ? (*this)[high - 1] : 0, (*this)[high], u64(from) % WORD_DIGITS);
  }
};

// `count` numbers of `size` words. A single number has stride 0, and so stands for every row.
struct Numbers {
  u32* words;
  i64 count, stride, size;

  INLINE Number operator[](u32 row) const { return {words + row * stride, u32(size)}; }
};

// A number's magnitude, cut into limbs of `width` digits. As -x = ~x + 1, and a convolution does
// not mind a lowest limb that is one too large, a negative number needs no carries.
struct Limbs {
  Number number;
  u32 width, sign;

  INLINE Limbs(Number number, u32 width) : number(number), width(width), sign(number.sign()) {}

  INLINE u32 operator[](u32 i) const {
    const u64 digit = u64(i) * width;
    // Past the end this reads the sign, which flips to 0. With no branch, a thread's loads overlap.
    const u32 k = digit / WORD_DIGITS;
    const u32 word = straddle(number[k], number[k + 1], digit % WORD_DIGITS);
    return flipped(word, sign) % power(width) + (i == 0 && sign);
  }
};

// The word that this thread takes, in a launch with a thread for every word of a batch.
struct Word {
  u32 row, k;
  bool exists;

  INLINE Word(Numbers batch) {
    row = batch.count == 1 ? 0 : thread_number() / batch.size;
    k = thread_number() - row * batch.size;
    exists = row < batch.count && k < batch.size;
  }
};
