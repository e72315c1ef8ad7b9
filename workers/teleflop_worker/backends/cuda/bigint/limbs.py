"""How to cut two numbers into limbs, so that their convolution modulo P is exact and short."""

from functools import lru_cache
from typing import NamedTuple

from teleflop.arrays.bigints import Radix
from teleflop.ops.bigint import P

TILE_BITS = 12
"""A block of threads transforms 2^12 residues, and no product's transform is shorter."""

# A limb is more than half a word wide, so that at most two start in any word.
_WIDTHS = {2: range(31, 16, -1), 10: range(9, 4, -1)}

# One point of a transform costs about as much as this many terms of a schoolbook convolution.
_TERMS_PER_POINT = 256


class Cut(NamedTuple):
    """Operands as limbs of `width` digits, and the 2^`bits` points that hold their convolution."""

    width: int
    a_limbs: int
    b_limbs: int
    bits: int
    schoolbook: bool
    """Whether multiplying every limb by every other is quicker than the transform."""
    length: int
    """The coefficients that the quicker method gives."""


def most_limbs(radix: Radix, width: int) -> int:
    """How many limbs the shorter operand may have before a coefficient can reach P."""
    base: int = radix**width
    # The lowest limb of a negative number can be `base` itself.
    return (P - 1 - 2 * base) // (base - 1) ** 2


@lru_cache(maxsize=4096)
def cut(radix: Radix, a_digits: int, b_digits: int) -> Cut:
    """The widest limbs that are exact for operands of these lengths."""
    shorter = min(a_digits, b_digits)
    width = next(w for w in _WIDTHS[radix] if shorter <= w * most_limbs(radix, w))
    a_limbs, b_limbs = (max(1, -(-digits // width)) for digits in (a_digits, b_digits))
    terms = a_limbs + b_limbs - 1
    bits = max(TILE_BITS, (terms - 1).bit_length())
    schoolbook = a_limbs * b_limbs <= _TERMS_PER_POINT << bits
    return Cut(width, a_limbs, b_limbs, bits, schoolbook, terms if schoolbook else 1 << bits)


@lru_cache
def passes(bits: int) -> tuple[int, tuple[int, ...]]:
    """The index bits of a transform's outer pass, and the bits above each of its inner passes.

    The rows take the last 12 bits and an inner pass takes 8. The outer pass takes up to 10, which
    leaves its tile four columns: the 32 bytes that memory delivers at the least.
    """
    above_rows = bits - TILE_BITS
    outer = above_rows - 8 * max(0, (above_rows - 3) // 8)
    return outer, tuple(range(outer, above_rows, 8))
