"""Makes nodes of steps, checking each against the dtypes and shapes that reach it."""

import contextlib
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from teleflop.aliases import is_stored
from teleflop.arrays import DType, Layout, Spec, check_shape, to_bytes
from teleflop.errors import (
    InvalidRequest,
    ShapeMismatch,
    TeleflopError,
    UnsupportedDtype,
    about,
    nearest,
    no_such_array,
    quoted,
)
from teleflop.formats.inline import Inline
from teleflop.graph.nodes import Argument, Loop, Node
from teleflop.graph.pipeline import Repeat, Steps, checked_name
from teleflop.ops import Op, Operand
from teleflop.ops.checks import refuse_bigint

if TYPE_CHECKING:  # The client plans too, and has no settings.
    from teleflop.settings import Limits

Scope = ChainMap[str, str | Operand]
"""What each ref that can be written here means: a value's name, or weak values."""


class Constant(NamedTuple):
    """Inline values as a node takes them, and as they were given."""

    layout: Layout
    pieces: list[memoryview]
    source: Inline


@dataclass
class Builder:
    specs: dict[str, Spec]
    limits: "Limits | None"
    constants: list[Constant] = field(default_factory=list)
    open_ended: set[str] = field(default_factory=set)
    """What a loop collects until a condition holds. Its first length is only a bound."""
    untyped: set[str] = field(default_factory=set)
    """The constants, stored arrays and counters of int64 whose arithmetic is checked."""
    may_grow: bool = False
    last_outputs: dict[str, str] = field(default_factory=dict)
    """The value of each output of the latest step."""

    def nodes(self, steps: Steps, scope: Scope, path: str) -> list[Node]:
        nodes: list[Node] = []
        for name, step in steps.items():
            try:
                _require_new(name, scope, "id")
                if isinstance(step, Repeat):
                    values = self._add(self._loop(path + name, step, scope, nodes), nodes)
                else:
                    values = self._step(path + name, step, scope, nodes)
            except TeleflopError as error:
                error.step = error.step or path + name or None
                raise
            self.last_outputs = values
            scope.update({f"{name}.{output}": value for output, value in values.items()})
            scope[name] = values.get("result", f"{path}{name}.result")
        return nodes

    def step_output(self, ref: str, scope: Scope, field: str) -> str:
        """The value that `ref` names among the outputs of this scope's own steps."""
        value = self._find(ref, scope, field)
        if isinstance(value, str) and ref in scope.maps[0]:
            return value
        raise InvalidRequest(f"{quoted(ref)} is not the output of one of these steps.", field=field)

    def _add(self, node: Node, nodes: list[Node]) -> dict[str, str]:
        """Gives the value of each of its outputs."""
        for output, spec in node.outputs.items():
            self._check_size(output, spec)
        self.specs.update(node.values())
        nodes.append(node)
        return {output: f"{node.id}.{output}" for output in node.outputs}

    def _step(self, step: str, op: Op, scope: Scope, nodes: list[Node]) -> dict[str, str]:
        operands = self._operands(op, scope)
        return self._add(self._node(step, op.with_operands(operands), operands), nodes)

    def _operands(self, op: Op, scope: Scope) -> dict[str, Operand]:
        operands = {name: self._resolve(name, operand, scope) for name, operand in op.operands()}
        for name, operand in operands.items():
            if name not in op.takes_sparse:
                operand.require_dense(op.name)
        return operands

    def _node(self, node_id: str, op: Op, operands: dict[str, Operand]) -> Node:
        signature = op.check()
        self.may_grow |= signature.may_grow
        arguments, scratch = {}, signature.scratch
        for name, operand in operands.items():
            if dtype := signature.dtypes.get(name, signature.dtype):
                if dtype is not DType.BIGINT:
                    refuse_bigint(operand, why=f"must be {dtype}. Cast it first")
                is_scalar = operand.is_scalar or name in signature.scalars
                is_sparse = operand.nnz is not None
                arguments[name] = Argument(self._value(operand, dtype), dtype, is_scalar, is_sparse)
                if operand.ref and operand.dtype is not dtype:
                    scratch += Spec(dtype, operand.shape, 64, nnz=operand.nnz).footprint
        options = op.options() | dict(signature.options)
        options = {name: value for name, value in options.items() if value is not None}
        outputs, warnings = signature.outputs, op.warnings()
        return Node(
            node_id, op.name, arguments, options, outputs, warnings=warnings, scratch=scratch
        )

    def _loop(self, node_id: str, repeat: Repeat, scope: Scope, before: list[Node]) -> Node:
        fields, path = repeat.fields, f"{node_id}/"
        state = {}
        for name, operand in fields.state.items():
            _require_new(checked_name(name, "state"), scope, "state")
            first = self._resolve(f"state.{name}", operand, scope)
            first.require_dense("a loop")
            state[name] = self._as_state(node_id, first, before)
        for name in fields.next.keys() - state.keys():
            advice = nearest(name, state) if state else "There is no state."
            raise InvalidRequest(f"{quoted(name)} is not in the state. {advice}", field="next")

        weak = {name: operand for name, operand in state.items() if operand.dtype is None}
        dtypes = self._state_dtypes(repeat, scope, path, state)
        start = {name: Argument(self._value(state[name], d), d) for name, d in dtypes.items()}
        outputs = {name: self.specs[argument.value] for name, argument in start.items()}
        changing = {
            n: replace(state[n], dtype=s.dtype, bits=s.bits, total_bits=s.total_bits)
            for n, s in outputs.items()
        }
        fixed = {name: operand for name, operand in weak.items() if name not in fields.next}
        nodes, inside, following = self._body(
            repeat, self._inside(scope, path, changing, fixed), path
        )

        after = {}
        for name, operand in following.items():
            _require_same(name, outputs[name], operand)
            after[name] = Argument(self._value(operand, dtypes[name]), dtypes[name])
            if (either := _covering(outputs[name], self.specs[after[name].value])) != outputs[name]:
                self.may_grow, outputs[name] = True, either
        outputs["iterations"] = Spec(DType.INT64, ())
        collect = {ref: self._collected(ref, inside) for ref in fields.collect}
        for ref, argument in collect.items():
            each = self.specs[argument.value]
            outputs[ref] = replace(each, shape=check_shape((fields.times, *each.shape), each.dtype))
            if fields.until is not None:
                self.open_ended.add(f"{node_id}.{ref}")
        until = None if fields.until is None else self._condition(fields.until, inside)
        loop = Loop(nodes, fields.times, after, collect, until)
        return Node(node_id, "repeat", start, {}, outputs, loop=loop)

    def _as_state(self, loop: str, first: Operand, before: list[Node]) -> Operand:
        return first

    def _state_dtypes(
        self, repeat: Repeat, scope: Scope, path: str, state: dict[str, Operand]
    ) -> dict[str, DType]:
        """Weak state takes the dtype that a trial pass makes of it."""

        # In a trial, a start of 0.0 may still turn out to be an index.
        starts = {n: x.floats_as_ints() if n in repeat.fields.next else x for n, x in state.items()}

        def following(assumed: dict[str, DType]) -> dict[str, Operand]:
            typed = {name: replace(state[name], dtype=dtype) for name, dtype in assumed.items()}
            weak = {name: each for name, each in starts.items() if name not in assumed}
            trial = replace(self, constants=self.constants.copy(), untyped=self.untyped.copy())
            return trial._body(repeat, trial._inside(scope, path, typed, weak), path)[2]

        dtypes = {name: each.dtype for name, each in state.items() if each.dtype}
        if open_names := [name for name in repeat.fields.next if name not in dtypes]:
            after = following(dtypes)
            dtypes |= {name: dtype for name in open_names if (dtype := after[name].dtype)}
            for _ in open_names:  # One whose next is another's value has that one's dtype.
                known = {id(starts[name].inline): dtype for name, dtype in dtypes.items()}
                like = {n: id(after[n].inline) for n in open_names if n not in dtypes}
                if not (found := {n: known[key] for n, key in like.items() if key in known}):
                    break
                dtypes |= found
            # 1.0 times an index would be an integer, and wrap. It stays a float if it can.
            floats = {
                name: DType.FLOAT64
                for name in open_names
                if name in dtypes and dtypes[name].numpy.kind in "iu"
                if (inline := state[name].inline) and inline.has_floats
            }
            with contextlib.suppress(TeleflopError):
                after = following(dtypes | floats) if floats else {}
                dtypes |= floats if all(after[n].dtype is DType.FLOAT64 for n in floats) else {}
        return {name: dtypes.get(name) or _natural_dtype(each) for name, each in state.items()}

    def _inside(
        self, scope: Scope, path: str, typed: dict[str, Operand], weak: dict[str, Operand]
    ) -> Scope:
        """The scope in which a loop's state and its index can be named."""
        specs = {
            name: Spec(x.dtype, x.shape, x.bits, total_bits=x.total_bits)
            for name, x in typed.items()
            if x.dtype
        }
        specs["index"] = Spec(DType.INT64, ())
        self.specs.update({path + name: spec for name, spec in specs.items()})
        return scope.new_child({**{name: path + name for name in specs}, **weak})

    def _body(
        self, repeat: Repeat, scope: Scope, path: str
    ) -> tuple[list[Node], Scope, dict[str, Operand]]:
        inside = scope.new_child()
        nodes = self.nodes(repeat.steps, inside, path)
        after = {n: self._resolve(f"next.{n}", x, inside) for n, x in repeat.fields.next.items()}
        for operand in after.values():
            operand.require_dense("a loop")
        return nodes, inside, after

    def _collected(self, ref: str, scope: Scope) -> Argument:
        value = self.step_output(ref, scope, "collect")
        self._require_known_shape(ref, value, "collect")
        Operand("collect", nnz=self.specs[value].nnz).require_dense("a loop")
        return Argument(value, self.specs[value].dtype)

    def _condition(self, ref: str, scope: Scope) -> Argument:
        operand = self._resolve("until", Operand(ref=ref, is_scalar=True), scope)
        if operand.dtype is DType.BIGINT:
            raise UnsupportedDtype("until is a big integer. Use bigint_compare.", field="until")
        dtype = operand.dtype or _natural_dtype(operand)
        return Argument(self._value(operand, dtype), dtype, is_scalar=True)

    def _resolve(self, name: str, operand: Operand, scope: Scope) -> Operand:
        """The operand with its dtype and shape. Its ref becomes the name of a value."""
        with about(name):
            if operand.ref is None:
                return operand.resolved(name, None)
            value = self._find(operand.ref, scope, name)
            if isinstance(value, Operand):
                return replace(value, is_scalar=operand.is_scalar).resolved(name, None)
            self._require_known_shape(operand.ref, value, name)
            return operand.resolved(name, self.specs[value], value)

    def _find(self, ref: str, scope: Scope, field: str) -> str | Operand:
        value = scope.get(ref)
        if isinstance(value, Operand) or value in self.specs:
            return value
        if is_stored(ref):
            raise no_such_array(ref, field)
        if value:
            outputs = ", ".join(name for name in scope if name.startswith(f"{ref}."))
            raise InvalidRequest(f"{ref} has no result. Name one of: {outputs[:500]}.", field=field)
        known = [name for name in scope if not is_stored(name)]
        advice = nearest(ref, known) if known else 'A ref looks like "arr_01J..." or "@alias".'
        raise InvalidRequest(f"{quoted(ref)} is neither a number nor a ref. {advice}", field=field)

    def _value(self, operand: Operand, dtype: DType) -> str:
        """The name of the operand's value. Inline values become a constant, already cast."""
        name = f"#{len(self.constants)}" if operand.inline else operand.ref or ""
        if operand.is_checked or (operand.dtype is None and dtype is DType.INT64):
            self.untyped.add(name)
        if operand.inline is None:
            return name
        with about(operand.name):
            constant = Constant(*to_bytes(operand.inline.to_host(dtype)), operand.inline)
            self._check_size(operand.name, constant.layout.spec)
        self.specs[name] = constant.layout.spec
        self.constants.append(constant)
        return name

    def _require_known_shape(self, ref: str, value: str, field: str) -> None:
        if value in self.open_ended:
            raise ShapeMismatch(
                f"The length of {ref} depends on when its loop stops, so it can only be an output. "
                "Leave until out, or use it in another job.",
                field=field,
            )

    def _check_size(self, name: str, spec: Spec) -> None:
        check_shape(spec.shape)
        if self.limits:
            self.limits.check(name, spec)


