"""Finds the command, runs it, and turns however it ends into a message and an exit code."""

import gc
import importlib
import io
import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from teleflop.cli import commands
from teleflop.cli.output import report
from teleflop.client._deadlines import Overdue
from teleflop.errors import Forbidden, TeleflopError, Unauthorized, Unavailable
from teleflop.version import VERSION

_BROKEN_PIPE = 141  # as if SIGPIPE had ended it
_EXIT_CODES = {Unavailable: 3, Overdue: 3, Unauthorized: 4, Forbidden: 4}
_SERVER_COMMANDS = {"demo", "doctor", "gateway", "keys", "move", "serve", "worker", "workers"}
"""The client's own install has none of these."""


def run(args: list[str]) -> int:
    _configure_streams()
    try:
        code = _dispatch(args)
        sys.stdout.flush()
    except TeleflopError as error:
        report(error)
        code = _EXIT_CODES.get(type(error), 1)
    except BrokenPipeError:
        code = _BROKEN_PIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        report(TeleflopError(f"{where}{error.strerror or error}."))
        code = 1
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def _dispatch(args: list[str]) -> int:
    if args[:1] == ["--version"]:
        print("teleflop", VERSION)
        return 0
    app = typer.Typer(
        help="Lend a GPU to any program that can make an HTTP request.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_top)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    if args and args[0] in _SERVER_COMMANDS:
        _prepare_server_command(args[0], is_installed=args[0] in names)
    for name in set(names) & set(args[:1]) or names:
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    try:
        typer.main.get_command(app).main(args, "teleflop")
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer calls that a failure.
            return _BROKEN_PIPE
        if not isinstance(ending.code, int | None):
            raise
        return ending.code or 0
    return 0


def _prepare_server_command(name: str, *, is_installed: bool) -> None:
    if not is_installed:
        raise TeleflopError(
            f"`teleflop {name}` is part of the service, and only the client is installed. "
            "On Linux, run `pip uninstall teleflop-client`, then `pip install .` at the top of "
            "Teleflop's repository. To use a service that runs elsewhere, set TELEFLOP_URL."
        )
    from teleflop.processes import configure_logging

    configure_logging()


def _top(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Only for --help: `_dispatch` answers --version before any command is imported."""


def _configure_streams() -> None:
    """Printing must not fail for a stream that the shell closed, or for a narrow encoding."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
