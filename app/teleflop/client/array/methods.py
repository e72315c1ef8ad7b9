"""The methods of NumPy's arrays that are other spellings of its functions."""

from typing import Any, Self

import numpy as np

from teleflop.client.array.dispatch import missing
from teleflop.client.array.flat import Flat


class Methods:
    __slots__ = ()

    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    flat = property(Flat, lambda self, value: Flat(self).__setitem__(slice(None), value))

    def reshape(self, *shape: Any, **options: Any) -> Self:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)  # type: ignore[call-overload, no-any-return]

    def transpose(self, *axes: Any) -> Self:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[call-overload, no-any-return]

    def flatten(self: Any, order: Any = "C") -> Any:
        return np.ravel(self, order).copy()

    def fill(self: Any, value: Any) -> None:
        self[...] = value

    def sort(self: Any, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, *args, **options)

    def partition(self: Any, *args: Any, **options: Any) -> None:
        self[...] = np.partition(self, *args, **options)

    def view(self: Any, dtype: Any = None) -> Any:
        if dtype is not None and dtype != self.dtype:
            raise missing("A view in another dtype")
        return self[...]

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return np.clip(self, min, max, out)

    def conjugate(self: Any) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def compress(self: Any, condition: Any, axis: int | None = None) -> Any:
        return np.compress(condition, self, axis)


def _method(function: Any) -> Any:
    """NumPy's function of the same name, as a method."""
    return lambda self, *args, **options: function(self, *args, **options)


_METHODS = """
    all any argmax argmin argpartition argsort choose cumprod cumsum diagonal dot
    max mean min nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take
    trace var
"""
for _name in _METHODS.split():
    setattr(Methods, _name, _method(getattr(np, _name)))
