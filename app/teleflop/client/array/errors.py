"""The service's errors, as the exceptions that a program written for NumPy catches."""

from functools import cache
from typing import Any

import numpy as np

from teleflop import errors
from teleflop.errors import TeleflopError

_BUILT_IN: dict[type[TeleflopError], type[Exception]] = {
    errors.InvalidRequest: ValueError,
    errors.ShapeMismatch: ValueError,
    errors.UnsupportedDtype: TypeError,
    errors.DivisionByZero: ZeroDivisionError,
    errors.NotInvertible: ValueError,
    errors.Overflow: OverflowError,
    errors.SingularMatrix: np.linalg.LinAlgError,
    errors.ZeroPivot: np.linalg.LinAlgError,
    errors.NotHermitian: np.linalg.LinAlgError,
    errors.NotPositiveDefinite: np.linalg.LinAlgError,
    errors.NotFinite: np.linalg.LinAlgError,
    errors.FactorisationFailed: np.linalg.LinAlgError,
}


def as_in_numpy(error: TeleflopError) -> TeleflopError:
    """An error of its own class, and of the one that NumPy would raise."""
    is_index = (error.field or "").startswith("indices")
    other = IndexError if is_index else _BUILT_IN.get(type(error))
    if other is None or isinstance(error, other):
        return error
    classes: Any = type(error), other
    both: TeleflopError = _both(*classes)(error.detail, field=error.field)
    both.job_id = error.job_id
    return both


def _unpickled(ours: Any, theirs: Any, args: tuple[Any, ...]) -> Any:
    return _both(ours, theirs)(*args)


@cache
def _both(ours: type[TeleflopError], theirs: type[Exception]) -> type:
    def reduce(self: TeleflopError) -> Any:  # No module has the class.
        return _unpickled, (ours, theirs, self.args), vars(self)

    members = {"__module__": ours.__module__, "__reduce__": reduce}
    return type(ours.__name__, (ours, theirs), members, code=ours.code, status=ours.status)
