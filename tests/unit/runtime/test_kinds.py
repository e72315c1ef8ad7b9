"""Every kind of value goes through bytes, files, the storage and a device unchanged."""

import numpy as np
import pytest
from scipy import sparse

from teleflop.arrays import (
    BIG_INTEGERS,
    DENSE,
    KINDS,
    SPARSE,
    BigInts,
    Csr,
    Order,
    from_bytes,
    to_bytes,
)
from teleflop.formats import writing
from teleflop.formats.options import Format
from teleflop.gateway.pictures.elements import READERS
from teleflop.storage.folder import Folder
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.kinds import ON_DEVICE
from teleflop_worker.runtime.transfer import Transfer

EXAMPLES = {
    DENSE: [np.array(2.5), np.empty((0, 3), np.int8), np.arange(4e5).reshape(500, -1, order="F")],
    BIG_INTEGERS: [BigInts.of([], (0,)), BigInts.of([0, -(3**50), 2**10**6], (3,))],
    SPARSE: [Csr.of(sparse.csr_array((0, 3))), Csr.of(sparse.eye_array(10**5, dtype="F", k=1))],
}


def content(array):
    layout, pieces = to_bytes(array)
    return layout, b"".join(pieces)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_value_is_its_buffers_in_order(kind):
    assert kind in READERS
    for array in EXAMPLES[kind]:
        layout, pieces = to_bytes(array)
        data = b"".join(pieces)
        assert layout.kind is kind
        assert [data[at] for at in layout.buffers.values()] == list(map(bytes, pieces))
        assert len(data) <= layout.spec.nbytes
        assert content(from_bytes(layout, data)) == (layout, data)
        writing.check_writable(layout, writing.DEFAULT_FORMATS[kind])
        format, start = (Format.NPZ, b"PK") if kind is SPARSE else (Format.JSON, b'{"dtype"')
        assert b"".join(writing.convert(array, format, Order.C)).startswith(start)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_value_survives_the_device_and_the_storage(kind, backend, tmp_path):
    context, on_device = Context(backend), ON_DEVICE[kind]
    transfer = Transfer(backend, Folder(tmp_path))
    for index, array in enumerate(EXAMPLES[kind]):
        value = on_device.upload(context, array)
        stored = on_device.store(context, transfer, value, f"arr_{index}", lambda ref: None)
        assert content(transfer.blobs.get(stored)) == content(array)
    assert stored.parts
    assert content(
        on_device.download(context, on_device.load(context, transfer, stored))
    ) == content(array)
