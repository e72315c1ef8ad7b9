// The first `count` elements of the diagonal of a CSR matrix of DTYPE, whose integers are INDEX.
// A thread searches its row, in which the columns ascend.
#include "arrays/types.cuh"

extern "C" __global__ void diagonal(const DTYPE* data, const INDEX* indices, const INDEX* indptr,
                                    DTYPE* out, int64 count) {
  const int64 row = int64(blockIdx.x) * THREADS + threadIdx.x;
  if (row >= count) return;
  const INDEX stop = indptr[row + 1];
  INDEX low = indptr[row];
  for (INDEX high = stop; low < high;) {
    const INDEX middle = low + (high - low) / 2;
    if (indices[middle] < row) low = middle + 1;
    else high = middle;
  }
  out[row] = low < stop && indices[low] == row ? data[low] : DTYPE();
}
