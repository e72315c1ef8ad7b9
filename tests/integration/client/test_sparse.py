"""SciPy's matrices go to the service and come back."""

import pickle
import re

import numpy as np
import pytest
from scipy import sparse

from support.commands import in_process
from teleflop.errors import InvalidRequest, UnsupportedDtype

FORMATS = ("csr", "csc", "coo", "bsr", "dia", "lil", "dok")
DENSE = np.array([[0, 2, 0, 1], [0, 0, 0, 0], [3, 0, 0, 4]])


def poisson(side):
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line))


def assert_holds(found, expected):
    assert type(found) is sparse.csr_array
    assert found.has_canonical_format
    np.testing.assert_array_equal(found.toarray(), expected, strict=True)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_stored_and_left_unchanged(client, format, kind):
    for dtype, stored in [("?", "d"), ("b", "d"), ("Q", "d"), ("f", "f"), ("F", "F"), ("D", "D")]:
        matrix = getattr(sparse, f"{format}_{kind}")(DENSE.astype(dtype))
        before = pickle.dumps(matrix)
        handle = client.upload(matrix)
        assert pickle.dumps(matrix) == before
        assert (handle.layout, handle.shape) == ("csr", (3, 4))
        assert_holds(handle.scipy(), DENSE.astype(dtype).astype(stored))


@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_duplicates_add_and_the_callers_stay(client, dtype):
    values = np.array([100, 1, 100, 0], dtype)
    for matrix in (
        sparse.coo_array((values, ([0, 0, 0, 1], [1, 0, 1, 1]))),
        sparse.csr_array((values, [1, 0, 1, 1], [0, 3, 4])),
        sparse.csc_array((values[[1, 0, 3, 2]], [0, 0, 1, 0], [0, 1, 4])),
    ):
        before = pickle.dumps(matrix)
        handle = client.upload(matrix)
        assert (handle.nnz, pickle.dumps(matrix)) == (3, before)
        assert_holds(handle.scipy(), np.array([[1.0, 200], [0, 0]]))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 2), (2, 2**40)])
def test_a_matrix_may_have_no_entries(client, shape):
    found = client.upload(sparse.csr_array(shape)).scipy()
    assert (found.shape, found.nnz) == (shape, 0)


def test_a_large_matrix_moves_in_parts(client):
    matrix = poisson(300)
    handle = client.upload(matrix)
    assert repr(handle).endswith("float64 [90000, 90000], csr with 448,800 entries>")
    assert (handle.scipy() != matrix).nnz == 0


def test_what_is_no_sound_matrix_is_refused(client):
    (shifted := sparse.eye_array(2, format="coo")).row += 10**9
    for matrix, cause in [
        (shifted, "Entry 0 has the row 1000000000"),
        (sparse.csr_array(([1.0], [7], [0, 0, 1]), (2, 3)), "Row 1 has the column 7"),
        (sparse.csc_array(([1.0], [10**9], [0, 0, 1]), (3, 2)), "Column 1 has the row 1000000000"),
        (sparse.coo_array(np.ones(3)), r"two axes.*toarray"),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            client.upload(matrix)


def test_a_dtype_that_is_asked_for_is_given_or_refused(client):
    for put in (client.asarray, client.pipeline().array):
        assert put(sparse.eye_array(2), "complex64").dtype == "complex64"
        for dtype in ("int32", "bool", "float16", "bigint"):
            with pytest.raises(UnsupportedDtype, match=f"complex128, not {dtype}"):
                put(sparse.eye_array(2), dtype)


def test_a_matrix_in_the_wrong_field_is_refused_for_that(client):
    with pytest.raises(InvalidRequest, match=r"no field 'A'\. Did you mean 'a'"):
        client.cg(A=sparse.eye_array(2), b=[1, 2])
    with pytest.raises(InvalidRequest, match="given for an option") as caught:
        client.cg(a=np.eye(2), b=[1, 2], preconditioner=sparse.eye_array(2))
    assert caught.value.field == "preconditioner"


def test_a_dense_solver_names_the_sparse_one(client):
    with pytest.raises(UnsupportedDtype, match=r"Use cg or gmres, or convert .* sparse_to_dense"):
        client.solve(a=sparse.eye_array(2), b=[1, 2])


def test_a_handle_says_how_it_is_downloaded(client):
    matrix, dense = client.upload(sparse.eye_array(2)), client.upload(np.eye(2))
    assert (dense.layout, dense.nnz) == ("dense", None)
    with pytest.raises(UnsupportedDtype, match=r"scipy\(\).*sparse_to_dense"):
        matrix.numpy()
    with pytest.raises(UnsupportedDtype, match=r"numpy\(\)"):
        dense.scipy()


def test_an_op_for_dense_operands_names_the_way_out(client):
    matrix = sparse.eye_array(2)
    for operand in (matrix, client.upload(matrix)):
        for run in (client.gemm, client.pipeline().gemm, lambda **k: client.submit("gemm", **k)):
            with pytest.raises(UnsupportedDtype, match=r"b is a sparse.*to_dense") as caught:
                run(a=np.eye(2), b=operand)
            assert caught.value.field == "b"


def test_the_commands_list_print_and_save_a_sparse_matrix(service, tmp_path, monkeypatch):
    monkeypatch.setenv("TELEFLOP_URL", service.url)
    monkeypatch.chdir(tmp_path)
    text = "%%MatrixMarket matrix coordinate real general\n255 1000000000 1\n2 3 4.5\n"
    (tmp_path / "a.mtx").write_text(text)
    assert "sparse=true" in in_process("arrays", "upload", "a.mtx").err
    ref = in_process("arrays", "upload", "a.mtx", "sparse=true").out.strip()
    assert re.search(rf"{ref} .* csr +1\.0 KiB", in_process("arrays").out)
    shown = in_process("arrays", "show", ref).out
    assert re.search(r"^nnz +1$", shown, re.MULTILINE)
    assert shown.endswith(text)
    assert in_process("arrays", "download", ref, "-o", "b.npz").code == 0
    assert sparse.load_npz("b.npz")[1, 2] == 4.5
    assert "sparse_to_dense" in in_process("arrays", "download", ref, "-o", "b.csv").err
