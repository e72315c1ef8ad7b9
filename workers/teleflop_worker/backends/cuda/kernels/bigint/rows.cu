// The middle of a product, in one visit to memory: the last 12 levels of both forward transforms,
// the pointwise product, and the first 12 levels of the inverse.
//
// `data` holds transforms of 2^above rows of 4,096 residues. Block i multiplies row i, in place,
// by row `blocks + i % others`, or by itself where there are no others.

#include "bigint/tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    multiply_rows(u64* data, i64 others, i64 above, const Roots* roots) {
  __shared__ Exchange slots;
  __shared__ Inner there, back;
  u64* const row = data + u64(blockIdx.x) * TILE + threadIdx.x;
  Held held, first;
  await_predecessor();
  EACH(j) held[j] = row[j * THREADS];

  const u32 node = blockIdx.x % (1u << above);
  there.prepare(roots, node, true, 1);
  back.prepare(roots, node, true, -1);
  u64& last_twiddle = back.upper[threadIdx.x / 16][threadIdx.x % 16];
  last_twiddle = product(last_twiddle, inverse_power_of_two(above + TILE_BITS));

#pragma unroll 1
  for (int operand = 0;; ++operand) {
    __syncthreads();
    there.forward(held, slots);
    descend<4, 0>(held, slots, roots);
    if (operand == 0) EACH(j) first[j] = held[j];
    if (operand == 1 || !others) break;
    const u64* other = data + (u64(gridDim.x) + blockIdx.x % u32(others)) * TILE + threadIdx.x;
    EACH(j) held[j] = other[j * THREADS];
  }
  stage<4, true>(held, [&](int j) { return wide_product(held[j], first[j]); });
  ascend<0, 4>(held, slots, roots);
  back.inverse(held, slots);
  EACH(j) row[j * THREADS] = held[j];
}
