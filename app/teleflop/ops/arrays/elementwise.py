"""Arithmetic on arrays, written as an expression."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field

from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest, quoted
from teleflop.ops import batches
from teleflop.ops.arrays.functions import FUNCTIONS, Function, Rule, Weak
from teleflop.ops.arrays.grammar import NAME, parse
from teleflop.ops.arrays.options import common_dtype
from teleflop.ops.arrays.program import CHECKED, translate
from teleflop.ops.checks import broadcast, floating_dtype, refuse_bigint
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Form, Operand

MAX_ARGS = 32

_ONLY_WHERE = (
    "an expression takes that only in where(condition, a, b), with three names. "
    "Use the bigint ops, or cast it first"
)


def _functions(which: Callable[[Function], bool]) -> str:
    return ", ".join(f.spelling for f in FUNCTIONS.values() if not f.precedence and which(f))


class Elementwise(Op):
    __doc__ = f"""
    An expression of arrays, element by element, with NumPy's broadcasting and promotion.

    It has numbers, `pi`, `+ - * / // % **`, comparisons, `& | ~`, and the functions below, which
    mean what they do in NumPy or scipy.special. On a GPU the whole of it is one kernel.

    These compute integers as float64: {_functions(lambda f: f.rule is Rule.FLOATING)}.
    These do not: {_functions(lambda f: f.rule is not Rule.FLOATING)}.
    All take complex numbers but {_functions(lambda f: "c" not in f.kinds)}.

    Big integers take only `where(condition, a, b)`, with three names.
    """

    name = "elementwise"
    dtypes = tuple(DType)
    forms = {"args": Form.SCALAR_OR_MATRIX}
    example = {"expr": "maximum(s - k, 0)", "args": {"s": [90, 100, 112.5], "k": 100}}
    answer = {"result": [0, 0, 12.5]}

    expr: str
    args: dict[str, Operand] = Field(default_factory=dict, max_length=MAX_ARGS)
    """The arrays and numbers that the names in expr stand for."""

    def check(self) -> Signature:
        for name in self.args:
            if not re.fullmatch(NAME, name):
                raise InvalidRequest(
                    f"{quoted(name)} cannot be a name in args. Use letters, digits and _, "
                    "and no digit first.",
                    field="args",
                )
        if batches.has_integers(*self.args.values()):
            return self._choosing()
        masks = self._masks()
        types = {
            name: self._type(operand.floats_as_ints() if name in masks else operand)
            for name, operand in self.args.items()
        }
        program = translate(self.expr, types)
        inputs = {self.args[name].name: self.args[name].shape for name in program.inputs}
        result = Spec(program.dtype, broadcast("args", **inputs))
        dtypes = {
            self.args[name].name: dtype
            if isinstance(dtype, DType) and name in program.inputs
            else None
            for name, dtype in types.items()
        }
        return Signature(
            {"result": result},
            program.dtype,
            dtypes,
            scalars=[name for name, shape in inputs.items() if shape == ()],
            options={"expr": program.code, "constants": program.constants, "names": program.inputs},
        )

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        return CHECKED not in options["expr"]

    def _choosing(self) -> Signature:
        """Of `where` on big integers. Its condition becomes one too."""
        *terms, last = parse(self.expr)
        names = [term for term in terms if isinstance(term, str) and term in self.args]
        if last is not FUNCTIONS["where"] or names != terms:
            refuse_bigint(*self.args.values(), why=_ONLY_WHERE)
        result = batches.chosen(*(self.args[name] for name in names))
        unused = {x.name: None for name, x in self.args.items() if name not in names}
        options = {"expr": "where", "names": names}
        return Signature(
            {"result": result}, DType.BIGINT, unused, options=options, scratch=result.size
        )

    def _masks(self) -> set[str]:
        """The names that only `&`, `|` and `~` take. These need integers, so 2.0 is one there."""
        if not any(sign in self.expr for sign in "&|~"):
            return set()
        stack: list[str] = []
        others: set[str] = set()
        for term in parse(self.expr):
            if isinstance(term, Function):
                others.update(stack[-term.arity :] if "f" in term.kinds else ())
                del stack[-term.arity :]
            stack.append(term if isinstance(term, str) else "")
        return self.args.keys() - others

    def _type(self, operand: Operand) -> DType | Weak:
        """An operand's dtype. A weak number stands for itself, as if it were written in expr."""
        if operand.dtype:
            return operand.dtype
        assert operand.inline
        if operand.shape:
            typed = [other for other in self.args.values() if other.dtype]
            dtype = common_dtype(operand, *typed) if typed else floating_dtype([operand])
            return DType.FLOAT64 if operand.inline.has_floats and not dtype.is_inexact else dtype
        number: Weak = operand.inline.values.item()
        return int(number) if isinstance(number, bool) else number
