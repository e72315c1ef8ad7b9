"""Which service to call, and how its things are addressed and listed."""

import os
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from teleflop.client._http import Http
from teleflop.errors import InvalidRequest, NotFound, TeleflopError, Unauthorized, quoted

DEFAULT_URL = "http://127.0.0.1:8000"


def connect(url: str | None, key: str | None) -> Http:
    """What is left out comes from TELEFLOP_URL and TELEFLOP_KEY. Nothing is sent yet."""
    url = (url or os.environ.get("TELEFLOP_URL") or DEFAULT_URL).strip()
    key = (key or os.environ.get("TELEFLOP_KEY") or "").strip()  # It may come from a file.
    if not (key.isascii() and key.isprintable()):
        raise Unauthorized("The key has characters that no key has. Copy it again.")
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return Http(url, key or None)
    except ValueError:
        pass
    raise InvalidRequest(f"{quoted(url, 200)} is not a service's URL, such as http://host:8000.")


def path_of(things: str, name: str) -> str:
    """The path of one of the `jobs` or `arrays`. No name leads to another route."""
    if not name.strip("."):
        raise NotFound(f"None of the {things} is called {quoted(name)}.")
    return f"/v1/{things}/{quote(name.replace('/', '?'), errors='replace')}"


def listed(http: Http, things: str) -> Iterator[dict[str, Any]]:
    """The items of a list, with each page fetched as it is needed."""
    cursor = None
    while True:
        page = having("items", http, http.json("GET", f"/v1/{things}", {"cursor": cursor}))
        yield from page["items"]
        if (cursor := page.get("next_cursor")) is None:
            return


def having(member: str, http: Http, reply: Any) -> Mapping[str, Any]:
    """The reply, once it looks like Teleflop's. Another program may be on that port."""
    if not (isinstance(reply, dict | Mapping) and member in reply):
        raise foreign(http)
    return reply


def foreign(http: Http) -> TeleflopError:
    return TeleflopError(f"{http.url} answered, but not as Teleflop does. Check the URL.")
