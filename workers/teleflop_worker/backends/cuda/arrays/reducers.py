"""The reducers of reducers.cuh, by the kind of reduction."""

from functools import cache
from typing import NamedTuple

from teleflop.arrays import DType
from teleflop.ops.arrays.reductions import total_dtype

STATE_BYTES = 64


class Reducer(NamedTuple):
    name: str
    takes: DType
    gives: DType

    @property
    def text(self) -> str:
        return f"{self.name}<{self.takes}, {self.gives}>"


@cache
def reducer_of(kind: str, dtype: DType) -> Reducer:
    floating = dtype if dtype.is_inexact else DType.FLOAT64
    name, gives = {
        "sum": ("Sum" if dtype.is_inexact else "IntegerSum", total_dtype(dtype)),
        "prod": ("Product" if dtype.is_inexact else "IntegerProduct", total_dtype(dtype)),
        "mean": ("Sum", floating),
        "var": ("Variance", floating.real),
        "std": ("Deviation", floating.real),
        "norm": ("Norm", floating.real),
        "min": ("Min", dtype),
        "max": ("Max", dtype),
        "argmin": ("Argmin", DType.INT64),
        "argmax": ("Argmax", DType.INT64),
    }[kind]
    return Reducer(name, dtype, gives)
