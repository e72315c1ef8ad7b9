"""The whole service on one machine: the embedded server, the gateways and the workers."""

import json
import logging
import os
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from teleflop.cli import embedded, listening, valkey
from teleflop.db.errors import Outage
from teleflop.errors import TeleflopError
from teleflop.jobs import Device
from teleflop.processes import how_it_ended, python_module, spawn
from teleflop.queue.fleet import Fleet
from teleflop.settings import Settings
from teleflop.storage.folder import Folder
from teleflop_worker.runtime import devices
from teleflop_worker.runtime.supervisor import DRAIN_SECONDS

log = logging.getLogger(__name__)


@dataclass
class _Child:
    role: str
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

    def __init__(self, settings: Settings, stop: threading.Event, exits: ExitStack) -> None:
        self._stop, self._children = stop, list[_Child]()
        gpus = devices.choose(settings.device)
        self._folder = folder = Folder(settings.data_dir)
        lock = exits.enter_context(embedded.locked(folder))
        socket = exits.enter_context(embedded.private_socket(folder))
        self.redis_url = f"unix://{socket}"
        chosen = {"redis_url": self.redis_url, "device": Device.CUDA if gpus else Device.CPU}
        settings = settings.model_copy(update=chosen)
        environment = settings.environment()

        def add(role: str, name: str, command: list[str], *descriptors: int) -> None:
            start = partial(spawn, command, environment, pass_fds=descriptors)
            self._children.append(child := _Child(role, name, start, start()))
            exits.callback(child.stop)

        # They stop in reverse, so workers can store what they finish, and callers can collect it.
        # The server shares the lock, so that no second one opens its files while it has them.
        command = valkey.command(folder.redis, socket, settings.durability)
        add("redis", f"Redis server (its log is in {folder.redis})", command, lock)
        self._await(partial(embedded.answers, self.redis_url))
        folder.disk.preallocate_log(folder.redis)
        fleet = Fleet(self.redis_url)
        self._await(fleet.deregister_all)
        count = settings.gateways or max(1, min(8, (os.cpu_count() or 1) // 2))
        # They stay open here too, so that connections wait for a gateway that restarts.
        listeners = exits.enter_context(listening.listen(settings, count))
        self.url = listening.url(listeners[0], settings)
        for listener in (each.fileno() for each in listeners):
            add("gateway", "gateway", python_module("teleflop.gateway", str(listener)), listener)
        add("supervisor", "supervisor", python_module("teleflop", "worker"))
        self._await(partial(self._is_ready, fleet, settings.workers or len(gpus) or 1))

    def watch(self) -> None:
        """Start again whatever dies, until asked to stop."""
        uncounted, folder = [], self._folder
        while not self._stop.wait(0.25):
            folder.disk.preallocate_log(folder.redis)
            for child in self._children:
                if (status := child.process.poll()) is not None:
                    log.warning("The %s %s. Starting it again.", child.name, how_it_ended(status))
                    child.process = child.start()
                    uncounted.append(child.role)
                    self._stop.wait(0.25)  # One that dies at once must not spin.
            with suppress(TeleflopError):
                while uncounted:
                    Fleet(self.redis_url).count_restart(uncounted[-1])
                    uncounted.pop()

    def _await(self, attempt: Callable[[], object]) -> None:
        """Try again while Redis is out, or the attempt gives False."""
        outage = Outage(log)
        while True:
            with outage:
                if attempt() is not False:
                    return
            if self._stop.wait(0.1):
                raise KeyboardInterrupt
            for child in self._children:
                if (status := child.process.poll()) is not None:
                    raise TeleflopError(f"The {child.name} {how_it_ended(status)} as it started.")

    def _is_ready(self, fleet: Fleet, count: int) -> bool:
        try:  # This is our own socket, whatever name its certificate has.
            own = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            own.check_hostname, own.verify_mode = False, ssl.CERT_NONE
            scheme, _, address = self.url.partition("://")
            kind = partial(HTTPSConnection, context=own) if scheme == "https" else HTTPConnection
            with closing(kind(address, timeout=1)) as connection:
                connection.request("GET", "/readyz")
                answer = json.load(connection.getresponse())
            self.workers = [vars(each) for each in fleet.workers() if each.state != "starting"]
        except (OSError, HTTPException):
            return False
        if answer.get("lasting"):
            raise TeleflopError(answer["detail"])
        return answer["status"] == "ready" and len(self.workers) >= count


@contextmanager
def running(settings: Settings, stop: threading.Event) -> Iterator[Stack]:
    """Start everything, and wait until a job can run. No process is left afterwards."""
    with ExitStack() as exits:
        yield Stack(settings, stop, exits)
