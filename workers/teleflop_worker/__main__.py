"""One worker process: `python -m teleflop_worker NAME SHARERS ADDRESS`. A supervisor starts it."""

import sys
from functools import partial

from teleflop.jobs import Device
from teleflop.processes import configure_logging, exit_with_parent, keep_freed_memory, starting_up


def main(name: str, sharers: int, address: str) -> int:
    """`sharers` counts the workers on its card, apart from the spare. `address` may be ""."""
    exit_with_parent()
    configure_logging()
    with starting_up():
        from teleflop.queue.worker import LeasedWorker
        from teleflop.settings import Settings
        from teleflop.storage import shared
        from teleflop.storage.context import StorageContext
        from teleflop.storage.marker import wait_for_storage
        from teleflop_worker.backends.factory import open_backend
        from teleflop_worker.runtime.devices import why_unusable
        from teleflop_worker.runtime.runner import Runner
        from teleflop_worker.runtime.supervisor import CANNOT_START

        settings = Settings()
        try:
            backend = open_backend(settings.device)
        except Exception as error:
            print(f"error: {why_unusable(settings.device, error)}", file=sys.stderr)
            return CANNOT_START
    if backend.device is Device.CUDA:  # Its host memory is only on the way to the card, or back.
        keep_freed_memory()
    blobs = StorageContext.open(settings).blobs
    limits = settings.resident_bytes, sharers, settings.checkpoint_seconds
    runner = Runner(backend, blobs, *limits, memory := shared.attach(address))
    facts = {"device_name": backend.name, "memory_bytes": str(backend.memory_bytes)}
    facts["shares"] = memory.address if memory else ""
    check = partial(wait_for_storage, settings.redis_url, blobs)
    LeasedWorker(settings.redis_url, name, backend.device, facts, runner, check).work()
    return 1  # The loop ends only on a fault, which it has logged.


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
