"""`teleflop arrays`: list, show, upload, download, name, share and delete stored arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from teleflop.aliases import as_ref, checked_alias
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
from teleflop.client._connection import paginate, path_of, prune_arrays
from teleflop.client._http import Http
from teleflop.client._remote_array import RemoteArray, handle_of
from teleflop.errors import InvalidRequest, plain

command = typer.Typer(
    cls=ListsByDefault, help="List, show, upload, download, name, share and delete arrays."
)

Ref = Annotated[str, typer.Argument(help="An array's ref, @alias or @owner/alias.")]
Ttl = Annotated[int | None, typer.Option(help="Seconds for which to keep it; 0 is until deleted.")]

_SHOWN_BYTES = 4096


def _nbytes(array: Row) -> int:
    dtype, shape = DType(array["dtype"]), tuple(array["shape"])
    return Spec(dtype, shape, array.get("bits"), nnz=array.get("nnz")).nbytes


def _sharing(array: Row) -> str | None:
    if owner := array.get("owner"):
        return f"by {owner}"
    return f"with {', '.join(array['shared_with'])}" if array.get("shared_with") else None


_COLUMNS: Columns = {
    "Ref": "ref",
    "Dtype": "dtype",
    "Shape": "shape",
    "Layout": "layout",
    "Size": lambda array: size(_nbytes(array)),
    "Expires": lambda array: when(array.get("expires_at")) or "never",
    "Alias": lambda array: array.get("alias") and as_ref(array["alias"], array.get("owner")),
    "Shared": _sharing,
}


@command.command("list")
@with_service
def list_arrays(
    http: Http,
    named: Annotated[bool, typer.Option("--named", help="Only those with an alias.")] = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Only those that others share with you.")
    ] = False,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List uploads and outputs, newest first. This is what `teleflop arrays` does alone."""
    if named and shared:
        raise InvalidRequest("Give --named or --shared, not both.")
    only = "named" if named else "shared" if shared else None
    empty = f"There are no {only} arrays." if only else "There are no arrays."
    arrays = paginate(http, "arrays", only=only)
    print_rows(arrays, _COLUMNS, as_json=as_json, empty=empty, limit=limit)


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
    alias: Annotated[
        str | None, typer.Option(help="A name for the one array, so that @ALIAS is its ref.")
    ] = None,
    ttl: Ttl = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="Store the files as one array, along its first axis.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store files, and print each one's ref: teleflop arrays upload A.npy model.mat name=K"""
    sources, arrays = _sources(words), []
    if alias is not None and len(sources) > 1 and not stack:
        raise InvalidRequest("--alias names one array. Upload one file at a time, or use --stack.")
    alias = None if alias is None else checked_alias(alias)
    try:
        for source in [Source.stacking(sources)] if stack else sources:
            array = source.upload(http, ttl, alias)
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
    header: Annotated[
        bool, typer.Option("--header", help="Head a table with its columns' names.")
    ] = False,
) -> None:
    """Save an array: teleflop arrays download REF -o C.csv. Without -o, to standard output."""
    target = Target.checked(output or Path("-"), format, sample_rate)
    replace(target, header=header).save(handle_of(http, ref))


@command.command()
@with_service
def update(
    http: Http,
    ref: Ref,
    alias: Annotated[
        str | None, typer.Option(help="Its name. An array that has it loses it. '' is none.")
    ] = None,
    ttl: Ttl = None,
    shared_with: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="All the API keys that may read it. '' is none."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Name an array, share it or change its lifetime, in one step."""
    names = shared_with and [name.strip() for name in ",".join(shared_with).split(",") if name]
    given: dict[str, Any] = {"alias": alias, "ttl": ttl, "shared_with": names}
    if not (changes := {name: value for name, value in given.items() if value is not None}):
        raise InvalidRequest("Say what to change: --alias, --ttl or --shared-with.")
    array = handle_of(http, ref).update(**changes)._fields
    if as_json:
        print_json(array)
    else:
        print_rows([array], _COLUMNS, as_json=False)


@command.command()
@with_service
def prune(
    http: Http,
    older_than: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="Spare those that are younger.")
    ] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Delete your arrays that are neither named nor shared, whatever their lifetimes."""
    pruned = prune_arrays(http, older_than, dry_run or not yes)
    if pruned["arrays"] and not (dry_run or yes):
        typer.confirm(f"Delete {_amount(pruned)}?", abort=True, err=True)
        pruned = prune_arrays(http, older_than, dry_run=False)
    if as_json:
        print_json(pruned)
    else:
        print(f"{'Would delete' if dry_run else 'Deleted'} {_amount(pruned)}.")


@command.command()
@with_service
def delete(
    http: Http, refs: Annotated[list[str], typer.Argument(metavar="REF...", help="Arrays' refs.")]
) -> None:
    """Delete arrays. Jobs that were already accepted can still read them."""
    for_each(refs, lambda ref: http.json("DELETE", path_of("arrays", ref)))


def _amount(pruned: Mapping[str, int]) -> str:
    count = pruned["arrays"]
    return f"{count:,} array{'s' * (count != 1)} ({size(pruned['nbytes'])})"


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
