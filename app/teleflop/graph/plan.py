"""A finished graph as a worker gets it. Queued jobs hold plans, so a new field needs a default."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from teleflop.arrays import HostArray, Layout, Spec, from_bytes
from teleflop.graph.estimates import Estimate
from teleflop.graph.nodes import Nodes

_ALIGNMENT = 16


@dataclass(frozen=True)
class Plan:
    nodes: Nodes
    inputs: list[str]
    """The stored arrays that it reads. A job lists their refs in the same order."""
    constants: list[Layout]
    outputs: dict[str, str]
    """The value that is stored under each name."""
    peak_bytes: int | None
    """None where a value may grow in a loop, or its size is a guess."""
    growth_limit: int | None = None
    """Then, the most bytes that it may come to."""
    is_optimised: bool = False
    """Only then may a worker record its work and replay it."""
    estimate: Estimate = field(default_factory=Estimate)
    least_bytes: int | None = None
    """The peak without the worst cases of its steps."""

    @cached_property
    def json(self) -> bytes:
        return _PLAN.dump_json(self, by_alias=True, exclude_defaults=True)

    @staticmethod
    def from_json(text: bytes) -> "Plan":
        return _PLAN.validate_json(text)

    def output_specs(self) -> dict[str, Spec]:
        specs = {value: spec for node in self.nodes for value, spec in node.values().items()}
        return {name: specs[value] for name, value in self.outputs.items()}

    @cached_property
    def output_bytes(self) -> int:
        return sum(spec.nbytes for spec in self.output_specs().values())

    def unpack_constants(self, packed: bytes | memoryview) -> dict[str, HostArray]:
        constants, rest = {}, memoryview(packed)
        for index, layout in enumerate(self.constants):
            if (name := f"#{index}") in self._read:
                constants[name] = from_bytes(layout, rest[: layout.nbytes])
            rest = rest[layout.nbytes + -layout.nbytes % _ALIGNMENT :]
        return constants

    @cached_property
    def _read(self) -> set[str]:
        return {argument.value for node in self.nodes for argument in node.uses()}

    def schedule(self) -> list[dict[str, object]]:
        """What runs, in order: each kernel or library call, and the loop that repeats it."""

        def calls(nodes: Nodes, loop: str | None) -> Iterator[dict[str, object]]:
            for node in nodes:
                if node.loop:
                    yield from calls(node.loop.nodes, node.id)
                else:
                    yield {"op": node.op, "steps": node.steps, "loop": loop}

        return list(calls(self.nodes, None))


class Planned(NamedTuple):
    """A plan, and what one job gives it."""

    plan: Plan
    refs: list[str]
    """The stored array for each of its inputs."""
    constants: bytes

    @classmethod
    def of(
        cls, plan: Plan, stored: Sequence[str], constants: Iterable[Sequence[bytes | memoryview]]
    ) -> Self:
        """`stored` is all that the request names. Each constant comes in pieces."""
        packed: list[bytes | memoryview] = []
        for pieces, layout in zip(constants, plan.constants, strict=True):
            packed += [*pieces, bytes(-layout.nbytes % _ALIGNMENT)]
        refs = [stored[int(name.removeprefix("$"))] for name in plan.inputs]
        return cls(plan, refs, b"".join(packed))


_PLAN = TypeAdapter(Plan)
