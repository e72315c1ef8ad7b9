"""The files that commands upload and save."""

import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from teleflop.cli.output import note
from teleflop.client._http import Http
from teleflop.client._remote_array import RemoteArray
from teleflop.client._transfer import STANDARD_INPUT
from teleflop.errors import InvalidRequest, TeleflopError, TooLarge, UnsupportedDtype, nearest
from teleflop.formats.options import Format, ReadOptions
from teleflop.formats.suffixes import FILES, SUFFIXES

_SUFFIXES = SUFFIXES | {".bin": Format.RAW}
_TEXT = (Format.JSON, Format.CSV, Format.TSV, Format.MTX, Format.DECIMAL, Format.HEX)
_STANDARD = Path("-")

OPTIONS = ", ".join(ReadOptions.model_fields)
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        readable=False,
        help=f"Save as the suffix says: {' '.join(_SUFFIXES)}. - is standard output.",
    ),
]
FormatOption = Annotated[
    str | None,
    typer.Option("--format", metavar="FORMAT", help=f"Overrides the suffix: {', '.join(FILES)}."),
]
SampleRate = Annotated[
    int | None, typer.Option(min=1, metavar="HZ", help="Of a .wav file. The default is 44100.")
]


@dataclass
class Source:
    """A file to upload, and what its content cannot say."""

    path: Path
    how: str = field(compare=False)
    """How this command takes an option of the file."""
    options: dict[str, str] = field(default_factory=dict)
    stack: list[Path] | None = None
    """The files that it stacks, if it stands for several."""

    @classmethod
    def named(cls, word: str, how: str) -> "Source":
        # A shell does not expand the ~ of NAME=~/FILE. Path's own method fails for a ~stranger.
        path = STANDARD_INPUT if word == "-" else os.path.expanduser(word)  # noqa: PTH111
        return cls(Path(path), how)

    @classmethod
    def stacking(cls, sources: list["Source"]) -> "Source":
        """The options of any of them are those of all."""
        stack = cls(Path("stack"), sources[0].how, stack=[source.path for source in sources])
        for option, value in dict.fromkeys(pair for s in sources for pair in s.options.items()):
            stack.set(option, value)
        return stack

    def set(self, option: str, value: str) -> None:
        """A mistake is caught here, before any file has been sent."""
        from teleflop.ops.refusals import refusal

        if option in self.options:
            raise InvalidRequest(f"{option} is given twice for {self.path}.")
        self.options[option] = value.encode(errors="replace").decode()
        try:
            ReadOptions.model_validate(self.options)
        except ValidationError as error:
            raise refusal(
                error.errors(), ReadOptions.model_fields, "A file has no option"
            ) from None

    def upload(self, http: Http, ttl: int | None = None, alias: str | None = None) -> RemoteArray:
        from teleflop.client._requests import store  # It imports the catalogue, which is slow.

        try:
            array = store(http, self.stack or self.path, ttl, alias, **self.options)
        except TeleflopError as error:
            if error.status in (413, 422):
                names_one = any(f"{name}=" in error.detail for name in ReadOptions.model_fields)
                error.detail = f"{self.path}: {error.detail}{f' {self.how}' if names_one else ''}"
                error.field = None
            raise
        for what in array.skipped:
            note(f"{self.path}: skipped: {what}")
        return array


@dataclass(frozen=True)
class Target:
    """Where to save an array. Without a format it has its suffix's, or its kind's default."""

    path: Path
    format: Format | None
    sample_rate: int | None = None
    header: bool = False

    @classmethod
    def checked(cls, path: Path, format: str | None, sample_rate: int | None) -> "Target":
        """What can be known to fail does so now, and not after a long job."""
        if format is not None and format not in FILES:
            raise InvalidRequest(
                f"--format cannot be {format!r}. {nearest(format, map(str, FILES))}"
            )
        chosen = Format(format) if format else _SUFFIXES.get(path.suffix.lower())
        if sample_rate and chosen is not Format.WAV:
            raise InvalidRequest("--sample-rate is only for a .wav file.")
        is_by_suffix = not format and path.suffix.lower() in SUFFIXES
        target = cls(path, None if is_by_suffix else chosen, sample_rate)
        if path == _STANDARD:
            if sys.stdout.isatty() and chosen not in _TEXT:
                raise InvalidRequest("A terminal takes only text. Pass --format csv, or -o FILE.")
            return target
        if path.is_dir():
            raise InvalidRequest(f"{path} is a folder. Name a file in it.")
        if not path.parent.is_dir():
            raise InvalidRequest(f"There is no folder {path.parent} to save in.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InvalidRequest(f"You may not write {path}.")
        if chosen is None:
            raise InvalidRequest(
                f"{path} must end in one of {' '.join(_SUFFIXES)}, or pass --format."
            )
        return target

    @property
    def is_stream(self) -> bool:
        return self.path == _STANDARD or (self.path.exists() and not self.path.is_file())

    def beside(self, name: str) -> "Target":
        return replace(self, path=self.path.with_stem(f"{self.path.stem}.{name.replace('/', '_')}"))

    def save(self, array: RemoteArray) -> None:
        kept = f"It is kept as {array.ref}, for `teleflop arrays download`."
        file = sys.stdout.buffer if self.path == _STANDARD else self.path
        try:
            array.save(file, self.format, sample_rate=self.sample_rate, header=self.header)
        except (UnsupportedDtype, TooLarge) as error:
            detail = re.sub(r"format=(\w+)", self._asking_for, error.detail)
            raise InvalidRequest(f"{detail} {kept}") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise TeleflopError(f"Cannot write {self.path}: {error.strerror}. {kept}") from None

    def _asking_for(self, format: re.Match[str]) -> str:
        """How this command would ask for a format that the service advises."""
        return f"--format {format[1]}" if self.format else f".{FILES[Format(format[1])][1]}"
