"""Our Lua, as one library of Redis functions, through which every record is read and changed.

It is one library because a job and its arrays change in one step. As a plain script it would be
defined anew in each call, which costs more than running it.
"""

import hashlib
from pathlib import Path

import msgpack

Command = tuple[bytes | str | int | float, ...]

_FILES = {
    "db": ("schema", "permissions", "transaction", "owners", "metrics"),
    "storage": ("blobs", "kept", "access", "arrays", "uploads"),
    "queue": (
        *("fair_share", "events", "webhooks", "states", "checkpoints", "sharing", "scheduler"),
        *("jobs", "claims", "calls", "turns", "writes", "leases"),
    ),
}
"""In order: each uses only what comes before it."""

_FLAGS = {"add": "", "change": "'allow-oom'", "read": "'no-writes'"}
"""Each kind of command has an entry point, whose flags say when Redis refuses to start it."""

_KINDS = {
    # Only these are refused at `maxmemory`. The rest must go on, or nothing could be deleted.
    **dict.fromkeys(("enqueue", "add_array", "begin_upload"), "add"),
    # These run even while Redis cannot write. Removing garbage may be what gives it room.
    **dict.fromkeys(("garbage", "check_permissions"), "read"),
}

_BODY = "\n".join(
    (Path(__file__).parents[1] / package / "lua" / f"{name}.lua").read_text()
    for package, names in _FILES.items()
    for name in names
)
_NAME = f"teleflop_{hashlib.sha256(_BODY.encode()).hexdigest()[:12]}"  # Releases may share Redis.
_ENTRY = "redis.register_function{function_name='%s_%s', callback=dispatch, flags={%s}}"

SOURCE = "\n".join(
    [f"#!lua name={_NAME}", _BODY, *(_ENTRY % (_NAME, *each) for each in _FLAGS.items())]
)


def fcall(command: str, /, **arguments: object) -> Command:
    """A call of `commands.<command>`, which gets the arguments as a table. None becomes nil."""
    # Redis's MessagePack has one type of string, and Lua one of number.
    packed = msgpack.packb(arguments, use_bin_type=False, default=float, buf_size=2048)
    return "FCALL", f"{_NAME}_{_KINDS.get(command, 'change')}", b"0", command, packed
