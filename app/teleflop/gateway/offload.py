"""Runs big parses and conversions in helper processes.

A thread would not do: orjson and gmpy2 hold the GIL, and would stall every other request.
"""

import asyncio
import importlib
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar, TypeVarTuple

from teleflop.errors import OutOfMemory
from teleflop.processes import exit_with_parent

T = TypeVar("T")
Args = TypeVarTuple("Args")

QUICK_BYTES = 128 * 1024
"""Work on up to this many bytes takes a few milliseconds, and is done on the spot."""


class Offload:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, nbytes: int, function: Callable[[*Args], T], *args: *Args) -> T:
        if nbytes <= QUICK_BYTES:
            return function(*args)
        pool = self._pool = self._pool or ProcessPoolExecutor(
            min(4, os.cpu_count() or 1),
            multiprocessing.get_context("spawn"),
            _start_helper,
            (os.getpid(),),
        )
        try:
            return await asyncio.wrap_future(pool.submit(function, *args))
        except (BrokenExecutor, MemoryError):
            if self._pool is pool:
                self._pool = None
                pool.shutdown(wait=False)
            raise OutOfMemory(
                "The gateway could not convert this much text; it may be short of memory. "
                "Try again, or use .npy or raw bytes."
            ) from None

    async def warm(self) -> None:
        """Start a helper now, so that the first large request does not wait half a second."""
        await self.run(QUICK_BYTES + 1, _load_conversions)

    def close(self) -> None:
        for helper in multiprocessing.active_children():
            helper.kill()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _start_helper(gateway: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(gateway)


def _load_conversions() -> None:
    for module in ("downloads", "uploads", "routes.submit"):
        importlib.import_module(f"teleflop.gateway.{module}")
