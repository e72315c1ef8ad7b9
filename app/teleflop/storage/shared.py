"""The memory that a supervisor's workers share with the gateways of their host.

It is one file without a name, which the supervisor makes and the others open through /proc. So it
goes with the last process that has it. Its pages are used again and again: to touch a fresh page
costs more than to copy it, and a GPU pins each page once.

A buffer is a run of blocks in it. Each process that has a buffer open holds a lock on it, which the
kernel drops if the process dies. A buffer that nobody holds lasts a few seconds, so that it can
pass from one process to the next, and is then free.
"""

import fcntl
import hashlib
import mmap
import os
import re
import secrets
import struct
import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BUFFER_BLOCK_BYTES

UNHELD_SECONDS = 10.0

_ENTRY = np.dtype([("nbytes", "i8"), ("expires", "f8"), ("token", "S32"), ("user", "S32")])
"""Each block has one, which counts only where a buffer starts."""
_ADDRESS = re.compile(r"(\d+)/fd/(\d+) (teleflop-[0-9a-f]{16})", re.ASCII)
_BUFFER_ID = re.compile(r"buf_(\d{1,6})_([0-9a-f]{32})", re.ASCII)
_TABLE_LOCK = -1  # Any other lock is on the first block of a buffer.
_LOCK_TRIES = range(20)  # Whoever has the table may be frozen.
_FILLED, _READ = 1, 2


def create(nbytes: int) -> str | None:
    """Shared memory that lasts as long as this process, and its address. None if there is none."""
    blocks = nbytes // BUFFER_BLOCK_BYTES
    if blocks < 2 or not hasattr(os, "memfd_create"):  # Only Linux has it.
        return None
    name = f"teleflop-{secrets.token_hex(8)}"
    try:
        file = os.memfd_create(name)
        os.ftruncate(file, blocks * BUFFER_BLOCK_BYTES)
    except OSError:
        return None
    return f"{os.getpid()}/fd/{file} {name}"


def attach(address: str | None) -> "SharedMemory | None":
    """None where it is another host's, another user's or gone."""
    if not (match := _ADDRESS.fullmatch(address or "")):
        return None
    path = f"/proc/{match[1]}/fd/{match[2]}"
    try:
        if os.readlink(path) == f"/memfd:{match[3]} (deleted)":  # noqa: PTH115
            return SharedMemory(match[0], os.open(path, os.O_RDWR))
    except OSError:
        pass
    return None


class SharedMemory:
    def __init__(self, address: str, file: int) -> None:
        weakref.finalize(self, os.close, file)
        self.address, self._file = address, file
        self._map = mmap.mmap(file, 0)
        self.whole: NDArray[np.uint8] = np.frombuffer(self._map, np.uint8)
        self._blocks = blocks = len(self.whole) // BUFFER_BLOCK_BYTES
        self._entries = np.frombuffer(self._map, _ENTRY, blocks)
        self._marks = np.frombuffer(self._map, np.uint8, blocks, self._entries.nbytes)
        self._first = _blocks_of(self._entries.nbytes + blocks)

    def reserve(self, nbytes: int) -> "SharedBuffer | None":
        """The first run of free blocks that is long enough. None if there is none just now."""
        file = self._reopened()
        try:
            if not any(_lock(file, fcntl.F_WRLCK, _TABLE_LOCK, pause=n) for n in _LOCK_TRIES):
                return None
            count, start = _blocks_of(nbytes), self._first
            for head in np.flatnonzero(self._entries["nbytes"]).tolist():
                if head - start >= count:
                    break
                if not self._reclaim(file, head):
                    start = head + _blocks_of(int(self._entries[head]["nbytes"]))
            if not 0 < count <= self._blocks - start or not _lock(file, fcntl.F_RDLCK, start):
                return None
            self._marks[start : start + count] = 0
            expires = time.monotonic() + UNHELD_SECONDS
            self._entries[start] = nbytes, expires, secrets.token_hex(16), b""
            return self._buffer(os.dup(file), start)
        finally:
            _lock(file, fcntl.F_UNLCK, _TABLE_LOCK)
            os.close(file)

    def open(self, id: str) -> "SharedBuffer | None":
        """None if its blocks have been taken back."""
        if not (match := _BUFFER_ID.fullmatch(id)) or (head := int(match[1])) >= self._blocks:
            return None
        file, token = self._reopened(), match[2].encode()

        def is_there() -> bool:
            return secrets.compare_digest(bytes(self._entries[head]["token"]), token)

        if is_there() and _lock(file, fcntl.F_RDLCK, head) and is_there():
            return self._buffer(file, head)
        os.close(file)
        return None

    def buffers_in_use(self) -> int:
        """How many are held, or may still be opened."""
        heads = np.flatnonzero(self._entries["nbytes"]).tolist()
        return sum(_is_held(self._file, head) or not self._has_expired(head) for head in heads)

    def _reopened(self) -> int:
        """A lock belongs to one opening of a file, so each buffer has its own."""
        return os.open(f"/proc/self/fd/{self._file}", os.O_RDWR)

    def _has_expired(self, head: int) -> bool:
        return bool(self._entries[head]["expires"] <= time.monotonic())

    def _reclaim(self, file: int, head: int) -> bool:
        if not (self._has_expired(head) and _lock(file, fcntl.F_WRLCK, head)):
            return False
        if is_free := self._has_expired(head):  # Its last holder may just have renewed it.
            self._entries[head]["token"] = b""
            self._entries[head]["nbytes"] = 0
        _lock(file, fcntl.F_UNLCK, head)
        return is_free

    def _buffer(self, file: int, head: int) -> "SharedBuffer":
        entry = self._entries[head]
        nbytes = int(entry["nbytes"])
        data = np.frombuffer(self._map, np.uint8, nbytes, head * BUFFER_BLOCK_BYTES)
        weakref.finalize(data, os.close, file)  # Every view of it keeps it alive.
        id = f"buf_{head}_{entry['token'].decode()}"
        marks = self._marks[head : head + _blocks_of(nbytes)]
        return SharedBuffer(id, head * BUFFER_BLOCK_BYTES, data, marks, entry)


