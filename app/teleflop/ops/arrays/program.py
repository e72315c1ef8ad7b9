"""Turns an expression into a typed program for a stack machine, which both backends run.

The code is instructions `operation:dtype`, in postfix order. Each pushes a value of its dtype:

    input0:float32 constant:float32 subtract:float32 cast:float64 sqrt:float64

`inputN` pushes an operand, `constant` the next of the constants, and `cast` or a function's name
replaces the values on top. The code holds neither names nor numbers of the user's, so it is safe to
generate a kernel from, and one kernel serves all values.

A function of int64 may have the prefix `checked_`. If it overflows, and no `where` discards that
value, the run sets a flag.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import InvalidRequest, about, nearest, quoted
from teleflop.formats.inline import Inline
from teleflop.ops.arrays.functions import Function, Weak
from teleflop.ops.arrays.grammar import parse

CONSTANT_BYTES = 16
CHECKED = "checked_"


@dataclass(frozen=True)
class Program:
    code: str
    constants: str
    """Their bytes in hexadecimal, CONSTANT_BYTES for each, so that JSON changes no bit."""
    inputs: list[str]
    """The names of the operands that the code reads, by number."""
    dtype: DType


@dataclass(frozen=True)
class _Value:
    dtype: DType
    code: str
    constants: bytes = b""


def translate(text: str, names: Mapping[str, DType | Weak], dtype: DType | None = None) -> Program:
    """The program of an expression, perhaps with a last cast to `dtype`."""
    names = {"pi": math.pi, **names}
    inputs: dict[str, int] = {}
    stack: list[_Value | Weak] = []
    for term in parse(text):
        if isinstance(term, Function):
            stack[-term.arity :] = [_apply(term, stack[-term.arity :])]
        elif not isinstance(term, str):
            stack.append(term)
        elif term not in names:
            raise InvalidRequest(
                f"expr uses {quoted(term)}, which is not in args. {nearest(term, names)}",
                field="expr",
            )
        elif isinstance(known := names[term], DType):
            stack.append(_Value(known, f"input{inputs.setdefault(term, len(inputs))}:{known}"))
        else:
            stack.append(known)
    (last,) = stack
    result = _cast(last, dtype or _natural(last))
    return Program(result.code, result.constants.hex(), list(inputs), result.dtype)


def instructions(code: str) -> list[tuple[str, DType]]:
    pairs = (word.split(":") for word in code.split())
    return [(operation, DType(dtype)) for operation, dtype in pairs]


def input_dtypes(code: str) -> list[DType]:
    """They are numbered in the order of their first use."""
    return list({name: t for name, t in instructions(code) if name.startswith("input")}.values())


def _apply(function: Function, arguments: list[_Value | Weak]) -> _Value | Weak:
    weak = [a for a in arguments if not isinstance(a, _Value)]
    if function.folds and len(weak) == len(arguments):
        try:
            return function.fold(weak)
        except OverflowError:
            raise InvalidRequest("A number is too large for float64.", field="expr") from None
    dtypes, dtype = function.signature([a.dtype if isinstance(a, _Value) else a for a in arguments])
    last = arguments[-1]
    if function.name == "power" and not dtype.is_inexact and isinstance(last, int) and last < 0:
        raise InvalidRequest(
            f"{dtype} has no negative powers. Write the exponent as a float, as in x ** -1.0.",
            field="expr",
        )
    values = [_cast(a, wanted) for a, wanted in zip(arguments, dtypes, strict=True)]
    code = " ".join([*(value.code for value in values), f"{function.name}:{dtype}"])
    return _Value(dtype, code, b"".join(value.constants for value in values))


def _natural(value: _Value | Weak) -> DType:
    if isinstance(value, _Value):
        return value.dtype
    return {bool: DType.BOOL, complex: DType.COMPLEX128}.get(type(value), DType.FLOAT64)


def _cast(value: _Value | Weak, dtype: DType) -> _Value:
    if isinstance(value, _Value):
        code = value.code if value.dtype is dtype else f"{value.code} cast:{dtype}"
        return _Value(dtype, code, value.constants)
    with about("expr"):
        number = Inline(np.array(bool(value) if dtype is DType.BOOL else value)).as_dtype(dtype)
    return _Value(dtype, f"constant:{dtype}", number.tobytes().ljust(CONSTANT_BYTES, b"\0"))
