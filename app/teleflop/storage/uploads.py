"""Uploads in parts, which may arrive in any order, at any gateway, and more than once."""

import asyncio
import contextlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from teleflop.arrays import part_size
from teleflop.db.client import AsyncRedisClient
from teleflop.errors import InvalidRequest, NotFound, Unavailable, over_storage, quoted
from teleflop.jobs import ARRAY_PREFIX, UPLOAD_PREFIX, new_id
from teleflop.storage.arrays import Arrays
from teleflop.storage.records import Part


@dataclass(frozen=True)
class Upload:
    id: str
    blob: str
    size: int
    part_size: int
    options: dict[str, Any]

    @property
    def parts(self) -> int:
        return -(-self.size // self.part_size)


_UPLOAD, _PART = TypeAdapter(Upload), TypeAdapter(Part)


class Uploads:
    def __init__(self, redis: AsyncRedisClient, arrays: Arrays) -> None:
        self._call = redis.call
        self._arrays = arrays
        self._blobs = arrays.blobs

    async def begin(self, owner: str, size: int, options: dict[str, Any]) -> Upload:
        upload = Upload(new_id(UPLOAD_PREFIX), new_id(ARRAY_PREFIX), size, part_size(size), options)
        fields = {"id": upload.id, "blob": upload.blob, "record": _UPLOAD.dump_json(upload)}
        charge = {"owner": owner, "size": size, "default_bytes": self._arrays.default_quota}
        if over := await self._call("begin_upload", **fields, **charge):
            raise over_storage(*over[1:])
        return upload

    async def get(self, owner: str, upload_id: str) -> tuple[Upload, str | None]:
        """The upload, and the ref of its array once it is complete."""
        if not (reply := await self._call("get_upload", owner=owner, id=upload_id)):
            raise _no_such_upload(upload_id)
        return _UPLOAD.validate_json(reply[0]), reply[1] and reply[1].decode()

    async def write(
        self, upload: Upload, number: int, pieces: Sequence[bytes | memoryview]
    ) -> Part:
        """One attempt at a part, as a file of its own."""
        name = f"{number}.{secrets.token_hex(4)}"
        try:
            return await asyncio.to_thread(self._blobs.write_part, upload.blob, name, *pieces)
        except FileNotFoundError:  # Its folder has just been removed.
            raise _no_such_upload(upload.id) from None

    async def put(
        self, owner: str, upload: Upload, number: int, pieces: Sequence[bytes | memoryview]
    ) -> None:
        part = await self.write(upload, number, pieces)
        counts, *earlier = await self._call(
            "put_part", owner=owner, id=upload.id, number=number, part=_PART.dump_json(part)
        )
        if not counts:
            await self.discard(upload, part)
            await self._arrays.sweep([upload.blob])  # The part may have made it anew.
            raise already_complete(upload)
        if any(earlier):
            await self.discard(upload, _PART.validate_json(earlier[0]))

    async def discard(self, upload: Upload, part: Part) -> None:
        """Remove an attempt that does not count. If the store is away, it goes with its blob."""
        with contextlib.suppress(Unavailable):
            await asyncio.to_thread(self._blobs.delete_part, upload.blob, part)

    async def seal(self, owner: str, upload: Upload) -> list[Part]:
        """All the parts, which can no longer be replaced."""
        parts = await self._call("seal_upload", owner=owner, id=upload.id, parts=upload.parts)
        if parts is None:
            raise _no_such_upload(upload.id)
        if missing := [number for number, part in enumerate(parts) if part is None]:
            raise InvalidRequest(
                f"{len(missing)} of the {upload.parts} parts have not arrived. "
                f"Send them, starting with {missing[:10]}."
            )
        return [_PART.validate_json(part) for part in parts]

    async def end(self, owner: str, upload: Upload, ref: str) -> str:
        """Name the upload's array. If another request was first, give its ref instead."""
        names = {"id": upload.id, "ref": ref, "alias": upload.options.get("alias")}
        counted: str = (await self._call("end_upload", owner=owner, **names)).decode()
        if ref != upload.blob:
            await self._arrays.abandon(upload.blob)
        return counted

    async def abort(self, upload: Upload) -> None:
        """An array that the upload has already become stays."""
        await self._call("delete_upload", id=upload.id)
        await self._arrays.abandon(upload.blob)


def already_complete(upload: Upload) -> InvalidRequest:
    return InvalidRequest(f"{upload.id} takes no more parts: it was completed, or aborted.")


def _no_such_upload(upload_id: str) -> NotFound:
    return NotFound(f"There is no upload {quoted(upload_id)}. It may have expired or been aborted.")
