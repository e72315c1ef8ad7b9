"""Every way a request or a job can fail: one exception class for each stable `code`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, ClassVar

_MEMBERS = ("type", "title", "status", "code", "detail", "field", "step")


class TeleflopError(Exception):
    """A refused request or a failed job. It travels as an RFC 9457 problem."""

    code: str = "internal_error"
    status: int = 500
    retry_after = 1
    """Seconds, where the status is 429 or 503."""
    job_id: str | None = None
    """In the client, the job whose call or wait this ended."""
    _by_code: ClassVar[dict[str, type["TeleflopError"]]] = {}

    def __init__(self, detail: str, *, field: str | None = None, step: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field
        self.step = step
        self.members: dict[str, Any] = {}
        """More members of the problem, such as the `quota` and `limit` of `quota_exceeded`."""

    def __init_subclass__(cls, *, code: str, status: int) -> None:
        cls.code, cls.status = code, status
        cls._by_code.setdefault(code, cls)

    def to_problem(self) -> dict[str, Any]:
        """The error as the members of a problem+json object."""
        problem = {
            "type": f"urn:teleflop:problem:{self.code}",
            "title": self.code.replace("_", " ").capitalize(),
            "status": self.status,
            "code": self.code,
            "detail": self.detail,
            "field": self.field,
            "step": self.step,
            **self.members,
        }
        # A message may quote a user's text, and JSON cannot hold half a surrogate pair.
        return {
            name: value.encode(errors="backslashreplace").decode() if type(value) is str else value
            for name, value in problem.items()
            if value is not None
        }

    @classmethod
    def from_problem(cls, problem: Mapping[str, Any]) -> "TeleflopError":
        """The exception for a problem. A code from a later release gives the base class."""
        kind = cls._by_code.get(problem["code"], TeleflopError)
        error = kind(problem["detail"], field=problem.get("field"), step=problem.get("step"))
        error.code, error.status = problem["code"], problem["status"]
        error.members = {name: value for name, value in problem.items() if name not in _MEMBERS}
        return error


class InvalidRequest(TeleflopError, code="invalid_request", status=422):
    """A field or parameter is unknown, missing or has a value that cannot be used."""


class ShapeMismatch(TeleflopError, code="shape_mismatch", status=422):
    """The shapes of the operands do not fit the op, or each other."""


class UnsupportedDtype(TeleflopError, code="unsupported_dtype", status=422):
    """The op or the format has no form for this dtype."""


class DivisionByZero(TeleflopError, code="division_by_zero", status=422):
    """A big integer was divided by zero."""


class NotInvertible(TeleflopError, code="not_invertible", status=422):
    """A big integer has no inverse modulo another, so it has no negative powers."""


class Overflow(TeleflopError, code="overflow", status=422):
    """An integer result, or a factor or a function of a matrix, does not fit its dtype."""


class InexactCast(TeleflopError, code="inexact_cast", status=422):
    """A cast to or from bigint would change a value."""


class UnreadableFile(TeleflopError, code="unreadable_file", status=422):
    """An upload is damaged, or holds no numeric array."""


class Unauthorized(TeleflopError, code="unauthorized", status=401):
    """The request has no API key, or one that is unknown or revoked."""


class Forbidden(TeleflopError, code="forbidden", status=403):
    """The array is shared for reading only, or a service without API keys refuses this caller."""


class QuotaExceeded(TeleflopError, code="quota_exceeded", status=429):
    """The API key is at its limit of stored bytes (413), queued jobs or requests a second."""


class NotFound(TeleflopError, code="not_found", status=404):
    """The array, job or route does not exist, or has expired."""


class ArrayLost(TeleflopError, code="array_lost", status=410):
    """The array was not durable, and the worker that kept it has died."""


class MethodNotAllowed(TeleflopError, code="method_not_allowed", status=405):
    """The route exists, but not for this HTTP method."""


class IdempotencyConflict(TeleflopError, code="idempotency_conflict", status=409):
    """The Idempotency-Key was used before, for another request."""


class NoWorker(TeleflopError, code="no_worker", status=409):
    """No live worker has the device that was asked for."""


class Cancelled(TeleflopError, code="cancelled", status=409):
    """The job was cancelled, so it has no outputs."""


class TooLarge(TeleflopError, code="too_large", status=413):
    """A body, an array or a result is past a stated limit."""


class UnsupportedEncoding(TeleflopError, code="unsupported_encoding", status=415):
    """The body has a Content-Encoding or a Transfer-Encoding that the service cannot decode."""


class RangeNotSatisfiable(TeleflopError, code="range_not_satisfiable", status=416):
    """The Range lies outside the download."""


class SingularMatrix(TeleflopError, code="singular_matrix", status=422):
    """The matrix is exactly singular: a pivot, or a diagonal entry of a triangle, is zero."""


class ZeroPivot(TeleflopError, code="zero_pivot", status=422):
    """A preconditioner has a zero on its diagonal, though the matrix need not be singular."""


class NotPositiveDefinite(TeleflopError, code="not_positive_definite", status=422):
    """The matrix has no Cholesky factor."""


class NotHermitian(TeleflopError, code="not_hermitian", status=422):
    """The op needs a matrix that equals its conjugate transpose."""


class NotFinite(TeleflopError, code="not_finite", status=422):
    """A solver's input holds NaN or infinity."""


