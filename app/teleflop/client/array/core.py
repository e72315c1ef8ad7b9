"""The Array, and the few functions that all the others are written with."""

import math
import operator
import os
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from teleflop.arrays import DType, Shape
from teleflop.client._encoding import as_array
from teleflop.client._http import Http
from teleflop.client._remote_array import RemoteArray
from teleflop.client._scipy import is_sparse
from teleflop.client._sparse_operators import needs_dense
from teleflop.client._stacks import is_files
from teleflop.client.array import indexing, views
from teleflop.client.array.dispatch import IMPLEMENTATIONS, missing
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.exports import Exports
from teleflop.client.array.leases import Lease
from teleflop.client.array.methods import Methods
from teleflop.client.array.session import Session, Storage
from teleflop.client.array.ufuncs import WEAK, applied
from teleflop.client.array.values import Dtype, Value, cast, on_host
from teleflop.errors import TeleflopError
from teleflop.ops.arrays.functions import FUNCTIONS

_ALIASES = {"conjugate": "conj", "psi": "digamma"}


class Device:
    """The part of a Client that Arrays know. Clients of one service and API key share Arrays."""

    _sessions: ClassVar[weakref.WeakValueDictionary[Any, Session]] = weakref.WeakValueDictionary()
    _latest = threading.local()

    _http: Http

    @cached_property
    def _session(self) -> Session:
        """It has connections of its own, since Arrays outlast the `close` of a client."""
        http = Http(*self._http.settings)
        http.client, http.is_unpickled = self._http.client, self._http.is_unpickled
        return self._sessions.setdefault(http.settings[:2], Session(http))

    def asarray(self, data: Any, dtype: Any = None) -> "Array":
        """An Array of NumPy's or pandas's values, a list, a handle or ref, a Path or DLPack.

        A sparse matrix stays sparse. `dtype` may be "bigint".
        """
        return IMPLEMENTATIONS["any array"](data, dtype, self)  # type: ignore[no-any-return]

    @contextmanager
    def no_downloads(self) -> Iterator[None]:
        """Within this, `np.asarray` of an Array raises, so no library can work at home unseen."""
        self._session.refusals += 1
        try:
            yield
        finally:
            self._session.refusals -= 1


def _reset_after_fork() -> None:
    for session in Device._sessions.values():
        session.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def latest_device() -> Device | None:
    """That of the Array whose namespace this thread asked for last."""
    return getattr(Device._latest, "device", lambda: None)()


def _operator(name: str) -> tuple[Any, Any, Any]:
    """The operator, its reflection and its in-place form."""

    def forward(self: "Array", other: Any) -> Any:
        if _is_operand(other):
            return elementwise(name, self, other)
        return with_sparse(self, other, (self, other))

    def reflected(self: "Array", other: Any) -> Any:
        if _is_operand(other):
            return elementwise(name, other, self)
        return with_sparse(self, other, (other, self))

    def with_sparse(self: "Array", other: Any, operands: tuple[Any, Any]) -> Any:
        if not is_sparse(other) or is_lazy(other):
            return NotImplemented
        return IMPLEMENTATIONS["sparse operator"](self.device, name, *operands)

    def in_place(self: "Array", other: Any) -> Any:
        result = forward(self, other)
        is_rebound = result is NotImplemented or self._storage.is_scalar or self._dtype.hasobject
        return result if is_rebound else into(self, result)

    return forward, reflected, in_place


def _unary(name: str) -> Any:
    return lambda self: elementwise(name, self)


