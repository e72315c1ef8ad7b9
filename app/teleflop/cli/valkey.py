"""The embedded Redis-compatible server: where it comes from, and how it is run."""

import re
import shutil
import subprocess
from pathlib import Path

from teleflop.cli import conda
from teleflop.errors import TeleflopError
from teleflop.settings import Durability

_PACKAGE = "valkey-server >=8,<10"


def command(folder: Path, socket: Path, durability: Durability) -> list[str]:
    """The command for a server that keeps its records in `folder`, and listens on `socket`."""
    options = {
        "dir": folder,
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 700,
        "logfile": "server.log",
        "loglevel": "warning",
        "save": "",
        "appendonly": "yes",
        # `everysec` postpones the write itself while the disk is busy, and a kill then loses
        # acknowledged jobs. `no` always writes before it replies, and leaves the rest to the OS.
        "appendfsync": "always" if durability is Durability.POWER else "no",
    }
    return [find(), *(word for name, v in options.items() for word in (f"--{name}", str(v)))]


def find() -> str:
    """A server on PATH, else conda-forge's, which is installed once into the user's cache."""
    return on_path() or str(conda.installed("valkey", _PACKAGE) / "valkey-server")


def on_path() -> str | None:
    """The first that is new enough: before version 7, Redis has no functions."""
    found = filter(None, map(shutil.which, ("valkey-server", "redis-server")))
    return next((path for path in found if not re.match(r"[1-6]\.", version(path))), None)


def version(path: str) -> str:
    try:
        said = subprocess.check_output([path, "--version"], stderr=subprocess.STDOUT, timeout=20)
    except (OSError, subprocess.SubprocessError) as error:
        raise TeleflopError(f"{path} does not run: {error}") from None
    return said.decode(errors="replace").partition(" v=")[2].partition(" ")[0]
