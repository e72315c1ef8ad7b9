"""The one table of elementwise operators and functions, with the dtypes that each takes and gives.

The grammar, the typing, both backends, the client and the reference page read it. A new function
needs a row here, and device code in the namespace `numpy` of the CUDA backend's kernels/arrays/.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import itemgetter
from statistics import NormalDist
from typing import Any

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import UnsupportedDtype

Weak = bool | int | float | complex
"""A number without a dtype, which takes the precision of what it meets."""

_ALL, _ORDERED, _NOT_BOOL, _BITS = "biufc", "biuf", "iufc", "biu"


class Rule(Enum):
    """How a function's dtypes follow from the one that its arguments promote to."""

    SAME = auto()
    COUNTING = auto()
    """The same, but bool becomes int8."""
    QUOTIENT = auto()
    """The same, but integers become float64."""
    FLOATING = auto()
    """Each integer argument becomes float64 before they promote."""
    TEST = auto()
    """The result is bool."""


@dataclass(frozen=True)
class Function:
    name: str
    """As NumPy or scipy.special has it, and as the kernels do."""
    spelling: str
    arity: int
    rule: Rule
    kinds: str = _ALL
    """The kinds of dtype that it computes in, by NumPy's letters."""
    gives_real: bool = False
    precedence: int = 0
    """Of an operator: a higher one binds more tightly. A function that is called by name has 0."""
    on_scalars: Callable[..., Any] | None = None
    """Folds weak numbers, where NumPy's function is missing or poor. The client has no SciPy."""
    folds: bool = True
    """If not, a backend computes it even of weak numbers, and the result has a dtype."""
    bound: Callable[[Sequence[int]], int] | None = None
    """Of integers: a bound on the magnitude of its value, from those of its arguments."""
    can_wrap: bool = False
    """Whether that value can overflow. Both backends then have a `checked_` form of it."""

    @property
    def template(self) -> str:
        """How an expression applies it, with {} for each argument."""
        if not self.precedence:
            return f"{self.spelling}({', '.join(['{}'] * self.arity)})"
        return f"({{}} {self.spelling} {{}})" if self.arity == 2 else f"({self.spelling}{{}})"

    def signature(self, arguments: Sequence[DType | Weak]) -> tuple[list[DType], DType]:
        """The dtypes that the arguments are cast to, and that of the result."""
        if self.name == "where":
            dtype = _promoted(arguments[1:])
            return [DType.BOOL, dtype, dtype], dtype
        if self.name == "ldexp":
            if _kind(arguments[1]) not in "biu":
                raise UnsupportedDtype("The exponent of ldexp must be an integer.", field="expr")
            exponent, arguments = _widest(arguments[1]), arguments[:1]
        if self.rule is Rule.FLOATING:
            arguments = [a if _kind(a) in "fc" else _as_float(a) for a in arguments]
        dtype = _promoted(arguments)
        if self.rule is Rule.QUOTIENT and not dtype.is_inexact:
            dtype = DType.FLOAT64
        if self.rule is Rule.COUNTING and dtype is DType.BOOL:
            dtype = DType.INT8
        if dtype.numpy.kind not in self.kinds:
            advice = _ADVICE[dtype.numpy.kind]
            raise UnsupportedDtype(f"{self.spelling} does not take {dtype}. {advice}", field="expr")
        if self.name == "ldexp":
            return [dtype, exponent], dtype
        if self.name == "complex":
            return [dtype, dtype], dtype.complex
        if self.rule is not Rule.TEST:
            return [dtype] * self.arity, dtype.real if self.gives_real else dtype
        if all(_kind(a) in "biu" for a in arguments):
            # Integers compare by value, also where no one dtype holds them both.
            return [_widest(a) for a in arguments], DType.BOOL
        return [dtype] * self.arity, DType.BOOL

    def fold(self, arguments: Sequence[Weak]) -> Weak:
        """The value for weak arguments: exact for integers, and else in double precision."""
        dtypes, result = self.signature(arguments)
        if self.name == "where":
            return arguments[1] if arguments[0] else arguments[2]
        function = self.on_scalars or getattr(np, self.name)
        wide = np.array(arguments, complex if dtypes[0].is_complex else float)
        with np.errstate(all="ignore"):
            if result.is_inexact or (self.rule is Rule.TEST and self.arity == 1):
                return _plain(function(*wide))
            if result is DType.BOOL and self.rule is not Rule.TEST:
                return _plain(function(*arguments))
            # The estimate finds a division by zero, and a power too long to work out.
            if "f" in self.kinds and not np.isfinite(estimate := function(*wide)):
                return _plain(estimate)
            return _plain(function(*(np.array([a], object) for a in arguments))[0])


