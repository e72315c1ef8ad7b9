// Copies whole numbers, laid out as in words.cuh, with a thread to each word that is written. A
// number that goes into a longer row is extended by its sign, and a shorter row drops only signs.

#include "bigint/words.cuh"

// Rows of a batch: those that are listed, or else evenly spaced ones.
struct Rows {
  const i64* listed;
  i64 start, step;

  INLINE u32 operator[](u32 i) const { return listed ? listed[i] : start + step * i; }
};

// out[into[i]] = a[rows[i]], for i below `count`.
extern "C" __global__ void copy_rows(Numbers out, Rows into, Numbers a, Rows rows, i64 count) {
  const Word word(Numbers{nullptr, count, 0, out.size});
  if (word.exists) out[into[word.row]].words[word.k] = a[rows[word.row]][word.k];
}

// `a` where `chosen` is not zero, and `b` elsewhere.
extern "C" __global__ void choose(Numbers out, const u8* chosen, i64 chosen_stride, Numbers a,
                                  Numbers b) {
  const Word word(out);
  if (!word.exists) return;
  const Number x = chosen[word.row * chosen_stride] ? a[word.row] : b[word.row];
  out[word.row].words[word.k] = x[word.k];
}
