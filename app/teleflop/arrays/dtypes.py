"""The element types."""

from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from teleflop.errors import UnsupportedDtype


class DType(StrEnum):
    """The type of an array's elements."""

    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    BOOL = "bool"
    BIGINT = "bigint"

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> "DType":
        """The DType of a NumPy dtype of either byte order."""
        try:
            return _BY_KIND_AND_SIZE[dtype.kind, dtype.itemsize]
        except KeyError:
            raise UnsupportedDtype(
                f"The dtype {dtype} is not supported. Convert it to one of: {', '.join(cls)}."
            ) from None

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy dtype. Big integers are objects."""
        return np.dtype(object if self is DType.BIGINT else self.value)

    @cached_property
    def is_complex(self) -> bool:
        return self.numpy.kind == "c"

    @cached_property
    def is_inexact(self) -> bool:
        """Whether this is a real or a complex floating-point type."""
        return self.numpy.kind in "fc"

    @property
    def real(self) -> "DType":
        """The type of the real part."""
        return _REAL.get(self, self)

    @property
    def complex(self) -> "DType":
        """The narrowest complex type that holds this floating-point type."""
        return DType.COMPLEX128 if self.real is DType.FLOAT64 else DType.COMPLEX64


_BY_KIND_AND_SIZE = {
    (dtype.numpy.kind, dtype.numpy.itemsize): dtype for dtype in DType if dtype is not DType.BIGINT
}
_REAL = {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}
