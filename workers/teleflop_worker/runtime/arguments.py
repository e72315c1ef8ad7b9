"""Hands a value to a node in the dtype that the plan asks for, and where the op wants it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from teleflop.arrays import DENSE
from teleflop.formats.inline import Inline
from teleflop.graph import Argument, Loop, Node, Plan
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.interface import Backend
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.kinds import ON_DEVICE

Call = Callable[[Context], None]
Fetch = Callable[[Context], Any]


class Scope:
    """The inside of a loop."""

    def __init__(self, node: Node, loop: Loop) -> None:
        self.node, self.loop, self.path = node, loop, f"{node.id}/"
        self.index = f"{self.path}index"
        self.made = [value for inner in loop.nodes for value in inner.values()]
        self.changing = {*self.made, self.index, *(self.path + name for name in node.arguments)}
        self.casts: set[str] = set()
        """The names under which casts are kept from pass to pass, for the loop to free."""


def host_values(plan: Plan) -> set[str]:
    """The values that are only ever used as scalars, and so need not go to the device."""
    arguments = [argument for node in plan.nodes for argument in node.uses()]
    as_arrays = {a.value for a in arguments if not a.is_scalar or a.kind is not DENSE}
    return {argument.value for argument in arguments} - as_arrays


def fetcher(backend: Backend, argument: Argument, scope: Scope | None = None) -> Fetch:
    """The function that gives an argument. In a loop, a value from outside is cast only once."""
    name, dtype = argument.value, argument.dtype.numpy
    on_device = backend.xp.ndarray
    arrays = (on_device, np.ndarray, DeviceCsr)
    fitting = arrays if argument.is_scalar else (on_device, DeviceCsr)
    kept = None
    if scope and name not in scope.changing:
        kept = f"{scope.path}{name} as {argument.dtype}{' scalar' * argument.is_scalar}"
        scope.casts.add(kept)

    def fetch(context: Context) -> Any:
        values = context.values
        value = values[name]
        if not isinstance(value, arrays) or (value.dtype == dtype and isinstance(value, fitting)):
            return value
        if kept is None:
            return _cast(context, value, argument)
        if kept not in values:
            values[kept] = _cast(context, value, argument)
        return values[kept]

    return fetch


def _cast(context: Context, value: Any, argument: Argument) -> Any:
    backend, dtype, kind = context.backend, argument.dtype, argument.kind
    if isinstance(value, DeviceCsr):
        return DeviceCsr(value.shape, backend.cast(value.data, dtype), value.indices, value.indptr)
    is_on_host = isinstance(value, np.ndarray)
    if argument.is_scalar and kind is DENSE and (is_on_host or not dtype.is_inexact):
        return Inline(backend.download(value)).as_dtype(dtype)  # which refuses to wrap or overflow
    array = backend.upload(value) if is_on_host else value
    return ON_DEVICE[kind].from_dense(context, array, dtype)
