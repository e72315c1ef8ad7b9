// The operations that take linear time, other than sums, on numbers laid out as in words.cuh. `out`
// is a new number that is long enough for the result. A kernel with `outcomes` gives each thread a
// run of words, as in carry.cuh, and the others give each thread a word.

#include "bigint/carry.cuh"

// -a where b is negative, and a elsewhere.
extern "C" __global__ void __launch_bounds__(1024)
    negate_where(Numbers out, u32* outcomes, Numbers a, Numbers b) {
  const Run run(out);
  const Number x = a[run.row];
  const u32 sign = b[run.row].sign();
  write_carried(out, run, outcomes,
                [&](u32 k) { return u64(flipped(x[k], sign)) + (k == 0 && sign); });
}

// floor(a * RADIX^digits). With `lengths`, each number is shifted right by its own length too.
extern "C" __global__ void shift(Numbers out, Numbers a, i64 digits, const i64* lengths,
                                 i64 lengths_stride) {
  const Word word(out);
  if (!word.exists) return;
  if (lengths) digits -= lengths[word.row * lengths_stride];
  out[word.row].words[word.k] = a[word.row].shifted(word.k, digits);
}

// a & b, a | b or a ^ b, for an `operation` of 0, 1 or 2. In radix 2 only.
extern "C" __global__ void bitwise(Numbers out, Numbers a, Numbers b, i64 operation) {
  const Word word(out);
  if (!word.exists) return;
  const u32 x = a[word.row][word.k], y = b[word.row][word.k];
  out[word.row].words[word.k] = operation == 0 ? x & y : operation == 1 ? x | y : x ^ y;
}

// Writes -1 or 1 into the zeroed `signs` for each number of `a` that is not zero.
extern "C" __global__ void signum(Numbers a, signed char* signs) {
  const Word word(a);
  if (!word.exists) return;
  const Number x = a[word.row];
  // The first word of each run of nonzero ones speaks for it, which spares most of the writes.
  if (x[word.k] && (word.k == 0 || !x[word.k - 1])) signs[word.row] = x.sign() ? -1 : 1;
}

// Raises the zeroed `lengths` to the digits of each number of `a`, which is not negative.
extern "C" __global__ void measure(Numbers a, u64* lengths) {
  const Word word(a);
  if (!word.exists) return;
  const Number x = a[word.row];
  if (!x[word.k] || x[word.k + 1]) return;
  u64 length = u64(word.k) * WORD_DIGITS;
  for (u32 rest = x[word.k]; rest; rest /= RADIX) ++length;
  atomicMax(&lengths[word.row], length);
}

// From the `lengths` of `a`, into the zeroed `summary`: the longest, the complement of the
// shortest, their sum, and whether a number is negative. A thread takes many numbers.
extern "C" __global__ void summarise(Numbers a, const u64* lengths, u64* summary) {
  if (thread_number() >= a.count) return;
  u64 longest = 0, shortest = ~0ull, total = 0;
  bool is_signed = false;
  for (u64 row = thread_number(); row < a.count; row += u64(gridDim.x) * blockDim.x) {
    longest = max(longest, lengths[row]);
    shortest = min(shortest, lengths[row]);
    total += lengths[row];
    is_signed |= a[row].sign() != 0;
  }
  atomicMax(&summary[0], longest);
  atomicMax(&summary[1], ~shortest);
  atomicAdd(&summary[2], total);
  if (is_signed) summary[3] = 1;
}
