"""Sparse files are read as SciPy reads them, without ever being dense, or are refused."""

import gzip
import io
import random

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from support import outside_data
from support.files import mutated, read, refusal, survives, variable, version_7_3, written
from teleflop.arrays import Csr, Order, to_bytes
from teleflop.errors import InvalidRequest
from teleflop.formats import csr, text, writing
from teleflop.formats.options import Format

A = np.array([[1.5, 0, -2, 0], [0, 0, 4, 0]])
SIDE = 200_000  # Dense, that is 320 GB.
CORNERS = sparse.csc_array(([1.0, 2.0], ([0, SIDE - 1], [SIDE - 1, 0])))


def mtx(kind, lines):
    return f"%%MatrixMarket matrix coordinate {kind}\n{lines}".replace(";", "\n")


def mat(matrix, **options):
    return written(scipy.io.savemat, {"A": matrix}, **options)


def hdf5(matrix, kind="double", rows=None):
    def fill(root):
        group = variable(root.create_group("A"), kind, MATLAB_sparse=rows or matrix.shape[0])
        group["jc"] = np.uint64(matrix.indptr)
        if matrix.nnz:
            group.update(data=matrix.data, ir=np.uint64(matrix.indices))

    return version_7_3(fill)


def npz(format="csr", shape=(2, 3), data=(1.0,), **members):
    return written(np.savez, format=format, shape=shape, data=data, **members)


def matrix_in(file, query="sparse=true"):
    found, _ = read(file, query)
    matrix = sparse.csr_array((found.data, found.indices, found.indptr), found.shape)
    assert matrix.has_canonical_format
    return matrix


def assert_holds(file, expected, query="sparse=true"):
    np.testing.assert_array_equal(matrix_in(file, query).toarray(), expected, strict=True)


def test_published_matrix_market_files_read_as_scipy_reads_them():
    paths = list(outside_data("mtx").glob("*.mtx"))
    assert len(paths) > 30
    for path in paths:
        data = path.read_bytes()
        expected = scipy.io.mmread(io.BytesIO(data.replace(b"\r", b"\n")), spmatrix=False)
        for file in (data, gzip.compress(data)):
            assert_holds(file, sparse.csr_array(expected).toarray() * 1.0)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (mtx("real general", "1 2 3;1 2 1;1 1 5;1 2 2"), [[5.0, 3]]),
        (mtx("integer general", f"1 1 2;1 1 {2**62};1 1 {2**62}"), [[2.0**63]]),
        (mtx("real symmetric", "3 3 3;1 1 1;1 2 2;3 1 3"), [[1.0, 2, 3], [2, 0, 0], [3, 0, 0]]),
        (mtx("integer skew-symmetric", "2 2 1;2 1 7"), [[0.0, -7], [7, 0]]),
        (mtx("complex hermitian", "2 2 2;2 1 1 2;2 2 3 0"), [[0, 1 - 2j], [1 + 2j, 3]]),
        (mtx("pattern symmetric", "2 2 2;2 1;2 2"), [[0.0, 1], [1, 1]]),
        (mtx("real symmetric", "1 1 0"), [[0.0]]),
        ("%%MatrixMarket vector coordinate real general\n2 1\n2 5", [[0.0], [5]]),
        (mat(sparse.csc_array(A * 1j), do_compression=True), A * 1j),
        (mat(sparse.csc_array(A), format="4"), A),
        (mat(sparse.csc_array(A > 0)), (A > 0) * 1.0),
        (mat(np.float32(A)), np.float32(A)),
        (hdf5(sparse.csc_array(A)), A),
        (hdf5(sparse.csc_array(np.uint8(A > 0)), "logical"), (A > 0) * 1.0),
        (hdf5(sparse.csc_array((2, 3))), np.zeros((2, 3))),
        (npz(data=[1, 2, 3], indices=[2, 0, 2], indptr=[0, 3, 3]), [[2.0, 0, 4], [0, 0, 0]]),
        (npz("coo", coords=[[1], [2]]), [[0.0, 0, 0], [0, 0, 1]]),
        (npz("dia", data=[[1.0] * 3] * 3, offsets=[2**32, 1, 5]), np.eye(2, 3, 1)),
        (npz("dia", data=[[1.0] * 3], offsets=np.uint64([2**64 - 1])), np.zeros((2, 3))),
    ],
    ids=lambda _: "",
)
def test_a_file_holds_what_it_spells(file, expected):
    assert_holds(file, np.array(expected))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
def test_scipys_npz_is_sparse_by_itself_and_survives_damage(format):
    file = written(sparse.save_npz, sparse.csr_array(np.float32(A)).asformat(format))
    assert_holds(file, np.float32(A), "")
    chance = random.Random(format)
    for _ in range(20):
        survives(mutated(file, chance))


