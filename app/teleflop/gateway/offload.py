"""Runs big parses and conversions in helper processes.

A thread would not do: the parsers and gmpy2 hold the GIL, and would stall every other request.

A task is a module's function whose first parameter is the StorageContext. Its other arguments and
its result travel as MessagePack, and are rebuilt from their annotations. Nothing is pickled.
"""

import asyncio
import contextlib
import os
import pkgutil
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar, TypeVarTuple, cast, get_type_hints

import msgpack
from pydantic import TypeAdapter

from teleflop.errors import OutOfMemory, TeleflopError
from teleflop.gateway.problems import as_problem
from teleflop.processes import configure_logging, exit_with_parent, python_module, spawn
from teleflop.settings import Settings
from teleflop.storage.context import StorageContext

T = TypeVar("T")
Args = TypeVarTuple("Args")

QUICK_BYTES = 128 * 1024
"""Work on up to this many bytes takes a few milliseconds, and needs no helper."""

CALLER: ContextVar[str | None] = ContextVar("caller", default=None)
"""The owner for whom the current request acts."""

# Paths, and integers past 64 bits, go as text.
_pack: Callable[[object], bytes] = partial(msgpack.packb, default=str)
_NO_MEMORY = (
    "The gateway could not convert this much data; it may be short of memory. "
    "Try again, or use .npy or raw bytes."
)


class Offload:
    def __init__(self, storage: StorageContext) -> None:
        self._storage = storage
        self._idle: list[_Helper] = []
        share = min(4, max(2, os.cpu_count() or 1))
        self._slots = asyncio.Semaphore(share + 1)  # No one caller can take them all.
        self._owner_slots: dict[str | None, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(share)
        )

    async def run(self, nbytes: int, task: Callable[[StorageContext, *Args], T], *args: *Args) -> T:
        """`nbytes` measures the work."""
        if nbytes <= QUICK_BYTES:
            return await asyncio.to_thread(task, self._storage, *args)
        return await self.isolated(OutOfMemory(_NO_MEMORY), task, *args)

    async def isolated(
        self, crash: TeleflopError, task: Callable[[StorageContext, *Args], T], *args: *Args
    ) -> T:
        """Run a task in a helper, however small. `crash` is raised if the task ends the helper."""
        arguments, result = _adapters(task)
        request = f"{task.__module__}:{task.__name__}", arguments.dump_python(args)
        async with self._owner_slots[CALLER.get()], self._slots:
            self._idle = [helper for helper in self._idle if helper.process.poll() is None]
            helper = self._idle.pop() if self._idle else _Helper(self._storage.settings)
            try:
                problem, value = await asyncio.to_thread(helper.ask, request)
            except (EOFError, OSError):
                with contextlib.closing(helper):
                    status = await asyncio.to_thread(helper.process.wait)
                raise (OutOfMemory(_NO_MEMORY) if status == -signal.SIGKILL else crash) from None
            except BaseException:
                helper.close()
                raise
            self._idle.append(helper)
        if problem:
            raise TeleflopError.from_problem(problem)
        return cast(T, result.validate_python(value))

    async def warm(self, preload: Callable[[StorageContext], None]) -> None:
        """Start a helper once the service is up, so that a large request need not wait for one."""
        await asyncio.sleep(20)
        await self.run(QUICK_BYTES + 1, preload)

    def close(self) -> None:
        for helper in self._idle:
            helper.close()


class _Helper:
    def __init__(self, settings: Settings) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            command = python_module(__name__, str(theirs.fileno()))
            self.process = spawn(command, settings.environment(), pass_fds=[theirs.fileno()])

    def ask(self, request: object) -> Any:
        self._pipe.send_bytes(_pack(request))
        return msgpack.unpackb(self._pipe.recv_bytes())

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._pipe.close()


@cache
def _adapters(task: Callable[..., Any]) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    """For a task's arguments, and for its result."""
    _, *parameters, result = get_type_hints(task).values()
    return TypeAdapter(tuple[*parameters]), TypeAdapter(result)  # type: ignore[valid-type]


def _answer(storage: StorageContext, name: str, args: list[Any]) -> bytes:
    """A problem or a result, in a pair."""
    arguments, result = _adapters(task := pkgutil.resolve_name(name))
    try:
        return _pack((None, result.dump_python(task(storage, *arguments.validate_python(args)))))
    except Exception as error:
        failure = OutOfMemory(_NO_MEMORY) if isinstance(error, MemoryError) else as_problem(error)
        return _pack((failure.to_problem(), None))


if __name__ == "__main__":
    exit_with_parent()
    configure_logging()
    here, gateway = StorageContext.open(Settings()), Connection(int(sys.argv[1]))
    with contextlib.suppress(EOFError, ConnectionError):  # The gateway has gone.
        while True:
            gateway.send_bytes(_answer(here, *msgpack.unpackb(gateway.recv_bytes())))
