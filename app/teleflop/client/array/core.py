"""The Array, and the few functions that all the others are written with."""

import math
import operator
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import INLINE_BYTES, MAX_AXES, DType, Shape, Spec
from teleflop.client._encoding import as_array, as_fields, plain
from teleflop.client._handles import RemoteArray
from teleflop.client._http import Http
from teleflop.client._inference import output_specs
from teleflop.client.array import indexing, views
from teleflop.client.array.dispatch import CREATORS, IMPLEMENTATIONS, key_of, missing
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.flat import Flat
from teleflop.client.array.leases import Lease
from teleflop.client.array.session import Session, Storage
from teleflop.client.array.ufuncs import WEAK, applied
from teleflop.client.array.values import Dtype, Step, Value, cast, on_host
from teleflop.errors import TeleflopError, TeleflopWarning
from teleflop.ops.arrays.functions import FUNCTIONS

_QUIET_BYTES = 16 * 2**20
_CPU = (1, 0)  # DLPack's device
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
        http.client = self._http.client
        return self._sessions.setdefault(http.settings[:2], Session(http))

    def asarray(self, data: Any, dtype: Any = None) -> "Array":
        """An Array of NumPy's or pandas's values, a list, a handle, a Path or a DLPack tensor."""
        return asarray(data, dtype, device=self)

    @contextmanager
    def no_downloads(self) -> Iterator[None]:
        """Within this, `np.asarray` of an Array raises, so no library can work at home unseen."""
        self._session.refusals += 1
        try:
            yield
        finally:
            self._session.refusals -= 1


def latest_device() -> Device | None:
    """That of the Array whose namespace this thread asked for last."""
    return getattr(Device._latest, "device", lambda: None)()


def _operator(name: str) -> tuple[Any, Any, Any]:
    """The operator, its reflection and its in-place form."""

    def forward(self: "Array", other: Any) -> Any:
        return elementwise(name, self, other) if _is_operand(other) else NotImplemented

    def reflected(self: "Array", other: Any) -> Any:
        return elementwise(name, other, self) if _is_operand(other) else NotImplemented

    def in_place(self: "Array", other: Any) -> Any:
        result = forward(self, other)
        is_rebound = result is NotImplemented or self._storage.is_scalar
        return result if is_rebound else into(self, result)

    return forward, reflected, in_place


def _unary(name: str) -> Any:
    return lambda self: elementwise(name, self)


def _method(function: Any) -> Any:
    """NumPy's function of the same name, as a method."""
    return lambda self, *args, **options: function(self, *args, **options)


def _conversion(convert: Callable[[Any], Any]) -> Any:
    def converted(self: "Array") -> Any:
        if self.size != 1:
            raise TypeError(f"Only an array of one element is a number, and this has {self.size}.")
        return convert(self._on_host().reshape(())[()].item())

    return converted