def _ndtr(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def _ndtri(p: float) -> float:
    ends = {0.0: -math.inf, 1.0: math.inf}
    return NormalDist().inv_cdf(p) if 0 < p < 1 else ends.get(p, math.nan)


def log1p(x: Any) -> Any:
    """NumPy's rounds 1 + x if x is complex, and so loses the digits of a small one."""
    if not np.iscomplexobj(x):
        return np.log1p(x)
    z = np.asarray(x, np.complex128)
    shifted = z.copy()
    shifted.real += 1  # Adding a complex 1 would lose the sign of a zero on the branch cut.
    result = np.asarray(np.log(shifted))
    small = abs(z) < 0.5
    re, im = z.real[small], z.imag[small]
    result.real[small] = np.log1p(re * (2 + re) + im * im) / 2
    return result[()]


def ldexp(x: Any, n: Any) -> Any:
    """NumPy's takes only some integer dtypes."""
    return np.ldexp(x, np.clip(np.asarray(n, float), -9999, 9999).astype(np.intc))


def from_parts(re: Any, im: Any) -> Any:
    """re + 1j * im would turn an infinity into NaN, and lose the sign of a zero."""
    result = np.empty(np.broadcast(re, im).shape, np.result_type(re, np.complex64))
    result.real, result.imag = re, im
    return result[()]


# NumPy gives Python's integers no fmod, and shifts them without a limit.


def _fmod(a: Any, b: Any) -> Any:
    return np.sign(a) * (abs(a) % abs(b)) if a.dtype == object else np.fmod(a, b)


def _left_shift(a: Any, b: Any) -> Any:
    if a[0] and b[0] > np.finfo(float).maxexp:
        raise OverflowError
    return a << b if a[0] and b[0] >= 0 else [0]


def _right_shift(a: Any, b: Any) -> Any:
    return a >> b if b[0] >= 0 else [-(a[0] < 0)]


def _named(names: str, arity: int, rule: Rule, kinds: str = _ALL, **rest: Any) -> list[Function]:
    return [Function(name, name, arity, rule, kinds, **rest) for name in names.split()]


_FIRST, _SECOND = itemgetter(0), itemgetter(1)

_TABLE = [
    Function("less", "<", 2, Rule.TEST, _ORDERED, precedence=1),
    Function("less_equal", "<=", 2, Rule.TEST, _ORDERED, precedence=1),
    Function("greater", ">", 2, Rule.TEST, _ORDERED, precedence=1),
    Function("greater_equal", ">=", 2, Rule.TEST, _ORDERED, precedence=1),
    Function("equal", "==", 2, Rule.TEST, precedence=1),
    Function("not_equal", "!=", 2, Rule.TEST, precedence=1),
    Function("bitwise_or", "|", 2, Rule.SAME, _BITS, precedence=2),
    Function("bitwise_and", "&", 2, Rule.SAME, _BITS, precedence=3),
    Function("add", "+", 2, Rule.SAME, precedence=4, bound=sum, can_wrap=True),
    Function("subtract", "-", 2, Rule.SAME, _NOT_BOOL, precedence=4, bound=sum, can_wrap=True),
    Function("multiply", "*", 2, Rule.SAME, precedence=5, bound=math.prod, can_wrap=True),
    Function("divide", "/", 2, Rule.QUOTIENT, precedence=5),
    Function(
        "floor_divide", "//", 2, Rule.COUNTING, _ORDERED, precedence=5, bound=_FIRST, can_wrap=True
    ),
    Function("remainder", "%", 2, Rule.COUNTING, _ORDERED, precedence=5, bound=_SECOND),
    Function("positive", "+", 1, Rule.SAME, _NOT_BOOL, precedence=6),
    Function("negative", "-", 1, Rule.SAME, _NOT_BOOL, precedence=6, bound=_FIRST, can_wrap=True),
    Function("invert", "~", 1, Rule.SAME, _BITS, precedence=6),
    Function("power", "**", 2, Rule.COUNTING, precedence=7, can_wrap=True),
    Function("absolute", "abs", 1, Rule.SAME, gives_real=True, bound=_FIRST, can_wrap=True),
    *_named("where", 3, Rule.SAME, bound=max),
    *_named("sign", 1, Rule.SAME, _NOT_BOOL),
    *_named("real imag", 1, Rule.SAME, gives_real=True),
    *_named("conj", 1, Rule.COUNTING),
    *_named("isnan isinf isfinite", 1, Rule.TEST),
    *_named("signbit", 1, Rule.TEST, _ORDERED),
    *_named("floor ceil trunc", 1, Rule.SAME, _ORDERED),
    *_named("minimum maximum fmin fmax", 2, Rule.SAME, _ORDERED, bound=max),
    *_named("clip", 3, Rule.SAME, _ORDERED, bound=max),
    *_named("fmod", 2, Rule.COUNTING, _ORDERED, on_scalars=_fmod, bound=_FIRST),
    *_named("gcd", 2, Rule.SAME, "iu", bound=max, can_wrap=True),
    *_named("bitwise_xor", 2, Rule.SAME, _BITS),
    *_named("left_shift", 2, Rule.COUNTING, _BITS, on_scalars=_left_shift, can_wrap=True),
    *_named("right_shift", 2, Rule.COUNTING, _BITS, on_scalars=_right_shift, bound=_FIRST),
    *_named("angle", 1, Rule.FLOATING, gives_real=True),
    *_named("sqrt exp exp2 expm1 log log2 log10 rint", 1, Rule.FLOATING),
    *_named("log1p", 1, Rule.FLOATING, on_scalars=log1p),
    *_named("sin cos tan arcsin arccos arctan sinh cosh tanh", 1, Rule.FLOATING),
    *_named("arcsinh arccosh arctanh", 1, Rule.FLOATING),
    *_named("cbrt", 1, Rule.FLOATING, "f"),
    *_named("arctan2 hypot logaddexp copysign nextafter", 2, Rule.FLOATING, "f"),
    *_named("ldexp", 2, Rule.FLOATING, "f", on_scalars=ldexp),
    *_named("complex", 2, Rule.FLOATING, "f", on_scalars=from_parts),
    *_named("erf", 1, Rule.FLOATING, "f", on_scalars=math.erf),
    *_named("ndtr", 1, Rule.FLOATING, "f", on_scalars=_ndtr),
    *_named("ndtri", 1, Rule.FLOATING, "f", on_scalars=_ndtri),
    *_named("erfc erfcx erfinv erfcinv log_ndtr expit logit", 1, Rule.FLOATING, "f", folds=False),
    *_named("gamma gammaln digamma i0 i1 j0 j1 y0 y1", 1, Rule.FLOATING, "f", folds=False),
    *_named("xlogy", 2, Rule.FLOATING, "f", folds=False),
]
FUNCTIONS = {function.name: function for function in _TABLE}

_ADVICE = {
    "b": "Use ~ for not, != for a difference, or multiply by 1 to get integers.",
    "f": "It takes bool and integers. Put each comparison in parentheses, as in (a < b) & (b < c), "
    "and give an inline array of integers a dtype.",
    "c": "Apply real, imag or abs first.",
}


def _kind(argument: DType | Weak) -> str:
    return argument.numpy.kind if isinstance(argument, DType) else np.dtype(type(argument)).kind


def _as_float(argument: DType | Weak) -> DType | Weak:
    return DType.FLOAT64 if isinstance(argument, DType) else 0.0


def _promoted(arguments: Sequence[DType | Weak]) -> DType:
    kinds = (a.numpy if isinstance(a, DType) else type(a)() for a in arguments)
    return DType.of(np.result_type(*kinds))


def _widest(integer: Any) -> DType:
    is_unsigned = integer is DType.UINT64 if isinstance(integer, DType) else integer >= 2**63
    return DType.UINT64 if is_unsigned else DType.INT64


def _plain(value: Any) -> Weak:
    return value.item() if isinstance(value, np.generic) else value  # type: ignore[no-any-return]
