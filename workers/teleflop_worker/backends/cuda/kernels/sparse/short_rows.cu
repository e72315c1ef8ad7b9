// y = a @ x, for a CSR matrix of DTYPE whose integers are INDEX, and whose rows are all short. One
// thread adds up each element's terms, from left to right. Unless WEIGHTED, the terms are the rows
// of x themselves, so that y[i] is the sum of x[indptr[i]:indptr[i + 1]].
//
// x and y have so many `columns` and one memory order, and a pitch is a leading dimension.
// The matrix is older than any kernel that may still be running, but x is not.
#include "arrays/complex.cuh"

constexpr int BATCH = 5, TILE = BATCH * THREADS;

// A block has one row for each thread, in one column. It reads their entries side by side, a tile
// at a time, and leaves the terms in shared memory. A vector is one column.
extern "C" __global__ void column_major(const DTYPE* data, const INDEX* indices,
                                        const INDEX* indptr, int64 rows, int64 columns,
                                        const DTYPE* x, int64 x_pitch, DTYPE* y, int64 y_pitch) {
  __shared__ DTYPE terms[TILE];
  const uint32 column = blockIdx.x % uint32(columns);
  const int64 top = int64(blockIdx.x / uint32(columns)) * THREADS, row = top + threadIdx.x;
  const INDEX first = indptr[top];
  const int count = indptr[min(top + THREADS, rows)] - first;
  const int start = indptr[min(row, rows)] - first, stop = indptr[min(row + 1, rows)] - first;
  data += first, indices += first, x += column * x_pitch;
  await_predecessor();
  DTYPE sum = {};
  for (int tile = 0; tile < count; tile += TILE) {
    INDEX picks[BATCH];
    DTYPE values[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const int at = min(tile + k * THREADS + int(threadIdx.x), count - 1);
      if (WEIGHTED) picks[k] = indices[at], values[k] = data[at];
      else values[k] = x[first + at];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      if (WEIGHTED) values[k] = numpy::multiply(values[k], x[picks[k]]);
    }
    if (tile) __syncthreads();
#pragma unroll
    for (int k = 0; k < BATCH; ++k) terms[k * THREADS + threadIdx.x] = values[k];
    __syncthreads();
    for (int at = max(start, tile); at < min(stop, tile + TILE); ++at) {
      sum = numpy::add(sum, terms[at - tile]);
    }
  }
  if (row < rows) y[column * y_pitch + row] = sum;
}

// A thread has one element of y, so neighbours share an entry of a and read along a row of x.
extern "C" __global__ void row_major(const DTYPE* data, const INDEX* indices,
                                     const INDEX* indptr, int64 rows, int64 columns,
                                     const DTYPE* x, int64 x_pitch, DTYPE* y, int64 y_pitch) {
  const int64 element = int64(blockIdx.x) * THREADS + threadIdx.x;
  const int64 row = element / columns, column = element - row * columns;
  await_predecessor();
  if (row >= rows) return;
  DTYPE sum = {};
#pragma unroll 4
  for (int64 at = indptr[row], stop = indptr[row + 1]; at < stop; ++at) {
    const DTYPE value = x[(WEIGHTED ? indices[at] : at) * x_pitch + column];
    sum = numpy::add(sum, WEIGHTED ? numpy::multiply(data[at], value) : value);
  }
  y[row * y_pitch + column] = sum;
}
