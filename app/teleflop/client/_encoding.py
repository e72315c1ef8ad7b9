"""Python's values, as operands and as uploads."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import INLINE_BYTES, SPARSE, BigInts, Csr, DType, Layout, check_shape, to_bytes
from teleflop.client._remote_array import RemoteArray
from teleflop.client._scipy import from_scipy, is_scipy, is_sparse
from teleflop.client._stacks import is_files, is_stack, packed
from teleflop.client._transfer import STANDARD_INPUT
from teleflop.errors import InvalidRequest, TeleflopError, UnsupportedDtype
from teleflop.formats import array_object
from teleflop.formats.inline import EXACT_INTEGERS, Inline, from_items, from_nested
from teleflop.ops import CATALOGUE

_INTEGERS = (int, gmpy2.mpz)
_LEAST_PACKED = 1024  # numbers


class ToUpload:
    """Stands in a request's JSON for an operand that travels as raw bytes."""

    def __init__(self, value: Any) -> None:
        self.value = value


def as_fields(op: str, fields: Mapping[str, Any], operand: Callable[[Any], Any]) -> dict[str, Any]:
    """The JSON for an op's fields. `operand` encodes each array."""
    kind, encoded = CATALOGUE.get(op), {}
    for name, value in fields.items():
        try:
            if value is None or (kind and name not in kind.operand_fields()):
                # The service's refusal of a misspelt field says more than ours of its value.
                is_known = not kind or name in kind.__pydantic_fields__
                encoded[name] = _as_option(value) if is_known else None
            elif not (kind and kind.is_group(name)):
                encoded[name] = operand(value)
            elif isinstance(value, Mapping):
                encoded[name] = {key: operand(member) for key, member in value.items()}
            elif isinstance(value, list | tuple):
                encoded[name] = [operand(member) for member in value]
            else:
                raise InvalidRequest(f"{name} takes several arrays, as in {name}.0 or {name}.x.")
        except TeleflopError as error:
            error.field = error.field or name
            raise
    return encoded


def with_packed_batches(op: str, fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Where an op takes only big integers, a long list travels as words, even of short numbers."""
    if op not in CATALOGUE or CATALOGUE[op].dtypes != (DType.BIGINT,):
        return fields
    given = {name: fields[name] for name in CATALOGUE[op].operand_fields() if name in fields}
    batches = {id(value): value for value in given.values() if _is_batch(value)}
    packed = {key: BigInts.of(batch, (len(batch),)) for key, batch in batches.items()}
    return {**fields, **{name: packed[id(x)] for name, x in given.items() if id(x) in packed}}


def as_operand(value: Any) -> Any:
    """The JSON for an operand, or a ToUpload.

    Python's numbers and lists stay weak, and NumPy's keep their dtype.
    """
    if isinstance(value, RemoteArray):
        return value.ref
    if isinstance(value, Csr | BigInts) or is_files(value) or _is_long(value) or is_sparse(value):
        return ToUpload(value)
    if not hasattr(value, "__array__"):
        return plain(value)
    array = as_array(value)
    if array.dtype.kind == "O":
        return plain(array.tolist())
    if array.nbytes > INLINE_BYTES:
        return ToUpload(value)
    dtype = DType.of(array.dtype)
    values = array_object.write_values(array.astype(dtype.numpy, copy=False), binary=True)
    return {"dtype": dtype, "shape": array.shape, **values}


def as_call_operand(value: Any) -> Any:
    """As `as_operand`. A call also has small arrays of floats raw, so that its JSON repeats."""
    is_raw = type(value) is np.ndarray and value.ndim and value.dtype.kind in "fc"
    return ToUpload(value) if is_raw else as_operand(value)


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
    if not isinstance(value, str | float | bool | None):
        raise UnsupportedDtype(f"A {type(value).__name__} cannot be sent. Use an array or a list.")
    return value


def _as_option(value: Any) -> Any:
    """The JSON for an option. A dtype may be NumPy's."""
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    if is_sparse(value):
        raise InvalidRequest("A sparse matrix was given for an option, such as a name or a count.")
    return value if type(value) is int and abs(value) < 2**63 else plain(value)


def as_file(value: Any) -> tuple[list[memoryview], dict[str, Any]]:
    """The bytes and the query that store a value. A contiguous array is not copied."""
    if isinstance(value, str | os.PathLike):
        path = Path(value)
        if path == STANDARD_INPUT and not path.exists():  # Windows has no name for it.
            return [memoryview(sys.stdin.buffer.read())], {}
        is_mappable = path.is_file() and path.stat().st_size > 0
        data = np.memmap(path, mode="r").data if is_mappable else memoryview(path.read_bytes())
        return [data], {}
    if is_stack(value):
        return [packed(value)], {"format": "stack"}
    layout, pieces = as_bytes(value)
    query = {"dtype": layout.dtype, "shape": ",".join(map(str, layout.shape)) or "[]"}
    if layout.kind is SPARSE:
        return pieces, {**query, "format": "csr", "nnz": layout.nnz}
    if layout.dtype is DType.BIGINT:
        return pieces, {**query, "format": "words"}
    return pieces, {**query, "format": "raw", "order": layout.order}


def as_bytes(value: Any) -> tuple[Layout, list[memoryview]]:
    """A value's layout, and its buffers."""
    if isinstance(value, Csr | BigInts):
        return to_bytes(value)
    if is_sparse(value):
        return to_bytes(from_scipy(value if is_scipy(value) else value.scipy()))
    array = as_array(value)
    if array.dtype.kind == "O" and (array.ndim > 1 or not all(map(_is_integer, array.flat))):
        array = _unboxed(array)
    if array.dtype.kind != "O":
        return to_bytes(array)
    return to_bytes(BigInts.of(array.ravel().tolist(), check_shape(array.shape, DType.BIGINT)))


def as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, _INTEGERS) and not isinstance(value, bool):
        return np.array(value, object)
    if hasattr(value, "_mask") and np.any(value._mask):
        raise InvalidRequest("A masked array has no values where it is masked. Use filled().")
    if hasattr(value, "__array__"):
        return np.asarray(value)
    if _is_long(value):
        return np.array(value, object)
    # NumPy alone would round a list of integers that it has no one type for.
    return _values_of(from_nested(plain(value)))


