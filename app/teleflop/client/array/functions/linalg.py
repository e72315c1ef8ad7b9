"""The solvers and factorisations of `np.linalg`.

NumPy's `solve`, `inv`, `cholesky` and `eig` compute at once: programs catch their LinAlgError.
Those of the array API, which has no such error, are lazy.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from teleflop.client.array.core import Array, arrays, compute, elementwise
from teleflop.client.array.dispatch import implements, missing
from teleflop.client.array.functions.norms import matrix_norm, vector_norm
from teleflop.client.array.functions.products import conjugated
from teleflop.client.array.ops import apply, apply_all

_UNSET: Any = object()
_TRIANGLES = {"L": "lower", "U": "upper"}


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _at_once(function: Callable[..., Array]) -> Callable[..., Any]:
    """It computes after the call, whose temporaries would otherwise be kept on the card."""

    @wraps(function)
    def computed(*args: Any, **options: Any) -> Array:
        compute(result := function(*args, **options))
        return result

    return computed


def solve(a: Any, b: Any) -> Any:
    a, b = arrays(a, b)
    if a.ndim == b.ndim == 2 and _is_surely_finite(a) and _is_surely_finite(b):
        return apply("solve", a=_square(a), b=b)
    (a, is_sound), sides = _finite(_square(a)), _matrices(b[:, None] if b.ndim == 1 else b)
    sides = sides.reshape((1,) * (a.ndim - sides.ndim) + sides.shape)  # or they may read as vectors
    columns = np.all(np.isfinite(sides), axis=-2, keepdims=True)
    x = apply("solve", a=a, b=elementwise("where", columns, sides, sides.dtype.type(0)))
    x = _or_nan(x, is_sound[..., None, None] & columns)
    return x[..., 0] if b.ndim == 1 else x


def inv(a: Array) -> Any:
    a, is_sound = _finite(_square(a))
    return _or_nan(apply("inv", a=a), is_sound[..., None, None])


def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    return apply("cholesky", a=_square(a), uplo="upper" if upper else "lower")


for _function in (solve, inv, cholesky):
    implements(getattr(np.linalg, _function.__name__))(_at_once(_function))


@implements(np.linalg.slogdet)
def slogdet(a: Array) -> SlogdetResult:
    a, is_sound = _finite(_square(a))
    return SlogdetResult(*(_or_nan(x, is_sound) for x in apply_all("slogdet", a=a).values()))


@implements(np.linalg.det)
def det(a: Array) -> Any:
    """In double precision, since the exponential magnifies the rounding of the logarithm."""
    sign, logarithm = slogdet(a.astype(np.result_type(a.dtype, np.float64), copy=False))
    return (sign * np.exp(logarithm)).astype(_floating(a), copy=False)


@implements(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    if mode == "raw":
        raise missing("numpy.linalg.qr with mode='raw'")
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode is 'reduced', 'complete' or 'r', and not {mode!r}.")
    a, is_sound = _finite(_matrices(a))
    factors = apply_all("qr", a=a, mode="reduced" if mode == "r" else mode)
    q, r = (_or_nan(x, is_sound[..., None, None]) for x in factors.values())
    return np.triu(r) if mode == "r" else QRResult(q, np.triu(r))


@implements(np.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if not compute_uv:
        return svdvals(a)
    return SVDResult(*apply_all("svd", a=_matrices(a), full_matrices=bool(full_matrices)).values())


@implements(np.linalg.svdvals)
def svdvals(x: Array, /) -> Any:
    return apply("svdvals", a=_matrices(x))


@implements(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> EigResult:
    return EigResult(*apply_all("eigh", a=_square(a), uplo=_triangle(UPLO)).values())


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return apply("eigvalsh", a=_square(a), uplo=_triangle(UPLO))


def complex_eig(a: Array) -> EigResult:
    return EigResult(*apply_all("eig", a=_square(a)).values())


def complex_eigvals(a: Array) -> Array:
    return apply("eigvals", a=_square(a))


@implements(np.linalg.eig)
def eig(a: Array) -> EigResult:
    compute(*(found := complex_eig(a)))
    return EigResult(*(x.real for x in found)) if _are_real(a, found.eigenvalues) else found


@implements(np.linalg.eigvals)
def eigvals(a: Array) -> Array:
    compute(values := complex_eigvals(a))
    return values.real if _are_real(a, values) else values


def expm(a: Array) -> Array:
    return apply("expm", a=_square(a))


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, ...]:
    """By the SVD, in double precision. The op `lstsq` scales the columns, and so may find a
    higher rank than NumPy does."""
    a, b = arrays(a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"The shapes {a.shape} and {b.shape} are not those of a linear system.")
    (m, n), dtype = a.shape, np.result_type(_floating(a), _floating(b))
    real, eps = np.finfo(dtype).dtype, float(np.finfo(np.float64).eps)
    a, sides = (x.astype(np.result_type(dtype, np.float64), copy=False) for x in (a, b))
    sides = sides[:, None] if b.ndim == 1 else sides
    u, s, vh = svd(a, full_matrices=False)
    is_large = _is_large(s, eps * max(m, n) if rcond is None else eps if rcond < 0 else rcond)
    x = _adjoint(vh) @ (_inverted(s, is_large)[:, None] * (_adjoint(u) @ sides))
    squares, rank = vector_norm(sides - a @ x, axis=0) ** 2, np.sum(is_large).astype(np.int32)
    x, s = x.reshape(n, *b.shape[1:]).astype(dtype, copy=False), s.astype(real, copy=False)
    del u, vh, a, sides  # The rank takes a job, which would keep whatever is still held.
    has_residuals = m > n and int(rank) == n
    return x, squares[: None if has_residuals else 0].astype(real), rank, s


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Any:
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("Give rcond or rtol, and not both.")
    u, s, vh = svd(a, full_matrices=False)
    if rcond is None:
        rcond = 1e-15 if rtol is _UNSET else _default_rtol(a) if rtol is None else rtol
    return (_adjoint(vh) * _inverted(s, _is_large(s, rcond))[..., None, :]) @ _adjoint(u)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("Give tol or rtol, and not both.")
    if A.ndim < 2:
        return np.any(A != 0).astype(np.int64)
    s = svdvals(A)
    if tol is not None:
        return np.sum(s > arrays(s, tol)[1][..., None], axis=-1)
    return np.sum(_is_large(s, _default_rtol(A) if rtol is None else rtol), axis=-1)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    """It is infinite for a singular matrix."""
    if 0 in _matrices(x).shape[-2:]:
        raise LinAlgError("An empty matrix has no condition number.")
    if p in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        return elementwise("where", s[..., 0] == 0, math.inf, ratio)
    is_singular = slogdet(x).sign == 0
    inverse = inv(elementwise("where", is_singular[..., None, None], _identity(x), x))
    product = matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p)
    return elementwise("where", is_singular, math.inf, product)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a, n = _square(a), operator.index(n)
    if n == 0:
        return np.broadcast_to(_identity(a), a.shape).copy()
    result = base = np.linalg.inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = arrays(a, b)
    if axes is not None:
        a = a.transpose([*(k for k in range(a.ndim) if k not in axes), *axes])
    if a.size != b.size**2 or math.prod(a.shape[b.ndim :]) != b.size:
        raise LinAlgError(f"The shapes {a.shape} and {b.shape} are not those of a square system.")
    return np.linalg.solve(a.reshape(b.size, b.size), b.reshape(b.size)).reshape(a.shape[b.ndim :])


@implements(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Any:
    if ind < 1:
        raise ValueError(f"ind must be positive, and is {ind}.")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return np.linalg.inv(a.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


def _matrices(a: Array) -> Any:
    if a.ndim < 2:
        raise LinAlgError(f"An array of shape {a.shape} is neither a matrix nor a stack of them.")
    return a


def _square(a: Array) -> Any:
    if _matrices(a).shape[-1] != a.shape[-2]:
        raise LinAlgError(f"The last two axes must be square, but the shape is {a.shape}.")
    return a


def _triangle(uplo: str) -> str:
    if uplo.upper() not in _TRIANGLES:
        raise ValueError(f"UPLO is 'L' or 'U', and not {uplo!r}.")
    return _TRIANGLES[uplo.upper()]


def _floating(a: Array) -> Any:
    return np.result_type(a.dtype, np.float32) if a.dtype.kind in "fc" else np.dtype(np.float64)


def _adjoint(a: Array) -> Any:
    return conjugated(a).mT


def _identity(a: Array) -> Any:
    n, m = a.shape[-2:]
    return apply("eye", device=a.device, n=n, m=m, dtype=a.dtype.name)


def _finite(a: Any) -> tuple[Any, Any]:
    """With the identity for each matrix that has NaN or infinity, and which ones have none.

    The ops refuse such a matrix, where NumPy gives NaN for it and answers the rest of the stack.
    """
    is_sound = np.all(np.isfinite(a), axis=(-2, -1))
    return elementwise("where", is_sound[..., None, None], a, _identity(a)), is_sound


def _is_surely_finite(a: Array) -> bool:
    """So that inverting a Cholesky factor, as mixtures do in each pass, is one step."""
    step = a._storage.value.step
    return step is not None and step.op in ("cholesky", "eye")


def _or_nan(x: Array, is_sound: Any) -> Any:
    return elementwise("where", is_sound, x, math.nan)


def _are_real(a: Array, eigenvalues: Any) -> bool:
    """Whether this NumPy would give them a real dtype, which only their values can tell."""
    narrows = np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "f"
    return narrows and a.dtype.kind != "c" and not np.any(eigenvalues.imag != 0)


def _default_rtol(a: Array) -> float:
    return max(a.shape[-2:]) * float(np.finfo(_floating(a)).eps)


def _is_large(s: Any, rtol: Any) -> Any:
    """Which singular values are above this fraction of the largest."""
    return s > arrays(s, rtol)[1][..., None] * s[..., :1]


def _inverted(s: Any, is_large: Any) -> Any:
    return elementwise("where", is_large, 1 / s, 0)
