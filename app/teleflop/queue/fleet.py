"""The workers as supervisors and operators see them: registered, leased and drained."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass

from rq.utils import now, utcformat
from rq.version import VERSION

from teleflop.db.client import RedisClient
from teleflop.jobs import Device
from teleflop.queue.records import WorkerRecord
from teleflop.queue.rq_format import queue_names


@dataclass(frozen=True)
class Lease:
    state: str
    """The worker's: "starting", "idle" or "busy"; or "kill"."""
    job: str | None
    draining: bool


class Fleet:
    def __init__(self, url: str) -> None:
        self._call = RedisClient(url).call

    def workers(self) -> list[WorkerRecord]:
        return WorkerRecord.from_replies(self._call("workers"))

    def register(
        self,
        name: str,
        device: Device,
        *,
        card: str | None = None,
        partner: str | None = None,
        draining: bool = False,
        shared_memory: str | None = None,
    ) -> None:
        """Workers of one `card` share its memory. `shared_memory` is an address on their host."""
        fields = {"birth": utcformat(now()), "hostname": socket.gethostname(), "version": VERSION}
        fields |= {"device": device, "queues": ",".join(queue_names(device))}
        optional = {"card": card, "draining": "1" if draining else None, "shares": shared_memory}
        self._call("register", worker=name, partner=partner, fields=fields | optional)

    def renew(self, name: str, *, stopping: bool = False, memory_used: int | None = None) -> Lease:
        state, job, draining = self._call(
            "renew",
            worker=name,
            heartbeat=utcformat(now()),
            stopping=stopping,
            memory_used=memory_used,
        )
        return Lease(state.decode(), job and job.decode(), bool(draining))

    def drain(self, names: Iterable[str], *, is_on: bool) -> None:
        for name in names:
            self._call("drain", worker=name, is_on=is_on)

    def deregister(self, name: str, cause: str | None) -> None:
        """Give up a dead worker's jobs. `cause` ends the sentence "The last one ..."."""
        self._call("deregister", worker=name, cause=cause)

    def deregister_all(self) -> None:
        """For where none can be alive, whatever their leases say."""
        self._call("deregister_all")

    def reap(self) -> None:
        self._call("reap")

    def count_restart(self, role: str) -> None:
        self._call("count", counter=f"restarts {role}", amount=1)
