"""Joins evenly spaced copies of single elements, as in `for i in range(n): a[i, i] = d[i]`.

Libraries written to the array API fill a diagonal so. It becomes one slice copied to another.
"""

import math
from typing import Any

from teleflop.client.array.values import Step, Value, made_by, numbers


class _Run(Step):
    """Copies the elements at `origins` to `places`, both counted in row-major order.

    Most are replaced by a longer one. So it gets its op, fields and inputs only when they are asked
    for, on its way into a job, and from then on it is not continued.
    """

    __slots__ = ("alone", "parts")

    def __init__(self, target: Value, places: range, source: Value, origins: range) -> None:
        self.number, self.error = next(numbers), None
        self.parts: Any = target, places, source, origins
        self.alone: Any = None
        """Of a run of one element, the fields of its plain `assign`."""

    def __getattr__(self, name: str) -> Any:
        if self.parts is None:
            raise AttributeError(name)
        (target, places, source, origins), self.parts = self.parts, None
        if fields := self.alone:
            self.op, self.fields, self.inputs = "assign", fields, (target, fields["value"])
            self.alone = None
            return getattr(self, name)
        into, out_of = _vector(target), _vector(source)
        part = made_by("view", target.dtype, (len(origins),), out_of, **_slice(origins))
        fields = {"x": into, "value": part, **_slice(places)}
        whole = Value(target.dtype, into.shape, Step("assign", fields, (into, part)))
        for earlier, value in enumerate([whole, part, out_of, into], 1):
            if value.step and value is not target and value is not source:
                value.step.number = self.number - earlier / 8  # Steps run in this order.
        self.op, self.fields, self.inputs = "reshape", {"x": whole, "shape": target.shape}, (whole,)
        return getattr(self, name)


def assigned(x: Value, part: Value, view: dict[str, Any]) -> Value:
    """`x` with `part` in the view that these fields of the op `assign` describe."""
    fields, read = {"x": x, "value": part, **view}, part.step
    if view["shape"] or not read or type(read) is _Run or read.op != "view" or read.error:
        return Value(x.dtype, x.shape, Step("assign", fields, (x, part)))
    source = read.inputs[0]
    place, origin = _flat(x, view), _flat(source, read.fields)
    if type(x.step) is _Run and (before := x.step.parts) and before[2] is source:
        places, origins = _extended(before[1], place), _extended(before[3], origin)
        if places and origins:
            return Value(x.dtype, x.shape, _Run(before[0], places, source, origins))
    run = _Run(x, range(place, place + 1), source, range(origin, origin + 1))
    run.alone = fields
    return Value(x.dtype, x.shape, run)


def _extended(places: range, place: int) -> range | None:
    step = place - places[-1]
    fits = step and (len(places) == 1 or step == places.step)
    return range(places.start, place + step, step) if fits else None


def _vector(x: Value) -> Value:
    shape = (math.prod(x.shape),)
    return x if x.shape == shape else made_by("reshape", x.dtype, shape, x, shape=shape)


def _slice(places: range) -> dict[str, Any]:
    return {"shape": [len(places)], "axes": [0], "start": [places.start], "step": [places.step]}


def _flat(x: Value, view: dict[str, Any]) -> int:
    place = 0
    for n, k in zip(x.shape, view["start"], strict=True):
        place = place * n + k
    return place
