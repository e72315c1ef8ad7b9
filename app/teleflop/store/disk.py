"""Keeps room on the data folder's disk for Redis's log.

Once Redis cannot write that, it cannot record even a deletion, and what it has just acknowledged is
only in its memory. So new things are refused a little before the disk is full.
"""

import contextlib
import errno
import os
import time
from collections.abc import Iterator
from pathlib import Path

from teleflop.errors import StorageFull, Unavailable

_RESERVE_BYTES = 256 * 2**20
_BALLAST_BYTES = 16 * 2**20
_PLENTY_BYTES, _PLENTY_SECONDS = 4 * 2**30, 0.05  # No disk takes so much so soon.


class Disk:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._plenty_until = 0.0

    def require_room(self, nbytes: int = 0) -> None:
        if time.monotonic() < self._plenty_until:
            return  # On a network file system, asking takes as long as a small job.
        free, reserve = self._measure()
        if free - nbytes < reserve:
            raise _full()
        if free > _PLENTY_BYTES:
            self._plenty_until = time.monotonic() + _PLENTY_SECONDS

    def trim_ballast(self) -> None:
        """Hold a file while there is room. Give it up when another program takes the reserve."""
        ballast = self._root / "ballast"
        with contextlib.suppress(OSError, AttributeError):  # macOS has no posix_fallocate.
            free, reserve = self._measure()
            if free < reserve // 2:
                ballast.unlink()
            elif free > 3 * reserve and not ballast.exists():
                with ballast.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, min(_BALLAST_BYTES, reserve // 4))

    def _measure(self) -> tuple[int, int]:
        """The free bytes, and how many of them are kept in reserve."""
        disk = os.statvfs(self._root)
        reserve = min(_RESERVE_BYTES, disk.f_blocks * disk.f_frsize // 16)
        return disk.f_bavail * disk.f_frsize if disk.f_blocks else 2**63, reserve


@contextlib.contextmanager
def disk_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EACCES, errno.EIO, errno.ESTALE, errno.EMFILE):
            raise Unavailable(f"The data folder cannot be written: {error.strerror}.") from None
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise _full() from None


def _full() -> StorageFull:
    return StorageFull("The data folder's disk is full. Delete arrays, or add space.")
