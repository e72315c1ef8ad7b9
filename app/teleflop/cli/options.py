"""The flags that are settings."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from teleflop.errors import TeleflopError
from teleflop.jobs import Device
from teleflop.settings import Settings


def _option(name: str) -> Any:
    """The flag for a setting. Left out, the setting comes from the environment."""
    field = Settings.model_fields[name]
    default = field.get_default(call_default_factory=True)
    return typer.Option(help=field.description, show_default=default is not None and str(default))


Host = Annotated[str | None, _option("host")]
Port = Annotated[int | None, _option("port")]
DataDir = Annotated[Path | None, _option("data_dir")]
RedisUrl = Annotated[str | None, _option("redis_url")]
DeviceOption = Annotated[Device | None, _option("device")]
Workers = Annotated[int | None, _option("workers")]
Gateways = Annotated[int | None, _option("gateways")]


def read_settings(**flags: Any) -> Settings:
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"--{name}" if flags.get(name) is not None else f"TELEFLOP_{name.upper()}"
        raise TeleflopError(f"{source} cannot be {first['input']!r}: {first['msg']}.") from None
    return settings.model_copy(update={"data_dir": settings.data_dir.expanduser().absolute()})
