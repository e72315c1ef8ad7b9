"""Ways to catch a service at a bad moment."""

import os

import numpy as np
import psutil

from support import until


class Stall:
    """Holds a job in its worker: its input's only part is a pipe that no one writes to."""

    def __init__(self, service):
        self._service = service
        self.array = service.client.upload(np.ones((1, 20_000)))
        self._part = service.data_dir / "arrays" / self.array.ref / "0"
        self._content = self._part.read_bytes()
        self._part.unlink()
        os.mkfifo(self._part)

    def submit(self, **options):
        fields = {"a": self.array, "b": self.array, "trans_b": "transpose"}
        job = self._service.client.submit("gemm", **fields, **options)
        until(lambda: job.refresh().status != "queued")
        return job

    def mend(self):
        """Later attempts will succeed. One that is already stalled stays so."""
        self._part.unlink()
        self._part.write_bytes(self._content)

    def release(self):
        """Let the stalled attempt go on."""
        self._part.write_bytes(self._content)


def answer(job):
    return job.wait(60).outputs["result"].numpy().item()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
