"""HTTP for the client, on urllib3, which can send from a buffer and read into one."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO
from urllib.parse import urlencode

import orjson
import urllib3

from teleflop.errors import TeleflopError, Unavailable

Body = bytes | Sequence[bytes | memoryview] | BinaryIO | None

_READ_BYTES = 2**20


class Http:
    def __init__(self, url: str, key: str | None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._prefix = (urllib3.util.parse_url(self.url).path or "").rstrip("/")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Every request may be sent again: a submission carries an Idempotency-Key.
        retries = urllib3.Retry(
            total=6,
            connect=2,
            allowed_methods=None,
            status_forcelist=[503],
            backoff_factor=0.2,
            raise_on_status=False,
        )
        self._pool = urllib3.connection_from_url(
            self.url,
            maxsize=16,
            retries=retries,
            timeout=urllib3.Timeout(connect=10, read=None),
            blocksize=_READ_BYTES,
        )

    def close(self) -> None:
        self._pool.close()

    def json(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Body = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        data = self._send(method, path, query, body, headers).data
        return orjson.loads(data) if data else None

    def copy(self, path: str, query: Mapping[str, Any], into: BinaryIO) -> None:
        """GET a body into a file."""
        response = self._send("GET", path, query, None, None, stream=True)
        try:
            into.writelines(response.stream(_READ_BYTES))
        except urllib3.exceptions.HTTPError as error:
            raise self._broken(error) from None

    def read(self, path: str, query: Mapping[str, Any]) -> bytes:
        file = io.BytesIO()
        self.copy(path, query, file)
        return file.getvalue()

    def read_into(self, path: str, query: Mapping[str, Any], buffer: memoryview) -> None:
        """GET a body that is just as long as `buffer`."""
        response = self._send("GET", path, query, None, None, stream=True)
        try:
            for start in range(0, len(buffer), _READ_BYTES):
                piece = buffer[start : start + _READ_BYTES]
                if response.readinto(piece) != len(piece):
                    raise self._broken("it ended early")
            response.drain_conn()
        except urllib3.exceptions.HTTPError as error:
            raise self._broken(error) from None

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Body,
        headers: Mapping[str, str] | None,
        *,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = self._prefix + path + (f"?{urlencode(given)}" if given else "")
        try:
            response = self._pool.urlopen(
                method,
                target,
                body,  # type: ignore[arg-type]
                {**self._headers, **(headers or {})},
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            raise Unavailable(
                f"Teleflop at {self.url} cannot be reached: {cause.__cause__ or cause}. "
                "Start it with `teleflop serve`, or set TELEFLOP_URL."
            ) from None
        if response.status < 400:
            return response
        if response.headers.get("content-type") == "application/problem+json":
            raise TeleflopError.from_problem(orjson.loads(response.data))
        raise TeleflopError(f"{self.url} answered {response.status}, and not as Teleflop does.")

    def _broken(self, cause: object) -> Unavailable:
        return Unavailable(f"A download from {self.url} broke off: {cause}.")
