"""The flags that are settings."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from teleflop.cli.flags import Command, passing
from teleflop.errors import TeleflopError
from teleflop.jobs import Device
from teleflop.settings import Settings

T = TypeVar("T")


def _option(name: str) -> Any:
    """The flag for a setting. Left out, the setting comes from the environment."""
    field = Settings.model_fields[name]
    default = field.get_default(call_default_factory=True)
    return typer.Option(help=field.description, show_default=default is not None and str(default))


DataDir = Annotated[Path | None, _option("data_dir")]
RedisUrl = Annotated[str | None, _option("redis_url")]
S3Endpoint = Annotated[str | None, _option("s3_endpoint")]
DeviceOption = Annotated[Device | None, _option("device")]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these settings, and passes it the Settings."""
    fields = Settings.model_fields
    flags = {name: Annotated[fields[name].annotation, _option(name)] for name in names}
    return passing(lambda **given: contextlib.nullcontext(read_settings(**given)), **flags)


def read_settings(spelt: Mapping[str, str] | None = None, /, **flags: Any) -> Settings:
    """`spelt` has the flags that are not named as their settings are."""
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        flag = (spelt or {}).get(name, name.replace("_", "-"))
        source = f"--{flag}" if flags.get(name) is not None else f"TELEFLOP_{name.upper()}"
        raise TeleflopError(f"{source} cannot be {first['input']!r}: {first['msg']}.") from None
    return settings.model_copy(update={"data_dir": settings.data_dir.expanduser().absolute()})


def with_records(kind: Callable[[str], object]) -> Callable[[Command], Command]:
    return passing(partial(records, kind), data_dir=DataDir, redis_url=RedisUrl)


@contextlib.contextmanager
def records(kind: Callable[[str], T], data_dir: Path | None, redis_url: str | None) -> Iterator[T]:
    """`kind`, opened on the Redis that an operator's command works on. A flag beats a variable."""
    from teleflop.cli import embedded

    if data_dir and redis_url:
        raise TeleflopError("Give --data-dir or --redis-url, not both.")
    settings = read_settings(data_dir=data_dir, redis_url=redis_url)
    if "redis_url" in settings.model_fields_set and not data_dir:
        yield kind(settings.redis_url)
    else:
        with embedded.reached(settings) as url:
            yield kind(url)
