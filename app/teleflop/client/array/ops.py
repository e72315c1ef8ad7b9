"""Any op of the catalogue, applied to Arrays."""

from collections.abc import Callable, Mapping
from typing import Any

from teleflop.arrays import Spec
from teleflop.client._encoding import as_fields, plain
from teleflop.client._inference import output_specs
from teleflop.client.array.core import Array, Device, device_of, holder, shared
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.session import Storage
from teleflop.client.array.ufuncs import WEAK
from teleflop.client.array.values import Step, Value, value_of
from teleflop.errors import TeleflopError


def apply(op: str, /, **fields: Any) -> Array:
    """The `result` of an op. Its operands are Arrays, or Python's numbers, which stay weak."""
    return apply_all(op, **fields)["result"]


def apply_all(op: str, /, *, device: Device | None = None, **fields: Any) -> dict[str, Array]:
    """`device` is for an op without an Array among its operands."""
    members = [list(v.values()) if isinstance(v, Mapping) else v for v in fields.values()]
    owner = device or device_of(members)
    made = outputs_of(op, fields, lambda x: shared(x, owner)._value)
    storages = {name: Storage(value) for name, value in made.items()}
    owner._session.changed(*storages.values())
    return {name: holder(owner, storage) for name, storage in storages.items()}


def outputs_of(
    op: str, fields: Mapping[str, Any], as_value: Callable[[Any], Value]
) -> dict[str, Value]:
    """Those of a new step, which the planner has checked."""
    specs, inputs = dict[str, Spec](), list[Value]()

    def described(x: Any) -> Any:
        if type(x) in WEAK:
            return plain(x)
        inputs.append(value := as_value(x))
        specs[ref := f"arr_{len(specs)}"] = value.spec
        return ref

    try:
        outputs = output_specs(op, as_fields(op, fields, described), specs)
    except TeleflopError as error:
        raise as_in_numpy(error) from None
    given = iter(inputs)
    body = as_fields(op, fields, lambda x: plain(x) if type(x) in WEAK else next(given))
    step = Step(op, body, tuple(inputs))
    return {name: value_of(spec, step, name) for name, spec in outputs.items()}
