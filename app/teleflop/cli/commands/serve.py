"""`teleflop serve`: the whole service on one machine."""

from teleflop.cli.options import with_settings
from teleflop.processes import stop_event
from teleflop.settings import Settings

_TRY_IT = (
    "curl '{url}/v1/ops/gemm?wait=10' -H 'Content-Type: application/json' \\\n"
    """    -d '{{"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}}'"""
)


@with_settings("host", "port", "data_dir", "device", "workers", "gateways")
def command(settings: Settings) -> None:
    """Run the whole service: an embedded Redis server, the gateway and a worker for each GPU."""
    from teleflop.cli.stack import running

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
