"""`teleflop keys`: making, listing and revoking API keys. It works on Redis directly."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import Annotated

import typer

from teleflop.cli import output
from teleflop.cli.flags import passing
from teleflop.cli.options import DataDir, RedisUrl, read_settings, records, with_records
from teleflop.db.api_keys import ApiKeys, Quotas
from teleflop.errors import InvalidRequest

command = typer.Typer(
    help="Make, list and revoke API keys, and set their quotas.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="The API key's name, or its id.")]
_DEFAULT = " `default` leaves it to the gateway's setting."
MaxBytes = Annotated[str | None, typer.Option(help=f"What it may store, as in 50GiB.{_DEFAULT}")]
MaxJobs = Annotated[str | None, typer.Option(help=f"Queued jobs that it may have.{_DEFAULT}")]
MaxRate = Annotated[str | None, typer.Option(help=f"Its requests a second.{_DEFAULT}")]


def _quotas(**flags: str | None) -> AbstractContextManager[Quotas]:
    """The flags are read as the settings that they override."""
    quotas = {}
    for name, text in flags.items():
        if text is not None:
            setting, flag = name.replace("max", "quota"), name.replace("_", "-")
            read = text != "default" and read_settings({setting: flag}, **{setting: text})
            quotas[name] = getattr(read, setting, None)
    return nullcontext(quotas)


_with_quotas = passing(_quotas, max_bytes=MaxBytes, max_jobs=MaxJobs, max_rate=MaxRate)


@command.command()
@_with_quotas
def create(
    quotas: Quotas,
    name: Annotated[str, typer.Argument(help="Whose it is.")],
    data_dir: DataDir = None,
    redis_url: RedisUrl = None,
    if_first: Annotated[
        bool, typer.Option("--if-first", help="Do nothing if an API key was ever made.")
    ] = False,
) -> None:
    """Print a new API key. It is shown only now. From then on, every call needs one."""
    with records(ApiKeys, data_dir, redis_url) as keys:
        if secret := keys.create(name, quotas, only_first=if_first):
            print(secret, flush=True)
            if not (data_dir or redis_url or "redis_url" in read_settings().model_fields_set):
                output.note(
                    f"This API key is for `teleflop serve` on {read_settings().data_dir}. "
                    "For `teleflop gateway`, give its --redis-url."
                )


@command.command("list")
@with_records(ApiKeys)
def list_keys(keys: ApiKeys, as_json: output.Json = False) -> None:
    """List the API keys, with what they store and their own quotas."""
    rows = map(asdict, keys.all())
    columns: output.Columns = {
        "Name": "name",
        "Id": "id",
        "Created": lambda key: output.when(key["created_at"]),
        "Revoked": lambda key: output.when(key["revoked_at"]),
        "Stored": lambda key: output.size(key["stored_bytes"]),
        "Max bytes": lambda key: output.size(key["max_bytes"]),
        "Max jobs": "max_jobs",
        "Max rate": "max_rate",
    }
    output.print_rows(rows, columns, as_json=as_json, empty="No API key has been made.")


@command.command()
@with_records(ApiKeys)
def revoke(keys: ApiKeys, name: Name) -> None:
    """Make an API key stop working. What it stored stays until it expires."""
    keys.revoke(keys.find(name))


@command.command()
@with_records(ApiKeys)
def rotate(keys: ApiKeys, name: Name) -> None:
    """Print a new API key in place of a lost, leaked or revoked one. It keeps what was stored."""
    print(keys.rotate(keys.find(name)), flush=True)


@command.command()
@_with_quotas
def limit(quotas: Quotas, name: Name, data_dir: DataDir = None, redis_url: RedisUrl = None) -> None:
    """Change an API key's quotas."""
    if not quotas:
        raise InvalidRequest("Give --max-bytes, --max-jobs or --max-rate.")
    with records(ApiKeys, data_dir, redis_url) as keys:
        keys.set_quotas(keys.find(name), quotas)
