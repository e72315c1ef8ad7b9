"""The gateway's side of the arrays: adding, finding, naming, listing and deleting them."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from cachetools import LRUCache

from teleflop.aliases import is_stored, normalised
from teleflop.arrays import Spec
from teleflop.db.client import AsyncRedisClient, RedisClient
from teleflop.db.errors import TRANSIENT
from teleflop.db.notices import Notices
from teleflop.errors import (
    Forbidden,
    InvalidRequest,
    NotFound,
    TeleflopError,
    Unavailable,
    lost_array,
    no_such_array,
    over_storage,
    quoted,
)
from teleflop.jobs import ARRAY_PREFIX, first_id
from teleflop.storage.blobs import Blobs
from teleflop.storage.records import StoredArray

WRITE_SECONDS = 240
"""How long a request waits for a worker to write an array."""

_MAX_SPECS = 4096
_BATCH = 250  # Redis does nothing else meanwhile.


class Found(NamedTuple):
    """The arrays that some refs name at one moment."""

    refs: dict[str, str]
    """The array's own ref, for each one that names any."""
    specs: dict[str, Spec]
    """By the array's own ref."""

    @staticmethod
    def of(refs: Sequence[str], replies: Sequence[Any]) -> "Found":
        pairs = zip(refs, replies, strict=True)
        arrays = {ref: StoredArray.from_reply(reply) for ref, reply in pairs if reply}
        specs = {array.ref: array.layout.spec for array in arrays.values()}
        return Found({ref: array.ref for ref, array in arrays.items()}, specs)


def find_arrays(redis: RedisClient, owner: str, refs: Sequence[str]) -> Found:
    """As `Arrays.find`, for a process without an event loop."""
    return Found.of(refs, redis.call("get_arrays", owner=owner, refs=list(map(normalised, refs))))


