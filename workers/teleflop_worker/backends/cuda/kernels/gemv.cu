// y = alpha * a @ x + beta * y, for a row-major matrix of REAL whose rows are whole 16-byte vectors.
// `lanes` threads share a row, a power of two up to a warp. As in BLAS, a zero spares its operand.
#include "arrays/types.cuh"

struct alignas(16) Vector {
  REAL at[16 / sizeof(REAL)];
};

constexpr int BATCH = 8;

extern "C" __global__ void gemv(const Vector* a, const Vector* x, REAL* y, Scalar<REAL> alpha,
                                Scalar<REAL> beta, int64 rows, int64 vectors, int64 lanes) {
  await_predecessor();
  const int length = vectors, step = lanes, lane = threadIdx.x & (step - 1);
  const int64 row = (int64(blockIdx.x) * blockDim.x + threadIdx.x) >> (__ffs(step) - 1);
  const REAL scale = alpha.read(), kept = beta.read();
  a += min(row, rows - 1) * length;
  Vector sums = {};
  for (int first = lane; first < length; first += BATCH * step) {
    Vector entries[BATCH] = {}, factors[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const int i = first + k * step;
      if (i < length) entries[k] = a[i], factors[k] = x[i];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      for (int i = 0; i < 16 / sizeof(REAL); ++i) sums.at[i] += entries[k].at[i] * factors[k].at[i];
    }
  }
  REAL sum = 0;
  for (const REAL each : sums.at) sum += each;
  for (int gap = step / 2; gap; gap /= 2) sum += __shfl_down_sync(EVERY_LANE, sum, gap);
  if (lane || row >= rows) return;
  const REAL product = scale == 0 ? 0 : scale * sum;
  y[row] = kept == 0 ? product : product + kept * y[row];
}
