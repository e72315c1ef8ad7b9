// Products of short numbers, such as the millions at the foot of a product tree. A thread makes a
// whole product and checks it, with one operand in its registers. The layout is that of words.cuh.

#include "bigint/residue.cuh"

constexpr int HELD = 16;

// Takes a number's words from the lowest, and gives those of its negative if `sign` is FULL.
struct Negation {
  u32 sign;
  bool carry = sign;

  INLINE u32 operator()(u32 word) {
    word = flipped(word, sign);
    const bool wraps = carry && word == FULL;
    word = wraps ? 0 : word + carry;
    carry = wraps;
    return word;
  }
};

// x modulo Q, read from memory afresh.
INLINE u64 whole_residue(Number x) {
  const volatile u32* words = x.words;
  u64 sum = words[x.size - 1] ? Q - 1 : 0;
  for (u32 k = x.size - 1; k--;) sum = modulo_q(sum * (BASE % Q) + words[k]);
  return sum;
}

// out = a * b, where |b| has at most HELD words. It is |b| times a or -a, which may stay in its
// complement, since the words beyond `out` do not matter.
extern "C" __global__ void multiply_short(Numbers out, Numbers a, Numbers b, u32* fault) {
  if (thread_number() >= out.count) return;
  const Number x = a[thread_number()], y = b[thread_number()], product = out[thread_number()];
  Negation of_x{y.sign()}, of_y{y.sign()};
  u32 held[HELD], pending[HELD] = {};
#pragma unroll
  for (int j = 0; j < HELD; ++j) held[j] = of_y(y[j]);

  const auto next_word = [&](u32 k) {
    const u64 factor = of_x(x[k]);
    u64 sum = factor * held[0] + pending[0];
    const u32 word = sum % BASE;
#pragma unroll
    for (int j = 1; j < HELD; ++j) {
      sum = sum / BASE + factor * held[j] + pending[j];
      pending[j - 1] = sum % BASE;
    }
    pending[HELD - 1] = sum / BASE;
    return word;
  };
#pragma unroll 1
  for (u32 k = 0; k < product.size; k += 4) {
    u32 words[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) words[j] = next_word(k + j);
    *reinterpret_cast<uint4*>(product.words + k) = {words[0], words[1], words[2], words[3]};
  }
  if (modulo_q(whole_residue(x) * whole_residue(y)) != whole_residue(product)) *fault = 1;
}
