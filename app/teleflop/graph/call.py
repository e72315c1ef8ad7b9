"""The header of a call: an op or a pipeline, and the inputs whose bytes follow it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from teleflop import ops
from teleflop.arrays import HostArray, Layout, Spec
from teleflop.arrays.kinds import Copy
from teleflop.errors import InvalidRequest, TooLarge, about, nearest, quoted
from teleflop.graph.pipeline import MAX_ARRAYS, Pipeline, checked_name

PIPELINE = "pipeline"
"""What a job is called that is not one op."""

_OP_FIELDS = ("op", "fields", "inputs")


@dataclass(frozen=True)
class CarriedInput:
    """An input of a plan whose bytes came with the call. Queued jobs hold these."""

    name: str
    position: int
    """Among the inputs of the plan."""
    offset: int
    """Among the bytes that came."""
    layout: Layout

    def received(self, data: memoryview, copy: Copy = np.copy) -> HostArray:
        """Its value among all the bytes that came, once it is checked."""
        layout, start = self.layout, self.offset
        with about(self.name):
            return layout.kind.received(layout, data[start : start + layout.nbytes], copy)


@dataclass(frozen=True)
class Carried:
    nbytes: int
    inputs: list[CarriedInput]

    def to_json(self) -> bytes:
        return _CARRIED.dump_json(self, exclude_defaults=True)

    @staticmethod
    def from_json(text: bytes) -> "Carried":
        return _CARRIED.validate_json(text)


@dataclass(frozen=True)
class Call:
    """Any request for a job. Only one to /v1/calls has `inputs`."""

    op: str
    pipeline: Pipeline
    inputs: dict[str, Layout]

    @classmethod
    def parse(cls, header: Any, max_steps: int) -> Self:
        if not isinstance(header, dict) or not {"op", "steps"} & header.keys():
            raise InvalidRequest("A call's header is a JSON object with an op, or with steps.")
        inputs = _inputs(header.get("inputs") or [])
        if "op" in header:
            op = _op(header, inputs)
            call = cls(op.name, Pipeline.of(op), inputs)
        else:
            rest = {name: value for name, value in header.items() if name != "inputs"}
            call = cls(PIPELINE, Pipeline.parse(rest, max_steps), inputs)
        if unused := inputs.keys() - call.pipeline.refs():
            raise InvalidRequest(f"Nothing reads the input {min(unused)}.", field="inputs")
        return call

    def bound(self, refs: Mapping[str, str]) -> Self:
        return replace(self, pipeline=self.pipeline.bound(refs))

    def specs(self, stored: dict[str, Spec]) -> dict[str, Spec]:
        """Of all that it reads, given those of the stored arrays."""
        return stored | {name: layout.spec for name, layout in self.inputs.items()}

    def carried(self, read: Sequence[str]) -> Carried:
        """`read` names the inputs of its plan, which may have no use for some."""
        positions = {name: position for position, name in enumerate(read)}
        listed, offset = [], 0
        for name, layout in self.inputs.items():
            if name in positions:
                listed.append(CarriedInput(name, positions[name], offset, layout))
            offset += layout.nbytes
        return Carried(offset, listed)


def _op(header: dict[str, Any], inputs: dict[str, Layout]) -> ops.Op:
    for name in header.keys() - _OP_FIELDS:
        advice = nearest(name, _OP_FIELDS)
        raise InvalidRequest(f"The call of an op has no field {quoted(name)}. {advice}")
    if not isinstance(header["op"], str):
        raise InvalidRequest('op is the name of an op, such as "gemm".', field="op")
    kind, fields = ops.find(header["op"]), header.get("fields") or {}
    named = {name: name for name in inputs if name in kind.operand_fields()}
    return kind.parse(named | fields if isinstance(fields, dict) else fields)


def _inputs(listed: Any) -> dict[str, Layout]:
    listed = [listed] if isinstance(listed, dict) else listed  # as R and MATLAB write a list of one
    if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        raise InvalidRequest("inputs is a list of objects.", field="inputs")
    if len(listed) > MAX_ARRAYS:
        raise TooLarge(f"A call has at most {MAX_ARRAYS} inputs.", field="inputs")
    inputs: dict[str, Layout] = {}
    for index, each in enumerate(listed):
        if (name := checked_name(each.get("name"), f"inputs[{index}]")) in inputs:
            raise InvalidRequest(f"Two inputs have the name {name}.", field="inputs")
        with about(name):
            inputs[name] = Layout.declared({k: v for k, v in each.items() if k != "name"})
    return inputs


_CARRIED = TypeAdapter(Carried)
