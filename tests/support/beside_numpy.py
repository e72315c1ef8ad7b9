"""Runs one function on NumPy's arrays and on Arrays, and compares."""

import numpy as np
import pytest

import teleflop


def sample(rng, shape, dtype):
    """Integers span their dtype, so that their products wrap."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape) + (
        1j * rng.standard_normal(shape) if dtype.kind == "c" else 0
    )
    return np.asarray(values > 0.5 if dtype.kind == "b" else values, dtype)


def agree(client, function, *operands, note=""):
    """Floats may differ by 64 epsilons of the largest."""
    with np.errstate(over="ignore"):
        expected = function(*operands)
    with client.no_downloads():
        found = function(*map(client.asarray, operands))
    if not isinstance(expected, tuple | list):
        found, expected = [found], [expected]
    teleflop.compute(*found)
    note = f"{note} of {[(x.dtype.name, x.shape) for x in operands]}"
    for ours, theirs in zip(found, map(np.asarray, expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), note
        if theirs.dtype.kind not in "fc":
            np.testing.assert_array_equal(ours.numpy(), theirs, note)
            continue
        size = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1))
        allowed = 64 * float(np.finfo(theirs.dtype).eps) * size
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=allowed, err_msg=note)


def refuse_alike(client, function, *operands):
    with pytest.raises((ValueError, TypeError, IndexError)) as theirs:
        function(*operands)
    with pytest.raises(theirs.type):
        function(*map(client.asarray, operands))
