"""Shape inference: checks each step against the dtypes and shapes that reach it, making a node."""

import contextlib
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from teleflop.aliases import is_stored
from teleflop.arrays import DENSE, DType, Layout, Shape, Spec, check_shape, to_bytes
from teleflop.errors import (
    InvalidRequest,
    ShapeMismatch,
    TeleflopError,
    TooLarge,
    UnsupportedDtype,
    about,
    nearest,
    no_such_array,
    quoted,
)
from teleflop.formats.inline import Inline
from teleflop.graph import column_major, index_base, matrices
from teleflop.graph.nodes import Argument, Graph, Loop, Node
from teleflop.graph.pipeline import MAX_ARRAYS, Pipeline, Repeat, Steps, checked_name
from teleflop.ops import Op, Operand
from teleflop.ops.arrays.options import common_dtype
from teleflop.ops.arrays.shaping import Reshape
from teleflop.ops.checks import refuse_bigint
from teleflop.ops.quoted_indices import counting_from_one

if TYPE_CHECKING:  # The client plans too, and has no settings.
    from teleflop.settings import Limits

Scope = ChainMap[str, str | Operand]
"""What each ref that can be written here means: a value's name, or weak values."""


class Constant(NamedTuple):
    """Inline values as a node takes them, and as they were given."""

    layout: Layout
    pieces: list[memoryview]
    source: Inline


def infer(
    pipeline: Pipeline, stored: Mapping[str, Spec], limits: "Limits | None"
) -> tuple[Graph, list[Constant]]:
    """The graph, in which `$n` is the nth of `stored` and `#n` the nth of the constants."""
    names = {ref: f"${index}" for index, ref in enumerate(stored)}
    specs = {names[ref]: spec for ref, spec in stored.items()}
    builder = _Builder(specs, limits, pipeline.index_base, pipeline.matrices)
    scope: Scope = ChainMap({}, dict(names))
    try:
        nodes = builder.nodes(pipeline.steps, scope, "")
    except TeleflopError as error:
        if pipeline.index_base:
            error.detail = counting_from_one(error.detail)
        raise
    outputs = builder.last_outputs
    if pipeline.outputs is not None:
        outputs = {ref: builder.step_output(ref, scope, "outputs") for ref in pipeline.outputs}
    if len(outputs) > MAX_ARRAYS:
        raise TooLarge(f"A job has at most {MAX_ARRAYS} outputs. Name them.", field="outputs")
    given = [*names.values(), *(f"#{index}" for index in range(len(builder.constants)))]
    inputs = {name: builder.specs[name] for name in given}
    scalars = {
        f"#{index}": b"".join(pieces)
        for index, (layout, pieces, source) in enumerate(builder.constants)
        if layout.kind is DENSE and not layout.shape and not source.values.shape
    }
    graph = Graph(nodes, inputs, outputs, frozenset(builder.untyped), builder.may_grow, scalars)
    return graph, builder.constants


