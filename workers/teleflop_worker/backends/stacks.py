"""Gives a stack of matrices to a routine that takes one of them, or only so many."""

from collections.abc import Callable, Sequence
from types import ModuleType

from teleflop_worker.backends.interface import Array

Routine = Callable[[Array], Sequence[Array]]


def one_by_one(xp: ModuleType, routine: Routine, a: Array) -> Sequence[Array]:
    """The factors of a matrix, or those of each in a stack, stacked."""
    if a.ndim == 2:
        return routine(a)
    return [xp.stack(factors) for factors in zip(*map(routine, a), strict=True)]


def in_parts(xp: ModuleType, routine: Routine, stack: Array, most: int) -> Sequence[Array]:
    parts = [routine(stack[start : start + most]) for start in range(0, len(stack), most)]
    return [xp.concatenate(factors) for factors in zip(*parts, strict=True)]
