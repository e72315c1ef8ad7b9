"""The readers, without a service around them."""

import io
from urllib.parse import parse_qsl

import numpy as np
import pytest

from teleflop.arrays import BigInts
from teleflop.errors import TeleflopError
from teleflop.formats import reading
from teleflop.formats.options import ReadOptions
from teleflop.settings import Limits

_LIMITS = Limits()


def read(file, query="", **limits):
    """The array and what was skipped. Big integers come as a list of Python's."""
    data = file.encode() if isinstance(file, str) else file
    options = ReadOptions(**dict(parse_qsl(query)))
    array, skipped = reading.read(io.BytesIO(data), options, _LIMITS.model_copy(update=limits))
    return ([int(n) for n in array.numbers()] if isinstance(array, BigInts) else array), skipped


def refusal(file, query="", **limits):
    with pytest.raises(TeleflopError) as caught:
        print(read(file, query, **limits))
    assert 400 <= caught.value.status < 500
    assert len(caught.value.detail) < 1000
    return caught.value


def assert_same(found, expected):
    """The same dtype, shape and values, down to the sign of a zero."""
    expected = np.asarray(expected)
    assert (found.dtype.name, found.shape) == (expected.dtype.name, expected.shape)
    assert repr(found.tolist()) == repr(expected.tolist())


def written(write, *args, **options):
    file = io.BytesIO()
    write(file, *args, **options)
    return file.getvalue()
