"""HTTP for the client, on urllib3, which can send from a buffer without a copy."""

import io
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO
from urllib.parse import urlencode

import numpy as np
import orjson
import urllib3
from numpy.typing import NDArray

from teleflop.errors import TeleflopError, Unavailable

Body = bytes | Sequence[bytes | memoryview] | BinaryIO | None

_READ_BYTES = 2**20
_STREAMS = 16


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
            maxsize=2 * _STREAMS,
            retries=retries,
            timeout=urllib3.Timeout(connect=10, read=None),
            blocksize=_READ_BYTES,
        )
        self.threads = ThreadPoolExecutor(_STREAMS, "teleflop")

    def close(self) -> None:
        self.threads.shutdown()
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

    def read_range(
        self, path: str, query: Mapping[str, Any], into: NDArray[np.uint8], start: int, stop: int
    ) -> None:
        """GET these bytes of a body, into the same place in a buffer."""
        headers = {"Range": f"bytes={start}-{stop - 1}"}
        response = self._send("GET", path, query, None, headers, stream=True)
        try:
            if response.headers.get("content-length") != str(stop - start):
                raise self._broken("the Range was not honoured")
            while piece := response.read(_READ_BYTES):
                # NumPy copies without the GIL, and touching fresh pages is most of the cost.
                into[start : start + len(piece)] = np.frombuffer(piece, np.uint8)
                start += len(piece)
        except urllib3.exceptions.HTTPError as error:
            raise self._broken(error) from None

    def later(self, method: str, path: str) -> None:
        """Send a request that tidies up, without waiting for it. `close` does wait."""
        self.threads.submit(self.json, method, path)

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