class Array:
    """An array on the service, with NumPy's operators, methods and functions.

    Nothing is computed until a value is needed, and results stay on the card. `Client.asarray`
    makes one.
    """

    __slots__ = ("__weakref__", "_chain", "_read", "_storage", "device", "dtype", "shape")

    def __init__(
        self, device: Device, storage: Storage, chain: views.Chain, dtype: Dtype, shape: Shape
    ) -> None:
        self.device, self._storage, self._chain = device, storage, chain
        self.dtype, self.shape = dtype, shape
        self._read: tuple[weakref.ref[Value], Value] | None = None

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.dtype.itemsize)
    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    flat = property(Flat, lambda self, value: Flat(self).__setitem__(slice(None), value))

    def numpy(self) -> NDArray[Any]:
        """Download the values."""
        values = self._on_host()
        return values if values.nbytes > INLINE_BYTES and values.flags.owndata else values.copy()

    def persist(self, *, ttl: int | None = None) -> RemoteArray:
        """Store the values as they are now, and give their handle."""
        return self.device._session.persist(self._value, ttl)

    def item(self, *index: Any) -> Any:
        one = self.reshape(-1)[index] if len(index) == 1 else self[index] if index else self
        if one.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return one._on_host().item()

    def tolist(self) -> Any:
        return self._on_host().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return self._on_host().tobytes(order)

    def to_device(self, device: Any, /, *, stream: None = None) -> Any:
        """To another service, or with "cpu" to NumPy."""
        return self.numpy() if device == "cpu" else asarray(self, device=device)

    def copy(self, order: str = "C") -> "Array":
        return _mutable(new(self.device, self._value))

    def astype(
        self, dtype: Any, *, casting: Any = "unsafe", copy: bool = True, **_: Any
    ) -> "Array":
        dtype = dtype_of(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"Cannot cast {self.dtype} to {dtype} by the rule {casting!r}.")
        if self.dtype.kind == "c" and dtype.kind not in "cb":
            message = "Casting complex values to real discards the imaginary part"
            warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
        is_same = dtype == self.dtype and not copy
        return self if is_same else new(self.device, cast(self._value, dtype))

    def reshape(self, *shape: Any, **options: Any) -> "Array":
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)  # type: ignore[return-value]

    def transpose(self, *axes: Any) -> "Array":
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[return-value]

    def flatten(self, order: Any = "C") -> "Array":
        return np.ravel(self, order).copy()  # type: ignore[return-value]

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, *args, **options)

    def partition(self, *args: Any, **options: Any) -> None:
        self[...] = np.partition(self, *args, **options)

    def view(self, dtype: Any = None) -> "Array":
        if dtype is not None and dtype != self.dtype:
            raise missing("A view in another dtype")
        return self[...]

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, **options)

    def compress(self, condition: Any, axis: int | None = None) -> Any:
        return np.compress(condition, self, axis)

    @property
    def real(self) -> "Array":
        return self._component("real") if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> "Array":
        is_complex = self.dtype.kind == "c"
        return (
            self._component("imag") if is_complex else full(self.shape, 0, self.dtype, self.device)
        )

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
    __hash__ = None  # type: ignore[assignment]
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __int__, __float__, __complex__ = map(_conversion, (int, float, complex))
    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> "Array":
        return self.copy()

    def __reduce__(self) -> Any:
        """It is pickled as NumPy's array."""
        return self.numpy().__reduce__()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"The truth value of an array of {self.size} elements is ambiguous. "
                "Use a.any() or a.all()."
            )
        return bool(self._on_host())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("Only an integer array of shape () is an index.")
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item()) if digits is None else np.round(self, digits)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __str__(self) -> str:
        return self._text(" ", "")

    def __repr__(self) -> str:
        shape = f"shape={self.shape}, " * (not 0 < self.size <= np.get_printoptions()["threshold"])
        return f"Array({self._text(', ', 'Array(')}, {shape}dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return format(self.item() if spec and not self.shape else str(self), spec)

    def __getitem__(self, key: Any) -> "Array":
        if found := indexing.basic(self.shape, key) or indexing.basic(self.shape, key := _key(key)):
            view = self._viewed(found[0])
            if found[1]:  # A scalar keeps its value, whatever is written to the array later.
                view._storage = Storage(self._storage.value)
                view._storage.is_scalar = True
                self.device._session.changed(view._storage)
            return view
        view, picks = self._picks(key)
        return new(self.device, picks.gathered(view._value))

    def __setitem__(self, key: Any, value: Any) -> None:
        if found := indexing.basic(self.shape, key) or indexing.basic(self.shape, key := _key(key)):
            chain = views.extended(self._chain, found[0])
            is_array = type(value) is Array
            if not (is_array and value._storage is self._storage and value._chain == chain):
                self._write(chain, _fitted(self._operand(value), found[0].shape))
            return
        part = self._operand(value)
        if len(key) == 1 and _is_mask(key[0]) and math.prod(part.shape) == 1:
            mask = self._mask(key[0], 0)
            mask = mask.reshape(mask.shape + (1,) * (self.ndim - mask.ndim))
            self._write(self._chain, applied("where", mask._value, _fitted(part, ()), self._value))
        else:
            self._scatter(key, value, "set")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("The values are on the service, so they cannot be had without a copy.")
        self._note_download(allowed=not self.shape)
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False:
            raise BufferError("The values are on the service, and cannot be had without a copy.")
        self._note_download(allowed=self.nbytes <= INLINE_BYTES)
        return self.numpy().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU  # which is where an export arrives

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        namespace = import_module("teleflop.array_api")
        if api_version and not "2021.12" <= api_version <= namespace.__array_api_version__:
            raise ValueError(f"There is no version {api_version} of the array API here.")
        Device._latest.device = weakref.ref(self.device)  # for what a library makes without one
        return namespace

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in IMPLEMENTATIONS:
            raise missing(f"{function.__module__}.{function.__name__}")
        if function in CREATORS:
            options["device"] = self.device
        out = options.pop("out", None)
        return into(out, IMPLEMENTATIONS[function](*args, **options), "unsafe")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        key, outs = key_of(ufunc, method), options.pop("out", None)
        casting = options.pop("casting", "same_kind")
        if method != "__call__" or ufunc.signature:
            if key not in IMPLEMENTATIONS:
                raise missing(f"{ufunc.__name__}.{method}".removesuffix(".__call__"))
            return into(outs and outs[0], IMPLEMENTATIONS[key](*inputs, **options), casting)
        dtype, where = options.pop("dtype", None), options.pop("where", True)
        if options.keys() - {"order", "subok"}:
            raise missing(f"{ufunc.__name__} with {', '.join(options)}")
        if dtype is not None and np.dtype(dtype) != bool:
            inputs = tuple(
                x.astype(dtype, casting=casting) for x in arrays(*inputs, device=self.device)
            )
        inputs = tuple(x if type(x) in WEAK else asarray(x, device=self.device) for x in inputs)
        inputs = inputs if Array in map(type, inputs) else arrays(*inputs, device=self.device)
        results = elementwise(ufunc.__name__, *inputs)
        if not outs:
            return results
        for out, result in zip(outs, results if ufunc.nout > 1 else [results], strict=True):
            into(
                out, result if where is True else elementwise("where", where, result, out), casting
            )
        return outs if ufunc.nout > 1 else outs[0]

    @property
    def _value(self) -> Value:
        base = value = self._storage.value
        if not self._chain:
            return base
        if self._read and self._read[0]() is base:
            return self._read[1]
        for link in self._chain:
            value = link.get(value)
        self._read = weakref.ref(base), value
        return value

    def _on_host(self) -> NDArray[Any]:
        """A small base comes whole, so that a look at each of its elements is not a job."""
        base, session = self._storage.value, self.device._session
        if base.nbytes > INLINE_BYTES:
            return session.download(self._value)
        values: NDArray[Any] = session.download(base)
        for link in self._chain:
            values = link.on_host(values)
        return values

    def _note_download(self, *, allowed: bool) -> None:
        what = f"An array of {self.nbytes:,} bytes is being downloaded, to be worked on here."
        if self.device._session.refusals and not allowed:
            raise RuntimeError(f"{what} That is refused within no_downloads().")
        if self.nbytes > _QUIET_BYTES:
            warning = TeleflopWarning(f"{what} If you mean that, call x.numpy().", "download")
            warnings.warn(warning, stacklevel=3)

    def _text(self, separator: str, prefix: str) -> str:
        """Of a large array, only the edges that NumPy shows come down."""
        options, shown = np.get_printoptions(), self
        edge, is_long = options["edgeitems"], self.size > options["threshold"]
        for axis, n in enumerate(self.shape):
            if is_long and n > 2 * edge + 1:
                shown = shown[(slice(None),) * axis + (np.r_[: edge + 1, n - edge : n],)]
        limit = {"threshold": 0} if is_long else {}
        return np.array2string(shown._on_host(), separator=separator, prefix=prefix, **limit)  # type: ignore[arg-type]

    def _viewed(self, link: views.Strided | views.Reshaped) -> "Array":
        if len(link.shape) > MAX_AXES:
            raise ValueError(f"An array has at most {MAX_AXES} axes.")
        chain = views.extended(self._chain, link)
        return Array(self.device, self._storage, chain, self.dtype, link.shape)

    def _component(self, name: str) -> "Array":
        chain, dtype = (*self._chain, views.Component(name)), np.finfo(self.dtype).dtype
        return Array(self.device, self._storage, chain, dtype, self.shape)

    def _operand(self, value: Any) -> Value:
        """What is to be written, in this dtype."""
        if type(value) is Array:
            return cast(asarray(value, device=self.device)._value, self.dtype)
        return asarray(value, self.dtype, device=self.device)._value

    def _write(self, chain: views.Chain, part: Value) -> None:
        storage = self._storage
        storage.value = views.written(storage.value, chain, part)
        self.device._session.changed(storage)

    def _scatter(self, key: Any, value: Any, mode: str) -> None:
        """`mode` is that of the op. The key must have an array."""
        view, picks = self._picks(_key(key))
        part = self._operand(value)
        part = _fitted(part, picks.shape) if len(part.shape) > len(picks.shape) else part
        self._write(view._chain, picks.scattered(view._value, part, mode))

    def _picks(self, key: tuple[Any, ...]) -> tuple["Array", indexing.Picks]:
        source, items = self, list[Any]()
        spans = [np.ndim(k) if _is_mask(k) else k is not None and k is not ... for k in key]
        axis = 0
        for each, span in zip(key, spans, strict=True):
            if _is_mask(each) and not span:  # It picks from a new axis of length 1.
                source, span = source[(slice(None),) * axis + (None,)], 1
                items.append(on_host(np.zeros(int(bool(each)), np.int64)))
            elif _is_mask(each):
                items += [index._value for index in source._nonzero(each, axis)]
            elif type(each) in (int, np.ndarray, Array):
                items.append(asarray(each, device=self.device)._value)
            else:
                items.append(each)
            axis += self.ndim - sum(spans) if each is ... else span
        picks = indexing.advanced(source.shape, items)
        return source._viewed(picks.view), picks

    def _mask(self, mask: Any, axis: int) -> "Array":
        if mask.shape != (own := self.shape[axis : axis + mask.ndim]):
            raise IndexError(f"A boolean index of shape {mask.shape} does not match axes of {own}.")
        return asarray(mask, device=self.device)

    def _nonzero(self, mask: Any, axis: int) -> Sequence["Array"]:
        if not mask.size and mask.ndim <= self.ndim - axis:  # As in NumPy, any empty mask fits.
            return arrays(*np.nonzero(np.empty(mask.shape, bool)), device=self.device)
        return nonzero(self._mask(mask, axis))


