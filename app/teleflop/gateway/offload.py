"""Runs big parses and conversions in helper processes.

A thread would not do: the parsers and gmpy2 hold the GIL, and would stall every other request.
Short tasks and long ones have a pool of helpers each, so that a short one never waits for a long.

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
from concurrent.futures import ThreadPoolExecutor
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
SHORT_BYTES = 16 * QUICK_BYTES
"""Work on up to this many takes about a tenth of a second."""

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
        self._short, self._long = _Pool(storage.settings), _Pool(storage.settings)

    async def run(self, nbytes: int, task: Callable[[StorageContext, *Args], T], *args: *Args) -> T:
        """`nbytes` measures the work."""
        if nbytes <= QUICK_BYTES:
            return await asyncio.to_thread(task, self._storage, *args)
        return await self.isolated(nbytes, OutOfMemory(_NO_MEMORY), task, *args)

    async def isolated(
        self,
        nbytes: int,
        crash: TeleflopError,
        task: Callable[[StorageContext, *Args], T],
        *args: *Args,
    ) -> T:
        """Run a task in a helper, however small. `crash` is raised if the task ends the helper."""
        arguments, result = _adapters(task)
        request = f"{task.__module__}:{task.__name__}", arguments.dump_python(args)
        pool = self._short if nbytes <= SHORT_BYTES else self._long
        problem, value = await pool.ask(request, crash)
        if problem:
            raise TeleflopError.from_problem(problem)
        return cast(T, result.validate_python(value))

    async def warm(self, preload: Callable[[StorageContext], None]) -> None:
        """Start a helper of each pool once the service is up, so that no request waits for one."""
        await asyncio.sleep(20)
        for nbytes in (SHORT_BYTES, SHORT_BYTES + 1):
            await self.run(nbytes, preload)

    def close(self) -> None:
        self._short.close()
        self._long.close()


class _Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: list[_Helper] = []
        share = min(4, max(2, os.cpu_count() or 1))
        self._slots = asyncio.Semaphore(share + 1)  # No one caller can take them all.
        self._owner_slots: dict[str | None, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(share)
        )
        # The loop's own threads are few, and every upload and download needs them.
        self._threads = ThreadPoolExecutor(share + 1)

    async def ask(self, request: object, crash: TeleflopError) -> Any:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._threads)
        async with self._owner_slots[CALLER.get()], self._slots:
            self._idle = [helper for helper in self._idle if helper.process.poll() is None]
            helper = self._idle.pop() if self._idle else _Helper(self._settings)
            try:
                answer = await in_thread(helper.ask, request)
            except (EOFError, OSError):
                with contextlib.closing(helper):
                    status = await in_thread(helper.process.wait)
                raise (OutOfMemory(_NO_MEMORY) if status == -signal.SIGKILL else crash) from None
            except BaseException:
                helper.close()
                raise
            self._idle.append(helper)
        return answer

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
