"""Buffers in shared memory: where they lie, and when their blocks are free again."""

import itertools
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teleflop.arrays import BUFFER_BLOCK_BYTES as BLOCK
from teleflop.storage import shared

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs Linux")

ROOM = 8  # blocks, beside the one that has the table
HOLDER = """
import sys
from teleflop.storage import shared
buffer = shared.attach(sys.argv[1]).reserve(int(sys.argv[2]))
buffer.data[:] = 7
buffer.release()
print(buffer.id, flush=True)
sys.stdin.read()
"""


def fresh():
    address = shared.create((ROOM + 1) * BLOCK)
    memory = shared.attach(address)
    os.close(int(address.split()[0].rpartition("/")[2]))
    return memory


@pytest.fixture
def memory():
    return fresh()


def test_it_is_bounded(memory):
    assert [memory.reserve(n) for n in (0, ROOM * BLOCK + 1, 2**63 - 1)] == [None] * 3
    whole = memory.reserve(ROOM * BLOCK)
    whole.data[:] = 255
    assert memory.reserve(1) is None
    assert len(memory.open(whole.id)) == ROOM * BLOCK


def test_the_first_gap_that_fits_is_taken(memory):
    buffers = [memory.reserve(n * BLOCK) for n in (1, 1, 2, 1)]
    starts = [each.start for each in buffers]
    for index in (2, 0):
        buffers.pop(index).release()
    assert memory.reserve(BLOCK + 1).start == starts[2]
    assert memory.reserve(1).start == starts[0]


def test_an_unheld_buffer_lasts_until_it_expires(memory, monkeypatch):
    id = memory.reserve(ROOM * BLOCK).id
    assert memory.reserve(1) is None
    monkeypatch.setattr(shared, "UNHELD_SECONDS", 0)
    memory.open(id).renew()
    assert memory.buffers_in_use() == 0
    assert memory.reserve(1)
    assert memory.open(id) is None


def test_any_view_holds_a_released_buffer(memory):
    buffer = memory.reserve(ROOM * BLOCK)
    view = buffer.data[5:][5:].data[5:]
    buffer.close()
    assert memory.reserve(1) is None
    del view
    assert memory.reserve(1)


def test_a_new_buffer_inherits_no_mark_and_no_user(memory):
    old = memory.reserve(2 * BLOCK)
    old.lend("ada")
    old.mark_filled(0, len(old))
    assert (old.is_lent_to("ada"), old.is_lent_to("bob")) == (True, False)
    old.release()
    start = old.start
    del old
    new = memory.reserve(2 * BLOCK)
    assert (new.start, new.missing_bytes(), new.is_lent_to("ada")) == (start, 2 * BLOCK, False)


def test_only_whole_blocks_are_marked(memory):
    buffer = memory.reserve(3 * BLOCK + 5)
    buffer.mark_filled(1, 3 * BLOCK - 1)
    buffer.mark_filled(3 * BLOCK, len(buffer))
    filled = [buffer.is_filled(n * BLOCK, n * BLOCK + 1) for n in range(4)]
    assert filled == [False, True, False, True]
    assert not buffer.is_filled(BLOCK, 2 * BLOCK + 1)


def test_a_frozen_holder_keeps_its_buffer_and_a_killed_one_does_not():
    address = shared.create((ROOM + 1) * BLOCK)
    memory, command = shared.attach(address), [sys.executable, "-c", HOLDER, address]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, str(ROOM * BLOCK)], **pipes) as holder:
        try:
            id = holder.stdout.readline().strip()
            holder.send_signal(signal.SIGSTOP)
            assert memory.reserve(1) is None
            assert (memory.open(id).data == 7).all()
        finally:
            holder.kill()
    assert memory.buffers_in_use() == 0
    assert memory.reserve(ROOM * BLOCK)
    assert memory.open(id) is None


@given(st.lists(st.tuples(st.sampled_from("+++-?"), st.integers(1, 4 * BLOCK)), max_size=40))
def test_live_buffers_never_overlap_and_no_gap_is_missed(moves):
    memory, held, spans = fresh(), [], {}
    for move, number in moves:
        if move == "+":
            count, taken = -(-number // BLOCK), set(itertools.chain(*spans.values()))
            runs = (range(first, first + count) for first in range(1, ROOM + 2 - count))
            expected = next((run for run in runs if taken.isdisjoint(run)), None)
            held.append(memory.reserve(number))
            if expected is None:
                assert held.pop() is None
            else:
                assert (held[-1].start, len(held[-1])) == (expected[0] * BLOCK, number)
                spans[held[-1].id] = expected
        elif held:
            held[number % len(held)].release()
            if move == "-":
                del spans[held.pop(number % len(held)).id]
        assert memory.buffers_in_use() == len(held)


def test_a_bad_id_opens_nothing(memory):
    id = memory.reserve(2 * BLOCK).id
    token = id.rpartition("_")[2]
    elsewhere = [f"buf_{head}_{token}" for head in (0, 2, ROOM + 1, -1, 10**30, "\u0661")]
    for bad in ["", "buf_1_", f"{id}\n", id[:-1], f"buf_1_{'0' * 32}", *elsewhere]:
        assert memory.open(bad) is None, bad


def test_a_bad_address_attaches_nothing(tmp_path):
    place, name = shared.create(2 * BLOCK).split()
    with (tmp_path / "file").open("w") as file:
        other = f"{os.getpid()}/fd/{file.fileno()} {name}"
        for bad in (None, "", place, f"{place} teleflop-{'0' * 16}", f"0/fd/0 {name}", other):
            assert shared.attach(bad) is None, bad
    assert [shared.create(n) for n in (0, 2 * BLOCK - 1)] == [None, None]
