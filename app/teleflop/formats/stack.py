"""A tar archive of files that are alike, as one array with an axis in front."""

import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType, Spec
from teleflop.errors import (
    ShapeMismatch,
    TeleflopError,
    TooLarge,
    UnreadableFile,
    UnsupportedDtype,
    listed,
    quoted,
)
from teleflop.formats.expansion import check_array, damage
from teleflop.formats.parsed import Parsed
from teleflop.settings import Limits

MAX_FILES = 100_000

_MAX_NOTES = 12


def read_stack(file: IO[bytes], read: Callable[[IO[bytes]], Parsed], limits: Limits) -> Parsed:
    """In the archive's order. `read` reads one file. Nothing is unpacked to a disk."""
    with damage("tar"), tarfile.open(fileobj=file, mode="r:") as archive:
        members = list(islice((each for each in archive if not each.isdir()), MAX_FILES + 1))
        if len(members) > MAX_FILES:
            raise TooLarge(f"A stack has at most {MAX_FILES:,} files.")
        file.seek(archive.offset)
        if len(file.read(tarfile.BLOCKSIZE)) < tarfile.BLOCKSIZE:  # tarfile takes this for the end.
            raise EOFError("its end is missing")
        if not members:
            raise UnreadableFile("The stack has no files.")
        notes, headers = dict[str, list[str]](), set[tuple[str, ...]]()
        for index, member in enumerate(members):
            with _naming(member.name):
                if not member.isfile() or member.issparse():
                    raise UnreadableFile("It is no plain file. Leave it out, or pack with tar -h.")
                parsed = read(archive.extractfile(member))  # type: ignore[arg-type]
                values = _dense(parsed)
                if not index:
                    first, shape = parsed, (len(members), *values.shape)
                    check_array(Spec(DType.of(values.dtype), shape), limits, expands=True)
                    stack = np.empty(shape, values.dtype)
                _require_alike(parsed, first, _name(members[0].name))
            stack[index] = values
            headers.add(parsed.columns)
            for note in parsed.skipped:
                notes.setdefault(note, []).append(member.name)
    skipped = [f"{note} ({_files(names, len(members))})" for note, names in notes.items()]
    if skipped[_MAX_NOTES:]:
        skipped[_MAX_NOTES:] = [f"And {len(skipped) - _MAX_NOTES} more such things"]
    is_across = stack.shape[1:][-1:] == (len(first.columns),)  # A lone column becomes a row.
    columns = first.columns if is_across and len(headers) == 1 else ()
    return Parsed(stack, skipped, columns, first.sample_rate)


def _dense(parsed: Parsed) -> NDArray[Any]:
    if not isinstance(parsed.array, np.ndarray):
        raise UnsupportedDtype("A stack cannot hold a sparse matrix or big integers.")
    return parsed.array


def _require_alike(parsed: Parsed, first: Parsed, name: str) -> None:
    found, wanted = _dense(parsed), _dense(first)
    if found.shape != wanted.shape:
        raise ShapeMismatch(
            f"Its shape is {list(found.shape)}, but that of {name} is {list(wanted.shape)}. "
            "The files of a stack must be alike."
        )
    if (dtype := DType.of(found.dtype)) is not DType.of(wanted.dtype):
        raise UnsupportedDtype(
            f"It holds {dtype}, but {name} holds {DType.of(wanted.dtype)}. The files of a stack "
            "must be alike. For text or WAV, pass dtype=float64."
        )
    if parsed.sample_rate != first.sample_rate:
        raise UnreadableFile(
            f"Its sample rate is {parsed.sample_rate}, but that of {name} is {first.sample_rate}."
        )
    if parsed.columns != first.columns and sorted(parsed.columns) == sorted(first.columns):
        raise UnreadableFile(
            f"Its columns are {listed(parsed.columns, 8)}, in another order than those of {name}. "
            "Pass columns= with their names."
        )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except TeleflopError as error:
        error.detail = f"In {_name(name)}: {error.detail}"
        error.args = (error.detail,)
        raise


def _name(path: str) -> str:
    return quoted(path if len(path) < 100 else f"...{path[-97:]}", 150)


def _files(names: list[str], count: int) -> str:
    more = f" and {len(names) - 1} more" if names[1:] else ""
    return "in each file" if len(names) == count else f"in {_name(names[0])}{more}"