def _require_new(name: str, scope: Scope, field: str) -> None:
    if name in scope:
        raise InvalidRequest(f"{name!r} already names a step or a state here.", field=field)


def _require_same(name: str, spec: Spec, following: Operand) -> None:
    if following.dtype not in (None, spec.dtype):
        raise UnsupportedDtype(
            f"The state {name} is {spec.dtype}, but its next is {following.dtype}. Cast one.",
            field=following.name,
        )
    if following.shape != spec.shape:
        raise ShapeMismatch(
            f"The state {name} has shape {list(spec.shape)}, but its next has "
            f"{list(following.shape)}.",
            field=following.name,
        )


def _covering(a: Spec, b: Spec) -> Spec:
    """A spec that holds for the values of both, which have one dtype and shape."""
    if a.bits is None or b.bits is None:
        return a
    total = max(x.size * (x.bits or 0) if x.total_bits is None else x.total_bits for x in (a, b))
    return Spec.of_integers(a.shape, max(a.bits, b.bits), total, is_decimal=a.is_decimal)


def _natural_dtype(weak: Operand) -> DType:
    if weak.inline and weak.inline.values.dtype.kind == "O" and weak.inline.is_integral:
        return DType.BIGINT
    return DType.COMPLEX128 if weak.is_complex else DType.FLOAT64
