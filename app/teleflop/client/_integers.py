"""Python's operators and NumPy's functions on big integers, for Arrays and lazy arrays alike."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from teleflop.errors import InvalidRequest, UnsupportedDtype
from teleflop.ops.bigint import MAX_BITS, too_long
from teleflop.ops.checks import axes_of
from teleflop.ops.operand import Operand

Run = Callable[[str, dict[str, Any]], dict[str, Any]]
"""Adds an op with these fields, and gives its outputs by name."""

_ALIKE = {
    "add": ("bigint_add", "a", "b"),
    "subtract": ("bigint_sub", "a", "b"),
    "multiply": ("bigint_mul", "a", "b"),
    "power": ("bigint_pow", "a", "exponent"),
    "powmod": ("bigint_powmod", "a", "exponent", "modulus"),
    "gcd": ("bigint_gcd", "a", "b"),
    "bitwise_and": ("bigint_and", "a", "b"),
    "bitwise_or": ("bigint_or", "a", "b"),
    "bitwise_xor": ("bigint_xor", "a", "b"),
    "isqrt": ("bigint_isqrt", "a"),
    "bit_length": ("bigint_bit_length", "a"),
}
"""By function: its op, and the fields that take its arguments."""

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def applied(run: Run, name: str, *inputs: Any) -> Any:
    """An elementwise function, by NumPy's name for it where it has one."""
    if name in _ALIKE:
        op, *fields = _ALIKE[name]
        return run(op, dict(zip(fields, inputs, strict=True)))["result"]
    call: tuple[Any, ...] = (name, *inputs)
    match call:
        case "floor_divide" | "remainder" | "divmod", a, b:
            both = tuple(run("bigint_divmod", {"a": a, "b": b}).values())
            return both if name == "divmod" else both[name == "remainder"]
        case "left_shift" | "right_shift", a, b:
            bits = _shift(b) if name == "left_shift" else -_shift(b)
            if bits > MAX_BITS:
                raise too_long("The shift is", bits, "bits")
            bits = max(bits, -2 * MAX_BITS)  # No number is longer.
            return run("bigint_shift", {"a": a, "bits": bits})["result"]
        case "where", condition, a, b:
            args = {"c": condition, "a": a, "b": b}
            return run("elementwise", {"expr": "where(c, a, b)", "args": args})["result"]
        case "positive", a:
            return a
        case "negative", a:
            return applied(run, "subtract", 0, a)
        case "invert", a:
            return applied(run, "subtract", -1, a)
        case "absolute", a:
            return applied(run, "where", a < 0, -a, a)
        case _, a, b if name in _COMPARISONS:
            return getattr(np, name)(run("bigint_compare", {"a": a, "b": b})["result"], 0)
    raise UnsupportedDtype(f"Big integers have no {name}.")


def reduced(run: Run, name: str, x: Any, axis: int | None = None, **others: Any) -> Any:
    """The "sum" or the "prod" of a batch."""
    if others:
        raise InvalidRequest(f"The {name} of big integers takes no {', '.join(others)}.")
    axes_of(Operand("x", shape=x.shape), [] if axis is None else [axis], "axis")
    return run(f"bigint_{name}", {"a": x})["result"] if x.shape else x


def _shift(bits: Any) -> int:
    if isinstance(bits, bool):
        raise InvalidRequest("A shift takes an integer, not True or False.")
    try:
        return operator.index(bits)
    except TypeError:
        raise InvalidRequest(
            "Big integers are shifted by one integer that is known beforehand. "
            "For others, multiply or divide by a power of 2."
        ) from None
