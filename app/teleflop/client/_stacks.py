"""A list of paths, packed as the tar archive that the service reads as one stack."""

import os
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from teleflop.errors import InvalidRequest, quoted
from teleflop.formats.numerals import read_number


def is_files(value: Any) -> bool:
    """Whether this is a Path, or a list that starts with one."""
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return isinstance(value[0] if is_list else value, os.PathLike)


def is_stack(value: Any) -> bool:
    """Whether this is a list of paths. Strings may be numbers too."""
    if not (isinstance(value, list | tuple) and value):
        return False
    return is_files(value) or (isinstance(value[0], str) and read_number(value[0]) is None)


def packed(paths: Iterable[Any]) -> memoryview:
    """It is in a temporary file, since a process may keep only so many files mapped."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for index, path in enumerate(paths):
                if not (isinstance(path, str | os.PathLike) and Path(path).is_file()):
                    raise InvalidRequest(
                        f"Item {index} of the stack is no file: {quoted(str(path), 300)}."
                    )
                member = tarfile.TarInfo(os.fspath(path))
                member.size = Path(path).stat().st_size
                with Path(path).open("rb") as content:
                    archive.addfile(member, content)
        file.flush()
        return np.memmap(file, mode="r").data
