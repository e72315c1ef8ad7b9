"""Lend a GPU to any program that can make an HTTP request.

The public names are these, and the exception classes of `teleflop.errors`.
"""

import importlib
from typing import TYPE_CHECKING

from teleflop.errors import TeleflopError, TeleflopWarning

__all__ = [
    "Array",
    "Client",
    "Job",
    "Lazy",
    "Pipeline",
    "RemoteArray",
    "TeleflopError",
    "TeleflopWarning",
    "as_completed",
    "compute",
]

if TYPE_CHECKING:
    from teleflop.client._client import Client
    from teleflop.client._completion import as_completed
    from teleflop.client._job import Job
    from teleflop.client._lazy import Lazy
    from teleflop.client._pipeline import Pipeline
    from teleflop.client._remote_array import RemoteArray
    from teleflop.client.array.core import Array, compute
else:  # Every process of the service imports this package, and most need no client.
    _MODULES = {
        "Array": "array.core",
        "as_completed": "_completion",
        "compute": "array.core",
        "Client": "_client",
        "Job": "_job",
        "Lazy": "_lazy",
        "Pipeline": "_pipeline",
        "RemoteArray": "_remote_array",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'teleflop' has no attribute {name!r}")
        return getattr(importlib.import_module(f"teleflop.client.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