_METHODS = """
    all any argmax argmin argpartition argsort choose conj conjugate cumprod cumsum diagonal dot
    max mean min nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take
    trace var
"""
for _name in _METHODS.split():
    setattr(Array, _name, _method(getattr(np, _name)))


def new(device: Device, value: Value) -> Array:
    storage = Storage(value)
    array = Array(device, storage, (), value.dtype, value.shape)
    if value.step:
        device._session.changed(storage)
    return array


def dtype_of(dtype: Any) -> Dtype:
    """Raises TypeError for one that the service does not have."""
    try:
        return DType.of(np.dtype(dtype)).numpy
    except TeleflopError as error:
        raise as_in_numpy(error) from None


def asarray(data: Any, dtype: Any = None, *, device: Device) -> Array:
    """`data` itself, if it is such an Array already."""
    session = device._session
    if type(data) is Array and data.device._session is session:
        return data if dtype is None else data.astype(dtype, copy=False)
    if isinstance(data, list | tuple) and _holds_array(data):
        return np.stack([asarray(each, dtype, device=device) for each in data])  # type: ignore[return-value]
    if isinstance(data, os.PathLike | RemoteArray):
        lease = Lease(data, None, None) if isinstance(data, RemoteArray) else session.store(data)
        if lease.array.dtype == DType.BIGINT:
            raise TypeError("An Array has no big integers. Use a pipeline, or cast them first.")
        value = Value(np.dtype(lease.array.dtype), lease.array.shape)
        value.lease = lease
        return asarray(_mutable(new(device, value)), dtype, device=device)
    if type(data) is Array:
        data = data.numpy()
    elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        data = np.from_dlpack(data)
    elif hasattr(data, "to_numpy") and dtype is None:  # pandas, whose columns may differ
        data = as_array(data)
        data = data.tolist() if data.dtype == object else data
    array = np.asarray(data, dtype)
    return _mutable(new(device, session.upload(np.asarray(array, dtype_of(array.dtype)))))


