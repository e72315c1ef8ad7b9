"""Requests to the service: retries, timeouts, and refusals as exceptions."""

import contextlib
import io
import os
import random
import ssl
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import lru_cache
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote, urlencode

import orjson

from teleflop.client import _deadlines
from teleflop.client._deadlines import GRACE_SECONDS, Overdue
from teleflop.client._pool import Pool
from teleflop.client._settings import Settings
from teleflop.client._socket import Body, OnSilence
from teleflop.client._threads import SLICE_SECONDS, Threads
from teleflop.errors import InvalidRequest, TeleflopError, TooLarge, Unavailable

T = TypeVar("T")

JSON = {"Content-Type": "application/json"}
READ_TIMEOUT = 300.0
STREAMS = 16

_BLOCK_BYTES = 2**20
_RETRY_SECONDS = 15.0
_FIRST_CONTACT_SECONDS = 0.4
_QUOTA_SECONDS = 3600.0
_LONG_SECONDS = 2.0
_PROBE_SECONDS = 3.0
_PROXY_ERRORS: dict[int, tuple[type[TeleflopError], str]] = {
    407: (TeleflopError, ""),
    413: (TooLarge, " Raise its limit on request bodies: in nginx, `client_max_body_size 0`."),
    502: (Unavailable, ""),
    503: (Unavailable, ""),
    504: (Unavailable, " If the service is up, raise the timeout: in nginx, `proxy_read_timeout`."),
}


class _RetryBudget:
    """How long one request goes on being sent again."""

    def __init__(self) -> None:
        self._first_failure: float | None = None
        self._first_delay: float | None = None
        self._renewals = 10

    def renew(self) -> None:
        """A long request that breaks off is a new outage, with a budget of its own."""
        if self._renewals:
            self._first_failure, self._renewals = None, self._renewals - 1

    def allows(self, pause: float, failure: TeleflopError, was_reached: bool) -> bool:
        now = time.monotonic()
        if failure.status == 429:  # The service is well, and others of our requests get through.
            self._first_failure, self._first_delay = None, self._first_delay or now
            return now + pause < self._first_delay + _QUOTA_SECONDS
        self._first_failure = self._first_failure or now
        seconds = _RETRY_SECONDS if was_reached else _FIRST_CONTACT_SECONDS
        return now + pause < self._first_failure + seconds


