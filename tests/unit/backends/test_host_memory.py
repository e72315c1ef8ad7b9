"""The limits of cgroups, read from folders that are laid out as Linux lays them out."""

import psutil
import pytest

from teleflop_worker.backends.host_memory import HostMemory

MIB = 2**20
UNLIMITED = {1: 2**63 - 4096, 2: "max"}


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def memory_within(request, tmp_path):
    """Takes the limit, the usage and the page cache of each group in MiB, by its mounted path."""
    version, mount = request.param, tmp_path / "c group"
    names = {1: ("limit_in_bytes", "usage_in_bytes", "total_"), 2: ("max", "current", "")}
    limit_file, usage_file, prefix = names[version]

    def read(own, groups, root="/"):
        for path, (limit, usage, cached) in groups.items():
            (folder := mount / path).mkdir(parents=True, exist_ok=True)
            limit = limit * MIB if limit else UNLIMITED[version]
            half = cached * MIB // 2
            stat = f"anon 7\n{prefix}active_file {half}\n{prefix}inactive_file {half}\n"
            for name, text in {limit_file: limit, usage_file: usage * MIB}.items():
                (folder / f"memory.{name}").write_text(f"{text}\n")
            (folder / "memory.stat").write_text(stat)
        member = {1: f"5:cpu:/other\n4:memory:{own}\n0::/\n", 2: f"0::{own}\n"}[version]
        kind = {1: "cgroup cgroup rw,memory", 2: "cgroup2 cgroup2 rw"}[version]
        point = str(mount).replace(" ", "\\040")
        (tmp_path / "cgroup").write_text(member)
        (tmp_path / "mountinfo").write_text(
            "27 1 8:1 / / rw shared:1 - ext4 /dev/vda rw\n"
            f"37 27 0:33 / {tmp_path}/cpu rw - cgroup cgroup rw,cpu\n"
            f"40 27 0:36 {root} {point} rw shared:9 master:2 - {kind}\n"
        )
        return tuple(nbytes / MIB for nbytes in HostMemory(tmp_path).read())

    return read


def test_the_page_cache_does_not_count_as_used(memory_within):
    assert memory_within("/a", {"a": (200, 150, 100)}) == (200, 50)


def test_a_limit_holds_for_the_groups_below_it(memory_within):
    assert memory_within("/a/b/c", {"a": (200, 90, 0), "a/b/c": (None, 10, 0)}) == (200, 90)


def test_what_a_sibling_takes_of_a_shared_limit_counts_as_used(memory_within):
    assert memory_within("/a/b", {"a": (200, 170, 0), "a/b": (100, 10, 0)}) == (100, 70)


@pytest.mark.parametrize(("own", "root"), [("/", "/"), ("/pods/p", "/pods/p")])
def test_a_container_finds_its_group_at_the_top_of_the_mount(memory_within, own, root):
    assert memory_within(own, {".": (200, 30, 0)}, root) == (200, 30)


@pytest.mark.parametrize("limit", [None, 2**30])
def test_the_machine_bounds_a_group_that_may_have_more(memory_within, limit):
    assert memory_within("/a", {"a": (limit, 1, 0)})[0] * MIB == psutil.virtual_memory().total


def test_a_system_without_cgroups_has_the_memory_of_its_machine(tmp_path):
    memory = HostMemory(tmp_path).read()
    assert 0 < memory.used < memory.total == psutil.virtual_memory().total
