"""The objects under one prefix of an S3 bucket, with errors that name their cause.

Whatever an operator can put right is Unavailable, so that jobs and uploads wait for it. A message
holds the server's code and never its text, which may quote a credential.
"""

import contextlib
import re
import threading
from collections.abc import Generator, Iterator
from typing import Any
from urllib.parse import urlsplit

import urllib3

from teleflop.errors import StorageFull, TeleflopError, Unavailable

try:
    import boto3
    from botocore import exceptions
    from botocore.config import Config
    from botocore.parsers import ResponseParserError
except ImportError:
    raise TeleflopError(
        "A bucket needs boto3, which is not installed. "
        'Run `pip install ".[s3]"` in Teleflop\'s folder.'
    ) from None

MAX_KEYS = 1000
"""S3's limit for one page of a listing."""

_URL = re.compile(r"s3://([\w.-]{3,255})(?:/([^?#@]*))?", re.ASCII)
_FULL = {"QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded"}
_STALE = {"ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "TokenRefreshRequired"}
_BROKEN = (exceptions.BotoCoreError, urllib3.exceptions.HTTPError, OSError)
_MAX_STALLS = 3


class NoSuchKey(Exception):
    """The server says that the bucket is there and the object is not."""


class Objects:
    """Object keys are relative to the prefix. Nothing connects before the first request."""

    def __init__(self, url: str, endpoint: str | None) -> None:
        if not (match := _URL.fullmatch(url)):
            raise TeleflopError(
                "TELEFLOP_BUCKET must be s3://BUCKET or s3://BUCKET/PREFIX. "
                "The server goes in TELEFLOP_S3_ENDPOINT."
            )
        if endpoint and not _is_plain_address(endpoint):
            raise TeleflopError(
                "TELEFLOP_S3_ENDPOINT must be like https://HOST:PORT. "
                "Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self._bucket = match[1]
        self._prefix = "".join(f"{name}/" for name in (match[2] or "").split("/") if name)
        self._endpoint = endpoint or None
        self._client: Any = None
        self._connecting = threading.Lock()

    def __str__(self) -> str:
        url = f"s3://{self._bucket}/{self._prefix}".rstrip("/")
        return f"{url} at {self._endpoint}" if self._endpoint else url

    def put(self, key: str, content: bytes) -> None:
        self._request("put_object", Key=self._prefix + key, Body=content)

    def get(self, key: str, block_bytes: int) -> Generator[bytes, None, None]:
        """The object in blocks. A stream that breaks is taken up again where it stopped."""
        at, stalls = 0, 0
        while True:
            rest = {"Range": f"bytes={at}-"} if at else {}
            reply = self._request("get_object", Key=self._prefix + key, **rest)
            if at and not reply.get("ContentRange", "").startswith(f"bytes {at}-"):
                raise Unavailable(f"A read from {self} broke off, and the server ignores Range.")
            with contextlib.closing(reply["Body"]) as body, contextlib.suppress(*_BROKEN):
                while block := body.read(block_bytes):
                    at, stalls = at + len(block), 0
                    yield block
                return
            if (stalls := stalls + 1) == _MAX_STALLS:
                raise Unavailable(f"Reads from {self} keep breaking off.")

    def sizes(self, start: str) -> Iterator[tuple[str, int]]:
        """The key and length of each object whose key begins with `start`, in order."""
        page = {"Prefix": self._prefix + start, "MaxKeys": MAX_KEYS}
        while True:
            reply = self._request("list_objects_v2", **page)
            if "IsTruncated" not in reply:  # A proxy's own page would pass for an empty listing.
                raise Unavailable(f"{self} does not answer as S3 does. Check the endpoint.")
            for entry in reply.get("Contents", ()):
                yield entry["Key"].removeprefix(self._prefix), entry["Size"]
            if not reply["IsTruncated"]:
                return
            page["ContinuationToken"] = reply["NextContinuationToken"]

    def delete(self, key: str) -> None:
        """One at a time, as they were put: not every server has DeleteObjects."""
        with contextlib.suppress(NoSuchKey):
            self._request("delete_object", Key=self._prefix + key)

    def _request(self, action: str, **fields: Any) -> Any:
        try:
            return getattr(self._connect(), action)(Bucket=self._bucket, **fields)
        except exceptions.ClientError as error:
            code = str(error.response.get("Error", {}).get("Code", ""))
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if code == "NoSuchKey" and action in ("get_object", "delete_object"):
                raise NoSuchKey from None
            if code in _STALE:
                with self._connecting:  # A client reads a file of credentials only once.
                    self._client = None
            raise self._refusal(code, status) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            cause = "has no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        except RuntimeError as error:  # botocore has no class for this.
            if "expired" not in str(error):
                raise
            cause = "has credentials that have expired. Renew them"
        except exceptions.SSLError:
            cause = "fails the TLS handshake. For a private authority, set AWS_CA_BUNDLE"
        except (exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError):
            cause = "cannot be reached: it does not answer"
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            cause = "cannot be reached: the connection was refused or broken"
        except (*_BROKEN, ResponseParserError, ValueError) as error:
            cause = f"cannot be used ({type(error).__name__}). Check the endpoint and AWS_ settings"
        raise Unavailable(f"The bucket {self} {cause}.")

    def _connect(self) -> Any:
        with self._connecting:
            if self._client is None:
                session = boto3.session.Session()
                if session.get_credentials() is None:  # A client would never look again.
                    raise exceptions.NoCredentialsError
                self._client = session.client("s3", endpoint_url=self._endpoint, config=_config())
            return self._client

    def _refusal(self, code: str, status: int) -> TeleflopError:
        said = code if re.fullmatch(r"[A-Za-z][\w.]{0,60}", code) else f"HTTP {status}"
        if code in _FULL or status == 507:
            return StorageFull(f"The bucket {self} is full ({said}). Delete arrays, or add space.")
        if code == "NoSuchBucket":
            return Unavailable(f"There is no bucket {self}. Create it, or correct TELEFLOP_BUCKET.")
        if code == "RequestTimeTooSkewed":
            remedy = "Set this host's clock."
        elif status == 413:
            remedy = "Let its proxy pass bodies of 8 MiB: in nginx, `client_max_body_size 0`."
        elif status >= 500 or status == 429:
            remedy = "It may be starting, overloaded or out of space."
        elif status in (401, 403) or "Token" in code:
            remedy = "Check the credentials, which must be able to list, get, put and delete."
        else:
            remedy = "Check TELEFLOP_S3_ENDPOINT and AWS_DEFAULT_REGION."
        return Unavailable(f"The bucket {self} refused a request ({said}). {remedy}")


def _config() -> Any:
    return Config(
        connect_timeout=3,
        read_timeout=30,
        retries={"mode": "standard"},  # Three attempts, unless AWS_MAX_ATTEMPTS says otherwise.
        max_pool_connections=64,
        tcp_keepalive=True,
        # Many servers refuse AWS's trailing checksums. A write is signed with its SHA-256 anyway,
        # and a read is checked against its record.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )


def _is_plain_address(endpoint: str) -> bool:
    try:
        address = urlsplit(endpoint)
        is_http = address.scheme in ("http", "https") and address.port != 0
    except ValueError:
        return False
    return is_http and bool(address.hostname) and not re.search(r"[@?#\s]", endpoint)
