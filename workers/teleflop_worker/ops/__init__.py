"""The implementations: a function for each op of the catalogue, of the same name.

Each takes the backend, then the op's operands and options by name. It returns its `result`, or a
dict of its outputs, and leaves its operands as they were.
"""

from collections.abc import Callable
from typing import Any

from teleflop.ops import CATALOGUE
from teleflop_worker.ops import bigint, fft, random
from teleflop_worker.ops.blas import gemm

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {
    name: function
    for module in (gemm, fft, random, bigint)
    for name, function in vars(module).items()
    if name in CATALOGUE and callable(function)
}
