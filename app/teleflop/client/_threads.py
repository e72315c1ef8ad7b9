"""A pool of daemon threads. Python's own executor would hold up the exit for a silent service."""

import threading
import weakref
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any

from teleflop.client._deadlines import GRACE_SECONDS

SLICE_SECONDS = 0.2
"""Waits are made of such slices, because on Windows Ctrl-C interrupts none."""

_Tasks = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]


class Threads:
    def __init__(self, most: int) -> None:
        self._tasks: _Tasks = SimpleQueue()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(most)
        self._background: set[Future[Any]] = set()
        self._lock, self._is_watched = threading.Lock(), False
        weakref.finalize(self, self._tasks.put, None).atexit = False

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        self._tasks.put((future := Future[Any](), partial(function, *args)))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(
                None, _work, "teleflop", (self._tasks, self._idle), daemon=True
            ).start()
        return future

    def in_background(self, function: Callable[..., Any], *args: Any) -> None:
        """Nobody wants the result, but `close` and the program's exit give it a moment."""
        future = self.submit(function, *args)
        with self._lock:
            self._background.add(future)
            if not self._is_watched:  # A child of multiprocessing joins threads, but has no atexit.
                threading.Thread(None, self._delay_exit, "teleflop-exit", daemon=False).start()
                self._is_watched = True

    def close(self) -> None:
        """Wait for the background's work, for as long as it makes progress."""
        settle(futures := self._background.copy())
        self._background -= futures

    def _delay_exit(self) -> None:
        while True:
            if not threading.main_thread().is_alive():
                self.close()
            self._background -= wait(self._background.copy(), SLICE_SECONDS).done
            with self._lock:
                if not self._background:
                    self._is_watched = False
                    return


def settle(futures: Collection[Future[Any]]) -> None:
    """Wait until all are done, or none has ended for a moment."""
    while futures:
        done, futures = wait(futures, GRACE_SECONDS, FIRST_COMPLETED)
        if not done:
            return


def _work(tasks: _Tasks, idle: threading.Semaphore) -> None:
    while task := tasks.get():
        _run(*task)
        del task  # It may hold the last reference to the pool.
        idle.release()
    tasks.put(None)


def _run(future: Future[Any], function: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
