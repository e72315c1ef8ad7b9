"""The passes, in the order in which they run. Each is a function from a graph to a new graph."""

from collections.abc import Callable

from teleflop.graph.nodes import Graph
from teleflop.graph.passes.fuse import fuse
from teleflop.graph.passes.in_place import update_in_place
from teleflop.graph.passes.invariants import hoist_invariants
from teleflop.graph.passes.lookups import split_takes
from teleflop.graph.passes.memory import free_after_last_use
from teleflop.graph.passes.overflow import check_untyped_integers
from teleflop.graph.passes.simplify import (
    drop_dead_steps,
    merge_repeated_steps,
    propagate_constants,
    recognise_rolls,
)
from teleflop.graph.passes.sobol import warn_of_repeated_draws
from teleflop.graph.passes.variances import split_variances
from teleflop.graph.passes.views import forward_assignments, hoist_reshapes, recognise_views

Pass = Callable[[Graph], Graph]

_CHECKS = (check_untyped_integers, warn_of_repeated_draws)
_OPTIMISATIONS = (
    propagate_constants,
    forward_assignments,
    recognise_views,
    recognise_rolls,
    drop_dead_steps,
    hoist_reshapes,
    hoist_invariants,
    merge_repeated_steps,
    split_takes,
    split_variances,
    fuse,
)


def passes(*, optimize: bool) -> tuple[Pass, ...]:
    # Freeing holds only for these very nodes in this order, so no later pass may move one.
    if not optimize:
        return *_CHECKS, free_after_last_use
    return *_CHECKS, *_OPTIMISATIONS, free_after_last_use, update_in_place
