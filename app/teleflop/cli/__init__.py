"""The `teleflop` command. Each command imports what it needs, so that `run` starts quickly."""

import sys

import typer

from teleflop.cli import demo, run, services
from teleflop.errors import TeleflopError
from teleflop.processes import configure_logging

app = typer.Typer(
    help="Lend a GPU to any program that can make an HTTP request.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (services.serve, demo.demo, run.run, services.gateway, services.worker):
    app.command()(command)


def main() -> None:
    configure_logging()
    try:
        app(prog_name="teleflop")
    except TeleflopError as error:
        where = (
            f"{error.field}: " if error.field and error.field not in error.detail.split() else ""
        )
        sys.exit(f"error: {where}{error.detail}")
