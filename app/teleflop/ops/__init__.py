"""The catalogue. Each op is declared once, in its family's file, and listed by being there.

Routes, the OpenAPI spec, the CLI, the client's methods and the reference page derive from it.
"""

from teleflop.errors import NotFound, nearest, quoted
from teleflop.ops import (
    bigint,
    eigensolvers,
    fft,
    floats,
    iterative,
    modular,
    powers,
    random,
    solvers,
    sparse,
    trees,
)
from teleflop.ops.arrays import creation, elementwise, indexing, reductions, shaping, views
from teleflop.ops.blas import gemm, level1, level3, products, updates
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand

__all__ = ["CATALOGUE", "FAMILIES", "Op", "Operand", "Signature", "find", "nearest_op"]

_MODULES = {
    "BLAS level 1": [level1],
    "BLAS level 2": [products, updates],
    "BLAS level 3": [gemm, level3],
    "Solvers": [solvers],
    "Sparse matrices": [sparse],
    "Iterative solvers": [iterative, eigensolvers],
    "FFT": [fft],
    "Random numbers": [random],
    "Floating point": [floats],
    "Big integers": [bigint, powers, trees, modular],
    "Array operations": [elementwise, reductions, shaping, views, indexing, creation],
}

FAMILIES: dict[str, list[type[Op]]] = {
    family: [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Op) and "name" in vars(value)
        if value.__module__ == module.__name__
    ]
    for family, modules in _MODULES.items()
}

CATALOGUE: dict[str, type[Op]] = {op.name: op for ops in FAMILIES.values() for op in ops}


def find(name: str) -> type[Op]:
    try:
        return CATALOGUE[name]
    except KeyError:
        raise NotFound(f"There is no op {quoted(name)}. {nearest_op(name)}") from None


def nearest_op(name: str, *others: str) -> str:
    """As `nearest`. But eigh would take any matrix and answer for another, so an op for Hermitian
    matrices is offered only for a name that has its h."""
    fitting = (key for key, op in CATALOGUE.items() if "h" in name.lower() or not op.is_hermitian)
    return nearest(name, [*others, *fitting])
