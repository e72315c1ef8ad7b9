"""The passes, in the order in which they run. Each is a function from a graph to a new graph."""

from collections.abc import Callable

from teleflop.graph.nodes import Graph
from teleflop.graph.passes.fuse import fuse
from teleflop.graph.passes.invariants import hoist_invariants
from teleflop.graph.passes.memory import free_after_last_use
from teleflop.graph.passes.overflow import check_untyped_integers
from teleflop.graph.passes.simplify import (
    drop_dead_steps,
    merge_repeated_steps,
    propagate_constants,
    recognise_rolls,
)
from teleflop.graph.passes.sobol import warn_of_repeated_draws

Pass = Callable[[Graph], Graph]

_CHECKS = (check_untyped_integers, warn_of_repeated_draws)
_OPTIMISATIONS = (
    propagate_constants,
    recognise_rolls,
    drop_dead_steps,
    hoist_invariants,
    merge_repeated_steps,
    fuse,
)


def passes(*, optimize: bool) -> tuple[Pass, ...]:
    # Freeing comes last, since it holds only for these very nodes in this order.
    return *_CHECKS, *(_OPTIMISATIONS if optimize else ()), free_after_last_use
