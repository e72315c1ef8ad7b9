// y = a @ x, for a CSR matrix of DTYPE whose integers are INDEX, and whose rows are all short.
//
// A block has one row for each thread. It reads their entries side by side, a tile at a time, and
// leaves the terms in shared memory. Then each thread adds up those of its row, from left to right.
#include "arrays/complex.cuh"

constexpr int TILE = BATCH * THREADS;

// The matrix is older than any kernel that may still be running, but x is not.
extern "C" __global__ void short_rows(const DTYPE* data, const INDEX* indices, const INDEX* indptr,
                                      const DTYPE* x, DTYPE* y, int64 rows) {
  __shared__ DTYPE terms[TILE];
  const int64 top = int64(blockIdx.x) * THREADS, row = top + threadIdx.x;
  const INDEX first = indptr[top];
  const int count = indptr[min(top + THREADS, rows)] - first;
  const int start = indptr[min(row, rows)] - first, stop = indptr[min(row + 1, rows)] - first;
  data += first, indices += first;
  await_predecessor();
  DTYPE sum = {};
  for (int tile = 0; tile < count; tile += TILE) {
    INDEX columns[BATCH];
    DTYPE values[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const int at = min(tile + k * THREADS + int(threadIdx.x), count - 1);
      columns[k] = indices[at], values[k] = data[at];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) values[k] = numpy::multiply(values[k], x[columns[k]]);
    if (tile) __syncthreads();
#pragma unroll
    for (int k = 0; k < BATCH; ++k) terms[k * THREADS + threadIdx.x] = values[k];
    __syncthreads();
    for (int at = max(start, tile); at < min(stop, tile + TILE); ++at) {
      sum = numpy::add(sum, terms[at - tile]);
    }
  }
  if (row < rows) y[row] = sum;
}
