"""Other people's programs that some tests need. They are installed where that can be done."""

import fcntl
import hashlib
import os
import shutil
import subprocess

import pytest

from teleflop import TeleflopError
from teleflop.cli import conda
from teleflop.settings import cache_dir


def program(name, package):
    """The path of a program on PATH, else of the one in conda-forge's `package`."""
    return shutil.which(name) or str(conda_environment(package.split()[0], package) / name)


def conda_environment(name, *packages):
    """The folder of the programs of some of conda-forge's packages, installed together."""
    try:
        return conda.installed(name, *packages)
    except TeleflopError as error:
        missing(error.detail)


def installed(name, recipe, commands, environment):
    """A folder in which the commands have run. Another recipe gets another folder."""
    home = cache_dir() / name / hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    home.parent.mkdir(parents=True, exist_ok=True)
    with (home.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "installed").exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            for command in commands:
                done = subprocess.run(
                    command, cwd=home, env=environment, capture_output=True, text=True
                )
                if done.returncode:
                    missing(f"{name} could not be installed: {done.stderr.strip()[-300:]}")
            (home / "installed").touch()
    return home


def missing(why):
    """Skip the test and say why. CI skips none of these."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
