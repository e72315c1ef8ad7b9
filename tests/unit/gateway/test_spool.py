"""A spool gives back what it was given, wherever that has waited."""

import asyncio
import weakref

import numpy as np
import pytest

import support
from teleflop.errors import StorageFull
from teleflop.gateway import spool as spools
from teleflop.storage.folder import Folder

BYTES = np.random.default_rng(1).bytes(2**20)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(spools, "_WAIT_SECONDS", 0)
    return Folder(tmp_path)


async def until(condition):
    await asyncio.to_thread(support.until, condition)


def scratch(folder):
    return list((folder.root / "scratch").iterdir())


@pytest.mark.parametrize("size", [100, 50_000, 300_000])
def test_bytes_keep_their_order_and_leave_no_file(folder, size):
    async def run():
        with spools.Spool(folder) as spool:
            for _ in range(2):
                for start in range(0, len(BYTES), size):
                    spool.add(BYTES[start : start + size])
                    await asyncio.sleep(0)
                await until(lambda: scratch(folder))
                assert spool.size == len(BYTES)
                assert b"".join(await spool.take()) == BYTES
        await until(lambda: not scratch(folder))

    asyncio.run(run())


def test_a_short_view_lets_go_of_its_chunk_and_an_abandoned_spool_of_its_file(folder):
    async def run():
        with spools.Spool(folder) as spool:
            is_held = weakref.ref(chunk := np.zeros(2**20, np.uint8))
            spool.add(chunk.data[:1])
            del chunk
            await until(lambda: is_held() is None)
            assert scratch(folder)
        await until(lambda: not scratch(folder))

    asyncio.run(run())


def test_bytes_that_could_not_be_written_are_not_silently_missing(folder, monkeypatch):
    async def run():
        with spools.Spool(folder) as spool:
            monkeypatch.setattr(folder.disk, "_measure", lambda: (0, 1))
            spool.add(BYTES)
            await asyncio.sleep(0.01)
            spool.add(b"more")
            await spool.take()

    with pytest.raises(StorageFull):
        asyncio.run(run())
