// Writes up to 16 bytes, which come as a parameter. Unlike a copy from the host, it can be recorded.
#include "arrays/types.cuh"

extern "C" __global__ void put(uint8* target, Packed<16> value, int64 bytes) {
  if (threadIdx.x < bytes) target[threadIdx.x] = value.words[threadIdx.x / 8] >> threadIdx.x % 8 * 8;
}
