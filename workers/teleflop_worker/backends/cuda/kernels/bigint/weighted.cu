// The first and the last pass of a weighted transform, which are outer.cu's with the weights of
// irrational_base.cuh. `data` holds transforms of 2^base.bits residues. A block takes a tile.

#include "bigint/irrational_base.cuh"
#include "bigint/tile.cuh"

using Pass = Outer<OUTER_BITS>;

// The powers of a 2^26-th root of 2, or of its inverse.
struct RootsOfTwo {
  u64 fine[1 << 13], coarse[1 << 13];

  INLINE u64 at(u32 fraction) const {
    return product(__ldg(&coarse[fraction >> 19]), __ldg(&fine[fraction >> 6 & 0x1fff]));
  }
};

// The weights of a thread's residues, or with a DIRECTION of -1 their inverses. Each is that of
// the thread's first, times that of the distance from there, which the whole block shares. Where
// the two fractions add up to 1 or more, that is twice too much.
template <int DIRECTION>
struct Weights {
  using Shared = u64[16][2];
  const IrrationalBase& base;
  const Columns<OUTER_BITS>& tile;
  Shared& apart;
  u64 first;

  INLINE Weights(const IrrationalBase& base, const Columns<OUTER_BITS>& tile, Shared& apart,
                 const RootsOfTwo* twos, const Roots* roots)
      : base(base), tile(tile), apart(apart) {
    const auto weight = [&](u32 i) {
      const u64 root = twos->at(base.fraction(i));
      // The powers of an N-th root of -1 make the convolution negacyclic.
      return base.sign < 0 ? root : product(root, roots->at(DIRECTION * (i << (31 - base.bits))));
    };
    first = weight(tile.place<8>(0));
    if (const u32 j = threadIdx.x; j < 16) {
      apart[j][0] = weight(tile.offset(j << 8));
      apart[j][1] = product(apart[j][0], DIRECTION > 0 ? inverse_power_of_two(1) : 2);
    }
    __syncthreads();
  }

  INLINE u64 times(int j, u64 x) const {
    const bool overflows = base.fraction(tile.place<8>(j)) < base.fraction(tile.place<8>(0));
    return product(product(x, apart[j][overflows]), first);
  }
};

// Cuts the numbers of a, then those of b, into limbs, and weighs and transforms them.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    weigh(u64* data, Numbers a, Numbers b, IrrationalBase base, const RootsOfTwo* twos,
          const Roots* roots) {
  __shared__ Exchange slots;
  __shared__ Weights<1>::Shared apart;
  const Columns<OUTER_BITS> tile(base.bits - OUTER_BITS);
  const Weights<1> weights(base, tile, apart, twos, roots);
  const Number x = tile.matrix < a.count ? a[tile.matrix] : b[tile.matrix - a.count];
  await_predecessor();
  Held held;
  EACH(j) {
    const int limb = base.limb(x, tile.place<8>(j));
    held[j] = weights.times(j, j == 15 && limb < 0 ? P + limb : u32(limb));
  }
  Pass::forward(held, slots, roots);
  tile.store<Pass::LAST>(held, data);
}

// Leaves the coefficients as signed integers. Coefficient i weighs 2^base.start(i). It also clears
// `count` words for the carries that follow, which saves a launch.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    unweigh(u64* data, IrrationalBase base, const RootsOfTwo* twos, const Roots* roots, u32* zeros,
            i64 count) {
  __shared__ Exchange slots;
  __shared__ Weights<-1>::Shared apart;
  const Columns<OUTER_BITS> tile(base.bits - OUTER_BITS);
  const Weights<-1> weights(base, tile, apart, twos + 1, roots);
  await_predecessor();
  if (thread_number() < count) zeros[thread_number()] = 0;
  Held held;
  tile.load<Pass::LAST>(held, data);
  Pass::inverse(held, slots, roots);
  EACH(j) {
    const u64 x = weights.times(j, held[j]);
    held[j] = x > P / 2 ? x - P : x;
  }
  tile.store<8>(held, data);
}
