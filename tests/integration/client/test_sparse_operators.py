"""A sparse Array, lazy array or handle computes as SciPy does, or names the way to a dense one."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import teleflop
from teleflop.errors import UnsupportedDtype

# Small integers, so that every sum is exact.
A = sparse.csr_array([[1.0, 0, 2], [0, 0, -3]])
B = sparse.csr_array([[0, 5j, -2], [1, 0, 0]])
X = np.arange(6.0).reshape(3, 2)


@pytest.fixture(params=["array", "lazy", "handle"])
def face(request, client):
    """How a value gets to the service, and how a result comes back."""

    def fetched(x):
        assert isinstance(x, teleflop.Array)
        return x.scipy() if x.layout == "csr" else x.numpy()

    if request.param == "lazy":
        return (p := client.pipeline()).array, p.run
    return client.asarray if request.param == "array" else client.upload, fetched


def expressions(texts):
    return [text.strip() for line in texts.strip().splitlines() for text in line.split(";")]


def assert_same(found, expected, what=""):
    assert sparse.issparse(found) == sparse.issparse(expected), what
    found, expected = (x.toarray() if sparse.issparse(x) else x for x in (found, expected))
    np.testing.assert_array_equal(found, expected, what, strict=True)


def test_the_operators_give_what_scipys_do(face):
    put, get = face
    local = {"a": A, "b": B, "x": X, "f": A.astype("f"), "inf": A * np.inf, "two": np.array(2.0)}
    remote, shared = {k: put(v) for k, v in local.items()}, {"np": np, "X": X, "B": B}
    texts = """
        a @ x; a @ X; a @ X[:, 0]; a @ [1, 2, 3]; x @ a; X @ b; X[1] @ b; x @ B; a @ b.T; a @ B.T
        b.T; a + b; a - b; a - B; 2 * a; a * 1j; np.float64(3) * a; two * a; a / 4; -a; f * 0.5
        2 * inf; a.diagonal(); b.toarray(); (a.T @ a - 2 * (b.T @ b)) @ x
    """
    for text in expressions(texts):
        assert_same(get(eval(text, shared, remote)), eval(text, shared, local), text)


def test_all_else_names_sparse_to_dense(face):
    put, _ = face
    names = {"np": np, "a": put(A), "b": put(B), "x": put(X.T), "X": X.T, "A": A}
    texts = """
        a + 1; 1 - a; a + x; x - a; X + a; x + A; a * b; a * x; x * a; X * a; 1 / a; a / b; a ** 2
        2 ** a; a > 0; x < a; abs(a); a[0]; a[:, 1:]; a @ 2; np.exp(a); np.sum(a); np.dot(a, X.T)
        np.linalg.norm(a); np.concatenate([x, a]); np.where(x > 0, a, 0); a.diagonal(1)
    """
    if not isinstance(names["a"], teleflop.RemoteArray):
        texts += "a.sum(); a.reshape(-1); a.astype('float32'); b.conj(); b.real; a.imag; a == a"
    for text in expressions(texts):
        with pytest.raises(UnsupportedDtype, match="sparse_to_dense"):
            print(text, eval(text, names))


def test_a_sparse_array_is_never_written_to_or_downloaded_dense(client):
    a, x = client.asarray(A), client.asarray(np.zeros((2, 3)))
    for text in ("a[0, 0] = 1", "x[...] = a", "np.add(x, x, out=a)", "a.fill(0)", "np.asarray(a)"):
        with pytest.raises(TypeError, match="sparse_to_dense"):
            exec(text, {"a": a, "x": x, "np": np})
    b = a
    b *= 2
    assert_same(a.scipy(), A)
    assert_same(b.scipy(), 2 * A)


def test_a_sparse_array_is_made_and_kept_as_any_other(client, tmp_path):
    sparse.save_npz(path := tmp_path / "a.npz", A)
    for source in (A, path, client.upload(A), client.asarray(A)):
        a = client.asarray(source)
        assert repr(a) == "Array(layout=csr, shape=(2, 3), dtype=float64)"
    assert ((a - a).nnz, a.nnz, a.nbytes) == (0, 3, 3 * 12 + 3 * 4)
    assert_same(client.asarray(A, "float32").scipy(), A.astype("f"))
    assert_same((a + a).persist().scipy(), 2 * A)
    assert_same(pickle.loads(pickle.dumps(a)), A)
    assert_same(client.sparse_add(a=a + a, b=A), 3 * A)


def test_a_loop_reads_a_sparse_matrix_as_it_was_when_given(client):
    p, shift = client.pipeline(), sparse.eye_array(5, k=1, format="csr")
    a = p.array(shift)
    shift.data[:] = 7
    with p.repeat(3, x=np.arange(5.0)) as loop:
        loop.x = (2 * a) @ loop.x
    assert p.run(loop.x).tolist() == [24, 32, 0, 0, 0]


def test_a_handle_or_an_array_joins_a_lazy_array_on_its_right(client):
    for a in (client.upload(A), client.asarray(A)):
        p = client.pipeline()
        assert_same(p.run(a @ p.array(X)), A @ X)
        assert_same(p.run(a - p.array(B)), A - B)


@pytest.mark.parametrize("rows", [3, 30_000, 500_000], ids=["in Redis", "in the body", "in parts"])
def test_an_op_takes_and_gives_scipys_matrices(client, rows):
    matrix = sparse.diags_array(np.arange(1.0, rows), offsets=1)
    for found in (
        client.sparse_transpose(a=matrix),
        client.submit("sparse_transpose", a=matrix).wait().outputs["result"].scipy(),
    ):
        assert type(found) is sparse.csr_array
        assert (found != matrix.T).nnz == 0
        found.data *= 2  # It is the caller's own.
