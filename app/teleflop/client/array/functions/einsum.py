"""Einstein's summation, as products of two operands at a time, in the order that NumPy finds."""

import operator
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from teleflop.arrays import Shape
from teleflop.client.array.core import arrays
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.products import contract

_LETTERS = ascii_uppercase + ascii_lowercase  # as lists of integers count them


class _Term(NamedTuple):
    array: Any
    labels: str
    """A letter for each axis."""


@implements(np.einsum)
def einsum(
    *operands: Any,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> Any:
    """The order of the products is always optimised, unless `optimize` gives one."""
    subscripts, *operands_ = operands if isinstance(operands[0], str) else _as_text(operands)
    given = arrays(*operands_)
    inputs, output, lengths = _parsed(subscripts, tuple(x.shape for x in given))
    dtype = np.result_type(*(x.dtype for x in given)) if dtype is None else dtype
    terms = [
        _distinct(_Term(x.astype(dtype, casting=casting, copy=False), labels), lengths)
        for x, labels in zip(given, inputs, strict=True)
    ]
    for step in _path(terms, output, optimize):
        chosen = [terms[k] for k in sorted(step)]
        terms = [term for k, term in enumerate(terms) if k not in step]
        while len(chosen) > 1:
            needed = output + "".join(term.labels for term in (*terms, *chosen[2:]))
            chosen[:2] = [_product(chosen[0], chosen[1], needed)]
        terms += chosen
    if len(terms) > 1:
        raise ValueError(f"The path in optimize leaves {len(terms)} operands, and not one.")
    array, labels = _summed(terms[0], output)
    return array.transpose([labels.index(label) for label in output])


def _as_text(operands: Sequence[Any]) -> list[Any]:
    """From the form in which each operand is followed by a list of integers."""

    def letters(labels: Any) -> str:
        if not all(k is ... or 0 <= operator.index(k) < len(_LETTERS) for k in labels):
            raise ValueError(f"A subscript must lie from 0 to {len(_LETTERS) - 1}: {labels}.")
        return "".join("..." if k is ... else _LETTERS[k] for k in labels)

    output = f"->{letters(operands[-1])}" if len(operands) % 2 else ""
    return [",".join(map(letters, operands[1::2])) + output, *operands[:-1:2]]


@lru_cache(maxsize=1024)
def _parsed(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str, dict[str, int]]:
    """The labels of the operands and of the result, with no ellipsis, and each label's length."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    if len(parts := left.split(",")) != len(shapes):
        raise ValueError(f"{subscripts!r} is for {len(parts)} operands, but {len(shapes)} came.")
    if not all(set(each.replace("...", "", 1)) <= set(ascii_letters) for each in (*parts, right)):
        raise ValueError(f"Subscripts are letters and at most one ... each, unlike {subscripts!r}.")
    unused = "".join(letter for letter in _LETTERS if letter not in subscripts)
    inputs, most, lengths = [], 0, dict[str, int]()
    for part, shape in zip(parts, shapes, strict=True):
        extra = len(shape) - len(part.replace("...", ""))
        labels, most = part.replace("...", unused[: max(extra, 0)][::-1]), max(most, extra)
        if len(labels) != len(shape):
            raise ValueError(f"The subscripts {part!r} do not fit an operand of shape {shape}.")
        inputs.append(labels)
        for label, n in zip(labels, shape, strict=True):
            known = lengths.setdefault(label, n)
            if n != shape[labels.index(label)] or (n != known and 1 not in (n, known)):
                raise ValueError(f"The shapes {shapes} do not agree as {subscripts!r} asks.")
            lengths[label] = known if n == 1 else n
    counts = Counter(left.replace(",", "").replace(".", ""))
    right = right if arrow else "..." + "".join(sorted(k for k, n in counts.items() if n == 1))
    if most and "..." not in right:
        raise ValueError(f"The result of {subscripts!r} needs a ... for the operands' other axes.")
    output = right.replace("...", unused[:most][::-1])
    if len(lengths.keys() & output) != len(output):
        raise ValueError(f"The result of {subscripts!r} repeats a subscript, or has a new one.")
    return inputs, output, lengths


def _distinct(term: _Term, lengths: dict[str, int]) -> _Term:
    """Without the axes that are broadcast, and with a diagonal for each label that repeats."""
    array, labels = term
    kept = [k for k, label in enumerate(labels) if array.shape[k] == lengths[label]]
    array, labels = array.reshape([array.shape[k] for k in kept]), "".join(labels[k] for k in kept)
    while label := next((each for each in labels if labels.count(each) > 1), None):
        first = labels.index(label)
        array = np.diagonal(array, 0, first, labels.index(label, first + 1))
        labels = labels.replace(label, "", 2) + label
    return _Term(array, labels)


def _path(terms: list[_Term], output: str, optimize: Any) -> Any:
    if isinstance(optimize, list | tuple) and optimize[0] == "einsum_path":
        return optimize[1:]
    if len(terms) < 3:
        return [range(len(terms))]
    subscripts = f"{','.join(term.labels for term in terms)}->{output}"
    method = "optimal" if optimize == "optimal" or len(terms) < 5 else "greedy"
    return _found_path(subscripts, tuple(term.array.shape for term in terms), method)


@lru_cache(maxsize=1024)
def _found_path(subscripts: str, shapes: tuple[Shape, ...], method: Any) -> Any:
    models = [np.broadcast_to(0, shape) for shape in shapes]
    return np.einsum_path(subscripts, *models, optimize=(method, sys.maxsize))[0][1:]


def _summed(term: _Term, needed: Collection[str]) -> _Term:
    array, labels = term
    if axes := tuple(k for k, label in enumerate(labels) if label not in needed):
        array = np.sum(array, axis=axes, dtype=array.dtype)
    return _Term(array, "".join(label for label in labels if label in needed))


def _product(a: _Term, b: _Term, needed: str) -> _Term:
    a, b = _summed(a, needed + b.labels), _summed(b, needed + a.labels)
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = ([k for k in shared if (k in needed) == is_kept] for is_kept in (True, False))
    axes = (tuple([x.labels.index(k) for k in each] for x in (a, b)) for each in (batch, summed))
    others = (label for label in a.labels + b.labels if label not in shared)
    return _Term(contract(a.array, b.array, *axes), "".join([*batch, *others]))
