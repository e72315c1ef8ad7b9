// Sets `count` words to zero, a thread to a word. Between two kernels the driver's memset costs the
// host several times what one more launch does.

#include "bigint/types.cuh"

extern "C" __global__ void clear(u32* words, i64 count) {
  release_successor();
  await_predecessor();
  if (thread_number() < count) words[thread_number()] = 0;
}
