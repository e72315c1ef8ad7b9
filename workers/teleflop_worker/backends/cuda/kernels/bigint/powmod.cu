// Powers in a RING of rings.cuh, by a fixed window, with a group of `lanes` lanes for each modulus.
//
// A power takes many launches, so that none is long. In between, each thread keeps its Part of the
// running value, and of the base's first 2^window powers, in `table`: [1 + 2^window, threads].

#include "bigint/rings.cuh"

struct Table {
  Part* parts;

  INLINE Part& value() const { return parts[thread_number()]; }
  INLINE Part& power(u32 k) const { return (&value())[u64(k + 1) * gridDim.x * WARP]; }
};

INLINE u32 digit(Number exponent, i64 place, i64 window) {
  return bits_at(exponent, place * window) & ((1 << window) - 1);
}

// `one` and `base` are in the ring's form. The value starts as the power for the digit at `place`.
extern "C" __global__ void __launch_bounds__(WARP)
    tabulate(i64 lanes, Numbers out, Part* parts, Numbers m, Numbers exponent, i64 window,
             i64 place, Numbers one, Numbers base) {
  const Group group(out.count, lanes);
  const RING ring(group, m[group.row]);
  const Table table{parts};
  const Part a = group.load(base[group.row]);
  table.power(0) = group.load(one[group.row]);
  Part x = table.power(1) = a;
  for (u32 k = 2; k < 1 << window; ++k) table.power(k) = x = ring.multiply(x, a);
  table.value() = table.power(digit(exponent[group.row], place, window));
}

// Takes in the exponent's digits from place `high` - 1 down to `low`.
extern "C" __global__ void __launch_bounds__(WARP)
    advance(i64 lanes, Numbers out, Part* parts, Numbers m, Numbers exponent, i64 window, i64 high,
            i64 low) {
  const Group group(out.count, lanes);
  const RING ring(group, m[group.row]);
  const Table table{parts};
  Part x = table.value();
  for (i64 place = high - 1; place >= low; --place) {
    const u32 k = digit(exponent[group.row], place, window);
#pragma unroll 1
    for (int bit = 0; bit < window; ++bit) x = ring.square(x);
    if (group.any(k)) x = ring.multiply(x, Part(table.power(k)));
  }
  table.value() = x;
}

// Takes the value out of the ring's form. It is then congruent to the power, and not yet reduced.
extern "C" __global__ void __launch_bounds__(WARP)
    finish(i64 lanes, Numbers out, Part* parts, Numbers m) {
  const Group group(out.count, lanes);
  const RING ring(group, m[group.row]);
  group.store(out, ring.multiply(Part(Table{parts}.value()), group.one()));
}
