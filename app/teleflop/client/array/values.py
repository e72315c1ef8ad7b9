"""The graph behind Arrays. A value's contents never change, so any number of steps may read it.

The steps here are those that views and writes are made of. They are too frequent to be checked by
the planner, so their callers see to the shapes.
"""

from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType, Shape, Spec
from teleflop.client.array.leases import Lease
from teleflop.errors import TeleflopError

Dtype = np.dtype[Any]

CARRIED_BYTES = 2**13
"""Up to here, values from the host travel in the jobs that read them."""

numbers = count()


class Step:
    """An op that has not run. `fields` is its JSON, in which `inputs` stand as they are."""

    __slots__ = ("error", "fields", "inputs", "number", "op")

    def __init__(self, op: str, fields: dict[str, Any], inputs: tuple["Value", ...]) -> None:
        self.op, self.fields, self.inputs = op, fields, inputs
        self.number: float = next(numbers)
        self.error: TeleflopError | None = None


class Value:
    """Either an `output` of a `step`, or known: on the `host`, under a `lease`, or both."""

    __slots__ = ("__weakref__", "dtype", "host", "lease", "origin", "output", "shape", "step")

    def __init__(
        self, dtype: Dtype, shape: Shape, step: Step | None = None, output: str = "result"
    ) -> None:
        self.dtype, self.shape, self.step, self.output = dtype, shape, step, output
        self.host: Any = None
        self.lease: Lease | None = None
        self.origin: Any = None
        """How lineage.py makes it again."""

    @property
    def nbytes(self) -> int:
        nbytes: int = self.dtype.itemsize
        for n in self.shape:
            nbytes *= n
        return nbytes

    @property
    def spec(self) -> Spec:
        """The length of big integers is for the service to judge."""
        if self.dtype.hasobject:
            return Spec(DType.BIGINT, self.shape, 1)
        return Spec(DType.of(self.dtype), self.shape)

    @property
    def is_carried(self) -> bool:
        """Whether it is here and small, so that moving its elements needs no job."""
        return self.host is not None and self.host.nbytes <= CARRIED_BYTES


class SparseValue(Value):
    """It is never on the host. Until it is computed, `nnz` is the planner's estimate."""

    __slots__ = ("nnz",)

    nnz: int

    @property
    def nbytes(self) -> int:
        return self.spec.nbytes

    @property
    def spec(self) -> Spec:
        return Spec(DType.of(self.dtype), self.shape, nnz=self.nnz)


def value_of(spec: Spec, step: Step | None = None, output: str = "result") -> Value:
    if spec.nnz is None:
        return Value(spec.dtype.numpy, spec.shape, step, output)
    value = SparseValue(spec.dtype.numpy, spec.shape, step, output)
    value.nnz = spec.nnz
    return value


def on_host(array: NDArray[Any]) -> Value:
    """Nobody may write to the array afterwards."""
    value = Value(array.dtype, array.shape)
    value.host = array
    return value


def made_by(op: str, dtype: Dtype, shape: Shape, x: Value, /, **options: Any) -> Value:
    """The result of an op whose only operand is `x`."""
    options["x"] = x
    return Value(dtype, shape, Step(op, options, (x,)))


def expression(text: str, dtype: Dtype, shape: Shape, *operands: Value) -> Value:
    """The operands are named a, b and c."""
    fields = {"expr": text, "args": dict(zip("abc", operands, strict=False))}
    return Value(dtype, shape, Step("elementwise", fields, operands))


def cast(x: Value, dtype: Dtype) -> Value:
    """As NumPy's astype, except that a float which no integer dtype holds fails."""
    if x.dtype == dtype:
        return x
    if x.host is not None and not x.shape and np.can_cast(x.dtype, dtype, "same_kind"):
        with np.errstate(over="ignore"):
            return on_host(x.host.astype(dtype))
    if x.dtype.kind == "c" and dtype.kind == "b":
        return expression("a != 0", dtype, x.shape, x)
    if x.dtype.kind == "c" and dtype.kind != "c":
        return cast(expression("real(a)", np.finfo(x.dtype).dtype, x.shape, x), dtype)
    return made_by("cast", dtype, x.shape, x, dtype=dtype.name)
