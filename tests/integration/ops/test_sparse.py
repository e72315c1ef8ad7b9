"""What the catalogue's cases leave out: limits, extreme values, loops and incomplete factors."""

import io

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from cases import sample
from cases.sparse import canonical, scattered
from support import outside_data
from support.interpreter import calc, loop, step
from support.local import LIMITS, bits, run_locally, run_steps
from support.recorder import CpuRecorder
from teleflop.arrays import SPARSE_DTYPES, Csr, DType, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch, TooLarge, UnsupportedDtype
from teleflop.graph import Pipeline, make_plan
from teleflop.settings import Limits
from teleflop_worker.backends.csr import BadPivot, DeviceCsr
from teleflop_worker.backends.entries import in_pieces, multiplied
from teleflop_worker.ops import sparse as sparse_ops
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.kinds import upload

DTYPES = [dtype.value for dtype in SPARSE_DTYPES]


@pytest.fixture
def run(backend):
    return lambda name, **fields: run_locally(backend, f"sparse_{name}", fields)["result"]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def poisson(side, dtype=float):
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.kronsum(line, line, "csr").astype(dtype)


def skewed(rng, n, dtype):
    """A few rows and columns have most of the entries."""
    rows, columns = (n * rng.random((2, 8 * n)) ** 4).astype(int)
    return sparse.coo_array((sample(rng, 8 * n, dtype), (rows, columns)), (n, n))


def on_device(backend, a):
    return upload(Context(backend), Csr.of(a))


def test_published_matrices_agree_with_scipy(run, rng):
    paths = [path for path in outside_data("mtx").iterdir() if b"coordinate" in path.read_bytes()]
    assert len(paths) > 20
    for path in paths:
        lines = filter(None, map(str.strip, path.read_text().splitlines()))  # as SciPy needs them
        a = sparse.coo_array(scipy.io.mmread(io.StringIO("\n".join(lines) + "\n"))) * 1.0
        dense, x = a.toarray(), sample(rng, a.shape[0], a.dtype)
        coo = {"rows": a.row, "columns": a.col, "values": a.data, "shape": a.shape}
        for actual, expected in [
            (run("to_dense", a=a), dense),
            (run("diagonal", a=a), dense.diagonal()),
            (run("transpose", a=a).toarray(), dense.T),
            (run("from_coo", **coo).toarray(), dense),
            (run("add", a=a, b=a, beta=2).toarray(), 3 * dense),
            (run("matmul", a=a, b=x, trans="conjugate"), dense.conj().T @ x),
            (run("matmul", a=a, b=a, trans="transpose").toarray(), (a.T @ a).toarray()),
        ]:
            assert abs(actual - expected).max() <= 1e-14 * abs(expected).max(), path.name


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_run_gives_the_same_bits(run, rng, device, dtype):
    n = 20_000 if device == "cuda" else 300
    a, b = skewed(rng, n, dtype), scattered(rng, (n, n), 4 * n, dtype)
    coo = {"rows": a.row % 50, "columns": a.col % 50, "values": a.data, "shape": a.shape}
    others = {"sparse": b, "vector": sample(rng, n, dtype)}
    others |= {order: sample(rng, (n, 9), dtype, order) for order in "CF"}
    calls = {
        (kind, trans): ("matmul", {"a": a, "b": x, "trans": trans})
        for kind, x in others.items()
        for trans in ("none", "conjugate")
    }
    for which, (name, fields) in (calls | {"coo": ("from_coo", coo)}).items():
        first = bits(run(name, **fields))
        assert all(bits(run(name, **fields)) == first for _ in range(2)), which


@pytest.mark.parametrize("dtype", DTYPES)
def test_incomplete_factors_give_the_same_bits_on_every_run(backend, rng, device, dtype):
    n = 5000 if device == "cuda" else 100
    a = (skewed(rng, n, dtype) + n * sparse.eye_array(n)).astype(dtype)
    x, answers = backend.upload(sample(rng, n, dtype)), set()
    for _ in range(3):
        apply = backend.sparse.ilu0(on_device(backend, a))
        answers |= {bits(backend.download(apply(x))) for _ in range(2)}
    assert len(answers) == 1


LENGTHS = [0, 63, 64, 0, 0, 1, 126, 63**2, 63**2 + 1, 5, 0]
"""Of rows, at the edges of their pieces."""


def ragged(rng, lengths, width, dtype):
    """Its sums are exact."""
    columns = np.concatenate([np.sort(rng.permutation(width)[:length]) for length in lengths])
    values = whole_numbers(rng, len(columns), dtype)
    return sparse.csr_array((values, columns, np.cumsum([0, *lengths])), (len(lengths), width))


