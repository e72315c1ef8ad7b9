"""The data folder. A large array is a folder of parts, which are never joined.

teleflop.json      the format version
arrays/<ref>/<n>   the parts, from 0
scratch/           files on their way between formats
redis/             the embedded server's records
"""

import contextlib
import errno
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

from teleflop.arrays import HostArray, from_bytes, to_bytes
from teleflop.errors import DamagedArray, StorageFull, TeleflopError
from teleflop.store.records import Part, StoredArray

FORMAT = 1
PART_BYTES = 8 * 2**20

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

    def write_part(self, blob: str, index: int, data: bytes | memoryview) -> Part:
        with disk_space():
            (self._arrays / blob / str(index)).write_bytes(data)
        return Part(len(data), xxhash.xxh3_64_hexdigest(data))

    def read_part(self, blob: str, index: int, part: Part, into: memoryview) -> None:
        """Fill `into`, which is as long as the part, and check it."""
        try:
            with (self._arrays / blob / str(index)).open("rb") as file:
                count = file.readinto(into)
        except FileNotFoundError:
            raise _damaged(blob, index, "is missing") from None
        if count != part.size or xxhash.xxh3_64_hexdigest(into) != part.checksum:
            raise _damaged(blob, index, "does not match its checksum")

    def read(self, blob: str, parts: Sequence[Part]) -> memoryview:
        """The whole blob."""
        whole = np.empty(sum(part.size for part in parts), np.uint8).data
        for index, (start, stop) in enumerate(spans(parts)):
            self.read_part(blob, index, parts[index], whole[start:stop])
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
            ]  # Only a part that straddles pieces is copied.
            data = slices[0] if len(slices) == 1 else b"".join(slices)
            parts.append(self.write_part(blob, index, data))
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
        for index, part in enumerate(parts):
            path = self._arrays / blob / str(index)
            if not path.exists():
                raise _damaged(blob, index, "is missing")
            if path.stat().st_size != part.size:
                raise _damaged(blob, index, "has the wrong length")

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


def cut(nbytes: int) -> list[tuple[int, int]]:
    """Where each part of a new blob starts and stops."""
    return [(start, min(start + PART_BYTES, nbytes)) for start in range(0, nbytes, PART_BYTES)]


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


def _damaged(blob: str, index: int, how: str) -> DamagedArray:
    return DamagedArray(f"Part {index} of {blob} {how}. Upload or compute the array again.")
