// How a residue modulo m = 2^n + sign, with a sign of 1 or -1, is cut into N = 2^bits limbs.
//
// Limb i starts at bit ceil(n i / N), so limbs have two widths. Times the weight 2^f, where f is
// what the ceiling added, they are digits in the base 2^(n / N). As the base's N-th power is 2^n,
// a cyclic convolution of those multiplies modulo 2^n - 1, and a negacyclic one modulo 2^n + 1,
// with no padding (Crandall and Fagin, 1994).

#pragma once
#include "bigint/field.cuh"
#include "bigint/words.cuh"

struct IrrationalBase {
  i64 n, sign, bits;
  i64 limbs_per_bit;  // N / n, rounded up, in units of 2^-64

  INLINE u32 length() const { return 1u << bits; }

  INLINE u32 start(u32 i) const { return (u64(u32(n)) * i + (length() - 1)) >> bits; }

  INLINE u32 width(u32 i) const { return start(i + 1) - start(i); }

  // f, in units of 2^-32. It is linear in i, but for overflow.
  INLINE u32 fraction(u32 i) const { return i * (0 - u32(n) << (32 - bits)); }

  // The first limb that starts at this bit or above.
  INLINE u32 first_from(u32 bit) const {
    u64 low, high;
    multiply(bit - 1, limbs_per_bit, low, high);
    return bit ? high + 1 : 0;
  }

  // The top limb is all the rest of x, with its sign. So x need not be reduced.
  INLINE int limb(Number x, u32 i) const {
    const u32 bit = start(i), k = bit / 32, last = x.size - 1;
    const u32 word = straddle(x.words[min(k, last)], x.words[min(k + 1, last)], bit % 32);
    return i == length() - 1 ? word : word & power(width(i)) - 1;
  }
};
