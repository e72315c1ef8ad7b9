# Generated from the catalogue by scripts/stub.py.
# fmt: off

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import (
    Any,
    Generic,
    Literal,
    NamedTuple,
    Protocol,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    overload,
)

from numpy.typing import DTypeLike, NDArray

from teleflop.client._lazy import Lazy
from teleflop.client._ops import OpMethods

class Array(Protocol):
    def __array__(self) -> NDArray[Any]: ...

class Sparse(Protocol):
    def tocsr(self) -> Any: ...

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[Any]
Operand: TypeAlias = (
    Array | Sparse | Lazy | PathLike[str] | complex | SupportsIndex | Sequence[Any]
    | Mapping[str, Any]
)

_T = TypeVar("_T")

class SwapOutputs(NamedTuple, Generic[_T]):
    x: _T
    y: _T

class RotOutputs(NamedTuple, Generic[_T]):
    x: _T
    y: _T

class RotmOutputs(NamedTuple, Generic[_T]):
    x: _T
    y: _T

class RotgOutputs(NamedTuple, Generic[_T]):
    r: _T
    z: _T
    c: _T
    s: _T

class RotmgOutputs(NamedTuple, Generic[_T]):
    d1: _T
    d2: _T
    x1: _T
    param: _T

class SolveOutputs(NamedTuple, Generic[_T]):
    result: _T
    residual: _T
    rcond: _T

class LuOutputs(NamedTuple, Generic[_T]):
    lu: _T
    pivots: _T
    rcond: _T

class InvOutputs(NamedTuple, Generic[_T]):
    result: _T
    rcond: _T

class SlogdetOutputs(NamedTuple, Generic[_T]):
    sign: _T
    logabsdet: _T

class LstsqOutputs(NamedTuple, Generic[_T]):
    result: _T
    residual_norm: _T
    rank: _T

class QrOutputs(NamedTuple, Generic[_T]):
    q: _T
    r: _T

class SvdOutputs(NamedTuple, Generic[_T]):
    u: _T
    s: _T
    vh: _T

class EighOutputs(NamedTuple, Generic[_T]):
    values: _T
    vectors: _T

class EigOutputs(NamedTuple, Generic[_T]):
    values: _T
    vectors: _T

class CgOutputs(NamedTuple, Generic[_T]):
    result: _T
    iterations: _T
    residual: _T

class MinresOutputs(NamedTuple, Generic[_T]):
    result: _T
    iterations: _T
    residual: _T

class BicgstabOutputs(NamedTuple, Generic[_T]):
    result: _T
    iterations: _T
    residual: _T

class GmresOutputs(NamedTuple, Generic[_T]):
    result: _T
    iterations: _T
    residual: _T

class LsmrOutputs(NamedTuple, Generic[_T]):
    result: _T
    iterations: _T
    residual: _T

class EigshOutputs(NamedTuple, Generic[_T]):
    values: _T
    vectors: _T
    residuals: _T

class SvdsOutputs(NamedTuple, Generic[_T]):
    u: _T
    s: _T
    vh: _T
    residuals: _T

class RandomOutputs(NamedTuple, Generic[_T]):
    result: _T
    seed: _T

class RandomStreamsOutputs(NamedTuple, Generic[_T]):
    result: _T
    seed: _T

class FloatInspectOutputs(NamedTuple, Generic[_T]):
    sign: _T
    exponent: _T
    mantissa: _T
    kind: _T
    ulp: _T

class CompareOutputs(NamedTuple, Generic[_T]):
    mismatches: _T
    max_abs_error: _T
    relative_l2_error: _T

class BigintDivmodOutputs(NamedTuple, Generic[_T]):
    quotient: _T
    remainder: _T

