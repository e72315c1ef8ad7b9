"""`teleflop run`: upload, run, wait, and print or save."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from teleflop import ops
from teleflop.aliases import is_alias, is_stored
from teleflop.cli.connection import fetch_job, with_service
from teleflop.cli.files import OPTIONS, FormatOption, Output, SampleRate, Source
from teleflop.cli.output import Json, note, print_json
from teleflop.cli.results import deliver, follow, target_of
from teleflop.client import _requests
from teleflop.client._deadlines import cleaning_up
from teleflop.client._encoding import as_fields, as_operand
from teleflop.client._http import Http
from teleflop.errors import InvalidRequest, TeleflopError, plain, quoted
from teleflop.formats.json_text import parse_form_value
from teleflop.formats.numerals import read_number
from teleflop.jobs import ARRAY_PREFIX, Device, Priority

_DEEPEST = 100


@with_service
def command(
    http: Http,
    op: Annotated[str, typer.Argument(help="An op, such as gemm. `teleflop ops` lists them.")],
    fields: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE...",
            help="A number, a JSON list, a ref, @alias or a file. NAME.OPTION=VALUE says how to "
            f"read the file: {OPTIONS}.",
        ),
    ] = None,
    output: Output = None,
    format: FormatOption = None,
    sample_rate: SampleRate = None,
    as_json: Json = False,
    wait: Annotated[bool, typer.Option(help="Or else print the job's id at once.")] = True,
    device: Annotated[Device, typer.Option(help="What to compute on.")] = Device.AUTO,
    priority: Annotated[
        Priority, typer.Option(help="Its place among your API key's jobs.")
    ] = Priority.NORMAL,
    timeout: Annotated[float | None, typer.Option(help="Seconds that it may run.")] = None,
    ttl: Annotated[int | None, typer.Option(help="Seconds for which its outputs are kept.")] = None,
    label: Annotated[str | None, typer.Option(help="Text by which to find the job.")] = None,
    webhook: Annotated[str | None, typer.Option(help="A URL to tell when the job ends.")] = None,
) -> None:
    """Run one op on a service: teleflop run gemm a=A.npy b='[[1, 2], [3, 4]]' -o C.npy"""
    kind = ops.find(op)
    values = kind.gathered(_named(kind, fields or []))
    # A mistake should not have to wait for the files to go up.
    kind.parse(as_fields(op, values, lambda v: ARRAY_PREFIX if isinstance(v, Source) else v))
    if output and not wait:
        raise InvalidRequest("--no-wait has nothing to save. Give -o to `teleflop jobs wait`.")
    target = target_of(output, format, sample_rate, as_json)
    options = {
        "device": device,
        "priority": priority,
        "timeout": timeout,
        "ttl": ttl,
        "label": label,
    }
    with _uploaded(http, op, values) as body:
        job = _requests.submit(http, f"/v1/ops/{op}", body, options | {"webhook": webhook})
    if not wait:
        return print_json(fetch_job(http, job.id)) if as_json else print(plain(job.id))
    try:
        ended = follow(http, job.id)
    except KeyboardInterrupt as interrupt:
        with cleaning_up(interrupt, f"{job.id} could not be cancelled, and may still run."):
            job.cancel()
            note(f"Cancelled {job.id}.")
        for text in getattr(interrupt, "__notes__", ()):
            note(text)
        raise
    except TeleflopError as error:
        error.detail += f" To go on waiting: teleflop jobs wait {job.id}"
        raise
    return deliver(http, ended, target, as_json)


def _named(kind: type[ops.Op], words: list[str]) -> dict[str, Any]:
    """The value of each name, with the options of a file gathered into its Source."""
    texts: dict[str, str] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InvalidRequest(f"{quoted(word)} is not NAME=VALUE. For example: a=A.npy alpha=2")
        if (name := name.encode(errors="replace").decode()) in texts:
            raise InvalidRequest(f"{name} is given twice.")
        texts[name] = text
    named: dict[str, Any] = {}
    for name in sorted(texts, key=lambda name: name.count(".")):
        field, _, option = name.rpartition(".")
        if isinstance(source := named.get(field), Source):
            source.set(option, texts[name])
        elif field in named and ("." in field or not kind.is_group(field)):
            raise InvalidRequest(f"{name} would say how to read a file, but {field} is not one.")
        else:
            named[name] = _value(kind, name, texts[name])
    return named


def _value(kind: type[ops.Op], name: str, word: str) -> Any:
    takes_arrays = kind.field_of(name) in kind.operand_fields()
    value = parse_form_value(name, word.encode(errors="replace"), _DEEPEST)
    if not (takes_arrays and isinstance(value, str)) or read_number(value) is not None:
        return value
    source = Source.named(word.removeprefix("@"), f"Write an option as {name}.OPTION=VALUE.")
    is_file = source.path.exists() and not (is_alias(word) and source.path.is_dir())
    if word == "-" or (word and is_file):
        return source
    if not is_stored(value):
        raise InvalidRequest(
            f"{quoted(word, 200)} is not a file, a number, a list or a ref.", field=name
        )
    return value


@contextlib.contextmanager
def _uploaded(http: Http, op: str, values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The request, with its files stored while the block lasts. An accepted job keeps them."""
    uploads: list[tuple[Source, str]] = []

    def operand(value: Any) -> Any:
        if not isinstance(value, Source):
            return as_operand(value)
        if not any(source == value for source, _ in uploads):
            uploads.append((value, value.upload(http).ref))
        return next(ref for source, ref in uploads if source == value)

    try:
        yield as_fields(op, values, operand)
    finally:
        for _, ref in uploads:
            http.later("DELETE", f"/v1/arrays/{ref}")
