"""The functions of scipy.special that run on an Array.

With SCIPY_ARRAY_API=1 SciPy looks for them here, and downloads the arrays of any that is missing.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

from teleflop.client.array.core import elementwise
from teleflop.client.array.functions.special import NAMES

__all__ = [*NAMES]

globals().update({name: partial(elementwise, name) for name in NAMES})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
