"""Every setting. Each is also an environment variable: `data_dir` is TELEFLOP_DATA_DIR."""

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from pydantic import ByteSize, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from teleflop.errors import TooLarge
from teleflop.jobs import Device

if TYPE_CHECKING:  # Processes that only supervise should not have to import NumPy.
    from teleflop.arrays import Spec

_PREFIX = "TELEFLOP_"
_DIGITS_PER_BIT = 0.30102999

AUTHORITY = (
    r"(?P<host>(?:[\w-]{1,63}\.)*[\w-]{1,63}|\[[0-9a-f:.]+\])(?::(?P<port>[1-9][0-9]{0,4}))?"
)
"""A host and perhaps its port, as a pattern."""


class Durability(StrEnum):
    """What an acknowledged job or upload survives: the death of any process, or a power cut too."""

    PROCESS = "process"
    POWER = "power"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class Limits(BaseSettings):
    """What one request may ask for. Sizes can be written as `512MiB`."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    max_array_bytes: ByteSize = Field(
        ByteSize(64 * 2**30), gt=0, description="The largest upload, and the largest result."
    )
    max_json_bytes: ByteSize = Field(
        ByteSize(64 * 2**20), gt=0, description="The largest JSON body or JSON file."
    )
    max_call_bytes: ByteSize = Field(
        ByteSize(2 * 2**30), gt=0, description="The most bytes of inputs that come with one call."
    )
    max_text_bytes: ByteSize = Field(
        ByteSize(4 * 2**30), gt=0, description="The largest file of text or of raw big integers."
    )
    max_expanded_bytes: ByteSize = Field(
        ByteSize(8 * 2**30), gt=0, description="What a compressed or sparse file may come to."
    )
    max_elements: int = Field(2**36, gt=0, description="The most elements of an array.")
    max_axes: int = Field(32, gt=0, le=32, description="The most axes of an array.")
    max_digits: int = Field(2**33, gt=0, description="The most decimal digits of a big integer.")
    max_json_depth: int = Field(100, gt=0, le=500, description="The deepest nesting of JSON.")
    max_steps: int = Field(10_000, gt=0, description="The most steps of a pipeline.")

    def check(self, name: str, spec: "Spec") -> None:
        """Refuse an array, here called `name`, that is past a limit."""
        for setting, amount, unit in (
            ("max_axes", len(spec.shape), "axes"),
            ("max_array_bytes", spec.nbytes, "bytes"),
            ("max_elements", spec.size, "elements"),
            ("max_digits", int((spec.bits or 0) * _DIGITS_PER_BIT), "digits"),
        ):
            if amount > (limit := getattr(self, setting)):
                raise TooLarge(
                    f"{name} would be {spec.dtype} of shape {list(spec.shape)}: {amount} {unit}, "
                    f"and the limit is {limit} ({_PREFIX}{setting.upper()})."
                )


class Settings(Limits):
    """The settings of the gateway, the worker and `teleflop serve`."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port; 0 takes any free one.")
    data_dir: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("teleflop"),
        description="The folder that holds the arrays, and the embedded server's records.",
    )
    redis_url: str = Field(
        "redis://127.0.0.1:6379/0", description="The server of `gateway` and `worker`."
    )
    device: Device = Field(Device.AUTO, description="What the workers compute on.")
    workers: int | None = Field(
        None, ge=1, description="Workers, besides spares. The default is one per GPU, else one."
    )
    spare: bool = Field(
        True, description="Keeps a second worker process on each card, for short jobs."
    )
    gateways: int | None = Field(
        None,
        ge=1,
        description="Gateway processes of `serve`. The default is half the cores, up to 8.",
    )
    resident_bytes: ByteSize | None = Field(
        None,
        ge=0,
        description="Memory in which a worker keeps recent arrays. "
        "The default is half of a GPU's, or a tenth of the host's.",
    )
    shared_bytes: ByteSize | None = Field(
        None,
        ge=0,
        le=2**36,
        description="Memory through which calls pass between the gateways and the workers of a "
        "host. The default is a sixteenth of the host's, up to 4 GiB.",
    )
    checkpoint_seconds: float = Field(
        30, gt=0, description="The running time between the checkpoints of a long loop."
    )
    ttl: int = Field(
        24 * 3600, ge=1, description="Seconds for which jobs, outputs and uploads are kept."
    )

    durability: Durability = Field(Durability.PROCESS, description="What stored things survive.")
    bucket: str | None = Field(
        None, description="Keeps the arrays in s3://BUCKET/PREFIX, and not in the data folder."
    )
    s3_endpoint: str | None = Field(None, description="The bucket's server, unless it is AWS's.")
    adopt_store: bool = Field(
        False, description="Go on with this store, though the records are of one that was lost."
    )
    tls_certificate: Path | None = Field(None, description="A PEM chain. It turns on HTTPS.")
    tls_key: Path | None = Field(None, description="Its private key, unless the chain has it.")
    cors_origins: str = Field(
        "", description="The origins, between commas, whose web pages may call the service."
    )
    idle_seconds: float = Field(
        120, gt=0, description="How long a request may send nothing before it is dropped."
    )
    quota_bytes: ByteSize | None = Field(None, ge=0, description="What each API key may store.")
    quota_jobs: int | None = Field(None, ge=0, description="Queued jobs for each API key.")
    quota_rate: float | None = Field(None, gt=0, description="Requests a second, per API key.")
    quota_streams: int = Field(64, ge=0, description="Open streams of events, per API key.")
    webhook_hosts: str = Field(
        "", description="Where webhooks may go: each HOST or HOST:PORT, between commas."
    )
    log_format: LogFormat = Field(LogFormat.TEXT, description="`json` also logs every job.")

    @field_validator("webhook_hosts")
    @classmethod
    def _normalise_hosts(cls, text: str) -> str:
        hosts = text.lower().replace(",", " ").split()
        if not all(re.fullmatch(AUTHORITY, host, re.ASCII) for host in hosts):
            raise ValueError("each must be HOST or HOST:PORT, with no scheme, path or wildcard")
        return ",".join(hosts)

    def origins(self) -> list[str]:
        return [origin.strip(" /") for origin in self.cors_origins.split(",") if origin.strip()]

    def environment(self) -> dict[str, str]:
        """The environment in which a child process has these settings."""
        values = self.model_dump(mode="json", exclude_none=True)
        return os.environ | {_PREFIX + name.upper(): str(value) for name, value in values.items()}


def cache_dir() -> Path:
    """Where compiled kernels and the embedded server are kept. Safe to delete."""
    return Path(os.environ.get(f"{_PREFIX}CACHE_DIR") or platformdirs.user_cache_path("teleflop"))
