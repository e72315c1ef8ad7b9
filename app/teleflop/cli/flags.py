"""Flags that several commands share, declared once."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

Command = Callable[..., None]
Provider = Callable[..., AbstractContextManager[Any]]


def passing(provider: Provider, **flags: Any) -> Callable[[Command], Command]:
    """Gives a command these annotated flags, and as its first argument what they provide."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            with provider(**{name: given.pop(name) for name in flags}) as value:
                command(value, **given)

        _, *own = inspect.signature(command).parameters.values()
        by_name = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(n, by_name, default=None, annotation=a) for n, a in flags.items()]
        run.__signature__ = inspect.Signature(own + more)  # type: ignore[attr-defined]
        return run

    return decorate