def whole_numbers(rng, shape, dtype):
    return (4 * sample(rng, shape, dtype)).round()


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_of_any_length_meet_any_number_of_columns(run, rng, device, dtype):
    short = [3, 0, 70] * (3000 if device == "cuda" else 5)  # With so many, columns take turns.
    a = ragged(rng, LENGTHS + short, 4000, dtype)
    for shape in (4000,), (4000, 1), (4000, 3), (4000, 65):
        for order in "CF":
            x = np.asarray(whole_numbers(rng, shape, dtype), order=order)
            np.testing.assert_array_equal(run("matmul", a=a, b=x), a @ x, f"{shape} {order}")


@pytest.mark.parametrize(("longest", "levels"), [(2, 12), (63, 3), (63**2 + 1, 1)])
def test_pieces_are_short_and_add_up_to_their_rows(backend, rng, longest, levels):
    a = ragged(rng, LENGTHS, 4000, float)
    sums, offsets = a.data, list(in_pieces(backend, backend.upload(a.indptr), longest))
    for indptr in map(backend.download, offsets):
        assert (indptr.dtype, indptr[-1]) == (a.indptr.dtype, len(sums))
        assert np.diff(indptr).max() <= longest
        sums = np.diff(np.r_[0, sums.cumsum()][indptr])
    assert (sums.tolist(), len(offsets)) == (a.sum(axis=1).tolist(), levels)


@pytest.mark.parametrize("lengths", [[0, 1, 7, 30] * 50, [0] * 199 + [1], [1] * 200])
def test_a_product_by_sorting_its_terms_is_scipys(backend, rng, lengths):
    a, b = ragged(rng, [0, 199, 3, 0, 150, 0], 199, "D"), ragged(rng, lengths, 30, "D")
    a.resize(6, 200)
    made = multiplied(backend, on_device(backend, a), on_device(backend, b))
    vectors = tuple(map(backend.download, (made.data, made.indices, made.indptr)))
    actual = sparse.csr_array(vectors, made.shape)
    assert actual.has_canonical_format
    np.testing.assert_array_equal(actual.toarray(), (a @ b).toarray())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [3, 200])
def test_subnormals_survive(run, dtype, width):
    tiny = np.finfo(dtype).smallest_subnormal
    dense = np.full((2, width), tiny, dtype)
    a, ones = sparse.csr_array(dense), np.ones((width, 2), dtype)
    assert (run("matmul", a=a, b=ones[:, 0]) == width * tiny).all()
    assert (run("matmul", a=a, b=ones) == width * tiny).all()
    assert (run("matmul", a=a, b=ones[0], trans="conjugate") == 2 * tiny).all()
    assert (run("matmul", a=a, b=sparse.csr_array(ones)).toarray() == width * tiny).all()
    assert (run("add", a=a, b=dense, beta=2).toarray() == 3 * tiny).all()
    assert (run("to_dense", a=a) == tiny).all()


@pytest.mark.parametrize("width", [4, 200, 5000])
def test_infinity_and_nan_meet_only_stored_entries(run, width):
    dense = np.ones((4, width))
    dense[:, :4] = [[0, 0, 1, 1], [2, 0, 0, 0], [7, 0, 0, 1], [0, 1, np.inf, 0]]
    a, x = sparse.csr_array(dense), np.r_[np.inf, np.nan, np.ones(width - 2)]
    a.data[a.data == 7] = 0
    for b in (x, np.c_[x, -x], np.array([x, -x]).T):
        np.testing.assert_array_equal(run("matmul", a=a, b=b), a @ b)
    b = sparse.csr_array(np.c_[x, -x])
    np.testing.assert_array_equal(run("matmul", a=a, b=b).toarray(), (a @ b).toarray())
    np.testing.assert_array_equal(run("add", a=a, b=a, beta=-1).toarray(), (a - a).toarray())


def test_columns_past_32_bits_do_not_wrap(run):
    coo = {"rows": [1, 0, 1], "columns": [2**40, 0, 2**32 + 1], "values": [5.0, 6.0, 7.0]}
    a = run("from_coo", **coo, shape=[2, 2**41])
    assert (a.indices.tolist(), a.data.tolist()) == ([0, 2**32 + 1, 2**40], [6, 7, 5])
    assert bits(run("add", a=a, b=a)) == bits(2 * a)
    assert run("diagonal", a=a).tolist() == [6, 0]
    with pytest.raises(TooLarge, match="limited to 2147483646 rows"):
        run("matmul", a=sparse.eye_array(2), b=a)


