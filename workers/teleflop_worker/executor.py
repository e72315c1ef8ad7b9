"""Runs a plan's steps. Intermediates stay on the device, and each is freed after its last use.

A plan is bound once into calls, because a pass of a loop may have only microseconds to spare.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from teleflop.arrays import BigInts, DType, Spec
from teleflop.errors import TeleflopError, TooLarge
from teleflop.formats.inline import Inline
from teleflop.ops import CATALOGUE
from teleflop.ops.op import grouped
from teleflop.plan import Argument, Loop, Plan, Step
from teleflop_worker.backend import Backend
from teleflop_worker.ops import IMPLEMENTATIONS

Values = dict[str, Any]
Call = Callable[[Values], None]
Progress = Callable[[float], None]


def host_values(plan: Plan) -> set[str]:
    """The values that are only ever used as scalars, and so need not go to the device."""
    arguments = [argument for step in plan.steps for argument in step.uses()]
    as_arrays = {a.value for a in arguments if not a.is_scalar or a.dtype is DType.BIGINT}
    return {argument.value for argument in arguments} - as_arrays


def bind(backend: Backend, plan: Plan, progress: Progress = lambda _: None) -> Call:
    """The steps as one function, which adds their outputs to the values that it is given.

    It tells `progress` the fraction done, with each step counting the same.
    """

    steps = plan.steps

    def within(index: int, fraction: float) -> None:
        progress((index + fraction) / len(steps))

    calls = [_bind(backend, plan, step, {}, partial(within, i)) for i, step in enumerate(steps)]

    def run(values: Values) -> None:
        for index, call in enumerate(calls):
            if index:
                within(index, 0)
            call(values)

    return run


def _bind(
    backend: Backend, plan: Plan, step: Step, casts: dict[Argument, Any], progress: Progress
) -> Call:
    """`casts` keeps, while a loop runs, what had to be cast of the values from outside it."""
    if step.loop:
        return _bind_loop(backend, plan, step, step.loop, progress)
    implementation = partial(IMPLEMENTATIONS[step.op], backend, **step.options)
    outputs = [
        (name, f"{step.id}.{name}", s.dtype is DType.BIGINT) for name, s in step.outputs.items()
    ]
    # An array given twice arrives as one object, which lets a product become a square.
    distinct = list(dict.fromkeys(step.arguments.values()))
    fetches = [_fetcher(backend, argument, step.id, casts) for argument in distinct]
    places = {name: distinct.index(argument) for name, argument in step.arguments.items()}
    has_groups = any("." in name for name in places)
    repetitions = count() if CATALOGUE[step.op].counts_passes else None
    findings, contiguous = backend.findings, backend.contiguous

    def call(values: Values) -> None:
        findings.step = step.id
        try:
            fetched = [fetch(values) for fetch in fetches]
            named = {name: fetched[place] for name, place in places.items()}
            if repetitions:
                named["repetition"] = next(repetitions)
            made = implementation(**grouped(named) if has_groups else named)
        except TeleflopError as error:
            error.step = error.step or step.id or None
            raise
        for name, key, is_bigint in outputs:
            value = made[name] if type(made) is dict else made
            values[key] = value if is_bigint else contiguous(value)
            if is_bigint and plan.growth_limit and value.nbytes > plan.growth_limit:
                raise TooLarge(
                    f"{name} has grown past the limit of {plan.growth_limit} bytes "
                    "(TELEFLOP_MAX_ARRAY_BYTES).",
                    step=step.id,
                )
        for key in step.frees:
            del values[key]

    return call


def _bind_loop(backend: Backend, plan: Plan, step: Step, loop: Loop, progress: Progress) -> Call:
    path = f"{step.id}/"
    casts: dict[Argument, Any] = {}
    calls = [_bind(backend, plan, inner, casts, lambda _: None) for inner in loop.steps]
    start = {name: _fetcher(backend, a, "", {}) for name, a in step.arguments.items()}
    after = {path + name: _fetcher(backend, a, path, casts) for name, a in loop.next.items()}
    results = {each.value for each in loop.results() if each.value.startswith(path)}
    index_key = f"{path}index"
    uses_index = any(argument.value == index_key for argument in step.uses())

    def call(values: Values) -> None:
        values.update({path + name: fetch(values) for name, fetch in start.items()})
        stacks = {name: _Stack(backend, step.outputs[name]) for name in loop.collect}
        passes, has_converged = 0, False
        while passes < loop.times and not has_converged:
            if uses_index:
                values[index_key] = np.array(passes, np.int64)
            for each in calls:
                each(values)
            for name, stack in stacks.items():
                stack.put(passes, values[loop.collect[name].value])
            if loop.until:  # This is the one place where a pass waits for the device.
                has_converged = (
                    abs(backend.download(values[loop.until.value]).item()) > 0
                )  # not NaN
            values.update({key: fetch(values) for key, fetch in after.items()})
            passes += 1
            progress(passes / loop.times)
        if loop.until and not has_converged:
            backend.findings.step = step.id
            backend.findings.warn("not_converged", f"until was still false after {passes} passes.")
        values.update({f"{step.id}.{name}": values.pop(path + name) for name in start})
        values.update({f"{step.id}.{name}": each.first(passes) for name, each in stacks.items()})
        values[f"{step.id}.iterations"] = np.array(passes, np.int64)
        for key in (*results, index_key, *step.frees):
            values.pop(key, None)
        casts.clear()

    return call


def _fetcher(
    backend: Backend, argument: Argument, step_id: str, casts: dict[Argument, Any]
) -> Callable[[Values], Any]:
    """The function that gives an argument in its dtype, and where the op wants it."""
    name, dtype = argument.value, argument.dtype.numpy
    on_device = backend.xp.ndarray
    arrays = (on_device, np.ndarray)
    fitting = arrays if argument.is_scalar else on_device
    is_invariant = not name.startswith(step_id[: step_id.rfind("/") + 1])

    def fetch(values: Values) -> Any:
        value = values[name]
        if not isinstance(value, arrays) or (value.dtype == dtype and isinstance(value, fitting)):
            return value
        if not is_invariant:
            return _cast(backend, value, argument)
        if argument not in casts:
            casts[argument] = _cast(backend, value, argument)
        return casts[argument]

    return fetch


def _cast(backend: Backend, value: Any, argument: Argument) -> Any:
    dtype = argument.dtype
    if argument.is_scalar and not (dtype.is_inexact or dtype is DType.BIGINT):
        return Inline(backend.download(value)).as_dtype(dtype)  # which refuses to wrap around
    if isinstance(value, np.ndarray):
        if argument.is_scalar and dtype.is_inexact:
            return Inline(value).as_dtype(dtype)  # or to overflow
        value = backend.upload(value)
    if dtype is DType.BIGINT:
        return backend.bigint.from_integers(value)
    return value if value.dtype == dtype.numpy else backend.cast(value, dtype)


class _Stack:
    """A step's result in each pass. Big integers, which differ in length, wait on the host."""

    def __init__(self, backend: Backend, spec: Spec) -> None:
        self._backend = backend
        self._numbers: list[Any] = []
        is_bigint = spec.dtype is DType.BIGINT
        self._rows = None if is_bigint else backend.xp.empty(spec.shape, spec.dtype.numpy)

    def put(self, index: int, value: Any) -> None:
        if self._rows is None:
            self._numbers += self._backend.bigint.download(value).numbers()
        else:
            self._rows[index, ...] = self._backend.xp.asarray(value)

    def first(self, passes: int) -> Any:
        if self._rows is None:
            return self._backend.bigint.upload(BigInts.of(self._numbers, (passes,)))
        return self._rows if passes == len(self._rows) else self._rows[:passes].copy()
