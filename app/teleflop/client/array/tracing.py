"""Lets a pipeline's lazy arrays use the Array's functions, whose steps are copied into it."""

from collections.abc import Callable
from typing import Any, NoReturn

from numpy.typing import NDArray

from teleflop.client.array.core import Array, Device, dtype_of, new
from teleflop.client.array.stretches import steps_of
from teleflop.client.array.values import Step, Value, on_host

AddStep = Callable[[str, dict[str, Any]], dict[str, Any]]


class _NoSession:
    refusals = 0

    def changed(self, *storages: object) -> None:
        """Nothing is sent from here."""

    def upload(self, array: NDArray[Any]) -> Value:
        return on_host(array.copy())

    def compute(self, values: object) -> None:
        """A step that fails will fail the pipeline."""

    def download(self, value: Value) -> Any:
        return self._refuse() if value.host is None else value.host

    def _refuse(self) -> NoReturn:
        raise TypeError(
            "This function needs values, which a pipeline's array does not have yet. "
            "Use gpu.asarray in place of a pipeline."
        )


def traced(function: Callable[..., Any], arguments: Any, kind: type, add_step: AddStep) -> Any:
    """`function(*arguments)`, where those may hold lazy arrays of this kind, as its result does."""
    device, known, made = Device(), dict[Value, Any](), dict[Step, dict[str, Any]]()
    vars(device)["_session"] = _NoSession()

    def as_array(lazy: Any) -> Array:
        known[value := Value(dtype_of(lazy.dtype), lazy.shape)] = lazy
        return new(device, value)

    def operand(value: Value) -> Any:
        return made[value.step][value.output] if value.step else known.get(value, value.host)

    def as_lazy(array: Array) -> Any:
        for step in steps_of([value := array._value]):
            if step not in made:
                made[step] = add_step(step.op, _mapped(operand, Value, step.fields))
        is_constant = value.host is not None
        fields = {"x": value.host, "shape": value.shape}
        return add_step("reshape", fields)["result"] if is_constant else operand(value)

    return _mapped(as_lazy, Array, function(*_mapped(as_array, kind, arguments)))


def _mapped(change: Callable[[Any], Any], kind: type, nest: Any) -> Any:
    if isinstance(nest, dict):
        return {name: _mapped(change, kind, each) for name, each in nest.items()}
    if isinstance(nest, list | tuple):
        items = [_mapped(change, kind, each) for each in nest]
        return getattr(nest, "_make", type(nest))(items)
    return change(nest) if isinstance(nest, kind) else nest
