"""Python's values, as operands and as uploads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import INLINE_BYTES, DType, check_shape, to_bytes
from teleflop.client._handles import RemoteArray
from teleflop.client._http import Body
from teleflop.formats import array_object
from teleflop.formats.binary import npy_header
from teleflop.formats.inline import EXACT_INTEGERS, from_nested

_INTEGERS = (int, gmpy2.mpz)


def as_operand(value: Any) -> Any:
    """The JSON for an operand, or None if it is better uploaded.

    Python's numbers and lists stay weak, and NumPy's keep their dtype.
    """
    if isinstance(value, RemoteArray):
        return value.ref
    if isinstance(value, os.PathLike) or _is_long(value):
        return None
    if not hasattr(value, "__array__"):
        return plain(value)
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return plain(array.tolist())
    if array.nbytes > INLINE_BYTES:
        return None
    dtype = DType.of(array.dtype)
    values = array_object.write_values(array.astype(dtype.numpy, copy=False), binary=True)
    return {"dtype": dtype, "shape": array.shape, **values}


def plain(value: Any) -> Any:
    """Numbers and nests of them as JSON. What a JSON number cannot hold goes as a string."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, _INTEGERS) and not isinstance(value, bool):
        return int(value) if abs(value) <= EXACT_INTEGERS else hex(value)
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}j"
    if isinstance(value, float) and value - value != 0:
        return repr(value)
    return value


def as_option(value: Any) -> Any:
    """The JSON for an option. A dtype may be NumPy's."""
    return np.dtype(value).name if isinstance(value, type | np.dtype) else plain(value)


@contextmanager
def as_upload(value: Any) -> Iterator[tuple[Body, int, dict[str, Any]]]:
    """The body, its length and the query that store a value."""
    if isinstance(value, str | os.PathLike):
        with Path(value).open("rb") as file:
            yield file, os.fstat(file.fileno()).st_size, {}
        return
    array = _as_array(value)
    if array.dtype.kind == "O":
        check_shape(array.shape, DType.BIGINT)
        text = "\n".join(map(hex, array.flat)).encode()
        # In text, a lone number is no batch.
        body = text if array.size > 1 or not array.ndim else b'["%b"]' % text if text else b"[]"
        yield body, len(body), {"dtype": DType.BIGINT}
        return
    layout, pieces = to_bytes(array)
    header = npy_header(layout)
    yield [header, *pieces], len(header) + layout.nbytes, {}


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, _INTEGERS):
        return np.array(value, object)
    if hasattr(value, "__array__"):
        return np.asarray(value)
    # NumPy alone would round a list of integers that it has no one type for.
    values = from_nested(plain(value)).values
    is_mixed = values.dtype.kind == "O" and any(type(item) is float for item in values.flat)
    return values.astype(np.float64) if is_mixed else values


def _is_long(value: Any) -> bool:
    """Whether these are big integers that are too long to travel in a request."""
    if isinstance(value, np.ndarray):
        value = value.tolist() if value.dtype.kind == "O" else None
    numbers = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(number, _INTEGERS) for number in numbers):
        return False
    lengths = [number.bit_length() for number in numbers]
    return sum(lengths) > 8 * INLINE_BYTES and max(lengths) > 1024  # too long for any float
