"""Big-integer arithmetic, on the backend's engine."""

from typing import Any

from teleflop_worker.backend import Backend


def bigint_mul(backend: Backend, *, a: Any, b: Any) -> Any:
    return backend.bigint.multiply(a, b)
