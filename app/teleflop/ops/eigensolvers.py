"""A few eigenvalues or singular values of a large matrix, which may be sparse."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest
from teleflop.ops.checks import FLOATING, floating_dtype, matrix, square
from teleflop.ops.op import Int, Op, Signature
from teleflop.ops.operand import Operand

Positive = Annotated[Int, Field(ge=1)]


def basis_size(k: int, shape: Shape) -> int:
    """The vectors that the Lanczos process holds."""
    return min(2 * k + 60, *shape)


class Eigensolver(Op):
    dtypes = FLOATING
    takes_sparse = ("a",)
    can_fail = True
    plain_integers = ("k", "maxiter")

    a: Operand
    """Sparse or dense."""
    k: Positive
    """How many values. A repeated one counts, and is given, as often as it occurs."""
    maxiter: Positive = 10_000
    """The most times to fill the basis, each of which takes some 40 + k products."""

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        """Twenty cycles, in which each step reads a, and its basis four times."""
        a, [k] = specs["a"], specs["residuals"].shape
        size = basis_size(k, a.shape)
        return 20 * size * (30 + (a.nbytes + 32 * size * max(a.shape)) / 2e6)

    def giving(self, dtype: DType, lengths: Shape, **vectors: Shape) -> Signature:
        """`lengths` are those of the vectors of each basis."""
        a, size = self.a, basis_size(self.k, self.a.shape)
        if self.k > size:
            raise InvalidRequest(
                f"k is {self.k}, but a has shape {list(a.shape)}, and so only {size} values.",
                field="k",
            )
        values = Spec(dtype.real, (self.k,))
        outputs = {x: Spec(dtype, vectors[x]) if x in vectors else values for x in self.outputs}
        # All is in double precision: a scaled copy of a, the bases with what is made of them, and
        # the factorisation of the projection. A sparse a is transposed too, by sorting.
        entries = a.shape[0] * a.shape[1] if a.nnz is None else a.nnz + sum(a.shape)
        held = 3 * entries + (2 * size + 2 * self.k + 8) * sum(lengths) + 20 * size**2
        scratch = held * (16 if dtype.is_complex else 8) + (0 if a.nnz is None else 96 * entries)
        return Signature(outputs, dtype, scratch=scratch)


class Which(StrEnum):
    """The end of the spectrum. `smallest` means the most negative, and not the nearest to 0."""

    LARGEST = "largest"
    SMALLEST = "smallest"
    LARGEST_MAGNITUDE = "largest_magnitude"


class Eigsh(Eigensolver):
    """k eigenvalues of a Hermitian matrix, ascending, and their eigenvectors as columns.

    `residuals` has each |a @ v - value * v|, computed afresh. Stopping short warns with
    not_converged. Both triangles are read, and any other matrix fails with not_hermitian.
    """

    name = "eigsh"
    is_hermitian = True
    outputs = ("values", "vectors", "residuals")
    example, answer = {"a": [[2, 1, 0], [1, 2, 0], [0, 0, 5]], "k": 2}, {"values": [3, 5]}

    which: Which = Which.LARGEST

    def check(self) -> Signature:
        n = square(self.a)
        return self.giving(floating_dtype([self.a]), (n,), vectors=(n, self.k))


class Svds(Eigensolver):
    """The k largest singular values and their vectors. Unlike svd's they ascend, as in SciPy.

    `residuals` has each norm of a @ v - s * u and a.H @ u - s * v together, computed afresh.
    Stopping short warns with not_converged.
    """

    name = "svds"
    outputs = ("u", "s", "vh", "residuals")
    example, answer = {"a": [[0, 2, 0], [3, 0, 0], [0, 0, 1]], "k": 2}, {"s": [2, 3]}

    def check(self) -> Signature:
        m, n = matrix(self.a)
        return self.giving(floating_dtype([self.a]), (m, n), u=(m, self.k), vh=(self.k, n))
