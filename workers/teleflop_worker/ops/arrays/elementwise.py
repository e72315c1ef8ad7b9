"""Expressions: as an op, and as the arithmetic of other ops."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from teleflop.arrays import DType, Shape
from teleflop.errors import Overflow
from teleflop.graph.fusion import Fusion, Terms
from teleflop.ops.arrays.program import (
    CHECKED,
    CONSTANT_BYTES,
    Program,
    input_dtypes,
    instructions,
    translate,
)
from teleflop_worker.backends.interface import Array, Backend, Fused, Scalar
from teleflop_worker.ops.context import Context

_OVERFLOW = (
    "An integer without a dtype has outgrown int64, or has a negative power. Make it a bigint to "
    "keep it exact, a float to round it, or an int64 to let it wrap around."
)


def elementwise(
    context: Context, *, expr: str, constants: str, names: list[str], args: Mapping[str, Array] = {}
) -> Array:
    """`expr` is the code that the declaration translated the expression into."""
    flag = context.flag(Overflow(_OVERFLOW, field="expr")) if CHECKED in expr else None
    inputs = [args[name] for name in names]
    return run(context.backend, expr, constants, inputs, flag=flag)


def evaluate(backend: Backend, text: str, dtype: DType | None = None, /, **args: Any) -> Array:
    """An expression such as "x * y", in one pass and with subnormals kept, perhaps cast to `dtype`.

    The arguments are arrays with any strides, scalars on the host, or Python's numbers, which are
    weak. Each new weak value is translated anew. The result is a new contiguous array.
    """
    types = {name: getattr(value, "dtype", value) for name, value in args.items()}
    program = _translated(text, dtype, **types)
    inputs = [args[name] for name in program.inputs]
    return run(backend, program.code, program.constants, inputs)


def run(
    backend: Backend,
    code: str,
    constants: str,
    inputs: Sequence[Scalar],
    shape: Shape | None = None,
    flag: Array | None = None,
) -> Array:
    """A Program. The result has the shape that the inputs make, or `shape` if it is a scalar."""
    return _compiled(backend, code, shape, *[x.shape for x in inputs])(inputs, constants, flag)[0]


@lru_cache(maxsize=1024)
def _compiled(backend: Backend, code: str, shape: Shape | None, *shapes: Shape) -> Fused:
    whole = np.broadcast_shapes(*shapes) if shape is None else shape
    if 0 in whole:
        dtype = instructions(code)[-1][1].numpy
        return lambda *arguments, **options: [backend.xp.empty(whole, dtype)]
    terms = Terms()
    specs = enumerate(zip(input_dtypes(code), shapes, strict=True))
    inputs = [terms.input(n, dtype, own) for n, (dtype, own) in specs]
    distinct = "".join(f"{n:0{2 * CONSTANT_BYTES}x}" for n in range(code.count("constant:")))
    result = terms.expression(code, distinct, inputs)
    fault = terms.overflow(result)
    result = terms.filled(result, shape) if shape else result
    return backend.arrays.compile(Fusion(tuple(terms.terms), whole, (result,), (), fault))


@lru_cache(maxsize=256, typed=True)
def _translated(text: str, dtype: DType | None, /, **types: Any) -> Program:
    names = {name: DType.of(t) if isinstance(t, np.dtype) else t for name, t in types.items()}
    return translate(text, names, dtype)
