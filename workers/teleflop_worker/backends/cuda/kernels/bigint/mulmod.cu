// a b mod m, from 0 to m - 1, with a group of `lanes` lanes for each row. a and b have any sign
// and length, and m is positive.

#include "bigint/rings.cuh"

extern "C" __global__ void __launch_bounds__(WARP)
    mulmod(i64 lanes, Numbers out, Numbers a, i64 a_digits, Numbers b, i64 b_digits, Numbers m) {
  const Group group(out.count, lanes);
  const Classical ring(group, m[group.row]);
  // Everything is shifted as the modulus is, starting from 1.
  Part x;
  EACH_LIMB(k) x[k] = (group.lane * LIMBS + k == ring.shift / WIDTH) << ring.shift % WIDTH;
  x = ring.multiply(x, a[group.row], a_digits);
  x = ring.multiply(x, b[group.row], b_digits);
  const int sign = group.settle(x);
  EACH_LIMB(k) x[k] += ring.m[k] & sign;
  group.store(out, x, ring.shift);
}
