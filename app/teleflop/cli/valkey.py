"""The embedded Redis-compatible server: where it comes from, and how it is run."""

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

from teleflop.errors import TeleflopError
from teleflop.settings import cache_dir

_PACKAGE = "valkey-server >=8,<10"


def command(folder: Path, socket: Path) -> list[str]:
    """The command for a server that keeps its records in `folder`, and listens on `socket`."""
    folder.mkdir(exist_ok=True)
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
        "appendfsync": "no",
    }
    return [find(), *(word for name, v in options.items() for word in (f"--{name}", str(v)))]


def find() -> str:
    """A server on PATH, else conda-forge's, which is installed once into the user's cache."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    prefix = cache_dir() / "valkey"
    prefix.mkdir(parents=True, exist_ok=True)
    installed = prefix / "installed"
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            print("Installing valkey-server from conda-forge, once...", file=sys.stderr)
            try:
                asyncio.run(_install(prefix / "env"))
            except Exception as error:  # py-rattler's errors share no class of their own.
                raise TeleflopError(
                    f"valkey-server could not be installed from conda-forge: {error}\n"
                    "Install valkey-server or redis-server yourself, and put it on PATH."
                ) from None
            installed.touch()
    return str(prefix / "env" / "bin" / "valkey-server")


async def _install(prefix: Path) -> None:
    import rattler

    packages = cache_dir() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        [_PACKAGE],
        gateway=rattler.Gateway(cache_dir=packages / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
