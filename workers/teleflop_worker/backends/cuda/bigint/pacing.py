"""Lets an op that is a long row of products give way to other jobs between them."""

from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers
from teleflop_worker.backends.interface import Progress

_WORDS_AT_ONCE = 2**24
"""Products of so many words take a GPU a few milliseconds."""


def paced(multiply: Binary, progress: Progress, words: int) -> Binary:
    """`multiply`, for an op whose products will have about so many `words` in all."""
    done = 0

    def product(a: Numbers, b: Numbers) -> Numbers:
        nonlocal done
        out, before = multiply(a, b), done
        done += out.count * out.size
        if done // _WORDS_AT_ONCE > before // _WORDS_AT_ONCE:
            progress(done / max(words, done))
        return out

    return product
