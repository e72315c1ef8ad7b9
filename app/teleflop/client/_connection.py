"""Which service to call, and how its things are addressed, listed and pruned."""

import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from teleflop.aliases import is_alias
from teleflop.client._http import JSON, READ_TIMEOUT, Http
from teleflop.errors import NotFound, TeleflopError, quoted

DEFAULT_URL = "http://127.0.0.1:8000"


def connect(url: str | None, key: str | None, read_timeout: float = READ_TIMEOUT) -> Http:
    """What is left out comes from TELEFLOP_URL and TELEFLOP_KEY. Nothing is sent yet."""
    url = url or os.environ.get("TELEFLOP_URL") or DEFAULT_URL
    return Http(url.strip(), key or os.environ.get("TELEFLOP_KEY"), read_timeout)


def path_of(things: str, name: str) -> str:
    """The path of one of the `jobs` or `arrays`. No name leads to another route."""
    last = name.split("/", 1)[-1] if things == "arrays" and is_alias(name) else name
    if "/" in last or not last.strip(".") or not name.isprintable():
        raise NotFound(f"None of the {things} is called {quoted(name)}.")
    return f"/v1/{things}/{quote(name, safe='')}"


def paginate(http: Http, things: str, **filters: Any) -> Iterator[dict[str, Any]]:
    """The items of a list, with each page fetched as it is needed."""
    cursor = None
    while True:
        query = filters | {"cursor": cursor}
        page = with_member("items", http, http.json("GET", f"/v1/{things}", query))
        yield from page["items"]
        if (cursor := page.get("next_cursor")) is None:
            return


def prune_arrays(http: Http, older_than: int, dry_run: bool) -> dict[str, int]:
    body = json.dumps({"older_than": older_than, "dry_run": dry_run}).encode()
    return with_member("nbytes", http, http.json("POST", "/v1/arrays/prune", None, body, JSON))


def with_member(member: str, http: Http, reply: Any) -> dict[str, Any]:
    """The reply, once it looks like Teleflop's. Another program may be on that port."""
    if not (isinstance(reply, dict) and member in reply):
        raise TeleflopError(f"{http.url} answered, and is not Teleflop. Check the URL.")
    return reply
