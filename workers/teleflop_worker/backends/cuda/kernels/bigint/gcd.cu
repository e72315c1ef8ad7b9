// Greatest common divisors by Bernstein and Yang's division steps, with a group of `lanes` lanes for
// each pair. The lowest limbs of f and g decide the next 29 steps, which then apply as one matrix.
// f is always odd, and it is the divisor, up to its sign, once g is zero.

#include "bigint/lanes.cuh"

// It takes (f, g) to (u f + v g, q f + r g) / 2^WIDTH. No row's magnitudes sum to more than that.
struct Steps {
  int u = 1, v = 0, q = 0, r = 1;

  INLINE Steps(int& delta, u32 f, u32 g) {
    for (int step = 0; step < WIDTH; ++step) {
      const bool is_odd = g & 1;
      if (is_odd && delta > 0) delta = -delta, turn(f, g), turn(u, q), turn(v, r);
      if (is_odd) g += f, q += u, r += v;
      ++delta, g >>= 1, u *= 2, v *= 2;
    }
  }

  template <class T>
  static INLINE void turn(T& x, T& y) {
    const T old = x;
    x = y, y = -old;
  }
};

struct Pair {
  Part f, g;

  // The rows also get `to_f` and `to_g` times z, which must make them multiples of 2^WIDTH.
  INLINE void apply(Group group, Steps steps, const Part* z = nullptr, int to_f = 0, int to_g = 0) {
    const auto row = [&](int of_f, int of_g, int of_z) {
      Share<i64> t = {};
      add_row(t, f, of_f);
      add_row(t, g, of_g);
      if (z) add_row(t, *z, of_z);
      group.shift_down(t);
      return group.carried(t);
    };
    *this = {row(steps.u, steps.v, to_f), row(steps.q, steps.r, to_g)};
  }

  // Goes on until g is zero in the whole warp. A zero's carries settle within `lanes` rounds.
  template <class Follow>
  INLINE void reduce(Group group, Follow follow) {
    for (int delta = 1;;) {
      int bits = 0;
      EACH_LIMB(k) bits |= g[k];
      if (!group.any(bits)) return;
      const Steps steps(delta, group.from(0, f[0]), group.from(0, g[0]));
      apply(group, steps);
      follow(steps);
    }
  }
};

// A pair without the power of two that both have, and with an odd number first.
struct Operands {
  int twos = 0;
  bool is_swapped;
  Pair pair;

  INLINE Operands(Group group, Number a, Number b) {
    u32 k = 0;
    while (k < max(a.size, b.size) && !(a[k] | b[k])) ++k;
    if (a[k] | b[k]) twos = 32 * k + __clz(__brev(a[k] | b[k]));
    is_swapped = !(bits_at(a, twos) & 1);
    pair = {group.load(is_swapped ? b : a, twos), group.load(is_swapped ? a : b, twos)};
  }
};

// The divisor may come out negative.
extern "C" __global__ void __launch_bounds__(WARP) gcd(i64 lanes, Numbers a, Numbers b, Numbers out) {
  const Group group(out.count, lanes);
  Operands x(group, a[group.row], b[group.row]);
  x.pair.reduce(group, [](Steps) {});
  group.store(out, x.pair.f, -x.twos);
}

// Also s and t with s a + t b = out. They outgrow a and b by at most half of those in each round.
extern "C" __global__ void __launch_bounds__(WARP)
    bezout(i64 lanes, Numbers a, Numbers b, Numbers out, Numbers s, Numbers t) {
  const Group group(out.count, lanes);
  Operands x(group, a[group.row], b[group.row]);
  // How many of the first f and of the first g make up the present pair. Adding k f to one count
  // and -k g to the other changes nothing, and some k makes both divisible.
  const Pair first = x.pair;
  Pair of_f = {group.one(), {}}, of_g = {{}, group.one()};
  const u32 factor = negated_inverse(first.f[0]);
  x.pair.reduce(group, [&](Steps steps) {
    const auto multiple = [&](u32 u, u32 v) {
      const u32 k = (u * of_g.f[0] + v * of_g.g[0]) * factor;
      return group.from(0, int(k << (32 - WIDTH)) >> (32 - WIDTH));
    };
    const int to_f = multiple(steps.u, steps.v), to_g = multiple(steps.q, steps.r);
    of_g.apply(group, steps, &first.f, to_f, to_g);
    of_f.apply(group, steps, &first.g, -to_f, -to_g);
  });
  group.store(out, x.pair.f, -x.twos);
  group.store(x.is_swapped ? t : s, of_f.f);
  group.store(x.is_swapped ? s : t, of_g.f);
}
