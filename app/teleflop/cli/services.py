"""The commands that run the service, or one role of it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from teleflop.errors import TeleflopError
from teleflop.jobs import Device
from teleflop.processes import stop_event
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

_TRY_IT = (
    "curl '{url}/v1/ops/gemm?wait=10' -H 'Content-Type: application/json' \\\n"
    """    -d '{{"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}}'"""
)


def read_settings(**flags: Any) -> Settings:
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"--{name}" if flags.get(name) is not None else f"TELEFLOP_{name.upper()}"
        raise TeleflopError(f"{source} cannot be {first['input']!r}: {first['msg']}.") from None
    return settings.model_copy(update={"data_dir": settings.data_dir.expanduser().absolute()})


def serve(
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    device: DeviceOption = None,
    workers: Workers = None,
    gateways: Gateways = None,
) -> None:
    """Run the whole service: an embedded Redis server, the gateway and a worker for each GPU."""
    from teleflop.cli.stack import running

    settings = read_settings(
        host=host, port=port, data_dir=data_dir, device=device, workers=workers, gateways=gateways
    )
    with running(settings, stop_event()) as stack:
        lines = [
            f"Teleflop is ready at {stack.url}",
            *(f"  device  {worker['device']}: {worker['device_name']}" for worker in stack.workers),
            f"  data    {settings.data_dir}",
            f"  queues  {stack.redis_url}",
            f"\nTry it:\n  {_TRY_IT.format(url=stack.url)}",
            "\nCtrl-C stops it.",
        ]
        print("\n".join(lines), flush=True)
        stack.watch()


def gateway(
    redis_url: RedisUrl = None, data_dir: DataDir = None, host: Host = None, port: Port = None
) -> None:
    """Run a gateway alone. It shares its Redis server and its data folder with the workers."""
    from teleflop.cli import listening
    from teleflop.gateway import server

    settings = read_settings(redis_url=redis_url, data_dir=data_dir, host=host, port=port)
    with listening.listen(settings) as listener:
        print(f"The gateway is listening at {listening.url(listener)}", flush=True)
        server.serve(settings, listener)


def worker(
    redis_url: RedisUrl = None,
    data_dir: DataDir = None,
    device: DeviceOption = None,
    workers: Workers = None,
) -> None:
    """Run workers alone, one for each GPU, under a supervisor that replaces any that dies."""
    from teleflop_worker.supervisor import supervise

    supervise(read_settings(redis_url=redis_url, data_dir=data_dir, device=device, workers=workers))
