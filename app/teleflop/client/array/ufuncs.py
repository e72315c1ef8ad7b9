"""The steps of elementwise functions, with the dtypes that NumPy would choose."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from teleflop.arrays import DType, Shape
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.values import Dtype, Value, cast, expression, on_host
from teleflop.errors import TeleflopError
from teleflop.ops.arrays.functions import FUNCTIONS, Rule

WEAK = (bool, int, float, complex)

_broadcast = lru_cache(maxsize=4096)(np.broadcast_shapes)


class _Loop(NamedTuple):
    text: str
    takes: tuple[Dtype, ...]
    casts: bool
    """Whether the service would not come to those dtypes by itself."""
    computes: Dtype
    gives: Dtype


def applied(name: str, *operands: Any) -> Value:
    """A function of the table, on Values and Python's numbers."""
    loop = _loop(name, *[x.dtype if type(x) is Value else _NAMES[type(x)] for x in operands])
    values, shape = [], tuple[int, ...]()
    for x, dtype in zip(operands, loop.takes, strict=True):
        if type(x) is not Value:
            x = _number(x, dtype, name)
        elif loop.casts:
            x = cast(x, dtype)
        if x.shape and x.shape != shape:
            shape = broadcast(shape, x.shape) if shape else x.shape
        values.append(x)
    result = expression(loop.text, loop.computes, shape, *values)
    return result if loop.computes is loop.gives else cast(result, loop.gives)


def broadcast(*shapes: Shape) -> Shape:
    return _broadcast(*shapes)


# A dtype equals the Python type that it is the default for, so that type cannot be in a key.
_NAMES = {kind: f"weak {kind.__name__}" for kind in WEAK}
_KINDS = {name: kind for kind, name in _NAMES.items()}


def _number(x: complex, dtype: Dtype, name: str) -> Value:
    try:
        return on_host(np.array(x, dtype))
    except OverflowError:
        if FUNCTIONS[name].rule is not Rule.TEST:
            raise
        return on_host(np.array(x if abs(x) < 2**63 else 2.0 * x))  # It lies beyond them all.


@lru_cache(maxsize=4096, typed=True)
def _loop(name: str, *given: Dtype | str) -> _Loop:
    function, ufunc = FUNCTIONS[name], getattr(np, name, None)
    kinds = [_KINDS[each] if isinstance(each, str) else each for each in given]
    try:
        if isinstance(ufunc, np.ufunc):
            asked: Any = (*(np.dtype(bool) if kind is bool else kind for kind in kinds), None)
            *takes, gives = ufunc.resolve_dtypes(asked)
        else:
            weak = [kind() if isinstance(kind, type) else DType.of(kind) for kind in kinds]
            ours, result = function.signature(weak)
            takes, gives = [dtype.numpy for dtype in ours], result.numpy
        sent = [t if isinstance(k, type) else k for k, t in zip(kinds, takes, strict=True)]
        exact = function.signature([DType.of(dtype) for dtype in takes])
        casts = sent != takes and _signature(name, sent) != exact
    except TeleflopError as error:
        raise as_in_numpy(error) from None
    computes = gives if exact[1].numpy == gives else exact[1].numpy
    return _Loop(function.template.format(*"abc"), tuple(takes), casts, computes, gives)


def _signature(name: str, dtypes: list[Dtype]) -> Any:
    try:
        return FUNCTIONS[name].signature([DType.of(dtype) for dtype in dtypes])
    except TeleflopError:
        return None
