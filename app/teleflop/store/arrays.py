"""The gateway's side of the arrays: adding, finding, listing and deleting them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from teleflop.errors import NotFound, Unavailable, no_such_array
from teleflop.store.folder import Folder
from teleflop.store.records import StoredArray
from teleflop.store.scripts import AsyncScripts


class Arrays:
    def __init__(self, scripts: AsyncScripts, folder: Folder) -> None:
        self._run = scripts
        self.folder = folder

    @contextlib.asynccontextmanager
    async def draft(self, blob: str) -> AsyncIterator[None]:
        """Within this the blob may be written. It is removed unless a record names it by then."""
        await self._run("draft", blob)
        try:
            yield
        finally:
            with contextlib.suppress(Unavailable):  # The draft then expires by itself.
                await self.abandon(blob)

    async def abandon(self, blob: str) -> None:
        """Remove a blob, unless a record names it."""
        if await self._run("abandon", blob):
            await self._remove([blob])

    async def add(
        self, owner: str, array: StoredArray, ttl: int, *, listed: bool = True
    ) -> StoredArray:
        """Record an array, whose parts were written in a draft. A `ttl` of 0 is for ever."""
        reply = await self._run("add_array", array.ref, owner, ttl, int(listed), *array.content())
        if reply is None:
            raise NotFound("The upload was aborted, or took more than a day.")
        return StoredArray.from_reply(reply)

    async def find(self, owner: str, refs: Sequence[str]) -> dict[str, StoredArray]:
        """Those of `refs` that exist, without their data."""
        replies = await self._run("get_arrays", owner, *refs) if refs else []
        return {array.ref: array for array in map(StoredArray.from_reply, replies)}

    async def get(self, owner: str, ref: str) -> StoredArray:
        if not (found := await self.find(owner, [ref])):
            raise no_such_array(ref)
        return found[ref]

    async def open(self, owner: str, ref: str) -> StoredArray:
        """An array with its data, or with parts that its expiry will spare for a while."""
        if not (reply := await self._run("open_array", owner, ref)):
            raise no_such_array(ref)
        return StoredArray.from_reply(reply)

    async def page(
        self, owner: str, cursor: str | None, limit: int
    ) -> tuple[list[StoredArray], str | None]:
        replies, next_cursor = await self._run("list_arrays", owner, cursor or "", limit)
        return list(map(StoredArray.from_reply, replies)), next_cursor and next_cursor.decode()

    async def delete(self, owner: str, ref: str) -> None:
        if not await self._run("delete_array", owner, ref):
            raise no_such_array(ref)
        await self.collect()

    async def collect(self) -> None:
        """Remove the blobs that no record names any more."""
        while blobs := await self._run("rubbish"):
            await self._remove([blob.decode() for blob in blobs])

    async def _remove(self, blobs: list[str]) -> None:
        for blob in blobs:
            await asyncio.to_thread(self.folder.delete, blob)
        await self._run("removed", *blobs)
