// The passes between the outer one and the rows, which only long transforms have. Each covers 8
// index bits, with `above` bits over them and `below` under them, in place. A block takes a tile.

#include "bigint/tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    inner_forward(u64* data, i64 above, i64 below, const Roots* roots) {
  __shared__ Exchange slots;
  __shared__ Inner inner;
  const Columns<8> tile(below);
  Held held;
  await_predecessor();
  tile.load<8>(held, data);
  inner.prepare(roots, tile.matrix % (1u << above), false, 1);
  __syncthreads();
  inner.forward(held, slots);
  tile.store<4>(held, data);
}

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    inner_inverse(u64* data, i64 above, i64 below, const Roots* roots) {
  __shared__ Exchange slots;
  __shared__ Inner inner;
  const Columns<8> tile(below);
  Held held;
  await_predecessor();
  tile.load<4>(held, data);
  inner.prepare(roots, tile.matrix % (1u << above), false, -1);
  stage<4, true>(held, [&](int j) { return widen(held[j]); });
  inner.inverse(held, slots);
  tile.store<8>(held, data);
}