class Http:
    """Every request may be sent again: a submission carries an Idempotency-Key."""

    def __init__(self, url: str, key: str | None, read_timeout: float = READ_TIMEOUT) -> None:
        key = key and key.strip()
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidRequest("The API key has characters that no API key has. Copy it again.")
        if not 0 < read_timeout <= 10**6:
            raise InvalidRequest("read_timeout must be above 0, and at most 10^6 seconds.")
        self.url = url if "://" in url else f"http://{url}"
        self.settings = Settings(self.url, key, read_timeout)
        self.settings.remember()
        self.is_unpickled = False
        self.client: Callable[[], Any] | None = None
        """Gives a Client of this service, for a handle that is used as an Array."""
        self._pool = Pool(url, {"Authorization": f"Bearer {key}"} if key else {})
        self._read_timeout = read_timeout
        self._process = os.getpid()
        self._was_reached = False
        self._threads = Threads(STREAMS)
        self.fetched_jobs: deque[str] = deque(maxlen=10_000)
        """Jobs whose values have been fetched. They are deleted only if their room is needed."""
        self.bytes_a_second = 0.0
        """Of the last transfer in parts."""
        self.buffers_from = 0.0
        """Until this time calls use no buffers, since their requests reach different hosts."""

    def __reduce__(self) -> Any:
        return _unpickled, (self.settings,), {"client": self.client}

    def __deepcopy__(self, memo: Any) -> "Http":
        return self

    @property
    def threads(self) -> Threads:
        self._reset_after_fork()
        return self._threads

    def close(self) -> None:
        self.threads.close()
        self._pool.close()

    def json(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        converts: bool = False,
    ) -> Any:
        """A request that `converts` a file may take hours, if the service stays alive."""
        return self.request(method, path, query, body, headers, self._parsed, converts=converts)

    def copy(
        self,
        path: str,
        query: Mapping[str, Any],
        into: BinaryIO,
        report: Callable[[int], None] = lambda _: None,
    ) -> None:
        """GET a body into a file. `report` is told how many bytes have been written."""

        def write(reply: HTTPResponse) -> OSError | None:
            written = 0
            try:
                while block := reply.read(_BLOCK_BYTES):
                    try:
                        into.write(block)
                        report(written := written + len(block))
                    except OSError as error:  # It is the file's, and no reason to ask again.
                        return error
                if reply.length:
                    raise IncompleteRead(b"")
            except (OSError, HTTPException) as error:
                raise self._broken(_cause(error)) from None
            return None

        if failure := self.request("GET", path, query, None, None, write, converts=True):
            raise failure

    def read(self, path: str, query: Mapping[str, Any]) -> bytes:
        file = io.BytesIO()
        self.copy(path, query, file)
        return file.getvalue()

    def length(self, path: str, query: Mapping[str, Any]) -> int:
        """Of a body that is not empty. A HEAD would tell it too, but not the cause of a refusal."""

        def total(reply: HTTPResponse) -> int:
            if not (size := reply.getheader("Content-Range", "").partition("/")[2]).isdecimal():
                raise self._broken("the Range was not honoured")
            reply.read()
            return int(size)

        return self.request("GET", path, query, None, {"Range": "bytes=-1"}, total)

    def read_range(self, path: str, query: Mapping[str, Any], into: memoryview, start: int) -> None:
        """Fill a buffer with the bytes of a body from `start` on."""
        stop = start + len(into)
        breaks: list[Exception] = []

        def fill(reply: HTTPResponse) -> None:
            if reply.length != stop - start:
                raise self._broken("the Range was not honoured")
            try:
                if reply.readinto(into) < stop - start:
                    raise IncompleteRead(b"")
            except (OSError, HTTPException) as error:
                breaks.append(error)  # A gateway may have died, but a damaged part stays so.
                raise (self._broken(_cause(error)) if len(breaks) > 2 else error) from None

        self.request("GET", path, query, None, {"Range": f"bytes={start}-{stop - 1}"}, fill)

    def later(self, method: str, path: str) -> None:
        """Send a request that tidies up, without waiting for it."""
        self.threads.in_background(self.json, method, path)

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Body | None,
        headers: Mapping[str, str] | None,
        read: Callable[[HTTPResponse], T],
        *,
        converts: bool = False,
        check: Callable[[], None] | None = None,
    ) -> T:
        """`read` gets a reply that succeeded. `check` may raise, to end the wait for one."""
        self._reset_after_fork()
        query, budget, backoff = query or {}, _RetryBudget(), 0.05
        pairs = tuple([(k, str(v)) for k, v in query.items() if v is not None])
        target = _target(path, pairs)
        timeout, deadline = self._read_timeout + query.get("wait", 0), _deadlines.current.get()
        if converts:
            timeout = max(timeout, _PROBE_SECONDS)
        on_silence = self._patience(timeout, deadline, converts=converts, check=check)
        while True:
            was_idle = (connection := self._pool.take_idle()) is not None
            began, reply = time.monotonic(), None
            try:
                connection = connection or self._pool.connect(
                    max(deadline - began, 0) + GRACE_SECONDS
                )
                connection.on_silence = on_silence
                if connection.sock.gettimeout() != (interval := min(timeout, SLICE_SECONDS)):
                    connection.sock.settimeout(interval)  # which is a system call
                reply = self._pool.send(connection, method, target, headers or {}, body)
                self._was_reached = True
                if 200 <= reply.status < 300:
                    return read(reply)
                failure, pause = self._refusal(reply)
                if reply.status == 504:  # The proxy will not wait so long for a job.
                    target = _target(
                        path, tuple([(k, "0" if k == "wait" else v) for k, v in pairs])
                    )
            except (OSError, HTTPException) as error:
                reply = None
                if connection and isinstance(error, TimeoutError) and not error.errno:
                    raise Unavailable(f"{self.url} did not answer within {timeout:g} s.") from None
                if was_idle:
                    continue  # The other end may have closed it long ago.
                failure, pause = self._unreachable(error), backoff
                if connection and time.monotonic() > began + _LONG_SECONDS:
                    self._was_reached = True
                    budget.renew()
            finally:
                if connection:
                    self._pool.release(connection, is_reusable=bool(reply and reply.isclosed()))
            if pause is None or not budget.allows(pause, failure, self._was_reached):
                raise failure
            if (left := deadline - time.monotonic()) <= 0:
                raise Overdue(failure.detail)
            time.sleep(min(pause * random.uniform(1, 1.25), left))
            backoff = min(2 * backoff, 1)

    def _patience(
        self,
        timeout: float,
        deadline: float,
        *,
        converts: bool,
        check: Callable[[], None] | None = None,
    ) -> OnSilence:
        """What ends a request's wait for a silent service."""
        last_alive = 0.0

        def on_silence(since: float) -> None:
            nonlocal last_alive
            if check:
                check()
            now = time.monotonic()
            if now >= max(deadline, since) + GRACE_SECONDS:
                raise Overdue(f"{self.url} did not answer in time.")
            if now >= max(last_alive, since) + timeout:
                if not converts:
                    raise TimeoutError("timed out")
                self._probe(self._patience(timeout, deadline, converts=False))
                last_alive = time.monotonic()

        return on_silence

    def _probe(self, on_silence: OnSilence) -> None:
        """Any answer is a sign of life. So is a refusal: a gateway that drains still works."""
        with (
            contextlib.suppress(ConnectionError, HTTPException),
            contextlib.closing(self._pool.connect(self._read_timeout + _PROBE_SECONDS)) as probe,
        ):
            probe.on_silence = on_silence
            probe.sock.settimeout(SLICE_SECONDS)
            self._pool.send(probe, "GET", "/healthz", {}, None).close()

    def _reset_after_fork(self) -> None:
        """A forked child must not use its parent's connections, and has none of its threads."""
        if self._process != os.getpid():
            self._pool.close()
            self._process, self._threads = os.getpid(), Threads(STREAMS)

    def _parsed(self, reply: HTTPResponse) -> Any:
        try:
            return orjson.loads(reply.read() or b"null")
        except orjson.JSONDecodeError:
            raise self.unexpected(reply) from None

    def _refusal(self, reply: HTTPResponse) -> tuple[TeleflopError, float | None]:
        """The error, and the seconds after which to ask again, if that may help."""
        if reply.getheader("Content-Type") != "application/problem+json":
            return self.unexpected(reply), 1 if reply.status in (502, 503, 504) else None
        try:
            error = TeleflopError.from_problem(self._parsed(reply))
        except (KeyError, TypeError):
            return self.unexpected(reply), None
        if reply.status == 401 and self.is_unpickled:
            error.detail += " A pickle holds no API key: set TELEFLOP_KEY where it is loaded."
            error.args = (error.detail,)
        is_transient = reply.status == 503 or error.members.get("quota") == "rate"
        after = reply.getheader("Retry-After", "")
        can_wait = is_transient and after.isdecimal() and not error.members.get("lasting")
        return error, int(after) if can_wait else None

    def unexpected(self, reply: HTTPResponse) -> TeleflopError:
        status = f"{reply.status} {reply.reason[:100]}".strip()
        if reply.status in _PROXY_ERRORS:
            kind, remedy = _PROXY_ERRORS[reply.status]
            return kind(f"A proxy answered {status} for {self.url}.{remedy}")
        moved = f" It points to {to!r}." if (to := reply.getheader("Location")) else ""
        return TeleflopError(f"{self.url} answered {status}, and is not Teleflop.{moved}")

    def _unreachable(self, error: Exception) -> Unavailable:
        remedy = "Start it with `teleflop serve`, or set TELEFLOP_URL."
        if isinstance(error, ssl.SSLCertVerificationError):
            remedy = "To trust a certificate of your own, name its file in SSL_CERT_FILE."
        elif proxy := self._pool.proxy:
            remedy = f"To go round the proxy {proxy[0]}, name the service's host in NO_PROXY."
        return Unavailable(f"Teleflop at {self.url} cannot be reached: {_cause(error)}. {remedy}")

    def _broken(self, cause: str) -> Unavailable:
        return Unavailable(f"A download from {self.url} broke off: {cause}.")


@lru_cache(16)
def _unpickled(settings: Settings) -> Http:
    """A pool's process gets a pickle with each task, and they share their connections."""
    http = Http(*settings)
    http.is_unpickled = True
    return http


def _cause(error: Exception) -> str:
    if isinstance(error, IncompleteRead):
        return "the connection closed before the reply ended"
    return str(error) if isinstance(error, OSError) else "the reply is not HTTP"


@lru_cache(64)
def _target(path: str, query: tuple[tuple[str, str], ...]) -> str:
    return quote(path, "/%", errors="replace") + (
        f"?{urlencode(query, errors='replace')}" if query else ""
    )
