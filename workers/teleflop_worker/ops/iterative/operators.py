"""Matrices and preconditioners, as traced functions take them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import NotPositiveDefinite, Overflow, TeleflopError, ZeroPivot
from teleflop_worker.backends.csr import BadPivot, DeviceCsr
from teleflop_worker.backends.entries import nonzeros
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.ops.arrays.elementwise import evaluate
from teleflop_worker.ops.blas.products import gemv
from teleflop_worker.ops.iterative.tracing import Operator
from teleflop_worker.ops.sparse import Matrix, as_sparse


def operators(backend: Backend, a: Matrix) -> tuple[Operator, Operator]:
    """`a` and its adjoint."""
    if isinstance(a, DeviceCsr):
        product = partial(backend.sparse.product, a)
        return (
            Operator(a.shape, product, (a, "none"), a.footprint),
            Operator(
                a.shape[::-1], partial(product, trans=Flag.CONJ_TRANS), (a, "conjugate"), a.nbytes
            ),
        )
    one, place = np.ones((), a.dtype), (backend.address(a), a.strides)

    def times(trans: str, x: Array) -> Array:
        return gemv(backend, a=a, x=x, trans=trans, alpha=one, beta=one)

    return (
        Operator(a.shape, partial(times, "none"), (place, "none")),
        Operator(a.shape[::-1], partial(times, "conjugate"), (place, "conjugate")),
    )


def double_operators(backend: Backend, a: Matrix) -> tuple[Operator, Operator]:
    """The same for vectors in double precision, whatever `a` has. They are never recorded."""
    double = DType.of(np.result_type(a.dtype, np.float64))
    if a.dtype == double.numpy:
        return operators(backend, a)
    if isinstance(a, DeviceCsr):
        return operators(
            backend, DeviceCsr(a.shape, backend.cast(a.data, double), a.indices, a.indptr)
        )

    def times(trans: Flag, x: Array) -> Array:
        return backend.arrays.thin_product(a, x[:, None], trans=trans).ravel()

    return (
        Operator(a.shape, partial(times, Flag.NO_TRANS), None),
        Operator(a.shape[::-1], partial(times, Flag.CONJ_TRANS), None),
    )


def preconditioning(backend: Backend, a: Matrix, name: str) -> dict[str, Array | Operator]:
    """The `diagonal` for jacobi, or what solves with the incomplete `factors`."""
    try:
        if name == "jacobi":
            return {"diagonal": _diagonal(backend, a)}
        return {} if name == "none" else {"factors": _factors(backend, as_sparse(backend, a), name)}
    except BadPivot as fault:
        raise _refusal(name, fault) from None


def _diagonal(backend: Backend, a: Matrix) -> Array:
    diagonal = backend.sparse.diagonal(a) if isinstance(a, DeviceCsr) else a.diagonal().copy()
    if len(zeros := nonzeros(backend, evaluate(backend, "d == 0", d=diagonal))):
        raise BadPivot(backend.download(zeros[:1]).item(), 0)
    return diagonal


class _Factors(NamedTuple):
    solve: Callable[[Array], Array]
    footprint: int


def _factors(backend: Backend, a: DeviceCsr, name: str) -> Operator:
    """A matrix keeps them, for its next right-hand side."""
    if name not in a.derived:
        a.derived[name] = _Factors(backend.sparse.ilu0(a, definite=name == "ic0"), 2 * a.nbytes)
    solve, footprint = a.derived[name]
    return Operator(a.shape, solve, solve, footprint)


def _refusal(name: str, fault: BadPivot) -> TeleflopError:
    advice = "Use another preconditioner, or none."
    if name == "jacobi":
        detail = f"jacobi divides by the diagonal of a, which is 0 in row {fault.row}."
    else:
        detail = f"{name} has met the pivot {fault.pivot:.3g} in row {fault.row} of a."
    if name == "ic0" and fault.pivot.real < 0:
        detail += " a is not positive definite, or its incomplete factor does not exist."
        return NotPositiveDefinite(f"{detail} {advice}", field="preconditioner")
    return (Overflow if fault.pivot else ZeroPivot)(f"{detail} {advice}", field="preconditioner")
