"""Turns a function of vectors and scalars, written as in a textbook, into a graph's nodes.

The function takes a namespace, and assigns its results there:

    def step(s):
        q = s.a @ s.p
        s.r -= s.rho / dot(s.p, q) * q

Sums are in double precision, and so are the scalars that follow from them. A scalar that meets a
vector takes the vector's precision.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partialmethod
from string import ascii_lowercase
from types import SimpleNamespace
from typing import Any, NamedTuple

from teleflop.arrays import DType, Shape, Spec
from teleflop.graph import Argument, Node
from teleflop.ops.arrays.program import translate
from teleflop_worker.backends.interface import Array

PRODUCT = "product"
"""The op of a node that applies an Operator."""

State = SimpleNamespace
Function = Callable[[State], None]


class Operator(NamedTuple):
    """A linear map, which a traced function applies with `@`. It keeps a vector's dtype."""

    shape: Shape
    apply: Callable[[Array], Array]
    identity: Hashable
    """Equal only where a recording of one may stand for the other."""
    nbytes: int = 0
    """What a recording of it keeps alive."""


@dataclass
class Trace:
    """An input is the value of its name."""

    specs: dict[str, Spec]
    nodes: list[Node] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    """The value that was assigned to each name. None is an input."""

    def add(self, op: str, given: dict[str, Argument], result: Spec, **options: Any) -> "Value":
        self.nodes.append(
            node := Node(str(len(self.nodes)), op, given, options, {"result": result})
        )
        self.specs.update(node.values())
        return Value(self, f"{node.id}.result", result.dtype, result.shape)

    def elementwise(self, text: str, *operands: Any, dtype: DType | None = None) -> "Value":
        """An expression of a, b and so on, which are values or Python's numbers."""
        named = dict(zip(ascii_lowercase, operands, strict=False))
        values = {name: each for name, each in named.items() if isinstance(each, Value)}
        vectors = [each for each in values.values() if each.shape]
        is_single = {each.dtype.real for each in vectors} - {DType.BOOL} == {DType.FLOAT32}
        dtypes = {
            n: _SINGLE.get(x.dtype, x.dtype) if is_single else x.dtype for n, x in values.items()
        }
        program = translate(text, named | dtypes, dtype)
        given = {
            f"args.{name}": Argument(values[name].name, dtypes[name]) for name in program.inputs
        }
        result = Spec(program.dtype, vectors[0].shape if vectors else ())
        options = {"expr": program.code, "constants": program.constants, "names": program.inputs}
        return self.add("elementwise", given, result, **options)


_SINGLE = {DType.FLOAT64: DType.FLOAT32, DType.COMPLEX128: DType.COMPLEX64}
_DOUBLE = {single: double for double, single in _SINGLE.items()}


def formula(text: str, *operands: Any) -> "Value":
    """Any expression of `elementwise`, in which a, b and so on are the operands."""
    trace = next(each.trace for each in operands if isinstance(each, Value))
    return trace.elementwise(text, *operands)


@dataclass(frozen=True, eq=False)
class Value:
    """A scalar, a vector or an Operator, as a traced function sees it."""

    trace: Trace
    name: str
    dtype: DType
    shape: Shape

    def _with(self, text: str, *others: Any) -> "Value":
        return formula(text, self, *others)

    __add__ = __radd__ = partialmethod(_with, "a + b")
    __mul__ = __rmul__ = partialmethod(_with, "a * b")
    __sub__, __truediv__ = partialmethod(_with, "a - b"), partialmethod(_with, "a / b")
    __lt__, __le__ = partialmethod(_with, "a < b"), partialmethod(_with, "a <= b")
    __and__, __or__ = partialmethod(_with, "a & b"), partialmethod(_with, "a | b")
    __neg__, __invert__ = partialmethod(_with, "-a"), partialmethod(_with, "~a")
    __abs__ = partialmethod(_with, "abs(a)")

    def __bool__(self) -> bool:
        raise TypeError("A traced value is not known on the host. Use where.")

    def __matmul__(self, x: "Value") -> "Value":
        given = {"a": Argument(self.name, self.dtype), "x": Argument(x.name, x.dtype)}
        return self.trace.add(PRODUCT, given, Spec(x.dtype, self.shape[:1]))

    @property
    def real(self) -> "Value":
        return self._with("real(a)") if self.dtype.is_complex else self

    def conj(self) -> "Value":
        return self._with("conj(a)") if self.dtype.is_complex else self

    def astype(self, dtype: DType) -> "Value":
        return self if dtype is self.dtype else self.trace.elementwise("a", self, dtype=dtype)

    def widened(self) -> "Value":
        """In double precision."""
        return self.astype(_DOUBLE.get(self.dtype, self.dtype))


def reduced(op: str, x: Value) -> Value:
    """`op` is a reduction of the catalogue, such as "sum"."""
    x = x.widened()
    result = Spec(x.dtype.real if op == "norm" else x.dtype, ())
    return x.trace.add(op, {"x": Argument(x.name, x.dtype)}, result, axes=list(range(len(x.shape))))


def dot(x: Value, y: Value) -> Value:
    return reduced("sum", x.widened().conj() * y.widened())


def norm(x: Value) -> Value:
    return reduced("norm", x)


def sqrt(x: Value) -> Value:
    return formula("sqrt(a)", x)


def hypot(x: Value, y: Value) -> Value:
    return formula("hypot(a, b)", x, y)


def maximum(x: Value, y: Value | float) -> Value:
    return formula("maximum(a, b)", x, y)


def where(condition: Value, x: Value | float, y: Value | float) -> Value:
    return formula("where(a, b, c)", condition, x, y)


def ratio(x: Value | float, y: Value) -> Value:
    """x / y, or 0 where y is, so that a pass which has nothing left to do changes nothing."""
    return formula("where(b == 0, 0, a / b)", x, y)


def traced(function: Function, specs: Mapping[str, Spec]) -> Trace:
    trace = Trace(dict(specs))
    inputs = {name: Value(trace, name, spec.dtype, spec.shape) for name, spec in specs.items()}
    function(state := State(**inputs))
    for name, value in vars(state).items():
        if value is not inputs.get(name):
            is_made = isinstance(value, Value) and value.name not in inputs
            trace.outputs[name] = (value if is_made else trace.elementwise("a", value)).name
    return trace
