"""Arrays as the operands of an op's method or of a pipeline, which read them where they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from teleflop.arrays import INLINE_BYTES
from teleflop.client._http import Http
from teleflop.client._remote_array import RemoteArray
from teleflop.client.array.core import Array
from teleflop.client.array.session import Session
from teleflop.client.array.values import SparseValue, Value

T = TypeVar("T")


@dataclass
class Ref:
    """Stands in a request's JSON for an Array, and is filled in when that is sent."""

    ref: str = ""


class Residents:
    """Those of one request."""

    def __init__(self, http: Http) -> None:
        self._http, self._refs = http, dict[Value, Ref]()
        self._session: Session | None = None

    def value_of(self, x: Any) -> Value | None:
        """None for what is to travel: all but a sparse or a large Array of this service."""
        if not isinstance(x, Array) or x.device._session.http.settings[:2] != self._service:
            return None
        if not isinstance(value := x._storage.value, SparseValue):
            if x.dtype.hasobject or x.nbytes <= INLINE_BYTES:
                return None
            value = x._value
        self._session = x.device._session
        return value

    def ref_of(self, value: Value) -> Ref:
        return self._refs.setdefault(value, Ref())

    def send(self, request: Callable[[], T], *, durable: bool = False) -> T:
        """What is lost is computed again. Nobody does that for a job that is not awaited."""

        def with_handles(handles: Sequence[RemoteArray]) -> T:
            for stand_in, handle in zip(self._refs.values(), handles, strict=True):
                stand_in.ref = (handle.persist() if durable and not handle.durable else handle).ref
            return request()

        if self._session is None:
            return request()
        return self._session.using_all(list(self._refs), with_handles)

    @property
    def _service(self) -> tuple[Any, ...]:
        return self._http.settings[:2]
