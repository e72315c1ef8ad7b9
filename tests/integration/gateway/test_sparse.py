"""Sparse matrices over HTTP: in files, in calls and as operands."""

import io

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from support import problem
from support.calls import LENGTH, framed, job_of, outputs_of, post
from support.files import in_parts, written

A = sparse.csr_array([[1.5, 0, 2], [0, 0, -3]])
ROWS = pytest.mark.parametrize("rows", [4, 100_000])


def raw(matrix):
    """Its description and its bytes, as docs/http.md gives them."""
    vectors = matrix.data, np.int32(matrix.indices), np.int32(matrix.indptr)
    fields = {"dtype": matrix.dtype.name, "shape": matrix.shape, "nnz": len(matrix.data)}
    return fields, b"".join(each.tobytes() for each in vectors)


def query_for(fields):
    return "format=csr&dtype={dtype}&shape={shape[0]},{shape[1]}&nnz={nnz}".format(**fields)


def two_in_each(rows, last=(0, 2)):
    """`last` has the columns of the last row."""
    indices = np.r_[np.tile([0, 2], rows - 1), last]
    return sparse.csr_array((np.arange(2.0 * rows), indices, 2 * np.arange(rows + 1)), (rows, 3))


def uploads(api, fields, data):
    query = query_for(fields)
    return api.request("POST", f"/v1/arrays?{query}", data), in_parts(api, data, query)


def test_a_file_goes_up_and_comes_down_sparse(api):
    stored = api.request("POST", "/v1/arrays?sparse=true", written(scipy.io.mmwrite, A)).json()
    assert (stored["layout"], stored["nnz"], stored["shape"]) == ("csr", 3, [2, 3])
    assert (sparse.load_npz(io.BytesIO(api.download(stored, ""))) != A).nnz == 0
    assert (scipy.io.mmread(io.BytesIO(api.download(stored, "format=mtx"))) != A).nnz == 0
    assert api.download(stored, "format=csr") == raw(A)[1]
    for format in ("npy", "raw", "json", "csv", "words", "png"):
        reply = api.request("GET", f"/v1/arrays/{stored['ref']}/data?format={format}")
        assert (reply.status, "sparse_to_dense" in problem(reply)["detail"]) == (422, True)


def test_an_array_from_a_reply_is_an_operand(api):
    stored = api.upload(written(sparse.save_npz, A))
    transposed = api.result("sparse_transpose", {"a": stored})
    assert (transposed["layout"], transposed["nnz"], "data" in transposed) == ("csr", 3, False)
    dense = api.result("sparse_to_dense", {"a": transposed})
    assert (dense["layout"], "nnz" in dense) == ("dense", False)
    assert api.result("transpose", {"x": dense})["data"] == [1.5, 0, 2, 0, 0, -3]
    steps = [{"id": "t", "sparse_transpose": {"a": stored}}]
    planned = api.request("POST", "/v1/plans", {"steps": steps}).json()["outputs"]["result"]
    assert planned == {"dtype": "float64", "shape": [3, 2], "layout": "csr", "nnz": 3}
    for x in (stored, {"layout": "csr", "shape": [1, 1], "data": [1]}):
        found = problem(api.request("POST", "/v1/ops/copy", {"x": x}))
        assert (found["field"], "sparse_" in found["detail"]) == ("x", True)


@ROWS
@pytest.mark.parametrize("last", [(0, 2), (2, 0), (1, 1)], ids=["sorted", "unsorted", "repeated"])
def test_raw_vectors_are_made_canonical_whichever_way_they_come(api, rows, last):
    sent = raw(matrix := two_in_each(rows, last))
    matrix.sum_duplicates()
    for reply in uploads(api, *sent):
        assert api.download(reply.json(), "format=csr") == raw(matrix)[1]
    reply = post(api, framed({"op": "sparse_matmul"}, a=sent, b=np.array([1.0, 10, 100])))
    assert np.array_equal(outputs_of(reply)["result"], matrix @ [1, 10, 100])


@ROWS
@pytest.mark.parametrize(
    ("last", "end", "cause"),
    [((0, 3), 0, "has the column 3"), ((-1, 0), 0, "the column -1"), ((0, 2), 9, "must rise")],
)
def test_damaged_vectors_are_refused_whichever_way_they_come(api, rows, last, end, cause):
    (matrix := two_in_each(rows, last)).indptr[-1] += end
    for reply in uploads(api, *raw(matrix)):
        assert (reply.status, cause in problem(reply)["detail"]) == (422, True)
    reply = post(api, framed({"op": "sparse_diagonal"}, a=raw(matrix)))
    error = job_of(reply)["error"] if reply.status == 200 else problem(reply)
    assert (error["code"], error["field"], cause in error["detail"]) == (
        "invalid_request",
        "a",
        True,
    )


@pytest.mark.parametrize(
    ("change", "status"),
    [({"nnz": 2}, 422), ({"dtype": "int64"}, 422), ({"shape": (10**12, 3)}, (413, 422))],
    ids=str,
)
def test_a_description_that_belies_the_bytes_is_refused(api, change, status):
    fields, data = raw(A)[0] | change, raw(A)[1]
    call = post(api, framed({"op": "sparse_diagonal"}, a=(fields, data)))
    assert all(reply.status in np.ravel(status) for reply in (*uploads(api, fields, data), call))


def test_a_call_gives_a_sparse_output_as_it_takes_an_input(api):
    reply = post(api, framed({"op": "sparse_transpose"}, a=raw(A)))
    output = job_of(reply)["outputs"]["result"]
    assert (output["layout"], output["nnz"], output["shape"]) == ("csr", 3, [3, 2])
    assert reply.data[int(reply.headers[LENGTH]) :] == raw(A.T.tocsr())[1]
    refused = problem(post(api, framed({"op": "copy"}, x=raw(A))))
    assert (refused["field"], "sparse_to_dense" in refused["detail"]) == ("x", True)