class Array(Exports, Methods):
    """An array on the service, with NumPy's operators, methods and functions.

    Nothing is computed until a value is needed, and results stay on the card. `Client.asarray`
    makes one.
    """

    __slots__ = ()

    device: Device
    layout = "dense"

    def to_device(self, device: Any, /, *, stream: None = None) -> Any:
        """To another service, or with "cpu" to NumPy."""
        return self.numpy() if device == "cpu" else asarray(self, device=device)

    def copy(self, order: str = "C") -> "Array":
        return self._holding(self._value)

    def astype(
        self,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> "Array":
        if _names_bigint(dtype):
            return _big_integers()._cast(self)  # type: ignore[no-any-return]
        dtype = dtype_of(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"Cannot cast {self.dtype} to {dtype} by the rule {casting!r}.")
        if self.dtype.kind == "c" and dtype.kind not in "cb":
            message = "Casting complex values to real discards the imaginary part"
            warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
        is_same = dtype == self.dtype and not copy
        return self if is_same else self._holding(cast(self._value, dtype))

    @property
    def real(self) -> "Array":
        return self._component("real") if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> "Array":
        if self.dtype.kind == "c":
            return self._component("imag")
        return full((), 0, self.dtype, self.device)._viewed(views.broadcasting((), self.shape))

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("A real array has no imaginary part to set.")
        self.imag[...] = value

    __add__, __radd__, __iadd__ = _operator("add")
    __sub__, __rsub__, __isub__ = _operator("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator("floor_divide")
    __mod__, __rmod__, __imod__ = _operator("remainder")
    __pow__, __rpow__, __ipow__ = _operator("power")
    __and__, __rand__, __iand__ = _operator("bitwise_and")
    __or__, __ror__, __ior__ = _operator("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operator("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operator("left_shift")
    __rshift__, __rrshift__, __irshift__ = _operator("right_shift")
    __matmul__, __rmatmul__, __imatmul__ = _operator("matmul")
    __divmod__, __rdivmod__ = _operator("divmod")[:2]
    __lt__, __gt__ = _operator("less")[:2]
    __le__, __ge__ = _operator("less_equal")[:2]
    __eq__, __ne__ = _operator("equal")[0], _operator("not_equal")[0]
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> "Array":
        return self.copy()

    def __hash__(self) -> int:
        if not self._storage.is_scalar:
            raise TypeError("unhashable type: an Array, unless it is an element or a reduction")
        return hash(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __getitem__(self, key: Any) -> "Array":
        if not (found := indexing.basic(self._shape, key)):
            return IMPLEMENTATIONS[operator.getitem](self, key)  # type: ignore[no-any-return]
        view = self._viewed(found[0])
        return view._as_scalar() if found[1] else view

    def __setitem__(self, key: Any, value: Any) -> None:
        if not (found := indexing.basic(self._shape, key)):
            IMPLEMENTATIONS[operator.setitem](self, key, value)
            return
        chain = views.extended(self._chain, found[0])
        is_array = type(value) is Array
        if not (is_array and value._storage is self._storage and value._chain == chain):
            self._write(chain, fitted(self._operand(value), found[0].shape))

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        namespace = import_module("teleflop.array_api")
        if api_version and not "2021.12" <= api_version <= namespace.__array_api_version__:
            raise ValueError(f"There is no version {api_version} of the array API here.")
        Device._latest.device = weakref.ref(self.device)  # for what a library makes without one
        return namespace

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return IMPLEMENTATIONS["__array_function__"](self.device, function, args, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(map(is_lazy, inputs)):
            return NotImplemented
        return IMPLEMENTATIONS["__array_ufunc__"](self.device, ufunc, method, inputs, options)

    def _holding(self, value: Value) -> "Array":
        """A new array, which is a scalar if this is."""
        array = new(self.device, value)
        array._storage.is_scalar = self._storage.is_scalar
        return array

    def _component(self, name: str) -> "Array":
        chain, dtype = (*self._chain, views.Component(name)), np.finfo(self.dtype).dtype
        return Array(self.device, self._storage, chain, dtype, self.shape)

    def _operand(self, value: Any) -> Value:
        """What is to be written, in this dtype."""
        if type(value) is Array:
            return cast(asarray(value, device=self.device)._value, self.dtype)
        return asarray(value, self.dtype, device=self.device)._value


def new(device: Device, value: Value) -> Array:
    array = holder(device, storage := Storage(value))
    if value.step:
        device._session.changed(storage)
    return array


def holder(device: Device, storage: Storage) -> Array:
    """The array that is all of a storage."""
    value = storage.value
    kind: type[Array] = _big_integers() if value.dtype.hasobject else Array
    return kind(device, storage, (), value.dtype, value.shape)


def _big_integers() -> Any:
    """The subclass in integers.py."""
    return IMPLEMENTATIONS[DType.BIGINT]


def _names_bigint(dtype: Any) -> bool:
    return isinstance(dtype, str) and dtype == DType.BIGINT


def _is_bigint(x: Any) -> bool:
    return isinstance(x, Array | RemoteArray) and str(x.dtype) in ("object", DType.BIGINT)


def dtype_of(dtype: Any) -> Dtype:
    """Raises TypeError for one that the service does not have."""
    try:
        return DType.of(np.dtype(dtype)).numpy
    except TeleflopError as error:
        raise as_in_numpy(error) from None


def asarray(data: Any, dtype: Any = None, *, device: Device) -> Array:
    """`data` itself, if it is such an Array already."""
    session = device._session
    is_dense = type(data) is Array or _is_bigint(data)
    if is_dense and isinstance(data, Array) and data.device._session is session:
        return data if dtype is None else data.astype(dtype, copy=False)
    if isinstance(data, list | tuple) and holds_array(data):
        return np.stack([asarray(each, dtype, device=device) for each in data])  # type: ignore[return-value]
    if isinstance(data, RemoteArray) or is_files(data):
        data = Lease(data, None, None) if isinstance(data, RemoteArray) else session.store(data)
    if type(data) is not np.ndarray and is_sparse(data.array if type(data) is Lease else data):
        raise as_in_numpy(needs_dense("This operation"))
    if type(data) is Lease:
        value = Value(DType(data.array.dtype).numpy, data.array.shape)
        value.lease = data
        return asarray(_mutable(new(device, value)), dtype, device=device)
    if isinstance(data, Array):
        dtype = DType.BIGINT if dtype is None and _is_bigint(data) else dtype
        data = data.numpy()
    elif isinstance(data, np.ndarray) and np.any(getattr(data, "mask", False)):
        raise TypeError("An Array has no mask. Fill it in first, as with a.filled(np.nan).")
    elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        data = np.from_dlpack(data)
    elif hasattr(data, "to_numpy") and dtype is None:  # pandas, whose columns may differ
        data = as_array(data)
        data = data.tolist() if data.dtype == object else data
    if _names_bigint(dtype):
        return _big_integers()._of(data, device)  # type: ignore[no-any-return]
    array = np.asarray(data, dtype)
    if array.dtype.hasobject and all(isinstance(item, Integral) for item in array.flat):
        return asarray(array, DType.BIGINT, device=device)
    return _mutable(new(device, session.upload(np.asarray(array, dtype_of(array.dtype)))))


def arrays(*operands: Any, device: Device | None = None) -> tuple[Array, ...]:
    """On the device of the first Array among them."""
    device = device or device_of(operands)
    return tuple(asarray(each, device=device) for each in operands)


def device_of(operands: Any) -> Device:
    """That of the first Array in a nest of lists and tuples."""
    pending = [operands]
    while pending:
        if isinstance(each := pending.pop(), Array):
            return each.device
        if isinstance(each, list | tuple):
            pending += reversed(each)
    raise TypeError("None of the arguments is a teleflop.Array.")


def full(shape: Any, value: Any, dtype: Any, device: Device) -> Array:
    """`value` may be any array that broadcasts. Nothing of that size is sent."""
    lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    if any(n < 0 for n in lengths):
        raise ValueError("negative dimensions are not allowed")
    filler = asarray(value, dtype, device=device)._value
    if filler.host is not None and math.prod(lengths) * filler.dtype.itemsize <= 256:
        return _mutable(new(device, on_host(np.broadcast_to(filler.host, lengths).copy())))
    return _mutable(new(device, views.stretched(filler, lengths)))


def elementwise(name: str, *operands: Any) -> Any:
    """A ufunc, by its name. At least one operand is an Array."""
    for x in operands:
        if type(x) is not Array and type(x) not in WEAK and _is_bigint(x):
            return _big_integers()._elementwise(name, *operands)
    if composed := IMPLEMENTATIONS.get(name):
        return composed(*operands)
    return from_table(_ALIASES.get(name, name), *operands)


def from_table(name: str, *operands: Any) -> Array:
    """A function of ops/arrays/functions.py, even where a ufunc is registered under its name."""
    if name not in FUNCTIONS:
        raise missing(name)
    first = operands[0]
    device = first.device if type(first) is Array else device_of(operands)
    values = []
    for x in operands:
        if type(x) is Array and x.device is device:
            values.append(x._value)
        else:
            values.append(x if type(x) in WEAK else shared(x, device)._value)
    return new(device, applied(name, *values))


def into(out: Any, result: Any, casting: Any = "same_kind") -> Any:
    """Write a result to an `out` argument, if there is one."""
    if out is None:
        return result
    if type(out) is not Array:
        raise TypeError(
            "A result on the service cannot be written into a NumPy array. Write x = x + y for "
            "x += y, or make x an Array."
        )
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"Cannot cast {result.dtype} to {out.dtype} by the rule {casting!r}.")
    if result.shape != out.shape:
        views.broadcasting(result.shape, out.shape)  # which raises if it does not fit
    out._write(out._chain, cast(result._value, out.dtype))
    return out


def compute(*arrays: Array) -> None:
    """Evaluate these Arrays now, in one job. Their values stay on the card."""
    for session in {x.device._session for x in arrays}:
        session.compute([x._storage.value for x in arrays if x.device._session is session])


def shared(x: Any, device: Device) -> Array:
    if isinstance(x, Array):
        require_same_service(x, device)
    return asarray(x, device=device)


def require_same_service(x: Array, device: Device) -> None:
    if x.device._session is not device._session:
        raise ValueError(f"The arrays are on {device} and {x.device}. Move one with to_device.")


def _mutable(array: Array) -> Array:
    array._storage.is_scalar = False
    return array


def holds_array(nest: Any) -> bool:
    kinds = set(map(type, nest))
    inner = (each for each in nest if isinstance(each, list | tuple))
    return Array in kinds or (not kinds.isdisjoint((list, tuple)) and any(map(holds_array, inner)))


def _is_operand(other: Any) -> bool:
    kind = type(other)
    if kind is Array or kind in WEAK or kind in (list, tuple, np.ndarray):
        return True
    is_dense = hasattr(other, "__array__") and not (is_sparse(other) or is_lazy(other))
    return is_dense or isinstance(other, Integral)


def is_lazy(other: Any) -> bool:
    """Whether it is a pipeline's array. An operator is left to it, to become a step there."""
    return hasattr(other, "_pipeline")


def fitted(part: Value, shape: Shape) -> Value:
    """Without leading axes of length 1 that `shape` lacks. It must broadcast to that."""
    if part.shape != shape and part.shape:
        extra = max(0, len(part.shape) - len(shape))
        if all(n == 1 for n in part.shape[:extra]):
            part = views.Reshaped(part.shape[extra:]).get(part)
        views.broadcasting(part.shape, shape)
    return part