@pytest.mark.parametrize(
    "write",
    [
        lambda: written(scipy.io.mmwrite, CORNERS),
        lambda: mat(CORNERS),
        lambda: mat(CORNERS > 0),
        lambda: hdf5(CORNERS),
    ],
)
def test_a_matrix_too_large_to_be_dense_names_the_option(write):
    error = refusal(file := write())
    assert (error.code, "sparse=true" in error.detail) == ("too_large", True)
    assert np.array_equal(matrix_in(file).nonzero(), [[0, SIDE - 1], [SIDE - 1, 0]])


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (mtx("real general", "2 2 1;3 1 1"), "Line 3 is '3 1 1': Row index out of bounds"),
        (mtx("real general", f"2 2 1;1 {2**32 + 1} 1"), "Line 3"),
        (mtx("real symmetric", "2 2 2;2 1 1;1 2 1"), "one triangle"),
        (mtx("real general", f"{10**12} 1 1;1 1 1"), "TELEFLOP_MAX_EXPANDED_BYTES"),
        (mtx("real general", f"{10**12} {10**12} 1;1 1 1"), "TELEFLOP_MAX_ELEMENTS"),
        (mtx("real general", f"9 9 {10**12};1 1 1"), "TELEFLOP_MAX_EXPANDED_BYTES"),
        (mat(np.ones((2, 2, 2))), "two axes"),
        (hdf5(sparse.csc_array(A), rows=1), "Column 2 has the row 1, but the matrix has 1 rows"),
        (hdf5(sparse.csc_array(A), rows=10**12), "TELEFLOP_MAX_EXPANDED_BYTES"),
        (npz(indices=[3], indptr=[0, 0, 1]), "Row 1 has the column 3"),
        (npz(indices=[2**32], indptr=[0, 0, 1]), "Row 1 has the column 4294967296"),
        (npz(indices=[0.5], indptr=[0, 0, 1]), "indices of float64"),
        (npz("csc", indices=[-1], indptr=[0, 0, 1, 1]), "Column 1 has the row -1"),
        (npz("csc", indices=[0], indptr=[0, 10**9, 0, 0]), "indptr must rise"),
        (npz("bsr", data=np.ones((1, 2, 3)), indices=[1], indptr=[0, 1]), "has the column 1"),
        (npz("coo", row=[2], col=[0]), "index 2 exceeds"),
        (npz("coo", (10**12, 1), row=[0], col=[0]), "TELEFLOP_MAX_EXPANDED_BYTES"),
        (npz("coo", (3,), coords=[[0]]), "two axes"),
        (npz("lil", rows=[0]), "the format 'lil'"),
        (npz(indices=[0]), "indptr"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_is_damaged_or_past_a_limit_is_refused(file, words):
    assert words in refusal(file, "sparse=true").detail


def test_options_apply_to_a_sparse_matrix_or_are_refused():
    file = written(scipy.io.mmwrite, sparse.coo_array(A))
    assert_holds(file, np.float32(A), "sparse=true&dtype=float32")
    assert refusal(file, "sparse=true&dtype=int64").field == "dtype"
    assert refusal(file, "sparse=true&squeeze=true").field == "squeeze"
    assert refusal("1,2", "sparse=true").field == "sparse"
    assert refusal(npz("coo", row=[0], col=[0]), "sparse=false").field == "sparse"


def test_matrix_market_reads_the_same_wherever_its_pieces_end(monkeypatch):
    lines = "% a comment;" * 9 + "3 3 4;;1 1 1;% so;2 1 2;3 3 3;2 1 4;"
    file = mtx("real symmetric", lines).replace("\n", "\r\n")
    for size in range(1, 60, 3):
        monkeypatch.setattr(text, "_PIECE", size)
        assert_holds(file, np.array([[1.0, 6, 0], [6, 0, 0], [0, 0, 3]]))
        assert read(file)[1] == ["Entries that repeat a place, and were added to it: 1"]
        for wrong in ("3 4 3", "3 3 x"):
            assert f"Line 16 is '{wrong}'" in refusal(file.replace("3 3 3", wrong)).detail


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("values", [A / 3, A[:0], A * 0], ids=["some", "no rows", "no entries"])
def test_scipy_reads_what_is_written(values, dtype, monkeypatch):
    monkeypatch.setattr(writing, "_BLOCK_ELEMENTS", 2)
    matrix = sparse.csr_array(values.astype(dtype))
    for format, load in [(Format.NPZ, sparse.load_npz), (Format.MTX, scipy.io.mmread)]:
        file = b"".join(writing.convert(Csr.of(matrix), format, Order.C))
        np.testing.assert_array_equal(load(io.BytesIO(file)).toarray(), matrix.toarray())
        np.testing.assert_array_equal(matrix_in(file).toarray(), matrix.toarray())


def test_raw_vectors_are_kept_as_they_are_only_if_they_are_canonical(monkeypatch):
    monkeypatch.setattr(csr, "_BLOCK", 2)
    rng, verdicts = np.random.default_rng(1), []
    for _ in range(300):
        matrix = Csr.of(sparse.csr_array(rng.random((rng.integers(1, 6), 4)) < 0.6))
        if len(vector := (matrix.indices, matrix.indptr)[rng.integers(2)]):
            vector[rng.integers(len(vector))] += rng.integers(-2, 3)
        try:
            expected = Csr.checked(**vars(matrix)).data is matrix.data
        except InvalidRequest:
            expected = False
        vectors = vars(matrix)
        found = csr.is_canonical(to_bytes(matrix)[0], lambda k, i, j, of=vectors: of[k][i:j])
        assert found == expected
        verdicts.append(found)
    assert 50 < sum(verdicts) < 250


@pytest.mark.parametrize("writer", [mat, hdf5, lambda a: written(sparse.save_npz, a)])
def test_columns_that_are_sorted_into_bands_give_the_same_rows(writer, monkeypatch):
    monkeypatch.setattr("teleflop.formats.sparse._BAND_ROWS", 4)
    monkeypatch.setattr("teleflop.formats.sparse._is_scattered", lambda _: True)
    rng = np.random.default_rng(1)
    for height in (3, 5, 8, 9, 30):
        rows = rng.choice(rng.integers(height, size=5), 40)  # unsorted, repeated, with empty bands
        matrix = sparse.csc_array((rng.integers(1, 9, 40) * 1.0, rows, [0, 7, 7, 40]), (height, 3))
        assert_holds(writer(matrix.copy()), matrix.toarray())
    matrix.indices[-1] = 30
    assert "Column 2 has the row 30" in refusal(writer(matrix), "sparse=true").detail
