"""Arrays in an S3-compatible bucket, laid out under its prefix as they are in the data folder.

teleflop.json      the format version
arrays/<ref>/<n>   the parts of large arrays

Each part is an object of its own, so S3's limits on multipart uploads never apply, and an
abandoned upload leaves only objects that a listing finds.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from teleflop.errors import TeleflopError, Unavailable
from teleflop.storage.blobs import BLOCK_BYTES, Blobs, Buffer, damaged, on_new_threads
from teleflop.storage.folder import FORMAT, FORMAT_FILE, require_format
from teleflop.storage.records import Part
from teleflop.storage.s3 import NoSuchKey, Objects

_ARRAYS = "arrays/"


class Bucket(Blobs):
    """`url` is s3://BUCKET/PREFIX. Credentials come from wherever AWS's tools look for them."""

    def __init__(self, url: str, endpoint: str | None = None) -> None:
        self._objects = Objects(url, endpoint)
        self._has_format_file = False

    def __str__(self) -> str:
        return str(self._objects)

    def write_part(self, blob: str, name: int | str, *pieces: Buffer) -> Part:
        if not self._is_ours():
            self._objects.put(FORMAT_FILE, json.dumps({"format": FORMAT}).encode())
            self._has_format_file = True
        content = b"".join(pieces)
        self._objects.put(_key(blob, name), content)
        return Part.of(str(name), content)

    def blocks(self, blob: str, part: Part) -> Iterator[Buffer]:
        key, left = _key(blob, part.name), part.size
        if self._is_ours():
            for is_last_look in (False, True):
                with contextlib.suppress(NoSuchKey):
                    for block in self._objects.get(key, BLOCK_BYTES):
                        if (left := left - len(block)) < 0:
                            raise damaged(blob, part, "has the wrong length")
                        yield block
                    return
                if not is_last_look:
                    self._require_format_file()
                if left < part.size:
                    raise Unavailable(f"{self} lost sight of {blob} in the middle of a read.")
        raise damaged(blob, part, "is missing")

    def part_sizes(self, blob: str, parts: Sequence[Part]) -> list[int | None]:
        keys = [_key(blob, part.name) for part in parts]
        if not keys or not self._is_ours():
            return [None] * len(keys)
        start = keys[0] if len(keys) == 1 else _key(blob, "")
        sizes = dict(self._objects.sizes(start))
        if not sizes.keys() >= set(keys):
            self._require_format_file()
            sizes = dict(self._objects.sizes(start))
        return list(map(sizes.get, keys))

    def delete_part(self, blob: str, part: Part) -> None:
        if self._is_ours():
            self._objects.delete(_key(blob, part.name))

    def delete(self, blob: str) -> None:
        if self._is_ours():
            keys = [key for key, _ in self._objects.sizes(_key(blob, ""))]
            on_new_threads([partial(self._objects.delete, key) for key in keys])

    def names(self) -> Iterator[str]:
        if self._is_ours():
            # With a delimiter, some servers would list folders that have been emptied.
            paths = (key.split("/") for key, _ in self._objects.sizes(_ARRAYS))
            yield from (blob for blob, _ in groupby(path[1] for path in paths if len(path) > 2))

    def _is_ours(self) -> bool:
        """False while the prefix is unused. Another's is refused: collection would empty it."""
        if not self._has_format_file and not self._read_format_file():
            is_taken = any(size for _, size in self._objects.sizes(_ARRAYS))
            if is_taken and not self._read_format_file():  # Another host may have just begun.
                raise TeleflopError(
                    f"{self} has objects under {_ARRAYS} but no {FORMAT_FILE}, so it is not "
                    "Teleflop's. Choose another prefix."
                )
        return self._has_format_file

    def _require_format_file(self) -> None:
        """A server that is starting may deny having anything. That is no proof of a loss."""
        if not self._read_format_file():
            raise Unavailable(f"{self} no longer shows its {FORMAT_FILE}. It may be starting.")

    def _read_format_file(self) -> bool:
        try:
            with contextlib.closing(self._objects.get(FORMAT_FILE, BLOCK_BYTES)) as blocks:
                found = json.loads(next(blocks, b""))["format"]
        except NoSuchKey:
            return False
        except (ValueError, LookupError, TypeError):
            raise Unavailable(
                f"The {FORMAT_FILE} of {self} names no format version. Check the endpoint."
            ) from None
        require_format(found, self, "prefix")
        self._has_format_file = True
        return True


def _key(blob: str, name: int | str) -> str:
    return f"{_ARRAYS}{blob}/{name}"
