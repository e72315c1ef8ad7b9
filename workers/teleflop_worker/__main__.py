"""One worker process: `python -m teleflop_worker NAME`. Only a supervisor starts it."""

import sys

from teleflop.processes import configure_logging, exit_with_parent
from teleflop.settings import Settings
from teleflop.store.rq_worker import LeasedWorker
from teleflop.store.site import Site
from teleflop_worker.backend import open_backend
from teleflop_worker.devices import why_unusable
from teleflop_worker.runner import Runner
from teleflop_worker.supervisor import CANNOT_START


def main(name: str) -> int:
    exit_with_parent()
    configure_logging()
    settings = Settings()
    try:
        backend = open_backend(settings.device)
    except Exception as error:
        print(f"error: {why_unusable(settings.device, error)}", file=sys.stderr)
        return CANNOT_START
    runner = Runner(backend, Site.open(settings).blobs, settings.resident_bytes)
    facts = {"device_name": backend.name, "memory_bytes": str(backend.memory_bytes)}
    LeasedWorker(settings.redis_url, name, backend.device, facts, runner).work()
    return 1  # The loop ends only on a fault, which it has logged.


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
