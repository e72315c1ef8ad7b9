"""Runs the program of an expression with NumPy, one instruction at a time."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.program import CONSTANT_BYTES, instructions

_instructions = lru_cache(maxsize=1024)(instructions)


def _power(x: NDArray[Any], y: NDArray[Any]) -> Any:
    if y.dtype.kind != "i":
        return np.power(x, y)
    # Where NumPy would raise, a negative power loses its fraction.
    return np.where(y < 0, np.where(np.abs(x) == 1, np.power(x, y & 1), 0), np.power(x, y.clip(0)))


def _ndtr(x: NDArray[Any]) -> Any:
    result = np.asarray(scipy.special.ndtr(x))
    tail = result == 0  # SciPy gives up where the subnormals begin.
    result[tail] = np.exp(scipy.special.log_ndtr(x[tail]))
    return result


_OWN: dict[str, Callable[..., Any]] = {
    "power": _power,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "erf": scipy.special.erf,
    "ndtr": _ndtr,
    "ndtri": scipy.special.ndtri,
}
_COMPUTE = {name: _OWN.get(name) or getattr(np, name) for name in FUNCTIONS}


def evaluate(
    code: str, constants: str, inputs: Sequence[NDArray[Any]], shape: Shape | None = None
) -> NDArray[Any]:
    numbers, offset = bytes.fromhex(constants), 0
    stack: list[NDArray[Any]] = []
    for operation, dtype in _instructions(code):
        if operation.startswith("input"):
            value = inputs[int(operation.removeprefix("input"))]
        elif operation == "constant":
            value = np.ndarray((), dtype.numpy, numbers, offset)
            offset += CONSTANT_BYTES
        elif operation == "cast":
            value = stack.pop()
        else:
            arity = FUNCTIONS[operation].arity
            value = _COMPUTE[operation](*stack[-arity:])
            del stack[-arity:]
        stack.append(np.asarray(value, dtype.numpy))
    (result,) = stack
    if shape is not None:
        return np.broadcast_to(result, shape).copy()
    is_new = result.flags.owndata and not any(result is x for x in inputs)
    if is_new and (result.flags.c_contiguous or result.flags.f_contiguous):
        return result
    return result.copy(order="A")