def arrays(*operands: Any, device: Device | None = None) -> tuple[Array, ...]:
    """On the device of the first Array among them."""
    device = device or device_of(operands)
    return tuple(asarray(each, device=device) for each in operands)


def device_of(operands: Any) -> Device:
    """That of the first Array in a nest of lists and tuples."""
    pending = [operands]
    while pending:
        if type(each := pending.pop()) is Array:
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
            values.append(x if type(x) in WEAK else _shared(x, device)._value)
    return new(device, applied(name, *values))


def apply(op: str, /, **fields: Any) -> Array:
    """The `result` of an op. Its operands are Arrays, or Python's numbers, which stay weak."""
    return apply_all(op, **fields)["result"]


def apply_all(op: str, /, *, device: Device | None = None, **fields: Any) -> dict[str, Array]:
    """`device` is for an op without an Array among its operands."""
    members = [list(v.values()) if isinstance(v, Mapping) else v for v in fields.values()]
    device, specs, inputs = device or device_of(members), dict[str, Spec](), list[Value]()

    def described(x: Any) -> Any:
        if type(x) in WEAK:
            return plain(x)
        inputs.append(value := _shared(x, device)._value)
        specs[ref := f"arr_{len(specs)}"] = Spec(DType.of(value.dtype), value.shape)
        return ref

    try:
        outputs = output_specs(op, as_fields(op, fields, described), specs)
    except TeleflopError as error:
        raise as_in_numpy(error) from None
    given = iter(inputs)
    body = as_fields(op, fields, lambda x: plain(x) if type(x) in WEAK else next(given))
    step = Step(op, body, tuple(inputs))
    made = {name: Value(spec.dtype.numpy, spec.shape, step, name) for name, spec in outputs.items()}
    storages = {name: Storage(value) for name, value in made.items()}
    device._session.changed(*storages.values())
    return {
        k: Array(device, each, (), made[k].dtype, made[k].shape) for k, each in storages.items()
    }


