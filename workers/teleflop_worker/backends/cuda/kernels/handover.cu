// Copies between contiguous arrays, many in one launch, and then moves a replayed loop on.
// With WHILE it also tells the graph's conditional node whether to run another pass.
#include "arrays/types.cuh"

constexpr int MOVES = 16, BLOCK_BYTES = 64 * THREADS;

struct Move {
  const char* source;
  char* target;  // to which `stride` times the loop's index is added
  int64 bytes, stride, first_block;
};

struct Moves {
  Move of[MOVES];
};

struct Counters {
  int64 stop, is_met;
  uint64 ticket;
  int64 indices[1];  // one for each recorded pass
};

extern "C" __device__ void cudaGraphSetConditional(uint64 handle, unsigned value);

template <class Word>
__device__ void copy(const char* __restrict__ source, char* __restrict__ target, int bytes) {
#pragma unroll 4
  for (int i = threadIdx.x; i < bytes / int(sizeof(Word)); i += THREADS) {
    reinterpret_cast<Word*>(target)[i] = reinterpret_cast<const Word*>(source)[i];
  }
}

extern "C" __global__ void hand_over(Moves moves, Counters* counters, int64 passes,
                                     const bool* until, uint64 handle) {
  Move move = moves.of[0];
#pragma unroll
  for (int k = 1; k < MOVES; ++k) {
    if (moves.of[k].first_block <= blockIdx.x) move = moves.of[k];
  }
  const int64 start = (blockIdx.x - move.first_block) * BLOCK_BYTES;
  const int bytes = min(move.bytes - start, int64(BLOCK_BYTES));
  const char* source = move.source + start;
  char* target = move.target + start + (move.stride ? move.stride * counters->indices[0] : 0);
  const uint64 bits = uint64(source) | uint64(target) | bytes;
  if (bits % 16 == 0) copy<uint4>(source, target, bytes);
  else if (bits % 4 == 0) copy<uint32>(source, target, bytes);
  else copy<uint8>(source, target, bytes);

  // The last block to end moves the indices, since all the others have read them by then.
  if (passes == 0) return;
  __syncthreads();
  if (threadIdx.x) return;
  if (atomicInc(reinterpret_cast<unsigned*>(&counters->ticket), gridDim.x - 1) < gridDim.x - 1) {
    return;
  }
  const int64 next = counters->indices[0] + passes;
  for (int k = 0; k < passes; ++k) counters->indices[k] = next + k;
#if WHILE
  counters->is_met = *until;
  cudaGraphSetConditional(handle, !*until && next < counters->stop);
#endif
}
