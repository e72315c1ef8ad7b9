"""Reciprocals and reciprocal square roots, by Newton's iteration.

Precision is counted in words, of base B. Dropping low words is then only a view, and so is dropping
high ones that are known to cancel. So a step launches nothing but its products and one subtraction.
A step from h words to 2h - 1 leaves an error of a few units, if it started with less than B^(1/2).
"""

from dataclasses import replace

from teleflop_worker.backends.cuda.bigint.arithmetic import result_of
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Binary, Numbers, words_for
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.interface import Array

_SEED_WORDS = 2


def words_of_precision(like: Numbers, digits: int) -> int:
    """The k for which an error of 1,000 in B^k is well below one in radix^`digits`."""
    guard = 16 if like.radix == 2 else 5
    return max(words_for(like.radix, digits + guard) - 1, _SEED_WORDS)


def scaled(a: Numbers, up: int, down: Array, digits: int) -> Numbers:
    """floor(a * radix^(up - down)), of `digits`. `down` has one int64, or one for each row."""
    count = len(down) if a.count == 1 else a.count
    out, lengths = Numbers.empty(a.gpu, count, a.radix, digits, a.signed), a.gpu.memory_of(down)
    return out.each_word("bigint/linear.cu", "shift", *a.fields, up, lengths.ptr, len(down) > 1)


def reciprocal(multiply: Binary, d: Numbers, k: int) -> Numbers:
    """About B^k / u, where u = d / B^(k + 1) is from 1 / radix up to 1."""
    if k == _SEED_WORDS:
        return _seed("reciprocal", d)
    h = k // 2 + 1
    x = reciprocal(multiply, _above(d, k - h), h)
    excess = _above(_below(multiply(d, x), k + 2), h)  # (u x - 1) B^(k + 1)
    return _refined(x, k - h, multiply(x, excess), (h + 1) * WORD_DIGITS[d.radix])


def reciprocal_root(multiply: Binary, d: Numbers, k: int) -> Numbers:
    """About B^k / sqrt(u), where u = d / B^(k + 1) is from 1 / 4 up to 1. In binary only."""
    if k == _SEED_WORDS:
        return _seed("reciprocal_root", d)
    h = k // 2 + 1
    x = reciprocal_root(multiply, _above(d, k - h), h)
    excess = _above(_below(multiply(d, multiply(x, x)), k + h + 2), 2 * h)  # (u x^2 - 1) B^(k + 1)
    return _refined(x, k - h, multiply(x, excess), 32 * (h + 1) + 1)


def _seed(name: str, d: Numbers) -> Numbers:
    out = result_of(d, d, _SEED_WORDS * WORD_DIGITS[d.radix] + 2, signed=False)
    kernel = d.gpu.kernel("bigint/newton.cu", name, RADIX=d.radix)
    kernel(blocks_for(out.count), THREADS, *out.fields, *d.fields)
    return out


def _refined(x: Numbers, words: int, correction: Numbers, down: int) -> Numbers:
    """x B^words - floor(correction / radix^down)."""
    up = words * WORD_DIGITS[x.radix]
    out = result_of(x, x, x.digits + up, signed=False)
    return out.each_run("bigint/newton.cu", "refine", *x.fields, up, *correction.fields, down)


def _above(a: Numbers, words: int) -> Numbers:
    """floor(a / B^words), as a view."""
    digits = a.digits - words * WORD_DIGITS[a.radix] + a.signed
    memory = a.memory + 4 * words if a.count else a.memory
    return replace(a, memory=memory, size=a.size - words, digits=digits)


def _below(a: Numbers, words: int) -> Numbers:
    """What is left of `a` without a higher power of B that it is close to, as a view."""
    return a.known(words * WORD_DIGITS[a.radix], signed=True)
