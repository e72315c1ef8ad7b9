"""The data folder. A large array is a folder of parts, which are never joined.

teleflop.json      the format version
arrays/<ref>/<n>   the parts, under the names that its record lists
scratch/           files on their way between formats
redis/             the embedded server's records
"""

import contextlib
import errno
import io
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import xxhash

from teleflop.arrays import HostArray, cut, from_bytes, to_bytes
from teleflop.errors import DamagedArray, StorageFull, TeleflopError
from teleflop.store.records import Part, StoredArray

FORMAT = 1

_CACHED_BYTES = 2**20
_SCRATCH_SECONDS = 24 * 3600


class Folder:
    """Holds blobs: runs of bytes in parts. A blob counts only once a record in Redis names it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._arrays = root / "arrays"
        self._scratch = root / "scratch"
        self.redis = root / "redis"
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._check_format()
            for folder in (self._arrays, self._scratch):
                folder.mkdir(exist_ok=True)
        except OSError as error:
            raise TeleflopError(f"Cannot use {root} as the data folder: {error}.") from None

    def create(self, blob: str) -> None:
        with disk_space():
            (self._arrays / blob).mkdir()

    def write_part(self, blob: str, name: int | str, *pieces: bytes | memoryview) -> Part:
        digest = xxhash.xxh3_64()
        with disk_space(), (self._arrays / blob / str(name)).open("wb") as file:
            for piece in pieces:  # A piece at a time, while it is still in the processor's cache.
                view = memoryview(piece)
                for start in range(0, len(view), _CACHED_BYTES):
                    digest.update(block := view[start : start + _CACHED_BYTES])
                    file.write(block)
        return Part(str(name), sum(map(len, pieces)), digest.hexdigest())

    def read_part(self, blob: str, part: Part, into: memoryview | None = None) -> memoryview:
        """Fill `into`, or a new buffer, with the part, and check it."""
        into = np.empty(part.size, np.uint8).data if into is None else into
        with self._open(blob, part) as file:
            count = file.readinto(into)
        if count != part.size or xxhash.xxh3_64_hexdigest(into) != part.checksum:
            raise _damaged(blob, part, "does not match its checksum")
        return into

    def stream_part(self, blob: str, part: Part, start: int, stop: int) -> Iterator[memoryview]:
        """A stretch of the part, in blocks. The last comes only once the whole part is checked."""
        digest, held = xxhash.xxh3_64(), memoryview(b"")
        with self._open(blob, part) as file:
            for at in range(0, part.size, _CACHED_BYTES):
                digest.update(block := file.read(_CACHED_BYTES))
                if wanted := memoryview(block)[max(start - at, 0) : max(stop - at, 0)]:
                    if held:
                        yield held
                    held = wanted
        if digest.hexdigest() != part.checksum:
            raise _damaged(blob, part, "does not match its checksum")
        yield held

    def delete_part(self, blob: str, part: Part) -> None:
        (self._arrays / blob / part.name).unlink(missing_ok=True)

    def read(self, blob: str, parts: Sequence[Part]) -> memoryview:
        """The whole blob."""
        whole = np.empty(sum(part.size for part in parts), np.uint8).data
        for part, (start, stop) in zip(parts, spans(parts), strict=True):
            self.read_part(blob, part, whole[start:stop])
        return whole

    def write(self, blob: str, pieces: Sequence[bytes | memoryview]) -> list[Part]:
        """Make a blob of bytes that are all at hand."""
        self.create(blob)
        starts = [0, *accumulate(map(len, pieces))]
        parts = []
        for index, (start, stop) in enumerate(cut(starts.pop())):
            slices = [
                memoryview(piece)[max(start - at, 0) : stop - at]
                for piece, at in zip(pieces, starts, strict=True)
                if at < stop and start < at + len(piece)
            ]
            parts.append(self.write_part(blob, index, *slices))
        return parts

    def put(self, ref: str, array: HostArray, draft: Callable[[str], None]) -> StoredArray:
        """The array as it is stored. Where it needs parts, `draft` is told first."""
        layout, pieces = to_bytes(array)
        if layout.is_small:
            return StoredArray(ref, layout, data=b"".join(pieces))
        draft(ref)
        return StoredArray(ref, layout, self.write(ref, pieces))

    def get(self, array: StoredArray) -> HostArray:
        data = self.read(array.ref, array.parts) if array.parts else array.data
        return from_bytes(array.layout, data or b"")

    def check_parts(self, blob: str, parts: Sequence[Part]) -> None:
        """Find missing and shortened parts without reading any."""
        for part in parts:
            path = self._arrays / blob / part.name
            if not path.exists():
                raise _damaged(blob, part, "is missing")
            if path.stat().st_size != part.size:
                raise _damaged(blob, part, "has the wrong length")

    def delete(self, blob: str) -> None:
        shutil.rmtree(self._arrays / blob, ignore_errors=True)

    @contextlib.contextmanager
    def scratch_file(self) -> Iterator[Path]:
        """A file that is removed afterwards. Whoever has it open can go on reading it."""
        with disk_space():
            descriptor, name = tempfile.mkstemp(dir=self._scratch)
            os.close(descriptor)
            try:
                yield Path(name)
            finally:
                Path(name).unlink(missing_ok=True)

    def sweep_scratch(self) -> None:
        """Remove what killed processes left."""
        for path in self._scratch.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _SCRATCH_SECONDS:
                    path.unlink()

    def _open(self, blob: str, part: Part) -> io.BufferedReader:
        try:
            return (self._arrays / blob / part.name).open("rb")
        except FileNotFoundError:
            raise _damaged(blob, part, "is missing") from None

    def _check_format(self) -> None:
        marker = self.root / "teleflop.json"
        taken = [path.name for path in (self._arrays, self._scratch, self.redis) if path.exists()]
        if not marker.exists():
            if taken:
                raise TeleflopError(
                    f"{self.root} has a folder {taken[0]!r} but no {marker.name}, so it is not "
                    "Teleflop's. Choose another data folder."
                )
            descriptor, draft = tempfile.mkstemp(dir=self.root)
            with os.fdopen(descriptor, "w") as file:
                json.dump({"format": FORMAT}, file)
            Path(draft).replace(marker)
        try:
            found = json.loads(marker.read_text())["format"]
        except (ValueError, LookupError, TypeError):
            raise TeleflopError(f"{marker} is damaged: it names no format version.") from None
        if found != FORMAT:
            raise TeleflopError(
                f"{self.root} has format {found}, and this release reads format {FORMAT}. "
                "Upgrade Teleflop, or choose another data folder."
            )


def spans(parts: Sequence[Part]) -> list[tuple[int, int]]:
    """Where each part of a stored blob starts and stops."""
    stops = accumulate(part.size for part in parts)
    return [(stop - part.size, stop) for part, stop in zip(parts, stops, strict=True)]


@contextlib.contextmanager
def disk_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StorageFull("The data folder's disk is full. Delete arrays, or add space.") from None


def _damaged(blob: str, part: Part, how: str) -> DamagedArray:
    return DamagedArray(f"Part {part.name} of {blob} {how}. Upload or compute the array again.")
