"""The handle of an array that stays on the server."""

import json
import math
import operator
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from numbers import Number
from typing import Any, BinaryIO, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from teleflop.aliases import as_ref
from teleflop.arrays import BIG_INTEGERS, SPARSE, DType, Layout, Spec
from teleflop.client._connection import path_of, with_member
from teleflop.client._http import JSON, Http
from teleflop.client._saving import Source, save_array
from teleflop.client._scipy import to_scipy
from teleflop.client._transfer import download
from teleflop.errors import UnsupportedDtype, plain
from teleflop.formats import array_object

_VALUES = ("data", "text", "base64")
_SHOWN_VALUES = 12
_SHOWN_BITS = 256


class _Changes(TypedDict, total=False):
    alias: str | None
    ttl: int
    shared_with: Iterable[str] | None


def _is_value(other: object) -> bool:
    """Whether these are numbers, so that whoever compares with them means an array's values."""
    if isinstance(other, list | tuple | range):
        return all(map(_is_value, other))
    return isinstance(other, Number | np.ndarray | np.generic)


class RemoteArray:
    """An array on the server. Pass it to an op as often as you like: it does not move.

    Its operators, indexing and arithmetic give an Array. NumPy's functions download it.
    """

    def __init__(self, http: Http, fields: Mapping[str, Any]) -> None:
        self._http = http
        self._fields = with_member("ref", http, fields)
        self.ref: str = fields["ref"]
        self.dtype: str = fields["dtype"]
        self.shape: tuple[int, ...] = tuple(fields["shape"])
        self.layout: str = fields.get("layout", "dense")
        self.nnz: int | None = fields.get("nnz")
        """The entries that a sparse matrix stores. None for a dense array."""
        if self.nnz is not None:
            self.__array_priority__ = 1.0  # NumPy then leaves `x @ handle` to the handle.
        self._data_path = f"/v1/arrays/{self.ref}/data"

    def __repr__(self) -> str:
        """With the values, where they are few and already here. Printing sends no request."""
        name = f" {plain(as_ref(self.alias, self.owner))}" if self.alias else ""
        text = f"{self.ref}{name}: {self.dtype} {list(self.shape)}"
        if (bits := self._fields.get("bits")) is not None:
            text += f" of {bits:,} bits"
        if self.nnz is not None:
            text += f", csr with {self.nnz:,} entries"
        is_short = math.prod(self.shape) <= _SHOWN_VALUES and (bits or 0) <= _SHOWN_BITS
        if is_short and (values := self._inline_values()) is not None:
            text += f" = {' '.join(np.array2string(values, separator=', ').split())}"
        return f"<RemoteArray {text}>"

    def __eq__(self, other: object) -> Any:
        """Numbers and arrays are compared with its values, and all else with the handle."""
        return self.numpy() == other if _is_value(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other if _is_value(other) else NotImplemented

    __hash__ = object.__hash__
    __iter__ = None  # Indexing must not make NumPy take it for a sequence.

    def __bool__(self) -> bool:
        if math.prod(self.shape) != 1:
            raise ValueError(
                f"An array of shape {list(self.shape)} is neither true nor false. "
                "Use numpy().any(), numpy().all() or `is None`."
            )
        return bool(self.numpy())

    @property
    def skipped(self) -> list[str]:
        """What the uploaded file had besides the array, such as a header row."""
        return list(self._fields.get("skipped") or ())

    @property
    def columns(self) -> list[str] | None:
        """The names in the header of the table that was uploaded."""
        return list(self._fields.get("columns") or ()) or None

    @property
    def sample_rate(self) -> int | None:
        """That of the WAV file that was uploaded."""
        return self._fields.get("sample_rate")

    @property
    def expires_at(self) -> datetime | None:
        """None for an array that is kept until it is deleted."""
        time = self._fields.get("expires_at")
        return datetime.fromisoformat(time) if time else None

    @property
    def durable(self) -> bool:
        """False if it was only in a worker's memory, when it was last described."""
        return bool(self._fields.get("durable", True))

    @property
    def alias(self) -> str | None:
        """Its name when it was last described, without the @."""
        return self._fields.get("alias")

    @property
    def owner(self) -> str | None:
        """The name of the API key that shares it with you. None for your own."""
        return self._fields.get("owner")

    @property
    def shared_with(self) -> list[str]:
        """The names of the API keys that you let read it."""
        return list(self._fields.get("shared_with") or ())

    def update(self, **changes: Unpack[_Changes]) -> Self:
        """Set any of `alias`, `ttl` and `shared_with`, in one step.

        An array that has the alias loses it, and None clears it. `ttl` is seconds from now, or 0
        for ever. `shared_with` names all the API keys that may read it.
        """
        if (names := changes.get("shared_with")) is not None:
            changes["shared_with"] = [names] if isinstance(names, str) else list(names)
        return self._patch(changes)

    def persist(self, alias: str | None = None, ttl: int | None = None) -> Self:
        """Have it written to the store, so that it outlasts its worker."""
        changes = {"durable": True, "alias": alias, "ttl": ttl}
        return self._patch({name: value for name, value in changes.items() if value is not None})

    def numpy(self) -> NDArray[Any]:
        """The values. Big integers are Python's, in an array of objects."""
        if self.nnz is not None:
            raise UnsupportedDtype(
                f"{self.ref} is a sparse matrix. Download it with scipy(), or convert it with "
                "sparse_to_dense."
            )
        if (values := self._inline_values()) is not None:
            return values.copy()
        if self.dtype == DType.BIGINT:
            return np.array(self._integers(), object).reshape(self.shape)
        order = self._fields.get("order", "C")
        array = np.empty(self.shape, self.dtype, order)
        query = {"format": "raw", "order": order}
        download(self._http, self._data_path, query, array.ravel("K").view(np.uint8))
        return array

    def scipy(self) -> Any:
        """A sparse matrix, as a `scipy.sparse.csr_array`."""
        if self.nnz is None:
            raise UnsupportedDtype(f"{self.ref} is a dense array. Download it with numpy().")
        layout = Layout.declared({"dtype": self.dtype, "shape": self.shape, "nnz": self.nnz})
        data = np.empty(layout.nbytes, np.uint8)
        download(self._http, self._data_path, {"format": "csr"}, data)
        return to_scipy(SPARSE.unpack(layout, data.data))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def save(
        self,
        target: str | os.PathLike[str] | BinaryIO,
        format: str | None = None,
        *,
        sample_rate: int | None = None,
        header: bool | None = None,
    ) -> None:
        """Download into a file, in the `format` that its suffix names, such as .csv or .png.

        Any other file gets .npy, big integers in decimal, or a sparse matrix as .npz.
        `sample_rate` is a WAV file's. `header` says whether a table starts with `columns`: by
        default it does, unless `format` is given. A failure leaves the path as it was.
        """
        source = Source(self._http, self._data_path, self._spec, self._fields)
        save_array(source, target, format, sample_rate, header)

    def delete(self) -> None:
        """Delete the array. Jobs that were already accepted can still read it."""
        self._http.json("DELETE", f"/v1/arrays/{self.ref}")

    @property
    def _spec(self) -> Spec:
        return Spec(DType(self.dtype), self.shape, self._fields.get("bits"), nnz=self.nnz)

    def sum(self, *args: Any, **options: Any) -> Any:
        return self._reduced("sum", *args, **options)

    def prod(self, *args: Any, **options: Any) -> Any:
        return self._reduced("prod", *args, **options)

    def bit_length(self) -> Any:
        """The bits of each magnitude, as an Array of int64."""
        return self._as_array("bigint").bit_length()

    def isqrt(self) -> Any:
        """As `math.isqrt` of each, as an Array."""
        return self._as_array("bigint").isqrt()

    def _patch(self, changes: Mapping[str, Any]) -> Self:
        body = json.dumps(changes, default=operator.index).encode()
        reply = self._http.json("PATCH", f"/v1/arrays/{self.ref}", None, body, JSON)
        values = {name: self._fields[name] for name in _VALUES if name in self._fields}
        self._fields = reply | values
        return self

    def _reduced(self, name: str, *args: Any, **options: Any) -> Any:
        # NumPy's function calls the method, always with `out`, and gives NumPy's values.
        return getattr(self.numpy() if "out" in options else self._as_array(), name)(
            *args, **options
        )

    def _as_array(self, dtype: str | None = None) -> Any:
        if self._http.client is None:
            raise TypeError("This handle has no client. Pass it to one's asarray.")
        return self._http.client().asarray(self, dtype)

    def _fetched(self) -> Any:
        """The values, as an op's method gives them."""
        if self.nnz is not None:
            return self.scipy()
        values = self.numpy()
        return values.tolist() if self.dtype == DType.BIGINT else values[()]

    def _inline_values(self) -> NDArray[Any] | None:
        """The values, if they came with the description."""
        carried = {k: self._fields.get(k) for k in ("dtype", "shape", *_VALUES)}
        inline = array_object.read_values(carried)
        return inline.values if inline else None

    def _integers(self) -> list[int]:
        query, words = {"format": "words"}, -(-self._fields.get("bits", 0) // 64)
        # Only one number's length is known, and a decimal one would be converted for each range.
        if self.shape in ((), (1,)) and self._fields.get("radix") == 2:
            download(self._http, self._data_path, query, into := np.empty(8 * words + 8, np.uint8))
            data = into.data
        else:
            data = memoryview(self._http.read(self._data_path, query))
        layout = Layout(DType.BIGINT, self.shape, len(data), radix=2)
        return BIG_INTEGERS.unpack(layout, data).integers()


def handle_of(http: Http, ref: str) -> RemoteArray:
    """Of the array that a ref or an alias names now."""
    return RemoteArray(http, http.json("GET", path_of("arrays", ref)))


def _as_on_an_array(name: str) -> Any:
    def method(self: RemoteArray, *operands: Any) -> Any:
        if self._http.client is None:
            return NotImplemented
        return getattr(self._as_array(), name)(*operands)

    return method


_BINARY = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift"
_OTHERS = "lt le gt ge neg pos abs invert getitem"
for _name in (*_OTHERS.split(), *(side + name for name in _BINARY.split() for side in ("", "r"))):
    setattr(RemoteArray, f"__{_name}__", _as_on_an_array(f"__{_name}__"))


def _as_on_a_sparse_array(name: str) -> property:
    def get(self: RemoteArray) -> Any:
        if self.nnz is None or self._http.client is None:
            raise AttributeError(f"Only the handle of a sparse matrix has {name}.")
        return getattr(self._http.client().asarray(self), name)

    return property(get)


for _name in ("T", "diagonal", "toarray"):
    setattr(RemoteArray, _name, _as_on_a_sparse_array(_name))
