// Copies one triangle of each square matrix of a C-ordered stack onto the other, in place.
// An element is PARTS numbers of type REAL: one, or two for a complex one.
//
// A block moves one tile through shared memory, so that both its reads and its writes run along
// rows. The blocks take the tiles row by row; those of the other triangle have nothing to do.

constexpr int TILE = 32;

struct alignas(PARTS * sizeof(REAL)) Element {
  REAL part[PARTS];
};

// With `conjugate`, the copies are conjugated and the diagonal is made real.
extern "C" __global__ void mirror(Element* a, long long n, long long from_upper,
                                  long long conjugate) {
  __shared__ Element tile[TILE][TILE + 1];
  const unsigned tiles = (n + TILE - 1) / TILE;
  a += blockIdx.x / (tiles * tiles) * n * n;
  const long long top = blockIdx.x / tiles % tiles * TILE, left = blockIdx.x % tiles * TILE;
  if (from_upper ? top > left : top < left) return;
  const int row = threadIdx.x / TILE, column = threadIdx.x % TILE, rows = blockDim.x / TILE;

  for (int r = row; r < TILE; r += rows) {
    const long long i = top + r, j = left + column;
    if (i < n && j < n) tile[r][column] = a[i * n + j];
  }
  __syncthreads();

  for (int r = row; r < TILE; r += rows) {
    const long long i = left + r, j = top + column;
    if (i >= n || j >= n || (from_upper ? i < j : i > j)) continue;
    Element value = tile[column][r];
    if (PARTS == 2 && conjugate) value.part[PARTS - 1] = i == j ? 0 : -value.part[PARTS - 1];
    a[i * n + j] = value;
  }
}
