"""Programs from conda-forge, installed once into the user's cache. That needs no root."""

import asyncio
import fcntl
import sys
from pathlib import Path

from teleflop.errors import TeleflopError
from teleflop.settings import cache_dir


def installed(name: str, package: str, *others: str) -> Path:
    """The folder of the packages' programs. `name` is its place in the cache."""
    home = cache_dir() / name
    home.mkdir(parents=True, exist_ok=True)
    done = home / "installed"
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            title = package.split()[0]
            print(f"Installing {title} from conda-forge, once...", file=sys.stderr)
            try:
                asyncio.run(_install([package, *others], home / "env"))
            except Exception as error:  # py-rattler's errors share no class of their own.
                raise TeleflopError(
                    f"{title} could not be installed from conda-forge: {error}\n"
                    "Install it yourself, and put it on PATH."
                ) from None
            done.touch()
    return home / "env" / "bin"


async def _install(specs: list[str], prefix: Path) -> None:
    import rattler

    packages = cache_dir() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=packages / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
