"""What the commands that call a service share."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from teleflop.cli.flags import passing
from teleflop.cli.output import Row, report
from teleflop.client._connection import DEFAULT_URL, connect, path_of, with_member
from teleflop.client._http import READ_TIMEOUT, Http
from teleflop.errors import NotFound, Unauthorized

Url = Annotated[
    str | None, typer.Option(envvar="TELEFLOP_URL", help="The service.", show_default=DEFAULT_URL)
]
Key = Annotated[
    str | None,
    typer.Option(
        envvar="TELEFLOP_KEY",
        help="Its API key. Prefer the variable: a machine's other users can read a command line.",
    ),
]
Limit = Annotated[
    int, typer.Option("--limit", "-n", min=0, max=2**31, help="The most to list; 0 is all.")
]


class ListsByDefault(TyperGroup):
    """Subcommands, of which `list` need not be named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] != "--help")
        return super().parse_args(ctx, ["list", *args] if is_bare else args)


@contextlib.contextmanager
def connected(url: str | None, key: str | None, timeout: float = READ_TIMEOUT) -> Iterator[Http]:
    with contextlib.closing(connect(url, key, timeout)) as http:
        try:
            yield http
        except Unauthorized as error:
            if "TELEFLOP_KEY" not in error.detail:
                error.detail += " A command takes its API key from TELEFLOP_KEY or --key."
            raise


with_service = passing(connected, url=Url, key=Key)


def fetch_job(http: Http, id: str, wait: float = 0) -> Row:
    return with_member("timings", http, http.json("GET", path_of("jobs", id), {"wait": wait}))


def fetch_array(http: Http, ref: str) -> Row:
    return with_member("ref", http, http.json("GET", path_of("arrays", ref)))


def for_each(names: Sequence[str], act: Callable[[str], object]) -> None:
    """One that does not exist fails the command, but only after the others have had their turn."""
    has_failed = False
    for name in names:
        try:
            act(name)
        except NotFound as error:
            report(error)
            has_failed = True
    if has_failed:
        raise typer.Exit(1)
