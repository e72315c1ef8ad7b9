"""The whole service on one machine: the embedded server, the gateways and the workers."""

import contextlib
import fcntl
import logging
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import urllib3

from teleflop.cli import listening, valkey
from teleflop.errors import TeleflopError, Unavailable
from teleflop.jobs import Device
from teleflop.processes import how_it_ended, python_module, spawn
from teleflop.settings import Settings
from teleflop.store.folder import Folder
from teleflop.store.scripts import Scripts
from teleflop_worker import devices
from teleflop_worker.supervisor import DRAIN_SECONDS

log = logging.getLogger(__name__)

_LONGEST_SOCKET_PATH = 100  # The OS allows 104 or 108 bytes.


@dataclass
class _Child:
    name: str
    start: Callable[[], "subprocess.Popen[bytes]"]
    process: "subprocess.Popen[bytes]"

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(DRAIN_SECONDS + 2)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Stack:
    """Use it through `running`."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self._children: list[_Child] = []
        self.url = ""
        self.redis_url = ""
        self.workers: list[dict[str, Any]] = []

    def watch(self) -> None:
        """Start again whatever dies, until asked to stop."""
        while not self._stop.wait(0.5):
            for child in self._children:
                if (status := child.process.poll()) is not None:
                    log.warning("The %s %s. Starting it again.", child.name, how_it_ended(status))
                    child.process = child.start()

    def _start(self, exits: contextlib.ExitStack) -> None:
        settings = self._settings
        gpus = devices.choose(settings.device)
        folder = Folder(settings.data_dir)
        lock = exits.enter_context(_locked(folder))
        count = settings.gateways or max(1, min(8, (os.cpu_count() or 1) // 2))
        listeners = [exits.enter_context(each) for each in listening.listen_many(settings, count)]
        self.url = listening.url(listeners[0])
        socket = exits.enter_context(_private_socket())
        self.redis_url = f"unix://{socket}"
        chosen = {"redis_url": self.redis_url, "device": Device.CUDA if gpus else Device.CPU}
        environment = settings.model_copy(update=chosen).environment()

        def add(name: str, command: list[str], **options: Any) -> None:
            start = partial(spawn, command, environment, **options)
            self._children.append(child := _Child(name, start, start()))
            exits.callback(child.stop)

        # They stop in reverse, so workers can store what they finish, and callers can collect it.
        # The server shares the lock, so that no second one opens its files while it has them.
        name = f"Redis server (its log is in {folder.redis})"
        add(name, valkey.command(folder.redis, socket), pass_fds=[lock])
        self._await(partial(_answers, Scripts(self.redis_url)))
        for listener in listeners:
            descriptor = listener.fileno()
            add(
                "gateway", python_module("teleflop.gateway", str(descriptor)), pass_fds=[descriptor]
            )
        add("supervisor", python_module("teleflop", "worker"))
        self._await(partial(self._has_workers, settings.workers or len(gpus) or 1))

    def _await(self, is_ready: Callable[[], bool]) -> None:
        while not is_ready():
            if self._stop.wait(0.05):
                raise KeyboardInterrupt
            for child in self._children:
                if (status := child.process.poll()) is not None:
                    raise TeleflopError(f"The {child.name} {how_it_ended(status)} as it started.")

    def _has_workers(self, count: int) -> bool:
        try:
            reply = urllib3.request("GET", f"{self.url}/v1/workers", timeout=1, retries=False)
        except urllib3.exceptions.HTTPError:
            return False
        listed = reply.json().get("items", [])
        self.workers = [worker for worker in listed if worker["state"] != "starting"]
        return len(self.workers) >= count


@contextlib.contextmanager
def running(settings: Settings, stop: threading.Event) -> Iterator[Stack]:
    """Start everything, and wait until a job can run. No process is left afterwards."""
    stack = Stack(settings, stop)
    with contextlib.ExitStack() as exits:
        stack._start(exits)
        yield stack


def _answers(scripts: Scripts) -> bool:
    """Whether the server is up. An earlier run's workers are gone, whatever their leases say."""
    try:
        for name, *_ in scripts("workers"):
            scripts("bury", name, "")
    except Unavailable:
        return False
    return True


@contextlib.contextmanager
def _locked(folder: Folder) -> Iterator[int]:
    with (folder.root / "serve.lock").open("w") as lock:
        for _ in range(40):  # The last holder may be just ending.
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.05)
        else:
            raise TeleflopError(
                f"Another `teleflop serve` is using {folder.root}. Stop it, or use --data-dir."
            )
        yield lock.fileno()


@contextlib.contextmanager
def _private_socket() -> Iterator[Path]:
    is_short = len(tempfile.gettempdir().encode()) + 40 < _LONGEST_SOCKET_PATH
    with tempfile.TemporaryDirectory(prefix="teleflop-", dir=None if is_short else "/tmp") as name:
        yield Path(name) / "redis.sock"
