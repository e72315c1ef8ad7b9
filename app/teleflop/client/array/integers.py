"""Arrays of big integers. Like Python's integers they never change, so they have no views."""

from functools import partial
from typing import Any, NoReturn

import numpy as np
from gmpy2 import mpz

from teleflop.arrays import DType
from teleflop.client import _integers
from teleflop.client._encoding import as_fields, exact_integers
from teleflop.client.array.core import Array, Device, asarray, device_of, dtype_of, is_lazy, new
from teleflop.client.array.dispatch import IMPLEMENTATIONS, missing
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.ops import apply, apply_all
from teleflop.client.array.values import CARRIED_BYTES, Value, on_host
from teleflop.errors import TeleflopError


class BigintArray(Array):
    """One big integer, or a batch. Its dtype is `object`, as NumPy's for Python's integers."""

    __slots__ = ()

    @staticmethod
    def _of(data: Any, device: Device) -> Array:
        """From integers on the host. Many of one dtype travel as they are, and are cast."""
        is_dense = isinstance(data, np.ndarray) and data.dtype.kind in "iu" and data.ndim == 1
        if is_dense and data.nbytes > CARRIED_BYTES:
            return BigintArray._cast(asarray(data, device=device))
        try:
            values = exact_integers(data)
        except TeleflopError as error:
            raise as_in_numpy(error) from None
        if values.nbytes + sum(n.bit_length() for n in values.flat) // 8 <= CARRIED_BYTES:
            return new(device, on_host(values))
        value = Value(values.dtype, values.shape)
        value.lease = device._session.store(values)
        return new(device, value)

    @staticmethod
    def _cast(x: Array) -> Array:
        return apply("cast", x=x, dtype=DType.BIGINT)

    @staticmethod
    def _elementwise(name: str, *operands: Any) -> Any:
        device = device_of(operands)
        try:
            return _integers.applied(partial(_run, device), name, *operands)
        except TeleflopError as error:
            raise as_in_numpy(error) from None

    def astype(self, dtype: Any, *_: Any, **options: Any) -> Array:
        if dtype is object or str(dtype) in ("object", DType.BIGINT):
            return self
        return apply("cast", x=self, dtype=dtype_of(dtype))

    def bit_length(self) -> Any:
        """The bits of each magnitude, as int64."""
        return self._elementwise("bit_length", self)

    def isqrt(self) -> Any:
        """As `math.isqrt` of each."""
        return self._elementwise("isqrt", self)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return super().__pow__(exponent)
        return self._elementwise("powmod", self, exponent, modulus)

    def __getitem__(self, key: Any) -> Array:
        """An integer, a slice, a vector of indices or a mask."""
        keys = [each for each in (key if type(key) is tuple else (key,)) if each is not ...]
        if not keys:
            return self
        if len(keys) > self.ndim or keys[0] is None:
            raise IndexError(f"Big integers of shape {self.shape} cannot take the index {key}.")
        if isinstance(key := keys[0], slice):
            start, stop, step = key.indices(len(self))
            if not range(start, stop, step):
                start = stop = 0
            return apply("slice", x=self, start=start, stop=None if stop < 0 else stop, step=step)
        is_empty = isinstance(key, list) and not key
        indices: Any = asarray(key, np.int64 if is_empty else None, device=self.device)
        if indices.dtype == bool:
            if indices.shape != self.shape:
                raise IndexError(f"The mask has the shape {indices.shape}, not {self.shape}.")
            (indices,) = np.nonzero(indices)
        return apply("take", x=self, indices=key if type(key) is int else indices)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError("Big integers cannot be written to. Use np.where or np.concatenate.")

    def __index__(self) -> int:
        return super().__index__() if self.shape else int(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(map(is_lazy, inputs)):
            return NotImplemented
        if method != "__call__" or options:
            raise missing(f"{ufunc.__name__} of big integers, with options or as a method,")
        return self._elementwise(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        run, name = partial(_run, self.device), function.__name__
        if function in (np.sum, np.prod):
            return _integers.reduced(run, name, *args, **options)
        if function is np.where and len(args) == 3:
            return self._elementwise(name, *args)
        if function in (np.concatenate, np.take) and options.keys() <= {"axis"}:
            return (_taken if function is np.take else partial(_joined, run))(*args, **options)
        if function in (np.shape, np.ndim, np.size):
            return super().__array_function__(function, types, args, options)
        raise missing(f"{name} of big integers")

    def __str__(self) -> str:
        return self._text(" ", "")

    def _text(self, separator: str, prefix: str) -> str:
        """Python refuses to print a long integer, and would take quadratic time."""
        with np.printoptions(formatter={"object": lambda n: str(mpz(n))}):
            return super()._text(separator, prefix)


def _joined(run: _integers.Run, arrays: Any, axis: int | None = 0) -> Any:
    return run("concatenate", {"arrays": arrays, "axis": axis or 0})["result"]


def _taken(x: Array, indices: Any, axis: int | None = 0) -> Array:
    return apply("take", x=x, indices=asarray(indices, device=x.device), axis=axis or 0)


def _run(device: Device, op: str, fields: dict[str, Any]) -> dict[str, Array]:
    def operand(x: Any) -> Any:
        """A short integer stays weak, so that the planner sees its value."""
        is_long = type(x) is int and x.bit_length() > 8 * CARRIED_BYTES
        is_exact = is_long or isinstance(x, list | tuple | range | mpz)
        return asarray(x, DType.BIGINT, device=device) if is_exact else x

    return apply_all(op, device=device, **as_fields(op, fields, operand))


IMPLEMENTATIONS[DType.BIGINT] = BigintArray
