"""Sends an array as a file, or a range of one, without holding it whole."""

import asyncio
import os
import re
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from starlette.responses import Response, StreamingResponse

from teleflop.arrays import PART_BYTES, HostArray, Order, from_bytes
from teleflop.errors import InvalidRequest, RangeNotSatisfiable
from teleflop.formats import exports, writing
from teleflop.formats.options import Format
from teleflop.formats.suffixes import DEFAULT_FORMATS, FILES
from teleflop.gateway.offload import QUICK_BYTES
from teleflop.gateway.problems import problem_reply
from teleflop.gateway.queries import DownloadQuery
from teleflop.gateway.routing import ApiRequest
from teleflop.gateway.service import Service
from teleflop.storage.blobs import Blobs, Buffer, spans
from teleflop.storage.context import StorageContext
from teleflop.storage.records import Part, StoredArray

_RANGE = re.compile(r"bytes=(\d{0,20})-(\d{0,20})", re.ASCII)
_CHUNK_BYTES = 2**20  # Smaller ones cost the event loop more than the socket.
_TABLES = (Format.CSV, Format.TSV)
_APPLIES_TO = {"order": (Format.RAW,), "sample_rate": (Format.WAV,), "header": _TABLES}


@dataclass(frozen=True)
class _Segment:
    """A piece of the file. `read` gives any range of it, in blocks."""

    size: int
    read: Callable[[int, int], Iterator[Buffer]]
    part: Part | None = None


async def download(request: ApiRequest, array: StoredArray, query: DownloadQuery) -> Response:
    service = request.service
    format = query.format or DEFAULT_FORMATS[array.layout.kind]
    order = query.order or Order.C
    for name, formats in _APPLIES_TO.items():
        if getattr(query, name) is not None and format not in formats:
            detail = f"{name} applies only to format={' or '.join(formats)}."
            raise InvalidRequest(detail, field=name)
    writing.check_writable(array.layout, format)
    if format in exports.MAX_BYTES:
        sample_rate = query.sample_rate or array.sample_rate or exports.DEFAULT_SAMPLE_RATE
        segments, variant = await _exported(service, array, format, sample_rate), str(sample_rate)
    else:
        columns = array.columns if query.header else ()
        segments = await _segments(service, array, format, order, columns)
        variant = "header" if columns else order
    size = sum(segment.size for segment in segments)
    media_type, suffix = FILES[format]
    headers = {
        "Accept-Ranges": "bytes",
        "ETag": f'"{array.ref}-{format}-{variant}"',  # Arrays never change.
        "Content-Disposition": f'attachment; filename="{array.ref}.{suffix}"',
    }
    wanted = None
    if request.headers.get("if-range", headers["ETag"]) == headers["ETag"]:
        wanted = _byte_range(request.headers.get("range", ""), size)
    start, stop = wanted or (0, size)
    if wanted and start >= stop:
        refusal = RangeNotSatisfiable(f"The Range is outside the file, which has {size} bytes.")
        return problem_reply(refusal, {"Content-Range": f"bytes */{size}"})
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    status = 206 if wanted else 200
    headers["Content-Length"] = str(stop - start)
    if request.method == "HEAD":
        return Response(None, status, headers, media_type)
    service.maintenance.counts["bytes downloaded"] += stop - start
    blocks = _blocks(service.storage.blobs, array.ref, list(_within(segments, start, stop)))
    first = await asyncio.to_thread(_next_batch, blocks) if array.parts else list(blocks)
    if sum(map(len, first)) == stop - start:
        return Response(b"".join(first), status, headers, media_type)
    return StreamingResponse(_stream(first, blocks), status, headers, media_type)


def stored_bytes(blobs: Blobs, array: StoredArray) -> AsyncIterator[Buffer]:
    """All the parts of a large array, as they are."""
    read = partial(blobs.stream_part, array.ref)
    return _stream([b""], (block for part in array.parts for block in read(part, 0, part.size)))


def _byte_range(header: str, size: int) -> tuple[int, int] | None:
    """None for anything but one well-formed range. HTTP then allows the whole file."""
    first, last = match.groups() if (match := _RANGE.fullmatch(header.strip())) else ("", "")
    if not first:
        return (max(0, size - int(last)), size) if last else None
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, size) if last else size


async def _segments(
    service: Service, array: StoredArray, format: Format, order: Order, columns: tuple[str, ...]
) -> list[_Segment]:
    blobs = service.storage.blobs
    prefix = writing.prefix_of_stored_bytes(array.layout, format, order)
    if not array.parts:
        if prefix is None:
            pieces = writing.convert(blobs.get(array), format, order, columns)
            data = await asyncio.to_thread(b"".join, pieces) if columns else b"".join(pieces)
            return [_in_memory(data)]
        return [_in_memory(prefix + array.checked_data())]
    if prefix is not None:
        read = partial(blobs.stream_part, array.ref)
        return [_in_memory(prefix), *(_Segment(p.size, partial(read, p), p) for p in array.parts)]
    if format is Format.DECIMAL and array.layout.radix == 10 and array.layout.shape == ():
        return await _stored_digits(blobs, array)
    with service.storage.folder.scratch_file() as path:
        work = array.layout.nbytes // (16 if writing.is_a_copy(array.layout, format) else 1)
        await service.offload.run(work, _convert, array, format, order, columns, path)
        return [_of_file(path)]


