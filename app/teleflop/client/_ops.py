"""Gives a class a method for each op of the catalogue."""

import inspect
from collections import namedtuple
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from teleflop.errors import nearest
from teleflop.ops import CATALOGUE


class OpMethods:
    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        """The op's outputs, by name."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in CATALOGUE:
            kind = type(self).__name__
            raise AttributeError(f"{kind} has no op {name!r}. {nearest(name, CATALOGUE)}")

        def method(**fields: Any) -> Any:
            outputs = self._run_op(name, fields)
            if len(outputs) == 1:
                return next(iter(outputs.values()))
            return _outputs_tuple(tuple(outputs))(*outputs.values())

        method.__name__, method.__doc__ = name, inspect.getdoc(CATALOGUE[name])
        setattr(self, name, method)
        return method

    def __dir__(self) -> Iterator[str]:
        return iter({*super().__dir__(), *CATALOGUE})


@cache
def _outputs_tuple(names: tuple[str, ...]) -> Callable[..., Any]:
    return namedtuple("Outputs", names)