class FactorisationFailed(TeleflopError, code="factorisation_failed", status=422):
    """No algorithm gave factors of this matrix that pass their check."""


class LibraryFailed(TeleflopError, code="library_failed", status=500):
    """A numerical library, or CUDA, reported a failure on both tries at the job."""


class Unsupported(TeleflopError, code="unsupported", status=501):
    """The worker's platform lacks a library that the op needs."""


class OutOfMemory(TeleflopError, code="out_of_memory", status=507):
    """The job does not fit the memory of the device."""


class StorageFull(TeleflopError, code="storage_full", status=507):
    """The disk that holds the arrays is full."""


class DamagedArray(TeleflopError, code="damaged_array", status=500):
    """A part of a stored array is missing, or does not match its checksum."""


class TimedOut(TeleflopError, code="timed_out", status=504):
    """The job ran for longer than its timeout."""


class WorkerCrashed(TeleflopError, code="worker_crashed", status=500):
    """The worker died on every attempt at the job."""


class InputsLate(TeleflopError, code="inputs_late", status=408):
    """A call's job began while its inputs arrived, and they stalled. Its gateway queues it anew."""


class Unavailable(TeleflopError, code="unavailable", status=503):
    """The service cannot be reached just now. The request may be sent again."""


class TeleflopWarning(UserWarning):
    """Something to know about a result that is still returned. `code` says what."""

    def __init__(self, detail: str, code: str = "") -> None:
        super().__init__(detail)
        self.code = code


@contextmanager
def about(field: str | None) -> Iterator[None]:
    """An error that is raised within this names `field` as its cause."""
    try:
        yield
    except TeleflopError as error:
        error.field = field
        raise


def quoted(value: object, limit: int = 40) -> str:
    """A user's value for a message, cut so that a huge one is not echoed back."""
    text = repr(value[: limit + 1] if isinstance(value, str | bytes | list) else value)
    return text if len(text) <= limit else f"{text[:limit]}..."


def listed(values: Sequence[object], most: int) -> str:
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def plain(value: object) -> str:
    """The value as one line, with whatever a terminal would act on spelt out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def no_such_array(ref: str, field: str | None = None) -> NotFound:
    """It says the same of another's array, whether or not that exists."""
    causes = "It may have expired, been deleted, or not be shared with you."
    return NotFound(f"There is no array {quoted(ref, 200)}. {causes}", field=field)


def lost_array(ref: str) -> ArrayLost:
    return ArrayLost(
        f"The worker that kept {ref} has died, and the array was not durable. Compute it again."
    )


def over_quota(quota: str, limit: float, detail: str) -> QuotaExceeded:
    """`quota` is bytes, jobs, rate, streams or webhooks."""
    error = QuotaExceeded(detail)
    error.members = {"quota": quota, "limit": limit}
    if quota == "bytes":
        error.status = 413
    return error


def over_storage(limit: int, used: int, wanted: int) -> QuotaExceeded:
    return over_quota(
        "bytes",
        limit,
        f"This needs {wanted} bytes, and {used} of the quota of {limit} are in use. "
        "Delete arrays or jobs, or ask for a larger quota.",
    )


def nearest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not known: the closest one, or else all of them."""
    names = list(known)
    if close := get_close_matches(name.lower()[:100], names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Known names: {', '.join(names[:20])}{', and more' if len(names) > 20 else ''}."