@dataclass
class _Builder:
    specs: dict[str, Spec]
    limits: "Limits | None"
    index_base: int
    matrices: bool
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

    def _step(self, node_id: str, op: Op, scope: Scope, nodes: list[Node]) -> dict[str, str]:
        operands = self._operands(op, scope)
        if self.index_base or self.matrices:
            return self._translated(node_id, op, operands, nodes)
        return self._add(self._node(node_id, op.with_operands(operands), operands), nodes)

    def _translated(
        self, step: str, op: Op, given: dict[str, Operand], nodes: list[Node]
    ) -> dict[str, str]:
        """A step of another language's: its node, among those that convert to and from it."""
        operands = dict(given)
        if self.matrices:
            for name, x in given.items():
                if not (x.inline and x.shape):
                    shape = matrices.taken(op, x, given.values())
                    operands[name] = self._reshaped(step, x, shape, nodes)
        for name, shape in column_major.aligned(op, operands, given).items():
            x = replace(operands[name], name=f"{name}.aligned")
            operands[name] = replace(self._reshaped(step, x, shape, nodes), name=name)
        op = column_major.with_defaults(op, operands, is_matlab=self.matrices)
        if self.index_base and op.index_fields:
            op = self._from_zero(step, op, operands, nodes)
        before, op, after = column_major.by_columns(op.with_operands(operands))
        if before:
            value = self._value(operands["x"], common_dtype(operands["x"]))
            value = self._convert(step, "x", value, before, nodes)
            operands["x"] = Operand().resolved("x", self.specs[value], value)
        values = self._add(self._node(step, op.with_operands(operands), operands), nodes)
        for output, value in values.items():
            counts = index_base.steps_to_one() * (self.index_base and output in op.index_outputs)
            value = self._convert(step, output, value, after + counts, nodes)
            if self.matrices:
                typed = [x for x in given.values() if x.ref not in self.untyped]
                casts = matrices.steps_to_double(op, output, self.specs[value], typed)
                value = self._convert(step, output, value, casts, nodes)
                y = Operand().resolved(f"{output}.out", self.specs[value], value)
                shape = matrices.given_back(op, given.get("x"), operands.get("x"), y.shape)
                value = self._reshaped(step, y, shape, nodes).ref or ""
            values[output] = value
        return values

    def _reshaped(self, step: str, x: Operand, shape: Shape, nodes: list[Node]) -> Operand:
        """Sparse matrices and big integers keep theirs."""
        if x.inline and shape != x.shape:
            inline = replace(x.inline, values=x.inline.values.reshape(shape))
            return replace(x, inline=inline, shape=shape)
        if shape == x.shape or not x.ref or x.nnz is not None or x.dtype is DType.BIGINT:
            return x
        reshape = Reshape.parse({"x": index_base.SOURCE, "shape": list(shape)})
        return replace(x, ref=self._convert(step, x.name, x.ref, [reshape], nodes), shape=shape)

    def _from_zero(
        self, node_id: str, op: Op, operands: dict[str, Operand], nodes: list[Node]
    ) -> Op:
        """The op with options that count from 0. Its indices are replaced in `operands`."""
        for name, x in operands.items():
            if name.partition(".")[0] not in op.index_fields or not index_base.holds_integers(x):
                continue
            if x.inline:
                operands[name] = index_base.written_from_zero(x, x.inline)
            elif x.ref and x.dtype:
                value = self._convert(
                    node_id, name, x.ref, index_base.steps_to_zero(x.dtype), nodes
                )
                operands[name] = Operand(name, value, dtype=DType.INT64, shape=x.shape)
        op = op.with_operands(operands)
        return op.with_fields(op.options_from_zero())

    def _convert(self, step: str, name: str, value: str, ops: list[Op], nodes: list[Node]) -> str:
        """Add nodes that take a value through these ops, for a field or an output of a step."""
        for op in ops:
            operands = self._operands(op, ChainMap({index_base.SOURCE: value}))
            node_id = f"{step}:{name.replace('.', ':')}:{op.name}"
            node = self._node(node_id, op.with_operands(operands), operands)
            self._check_size(name, node.outputs["result"])
            self.specs.update(node.values())
            nodes.append(node)
            value = f"{node_id}.result"
        return value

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
            state[name] = self._resolve(f"state.{name}", operand, scope)
            state[name].require_dense("a loop")
            if self.matrices and not state[name].inline:
                shape = matrices.as_matrix(state[name].shape)
                state[name] = self._reshaped(node_id, state[name], shape, before)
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
        nodes: list[Node] = []
        if self.index_base and repeat.reads_index():
            index, steps_up = f"{path}index", index_base.steps_to_one()
            self.untyped.add(index := self._convert(index, "", index, steps_up, nodes))
            scope = scope.new_child({"index": index})
        inside = scope.new_child()
        nodes += self.nodes(repeat.steps, inside, path)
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
