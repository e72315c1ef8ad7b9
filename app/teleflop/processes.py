"""Child processes that never outlive their parent, however it ends."""

import contextlib
import ctypes
import gc
import ipaddress
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from teleflop.logs import JsonLines, TextLines

_PARENT = "_TELEFLOP_PARENT"
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def spawn(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a child outside the terminal's reach, so that Ctrl-C comes to the parent alone.

    Call this from a thread that lasts: Linux kills the child when the calling thread ends.
    """
    parent = os.getpid()
    return subprocess.Popen(
        command,
        env={**environment, _PARENT: str(parent)},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=(lambda: _tie_to(parent)) if _prctl else None,
        **options,
    )


def python_module(name: str, *args: str) -> list[str]:
    """The command that runs one of our modules, whatever the working directory holds."""
    return [sys.executable, "-P", "-m", name, *args]


def exit_with_parent(parent: int | None = None) -> None:
    """The child's own watch over its parent, for wherever `spawn` could not arrange one.

    The parent names itself, here or through `spawn`, because it may already be gone.
    """
    parent = parent or int(os.environ[_PARENT])

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """What is imported here lasts, so the garbage collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """Have glibc reuse buffers of a few MiB. Touching fresh pages costs more than copying them."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


def release_freed_memory() -> None:
    """Give the system what `keep_freed_memory` has kept so far."""
    if _malloc_trim:
        _malloc_trim(0)


def stop_event() -> threading.Event:
    """An event that Ctrl-C, SIGTERM or a closed terminal sets."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            # From a thread, because the handler may interrupt the holder of the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def how_it_ended(returncode: int) -> str:
    if returncode < 0:
        return f"was killed by {signal.Signals(-returncode).name}"
    return f"exited with status {returncode}"


def configure_logging() -> None:
    """As TELEFLOP_LOG_FORMAT says. Our records carry facts such as the job's id in `extra`."""
    is_json = os.environ.get("TELEFLOP_LOG_FORMAT") == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if is_json else TextLines())
    logging.basicConfig(handlers=[handler])
    for package in ("teleflop", "teleflop_worker"):
        logging.getLogger(package).setLevel(logging.INFO if is_json else logging.WARNING)


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def _tie_to(parent: int) -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
