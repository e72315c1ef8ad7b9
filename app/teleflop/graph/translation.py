"""Steps as R, MATLAB and Julia mean them: each node among those that convert to and from it."""

from collections import ChainMap
from dataclasses import dataclass, replace

from teleflop.arrays import DType, Shape
from teleflop.graph import column_major, index_base, matrices
from teleflop.graph.builder import Builder, Scope
from teleflop.graph.nodes import Node
from teleflop.graph.pipeline import Repeat
from teleflop.ops import Op, Operand
from teleflop.ops.arrays.options import common_dtype
from teleflop.ops.arrays.shaping import Reshape


@dataclass(kw_only=True)
class TranslatingBuilder(Builder):
    index_base: int
    matrices: bool

    def _step(self, step: str, op: Op, scope: Scope, nodes: list[Node]) -> dict[str, str]:
        given = self._operands(op, scope)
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

    def _as_state(self, loop: str, first: Operand, before: list[Node]) -> Operand:
        if not self.matrices or first.inline:
            return first
        return self._reshaped(loop, first, matrices.as_matrix(first.shape), before)

    def _body(
        self, repeat: Repeat, scope: Scope, path: str
    ) -> tuple[list[Node], Scope, dict[str, Operand]]:
        counting: list[Node] = []
        if self.index_base and repeat.reads_index():
            index, steps_up = f"{path}index", index_base.steps_to_one()
            self.untyped.add(index := self._convert(index, "", index, steps_up, counting))
            scope = scope.new_child({"index": index})
        nodes, inside, following = super()._body(repeat, scope, path)
        return counting + nodes, inside, following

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
