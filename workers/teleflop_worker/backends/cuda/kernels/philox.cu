// What cuRAND's host API DRAWs from Philox4x32-10, in LEGACY ordering. Any value follows from its
// place alone, so there is no generator to seed, and a replayed loop can move along the stream.
//
// The stream is groups of 16 bytes, each the output of one counter: four words, or two doubles.
// 65,536 subsequences take turns to give four values. `out` gets `count` of type VALUE, from
// `offset` on, which is first moved by `stride` times any `index`.

#include "arrays/types.cuh"

enum Distribution { BITS, UNIFORM, NORMAL, LOGNORMAL };

constexpr int GROUP = 16 / sizeof(VALUE), GROUPS_PER_TURN = 4 / GROUP, GROUPS_PER_THREAD = 4;

__device__ uint4 philox(uint64 seed, uint64 group) {
  const uint64 turn = group / GROUPS_PER_TURN;
  const uint64 counter = turn / 65536 * GROUPS_PER_TURN + group % GROUPS_PER_TURN;
  uint4 c = {uint32(counter), uint32(counter >> 32), uint32(turn % 65536), 0};
  uint32 low = seed, high = seed >> 32;
#pragma unroll
  for (int round = 0; round < 10; ++round, low += 0x9E3779B9, high += 0xBB67AE85) {
    const uint64 left = uint64(c.x) * 0xD2511F53, right = uint64(c.z) * 0xCD9E8D57;
    c = {uint32(right >> 32) ^ c.y ^ low, uint32(right), uint32(left >> 32) ^ c.w ^ high,
         uint32(left)};
  }
  return c;
}

template <class T>
__device__ T value(const uint32 (&words)[4], int i) {
  if constexpr (is_same<T, float64>) {
    return (words[2 * i] ^ uint64(words[2 * i + 1]) << 21) * 0x1p-53 + 0x1p-54;
  } else if constexpr (is_same<T, float32>) {
    return words[i] * 0x1p-32f + 0x1p-33f;
  } else {
    return words[i];
  }
}

// Box and Muller's transform turns each pair of uniforms into a pair of normals.
template <class T>
__device__ T normal(const uint32 (&words)[4], int i) {
  const T radius = sqrt(-2 * log(value<T>(words, i & ~1)));
  T sine, cosine;
  if constexpr (is_same<T, float32>) {
    constexpr float STEP = 0x1p-32f * 6.2831855f;
    __sincosf(words[i | 1] * STEP + STEP / 2, &sine, &cosine);
  } else {
    sincospi(2 * value<T>(words, 1), &sine, &cosine);
  }
  return (i % 2 ? cosine : sine) * radius;
}

template <class T>
__device__ T sample(const uint32 (&words)[4], int i, T mean, T stddev) {
  if constexpr (DRAW == NORMAL) return fma(normal<T>(words, i), stddev, mean);
  else if constexpr (DRAW == LOGNORMAL) return exp(fma(normal<T>(words, i), stddev, mean));
  else return value<T>(words, i);
}

extern "C" __global__ void draw(VALUE* out, uint64 seed, uint64 offset, const int64* index,
                                uint64 stride, double mean, double stddev, int64 count) {
  await_predecessor();
  if (index) offset += *index * stride;
  const int skipped = offset % GROUP;
#pragma unroll
  for (int k = 0; k < GROUPS_PER_THREAD; ++k) {
    const int64 group = (int64(blockIdx.x) * GROUPS_PER_THREAD + k) * THREADS + threadIdx.x;
    const uint4 drawn = philox(seed, offset / GROUP + group);
    const uint32 words[] = {drawn.x, drawn.y, drawn.z, drawn.w};
    struct alignas(16) Group {
      VALUE at[GROUP];
    } values;
#pragma unroll
    for (int i = 0; i < GROUP; ++i) values.at[i] = sample<VALUE>(words, i, mean, stddev);

    const int64 first = group * GROUP - skipped;
    if (skipped == 0 && first + GROUP <= count) {
      reinterpret_cast<Group*>(out)[group] = values;
    } else {
#pragma unroll
      for (int i = 0; i < GROUP; ++i) {
        if (first + i >= 0 && first + i < count) out[first + i] = values.at[i];
      }
    }
  }
}