@pytest.mark.parametrize("make", [poisson, lambda n: skewed(np.random.default_rng(0), n**2, "d")])
def test_products_take_64_bit_indices(backend, rng, make):
    a = make(20).tocsr()
    vectors = a.data, a.indices.astype(np.int64), a.indptr.astype(np.int64)
    held = upload(Context(backend), Csr(a.shape, *vectors))
    for x in (sample(rng, 400, float), *(sample(rng, (400, 3), float, order) for order in "CF")):
        y = backend.download(backend.sparse.product(held, backend.upload(x)))
        np.testing.assert_allclose(y, a @ x, atol=1e-12)


@pytest.mark.gpu
@pytest.mark.parametrize("width", [32, 4096])
def test_a_product_of_more_than_2_to_the_31_entries_is_right(backend, width):
    """Row i is full of i % 5. It takes 27 GB."""
    xp, rows = backend.xp, 2**31 // width + 3
    data, indices = xp.empty((rows, width), np.float32), xp.empty((rows, width), np.int64)
    data[...], indices[...] = (xp.arange(rows) % 5)[:, None], xp.arange(width)
    a = DeviceCsr((rows, width), data.ravel(), indices.ravel(), xp.arange(rows + 1) * width)
    for shape in [(width,), (width, 2)]:
        y = backend.sparse.product(a, xp.ones(shape, np.float32))
        xp.testing.assert_array_equal(y.reshape(rows, -1)[:, -1], xp.arange(rows) % 5 * width)


@pytest.mark.parametrize("terms", [1, 40, 700])
def test_a_product_in_blocks_of_rows_is_the_whole(run, rng, monkeypatch, terms):
    monkeypatch.setattr(sparse_ops, "TERMS_AT_ONCE", terms)
    a, b = scattered(rng, (30, 40), 90, float), skewed(rng, 40, float)
    actual, expected = run("matmul", a=a, b=b), canonical(a @ b)
    np.testing.assert_array_equal(actual.tocoo().coords, expected.tocoo().coords)
    np.testing.assert_allclose(actual.data, expected.data, atol=1e-13)


def test_the_square_of_a_large_matrix_is_planned_at_about_its_size():
    a = Spec(DType.FLOAT64, (2**20, 2**20), nnz=5 * 2**20)
    steps = [
        step("b", "sparse_matmul", a="arr_a", b="arr_a"),
        step("c", "sparse_matmul", a="b", b="b"),
    ]
    plan = make_plan(Pipeline.parse({"steps": steps}, 9), {"arr_a": a}, Limits()).plan
    assert plan.output_bytes < 10 * a.nbytes
    assert plan.least_bytes is None


def test_a_product_that_passes_a_limit_fails_with_its_name(run, monkeypatch):
    row = sparse.csr_array(np.ones((1, 300)))
    monkeypatch.setattr(sparse_ops, "TERMS_AT_ONCE", 3000)
    with monkeypatch.context() as patch:
        patch.setattr("support.local.LIMITS", LIMITS.model_copy(update={"max_array_bytes": 10**5}))
        with pytest.raises(TooLarge, match=r"at least 9000 entries.*TELEFLOP_MAX_ARRAY_BYTES"):
            run("matmul", a=row, b=row, trans="transpose")
    monkeypatch.setattr(sparse_ops, "MAX_PRODUCT_COUNT", 10_000)
    with pytest.raises(TooLarge, match=r"at least 12000 entries\. A product .* is limited to"):
        run("matmul", a=row, b=row, trans="transpose")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"rows": [0, 2]}, InvalidRequest, r"rows\[1\] is 2, but the matrix has 2 rows"),
        ({"columns": [-1, 9]}, InvalidRequest, r"columns\[0\] is -1, but the matrix has 3 columns"),
        ({"rows": np.array([0, 2**64 - 1], "u8")}, InvalidRequest, "is 18446744073709551615"),
        ({"rows": np.zeros(2)}, UnsupportedDtype, "rows is float64"),
        ({"columns": [0]}, ShapeMismatch, "columns has 1 elements, but values has 2"),
        ({"shape": [6]}, InvalidRequest, "two axes"),
        ({"shape": [2, -3]}, InvalidRequest, "negative"),
        ({"values": sparse.eye_array(2)}, UnsupportedDtype, "sparse_to_dense"),
    ],
)
def test_bad_coordinates_are_refused(run, change, error, words):
    fields = {"rows": [0, 1], "columns": [2, 0], "values": [1, 2], "shape": [2, 3]}
    with pytest.raises(error, match=words):
        run("from_coo", **fields | change)


def test_shapes_that_do_not_fit_are_refused(run):
    a = sparse.eye_array(2, 3)
    with pytest.raises(ShapeMismatch, match='Did you mean trans="transpose"'):
        run("matmul", a=a, b=[1, 2])
    with pytest.raises(ShapeMismatch, match=r"b has shape \[3, 2\], but must have \[2, 3\]"):
        run("add", a=a, b=a.T)


