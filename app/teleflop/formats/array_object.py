"""The API's Array object: one flat JSON object that serves as operand and as output."""

import base64
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pybase64
from numpy.typing import NDArray

from teleflop.arrays import BigInts, Csr, DType, HostArray, Shape, check_shape
from teleflop.errors import InvalidRequest, ShapeMismatch, UnsupportedDtype, nearest, quoted
from teleflop.formats import bigint
from teleflop.formats.inline import EXACT_INTEGERS, Inline, from_items

_VALUE_FIELDS = ("data", "text", "base64")
_FIELDS = ("ref", "dtype", "shape", *_VALUE_FIELDS, "order", "checked")
# An output may be sent back with the fields that only describe it. TypeScript clients respell one.
_DESCRIBING = ("bits", "radix", "layout", "nnz", "skipped", "durable", "expires_at", "expiresAt")
_NAMING = ("alias", "owner", "shared_with", "sharedWith")
_OF_FILES = ("columns", "sample_rate", "sampleRate")
_TAKEN = {*_FIELDS, *_DESCRIBING, *_OF_FILES, *_NAMING}
_DTYPES = {dtype.value: dtype for dtype in DType}
_SPECIAL_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def read_header(array: dict[str, Any]) -> tuple[DType | None, Shape | None]:
    """The dtype and the shape, where the object gives them."""
    for name in array:
        if name not in _TAKEN:
            raise InvalidRequest(f"An array has no field {quoted(name)}. {nearest(name, _FIELDS)}")
    dtype, shape = array.get("dtype"), array.get("shape")
    if dtype is not None:
        if not isinstance(dtype, str):
            raise InvalidRequest('The dtype must be a string, such as "float64".')
        if dtype not in _DTYPES:
            raise UnsupportedDtype(f"There is no dtype {quoted(dtype)}. {nearest(dtype, DType)}")
        dtype = _DTYPES[dtype]
    if shape is not None:
        lengths = _as_list(shape)
        for length in lengths:
            if type(length) is not int and not (type(length) is float and length.is_integer()):
                raise InvalidRequest("The shape must be a list of integers, such as [2, 3].")
        shape = check_shape(list(map(int, lengths)), dtype)
    return dtype, shape


def is_checked(array: dict[str, Any]) -> bool:
    checked = array.get("checked")
    if not isinstance(checked, bool | None):
        raise InvalidRequest("checked must be true or false.")
    if checked and array.get("dtype") != DType.INT64:
        raise UnsupportedDtype('checked needs the dtype "int64" beside it.')
    return bool(checked)


def read_values(array: dict[str, Any]) -> Inline | None:
    """The values of the object, or None if it carries none."""
    dtype, shape = read_header(array)
    given = [name for name in _VALUE_FIELDS if array.get(name) is not None]
    if not given:
        return None
    if array.get("layout") not in (None, "dense") or array.get("nnz"):
        raise InvalidRequest(
            "Values in an array object are dense. Upload a sparse matrix, or make it with "
            "sparse_from_coo."
        )
    if array.get("order") not in (None, "C"):
        raise InvalidRequest("Values in an array object are row-major. Leave order out.")
    if len(given) > 1:
        raise InvalidRequest(f"The array has both {given[0]} and {given[1]}. Give only one.")
    if given[0] == "base64":
        inline = Inline(_from_base64(array["base64"], dtype, shape), dtype)
    else:
        inline = _from_entries(_as_list(array[given[0]]), given[0], dtype)
    values = inline.values
    if shape is None:
        return replace(inline, has_shape=False)
    if len(values) != math.prod(shape):
        raise ShapeMismatch(
            f"The shape {list(shape)} needs {math.prod(shape)} values, "
            f"but {given[0]} has {len(values)}."
            + (" A complex value is two entries." if dtype and dtype.is_complex else "")
        )
    return Inline(values.reshape(shape), dtype, has_bools=inline.has_bools)


def write_values(array: HostArray, *, binary: bool = False) -> dict[str, Any]:
    """The `data`, `text` or `base64` field that holds every value exactly. `data` is NumPy's."""
    if isinstance(array, BigInts):
        return {"text": [line.decode() for line in bigint.numerals(array, 10)]}
    if isinstance(array, Csr):  # It travels only as a file, or in a call.
        return {}
    if binary:
        return {"base64": pybase64.b64encode_as_string(array.tobytes("C"))}
    entries = flat_entries(array)
    return {"data": entries} if fits_json(entries) else {"text": as_text(entries)}


def flat_entries(array: NDArray[Any]) -> NDArray[Any]:
    """The values row-major: a complex one as two, a bool as 0 or 1, a float as a double."""
    flat = np.ascontiguousarray(array).reshape(-1)
    if flat.dtype.kind in "fc":
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN raises the flag.
            return flat.view(DType.of(flat.dtype).real.numpy).astype(np.float64, copy=False)
    return flat.view(np.uint8) if flat.dtype.kind == "b" else flat


def fits_json(entries: NDArray[Any]) -> bool:
    """Whether every JSON parser reads these entries back exactly."""
    if entries.dtype.kind == "f":
        return bool(np.isfinite(entries).all() and not np.signbit(entries[entries == 0]).any())
    largest = max(int(entries.max(initial=0)), -int(entries.min(initial=0)))
    return largest <= EXACT_INTEGERS


def as_text(entries: NDArray[Any]) -> list[str]:
    return [_SPECIAL_FLOATS.get(text, text) for text in map(repr, entries.tolist())]


def _as_list(value: Any) -> list[Any]:
    """R and MATLAB write a list of one item as the bare item."""
    return value if isinstance(value, list) else [value]


def _from_entries(entries: list[Any], name: str, dtype: DType | None) -> Inline:
    if entries and isinstance(entries[0], list):
        raise InvalidRequest(f"{name} must be flat and row-major, with the lengths in shape.")
    weak = from_items(entries, (len(entries),))
    if dtype is None:
        return weak
    if not dtype.is_complex or weak.is_complex:
        return Inline(weak.as_dtype(dtype), dtype)
    if len(entries) % 2:
        raise ShapeMismatch(
            f"{name} has {len(entries)} entries, but a complex value is two: real, then imaginary."
        )
    return Inline(weak.as_dtype(dtype.real).view(dtype.numpy), dtype)


def _decoded(text: str) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:  # Some programs break it into lines, or pad it more than they need to.
        return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)


def _from_base64(text: Any, dtype: DType | None, shape: Shape | None) -> NDArray[Any]:
    if dtype is None:
        raise InvalidRequest("base64 needs a dtype.")
    try:
        raw = _decoded(text)
    except (TypeError, ValueError):
        raise InvalidRequest("base64 must be a string in standard Base64, with padding.") from None
    if dtype is DType.BIGINT:
        return np.array([int(n) for n in bigint.read_raw(raw, shape or ()).numbers()], object)
    if len(raw) % dtype.numpy.itemsize:
        raise ShapeMismatch(f"base64 holds {len(raw)} bytes, which is no whole number of {dtype}.")
    return (
        np.frombuffer(raw, np.uint8) != 0
        if dtype is DType.BOOL
        else np.frombuffer(raw, dtype.numpy)
    )
