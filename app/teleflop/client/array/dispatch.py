"""Which of NumPy's functions an Array has."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

IMPLEMENTATIONS: dict[Hashable, Callable[..., Any]] = {}
"""By function, by a ufunc's name, or by the pair of that name and a method's."""

CREATORS: set[Hashable] = set()
"""Those that need a `device`, which is that of NumPy's `like` argument."""


def creates(*functions: Any) -> Callable[[F], F]:
    CREATORS.update(functions)
    return implements(*functions)


def implements(*functions: Any) -> Callable[[F], F]:
    def register(implementation: F) -> F:
        for each in functions:
            IMPLEMENTATIONS[key_of(*each) if type(each) is tuple else key_of(each)] = implementation
        return implementation

    return register


def key_of(function: Any, method: str = "__call__") -> Hashable:
    """Ufuncs go by name, since the client does not import SciPy."""
    name: Hashable = function.__name__ if hasattr(function, "nin") else function
    return name if method == "__call__" else (name, method)


def missing(name: str) -> TypeError:
    return TypeError(
        f"{name} does not run on a teleflop.Array. To run it here, download with x.numpy()."
    )
