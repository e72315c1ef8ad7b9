"""The `teleflop` command. Only the command that is asked for is imported, to start quickly."""

import importlib
import pkgutil
import sys

import typer

from teleflop.cli import commands
from teleflop.errors import TeleflopError
from teleflop.processes import configure_logging

app = typer.Typer(
    help="Lend a GPU to any program that can make an HTTP request.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)  # Without one, Typer would make a lone command the whole program.


def main() -> None:
    configure_logging()
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in set(names) & set(sys.argv[1:2]) or names:
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(prog_name="teleflop")
    except TeleflopError as error:
        where = (
            f"{error.field}: " if error.field and error.field not in error.detail.split() else ""
        )
        sys.exit(f"error: {where}{error.detail}")
