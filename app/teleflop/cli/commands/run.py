"""`teleflop run`: upload, run, wait, and print or save."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from teleflop import ops
from teleflop.arrays import DType
from teleflop.client._client import Client
from teleflop.client._handles import RemoteArray
from teleflop.errors import InvalidRequest, TeleflopError, UnsupportedDtype
from teleflop.formats.json_text import parse_form_value
from teleflop.formats.numerals import read_number
from teleflop.formats.reading import Format
from teleflop.jobs import ARRAY_PREFIX, Device, Priority

_SUFFIXES = {
    ".npy": Format.NPY,
    ".json": Format.JSON,
    ".txt": Format.DECIMAL,
    ".hex": Format.HEX,
    ".raw": Format.RAW,
    ".bin": Format.RAW,
}
_PRINTED_ELEMENTS = 10_000


def command(
    op: Annotated[str, typer.Argument(help="An op, such as gemm.")],
    fields: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="A number, a JSON list, a ref or a file."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help=f"Save the result, as its suffix says: {' '.join(_SUFFIXES)}. "
            "Other outputs go beside it.",
        ),
    ] = None,
    url: Annotated[str | None, typer.Option(envvar="TELEFLOP_URL", help="The service.")] = None,
    device: Annotated[Device, typer.Option(help="What to compute on.")] = Device.AUTO,
    priority: Annotated[Priority, typer.Option(help="The job's place.")] = Priority.NORMAL,
    timeout: Annotated[float | None, typer.Option(help="Seconds that it may run.")] = None,
) -> None:
    """Run one op on a service: teleflop run gemm a=A.npy b='[[1, 2], [3, 4]]' -o C.npy"""
    kind = ops.find(op)
    named: dict[str, Any] = {}
    for name, value in (_field(kind, text) for text in fields or []):
        if name in named:
            raise InvalidRequest(f"{name} is given twice.")
        named[name] = value
    values = kind.gathered(named)
    format = _format_of(output) if output else None
    try:
        with Client(url) as client, warnings.catch_warnings(record=True) as caught:
            job = client.submit(op, **values, device=device, priority=priority, timeout=timeout)
            try:
                job.wait()
            except KeyboardInterrupt:
                job.cancel()
                raise
            for warning in caught:
                print(f"warning: {warning.message}", file=sys.stderr)
            for index, (name, array) in enumerate(job.outputs.items()):
                if output and index == 0:
                    _save(array, output, format)
                elif output and array.shape:
                    _save(array, output.with_stem(f"{output.stem}.{name}"), format)
                else:
                    _show(array, f"{name}:" if output or len(job.outputs) > 1 else "")
    except OSError as error:
        raise TeleflopError(f"{error.filename}: {error.strerror}.") from None


def _field(kind: type[ops.Op], text: str) -> tuple[str, Any]:
    name, equals, word = text.partition("=")
    if not equals:
        raise InvalidRequest(f"{text!r} is not NAME=VALUE. For example: a=A.npy alpha=2")
    value = parse_form_value(name, word.encode(errors="replace"))
    is_word = kind.field_of(name) in kind.operand_fields() and isinstance(value, str)
    if not is_word or read_number(value) is not None:
        return name, value
    path = Path(word.removeprefix("@")).expanduser()
    if value.startswith(ARRAY_PREFIX) and not path.exists():
        return name, value
    if not path.exists():
        raise InvalidRequest(f"{word!r} is not a file, a number, a list or a ref.", field=name)
    return name, path


def _format_of(output: Path) -> Format:
    if not output.parent.is_dir():
        raise InvalidRequest(f"There is no folder {output.parent} to save in.")
    if output.suffix not in _SUFFIXES:
        raise InvalidRequest(f"{output} must end in one of: {' '.join(_SUFFIXES)}")
    return _SUFFIXES[output.suffix]


def _save(array: RemoteArray, path: Path, format: Format | None) -> None:
    try:
        array.save(path, format)
    except UnsupportedDtype:
        suffix = ".txt" if array.dtype == DType.BIGINT else ".npy"
        raise InvalidRequest(
            f"{path.suffix} cannot hold {array.dtype} of shape {list(array.shape)}. Use {suffix}. "
            f"The result is kept as {array.ref}."
        ) from None


def _show(array: RemoteArray, label: str) -> None:
    if label:
        print(label, end="\n" if array.shape else " ", flush=True)
    if array.dtype == DType.BIGINT:
        array.save(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    elif np.prod(array.shape) > _PRINTED_ELEMENTS:
        print(f"{array.ref} is {array.dtype} of shape {list(array.shape)}. Save it with -o FILE.")
    else:
        print(
            np.array2string(
                array.numpy(), separator=", ", floatmode="unique", threshold=sys.maxsize
            )
        )