def exact_integers(value: Any) -> NDArray[Any]:
    """One integer or a vector of them, as Python's in a new array of objects."""
    array = np.array(value, object)
    check_shape(array.shape, DType.BIGINT)
    if not all(type(item) is int for item in array.flat):
        return from_nested(plain(value)).as_dtype(DType.BIGINT)
    return array


def as_big_integers(array: NDArray[Any]) -> dict[str, Any]:
    """The JSON for an array of objects. As a list it would be weak."""
    return {"dtype": DType.BIGINT, "shape": array.shape, "text": plain(array.ravel())}


def _unboxed(array: NDArray[Any]) -> NDArray[Any]:
    """The numbers in an array of objects, as pandas makes of nullable or mixed columns."""
    items = [item.item() if isinstance(item, np.generic) else item for item in array.flat]
    try:
        return _values_of(from_items([int(i) if _is_integer(i) else i for i in items], array.shape))
    except InvalidRequest as error:
        advice = "Drop columns of text, and fill missing values, before the upload."
        raise InvalidRequest(f"{error.detail} {advice}") from None


def _values_of(inline: Inline) -> NDArray[Any]:
    """Only big integers stay objects."""
    is_mixed = inline.values.dtype.kind == "O" and inline.has_floats
    return inline.values.astype(np.float64) if is_mixed else inline.values


def _is_integer(value: Any) -> bool:
    return isinstance(value, (*_INTEGERS, np.integer)) and not isinstance(value, bool)


def _is_batch(value: Any) -> bool:
    is_long = isinstance(value, list | tuple | range) and len(value) >= _LEAST_PACKED
    return is_long and set(map(type, value)).issubset(_INTEGERS)


def _is_long(value: Any) -> bool:
    """Whether these are big integers that are too long to travel in a request."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "O" and _is_long(value.tolist())
    numbers = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(number, _INTEGERS) for number in numbers):
        return False
    lengths = [number.bit_length() for number in numbers]
    return sum(lengths) > 8 * INLINE_BYTES and max(lengths) > 1024  # too long for any float
