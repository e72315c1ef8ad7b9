"""Every setting. Each is also an environment variable: `data_dir` is TELEFLOP_DATA_DIR."""

import os
from pathlib import Path

import platformdirs
from pydantic import ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from teleflop.jobs import Device

_PREFIX = "TELEFLOP_"


class Limits(BaseSettings):
    """What one request may ask for. Sizes can be written as `512MiB`."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    max_array_bytes: ByteSize = Field(
        ByteSize(64 * 2**30), gt=0, description="The largest upload, and the largest result."
    )
    max_json_bytes: ByteSize = Field(
        ByteSize(64 * 2**20), gt=0, description="The largest JSON body or JSON file."
    )
    max_text_bytes: ByteSize = Field(
        ByteSize(4 * 2**30), gt=0, description="The largest file of text or of raw big integers."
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
        None, ge=1, description="Worker processes. The default is one per GPU, else one."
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
    ttl: int = Field(
        24 * 3600, ge=1, description="Seconds for which jobs, outputs and uploads are kept."
    )

    def environment(self) -> dict[str, str]:
        """The environment in which a child process has these settings."""
        values = self.model_dump(mode="json", exclude_none=True)
        return os.environ | {_PREFIX + name.upper(): str(value) for name, value in values.items()}


def cache_dir() -> Path:
    """Where compiled kernels and the embedded server are kept. Safe to delete."""
    return Path(os.environ.get(f"{_PREFIX}CACHE_DIR") or platformdirs.user_cache_path("teleflop"))
