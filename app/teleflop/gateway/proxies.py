"""What changes when a request comes through a reverse proxy."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Scope, Send

from teleflop.errors import InvalidRequest, quoted

PROXIED_WAIT = 55
"""Most proxies give up on a reply after 60 s, and their 504 would not name the job."""

_PREFIX = re.compile(r"(/[\w.~%!$&'()*+=:@-]+)*/?", re.ASCII)
_SIGNS = {b"x-forwarded-prefix", b"x-forwarded-for", b"forwarded"}


def forwarded_prefix(scope: Scope) -> str | None:
    """The path that a proxy has stripped, which may be empty. None for a direct request."""
    if not (headers := {name: value for name, value in scope["headers"] if name in _SIGNS}):
        return None
    prefix: str = headers.get(b"x-forwarded-prefix", b"").decode("latin-1")
    if not _PREFIX.fullmatch(prefix):
        detail = f"X-Forwarded-Prefix must be a path such as /gpu, not {quoted(prefix)}."
        raise InvalidRequest(detail, field="X-Forwarded-Prefix")
    return prefix.rstrip("/")


def with_prefix(send: Send, prefix: str) -> Send:
    """A Location gains the prefix. It names no scheme or host, which only the proxy knows."""

    async def send_with_prefix(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if location := headers.get("location"):
                path = urlsplit(location)._replace(scheme="", netloc="").geturl()
                headers["location"] = prefix + path
        await send(message)

    return send_with_prefix
