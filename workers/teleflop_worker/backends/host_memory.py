"""The host's memory as this process may use it: the machine's, within cgroups and ulimit."""

import contextlib
import resource
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil


class Memory(NamedTuple):
    """Bytes. `used` is what cannot be had, whichever process holds it."""

    total: int
    used: int

    @property
    def available(self) -> int:
        return self.total - self.used


class _Files(NamedTuple):
    """What a version of cgroups calls things."""

    limit: str
    usage: str
    page_cache: tuple[str, str]
    """Its lines of memory.stat. The kernel drops these pages before it kills a process."""


_VERSIONS = {
    "cgroup2": _Files("memory.max", "memory.current", ("active_file", "inactive_file")),
    "cgroup": _Files(
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


class HostMemory:
    """`process` is the folder in which Linux describes the process."""

    def __init__(self, process: Path = Path("/proc/self")) -> None:
        self._groups: list[tuple[Path, _Files]] = []
        with contextlib.suppress(OSError):  # Only Linux has cgroups.
            self._groups = list(_groups(process))

    def read(self) -> Memory:
        """The lowest limit, and the least room. One group may set the first, another the second."""
        machine = psutil.virtual_memory()
        total, available = machine.total, machine.available
        for folder, files in self._groups:
            with contextlib.suppress(OSError, ValueError):  # It has no limit, or that is "max".
                if (limit := int((folder / files.limit).read_text())) < machine.total:
                    total = min(total, limit)
                    available = min(available, limit - _used(folder, files))
        if 0 <= (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) < sys.maxsize:  # ulimit -v
            total = min(total, limit)
            available = min(available, limit - psutil.Process().memory_info().vms)
        return Memory(total, total - max(0, min(total, available)))


def _used(folder: Path, files: _Files) -> int:
    counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    cached = sum(int(counts.get(name, 0)) for name in files.page_cache)
    return int((folder / files.usage).read_text()) - cached


def _groups(process: Path) -> Iterator[tuple[Path, _Files]]:
    """The folder of the process's memory cgroup, and of each above it that is mounted."""
    paths = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        _, _, _, root, mount_point, *rest = line.split(" ")
        version, _, options = rest[rest.index("-") + 1 :][:3]
        if version in paths and (version == "cgroup2" or "memory" in options.split(",")):
            # A container may have only its own branch of the tree mounted.
            own, top = paths[version], _unescaped(root)
            below = own.relative_to(top) if own.is_relative_to(top) else PurePosixPath()
            for each in (below, *below.parents):
                yield Path(_unescaped(mount_point), each), _VERSIONS[version]


def _unescaped(field: str) -> str:
    return field.replace("\\040", " ").replace("\\134", "\\")