def nonzero(x: Array) -> tuple[Array, ...]:
    """It computes how many there are."""
    if x._storage.value.is_carried:
        return arrays(*np.nonzero(x._on_host()), device=x.device)
    mask = x if x.dtype == bool else x != 0
    rest = apply("nonzero", x=mask, count=int(apply("sum", x=mask)))
    indices = []
    for n in x.shape[:0:-1]:
        rest, index = rest // max(n, 1), rest % max(n, 1)
        indices.append(index)
    return rest, *indices[::-1]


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


def _shared(x: Any, device: Device) -> Array:
    if type(x) is Array and x.device._session is not device._session:
        raise ValueError(f"The arrays are on {device} and {x.device}. Move one with to_device.")
    return asarray(x, device=device)


def _mutable(array: Array) -> Array:
    array._storage.is_scalar = False
    return array


def _holds_array(nest: Any) -> bool:
    kinds = set(map(type, nest))
    inner = (each for each in nest if isinstance(each, list | tuple))
    return Array in kinds or (not kinds.isdisjoint((list, tuple)) and any(map(_holds_array, inner)))


def _is_operand(other: Any) -> bool:
    kind = type(other)
    return kind is Array or kind in WEAK or kind in (list, tuple) or hasattr(other, "__array__")


def _is_mask(item: Any) -> bool:
    return type(item) in (np.ndarray, Array) and item.dtype == bool


def _key(key: Any) -> tuple[Any, ...]:
    """With ints, slices, None, the ellipsis, and arrays of integers or bools."""
    return tuple(map(_item, key if isinstance(key, tuple) else (key,)))


def _item(item: Any) -> Any:
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, list | tuple) and _holds_array(item):
        item = asarray(item, device=device_of(item))
    if type(item) is not Array:
        is_empty = isinstance(item, list | tuple | range) and not np.size(item)
        item = np.asarray(item, np.int64 if is_empty else None)
    if item.dtype.kind not in "biu":
        raise IndexError("Only integers, slices, ..., None and arrays of integers or bools index.")
    is_known = type(item) is not Array or item._storage.value.host is not None
    return int(item) if is_known and not item.shape and item.dtype != bool else item


def _fitted(part: Value, shape: Shape) -> Value:
    """Without leading axes of length 1 that `shape` lacks. It must broadcast to that."""
    if part.shape != shape and part.shape:
        extra = max(0, len(part.shape) - len(shape))
        if all(n == 1 for n in part.shape[:extra]):
            part = views.Reshaped(part.shape[extra:]).get(part)
        views.broadcasting(part.shape, shape)
    return part
