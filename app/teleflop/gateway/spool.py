"""Holds the bytes of a body until there are enough to use.

Those that come quickly never leave memory. Those that have waited go to a scratch file, so a slow
or stalled peer costs the gateway almost none.
"""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from teleflop.processes import release_freed_memory
from teleflop.storage.blobs import Buffer
from teleflop.storage.disk import disk_space
from teleflop.storage.folder import Folder

_KEPT_BYTES = 2**17  # So little may wait for as long as it likes.
_WAIT_SECONDS = 1.0
_PIECE_BYTES = 256  # What Python takes to keep a piece, however short.


class Spool:
    def __init__(self, folder: Folder) -> None:
        self.size = 0
        """How many bytes were added since the last `take`."""
        self._folder = folder
        self._pieces: list[Buffer] = []
        self._held = 0
        self._timer: asyncio.TimerHandle | None = None
        self._file: _ScratchFile | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._take_pieces()
        if self._file:
            self._file.close()

    def add(self, piece: Buffer) -> None:
        self._pieces.append(piece)
        self.size += len(piece)
        # A view keeps the whole of its chunk alive.
        chunk = memoryview(piece.obj) if isinstance(piece, memoryview) else piece
        self._held += len(chunk) + _PIECE_BYTES
        if self._held > _KEPT_BYTES and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_WAIT_SECONDS, self._spill)

    async def take(self) -> list[Buffer]:
        """All that was added, in order. The spool is then empty."""
        pieces, self.size = self._take_pieces(), 0
        if self._file:
            pieces.insert(0, await self._file.read())
            self._file.close()
            self._file = None
        return pieces

    def _take_pieces(self) -> list[Buffer]:
        if self._timer:
            self._timer.cancel()
        pieces, self._pieces, self._held, self._timer = self._pieces, [], 0, None
        return pieces

    def _spill(self) -> None:
        self._file = self._file or _ScratchFile(self._folder)
        self._file.append(self._take_pieces())


class _ScratchFile:
    """Written in the background, in order. If a write fails, `read` raises its error."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._stack = folder, ExitStack()
        self._path: Path | None = None
        self._writing: asyncio.Future[None] = asyncio.Future()
        self._writing.set_result(None)

    def append(self, pieces: list[Buffer]) -> None:
        async def write(earlier: asyncio.Future[None]) -> None:
            try:
                await earlier
                await asyncio.to_thread(self._write, pieces)
            finally:
                pieces.clear()
            await asyncio.to_thread(release_freed_memory)

        self._writing = asyncio.create_task(write(self._writing))

    async def read(self) -> bytes:
        await asyncio.shield(self._writing)
        assert self._path
        with disk_space():
            return await asyncio.to_thread(self._path.read_bytes)

    def close(self) -> None:
        def remove(writing: asyncio.Future[None]) -> None:
            if not writing.cancelled():
                writing.exception()  # It no longer matters, and must not be logged.
            self._stack.close()

        self._writing.add_done_callback(remove)

    def _write(self, pieces: Sequence[Buffer]) -> None:
        self._folder.disk.require_room(sum(map(len, pieces)))
        self._path = self._path or self._stack.enter_context(self._folder.scratch_file())
        with disk_space(), self._path.open("ab") as file:
            file.writelines(pieces)
