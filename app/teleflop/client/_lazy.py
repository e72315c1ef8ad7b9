"""Arrays that a pipeline will compute, with NumPy's operators and functions."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from teleflop.arrays import DType, Spec
from teleflop.client import _integers
from teleflop.client._scipy import is_sparse
from teleflop.client._sparse_operators import needs_dense, operate
from teleflop.client.array.dispatch import IMPLEMENTATIONS
from teleflop.client.array.tracing import traced
from teleflop.client.array.ufuncs import WEAK
from teleflop.errors import InvalidRequest, UnsupportedDtype
from teleflop.ops.arrays.functions import FUNCTIONS

_MOST_FUSED = 24  # terms in one expression; well inside the limits of `elementwise`

_UFUNCS = {name: function.template for name, function in FUNCTIONS.items()} | {
    "positive": "{}",
    "conjugate": "conj({})",
    "square": "({} ** 2)",
}
_WRITING = ("copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")


@dataclass(eq=False)
class Block:
    """The steps of a pipeline, or of one of its loops."""

    steps: list[dict[str, Any]] = field(default_factory=list)


class Builder(Protocol):
    """What a lazy array asks of its pipeline."""

    _blocks: list[Block]

    def array(self, value: Any, dtype: Any = None) -> "Lazy": ...
    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]: ...
    def _check(self, op: str, fields: dict[str, Any]) -> dict[str, Spec]: ...
    def _operand(self, value: Any) -> Any: ...
    def _source(self, value: "Lazy") -> Any: ...


def _reduction(op: str) -> Callable[..., "Lazy"]:
    def method(self: "Lazy", axis: Any = None, **options: Any) -> "Lazy":
        if op == "sum" and self.dtype == DType.BIGINT:
            return _integers.reduced(self._pipeline._run_op, op, self, axis, **options)  # type: ignore[no-any-return]
        return self._op(op, x=self, axes=axis, **options)

    return method


def _along(op: str) -> Callable[..., "Lazy"]:
    def method(self: "Lazy", axis: int | None = None) -> "Lazy":
        x, axis = (self.reshape(-1), 0) if axis is None else (self, axis)
        return self._op(op, x=x, axis=axis)

    return method


class Lazy(NDArrayOperatorsMixin):
    """An array of a pipeline, which never changes.

    Its operators know big integers and untyped ones. NumPy's other functions are an Array's.
    """

    def __init__(
        self,
        pipeline: Builder,
        block: Block,
        spec: Spec,
        *,
        source: Any = None,
        expression: tuple[str, tuple[Any, ...]] = ("", ()),
    ) -> None:
        self._pipeline, self._block, self._spec = pipeline, block, spec
        self._source = source
        self._expression = expression
        self._terms: int = 1 + sum(getattr(each, "_weight", 1) for each in expression[1])
        self.dtype: str = spec.dtype.value
        self.shape: tuple[int, ...] = spec.shape
        self.ndim, self.size = len(spec.shape), math.prod(spec.shape)
        self.layout = spec.kind.layout

    def __repr__(self) -> str:
        return f"<Lazy {self.dtype} {list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("A lazy array has no value yet. Use np.where, or a loop's until.")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A scalar has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Lazy"]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        raise TypeError("A lazy array has no value yet. Use (x == value).max().")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "A lazy array has no value yet. Get it with the pipeline's run, or join lazy arrays "
            "with np.concatenate."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is inputs[0] is self:
            del options["out"]  # Arrays never change, so `x += y` makes a new x.
        name, pipeline = ufunc.__name__, self._pipeline
        if "out" in options or method == "at":
            return NotImplemented
        if method != "__call__" or options:
            return self._as_on_arrays(getattr(ufunc, method), inputs, options)
        if any(map(is_sparse, inputs)):
            operands = [x if type(x) in WEAK else pipeline.array(x) for x in inputs]
            return operate(name, operands, self._op)
        if name == "matmul":
            return _matmul(*map(pipeline.array, inputs))
        if _has_bigint(inputs):
            return self._exactly(name, *inputs)
        if name in _UFUNCS:
            return self._fused(_UFUNCS[name], *inputs)
        return self._as_on_arrays(ufunc, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name == "clip" and len(args) == 3 and not options:
            x, low, high = args
            x = x if low is None else np.maximum(x, low)
            return x if high is None else np.minimum(x, high)
        if name == "where" and _has_bigint(args):
            return self._exactly(name, *args)
        if name in FUNCTIONS and name != "clip" and not options:  # those that are no ufuncs
            return self._fused(f"{name}({', '.join(['{}'] * len(args))})", *args)
        if name == "concatenate" and options.keys() <= {"axis"}:
            arrays, axis = args[0], options.get("axis", (*args, 0)[1])
            if axis is None:
                arrays = [self._pipeline.array(each).reshape(-1) for each in arrays]
            return self._op(name, arrays=arrays, axis=0 if axis is None else axis)
        if name == "take" and _has_bigint(args[:1]) and len(args) <= 3:
            return self._op(
                name, **dict(zip(("x", "indices", "axis"), args, strict=False)), **options
            )
        if name in _REARRANGEMENTS:
            return _REARRANGEMENTS[name](*args, **options)
        if isinstance(args[0], Lazy) and callable(getattr(Lazy, name, None)):
            return getattr(args[0], name)(*args[1:], **options)
        if function not in IMPLEMENTATIONS or "out" in options or name in _WRITING:
            return NotImplemented
        return self._as_on_arrays(function, args, options)

    def _as_on_arrays(self, function: Any, args: Any, options: Any) -> Any:
        def call(args: Any, options: Any) -> Any:
            return function(*args, **options)

        if any(map(is_sparse, (self, *args))):
            raise needs_dense(function.__name__)
        if self.dtype == DType.BIGINT:
            raise UnsupportedDtype(f"Big integers have no {function.__name__}.")
        return traced(call, (args, options), Lazy, self._pipeline._run_op)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return super().__pow__(exponent)
        return self._exactly("powmod", self, exponent, modulus)

    sum, mean, var, std, min, max = map(_reduction, ("sum", "mean", "var", "std", "min", "max"))
    argmin, argmax, cumsum = map(_along, ("argmin", "argmax", "cumsum"))

    def prod(self, *args: Any, **options: Any) -> Any:
        if self.dtype == DType.BIGINT:
            return _integers.reduced(self._pipeline._run_op, "prod", self, *args, **options)
        return self._as_on_arrays(np.prod, (self, *args), options)

    def bit_length(self) -> Any:
        """The bits of each integer's magnitude, as int64."""
        return self._exactly("bit_length", self)

    def isqrt(self) -> Any:
        """As `math.isqrt` of each integer, as big integers."""
        return self._exactly("isqrt", self)

    def norm(self, ord: None = None, axis: Any = None, keepdims: bool = False) -> "Lazy":
        """The 2-norm of the elements."""
        if ord is not None:
            raise InvalidRequest("norm is the 2-norm of the elements, and takes no ord.")
        return self._op("norm", x=self, axes=axis, keepdims=keepdims)

    def astype(self, dtype: Any) -> "Lazy":
        return self._op("cast", x=self, dtype=dtype)

    def reshape(self, *shape: Any) -> "Lazy":
        return self._op("reshape", x=self, shape=shape[0] if len(shape) == 1 else shape)

    def transpose(self, axes: Any = None) -> "Lazy":
        if is_sparse(self) and axes is None:
            return self._op("sparse_transpose", a=self)
        return self._op("transpose", x=self, axes=axes)

    def diagonal(self, *args: Any, **options: Any) -> Any:
        if is_sparse(self) and not (args or options):
            return self._op("sparse_diagonal", a=self)
        return self._as_on_arrays(np.diagonal, (self, *args), options)

    def toarray(self) -> "Lazy":
        """A sparse matrix as a dense one."""
        return self._op("sparse_to_dense", a=self)

    def conj(self) -> "Lazy":
        return self._fused("conj({})", self)

    @property
    def T(self) -> "Lazy":
        return self.transpose()

    @property
    def real(self) -> "Lazy":
        return self._fused("real({})", self)

    @property
    def imag(self) -> "Lazy":
        return self._fused("imag({})", self)

    def __getitem__(self, key: Any) -> "Lazy":
        """Slices, integers, None, one `...` and one array of indices."""
        keys = list(key) if isinstance(key, tuple) else [key]
        picks = [i for i, k in enumerate(keys) if not isinstance(k, slice | None) and k is not ...]
        arrays = [keys[i] for i in picks if type(keys[i]) is not int]
        if len(arrays) > 1 or (arrays and picks[-1] - picks[0] >= len(picks)):
            raise IndexError("A lazy array takes one array of indices, next to any integers.")
        if arrays and not isinstance(arrays[0], Lazy) and np.asarray(arrays[0]).dtype == bool:
            raise IndexError("A mask would make the shape unknown. Use np.where.")
        spare = self.ndim - sum(k is not None and k is not ... for k in keys)
        result, axis = self, 0
        for each in keys:
            rank = result.ndim
            if each is ...:
                axis += spare - 1
            elif each is None:
                result = result.reshape((*result.shape[:axis], 1, *result.shape[axis:]))
            elif not isinstance(each, slice):
                if isinstance(each, int) and not (
                    axis < rank and -result.shape[axis] <= each < result.shape[axis]
                ):
                    raise IndexError(f"Index {each} is outside axis {axis} of {self!r}.")
                result = self._op("take", x=result, indices=each, axis=axis)
                axis += result.ndim - rank
            elif each != slice(None):
                bounds = {"start": each.start, "stop": each.stop, "step": each.step}
                result = self._op("slice", x=result, axis=axis, **bounds)
            axis += 1
        return result

    @property
    def _weight(self) -> int:
        return self._terms if self._source is None else 1

    def _op(self, op: str, **fields: Any) -> "Lazy":
        result: Lazy = self._pipeline._run_op(op, fields)["result"]
        return result

    def _fused(self, template: str, *inputs: Any) -> "Lazy":
        pipeline, block = self._pipeline, self._pipeline._blocks[-1]
        operands = tuple(map(pipeline._operand, self._with_typed_lists(inputs)))
        is_long = sum(getattr(each, "_weight", 1) for each in operands) >= _MOST_FUSED
        for each in operands:  # What comes from outside a loop is computed once, before it.
            if isinstance(each, Lazy) and (is_long or each._block is not block):
                pipeline._source(each)
        args = {f"x{index}": each for index, each in enumerate(operands)}
        spec = pipeline._check("elementwise", {"expr": template.format(*args), "args": args})
        return Lazy(pipeline, block, spec["result"], expression=(template, operands))

    def _with_typed_lists(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Among integers a list has NumPy's dtype. Left weak, it would be narrowed, and wrap."""
        dtypes = {DType(x.dtype) for x in inputs if isinstance(x, Lazy)}
        if any(dtype.is_inexact for dtype in dtypes):
            return inputs

        def typed(values: Any) -> Lazy:
            # NumPy would round uint64 to float64 for a list of ints.
            is_unsigned = DType.UINT64 in dtypes and not _is_inexact(values)
            return self._pipeline.array(values, "uint64" if is_unsigned else None)

        return [typed(x) if isinstance(x, list | tuple | range) else x for x in inputs]

    def _fields(self) -> dict[str, Any]:
        """This array as the fields of one elementwise step."""
        args: dict[str, Any] = {}
        names: dict[int, str] = {}

        def written(each: Any) -> str:
            if isinstance(each, Lazy) and each._source is None:
                return each._expression[0].format(*map(written, each._expression[1]))
            name = names.setdefault(id(each), f"x{len(names)}")
            args[name] = each
            return name

        return {"expr": written(self), "args": args}

    def _exactly(self, name: str, *inputs: Any) -> Any:
        return _integers.applied(self._pipeline._run_op, name, *inputs)


def _has_bigint(inputs: Sequence[Any]) -> bool:
    return any(getattr(each, "dtype", None) == "bigint" for each in inputs)


def _matmul(a: Lazy, b: Lazy) -> Lazy:
    if 0 in (a.ndim, b.ndim):
        raise InvalidRequest("@ takes no scalar. Use *.")
    if a.ndim == b.ndim == 1:
        return a._op("dot", x=a, y=b)
    if (a.ndim, b.ndim) == (2, 1):
        return a._op("gemv", a=a, x=b)
    if (a.ndim, b.ndim) == (1, 2):
        return a._op("gemv", a=b, x=a, trans="transpose")
    return a._op("gemm", a=a, b=b)


def _roll(a: Lazy, shift: Any, axis: Any = None) -> Lazy:
    """As a tail joined to a head, in which the service recognises a roll."""
    if axis is None:
        return _roll(a.reshape(-1), shift, 0).reshape(a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
    for places, along in np.broadcast(shift, axes):
        if a.size and (cut := -operator.index(places) % a.shape[along]):
            parts = [a._op("slice", x=a, axis=along, **{end: cut}) for end in ("start", "stop")]
            a = a._op("concatenate", arrays=parts, axis=along)
    return a


def _pad(array: Lazy, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Lazy:
    if not isinstance(constant_values, Lazy) and np.ndim(constant_values):
        raise InvalidRequest("A lazy array is padded with one constant. Pad once for each.")
    before, after = np.broadcast_to(pad_width, (array.ndim, 2)).T
    value = {} if constant_values is None else {"value": constant_values}
    return array._op("pad", x=array, before=before, after=after, mode=mode, **value)


_REARRANGEMENTS: dict[str, Callable[..., Lazy]] = {"roll": _roll, "pad": _pad}


def _is_inexact(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_inexact, value))
    return isinstance(value, float | complex | np.inexact)
