"""The flags of the commands that call a service."""

from typing import Annotated

import typer

Url = Annotated[
    str | None,
    typer.Option(
        envvar="TELEFLOP_URL", help="The service.", show_default="this machine, port 8000"
    ),
]
Key = Annotated[
    str | None,
    typer.Option(
        envvar="TELEFLOP_KEY",
        help="Its key. Prefer the variable: other users of a machine can read a command line.",
    ),
]
