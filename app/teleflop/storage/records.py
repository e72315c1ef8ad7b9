"""What Redis keeps about an array. These fields are part of the stored format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import xxhash
from pydantic import TypeAdapter

from teleflop.arrays import Layout
from teleflop.errors import DamagedArray


@dataclass(frozen=True)
class Part:
    """One file of a large array: its name, its length in bytes and the XXH3-64 of its content."""

    name: str
    size: int
    checksum: str

    @staticmethod
    def of(name: str, content: bytes) -> "Part":
        return Part(name, len(content), xxhash.xxh3_64_hexdigest(content))


@dataclass(frozen=True)
class Names:
    """What one API key may know of an array's alias, and of who reads it."""

    alias: str | None = None
    owner: str | None = None
    """The name of its owner's API key, if that is another."""
    shared_with: tuple[str, ...] = ()

    @staticmethod
    def from_reply(reply: Sequence[Any]) -> "Names":
        """From what `access.described` in access.lua gives."""
        alias, owner = (name.decode() if name else None for name in reply[:2])
        return Names(alias, owner, tuple(name.decode() for name in reply[2]))


_NAMELESS = Names()


@dataclass(frozen=True)
class StoredArray:
    """A stored array. Its bytes are in `parts`, or, where it has none, in `data`."""

    ref: str
    layout: Layout
    parts: list[Part] = field(default_factory=list)
    data: bytes | None = None
    expires_us: int | None = None
    skipped: list[str] = field(default_factory=list)
    """What the uploaded file had besides the array, such as a header row."""
    checksum: str | None = None
    """Of `data`, once it is stored. The first release kept none."""
    durable: bool = True
    """If not, it has neither parts nor data: its bytes are only in a worker's memory."""
    names: Names = _NAMELESS
    """These change, so they are beside its record and not in it."""
    columns: tuple[str, ...] = ()
    """The names in the header of the uploaded table."""
    sample_rate: int | None = None
    """That of the uploaded WAV file."""

    @property
    def is_intact(self) -> bool:
        return self.checksum in (None, xxhash.xxh3_64_hexdigest(self.data or b""))

    def checked_data(self) -> bytes:
        if not self.is_intact:
            raise DamagedArray(
                f"{self.ref} does not match its checksum. Upload or compute the array again."
            )
        return self.data or b""

    def content(self) -> dict[str, object]:
        """As `add_array` in arrays.lua takes it."""
        if not self.durable:
            record = _ARRAY.dump_json(self, exclude_defaults=True)
            return {"ref": self.ref, "record": record, "is_kept": True}
        data = None if self.parts else self.data or b""
        checksum = None if data is None else xxhash.xxh3_64_hexdigest(data)
        kept = replace(self, data=None, expires_us=None, checksum=checksum, names=_NAMELESS)
        record = _ARRAY.dump_json(kept, exclude_defaults=True)
        return {"ref": self.ref, "record": record, "data": data}

    @staticmethod
    def from_reply(reply: Sequence[Any]) -> "StoredArray":
        """From what `array_reply` in arrays.lua gives."""
        record, expires_us, data, *described = reply
        a, expires = _ARRAY.validate_json(record), int(expires_us) or None
        names = Names.from_reply(described[0]) if described else a.names
        return replace(a, data=data, expires_us=expires, names=names)


_ARRAY = TypeAdapter(StoredArray)
PARTS = TypeAdapter(list[Part])
