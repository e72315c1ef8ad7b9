"""Runs a plan's steps. Intermediates stay on the device, and each is freed after its last use."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import TeleflopError
from teleflop.formats.inline import Inline
from teleflop.ops.op import grouped
from teleflop.plan import Argument, Plan, Step
from teleflop_worker.backend import Backend
from teleflop_worker.ops import IMPLEMENTATIONS

Values = dict[str, Any]


def host_values(plan: Plan) -> set[str]:
    """The values that are only ever used as scalars, and so need not go to the device."""
    arguments = [argument for step in plan.steps for argument in step.arguments.values()]
    as_arrays = {a.value for a in arguments if not a.is_scalar or a.dtype is DType.BIGINT}
    return {argument.value for argument in arguments} - as_arrays


def bind(backend: Backend, steps: Iterable[Step]) -> Callable[[Values], None]:
    """The steps as one function, which adds their outputs to the values that it is given."""
    calls = [_bind_step(backend, step) for step in steps]

    def run(values: Values) -> None:
        for call in calls:
            call(values)

    return run


def _bind_step(backend: Backend, step: Step) -> Callable[[Values], None]:
    implementation = partial(IMPLEMENTATIONS[step.op], backend, **step.options)
    outputs = [(name, f"{step.id}.{name}", spec) for name, spec in step.outputs.items()]
    distinct = list(dict.fromkeys(step.arguments.values()))
    places = {name: distinct.index(argument) for name, argument in step.arguments.items()}

    def call(values: Values) -> None:
        backend.findings.step = step.id
        try:
            # An array given twice arrives as one object, which lets a product become a square.
            cast = [_cast(backend, values, argument) for argument in distinct]
            made = implementation(**grouped({name: cast[place] for name, place in places.items()}))
        except TeleflopError as error:
            error.step = error.step or step.id or None
            raise
        for name, key, spec in outputs:
            value = made[name] if isinstance(made, dict) else made
            values[key] = value if spec.dtype is DType.BIGINT else backend.contiguous(value)
        for key in step.frees:
            del values[key]

    return call


def _cast(backend: Backend, values: Values, argument: Argument) -> Any:
    value, dtype = values[argument.value], argument.dtype
    if not isinstance(value, (np.ndarray, backend.xp.ndarray)) or value.dtype == dtype.numpy:
        return value
    if dtype is DType.BIGINT:
        return backend.bigint.from_integers(value)
    if argument.is_scalar and not dtype.is_inexact:
        return Inline(backend.download(value)).as_dtype(dtype)  # which refuses to wrap around
    if argument.is_scalar and isinstance(value, np.ndarray):
        return value.astype(dtype.numpy)
    return backend.cast(value, dtype)
