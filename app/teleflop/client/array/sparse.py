"""The Array of a sparse matrix. It is a class of its own, so that a dense one asks no questions."""

import os
from functools import partial
from typing import Any, NoReturn

import numpy as np

from teleflop.aliases import is_stored
from teleflop.client._remote_array import RemoteArray, handle_of
from teleflop.client._scipy import from_scipy, is_scipy, is_sparse
from teleflop.client._sparse_operators import needs_dense, operate
from teleflop.client.array.core import Array, Device, asarray, is_lazy, new, require_same_service
from teleflop.client.array.dispatch import implements
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.leases import Lease
from teleflop.client.array.ops import outputs_of
from teleflop.client.array.session import Storage
from teleflop.client.array.ufuncs import WEAK
from teleflop.client.array.values import SparseValue, Value, value_of
from teleflop.errors import TeleflopError


@implements("sparse operator")
def _operate(device: Device, ufunc: str, *operands: Any) -> Any:
    def operand(x: Any) -> Any:
        if isinstance(x, Array):
            require_same_service(x, device)
        return x if type(x) in WEAK else any_array(x, None, device)

    try:
        return operate(ufunc, list(map(operand, operands)), partial(_apply, device))
    except TeleflopError as error:
        raise as_in_numpy(error) from None


def _apply(device: Device, op: str, **fields: Any) -> Array:
    def value(x: Any) -> Value:
        return x._storage.value if is_sparse(x) else asarray(x, device=device)._value

    return _holding(device, outputs_of(op, fields, value)["result"])


def _holding(device: Device, value: Value) -> Array:
    if not isinstance(value, SparseValue):
        return new(device, value)
    array = SparseArray(device, storage := Storage(value), (), value.dtype, value.shape)
    if value.step:
        device._session.changed(storage)
    return array


@implements("any array")
def any_array(data: Any, dtype: Any, device: Device) -> Array:
    """As `asarray`, which refuses a sparse matrix on behalf of every function that calls it."""
    if isinstance(data, str) and is_stored(data):
        data = handle_of(device._http, data)
    if isinstance(data, SparseArray):
        is_here = data.device._session is device._session
        return (
            data.astype(dtype or data.dtype) if is_here else any_array(data.scipy(), dtype, device)
        )
    if is_scipy(data):
        lease = device._session.store(from_scipy(data, dtype))
        dtype = None
    elif isinstance(data, os.PathLike):
        lease = device._session.store(data)
    elif is_sparse(data) and isinstance(data, RemoteArray):
        lease = Lease(data, None, None)
    else:
        return asarray(data, dtype, device=device)
    if lease.array.nnz is None:
        return asarray(lease, dtype, device=device)
    value = value_of(lease.array._spec)
    value.lease = lease
    return any_array(_holding(device, value), dtype, device)


def _refusal(what: str) -> Any:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise as_in_numpy(needs_dense(what))

    return refuse


class SparseArray(Array):
    """A sparse matrix on the service, which never changes: `a += b` makes a new `a`."""

    __slots__ = ("_transposed",)

    layout = "csr"

    _transposed: Array

    @property
    def nnz(self) -> int:
        """The entries that it stores."""
        return self.device._session.using(self._storage.value, lambda handle: handle.nnz or 0)

    @property
    def nbytes(self) -> int:
        return self.device._session.using(self._storage.value, lambda handle: handle._spec.nbytes)

    @property
    def T(self) -> Array:
        """It is kept, so that a loop may say `a.T @ x`."""
        if not hasattr(self, "_transposed"):
            self._transposed = _apply(self.device, "sparse_transpose", a=self)
        return self._transposed

    def transpose(self) -> Any:
        return self.T

    def diagonal(self, offset: int = 0) -> Array:
        if offset:
            raise as_in_numpy(needs_dense("diagonal with an offset"))
        return _apply(self.device, "sparse_diagonal", a=self)

    def toarray(self) -> Array:
        """The dense Array, on the service."""
        return _apply(self.device, "sparse_to_dense", a=self)

    def scipy(self) -> Any:
        """Download it, as a `scipy.sparse.csr_array`."""
        return self.device._session.using(self._storage.value, RemoteArray.scipy)

    def persist(self, alias: str | None = None, ttl: int | None = None) -> RemoteArray:
        return self.device._session.stored(
            self.T._storage.value, alias, ttl, "sparse_transpose", "a"
        )

    def to_device(self, device: Any, /, *, stream: None = None) -> Any:
        return self.scipy() if device == "cpu" else device.asarray(self)

    def copy(self, order: str = "C") -> Array:
        return self

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Array:
        if np.dtype(dtype) != self.dtype:
            raise as_in_numpy(needs_dense("astype"))
        return self

    def __repr__(self) -> str:
        return f"Array(layout=csr, shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> Any:
        return self.scipy().__reduce__()

    def __neg__(self) -> Any:
        return np.negative(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(map(is_lazy, inputs)):
            return NotImplemented
        if method != "__call__" or options:
            raise as_in_numpy(needs_dense(ufunc.__name__))
        return _operate(self.device, ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim):
            return getattr(self, function.__name__)
        raise as_in_numpy(needs_dense(function.__name__))

    def _on_host(self) -> NoReturn:
        raise TypeError(
            "This is a sparse matrix. Download it with scipy(), or convert it with toarray(), "
            "which is the op sparse_to_dense."
        )

    __copy__, __str__ = copy, __repr__
    __getitem__ = __setitem__ = _refusal("Indexing")

    # All else that an Array does goes through one of these.
    _value = imag = property(_refusal("This operation"))
    _viewed = _write = _component = __bool__ = _refusal("This operation")


def _add_operator(name: str, ufunc: str) -> None:
    def forward(self: SparseArray, other: Any) -> Any:
        return NotImplemented if is_lazy(other) else _operate(self.device, ufunc, self, other)

    def reflected(self: SparseArray, other: Any) -> Any:
        return _operate(self.device, ufunc, other, self)

    for side, method in (("", forward), ("i", forward), ("r", reflected)):
        setattr(SparseArray, f"__{side}{name}__", method)


_UFUNCS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
for _name, _ufunc in (_UFUNCS | {"matmul": "matmul"}).items():
    _add_operator(_name, _ufunc)
