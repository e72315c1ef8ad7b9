"""Stores a file as it arrives. No more than two parts of it are ever in the gateway's memory."""

import asyncio
import signal
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from teleflop.arrays import PART_BYTES, DType, Layout, Spec
from teleflop.errors import UnreadableFile
from teleflop.formats import csr, words
from teleflop.formats.binary import HEAD_BYTES, BinaryHeader
from teleflop.formats.options import Format, ReadOptions
from teleflop.formats.reading import (
    PACKED,
    binary_header,
    check_integers,
    detect,
    is_gzipped,
    read,
    size_limit,
)
from teleflop.gateway.bodies import ByteLimit, Chunks, array_limit
from teleflop.gateway.service import Service
from teleflop.gateway.spool import Spool
from teleflop.gateway.stored_bytes import StoredCsr
from teleflop.jobs import ARRAY_PREFIX, new_id
from teleflop.settings import Limits
from teleflop.storage.blobs import Buffer, spans
from teleflop.storage.context import StorageContext
from teleflop.storage.records import Part, StoredArray

_WRITE_BYTES = 2**20  # For less, the trip to a thread costs more than the write.
_TEXT_COST = 4  # A byte of a table takes this many times as long as a byte of JSON.
_RISKY_COST = 8  # A guess, since the file may expand.
_BY_LIBRARY = (Format.MTX, *PACKED)


async def store_upload(
    service: Service,
    owner: str,
    chunks: Chunks,
    options: ReadOptions,
    *,
    ttl: int,
    length: int | None = None,
    listed: bool = True,
    credit: int = 0,
    alias: str | None = None,
) -> StoredArray:
    """Read a file of `length` bytes, if that is known, into a new array."""
    head, chunks = await _peek(chunks)
    format = detect(head, options)
    header = binary_header(format, head, options)
    async with AsyncExitStack() as stack:
        upload = _Upload(service, stack)
        if format is Format.WORDS:
            array = await upload.stream_words(options, _after(head, chunks), length)
        elif header is None:
            # A small file may still expand hugely, crash its reader or never finish.
            is_risky = format in _BY_LIBRARY or is_gzipped(head, options) or bool(options.missing)
            array = await upload.parse(format, options, _after(head, chunks), length, is_risky)
        else:
            rest = None if length is None else length - header.length
            array = await upload.stream(header, _after(head[header.length :], chunks), rest)
        return await service.arrays.add(
            owner, array, ttl, listed=listed, credit=credit, alias=alias
        )


def declared_words(options: ReadOptions, nbytes: int, limits: Limits) -> Layout:
    """The layout of a file of `words`, if its length and shape are possible and allowed."""
    layout = words.declared(options, nbytes)
    array_limit(limits).check(nbytes)
    check_integers(layout.shape, 0, limits)
    return layout


async def kept_words(service: Service, file: StoredArray) -> StoredArray | None:
    """The array whose parts are those of a file of `words`; None if it is padded, or small."""
    blobs, starts = service.storage.blobs, [start for start, _ in spans(file.parts)]
    layout = await asyncio.to_thread(
        words.measured, file.layout, starts, lambda n: blobs.read_part(file.ref, file.parts[n])
    )
    if layout is None or layout.is_small:
        return None
    check_integers(layout.shape, layout.bits or 0, service.settings)
    return replace(file, layout=layout)


async def kept_csr(service: Service, file: StoredArray) -> StoredArray | None:
    """The same of a `csr` file; None if it is unsorted, damaged or small."""
    if file.layout.is_small:
        return None
    matrix = StoredCsr(service.storage.blobs, file)
    return file if await asyncio.to_thread(csr.is_canonical, file.layout, matrix.read) else None


async def _peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """The head of a file, and all that follows it."""
    start = b""
    while len(start) < HEAD_BYTES and (chunk := await anext(chunks, None)) is not None:
        start += chunk
    return start[:HEAD_BYTES], _after(start[HEAD_BYTES:], chunks)


async def _after(first: bytes, chunks: Chunks) -> Chunks:
    yield first
    del first  # It would last as long as the upload.
    async for chunk in chunks:
        yield chunk


