"""Other people's programs that some tests need. They are installed where that can be done."""

import os
import shutil

import pytest

from teleflop import TeleflopError
from teleflop.cli import conda


def program(name, package):
    """The path of a program on PATH, else of the one in conda-forge's `package`."""
    try:
        return shutil.which(name) or str(conda.installed(package.split()[0], package) / name)
    except TeleflopError as error:
        missing(error.detail)


def missing(why):
    """Skip the test and say why. CI skips none of these."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
