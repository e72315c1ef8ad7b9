"""Takes a data folder's arrays into a bucket. The records in Redis stay as they are.

Every file is copied and read back before the first is removed. A note in the folder marks that
turning point, so the arrays are whole in the folder until it is there, and in the bucket from then
on. Whatever is killed can be run again.
"""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from teleflop.errors import DamagedArray, TeleflopError
from teleflop.storage.blobs import Blobs
from teleflop.storage.disk import opened
from teleflop.storage.folder import Folder
from teleflop.storage.marker import MARKER_PREFIX
from teleflop.storage.records import Part

_THREADS = 8


class Migration:
    """Of every blob: arrays, the constants of queued jobs, unfinished uploads and the marker."""

    def __init__(self, folder: Folder, bucket: Blobs) -> None:
        self._bucket = bucket
        self._root = folder.root
        self._arrays = folder.arrays
        self._note = folder.moved_note
        self._blobs = sorted(folder.names())
        self._files = [path for blob in self._blobs for path in (self._arrays / blob).iterdir()]
        self.nbytes = sum(path.stat().st_size for path in self._files)

    def check(self, *, merge: bool) -> None:
        """Refuse a bucket that would split the arrays, or mix them with another service's."""
        markers = {name for name in self._bucket.names() if name.startswith(MARKER_PREFIX)}
        if merge:
            return
        if self._note.exists():
            if (earlier := self._note.read_text().strip()) != str(self._bucket):
                raise TeleflopError(
                    f"The arrays of {self._root} were moved to {earlier}. Name that bucket, or add "
                    "--merge if this is the same one."
                )
        elif markers - set(self._blobs):
            raise TeleflopError(
                f"A service already keeps its arrays in {self._bucket}. Choose another prefix, or "
                "add --merge if it is this same service."
            )

    def copy(self, advance: Callable[[int], object]) -> None:
        """Leave a verified copy of each file in the bucket. `advance` is told of its bytes."""
        # No worker takes a job from a store without the marker, so that goes last.
        markers = [path for path in self._files if path.parent.name.startswith(MARKER_PREFIX)]
        threads = ThreadPoolExecutor(_THREADS)
        try:
            for files in ([path for path in self._files if path not in markers], markers):
                for size in threads.map(self._copy, files):
                    advance(size)
        finally:
            threads.shutdown(cancel_futures=True)

    def remove(self) -> None:
        """Remove the files that `copy` has verified, and no others."""
        draft = self._note.with_suffix(".draft")
        with draft.open("w") as file:
            print(self._bucket, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(self._note)
        for path in self._files:
            path.unlink(missing_ok=True)
        for blob in self._blobs:
            with contextlib.suppress(OSError):
                (self._arrays / blob).rmdir()
        if any(path.is_dir() for path in self._arrays.iterdir()):
            raise TeleflopError(
                f"More arrays were written to {self._root} meanwhile. Stop every gateway and "
                "worker that uses it, and run this again."
            )

    def _copy(self, path: Path) -> int:
        blob, content = path.parent.name, path.read_bytes()
        part = Part.of(path.name, content)
        if self._bucket.part_sizes(blob, [part]) != [part.size] or not self._has(blob, part):
            self._bucket.write_part(blob, part.name, content)
            if not self._has(blob, part):
                raise TeleflopError(
                    f"{path} did not read back from {self._bucket} as it was written. "
                    "Nothing more was removed. Check the bucket's server, and run this again."
                )
        return part.size

    def _has(self, blob: str, part: Part) -> bool:
        with contextlib.suppress(DamagedArray):
            self._bucket.read_part(blob, part)
            return True
        return False


@contextlib.contextmanager
def exclusive_lock(folder: Folder) -> Iterator[None]:
    """Each gateway and worker that keeps arrays in the folder shares this lock."""
    with opened(folder.arrays) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TeleflopError(
                f"A gateway or a worker is using {folder.root}. Stop them all first."
            ) from None
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        yield
