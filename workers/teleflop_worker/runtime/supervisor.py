"""Keeps workers alive and their leases renewed. It computes nothing, so it is never stuck in C.

A worker that stays in a step of a job that has ended is killed, and replaced.
"""

import contextlib
import logging
import math
import secrets
import signal
import socket
import subprocess
import threading
import time
from collections import Counter

from teleflop.db.client import require_permissions
from teleflop.db.errors import TRANSIENT, Outage
from teleflop.errors import TeleflopError
from teleflop.jobs import Device
from teleflop.processes import how_it_ended, python_module, spawn, stop_event
from teleflop.queue.fleet import Fleet, Lease
from teleflop.settings import Settings
from teleflop.storage import shared
from teleflop.storage.context import StorageContext
from teleflop_worker.backends.host_memory import HostMemory
from teleflop_worker.runtime import devices
from teleflop_worker.runtime.memory_monitor import MemoryMonitor

log = logging.getLogger(__name__)

CANNOT_START = 3
"""A worker's exit status when its backend does not work. Starting it again would not help."""

DRAIN_SECONDS = 8.0
"""For running jobs to finish and kept arrays to be written. Docker kills a container at 10 s."""

_TICK_SECONDS = 0.2


def supervise(settings: Settings) -> None:
    """Run the workers until Ctrl-C or SIGTERM. A job that is cut short goes back to its queue."""
    stop = stop_event()
    gpus = devices.choose(settings.device)
    StorageContext.open(settings)  # A mistake is better reported once, here, than by each worker.
    require_permissions(settings.redis_url)
    fleet = Fleet(settings.redis_url)
    slots, has_died = _slots(fleet, settings, gpus), threading.Event()
    # From a thread, because the handler may interrupt the holder of the event's lock.
    signal.signal(signal.SIGCHLD, lambda *_: threading.Thread(target=has_died.set).start())
    try:
        outage = Outage(log)
        while not stop.is_set():
            has_died.clear()
            with outage:
                for slot in slots:
                    slot.tick(stopping=False)
                fleet.reap()
            has_died.wait(_TICK_SECONDS)
        _drain(slots)
    finally:
        for slot in slots:
            with contextlib.suppress(*TRANSIENT):  # Then its lease runs out.
                slot.clear()


def _slots(fleet: Fleet, settings: Settings, gpus: list[str]) -> list["_Slot"]:
    """The workers, dealt out over the cards, and then a partner for the first on each card."""
    count, cards = settings.workers or len(gpus) or 1, len(gpus) or 1
    sharers = Counter(index % cards for index in range(count))
    default = min(HostMemory().read().total // 16, 4 * 2**30)
    address = shared.create(default if settings.shared_bytes is None else settings.shared_bytes)
    slots = [_Slot(fleet, settings, gpus, n, sharers[n % cards], address) for n in range(count)]
    for card in sharers if settings.spare else ():
        slots.append(spare := _Slot(fleet, settings, gpus, card, sharers[card], address))
        spare.partner, slots[card].partner = slots[card], spare
    return slots


def _drain(slots: list["_Slot"]) -> None:
    deadline = time.monotonic() + DRAIN_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(*TRANSIENT):
            for slot in slots:
                slot.tick(stopping=True)
        if all(slot.is_dead for slot in slots):
            return
        time.sleep(_TICK_SECONDS)


class _Slot:
    """One worker after another on the same device. Each has a name of its own."""

    def __init__(
        self,
        fleet: Fleet,
        settings: Settings,
        gpus: list[str],
        index: int,
        sharers: int,
        shared_memory: str | None,
    ) -> None:
        self._shared_memory = shared_memory
        ordinal = index % len(gpus) if gpus else None
        self.partner: _Slot | None = None
        self._memory = MemoryMonitor(ordinal)
        self._card, self._sharers = devices.card_name(ordinal), sharers
        self._lease = Lease("starting", None, draining=False)
        self._fleet = fleet
        self._device = Device.CPU if ordinal is None else Device.CUDA
        self._environment = settings.model_copy(update={"device": self._device}).environment()
        if ordinal is not None:
            self._environment["CUDA_VISIBLE_DEVICES"] = gpus[ordinal]
        self._name = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._cause: str | None = None
        self._has_worked = False
        self._next_start = 0.0

    @property
    def is_dead(self) -> bool:
        return self._process is None or self._process.poll() is not None

    @property
    def is_starting(self) -> bool:
        return bool(self._name) and self._lease.state == "starting"

    def tick(self, *, stopping: bool) -> None:
        if self._process is not None:
            if (status := self._process.poll()) is None:
                used = self._memory.memory_used()
                lease = self._fleet.renew(self._name, stopping=stopping, memory_used=used)
                self._has_worked |= lease.state in ("idle", "busy")
                if lease.state != "kill":
                    self._lease = lease
                    return
                if lease.job:
                    about = {"job": lease.job, "worker": self._name}
                    log.info("The worker is stopped, because its job has ended.", extra=about)
            elif status == CANNOT_START and not self._has_worked:
                if not (self.partner and self.partner._has_worked):
                    raise TeleflopError("The worker cannot start.")
                log.warning("This card has no spare, since a second process cannot use it.")
                self._next_start = math.inf
            else:
                self._cause = how_it_ended(status)
                log.warning(
                    "Worker %s %s.", self._name, self._cause, extra={"job": self._lease.job}
                )
        self.clear()
        # A spare starts second, so that the two do not slow each other down.
        is_second = self.partner and self.partner.is_starting
        if not (stopping or is_second) and time.monotonic() >= self._next_start:
            self._start()

    def clear(self) -> None:
        """End the worker, if there is one, and give up its jobs."""
        if self._process is not None:
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)  # One that is stuck in the driver must not cost the leases.
            self._process = None
        if self._name:
            self._fleet.deregister(self._name, self._cause)
            self._name, self._cause = "", None

    def _start(self) -> None:
        self._name = f"{socket.gethostname().partition('.')[0]}-{secrets.token_hex(4)}"
        self._lease = Lease("starting", None, self._lease.draining)
        partner = (self.partner and self.partner._name) or None
        self._fleet.register(
            self._name,
            self._device,
            card=self._card,
            partner=partner,
            draining=self._lease.draining,
            shared_memory=self._shared_memory,
        )
        arguments = self._name, str(self._sharers), self._shared_memory or ""
        command = python_module("teleflop_worker", *arguments)
        self._process = spawn(command, self._environment)
        self._next_start = time.monotonic() + 1  # One that dies at once must not spin.