async def _exported(
    service: Service, array: StoredArray, format: Format, sample_rate: int
) -> list[_Segment]:
    """Always in a helper, so that the gateway never loads the libraries."""
    work = max(exports.exported_bytes(array.layout.spec, format), QUICK_BYTES + 1)
    with service.storage.folder.scratch_file() as path:
        await service.offload.run(work, _export, array, format, sample_rate, path)
        return [_of_file(path)]


async def _stored_digits(blobs: Blobs, array: StoredArray) -> list[_Segment]:
    """A decimal number is stored as its digits, then their count as an int64 with its sign."""
    read, digits = partial(blobs.stream_part, array.ref), array.layout.buffers["magnitudes"].stop
    sign = await asyncio.to_thread(_sign, blobs, array.ref, array.parts[-1])
    parts = (
        _Segment(max(min(stop, digits) - start, 0), partial(read, part), part)
        for part, (start, stop) in zip(array.parts, spans(array.parts), strict=True)
    )
    return [_in_memory(sign), *parts, _in_memory(b"\n")]


@lru_cache(64)
def _sign(blobs: Blobs, ref: str, last: Part) -> bytes:
    """Every range of a download needs it, and it takes reading a whole part."""
    return b"-" * (blobs.read_part(ref, last)[-1] >> 7)


def _within(segments: list[_Segment], start: int, stop: int) -> Iterator[tuple[_Segment, int, int]]:
    """The segments that a range touches, and where in each it starts and stops."""
    position = 0
    for segment in segments:
        first, last = max(start - position, 0), min(stop - position, segment.size)
        position += segment.size
        if first < last:
            yield segment, first, last


def _blocks(blobs: Blobs, ref: str, ranges: list[tuple[_Segment, int, int]]) -> Iterator[Buffer]:
    parts = [segment.part for segment, _, _ in ranges if segment.part]
    if len(parts) > 1:  # A refusal can say more than a reply that breaks off.
        blobs.check_parts(ref, parts)
    for segment, first, last in ranges:
        yield from segment.read(first, last)


def _next_batch(blocks: Iterator[Buffer]) -> list[Buffer]:
    """The next few blocks, so that a trip to a thread is worth its cost."""
    taken, size = [], 0
    while size < 2 * _CHUNK_BYTES and (block := next(blocks, None)) is not None:
        taken += [block] if block else []
        size += len(block)
    return taken


async def _stream(ready: list[Buffer], rest: Iterator[Buffer]) -> AsyncIterator[Buffer]:
    """A part that fails its checksum ends the reply short, which every HTTP client reports."""
    while ready:
        while ready:
            yield ready.pop(0)
        ready = await asyncio.to_thread(_next_batch, rest)


def _in_memory(data: bytes) -> _Segment:
    return _Segment(len(data), lambda start, stop: iter([data[start:stop]]))


def _of_file(path: Path) -> _Segment:
    """The file may lose its name at once. It is closed with the last use of its segment."""
    descriptor = os.open(path, os.O_RDONLY)

    def read(start: int, stop: int) -> Iterator[bytes]:
        for at in range(start, stop, _CHUNK_BYTES):
            yield os.pread(descriptor, min(_CHUNK_BYTES, stop - at), at)

    weakref.finalize(segment := _Segment(os.fstat(descriptor).st_size, read), os.close, descriptor)
    return segment


def _convert(
    storage: StorageContext,
    array: StoredArray,
    format: Format,
    order: Order,
    columns: tuple[str, ...],
    path: Path,
) -> None:
    with _values(storage, array) as values, path.open("wb") as file:
        file.writelines(writing.convert(values, format, order, columns))


def _export(
    storage: StorageContext, array: StoredArray, format: Format, sample_rate: int, path: Path
) -> None:
    with _values(storage, array) as values, path.open("wb") as file:
        exports.export(file, values, format, sample_rate)


@contextmanager
def _values(storage: StorageContext, array: StoredArray) -> Iterator[HostArray]:
    """A large array is mapped from a file, so that one larger than memory can be transposed."""
    if array.layout.nbytes <= 8 * PART_BYTES:
        yield storage.blobs.get(array)
        return
    with storage.folder.scratch_file() as joined:
        with joined.open("wb") as whole:
            whole.writelines(storage.blobs.read_part(array.ref, part) for part in array.parts)
        yield from_bytes(array.layout, np.memmap(joined, mode="r"))
