"""Modular arithmetic, on the backend's engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from teleflop.errors import DivisionByZero
from teleflop_worker.ops.bigint import _call
from teleflop_worker.ops.context import Context


@contextmanager
def _nonzero_modulus() -> Iterator[None]:
    try:
        yield
    except ZeroDivisionError:
        detail = "modulus is zero, or is a batch with a zero in it."
        raise DivisionByZero(detail, field="modulus") from None


def bigint_mulmod(context: Context, *, a: Any, b: Any, modulus: Any) -> Any:
    with _nonzero_modulus():
        return _call("bigint_mulmod", "mulmod", context, a=a, b=b, modulus=modulus)


def bigint_powmod(context: Context, *, a: Any, exponent: Any, modulus: Any) -> Any:
    operands = {"a": a, "exponent": exponent, "modulus": modulus}
    with _nonzero_modulus():
        return _call("bigint_powmod", "powmod", context, **operands, progress=context.step_progress)


def bigint_gcd(context: Context, *, a: Any, b: Any) -> Any:
    return _call("bigint_gcd", "gcd", context, a=a, b=b, progress=context.step_progress)