class _Upload:
    """One file on its way in. `stack` removes what was written unless a record comes to name it."""

    def __init__(self, service: Service, stack: AsyncExitStack) -> None:
        self._service = service
        self._stack = stack
        self._ref = new_id(ARRAY_PREFIX)
        self._spool = stack.enter_context(Spool(service.storage.folder))
        self._writes: list[asyncio.Future[Part]] = []
        self._is_draft = False

    async def stream(self, header: BinaryHeader, chunks: Chunks, length: int | None) -> StoredArray:
        limits = self._service.settings
        limit = array_limit(limits)
        shape = header.shape if length is None else header.layout(length).shape
        expected = None if shape is None else Spec(header.dtype, shape).nbytes
        if shape is not None:
            limits.check("The array", Spec(header.dtype, shape))
        async for chunk in chunks:
            limit.spend(len(chunk))
            if expected is None:
                count = limit.used // header.dtype.numpy.itemsize
                limits.check("The array so far", Spec(header.dtype, (count,)))
            elif limit.used > expected:
                header.layout(limit.used)  # which refuses it
            await self._add(header, chunk)
        return await self._finish(header, header.layout(limit.used))

    async def stream_words(
        self, options: ReadOptions, chunks: Chunks, length: int | None
    ) -> StoredArray:
        service, limits = self._service, self._service.settings
        limit, header = array_limit(limits), BinaryHeader(DType.UINT64, None)
        limit.check(length or 0)
        if length is not None:
            declared_words(options, length, limits)  # A mistake is better found at once.
        async for chunk in chunks:
            limit.spend(len(chunk))
            await self._add(header, chunk)
        layout = declared_words(options, limit.used, limits)
        file = await self._finish(header, Layout(DType.UINT8, (limit.used,), limit.used))
        array = replace(file, layout=layout)
        if array.parts and (kept := await kept_words(service, array)):
            return kept
        if len(array.parts) > 1:  # which no small array needs
            setting = size_limit(Format.WORDS)
            ByteLimit("A file with padding", setting, getattr(limits, setting)).check(limit.used)
        await self._draft()
        return await service.offload.run(limit.used, _repack_words, array)

    async def parse(
        self,
        format: Format,
        options: ReadOptions,
        chunks: Chunks,
        length: int | None,
        is_risky: bool,
    ) -> StoredArray:
        service, spool = self._service, self._spool
        setting = size_limit(format)
        limit = ByteLimit("The file", setting, getattr(service.settings, setting))
        limit.check(length or 0)
        await self._draft()
        with service.storage.folder.scratch_file() as path:
            with path.open("wb") as file:
                async for chunk in chunks:
                    limit.spend(len(chunk))
                    spool.add(chunk)
                    if spool.size >= _WRITE_BYTES:
                        await asyncio.to_thread(file.writelines, await spool.take())
                await asyncio.to_thread(file.writelines, await spool.take())
            task = (self._ref, path, options)
            if is_risky:
                crash = UnreadableFile(f"The {format} file is damaged: it stopped its reader.")
                work = limit.used * _RISKY_COST
                array = await service.offload.isolated(work, crash, _parse_with_time_limit, *task)
            else:
                work = limit.used * (_TEXT_COST if format in (Format.CSV, Format.TSV) else 1)
                array = await service.offload.run(work, _parse_into_store, *task)
        array_limit(service.settings).check(array.layout.nbytes)
        return array

    async def _draft(self) -> None:
        if not self._is_draft:
            await self._stack.enter_async_context(self._service.arrays.draft(self._ref))
            self._is_draft = True

    async def _add(self, header: BinaryHeader, chunk: bytes) -> None:
        spool, start = self._spool, 0
        while len(chunk) - start >= (room := PART_BYTES - spool.size):
            spool.add(memoryview(chunk)[start : start + room])
            start += room
            await self._write(header)
        if start < len(chunk):
            spool.add(memoryview(chunk)[start:])

    async def _finish(self, header: BinaryHeader, layout: Layout) -> StoredArray:
        if layout.is_small:
            data = b"".join(_normalised(header, await self._spool.take()))
            return StoredArray(self._ref, layout, data=data)
        if self._spool.size:
            await self._write(header)
        return StoredArray(self._ref, layout, [await write for write in self._writes])

    async def _write(self, header: BinaryHeader) -> None:
        """Start writing what is spooled as a part, once the one before it is written."""
        blobs, index = self._service.storage.blobs, len(self._writes)
        pieces = await self._spool.take()
        if self._writes:
            await self._writes[-1]
        else:
            await self._draft()
            self._stack.push_async_callback(self._await_last_write)

        def write() -> Part:
            return blobs.write_part(self._ref, index, *_normalised(header, pieces))

        self._writes.append(asyncio.get_running_loop().run_in_executor(None, write))

    async def _await_last_write(self) -> None:
        await asyncio.gather(*self._writes[-1:], return_exceptions=True)


def _normalised(header: BinaryHeader, pieces: list[Buffer]) -> list[Buffer]:
    if not header.big_endian and header.dtype is not DType.BOOL:
        return pieces
    header.normalise(joined := bytearray().join(pieces))
    return [memoryview(joined)]


def _repack_words(storage: StorageContext, file: StoredArray) -> StoredArray:
    blobs = storage.blobs
    data = blobs.read(file.ref, file.parts) if file.parts else memoryview(file.checked_data())
    numbers = words.read(file.layout, data)
    check_integers(numbers.shape, numbers.bits(), storage.settings)
    if file.parts:
        blobs.delete(file.ref)
    return blobs.put(file.ref, numbers, draft=lambda _: None)


def _parse_into_store(
    storage: StorageContext, ref: str, path: Path, options: ReadOptions
) -> StoredArray:
    with path.open("rb") as file:
        array, skipped, columns, sample_rate = read(file, options, storage.settings)
    stored = storage.blobs.put(ref, array, draft=lambda _: None)
    return replace(stored, skipped=skipped, columns=columns, sample_rate=sample_rate)


def _parse_with_time_limit(
    storage: StorageContext, ref: str, path: Path, options: ReadOptions
) -> StoredArray:
    """In a helper, which the timer ends if a damaged file keeps a library from ever returning."""
    # Several times what a sound file takes, were it to expand as far as it can.
    signal.setitimer(signal.ITIMER_PROF, 60 + path.stat().st_size / 2000)
    try:
        return _parse_into_store(storage, ref, path, options)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