class ClientOps(OpMethods):
    """Each op runs as a job of its own, and gives its values."""

    def iamax(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The first index at which |re(x)| + |im(x)| is largest.

        x: A vector.
        """

    def iamin(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The first index at which |re(x)| + |im(x)| is smallest.

        x: A vector.
        """

    def asum(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The sum of |re(x)| + |im(x)|.

        x: A vector.
        """

    def nrm2(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The Euclidean norm of x, without overflow or underflow on the way.

        x: A vector.
        """

    def copy(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """A copy of x.

        x: A vector.
        """

    def scal(
        self, *, x: Operand, alpha: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * x.

        x: A vector.
        """

    def axpy(
        self, *, x: Operand, y: Operand, alpha: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * x + y.

        x: A vector.
        y: A vector as long as x.
        """

    def dot(
        self, *, x: Operand, y: Operand, conjugate: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The sum of x * y, or of conj(x) * y.

        x: A vector.
        y: A vector as long as x.
        conjugate: Whether x is conjugated. With `index_base=1` it is by default.
        """

    def swap(
        self, *, x: Operand, y: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> SwapOutputs[NDArray[Any]]:
        """x and y, exchanged.

        x: A vector.
        y: A vector as long as x.

        Gives a named tuple: x, y.
        """

    def rot(
        self, *, x: Operand, y: Operand, c: Operand, s: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RotOutputs[NDArray[Any]]:
        """A plane rotation: x becomes c * x + s * y, and y becomes c * y - conj(s) * x.

        x: A vector.
        y: A vector as long as x.
        c: The cosine, which is real.
        s: The sine.

        Gives a named tuple: x, y.
        """

    def rotm(
        self, *, x: Operand, y: Operand, param: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RotmOutputs[NDArray[Any]]:
        """A modified Givens transformation: each pair (x[i], y[i]) is multiplied by H.

        x: A vector.
        y: A vector as long as x.
        param: [flag, h11, h21, h12, h22]. Flag -1 reads all of H, 0 implies ones on its
            diagonal, 1 implies h12 = 1 and h21 = -1, and -2 is the identity.

        Gives a named tuple: x, y.
        """

    def rotg(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RotgOutputs[NDArray[Any]]:
        """The rotation (c, s) that takes (a, b) to (r, 0).

        For real numbers z is BLAS's encoding of both c and s. For complex ones it is 0.

        Gives a named tuple: r, z, c, s.
        """

    def rotmg(
        self, *, d1: Operand, d2: Operand, x1: Operand, y1: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RotmgOutputs[NDArray[Any]]:
        """The modified Givens transformation that zeroes y1 in (sqrt(d1) * x1, sqrt(d2) * y1).

        It gives the new weights and x1, and the `param` for rotm.

        Gives a named tuple: d1, d2, x1, param.
        """

    def gemv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Matrix times vector: alpha * op(a) @ x + beta * y.

        y: Not read where beta is 0.
        """

    def gbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        kl: SupportsIndex, ku: SupportsIndex, m: SupportsIndex | None = None,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """gemv for an m by n band matrix A, given as a[ku + i - j, j] = A[i, j].

        y: Not read where beta is 0.
        kl: The diagonals below the main one.
        ku: The diagonals above it. a has shape [kl + ku + 1, n].
        m: The rows of A. The default is n.
        """

    def symv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * a @ x + beta * y, for a symmetric matrix.

        y: Not read where beta is 0.
        """

    def sbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """symv for a band of shape [k + 1, n]: a[k + i - j, j] = A[i, j], or a[i - j, j] if lower.

        y: Not read where beta is 0.
        """

    def spmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """symv for a packed matrix: its triangle, column by column.

        y: Not read where beta is 0.
        """

    def hemv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * a @ x + beta * y, for a Hermitian matrix. Its diagonal is taken as real.

        y: Not read where beta is 0.
        """

    def hbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """hemv for a band, stored as for sbmv.

        y: Not read where beta is 0.
        """

    def hpmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """hemv for a packed matrix, stored as for spmv.

        y: Not read where beta is 0.
        """

    def trmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """op(a) @ x, for a triangular matrix.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tbmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """trmv for a band, stored as for sbmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tpmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """trmv for a packed matrix, stored as for spmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def trsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Solves op(a) @ result = x, for a triangular matrix. A zero on its diagonal fails the
        job.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tbsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """trsv for a band, stored as for sbmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tpsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """trsv for a packed matrix, stored as for spmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def ger(
        self, *, x: Operand, y: Operand, a: Operand | None = None, alpha: Operand = 1,
        conjugate: bool = False, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The outer product: alpha * x[i] * y[j] + a[i, j].

        conjugate: Whether y is conjugated.
        """

    def syr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * outer(x, x) + a, for a symmetric matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def spr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """syr for a packed matrix: its triangle, column by column.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def her(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * outer(x, conj(x)) + a, for a Hermitian matrix and a real alpha.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def hpr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """her for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def syr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * (outer(x, y) + outer(y, x)) + a, for a symmetric matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def spr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """syr2 for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def her2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * outer(x, conj(y)) + conj(alpha) * outer(y, conj(x)) + a, for a Hermitian matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def hpr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """her2 for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def gemm(
        self, *, a: Operand, b: Operand, c: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans_a: Literal['none', 'transpose', 'conjugate'] = 'none',
        trans_b: Literal['none', 'transpose', 'conjugate'] = 'none',
        precision: Literal['full', 'tf32'] = 'full',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Matrix times matrix: alpha * op(a) @ op(b) + beta * c.

        Leading axes are a batch, and broadcast as in NumPy. float16 is accumulated in float32.

        a: op(a) has shape [..., m, k].
        b: op(b) has shape [..., k, n].
        c: Shape [..., m, n]. Not read where beta is 0.
        """

    def matmul(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """a @ b, as in NumPy. Integers are exact and wrap around, and bools give bools.

        Leading axes are a batch, and broadcast. A vector counts as a row in a, and as a column
        in b.

        a: Shape [..., m, k] or [k].
        b: Shape [..., k, n] or [k].
        """

    def symm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        c: Operand | None = None, beta: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * a @ b + beta * c, or alpha * b @ a + beta * c, for a symmetric a.

        a: Square.
        b: Its shape is the result's.
        c: Not read where beta is 0.
        """

    def hemm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        c: Operand | None = None, beta: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """symm for a Hermitian a. Its diagonal is taken as real.

        a: Square.
        b: Its shape is the result's.
        c: Not read where beta is 0.
        """

    def trmm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * op(a) @ b, or alpha * b @ op(a), for a triangular a.

        a: Square.
        b: Its shape is the result's.
        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def trsm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Solves op(a) @ result = alpha * b, or result @ op(a) = alpha * b, for a triangular a.

        A zero on its diagonal fails the job.

        a: Square.
        b: Its shape is the result's.
        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def syrk(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * op(a) @ op(a).T + beta * c, for a symmetric c.

        c: Its other triangle is returned as it was. Without c, the result has both.
        """

    def herk(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * op(a) @ op(a).H + beta * c, for a Hermitian c and real alpha and beta.

        c: Its other triangle is returned as it was. Without c, the result has both.
        """

    def syr2k(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', b: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * (op(a) @ op(b).T + op(b) @ op(a).T) + beta * c, for a symmetric c.

        c: Its other triangle is returned as it was. Without c, the result has both.
        b: Of the same shape as a.
        """

    def her2k(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', b: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * op(a) @ op(b).H + conj(alpha) * op(b) @ op(a).H + beta * c, for a real beta.

        c: Its other triangle is returned as it was. Without c, the result has both.
        b: Of the same shape as a.
        """

    def solve(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> SolveOutputs[NDArray[Any]]:
        """Solves a @ result = b by Gaussian elimination with partial pivoting.

        `residual` is the backward error |b - a @ x| / (|a| |x| + |b|), of the worst right-hand
        side. `rcond` estimates 1 / (|a| |inv(a)|). Both are in the 1-norm. An exactly singular
        matrix fails the job, and one whose rcond is below the dtype's epsilon warns with
        ill_conditioned.

        a: Shape [..., n, n]. The leading axes are a batch.
        b: Shape [..., n] or [..., n, k]: it holds vectors when it has one axis, or one fewer
            than a. The batch axes broadcast, and `residual` and `rcond` have those of a.

        Gives a named tuple: result, residual, rcond.
        """

    def lu(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> LuOutputs[NDArray[Any]]:
        """The factors of solve, to keep for lu_solve, as in scipy.linalg.lu_factor.

        `lu` holds U, and below the diagonal L. Row i was swapped with row pivots[i].

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: lu, pivots, rcond.
        """

    def lu_solve(
        self, *, lu: Operand, pivots: Operand, b: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Solves a @ result = b from the outputs of lu, at no second factorisation.

        b: As for solve.
        """

    def inv(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> InvOutputs[NDArray[Any]]:
        """The inverse of a. It fails and warns as solve does.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: result, rcond.
        """

    def slogdet(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> SlogdetOutputs[NDArray[Any]]:
        """The determinant, as sign * exp(logabsdet). A singular matrix gives 0 and -Infinity.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: sign, logabsdet.
        """

    def cholesky(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The factor U of a = U.H @ U, or L of a = L @ L.H, for a Hermitian positive definite a.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def cholesky_solve(
        self, *, factor: Operand, b: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Solves a @ result = b from the output of cholesky.

        b: As for solve.
        """

    def lstsq(
        self, *, a: Operand, b: Operand, rcond: Operand | None = None,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> LstsqOutputs[NDArray[Any]]:
        """The x that minimises |b - a @ x|, and among several the shortest, in the 2-norm.

        The rank is judged once the columns are scaled alike, so their units do not matter.

        a: Shape [m, n].
        b: Shape [m] or [m, k].
        rcond: Singular values up to this fraction of the largest count as zero. The default is
            the larger of sqrt(min(m, n)) epsilons of the dtype and max(m, n) epsilons of
            float64.

        Gives a named tuple: result, residual_norm, rank.
        """

    def qr(
        self, *, a: Operand, mode: Literal['reduced', 'complete'] = 'reduced',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> QrOutputs[NDArray[Any]]:
        """a = q @ r, where q has orthonormal columns and r is upper triangular.

        a: Shape [..., m, n]. The leading axes are a batch.

        Gives a named tuple: q, r.
        """

    def svd(
        self, *, a: Operand, full_matrices: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> SvdOutputs[NDArray[Any]]:
        """a = u @ diag(s) @ vh, with s descending.

        a: Shape [..., m, n]. The leading axes are a batch.
        full_matrices: Whether u and vh are square. Otherwise they have min(m, n) columns and
            rows.

        Gives a named tuple: u, s, vh.
        """

    def svdvals(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The singular values alone, descending.

        a: Shape [..., m, n]. The leading axes are a batch.
        """

    def eigvalsh(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The eigenvalues alone of a Hermitian matrix, ascending.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def eigh(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> EighOutputs[NDArray[Any]]:
        """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors as columns.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: values, vectors.
        """

    def eigvals(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The eigenvalues alone of any square matrix. They are complex, and in no set order.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def eig(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> EigOutputs[NDArray[Any]]:
        """The eigenvalues of any square matrix, and its eigenvectors as columns of length 1.

        Both are complex, and in no set order. Up to order 64, a GPU worker's host does the
        work.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: values, vectors.
        """

    def expm(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The matrix exponential, I + a + a @ a / 2 + ..., by scaling and squaring.

        It is worked out in double precision. One that does not fit the dtype fails with
        overflow.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def sparse_matmul(
        self, *, a: Operand, b: Operand, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """op(a) @ b, for a sparse a. The result is sparse if b is, and then stores no zeros.

        Where both are sparse, they and the result have fewer than 2^31 - 1 rows, columns and
        entries.

        a: op(a) has shape [m, k]. A dense one counts as a sparse one without its zeros.
        b: A dense vector [k], or a dense or sparse matrix [k, n].
        """

    def sparse_add(
        self, *, a: Operand, b: Operand, alpha: Operand = 1, beta: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """alpha * a + beta * b, for sparse matrices. The result is sparse, and stores no zeros.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        b: Likewise.
        """

    def sparse_transpose(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The transpose of a sparse matrix, as a sparse matrix.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_diagonal(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The main diagonal of a sparse matrix, as a dense vector.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_to_dense(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """A sparse matrix as a dense one.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_from_coo(
        self, *, rows: Operand, columns: Operand, values: Operand, shape: Integers,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The sparse matrix that has values[i] at (rows[i], columns[i]).

        The entries may come in any order. Those at one place add, and zeros are stored.

        rows: A vector of indices.
        columns: Likewise.
        values: A vector of the same length.
        shape: [m, n].
        """

    def cg(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> CgOutputs[NDArray[Any]]:
        """Solves a @ result = b by conjugate gradients, for a symmetric or Hermitian definite a.

        It stops when |b - a @ result| <= max(rtol * |b|, atol). `residual` is |b - a @ result|
        / |b|, computed afresh in double precision. Stopping short warns with not_converged, and
        also with not_positive_definite where a or the preconditioner has shown itself
        indefinite or singular.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def minres(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> MinresOutputs[NDArray[Any]]:
        """As cg, by MINRES, for a symmetric or Hermitian a that may be indefinite.

        The preconditioner must be positive definite, so jacobi takes the diagonal's magnitudes.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def bicgstab(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> BicgstabOutputs[NDArray[Any]]:
        """As cg, by BiCGSTAB, for any square a. A pass takes two products.

        After a breakdown it starts again from where it stands. If that fails it warns with
        breakdown.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def gmres(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
        restart: SupportsIndex = 20, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> GmresOutputs[NDArray[Any]]:
        """As cg, by restarted GMRES, for any square a. maxiter counts products, and not restarts.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.
        restart: The passes between restarts. It keeps so many vectors, and each pass reads them
            all.

        Gives a named tuple: result, iterations, residual.
        """

    def lsmr(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, damp: float = 0,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> LsmrOutputs[NDArray[Any]]:
        """The x that minimises |b - a @ x|^2 + damp^2 |x|^2, by LSMR, for an a of any shape or
        rank.

        Of several it gives the shortest. With r for b - a @ x and damp's terms, it stops when
        |r| <= rtol * |b|, or when the gradient a^H @ r is within rtol * |a| |r| or within its
        rounding. Stopping short warns with not_converged. `residual` is |b - a @ x| / |b|,
        computed afresh.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.

        Gives a named tuple: result, iterations, residual.
        """

    def eigsh(
        self, *, a: Operand, k: SupportsIndex, maxiter: SupportsIndex = 10000,
        which: Literal['largest', 'smallest', 'largest_magnitude'] = 'largest',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> EigshOutputs[NDArray[Any]]:
        """k eigenvalues of a Hermitian matrix, ascending, and their eigenvectors as columns.

        `residuals` has each |a @ v - value * v|, computed afresh. Stopping short warns with
        not_converged. Both triangles are read, and any other matrix fails with not_hermitian.

        a: Sparse or dense.
        k: How many values. A repeated one counts, and is given, as often as it occurs.
        maxiter: The most times to fill the basis, each of which takes some 40 + k products.

        Gives a named tuple: values, vectors, residuals.
        """

    def svds(
        self, *, a: Operand, k: SupportsIndex, maxiter: SupportsIndex = 10000,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> SvdsOutputs[NDArray[Any]]:
        """The k largest singular values and their vectors. Unlike svd's they ascend, as in SciPy.

        `residuals` has each norm of a @ v - s * u and a.H @ u - s * v together, computed
        afresh. Stopping short warns with not_converged.

        a: Sparse or dense.
        k: How many values. A repeated one counts, and is given, as often as it occurs.
        maxiter: The most times to fill the basis, each of which takes some 40 + k products.

        Gives a named tuple: u, s, vh, residuals.
        """

    def fft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The forward transform: result[k] = sum over j of x[j] * exp(-2 pi i j k / n).

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def ifft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The inverse transform: result[j] = sum over k of x[k] * exp(2 pi i j k / n) / n.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def rfft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The forward transform of real input. The last of the axes keeps n // 2 + 1 values.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def irfft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The inverse of rfft. From m values on the last of the axes it makes 2 * (m - 1), by
        default.

        As in NumPy, the part of x that no real signal could have is ignored.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def convolve(
        self, *, x: Operand, kernel: Operand, axes: Integers | None = None,
        mode: Literal['full', 'same', 'valid'] = 'full',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The convolution of x and kernel, by FFT, as scipy.signal.fftconvolve gives it.

        kernel: With as many axes as x.
        axes: The axes to convolve; by default all. The others broadcast.
        """

    @overload
    def random(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['philox', 'xorwow', 'mrg32k3a', 'mtgp32', 'mt19937'] = 'philox',
        dtype: DTypeLike | None = None, seed: Operand | None = None, offset: Operand = 0,
        low: Operand = 0, high: Operand = 1, mean: Operand = 0, stddev: Operand = 1,
        lam: Operand = 1, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RandomOutputs[NDArray[Any]]:
        """Random numbers from cuRAND's host API, in its LEGACY ordering: the same on any device.

        The stream fills `shape` in row-major order, and `offset` leaves out its first values. A
        Sobol shape is [points, dimensions], its offset counts points, and it takes and gives no
        seed.

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.

        Gives a named tuple: result, seed.
        """

    @overload
    def random(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['sobol32', 'sobol64', 'scrambled_sobol32', 'scrambled_sobol64'],
        dtype: DTypeLike | None = None, offset: Operand = 0, low: Operand = 0, high: Operand = 1,
        mean: Operand = 0, stddev: Operand = 1, lam: Operand = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Random numbers from cuRAND's host API, in its LEGACY ordering: the same on any device.

        The stream fills `shape` in row-major order, and `offset` leaves out its first values. A
        Sobol shape is [points, dimensions], its offset counts points, and it takes and gives no
        seed.

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.

        Gives a named tuple: result, seed.
        """

    def random_streams(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['philox', 'xorwow', 'mrg32k3a', 'mtgp32', 'mt19937', 'sobol32',
        'sobol64', 'scrambled_sobol32', 'scrambled_sobol64'] = 'philox',
        dtype: DTypeLike | None = None, seed: Operand | None = None, offset: Operand = 0,
        low: Operand = 0, high: Operand = 1, mean: Operand = 0, stddev: Operand = 1,
        lam: Operand = 1, subsequence: Operand = 0,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> RandomStreamsOutputs[NDArray[Any]]:
        """What the threads of your own CUDA kernel draw from cuRAND's device API.

        `shape` is [streams, draws]. Row i is the scalar calls (curand, curand_uniform,
        curand_normal_double and so on) after curand_init(seed, subsequence + i, offset).

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.
        subsequence: A uint64: that of the first row.

        Gives a named tuple: result, seed.
        """

    def float_inspect(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> FloatInspectOutputs[NDArray[Any]]:
        """The fields of each number's IEEE 754 encoding, its kind and its unit in the last place.

        `exponent` and `mantissa` are the stored fields: biased, and without the leading 1.
        `kind` is 0 for zero, 1 subnormal, 2 normal, 3 infinite, 4 quiet NaN and 5 signalling
        NaN. `ulp` is the value of the mantissa's last bit; it is infinite for an infinity, and
        NaN for NaN.

        Gives a named tuple: sign, exponent, mantissa, kind, ulp.
        """

    def float_round(
        self, *, x: Operand, exponent_bits: SupportsIndex, mantissa_bits: SupportsIndex,
        subnormals: bool = True, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Rounds x to nearest, ties to even, in a binary format like IEEE 754's.

        (5, 10) is float16 and (8, 7) is bfloat16. What is too large becomes infinite. The
        result has x's dtype, or a wider one where the format has more exponent bits than that.

        mantissa_bits: Not counting the leading 1.
        subnormals: False is abrupt underflow: a result that would be subnormal is zero.
        """

    def compare(
        self, *, actual: Operand, expected: Operand, rtol: Operand = 1e-05, atol: Operand = 1e-08,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> CompareOutputs[NDArray[Any]]:
        """Compares every element: one mismatches where |actual - expected| > atol + rtol *
        |expected|.

        NaN always mismatches, and makes both errors NaN. Equal infinities match, and are left
        out of the errors. `relative_l2_error` is |actual - expected| / |expected| in the
        2-norm, which is the measure to judge a transform or a product by. It is all computed in
        double precision.

        expected: Of actual's shape, or a scalar.

        Gives a named tuple: mismatches, max_abs_error, relative_l2_error.
        """

    def bigint_mul(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact product a * b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_add(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact sum a + b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_sub(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact difference a - b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_divmod(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> BigintDivmodOutputs[Any]:
        """The quotient of a / b, rounded down, and the remainder, which has the sign of b.

        This is Python's divmod. A b of zero fails the job with `division_by_zero`.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.

        Gives a named tuple: quotient, remainder.
        """

    def bigint_shift(
        self, *, a: Operand, bits: SupportsIndex,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """a * 2^bits, rounded down: Python's a << bits, or a >> -bits where bits is negative.

        a: One number, or a batch of shape [n].
        bits: How far to shift left. A negative count shifts right.
        """

    def bigint_and(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The bitwise a & b. As in Python, a negative number has ones without end on its left.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_or(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The bitwise a | b, with Python's meaning for negative numbers.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_xor(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The bitwise a ^ b, with Python's meaning for negative numbers. A b of -1 gives ~a.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_bit_length(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The bits of |a| without leading zeros, as int64: Python's a.bit_length().

        a: One number, or a batch of shape [n].
        """

    def bigint_compare(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """-1, 0 or 1, as int8, where a is less than, equal to or greater than b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def poly_mul(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact product of two polynomials with integer coefficients, as big integers.

        a: The coefficients, lowest first, in any integer dtype.
        b: The same.
        """

    def ntt(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The number-theoretic transform: result[k] = sum of x[j] w^(j k), modulo p = 2^64 - 2^32
        + 1.

        For n points, w is 7^((p - 1) / n). Input and result are in natural order.

        x: Integers from 0 to p - 1. The last axis has a power of two of them; the rest are a
            batch.
        """

    def intt(
        self, *, x: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The inverse of `ntt`: result[j] = sum of x[k] w^(-j k) / n, modulo p.

        x: Integers from 0 to p - 1. The last axis has a power of two of them; the rest are a
            batch.
        """

    def bigint_pow(
        self, *, a: Operand, exponent: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact power a^exponent: Python's a ** exponent, where 0^0 is 1.

        A negative exponent gives `invalid_request`, and a power of more than 2^33 bits
        `too_large`. The bases 0, 1 and -1 take exponents of any length.

        a: One number, or a batch of shape [n].
        exponent: The same. One number is paired with each of a batch.
        """

    def bigint_isqrt(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The square root of a, rounded down: Python's math.isqrt.

        A negative number gives `invalid_request`.

        a: One number, or a batch of shape [n].
        """

    def bigint_sum(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact sum of a batch. That of no numbers is 0.

        a: A batch of shape [n], or one number.
        """

    def bigint_prod(
        self, *, a: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The exact product of a batch, by a product tree. That of no numbers is 1.

        A product of more than 2^33 bits fails the job with `too_large`, before any of it is
        computed.

        a: A batch of shape [n], or one number.
        """

    def bigint_radix(
        self, *, a: Operand, radix: SupportsIndex,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The same numbers, to be stored in this radix.

        A number that is stored in decimal downloads as text with no conversion. A GPU converts
        10^8 digits in a fraction of a second, where a download would take GMP most of a minute.

        a: One number, or a batch of shape [n].
        radix: 2 for words, or 10 for digits.
        """

    def bigint_mulmod(
        self, *, a: Operand, b: Operand, modulus: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """a * b modulo `modulus`, with the sign of the modulus: Python's a * b % modulus.

        A modulus of zero fails the job with `division_by_zero`. The time depends on the values,
        so this is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        b: The same.
        modulus: The same.
        """

    def bigint_powmod(
        self, *, a: Operand, exponent: Operand, modulus: Operand,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """a^exponent modulo `modulus`, with the sign of the modulus: Python's three-argument pow.

        A negative exponent raises the inverse of a, and fails the job with `not_invertible` if
        there is none. A modulus of zero fails it with `division_by_zero`. This does not run in
        constant time, so it is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        exponent: The same.
        modulus: The same.
        """

    def bigint_gcd(
        self, *, a: Operand, b: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The greatest common divisor of a and b, which is never negative: Python's math.gcd.

        The smaller of each pair may have up to 16,384 bits, and the job fails with `too_large`
        past that. This does not run in constant time, so it is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        b: The same.
        """

    def elementwise(
        self, *, expr: str, args: Mapping[str, Operand] | None = None,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """An expression of arrays, element by element, with NumPy's broadcasting and promotion.

        It has numbers, `pi`, `+ - * / // % **`, comparisons, `& | ~`, and the functions below,
        which mean what they do in NumPy or scipy.special. On a GPU the whole of it is one
        kernel.

        These compute integers as float64: angle, sqrt, exp, exp2, expm1, log, log2, log10,
        rint, log1p, sin, cos, tan, arcsin, arccos, arctan, sinh, cosh, tanh, arcsinh, arccosh,
        arctanh, cbrt, arctan2, hypot, logaddexp, copysign, nextafter, ldexp, complex, erf,
        ndtr, ndtri, erfc, erfcx, erfinv, erfcinv, log_ndtr, expit, logit, gamma, gammaln,
        digamma, i0, i1, j0, j1, y0, y1, xlogy. These do not: abs, where, sign, real, imag,
        conj, isnan, isinf, isfinite, signbit, floor, ceil, trunc, minimum, maximum, fmin, fmax,
        clip, fmod, gcd, bitwise_xor, left_shift, right_shift. All take complex numbers but
        signbit, floor, ceil, trunc, minimum, maximum, fmin, fmax, clip, fmod, gcd, bitwise_xor,
        left_shift, right_shift, cbrt, arctan2, hypot, logaddexp, copysign, nextafter, ldexp,
        complex, erf, ndtr, ndtri, erfc, erfcx, erfinv, erfcinv, log_ndtr, expit, logit, gamma,
        gammaln, digamma, i0, i1, j0, j1, y0, y1, xlogy.

        Big integers take only `where(condition, a, b)`, with three names.

        args: The arrays and numbers that the names in expr stand for.
        """

    def sum(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        method: Literal['fast', 'sequential', 'sorted', 'exact'] = 'fast',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The sum of the elements: fast, in a stated order, or exact.

        Every method but `fast` gives the same bits on any device, and `sorted` and `exact` do
        so for any order of the elements. Integers are summed exactly, to int64 or uint64, and a
        sum that does not fit fails with `overflow`.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def prod(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The product of the elements, multiplied in double precision. That of nothing is 1.

        Integers give int64 or uint64, and wrap around.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def mean(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The arithmetic mean. That of integers is float64, and that of nothing is NaN.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def var(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        ddof: SupportsIndex = 0, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The variance: the sum of abs(x - mean(x)) ** 2, divided by n - ddof.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        ddof: 1 gives the unbiased estimate from a sample, and is the default with
            `index_base=1`.
        """

    def std(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        ddof: SupportsIndex = 0, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The standard deviation: the square root of `var`, even where that does not fit the
        dtype.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        ddof: 1 gives the unbiased estimate from a sample, and is the default with
            `index_base=1`.
        """

    def norm(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The 2-norm of the elements: sqrt(sum(abs(x) ** 2)). No square overflows or underflows.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def min(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The least element, or NaN if there is one.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def max(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The greatest element, or NaN if there is one.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def argmin(
        self, *, x: Operand, axis: SupportsIndex = -1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The index of the first least element along an axis, or of the first NaN."""

    def argmax(
        self, *, x: Operand, axis: SupportsIndex = -1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The index of the first greatest element along an axis, or of the first NaN."""

    def cumsum(
        self, *, x: Operand, axis: SupportsIndex = -1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The running sums along an axis, added in double precision.

        Integers are summed exactly, to int64 or uint64. A sum that does not fit fails with
        `overflow`.
        """

    def scan(
        self, *, x: Operand, axis: SupportsIndex = -1,
        function: Literal['multiply', 'minimum', 'maximum'],
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The running product, minimum or maximum along an axis, as `prod`, `min` or `max` has it.
        """

    def sort(
        self, *, x: Operand, axis: SupportsIndex = -1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The elements in ascending order along an axis. -0.0 comes before 0.0, and NaN last."""

    def argsort(
        self, *, x: Operand, axis: SupportsIndex = -1, descending: bool = False,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The indices that would sort x along an axis. Equal elements keep their order.

        -0.0 equals 0.0, and NaN is greater than every number.
        """

    def cast(
        self, *, x: Operand, dtype: DTypeLike, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The same values in another dtype.

        Floats round to nearest, and lose their fraction on the way to an integer dtype; one
        that does not fit it fails with `overflow`. Integers wrap around, as in NumPy. A cast to
        or from bigint is exact, or fails.
        """

    def reshape(
        self, *, x: Operand, shape: Integers, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The same elements, in row-major order, in another shape.

        With `index_base=1` the order is column-major.

        shape: One length may be -1, for whatever is left.
        """

    def transpose(
        self, *, x: Operand, axes: Integers | None = None,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The same elements with the axes in another order. Nothing is conjugated.

        axes: For each axis of the result, the axis of x that it is. The default reverses them.
        """

    def slice(
        self, *, x: Operand, axis: SupportsIndex = -1, start: SupportsIndex | None = None,
        stop: SupportsIndex | None = None, step: SupportsIndex = 1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """x[start:stop:step] along one axis, as in Python.

        With `index_base=1` it is the range start:step:stop, which includes stop.
        """

    def take(
        self, *, x: Operand, indices: Operand, axis: SupportsIndex = -1,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """The elements at these indices along one axis. The axes of indices take its place.

        indices: Integers. One out of range fails the job. Where they count from 0, -1 is the
            last.
        """

    def concatenate(
        self, *, arrays: Sequence[Operand], axis: SupportsIndex = 0,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> Any:
        """Arrays joined along one of their axes. Their dtypes promote as in NumPy.

        Integers that are joined to big integers become big integers.

        arrays: Their shapes agree on every other axis.
        """

    def pad(
        self, *, x: Operand, before: Integers | None = None, after: Integers | None = None,
        mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = 'constant',
        value: Operand = 0, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """x with more elements at the ends of its axes, as numpy.pad adds them.

        before: How many to add at the start: a number for each axis, or one for all. The
            default is 0.
        after: The same, at the end.
        value: The constant, in the dtype of x.
        """

    def frame(
        self, *, x: Operand, length: SupportsIndex, hop: SupportsIndex | None = None,
        axis: SupportsIndex = -1, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Windows that may overlap: result[i, j] = x[i * hop + j]. A tail too short for one is
        dropped.

        The two axes [windows, length] take the place of `axis`.

        hop: From the start of one window to that of the next. The default is length.
        """

    def view(
        self, *, x: Operand, shape: Integers, axes: Integers, start: Integers, step: Integers,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """Evenly spaced elements: result[i] = x[start[0] + step[0] * i[axes[0]], ...].

        That is any slicing, transposing and broadcasting at once. The result is constant along
        an axis that no axis of x follows.

        shape: That of the view.
        axes: For each axis of x, the axis of the view that it follows. No two follow the same.
        start: For each axis of x, the first index.
        step: For each axis of x. It may be negative, or 0 for an axis that stays at its start.
        """

    def assign(
        self, *, x: Operand, shape: Integers, axes: Integers, start: Integers, step: Integers,
        value: Operand, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """A copy of x, with `value` in place of the elements that the same `view` would give.

        shape: That of the view.
        axes: For each axis of x, the axis of the view that it follows. No two follow the same.
        start: For each axis of x, the first index.
        step: For each axis of x. It may be negative, or 0 for an axis that stays at its start.
        value: It has the dtype of x, and broadcasts to shape.
        """

    def gather(
        self, *, x: Operand, indices: Sequence[Operand], axis: SupportsIndex = 0,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """x[..., i, j, ...] for arrays of integers. Their shape takes the place of the indexed
        axes.

        indices: Arrays of integers that broadcast together: one for `axis`, and one for each
            axis after it that is indexed too. One out of range fails the job. Where they count
            from 0, -1 is the last.
        """

    def scatter(
        self, *, x: Operand, indices: Sequence[Operand], axis: SupportsIndex = 0, values: Operand,
        mode: Literal['set', 'add', 'multiply', 'minimum', 'maximum'] = 'set',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """A copy of x, updated with `values` at the places that the same `gather` would read.

        Every mode gives the same bits on every run. Floats are added and multiplied in double
        precision, and integers wrap around.

        indices: Arrays of integers that broadcast together: one for `axis`, and one for each
            axis after it that is indexed too. One out of range fails the job. Where they count
            from 0, -1 is the last.
        values: They have the dtype of x, and broadcast to the shape that `gather` would give.
        """

    def nonzero(
        self, *, x: Operand, count: SupportsIndex,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """The first `count` positions, in row-major order, of the elements that are not zero.

        If there are fewer, the rest are the position after the last. With `index_base=1` the
        order is column-major.

        count: At most the size of x.
        """

    def searchsorted(
        self, *, x: Operand, values: Operand, side: Literal['left', 'right'] = 'left',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """For each value, the index at which it would go into x and keep that sorted.

        x: A vector in ascending order, with any NaN last. That is not checked.
        """

    def full(
        self, *, shape: Integers, value: Operand = 0, dtype: DTypeLike | None = None,
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """An array with one value everywhere.

        dtype: The default is that of value, or float64.
        """

    def arange(
        self, *, start: Operand = 0, stop: Operand, step: Operand = 1,
        dtype: DTypeLike | None = None, device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """start + i * step for i = 0, 1, 2 and so on, ceil((stop - start) / step) values in all.

        The three numbers fix the shape, so they are written in the request, and are no refs.

        dtype: The default is int64 if all three are integers, and else float64.
        """

    def eye(
        self, *, n: SupportsIndex, m: SupportsIndex | None = None, dtype: DTypeLike = 'float64',
        device: Literal['auto', 'cuda', 'cpu'] | None = None,
        priority: Literal['high', 'normal', 'low'] | None = None, timeout: float | None = None,
        ttl: int | None = None, label: str | None = None,
    ) -> NDArray[Any]:
        """A matrix with ones on its diagonal and zeros elsewhere.

        n: The rows.
        m: The columns. The default is n.
        """

class PipelineOps(OpMethods):
    """Each op adds a step, and gives lazy arrays."""

    def iamax(
        self, *, x: Operand,
    ) -> Lazy:
        """The first index at which |re(x)| + |im(x)| is largest.

        x: A vector.
        """

    def iamin(
        self, *, x: Operand,
    ) -> Lazy:
        """The first index at which |re(x)| + |im(x)| is smallest.

        x: A vector.
        """

    def asum(
        self, *, x: Operand,
    ) -> Lazy:
        """The sum of |re(x)| + |im(x)|.

        x: A vector.
        """

    def nrm2(
        self, *, x: Operand,
    ) -> Lazy:
        """The Euclidean norm of x, without overflow or underflow on the way.

        x: A vector.
        """

    def copy(
        self, *, x: Operand,
    ) -> Lazy:
        """A copy of x.

        x: A vector.
        """

    def scal(
        self, *, x: Operand, alpha: Operand = 1,
    ) -> Lazy:
        """alpha * x.

        x: A vector.
        """

    def axpy(
        self, *, x: Operand, y: Operand, alpha: Operand = 1,
    ) -> Lazy:
        """alpha * x + y.

        x: A vector.
        y: A vector as long as x.
        """

    def dot(
        self, *, x: Operand, y: Operand, conjugate: bool = False,
    ) -> Lazy:
        """The sum of x * y, or of conj(x) * y.

        x: A vector.
        y: A vector as long as x.
        conjugate: Whether x is conjugated. With `index_base=1` it is by default.
        """

    def swap(
        self, *, x: Operand, y: Operand,
    ) -> SwapOutputs[Lazy]:
        """x and y, exchanged.

        x: A vector.
        y: A vector as long as x.

        Gives a named tuple: x, y.
        """

    def rot(
        self, *, x: Operand, y: Operand, c: Operand, s: Operand,
    ) -> RotOutputs[Lazy]:
        """A plane rotation: x becomes c * x + s * y, and y becomes c * y - conj(s) * x.

        x: A vector.
        y: A vector as long as x.
        c: The cosine, which is real.
        s: The sine.

        Gives a named tuple: x, y.
        """

    def rotm(
        self, *, x: Operand, y: Operand, param: Operand,
    ) -> RotmOutputs[Lazy]:
        """A modified Givens transformation: each pair (x[i], y[i]) is multiplied by H.

        x: A vector.
        y: A vector as long as x.
        param: [flag, h11, h21, h12, h22]. Flag -1 reads all of H, 0 implies ones on its
            diagonal, 1 implies h12 = 1 and h21 = -1, and -2 is the identity.

        Gives a named tuple: x, y.
        """

    def rotg(
        self, *, a: Operand, b: Operand,
    ) -> RotgOutputs[Lazy]:
        """The rotation (c, s) that takes (a, b) to (r, 0).

        For real numbers z is BLAS's encoding of both c and s. For complex ones it is 0.

        Gives a named tuple: r, z, c, s.
        """

    def rotmg(
        self, *, d1: Operand, d2: Operand, x1: Operand, y1: Operand,
    ) -> RotmgOutputs[Lazy]:
        """The modified Givens transformation that zeroes y1 in (sqrt(d1) * x1, sqrt(d2) * y1).

        It gives the new weights and x1, and the `param` for rotm.

        Gives a named tuple: d1, d2, x1, param.
        """

    def gemv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
    ) -> Lazy:
        """Matrix times vector: alpha * op(a) @ x + beta * y.

        y: Not read where beta is 0.
        """

    def gbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
        kl: SupportsIndex, ku: SupportsIndex, m: SupportsIndex | None = None,
    ) -> Lazy:
        """gemv for an m by n band matrix A, given as a[ku + i - j, j] = A[i, j].

        y: Not read where beta is 0.
        kl: The diagonals below the main one.
        ku: The diagonals above it. a has shape [kl + ku + 1, n].
        m: The rows of A. The default is n.
        """

    def symv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """alpha * a @ x + beta * y, for a symmetric matrix.

        y: Not read where beta is 0.
        """

    def sbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """symv for a band of shape [k + 1, n]: a[k + i - j, j] = A[i, j], or a[i - j, j] if lower.

        y: Not read where beta is 0.
        """

    def spmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """symv for a packed matrix: its triangle, column by column.

        y: Not read where beta is 0.
        """

    def hemv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """alpha * a @ x + beta * y, for a Hermitian matrix. Its diagonal is taken as real.

        y: Not read where beta is 0.
        """

    def hbmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """hemv for a band, stored as for sbmv.

        y: Not read where beta is 0.
        """

    def hpmv(
        self, *, a: Operand, x: Operand, y: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """hemv for a packed matrix, stored as for spmv.

        y: Not read where beta is 0.
        """

    def trmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """op(a) @ x, for a triangular matrix.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tbmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """trmv for a band, stored as for sbmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tpmv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """trmv for a packed matrix, stored as for spmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def trsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """Solves op(a) @ result = x, for a triangular matrix. A zero on its diagonal fails the
        job.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tbsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """trsv for a band, stored as for sbmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def tpsv(
        self, *, a: Operand, x: Operand, uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """trsv for a packed matrix, stored as for spmv.

        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def ger(
        self, *, x: Operand, y: Operand, a: Operand | None = None, alpha: Operand = 1,
        conjugate: bool = False,
    ) -> Lazy:
        """The outer product: alpha * x[i] * y[j] + a[i, j].

        conjugate: Whether y is conjugated.
        """

    def syr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """alpha * outer(x, x) + a, for a symmetric matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def spr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """syr for a packed matrix: its triangle, column by column.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def her(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """alpha * outer(x, conj(x)) + a, for a Hermitian matrix and a real alpha.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def hpr(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """her for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def syr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
    ) -> Lazy:
        """alpha * (outer(x, y) + outer(y, x)) + a, for a symmetric matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def spr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
    ) -> Lazy:
        """syr2 for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def her2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
    ) -> Lazy:
        """alpha * outer(x, conj(y)) + conj(alpha) * outer(y, conj(x)) + a, for a Hermitian matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def hpr2(
        self, *, x: Operand, a: Operand | None = None, alpha: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper', y: Operand,
    ) -> Lazy:
        """her2 for a packed matrix.

        a: Its other triangle is returned as it was. Without a, an unpacked result has both.
        """

    def gemm(
        self, *, a: Operand, b: Operand, c: Operand | None = None, alpha: Operand = 1,
        beta: Operand = 1, trans_a: Literal['none', 'transpose', 'conjugate'] = 'none',
        trans_b: Literal['none', 'transpose', 'conjugate'] = 'none',
        precision: Literal['full', 'tf32'] = 'full',
    ) -> Lazy:
        """Matrix times matrix: alpha * op(a) @ op(b) + beta * c.

        Leading axes are a batch, and broadcast as in NumPy. float16 is accumulated in float32.

        a: op(a) has shape [..., m, k].
        b: op(b) has shape [..., k, n].
        c: Shape [..., m, n]. Not read where beta is 0.
        """

    def matmul(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """a @ b, as in NumPy. Integers are exact and wrap around, and bools give bools.

        Leading axes are a batch, and broadcast. A vector counts as a row in a, and as a column
        in b.

        a: Shape [..., m, k] or [k].
        b: Shape [..., k, n] or [k].
        """

    def symm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        c: Operand | None = None, beta: Operand = 1,
    ) -> Lazy:
        """alpha * a @ b + beta * c, or alpha * b @ a + beta * c, for a symmetric a.

        a: Square.
        b: Its shape is the result's.
        c: Not read where beta is 0.
        """

    def hemm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        c: Operand | None = None, beta: Operand = 1,
    ) -> Lazy:
        """symm for a Hermitian a. Its diagonal is taken as real.

        a: Square.
        b: Its shape is the result's.
        c: Not read where beta is 0.
        """

    def trmm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """alpha * op(a) @ b, or alpha * b @ op(a), for a triangular a.

        a: Square.
        b: Its shape is the result's.
        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def trsm(
        self, *, a: Operand, b: Operand, alpha: Operand = 1,
        side: Literal['left', 'right'] = 'left', uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', unit_diagonal: bool = False,
    ) -> Lazy:
        """Solves op(a) @ result = alpha * b, or result @ op(a) = alpha * b, for a triangular a.

        A zero on its diagonal fails the job.

        a: Square.
        b: Its shape is the result's.
        unit_diagonal: Whether the diagonal is taken as ones, and not read.
        """

    def syrk(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none',
    ) -> Lazy:
        """alpha * op(a) @ op(a).T + beta * c, for a symmetric c.

        c: Its other triangle is returned as it was. Without c, the result has both.
        """

    def herk(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none',
    ) -> Lazy:
        """alpha * op(a) @ op(a).H + beta * c, for a Hermitian c and real alpha and beta.

        c: Its other triangle is returned as it was. Without c, the result has both.
        """

    def syr2k(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', b: Operand,
    ) -> Lazy:
        """alpha * (op(a) @ op(b).T + op(b) @ op(a).T) + beta * c, for a symmetric c.

        c: Its other triangle is returned as it was. Without c, the result has both.
        b: Of the same shape as a.
        """

    def her2k(
        self, *, a: Operand, c: Operand | None = None, alpha: Operand = 1, beta: Operand = 1,
        uplo: Literal['upper', 'lower'] = 'upper',
        trans: Literal['none', 'transpose', 'conjugate'] = 'none', b: Operand,
    ) -> Lazy:
        """alpha * op(a) @ op(b).H + conj(alpha) * op(b) @ op(a).H + beta * c, for a real beta.

        c: Its other triangle is returned as it was. Without c, the result has both.
        b: Of the same shape as a.
        """

    def solve(
        self, *, a: Operand, b: Operand,
    ) -> SolveOutputs[Lazy]:
        """Solves a @ result = b by Gaussian elimination with partial pivoting.

        `residual` is the backward error |b - a @ x| / (|a| |x| + |b|), of the worst right-hand
        side. `rcond` estimates 1 / (|a| |inv(a)|). Both are in the 1-norm. An exactly singular
        matrix fails the job, and one whose rcond is below the dtype's epsilon warns with
        ill_conditioned.

        a: Shape [..., n, n]. The leading axes are a batch.
        b: Shape [..., n] or [..., n, k]: it holds vectors when it has one axis, or one fewer
            than a. The batch axes broadcast, and `residual` and `rcond` have those of a.

        Gives a named tuple: result, residual, rcond.
        """

    def lu(
        self, *, a: Operand,
    ) -> LuOutputs[Lazy]:
        """The factors of solve, to keep for lu_solve, as in scipy.linalg.lu_factor.

        `lu` holds U, and below the diagonal L. Row i was swapped with row pivots[i].

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: lu, pivots, rcond.
        """

    def lu_solve(
        self, *, lu: Operand, pivots: Operand, b: Operand,
    ) -> Lazy:
        """Solves a @ result = b from the outputs of lu, at no second factorisation.

        b: As for solve.
        """

    def inv(
        self, *, a: Operand,
    ) -> InvOutputs[Lazy]:
        """The inverse of a. It fails and warns as solve does.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: result, rcond.
        """

    def slogdet(
        self, *, a: Operand,
    ) -> SlogdetOutputs[Lazy]:
        """The determinant, as sign * exp(logabsdet). A singular matrix gives 0 and -Infinity.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: sign, logabsdet.
        """

    def cholesky(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """The factor U of a = U.H @ U, or L of a = L @ L.H, for a Hermitian positive definite a.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def cholesky_solve(
        self, *, factor: Operand, b: Operand, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """Solves a @ result = b from the output of cholesky.

        b: As for solve.
        """

    def lstsq(
        self, *, a: Operand, b: Operand, rcond: Operand | None = None,
    ) -> LstsqOutputs[Lazy]:
        """The x that minimises |b - a @ x|, and among several the shortest, in the 2-norm.

        The rank is judged once the columns are scaled alike, so their units do not matter.

        a: Shape [m, n].
        b: Shape [m] or [m, k].
        rcond: Singular values up to this fraction of the largest count as zero. The default is
            the larger of sqrt(min(m, n)) epsilons of the dtype and max(m, n) epsilons of
            float64.

        Gives a named tuple: result, residual_norm, rank.
        """

    def qr(
        self, *, a: Operand, mode: Literal['reduced', 'complete'] = 'reduced',
    ) -> QrOutputs[Lazy]:
        """a = q @ r, where q has orthonormal columns and r is upper triangular.

        a: Shape [..., m, n]. The leading axes are a batch.

        Gives a named tuple: q, r.
        """

    def svd(
        self, *, a: Operand, full_matrices: bool = False,
    ) -> SvdOutputs[Lazy]:
        """a = u @ diag(s) @ vh, with s descending.

        a: Shape [..., m, n]. The leading axes are a batch.
        full_matrices: Whether u and vh are square. Otherwise they have min(m, n) columns and
            rows.

        Gives a named tuple: u, s, vh.
        """

    def svdvals(
        self, *, a: Operand,
    ) -> Lazy:
        """The singular values alone, descending.

        a: Shape [..., m, n]. The leading axes are a batch.
        """

    def eigvalsh(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> Lazy:
        """The eigenvalues alone of a Hermitian matrix, ascending.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def eigh(
        self, *, a: Operand, uplo: Literal['upper', 'lower'] = 'upper',
    ) -> EighOutputs[Lazy]:
        """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors as columns.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: values, vectors.
        """

    def eigvals(
        self, *, a: Operand,
    ) -> Lazy:
        """The eigenvalues alone of any square matrix. They are complex, and in no set order.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def eig(
        self, *, a: Operand,
    ) -> EigOutputs[Lazy]:
        """The eigenvalues of any square matrix, and its eigenvectors as columns of length 1.

        Both are complex, and in no set order. Up to order 64, a GPU worker's host does the
        work.

        a: Shape [..., n, n]. The leading axes are a batch.

        Gives a named tuple: values, vectors.
        """

    def expm(
        self, *, a: Operand,
    ) -> Lazy:
        """The matrix exponential, I + a + a @ a / 2 + ..., by scaling and squaring.

        It is worked out in double precision. One that does not fit the dtype fails with
        overflow.

        a: Shape [..., n, n]. The leading axes are a batch.
        """

    def sparse_matmul(
        self, *, a: Operand, b: Operand, trans: Literal['none', 'transpose', 'conjugate'] = 'none',
    ) -> Lazy:
        """op(a) @ b, for a sparse a. The result is sparse if b is, and then stores no zeros.

        Where both are sparse, they and the result have fewer than 2^31 - 1 rows, columns and
        entries.

        a: op(a) has shape [m, k]. A dense one counts as a sparse one without its zeros.
        b: A dense vector [k], or a dense or sparse matrix [k, n].
        """

    def sparse_add(
        self, *, a: Operand, b: Operand, alpha: Operand = 1, beta: Operand = 1,
    ) -> Lazy:
        """alpha * a + beta * b, for sparse matrices. The result is sparse, and stores no zeros.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        b: Likewise.
        """

    def sparse_transpose(
        self, *, a: Operand,
    ) -> Lazy:
        """The transpose of a sparse matrix, as a sparse matrix.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_diagonal(
        self, *, a: Operand,
    ) -> Lazy:
        """The main diagonal of a sparse matrix, as a dense vector.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_to_dense(
        self, *, a: Operand,
    ) -> Lazy:
        """A sparse matrix as a dense one.

        a: Shape [m, n]. A dense one counts as a sparse one without its zeros.
        """

    def sparse_from_coo(
        self, *, rows: Operand, columns: Operand, values: Operand, shape: Integers,
    ) -> Lazy:
        """The sparse matrix that has values[i] at (rows[i], columns[i]).

        The entries may come in any order. Those at one place add, and zeros are stored.

        rows: A vector of indices.
        columns: Likewise.
        values: A vector of the same length.
        shape: [m, n].
        """

    def cg(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
    ) -> CgOutputs[Lazy]:
        """Solves a @ result = b by conjugate gradients, for a symmetric or Hermitian definite a.

        It stops when |b - a @ result| <= max(rtol * |b|, atol). `residual` is |b - a @ result|
        / |b|, computed afresh in double precision. Stopping short warns with not_converged, and
        also with not_positive_definite where a or the preconditioner has shown itself
        indefinite or singular.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def minres(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
    ) -> MinresOutputs[Lazy]:
        """As cg, by MINRES, for a symmetric or Hermitian a that may be indefinite.

        The preconditioner must be positive definite, so jacobi takes the diagonal's magnitudes.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def bicgstab(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
    ) -> BicgstabOutputs[Lazy]:
        """As cg, by BiCGSTAB, for any square a. A pass takes two products.

        After a breakdown it starts again from where it stands. If that fails it warns with
        breakdown.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.

        Gives a named tuple: result, iterations, residual.
        """

    def gmres(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, x0: Operand | None = None, atol: float = 0,
        preconditioner: Literal['none', 'jacobi', 'ilu0', 'ic0'] = 'none',
        restart: SupportsIndex = 20,
    ) -> GmresOutputs[Lazy]:
        """As cg, by restarted GMRES, for any square a. maxiter counts products, and not restarts.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.
        x0: Where to start. The default is 0.
        restart: The passes between restarts. It keeps so many vectors, and each pass reads them
            all.

        Gives a named tuple: result, iterations, residual.
        """

    def lsmr(
        self, *, a: Operand, b: Operand, rtol: float | None = None,
        maxiter: SupportsIndex | None = None, damp: float = 0,
    ) -> LsmrOutputs[Lazy]:
        """The x that minimises |b - a @ x|^2 + damp^2 |x|^2, by LSMR, for an a of any shape or
        rank.

        Of several it gives the shortest. With r for b - a @ x and damp's terms, it stops when
        |r| <= rtol * |b|, or when the gradient a^H @ r is within rtol * |a| |r| or within its
        rounding. Stopping short warns with not_converged. `residual` is |b - a @ x| / |b|,
        computed afresh.

        a: A sparse or dense matrix.
        b: A vector.
        rtol: The default is 1e-8 in double precision, and 1e-5 in single.
        maxiter: The most passes. The default is 10 for each unknown.

        Gives a named tuple: result, iterations, residual.
        """

    def eigsh(
        self, *, a: Operand, k: SupportsIndex, maxiter: SupportsIndex = 10000,
        which: Literal['largest', 'smallest', 'largest_magnitude'] = 'largest',
    ) -> EigshOutputs[Lazy]:
        """k eigenvalues of a Hermitian matrix, ascending, and their eigenvectors as columns.

        `residuals` has each |a @ v - value * v|, computed afresh. Stopping short warns with
        not_converged. Both triangles are read, and any other matrix fails with not_hermitian.

        a: Sparse or dense.
        k: How many values. A repeated one counts, and is given, as often as it occurs.
        maxiter: The most times to fill the basis, each of which takes some 40 + k products.

        Gives a named tuple: values, vectors, residuals.
        """

    def svds(
        self, *, a: Operand, k: SupportsIndex, maxiter: SupportsIndex = 10000,
    ) -> SvdsOutputs[Lazy]:
        """The k largest singular values and their vectors. Unlike svd's they ascend, as in SciPy.

        `residuals` has each norm of a @ v - s * u and a.H @ u - s * v together, computed
        afresh. Stopping short warns with not_converged.

        a: Sparse or dense.
        k: How many values. A repeated one counts, and is given, as often as it occurs.
        maxiter: The most times to fill the basis, each of which takes some 40 + k products.

        Gives a named tuple: u, s, vh, residuals.
        """

    def fft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
    ) -> Lazy:
        """The forward transform: result[k] = sum over j of x[j] * exp(-2 pi i j k / n).

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def ifft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
    ) -> Lazy:
        """The inverse transform: result[j] = sum over k of x[k] * exp(2 pi i j k / n) / n.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def rfft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
    ) -> Lazy:
        """The forward transform of real input. The last of the axes keeps n // 2 + 1 values.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def irfft(
        self, *, x: Operand, axes: Integers | None = None, lengths: Integers | None = None,
        norm: Literal['backward', 'ortho', 'forward'] = 'backward',
    ) -> Lazy:
        """The inverse of rfft. From m values on the last of the axes it makes 2 * (m - 1), by
        default.

        As in NumPy, the part of x that no real signal could have is ignored.

        x: The axes that are not transformed are a batch.
        axes: The axes to transform. The default is the last, or the last len(lengths). With
            `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB.
        lengths: The length of the transform on each axis. x is cut, or padded with zeros, to
            fit.
        """

    def convolve(
        self, *, x: Operand, kernel: Operand, axes: Integers | None = None,
        mode: Literal['full', 'same', 'valid'] = 'full',
    ) -> Lazy:
        """The convolution of x and kernel, by FFT, as scipy.signal.fftconvolve gives it.

        kernel: With as many axes as x.
        axes: The axes to convolve; by default all. The others broadcast.
        """

    @overload
    def random(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['philox', 'xorwow', 'mrg32k3a', 'mtgp32', 'mt19937'] = 'philox',
        dtype: DTypeLike | None = None, seed: Operand | None = None, offset: Operand = 0,
        low: Operand = 0, high: Operand = 1, mean: Operand = 0, stddev: Operand = 1,
        lam: Operand = 1,
    ) -> RandomOutputs[Lazy]:
        """Random numbers from cuRAND's host API, in its LEGACY ordering: the same on any device.

        The stream fills `shape` in row-major order, and `offset` leaves out its first values. A
        Sobol shape is [points, dimensions], its offset counts points, and it takes and gives no
        seed.

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.

        Gives a named tuple: result, seed.
        """

    @overload
    def random(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['sobol32', 'sobol64', 'scrambled_sobol32', 'scrambled_sobol64'],
        dtype: DTypeLike | None = None, offset: Operand = 0, low: Operand = 0, high: Operand = 1,
        mean: Operand = 0, stddev: Operand = 1, lam: Operand = 1,
    ) -> Lazy:
        """Random numbers from cuRAND's host API, in its LEGACY ordering: the same on any device.

        The stream fills `shape` in row-major order, and `offset` leaves out its first values. A
        Sobol shape is [points, dimensions], its offset counts points, and it takes and gives no
        seed.

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.

        Gives a named tuple: result, seed.
        """

    def random_streams(
        self, *, shape: Integers,
        distribution: Literal['uniform', 'normal', 'lognormal', 'poisson', 'bits'] = 'uniform',
        generator: Literal['philox', 'xorwow', 'mrg32k3a', 'mtgp32', 'mt19937', 'sobol32',
        'sobol64', 'scrambled_sobol32', 'scrambled_sobol64'] = 'philox',
        dtype: DTypeLike | None = None, seed: Operand | None = None, offset: Operand = 0,
        low: Operand = 0, high: Operand = 1, mean: Operand = 0, stddev: Operand = 1,
        lam: Operand = 1, subsequence: Operand = 0,
    ) -> RandomStreamsOutputs[Lazy]:
        """What the threads of your own CUDA kernel draw from cuRAND's device API.

        `shape` is [streams, draws]. Row i is the scalar calls (curand, curand_uniform,
        curand_normal_double and so on) after curand_init(seed, subsequence + i, offset).

        dtype: float64 by default, or float32. uint32 for poisson, and the generator's word for
            bits.
        seed: A uint64. One that is left out is drawn at submission. Either way it is an output.
        offset: A uint64: how much of the start of the stream to leave out.
        low: Uniforms lie in (low, high].
        mean: Of a normal, or of the logarithm of a lognormal.
        lam: The mean of a Poisson distribution, above 0 and at most 400,000.
        subsequence: A uint64: that of the first row.

        Gives a named tuple: result, seed.
        """

    def float_inspect(
        self, *, x: Operand,
    ) -> FloatInspectOutputs[Lazy]:
        """The fields of each number's IEEE 754 encoding, its kind and its unit in the last place.

        `exponent` and `mantissa` are the stored fields: biased, and without the leading 1.
        `kind` is 0 for zero, 1 subnormal, 2 normal, 3 infinite, 4 quiet NaN and 5 signalling
        NaN. `ulp` is the value of the mantissa's last bit; it is infinite for an infinity, and
        NaN for NaN.

        Gives a named tuple: sign, exponent, mantissa, kind, ulp.
        """

    def float_round(
        self, *, x: Operand, exponent_bits: SupportsIndex, mantissa_bits: SupportsIndex,
        subnormals: bool = True,
    ) -> Lazy:
        """Rounds x to nearest, ties to even, in a binary format like IEEE 754's.

        (5, 10) is float16 and (8, 7) is bfloat16. What is too large becomes infinite. The
        result has x's dtype, or a wider one where the format has more exponent bits than that.

        mantissa_bits: Not counting the leading 1.
        subnormals: False is abrupt underflow: a result that would be subnormal is zero.
        """

    def compare(
        self, *, actual: Operand, expected: Operand, rtol: Operand = 1e-05, atol: Operand = 1e-08,
    ) -> CompareOutputs[Lazy]:
        """Compares every element: one mismatches where |actual - expected| > atol + rtol *
        |expected|.

        NaN always mismatches, and makes both errors NaN. Equal infinities match, and are left
        out of the errors. `relative_l2_error` is |actual - expected| / |expected| in the
        2-norm, which is the measure to judge a transform or a product by. It is all computed in
        double precision.

        expected: Of actual's shape, or a scalar.

        Gives a named tuple: mismatches, max_abs_error, relative_l2_error.
        """

    def bigint_mul(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The exact product a * b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_add(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The exact sum a + b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_sub(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The exact difference a - b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_divmod(
        self, *, a: Operand, b: Operand,
    ) -> BigintDivmodOutputs[Lazy]:
        """The quotient of a / b, rounded down, and the remainder, which has the sign of b.

        This is Python's divmod. A b of zero fails the job with `division_by_zero`.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.

        Gives a named tuple: quotient, remainder.
        """

    def bigint_shift(
        self, *, a: Operand, bits: SupportsIndex,
    ) -> Lazy:
        """a * 2^bits, rounded down: Python's a << bits, or a >> -bits where bits is negative.

        a: One number, or a batch of shape [n].
        bits: How far to shift left. A negative count shifts right.
        """

    def bigint_and(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The bitwise a & b. As in Python, a negative number has ones without end on its left.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_or(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The bitwise a | b, with Python's meaning for negative numbers.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_xor(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The bitwise a ^ b, with Python's meaning for negative numbers. A b of -1 gives ~a.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def bigint_bit_length(
        self, *, a: Operand,
    ) -> Lazy:
        """The bits of |a| without leading zeros, as int64: Python's a.bit_length().

        a: One number, or a batch of shape [n].
        """

    def bigint_compare(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """-1, 0 or 1, as int8, where a is less than, equal to or greater than b.

        a: One number, or a batch of shape [n].
        b: The same. One number is paired with each of a batch.
        """

    def poly_mul(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The exact product of two polynomials with integer coefficients, as big integers.

        a: The coefficients, lowest first, in any integer dtype.
        b: The same.
        """

    def ntt(
        self, *, x: Operand,
    ) -> Lazy:
        """The number-theoretic transform: result[k] = sum of x[j] w^(j k), modulo p = 2^64 - 2^32
        + 1.

        For n points, w is 7^((p - 1) / n). Input and result are in natural order.

        x: Integers from 0 to p - 1. The last axis has a power of two of them; the rest are a
            batch.
        """

    def intt(
        self, *, x: Operand,
    ) -> Lazy:
        """The inverse of `ntt`: result[j] = sum of x[k] w^(-j k) / n, modulo p.

        x: Integers from 0 to p - 1. The last axis has a power of two of them; the rest are a
            batch.
        """

    def bigint_pow(
        self, *, a: Operand, exponent: Operand,
    ) -> Lazy:
        """The exact power a^exponent: Python's a ** exponent, where 0^0 is 1.

        A negative exponent gives `invalid_request`, and a power of more than 2^33 bits
        `too_large`. The bases 0, 1 and -1 take exponents of any length.

        a: One number, or a batch of shape [n].
        exponent: The same. One number is paired with each of a batch.
        """

    def bigint_isqrt(
        self, *, a: Operand,
    ) -> Lazy:
        """The square root of a, rounded down: Python's math.isqrt.

        A negative number gives `invalid_request`.

        a: One number, or a batch of shape [n].
        """

    def bigint_sum(
        self, *, a: Operand,
    ) -> Lazy:
        """The exact sum of a batch. That of no numbers is 0.

        a: A batch of shape [n], or one number.
        """

    def bigint_prod(
        self, *, a: Operand,
    ) -> Lazy:
        """The exact product of a batch, by a product tree. That of no numbers is 1.

        A product of more than 2^33 bits fails the job with `too_large`, before any of it is
        computed.

        a: A batch of shape [n], or one number.
        """

    def bigint_radix(
        self, *, a: Operand, radix: SupportsIndex,
    ) -> Lazy:
        """The same numbers, to be stored in this radix.

        A number that is stored in decimal downloads as text with no conversion. A GPU converts
        10^8 digits in a fraction of a second, where a download would take GMP most of a minute.

        a: One number, or a batch of shape [n].
        radix: 2 for words, or 10 for digits.
        """

    def bigint_mulmod(
        self, *, a: Operand, b: Operand, modulus: Operand,
    ) -> Lazy:
        """a * b modulo `modulus`, with the sign of the modulus: Python's a * b % modulus.

        A modulus of zero fails the job with `division_by_zero`. The time depends on the values,
        so this is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        b: The same.
        modulus: The same.
        """

    def bigint_powmod(
        self, *, a: Operand, exponent: Operand, modulus: Operand,
    ) -> Lazy:
        """a^exponent modulo `modulus`, with the sign of the modulus: Python's three-argument pow.

        A negative exponent raises the inverse of a, and fails the job with `not_invertible` if
        there is none. A modulus of zero fails it with `division_by_zero`. This does not run in
        constant time, so it is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        exponent: The same.
        modulus: The same.
        """

    def bigint_gcd(
        self, *, a: Operand, b: Operand,
    ) -> Lazy:
        """The greatest common divisor of a and b, which is never negative: Python's math.gcd.

        The smaller of each pair may have up to 16,384 bits, and the job fails with `too_large`
        past that. This does not run in constant time, so it is not for secret keys.

        a: One number, or a batch of shape [n]. One number is paired with each of a batch.
        b: The same.
        """

    def elementwise(
        self, *, expr: str, args: Mapping[str, Operand] | None = None,
    ) -> Lazy:
        """An expression of arrays, element by element, with NumPy's broadcasting and promotion.

        It has numbers, `pi`, `+ - * / // % **`, comparisons, `& | ~`, and the functions below,
        which mean what they do in NumPy or scipy.special. On a GPU the whole of it is one
        kernel.

        These compute integers as float64: angle, sqrt, exp, exp2, expm1, log, log2, log10,
        rint, log1p, sin, cos, tan, arcsin, arccos, arctan, sinh, cosh, tanh, arcsinh, arccosh,
        arctanh, cbrt, arctan2, hypot, logaddexp, copysign, nextafter, ldexp, complex, erf,
        ndtr, ndtri, erfc, erfcx, erfinv, erfcinv, log_ndtr, expit, logit, gamma, gammaln,
        digamma, i0, i1, j0, j1, y0, y1, xlogy. These do not: abs, where, sign, real, imag,
        conj, isnan, isinf, isfinite, signbit, floor, ceil, trunc, minimum, maximum, fmin, fmax,
        clip, fmod, gcd, bitwise_xor, left_shift, right_shift. All take complex numbers but
        signbit, floor, ceil, trunc, minimum, maximum, fmin, fmax, clip, fmod, gcd, bitwise_xor,
        left_shift, right_shift, cbrt, arctan2, hypot, logaddexp, copysign, nextafter, ldexp,
        complex, erf, ndtr, ndtri, erfc, erfcx, erfinv, erfcinv, log_ndtr, expit, logit, gamma,
        gammaln, digamma, i0, i1, j0, j1, y0, y1, xlogy.

        Big integers take only `where(condition, a, b)`, with three names.

        args: The arrays and numbers that the names in expr stand for.
        """

    def sum(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        method: Literal['fast', 'sequential', 'sorted', 'exact'] = 'fast',
    ) -> Lazy:
        """The sum of the elements: fast, in a stated order, or exact.

        Every method but `fast` gives the same bits on any device, and `sorted` and `exact` do
        so for any order of the elements. Integers are summed exactly, to int64 or uint64, and a
        sum that does not fit fails with `overflow`.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def prod(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
    ) -> Lazy:
        """The product of the elements, multiplied in double precision. That of nothing is 1.

        Integers give int64 or uint64, and wrap around.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def mean(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
    ) -> Lazy:
        """The arithmetic mean. That of integers is float64, and that of nothing is NaN.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def var(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        ddof: SupportsIndex = 0,
    ) -> Lazy:
        """The variance: the sum of abs(x - mean(x)) ** 2, divided by n - ddof.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        ddof: 1 gives the unbiased estimate from a sample, and is the default with
            `index_base=1`.
        """

    def std(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
        ddof: SupportsIndex = 0,
    ) -> Lazy:
        """The standard deviation: the square root of `var`, even where that does not fit the
        dtype.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        ddof: 1 gives the unbiased estimate from a sample, and is the default with
            `index_base=1`.
        """

    def norm(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
    ) -> Lazy:
        """The 2-norm of the elements: sqrt(sum(abs(x) ** 2)). No square overflows or underflows.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def min(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
    ) -> Lazy:
        """The least element, or NaN if there is one.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def max(
        self, *, x: Operand, axes: Integers | None = None, keepdims: bool = False,
    ) -> Lazy:
        """The greatest element, or NaN if there is one.

        axes: The axes to reduce. The default is all of them.
        keepdims: Whether the reduced axes stay, with length 1.
        """

    def argmin(
        self, *, x: Operand, axis: SupportsIndex = -1,
    ) -> Lazy:
        """The index of the first least element along an axis, or of the first NaN."""

    def argmax(
        self, *, x: Operand, axis: SupportsIndex = -1,
    ) -> Lazy:
        """The index of the first greatest element along an axis, or of the first NaN."""

    def cumsum(
        self, *, x: Operand, axis: SupportsIndex = -1,
    ) -> Lazy:
        """The running sums along an axis, added in double precision.

        Integers are summed exactly, to int64 or uint64. A sum that does not fit fails with
        `overflow`.
        """

    def scan(
        self, *, x: Operand, axis: SupportsIndex = -1,
        function: Literal['multiply', 'minimum', 'maximum'],
    ) -> Lazy:
        """The running product, minimum or maximum along an axis, as `prod`, `min` or `max` has it.
        """

    def sort(
        self, *, x: Operand, axis: SupportsIndex = -1,
    ) -> Lazy:
        """The elements in ascending order along an axis. -0.0 comes before 0.0, and NaN last."""

    def argsort(
        self, *, x: Operand, axis: SupportsIndex = -1, descending: bool = False,
    ) -> Lazy:
        """The indices that would sort x along an axis. Equal elements keep their order.

        -0.0 equals 0.0, and NaN is greater than every number.
        """

    def cast(
        self, *, x: Operand, dtype: DTypeLike,
    ) -> Lazy:
        """The same values in another dtype.

        Floats round to nearest, and lose their fraction on the way to an integer dtype; one
        that does not fit it fails with `overflow`. Integers wrap around, as in NumPy. A cast to
        or from bigint is exact, or fails.
        """

    def reshape(
        self, *, x: Operand, shape: Integers,
    ) -> Lazy:
        """The same elements, in row-major order, in another shape.

        With `index_base=1` the order is column-major.

        shape: One length may be -1, for whatever is left.
        """

    def transpose(
        self, *, x: Operand, axes: Integers | None = None,
    ) -> Lazy:
        """The same elements with the axes in another order. Nothing is conjugated.

        axes: For each axis of the result, the axis of x that it is. The default reverses them.
        """

    def slice(
        self, *, x: Operand, axis: SupportsIndex = -1, start: SupportsIndex | None = None,
        stop: SupportsIndex | None = None, step: SupportsIndex = 1,
    ) -> Lazy:
        """x[start:stop:step] along one axis, as in Python.

        With `index_base=1` it is the range start:step:stop, which includes stop.
        """

    def take(
        self, *, x: Operand, indices: Operand, axis: SupportsIndex = -1,
    ) -> Lazy:
        """The elements at these indices along one axis. The axes of indices take its place.

        indices: Integers. One out of range fails the job. Where they count from 0, -1 is the
            last.
        """

    def concatenate(
        self, *, arrays: Sequence[Operand], axis: SupportsIndex = 0,
    ) -> Lazy:
        """Arrays joined along one of their axes. Their dtypes promote as in NumPy.

        Integers that are joined to big integers become big integers.

        arrays: Their shapes agree on every other axis.
        """

    def pad(
        self, *, x: Operand, before: Integers | None = None, after: Integers | None = None,
        mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = 'constant',
        value: Operand = 0,
    ) -> Lazy:
        """x with more elements at the ends of its axes, as numpy.pad adds them.

        before: How many to add at the start: a number for each axis, or one for all. The
            default is 0.
        after: The same, at the end.
        value: The constant, in the dtype of x.
        """

    def frame(
        self, *, x: Operand, length: SupportsIndex, hop: SupportsIndex | None = None,
        axis: SupportsIndex = -1,
    ) -> Lazy:
        """Windows that may overlap: result[i, j] = x[i * hop + j]. A tail too short for one is
        dropped.

        The two axes [windows, length] take the place of `axis`.

        hop: From the start of one window to that of the next. The default is length.
        """

    def view(
        self, *, x: Operand, shape: Integers, axes: Integers, start: Integers, step: Integers,
    ) -> Lazy:
        """Evenly spaced elements: result[i] = x[start[0] + step[0] * i[axes[0]], ...].

        That is any slicing, transposing and broadcasting at once. The result is constant along
        an axis that no axis of x follows.

        shape: That of the view.
        axes: For each axis of x, the axis of the view that it follows. No two follow the same.
        start: For each axis of x, the first index.
        step: For each axis of x. It may be negative, or 0 for an axis that stays at its start.
        """

    def assign(
        self, *, x: Operand, shape: Integers, axes: Integers, start: Integers, step: Integers,
        value: Operand,
    ) -> Lazy:
        """A copy of x, with `value` in place of the elements that the same `view` would give.

        shape: That of the view.
        axes: For each axis of x, the axis of the view that it follows. No two follow the same.
        start: For each axis of x, the first index.
        step: For each axis of x. It may be negative, or 0 for an axis that stays at its start.
        value: It has the dtype of x, and broadcasts to shape.
        """

    def gather(
        self, *, x: Operand, indices: Sequence[Operand], axis: SupportsIndex = 0,
    ) -> Lazy:
        """x[..., i, j, ...] for arrays of integers. Their shape takes the place of the indexed
        axes.

        indices: Arrays of integers that broadcast together: one for `axis`, and one for each
            axis after it that is indexed too. One out of range fails the job. Where they count
            from 0, -1 is the last.
        """

    def scatter(
        self, *, x: Operand, indices: Sequence[Operand], axis: SupportsIndex = 0, values: Operand,
        mode: Literal['set', 'add', 'multiply', 'minimum', 'maximum'] = 'set',
    ) -> Lazy:
        """A copy of x, updated with `values` at the places that the same `gather` would read.

        Every mode gives the same bits on every run. Floats are added and multiplied in double
        precision, and integers wrap around.

        indices: Arrays of integers that broadcast together: one for `axis`, and one for each
            axis after it that is indexed too. One out of range fails the job. Where they count
            from 0, -1 is the last.
        values: They have the dtype of x, and broadcast to the shape that `gather` would give.
        """

    def nonzero(
        self, *, x: Operand, count: SupportsIndex,
    ) -> Lazy:
        """The first `count` positions, in row-major order, of the elements that are not zero.

        If there are fewer, the rest are the position after the last. With `index_base=1` the
        order is column-major.

        count: At most the size of x.
        """

    def searchsorted(
        self, *, x: Operand, values: Operand, side: Literal['left', 'right'] = 'left',
    ) -> Lazy:
        """For each value, the index at which it would go into x and keep that sorted.

        x: A vector in ascending order, with any NaN last. That is not checked.
        """

    def full(
        self, *, shape: Integers, value: Operand = 0, dtype: DTypeLike | None = None,
    ) -> Lazy:
        """An array with one value everywhere.

        dtype: The default is that of value, or float64.
        """

    def arange(
        self, *, start: Operand = 0, stop: Operand, step: Operand = 1,
        dtype: DTypeLike | None = None,
    ) -> Lazy:
        """start + i * step for i = 0, 1, 2 and so on, ceil((stop - start) / step) values in all.

        The three numbers fix the shape, so they are written in the request, and are no refs.

        dtype: The default is int64 if all three are integers, and else float64.
        """

    def eye(
        self, *, n: SupportsIndex, m: SupportsIndex | None = None, dtype: DTypeLike = 'float64',
    ) -> Lazy:
        """A matrix with ones on its diagonal and zeros elsewhere.

        n: The rows.
        m: The columns. The default is n.
        """
