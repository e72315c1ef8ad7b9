// Two ways to multiply modulo m, for numbers that lie in lanes as in lanes.cuh. Each takes one limb
// of a factor at a time, and adds the multiple of m that keeps the sum from growing.

#pragma once
#include "bigint/lanes.cuh"

// Montgomery's product x y / R, where R = 2^group.bits(). m is odd and below R / 4, and values are
// from 0 to 2 m. It starts at the low end, where the multiple of m needs no carries to be known.
struct Montgomery {
  Group group;
  Part m;
  u32 factor;

  INLINE Montgomery(Group group, Number modulus)
      : group(group), m(group.load(modulus)), factor(negated_inverse(modulus[0])) {}

  INLINE Part multiply(const Part& x, const Part& y) const {
    return product(y, [&](Share<u64>& t, int, u32 limb) { add_row(t, x, limb); });
  }

  // Limb k of one lane meets limb j of another twice: once in each lane. So each takes only the
  // pairs with k > j, doubled, and those with k = j. All lanes then have the same half to do.
  INLINE Part square(const Part& x) const {
    return product(x, [&](Share<u64>& t, int j, u32 limb) {
      multiply_add(t[j], u32(x[j]), limb);
      add_row(t, x, 2 * limb, j + 1);
    });
  }

  // A column gathers 2 LIMBS products on its way down a lane, and only its low bits go further.
  template <class AddTerms>
  INLINE Part product(const Part& y, AddTerms add_terms) const {
    Share<u64> t = {};
#pragma unroll 1
    for (int source = 0; source < group.lanes; ++source) {
      EACH_LIMB(j) {
        add_terms(t, j, group.from(source, y[j]));
        add_row(t, m, group.from(0, u32(t[0]) * factor & MASK));
        group.shift_down(t);
      }
    }
    return group.carried(t);
  }
};

// The plain product, with a step of long division for each limb, from the high end. m is any
// positive number, shifted up to fill the lanes. Values are of either sign, and no larger than that.
struct Classical {
  Group group;
  int shift;
  Part m;
  double reciprocal;

  INLINE Classical(Group group, Number modulus)
      : group(group),
        shift(group.bits() - length(modulus)),
        m(group.load(modulus, -shift)),
        reciprocal(1 / leading(m)) {}

  static INLINE int length(Number x) {
    int k = x.size - 1;
    while (k && !x[k]) --k;
    return 32 * (k + 1) - __clz(x[k]);
  }

  // In the top lane, the first 53 bits of x.
  static INLINE double leading(const Part& x) { return x[TOP] * double(1 << WIDTH) + x[TOP - 1]; }

  // sum 2^WIDTH + x limb - q m. The estimate of q is within 2^-20 of the exact quotient before it
  // is rounded, so the result is hardly more than m / 2. Being exact does not depend on it.
  INLINE Part step(const Part& sum, const Part& x, int limb) const {
    const double estimate = (leading(sum) * (1 << WIDTH) + leading(x) * limb) * reciprocal;
    const int minus_q = group.from(group.lanes - 1, __double2int_rn(-estimate));
    const int below = group.from_below(sum[TOP]);
    Share<i64> t;
    EACH_LIMB(k) t[k] = k ? sum[k - 1] : below;
    add_row(t, x, limb);
    add_row(t, m, minus_q);
    if (group.is_top()) t[TOP] += i64(sum[TOP]) * (1 << WIDTH);
    return group.carried(t);
  }

  INLINE Part multiply(const Part& x, Part y) const {
    Part sum = {};
    for (int source = group.lanes - 1; source >= 0; --source) {
#pragma unroll 3
      for (int j = 0; j < LIMBS; ++j) {
        const int limb = y[TOP];
        EACH_LIMB(k) y[TOP - k] = k < TOP ? y[TOP - k - 1] : limb;  // Registers have no index.
        sum = step(sum, x, group.from(source, limb));
      }
    }
    return sum;
  }

  INLINE Part square(const Part& x) const { return multiply(x, x); }

  // By a number in memory, which has at most `digits` bits besides its sign.
  INLINE Part multiply(const Part& x, Number y, int digits) const {
    Part sum = {};
    for (int j = digits / WIDTH, mask = -1; j >= 0; --j, mask = MASK) {
      sum = step(sum, x, bits_at(y, j * WIDTH) & mask);
    }
    return sum;
  }
};