class SharedBuffer:
    """It is held for as long as `data`, or any view of it, lives.

    Until a block is marked as filled, it has another buffer's bytes, which nobody may read.
    """

    def __init__(
        self, id: str, start: int, data: NDArray[np.uint8], marks: NDArray[np.uint8], entry: Any
    ) -> None:
        self.id, self.data, self._entry = id, data, entry
        self.start = start
        """Where it lies in the whole memory."""
        self.marks = marks
        """A byte for each block, which is 0 until it is filled. A device may write them."""

    def __len__(self) -> int:
        return len(self.data)

    def renew(self) -> None:
        self._entry["expires"] = time.monotonic() + UNHELD_SECONDS

    def release(self) -> None:
        """Its blocks are free as soon as nobody holds it."""
        self._entry["expires"] = 0

    def close(self) -> None:
        """Release it and stop holding it, without waiting until this object is collected."""
        self.release()
        del self.data, self.marks, self._entry

    def lend(self, user: str) -> None:
        """Say for whom, and for what, a request may open it."""
        self._entry["user"] = _digest(user)

    def is_lent_to(self, user: str) -> bool:
        return bool(self._entry["user"] == _digest(user))

    def whole_blocks(self, start: int, stop: int) -> NDArray[np.uint8]:
        """The marks of the blocks that lie wholly in a stretch. The last block may be short."""
        last = len(self.marks) if stop == len(self) else stop // BUFFER_BLOCK_BYTES
        return self.marks[_blocks_of(start) : last]

    def mark_filled(self, start: int, stop: int) -> None:
        self.whole_blocks(start, stop)[:] = _FILLED

    def mark_read(self, start: int, stop: int) -> None:
        """It is released once all of it has been read."""
        self.whole_blocks(start, stop)[:] = _READ
        if self.marks.min() == _READ:
            self.release()

    def is_filled(self, start: int, stop: int) -> bool:
        return 0 not in self.marks[start // BUFFER_BLOCK_BYTES : _blocks_of(stop)].tobytes()

    def missing_bytes(self) -> int:
        """Counted in whole blocks."""
        return self.marks.tobytes().count(0) * BUFFER_BLOCK_BYTES


def _blocks_of(nbytes: int) -> int:
    return -(-nbytes // BUFFER_BLOCK_BYTES)


def _digest(user: str) -> bytes:
    return hashlib.sha256(user.encode()).hexdigest()[:32].encode()


def _flock(kind: int, block: int) -> bytes:
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, block + 1, 1, 0)


def _lock(file: int, kind: int, block: int, pause: float = 0) -> bool:
    """Whether it was had. `pause` is in tens of microseconds."""
    if pause:
        time.sleep(pause * 1e-5)
    try:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, _flock(kind, block))
    except OSError:
        return False
    return True


def _is_held(file: int, block: int) -> bool:
    found = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _flock(fcntl.F_WRLCK, block))
    return bool(struct.unpack_from("h", found)[0] != fcntl.F_UNLCK)
