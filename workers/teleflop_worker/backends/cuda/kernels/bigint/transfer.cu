// Converts numbers to and from the form that they have on the host, and between the radices.
//
// Packed magnitudes lie one after another, and number i takes bytes starts[i] to stops[i]. In
// radix 2 they are little-endian, in multiples of 8 bytes. In radix 10 they are ASCII digits,
// highest first.

#include "bigint/carry.cuh"

INLINE u32 packed_word(const u8* bytes, i64 size, u32 k) {
  if (RADIX == 2) return k < size / 4 ? reinterpret_cast<const u32*>(bytes)[k] : 0;
  const i64 stop = size - i64(k) * WORD_DIGITS;
  u32 word = 0;
  for (i64 i = max(stop - WORD_DIGITS, 0ll); i < stop; ++i) word = word * 10 + (bytes[i] - '0');
  return word;
}

// A thread to a run of words. A number is negative where its entry in `sizes` is.
extern "C" __global__ void __launch_bounds__(1024)
    unpack(Numbers out, u32* outcomes, const u8* packed, const i64* starts, const i64* stops,
           const i64* sizes) {
  const Run run(out);
  const i64 start = starts[run.row], size = stops[run.row] - start;
  const u32 sign = sizes[run.row] < 0 ? FULL : 0;
  write_carried(out, run, outcomes, [&](u32 k) {
    return u64(flipped(packed_word(packed + start, size, k), sign)) + (k == 0 && sign);
  });
}

// A thread to a word of `a`, which is not negative.
extern "C" __global__ void pack(Numbers a, u8* packed, const i64* starts, const i64* stops) {
  const Word word(a);
  if (!word.exists) return;
  u8* const bytes = packed + starts[word.row];
  const i64 size = stops[word.row] - starts[word.row];
  u32 value = a[word.row][word.k];
  if (RADIX == 2) {
    if (word.k < size / 4) reinterpret_cast<u32*>(bytes)[word.k] = value;
    return;
  }
  const i64 stop = size - i64(word.k) * WORD_DIGITS;
  for (i64 i = stop - 1; i >= max(stop - WORD_DIGITS, 0ll); --i, value /= 10) {
    bytes[i] = '0' + value % 10;
  }
}

// From 64-bit integers, in radix 2. A thread to a word.
extern "C" __global__ void extend(Numbers out, const i64* values, i64 is_signed) {
  const Word word(out);
  if (!word.exists) return;
  const i64 value = values[word.row];
  out[word.row].words[word.k] = word.k < 2 ? value >> 32 * word.k : is_signed ? value >> 63 : 0;
}

constexpr u64 OTHER_BASE = RADIX == 2 ? 1000000000 : 1ull << 32;

// Cuts each number of `a`, which is in the other radix, into `pieces` of `size` words, and converts
// each by Horner's rule, a thread to a piece. The top piece keeps the sign.
extern "C" __global__ void convert_pieces(Numbers out, Numbers a, i64 pieces, i64 size) {
  if (thread_number() >= out.count) return;
  const Number x = a[thread_number() / pieces], piece = out[thread_number()];
  const u32 index = thread_number() % pieces;
  u32 words[40];  // A piece has at most 33 words, which can become 36 and a sign.
  for (u32 k = 0; k < piece.size; ++k) words[k] = index == pieces - 1 && x.sign() ? FULL : 0;
  for (int i = size - 1; i >= 0; --i) {
    u64 carry = x[index * size + i];
    for (u32 k = 0; k < piece.size; ++k) {
      carry += words[k] * OTHER_BASE;
      words[k] = carry % BASE;
      carry /= BASE;
    }
  }
  for (u32 k = 0; k < piece.size; ++k) piece.words[k] = words[k];
}