class Arrays:
    def __init__(self, redis: AsyncRedisClient, blobs: Blobs, quota_bytes: int | None) -> None:
        self._call = redis.call
        self.blobs = blobs
        self.notices = Notices(redis)
        self.default_quota = quota_bytes
        self._specs = LRUCache[tuple[str, str], Spec](_MAX_SPECS)

    @contextlib.asynccontextmanager
    async def draft(self, blob: str) -> AsyncIterator[None]:
        """Within this the blob may be written. It is removed unless a record names it by then."""
        await self._call("draft", blob=blob)
        try:
            yield
        finally:
            await self.abandon(blob)

    async def abandon(self, blob: str) -> None:
        """Remove a blob, unless a record names it. During an outage, maintenance does it later."""
        with contextlib.suppress(*TRANSIENT):
            if await self._call("abandon", blob=blob):
                await self._remove([blob])

    async def add(
        self,
        owner: str,
        array: StoredArray,
        ttl: int,
        *,
        listed: bool = True,
        credit: int = 0,
        alias: str | None = None,
    ) -> StoredArray:
        """Record an array, whose parts were written in a draft. A `ttl` of 0 is for ever.

        `credit` is what its upload in parts is still charged.
        """
        options = {"ttl": ttl, "listed": listed, "credit": credit, "alias": alias}
        outcome, *rest = await self._call(
            "add_array",
            owner=owner,
            array=array.content(),
            default_bytes=self.default_quota,
            **options,
        )
        if outcome == b"aborted":
            raise NotFound("The upload was aborted, or took more than a day.")
        if outcome == b"over_bytes":
            raise over_storage(*rest)
        return replace(StoredArray.from_reply(rest[0]), data=array.data)

    async def storage(self, owner: str) -> tuple[int, int] | None:
        """The owner's quota of bytes and what is used of it, if it has one."""
        reply = await self._call("usage", owner=owner, default_bytes=self.default_quota)
        return (reply[0], reply[1]) if reply else None

    async def find(self, owner: str, refs: Sequence[str]) -> Found:
        """Those that the owner may read. An alias can move, so nothing is remembered by one."""
        asked = list(map(normalised, refs))
        replies = await self._call("get_arrays", owner=owner, refs=asked) if refs else []
        found = Found.of(refs, replies)
        for ref, spec in found.specs.items():
            self.remember(owner, ref, spec)
        return found

    async def specs(self, owner: str, refs: Sequence[str]) -> dict[str, Spec]:
        return (await self.find(owner, refs)).specs

    def cached_specs(self, owner: str, refs: Sequence[str]) -> dict[str, Spec]:
        """Of all of `refs`, or of none. By now an array may be gone, or no longer shared."""
        try:
            return {ref: self._specs[owner, ref] for ref in refs}
        except KeyError:
            return {}

    def remember(self, owner: str, ref: str, spec: Spec) -> None:
        self._specs[owner, ref] = spec

    async def get(self, owner: str, ref: str) -> StoredArray:
        """An array without its data."""
        return await self._get(owner, ref)

    async def get_own(self, owner: str, ref: str) -> StoredArray:
        """As `get`, of an array that is to be changed."""
        array = await self.get(owner, ref)
        if other := array.names.owner:
            raise Forbidden(f"{quoted(ref, 200)} is shared by {other!r}, for reading only.")
        return array

    async def change(
        self,
        owner: str,
        ref: str,
        alias: str | None,
        ttl: int | None,
        shared_with: list[str] | None,
    ) -> StoredArray:
        """Set all that is not None, in one step. `ref` is no alias. An `alias` of "" is none."""
        changes = {"alias": alias, "ttl": ttl, "shared_with": shared_with}
        outcome, *rest = await self._call("change_array", owner=owner, ref=ref, **changes)
        if outcome == b"no_key":
            detail = f"No valid API key has the name {quoted(rest[0].decode(), 70)}."
            raise InvalidRequest(f"{detail} Nothing was changed.", field="shared_with")
        if outcome == b"missing":
            raise no_such_array(ref)
        return StoredArray.from_reply(rest[0])

    async def persist(self, owner: str, ref: str) -> StoredArray:
        """As `get`, once the array is durable."""
        return await self._get_durable(owner, ref)

    async def open(self, owner: str, ref: str) -> StoredArray:
        """An array with its data, or with parts that its expiry will spare for a while."""
        return await self._get_durable(owner, ref, open=True)

    async def _get_durable(self, owner: str, ref: str, **options: bool) -> StoredArray:
        read = partial(self._get, owner, ref, durable=True, **options)
        array = await self.notices.wait(ref, read, lambda found: found.durable, WRITE_SECONDS)
        if not array.durable:
            raise Unavailable(f"The worker that keeps {ref} has yet to write it. Try again.")
        return array

    async def _get(self, owner: str, ref: str, **options: bool) -> StoredArray:
        outcome, *rest = await self._call("get_array", owner=owner, ref=normalised(ref), **options)
        if outcome == b"array":
            return StoredArray.from_reply(rest[0])
        if outcome == b"fault":
            raise TeleflopError.from_problem(json.loads(rest[0]))
        if not is_stored(ref):
            advice = 'A ref looks like "arr_01J..." or "@alias".'
            raise NotFound(f"There is no array {quoted(ref)}. {advice}")
        raise lost_array(ref) if outcome == b"lost" else no_such_array(ref)

    async def page(
        self, owner: str, cursor: str | None, limit: int, only: str | None = None
    ) -> tuple[list[StoredArray], str | None]:
        """The owner's arrays; or `only` its named ones, or those that are shared with it."""
        replies, last = await self._call(
            "list_arrays", owner=owner, index=only or "arrays", cursor=cursor or None, limit=limit
        )
        return list(map(StoredArray.from_reply, replies)), last and last.decode()

    async def delete(self, owner: str, ref: str) -> None:
        delete = partial(self._call, "delete_array", owner=owner)
        # Only what is not the ref of an array of the owner's takes more trips.
        if not (await delete(ref=ref) or await delete(ref=(await self.get_own(owner, ref)).ref)):
            raise no_such_array(ref)
        await self.try_collect()

    async def delete_all(self, owner: str, refs: Sequence[str]) -> None:
        """Those of `refs` that exist."""
        await self._in_batches("delete_arrays", refs, owner=owner)
        await self.try_collect()

    async def prune(self, owner: str, older_than: int, *, dry_run: bool) -> tuple[int, int]:
        """Delete the arrays that are neither named nor shared. Gives their number and bytes."""
        cursor = first_id(ARRAY_PREFIX, time.time() - older_than) if older_than else None
        prune = partial(self._call, "prune_arrays", owner=owner, limit=_BATCH, dry_run=dry_run)
        count = nbytes = 0
        while True:
            more, more_bytes, cursor = await prune(cursor=cursor)
            count, nbytes = count + more, nbytes + more_bytes
            if not cursor:
                await self.try_collect()
                return count, nbytes

    async def renew(self, owner: str, refs: Sequence[str], ttl: int) -> None:
        """Keep those of `refs` that exist for at least `ttl` more seconds, or with 0 for ever."""
        await self._in_batches("renew_arrays", refs, owner=owner, ttl=ttl)

    async def _in_batches(self, command: str, refs: Sequence[str], **arguments: object) -> None:
        for start in range(0, len(refs), _BATCH):
            await self._call(
                command, refs=list(map(normalised, refs[start : start + _BATCH])), **arguments
            )

    async def try_collect(self) -> None:
        """Collect now, or leave it to maintenance. The deletion before it stands either way."""
        with contextlib.suppress(*TRANSIENT):
            await self.collect()

    async def collect(self) -> None:
        """Remove the blobs that no record names any more."""
        while blobs := await self._call("garbage"):
            await self._remove([blob.decode() for blob in blobs])

    async def sweep(self, blobs: Sequence[str]) -> None:
        """Remove those of the blobs that are neither drafts nor named by a record."""
        await self._call("mark_orphans", blobs=blobs)
        await self.try_collect()

    async def _remove(self, blobs: list[str]) -> None:
        for blob in blobs:
            await asyncio.to_thread(self.blobs.delete, blob)
        await self._call("collected", blobs=blobs)
