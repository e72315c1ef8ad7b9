"""What each op declares of its indices and of its operands' forms, held to its example."""

import math
from dataclasses import replace

import pytest

from teleflop.arrays import DType
from teleflop.graph import Pipeline
from teleflop.graph.inference import infer
from teleflop.ops import CATALOGUE
from teleflop.ops.manual import Kind, facts, parameters

each_op = pytest.mark.parametrize("op", CATALOGUE.values(), ids=CATALOGUE)


def node_of(request):
    return infer(Pipeline.of(request), {}, None)[0].nodes[0]


@each_op
def test_every_integer_is_declared_an_index_or_not(op):
    node = node_of(op.parse(op.example))
    integers = {p.name for p in parameters(op) if p.kind in (Kind.INTEGER, Kind.INTEGERS)}
    for name, value in (*node.arguments.items(), *node.outputs.items()):
        if value.dtype is not DType.BIGINT and value.dtype.numpy.kind in "iu":
            integers.add(name.partition(".")[0])
    indices = {*op.index_fields, *op.index_outputs}
    undeclared = integers - indices - set(op.plain_integers)
    assert not undeclared, "list them in index_fields, index_outputs or plain_integers"
    assert not indices.intersection(op.plain_integers)
    assert set(op.index_fields) <= op.model_fields.keys()
    assert set(op.index_outputs) <= set(op.outputs)


@each_op
@pytest.mark.parametrize("is_column", [True, False], ids=["columns", "rows"])
def test_the_forms_serve_a_language_that_has_only_matrices(op, is_column):
    request = op.parse(op.example)
    forms = {each["name"]: each["form"] for each in facts(op)["parameters"]}
    has_axes = bool({"axis", "axes"} & op.example.keys())

    def as_sent(name, operand):
        form, size = forms[name.partition(".")[0]], math.prod(operand.shape)
        form = form.replace("along_axis", "matrix" if has_axes else "vector")
        if len(operand.shape) > 1:
            shape = operand.shape
        elif size == 1 and "scalar" in form:
            shape = ()
        elif "vector" in form:
            shape = (size,)
        else:  # Only a column is a right-hand side, or joins another of a different length.
            shape = (size, 1) if is_column or name.startswith(("b", "arrays")) else (1, size)
        inline = replace(operand.inline, values=operand.inline.values.reshape(shape))
        return replace(operand, inline=inline, shape=shape)

    def sizes(node):
        return {name: spec.size for name, spec in node.outputs.items()}

    if op.name == "assign":  # Its options have an entry for each axis.
        assert forms["x"] == "matrix"
        return
    sent = node_of(request.with_operands({n: as_sent(n, x) for n, x in request.operands()}))
    assert sizes(sent) == sizes(node_of(request))
    assert not sent.warnings
