"""`teleflop arrays`: list, show, upload, download and delete stored arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from teleflop.arrays import DType, Spec
from teleflop.cli.connection import Limit, ListsByDefault, fetch_array, for_each, with_service
from teleflop.cli.files import OPTIONS, FormatOption, Output, SampleRate, Source, Target
from teleflop.cli.output import (
    Columns,
    Json,
    Row,
    cells,
    note,
    print_facts,
    print_json,
    print_rows,
    size,
    when,
)
from teleflop.cli.results import print_values
from teleflop.client._connection import paginate, path_of
from teleflop.client._handles import RemoteArray
from teleflop.client._http import Http
from teleflop.errors import InvalidRequest, plain

command = typer.Typer(cls=ListsByDefault, help="List, show, upload, download and delete arrays.")

Ref = Annotated[str, typer.Argument(help="An array's ref.")]

_SHOWN_BYTES = 4096


def _nbytes(array: Row) -> int:
    dtype, shape = DType(array["dtype"]), tuple(array["shape"])
    return Spec(dtype, shape, array.get("bits"), nnz=array.get("nnz")).nbytes


_COLUMNS: Columns = {
    "Ref": "ref",
    "Dtype": "dtype",
    "Shape": "shape",
    "Layout": "layout",
    "Size": lambda array: size(_nbytes(array)),
    "Expires": lambda array: when(array.get("expires_at")) or "never",
}


@command.command("list")
@with_service
def list_arrays(http: Http, limit: Limit = 20, as_json: Json = False) -> None:
    """List uploads and outputs, newest first. This is what `teleflop arrays` does alone."""
    arrays = paginate(http, "arrays")
    print_rows(arrays, _COLUMNS, as_json=as_json, empty="There are no arrays.", limit=limit)


@command.command()
@with_service
def show(http: Http, ref: Ref, as_json: Json = False) -> None:
    """Describe an array, and print its values if they are few."""
    array = fetch_array(http, ref)
    if as_json:
        print_json(array)
        return
    facts = zip(map(str.lower, _COLUMNS), cells(array, _COLUMNS), strict=True)
    more = [(name, array.get(name)) for name in ("nnz", "bits", "radix", "order", "sample_rate")]
    more.append(("columns", ", ".join(map(repr, array.get("columns") or ())) or None))
    print_facts([*facts, *more, *(("skipped", what) for what in array.get("skipped") or ())])
    if _nbytes(array) <= _SHOWN_BYTES:
        print()
        print_values(RemoteArray(http, array))


@command.command()
@with_service
def upload(
    http: Http,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE [OPTION=VALUE]...",
            help=f"Files, or - for standard input. Each may be followed by its options: {OPTIONS}.",
        ),
    ],
    ttl: Annotated[
        int | None, typer.Option(help="Seconds for which they are kept; 0 is until deleted.")
    ] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="Store the files as one array, along its first axis.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store files, and print each one's ref: teleflop arrays upload A.npy model.mat name=K"""
    sources, arrays = _sources(words), []
    try:
        for source in [Source.stacking(sources)] if stack else sources:
            array = source.upload(http, ttl)
            arrays.append(array._fields)
            if not as_json:
                note(f"{source.path}: {array.dtype} {list(array.shape)}")
                print(plain(array.ref), flush=True)
    finally:  # What is stored by now must not be lost with a later file's failure.
        if as_json:
            print_json(arrays)


@command.command()
@with_service
def download(
    http: Http,
    ref: Ref,
    output: Output = None,
    format: FormatOption = None,
    sample_rate: SampleRate = None,
    header: Annotated[bool, typer.Option(help="Head a table with its columns' names.")] = True,
) -> None:
    """Save an array: teleflop arrays download REF -o C.csv. Without -o, to standard output."""
    target = Target.checked(output or Path("-"), format, sample_rate)
    replace(target, header=header).save(RemoteArray(http, fetch_array(http, ref)))


@command.command()
@with_service
def delete(
    http: Http, refs: Annotated[list[str], typer.Argument(metavar="REF...", help="Arrays' refs.")]
) -> None:
    """Delete arrays. Jobs that were already accepted can still read them."""
    for_each(refs, lambda ref: http.json("DELETE", path_of("arrays", ref)))


def _sources(words: list[str]) -> list[Source]:
    sources: list[Source] = []
    for word in words:
        source = Source.named(word, "Write an option after its file's name.")
        option, equals, value = word.partition("=")
        if source.path.exists():
            sources.append(source)
        elif not (equals and option.isidentifier()):
            raise InvalidRequest(f"There is no file {word}.")
        elif not sources:
            raise InvalidRequest(f"{word} must come after the file that it is for.")
        else:
            sources[-1].set(option, value)
    return sources