@pytest.mark.parametrize("until", [None, "done"])
@pytest.mark.parametrize("columns", [(), (3,)])
@pytest.mark.parametrize("has_long_rows", [False, True])
def test_a_loop_of_products_is_replayed(backend, monkeypatch, rng, until, columns, has_long_rows):
    recorder, recorded = backend.recorder or CpuRecorder(backend), []

    def spy(*args, record=recorder.record_passes, **options):
        recorded.append(record(*args, **options))
        return recorded[-1]

    monkeypatch.setattr(backend, "recorder", recorder)
    monkeypatch.setattr(recorder, "record_passes", spy)
    a = (skewed(rng, 400, "f") if has_long_rows else poisson(20, "f")).tocsr()
    x = sample(rng, (400, *columns), float)
    body = [
        step("ax", "sparse_matmul", a="arr_a", b="x"),
        step("back", "sparse_matmul", a="arr_a", b="ax", trans="transpose"),
        calc("y", "x - back / 1e4", x="x", back="back"),
        calc("done", "i >= 39", i="index"),
    ]
    steps = [loop("l", body, times=40, state={"x": "arr_x"}, next={"x": "y"}, until=until)]
    steps, stored = Pipeline.parse({"steps": steps}, 9).steps, {"arr_a": a, "arr_x": x}
    plain, replayed = (
        run_steps(backend, steps, stored, ["l.x"], optimize=o) for o in (False, True)
    )
    assert recorded
    assert bits(replayed["l.x"]) == bits(plain["l.x"])
    for _ in range(40):
        x = x - a.T @ (a @ x) / 1e4
    np.testing.assert_allclose(replayed["l.x"], x, atol=1e-12)


def inverse_of(backend, apply, a):
    columns = np.eye(a.shape[0], dtype=a.dtype)
    return np.array([backend.download(apply(backend.upload(each))) for each in columns]).T


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("definite", [False, True])
def test_incomplete_factors_multiply_to_the_matrix_on_its_pattern(backend, rng, dtype, definite):
    """That, and factors that keep to the pattern, define them."""
    a = scattered(rng, (30, 30), 90, dtype)
    a = (a + definite * a.T.conj() + 9 * sparse.eye_array(30)).astype(dtype)
    apply = backend.sparse.ilu0(on_device(backend, a), definite=definite)
    whole = np.linalg.inv(inverse_of(backend, apply, a).astype(complex))
    dense, tolerance = a.toarray(), 200 * np.finfo(dtype).eps
    assert abs(whole - dense)[dense != 0].max() < tolerance
    assert not definite or abs(whole - whole.conj().T).max() < tolerance
    for k in range(30):
        whole[k + 1 :, k] /= whole[k, k]
        whole[k + 1 :, k + 1 :] -= np.outer(whole[k + 1 :, k], whole[k, k + 1 :])
    assert abs(whole)[dense == 0].max() < tolerance


@pytest.mark.parametrize(
    ("rows", "definite", "row", "pivot"),
    [
        ([[1, 2, 0], [1, 0, 1], [0, 1, 0]], False, 1, 0),
        ([[0, 0], [0, 0]], False, 0, 0),
        ([[1, 2, 0], [2, 4, 1], [0, 1, 1]], False, 1, 0),
        ([[1, 2, 0], [2, 1, 1], [0, 1, 1]], True, 1, -3),
        ([[1, 0, 0], [0, 1, np.inf], [0, 1, 1]], False, 2, -np.inf),
    ],
)
def test_a_bad_pivot_is_reported_with_its_row(backend, rows, definite, row, pivot):
    a = on_device(backend, sparse.csr_array(np.array(rows, float)))
    with pytest.raises(BadPivot) as caught:
        backend.sparse.ilu0(a, definite=definite)
    assert (caught.value.row, caught.value.pivot) == (row, pivot)


@pytest.mark.gpu
@pytest.mark.parametrize("has_until", [False, True])
def test_a_preconditioner_is_replayed_to_the_same_bits(backend, rng, has_until):
    from teleflop_worker.backends.recorder import Handover

    apply = backend.sparse.ilu0(on_device(backend, poisson(100)), definite=True)
    x, never = backend.upload(sample(rng, 10_000, float)), backend.upload(np.array(False))
    expected = backend.download(apply(apply(apply(x))))

    def work(indices):
        return Handover([(apply(x), x)], [], never if has_until else None)

    backend.recorder.record_passes(work, 0, 1, has_until=has_until)(3)
    assert bits(backend.download(x)) == bits(expected)
