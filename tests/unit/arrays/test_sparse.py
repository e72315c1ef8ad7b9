"""A user's vectors become a canonical matrix of the service's own, or are refused."""

import json
import struct

import numpy as np
import pytest
from scipy import sparse

from teleflop.arrays import Csr, Layout, index_dtype, to_bytes
from teleflop.arrays import sparse as module
from teleflop.errors import InvalidRequest, UnsupportedDtype


def test_any_order_of_entries_gives_the_canonical_matrix(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 3)
    rng = np.random.default_rng(1)
    for _ in range(200):
        rows, columns, nnz = rng.integers([1, 1, 0], [6, 30, 9]).tolist()
        indptr = np.r_[0, np.sort(rng.integers(nnz + 1, size=rows - 1)), nnz]
        vectors = rng.integers(-2, 3, nnz) * 1.0, rng.integers(columns, size=nnz), indptr
        found = Csr.checked((rows, columns), *vectors)
        (expected := sparse.csr_array(vectors, (rows, columns), copy=True)).sum_duplicates()
        for name in ("data", "indices", "indptr"):
            assert getattr(found, name).tolist() == getattr(expected, name).tolist()
        assert found.indices.dtype == found.indptr.dtype == np.int32


@pytest.mark.parametrize(("columns", "index"), [(2**31 - 2, "i"), (2**31 - 1, "q")])
def test_the_bytes_are_values_indices_and_indptr(columns, index):
    data = struct.pack(f"<f4{index}", 1.5, columns - 1, 0, 0, 1)
    layout = Layout.declared({"dtype": "float32", "shape": [2, columns], "nnz": 1})
    assert (index_dtype(layout.shape, 1), layout.nbytes) == (np.dtype(index), len(data))
    assert Layout.from_description(json.loads(json.dumps(layout.described()))) == layout
    shared = bytearray(b"\0" + data)
    matrix = layout.kind.received(layout, memoryview(shared)[1:])
    shared[:] = b"\xff" * len(shared)  # What was checked is a copy.
    assert (to_bytes(matrix)[0], b"".join(to_bytes(matrix)[1])) == (layout, data)


@pytest.mark.parametrize(
    ("indices", "indptr", "cause"),
    [
        ([0, 3], [0, 0, 2], "Row 1 has the column 3, but the matrix has 3 columns"),
        ([-1, 0], [0, 1, 2], "Row 0 has the column -1"),
        ([0, 1], [1, 1, 2], "must rise from 0 to 2"),
        ([0, 1], [0, 3, 2], "must rise"),
        ([0, 1], [0, 1, 1], "must rise"),
        ([0, 1], [0, 2], "3 offsets in indptr, but there are 2 and 2"),
        ([0], [0, 1, 2], "need 2 indices"),
    ],
)
def test_integers_that_lead_outside_the_matrix_are_refused(indices, indptr, cause):
    with pytest.raises(InvalidRequest, match=cause):
        Csr.checked((2, 3), np.ones(2), np.array(indices), np.array(indptr))


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"dtype": "int64"}, UnsupportedDtype, "not int64"),
        ({"shape": [6]}, InvalidRequest, "two axes"),
        ({"nnz": -1}, InvalidRequest, "nnz must be an integer"),
        ({"nbytes": 40}, InvalidRequest, "take 36 bytes, with indices of int32"),
        ({"order": "F"}, InvalidRequest, "no field of sparse matrices"),
        ({"layout": "csc"}, InvalidRequest, 'layout must be "csr"'),
    ],
)
def test_an_impossible_description_is_refused(fields, error, cause):
    with pytest.raises(error, match=cause):
        Layout.declared({"dtype": "float64", "shape": [2, 3], "nnz": 2, **fields})
