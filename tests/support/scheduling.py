"""How the tests are dealt out to pytest-xdist's processes."""

import os

import pytest

# These start first, so that no process is left with a long one while the others have ended.
LONGEST = [
    "test_nginx.py",
    "generated",
    "test_crashes.py",
    "hosts",
    "test_catalogue.py",
    "test_chaos.py",
    "bigint",
    "dashboard",
    "test_fuzz.py",
    "test_auth.py",
    "test_commands.py",
    "test_random.py",
    "test_damage_and_expiry.py",
    "test_compiler.py",
]


def unit(nodeid):
    """A folder that is named above, or else a file."""
    path = nodeid.partition("::")[0]
    return next((part for part in path.split("/") if part in LONGEST), path)


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        ranks = {name: rank for rank, name in enumerate(LONGEST)}
        items.sort(key=lambda item: ranks.get(unit(item.nodeid), len(ranks)))


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, because many tests wait for a lease or an expiry."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A unit stays in one process, which then starts its services and builds its kernels once."""
    from xdist.scheduler import LoadScopeScheduling

    class ByUnit(LoadScopeScheduling):
        _split_scope = staticmethod(unit)

    if config.getoption("device") == "cuda":  # There, a few units would take most of the time.
        return None
    config.option.loadscopereorder = False
    return ByUnit(config, log)
