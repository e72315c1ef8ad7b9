"""Ways to catch a service at a bad moment."""

import contextlib
import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import redis

from support import until

_MEMORY = r"/memfd:(teleflop-\w+)"
_WORDS = {
    "redis": "redis.sock",
    "gateway": "teleflop.gateway ",
    "supervisor": "teleflop worker",
    "worker": "teleflop_worker",
}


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

    def repair(self):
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


def running(service, role):
    """The service's processes in a role: redis, gateway, supervisor or worker."""
    return service.processes(_WORDS[role])


def shared_memories(processes):
    """The address of each memory for calls that they have open or mapped, by its name."""
    found = {}
    for process in processes:
        with contextlib.suppress(OSError):
            folder = Path(f"/proc/{process.pid}")
            for name in re.findall(_MEMORY, (folder / "maps").read_text()):
                found.setdefault(name, None)
            for file in (folder / "fd").iterdir():
                with contextlib.suppress(OSError):
                    for name in re.findall(_MEMORY, str(file.readlink())):
                        found[name] = f"{process.pid}/fd/{file.name} {name}"
    return found


def kill_everything(service):
    processes = service.processes()
    service.stop(signal.SIGKILL)
    until(lambda: all(map(is_gone, processes)))


@contextlib.contextmanager
def frozen(*processes):
    """To everyone else they look like a host that has lost its power or its network."""
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def half_sent(service, request, body, count, headers=""):
    """A connection on which only `count` bytes of a request's body have been sent."""
    address = urlsplit(service.url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    head = f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    connection.sendall(head.encode() + body[:count])
    return connection


def pass_a_day(service):
    """Age what is kept for a day in case its writer is still at work."""
    with redis.from_url(service.redis_url) as connection:
        for upload, _ in connection.zscan_iter("tf:expiring", "upl_*"):
            connection.zadd("tf:expiring", {upload: 0}, xx=True)
        for blob in connection.zrange("tf:trash", 0, -1):
            connection.zadd("tf:trash", {blob: 0}, xx=True)


def ids_in_redis(service):
    """Every job, array and upload that Redis mentions, except in events, which outlast jobs."""
    readers = {
        b"hash": ("HGETALL",),
        b"list": ("LRANGE", 0, -1),
        b"set": ("SMEMBERS",),
        b"string": ("GET",),
        b"zset": ("ZRANGE", 0, -1),
    }
    contents = []
    with redis.from_url(service.redis_url) as connection:
        for key in connection.scan_iter(count=1000):
            if not key.startswith(b"tf:events:") and (kind := connection.type(key)) != b"none":
                command, *arguments = readers[kind]
                contents.append((key, connection.execute_command(command, key, *arguments)))
    return set(re.findall(r"(?:job|arr|upl)_[0-9A-Z]{26}", repr(contents)))
