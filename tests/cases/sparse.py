"""SciPy in extended precision gives what is expected."""

from itertools import product

import numpy as np
from scipy.sparse import coo_array, csr_array

from cases import Case, cases, sample, wide

TRANS = ("none", "transpose", "conjugate")


def scattered(rng, shape, count, dtype):
    """Unsorted, with duplicates, stored zeros and an empty first row."""
    count *= min(shape) > 0
    rows, columns = (rng.integers(min(n - 1, 1), max(n, 1), count) for n in shape)
    values = sample(rng, count, dtype) * (np.arange(count) % 7 != 6)
    return coo_array((values, (rows, columns)), shape)


def matrices(rng, dtype):
    shapes = [((7, 7), 30), ((5, 9), 12), ((600, 40), 2000), ((4, 700), 1500), ((1, 6), 4)]
    shapes += [((6, 1), 4), ((3, 4), 0), ((0, 3), 0), ((3, 0), 0), ((0, 0), 0)]
    return [scattered(rng, shape, count, dtype) for shape, count in shapes]


def exact(a, trans="none"):
    a = a.tocsr()
    a = csr_array((wide(a.data), a.indices, a.indptr), a.shape)
    return a if trans == "none" else a.T if trans == "transpose" else a.T.conj()


def canonical(a):
    return a.tocsr().sorted_indices()


@cases("sparse_matmul")
def sparse_matmul(name, dtype, rng):
    for a, trans in product(matrices(rng, dtype), TRANS):
        left, fields = exact(a, trans), {"a": a, "trans": trans}
        k = left.shape[1]
        for shape, order in [((k,), "C"), ((k, 1), "C"), ((k, 0), "C"), *product([(k, 5)], "CF")]:
            b = sample(rng, shape, dtype, order)
            yield Case(fields | {"b": b}, left @ wide(b), scale=norm(abs(left) @ abs(b)))
        b = scattered(rng, (k, 11), 3 * k, dtype)
        yield Case(fields | {"b": b}, canonical(left @ exact(b)), 32)
    a, b = scattered(rng, (9, 8), 30, np.float32), sample(rng, 8, dtype)
    yield Case({"a": a, "b": b}, exact(a) @ wide(b))
    yield Case({"a": a.toarray(), "b": b}, exact(a) @ wide(b))
    a, b = scattered(rng, (9, 8), 30, dtype), np.arange(8, dtype=np.int8)
    yield Case({"a": a, "b": b}, exact(a) @ b, dtype=np.result_type(dtype, float))
    a = csr_array(np.array([[1, 1], [1, -1]], dtype))
    yield Case({"a": a, "b": a}, csr_array(2 * np.eye(2)))


def norm(values):
    return float(np.linalg.norm(values))


@cases("sparse_add")
def sparse_add(name, dtype, rng):
    alpha, beta = (0.5 - 2j, 1.5j) if np.dtype(dtype).kind == "c" else (0.5, -1.5)
    for a, b in zip(matrices(rng, dtype), matrices(rng, dtype), strict=True):
        expected = canonical(alpha * exact(a) + beta * exact(b))
        yield Case({"a": a, "b": b, "alpha": alpha, "beta": beta}, expected)
        yield Case({"a": a, "b": a, "beta": -1}, csr_array(a.shape))
    a, b = (scattered(rng, (9, 8), 30, each) for each in (np.float32, dtype))
    yield Case({"a": a, "b": b}, canonical(exact(a) + exact(b)))
    yield Case({"a": a.toarray(), "b": b}, canonical(exact(a) + exact(b)))
    turned = canonical(exact(a) + 1j * exact(b))
    yield Case({"a": a, "b": b, "beta": 1j}, turned, dtype=np.result_type(dtype, np.complex64))


@cases("sparse_transpose", "sparse_diagonal", "sparse_to_dense")
def rearrangements(name, dtype, rng):
    expected = {
        "sparse_transpose": lambda a: canonical(a.T),
        "sparse_diagonal": csr_array.diagonal,
        "sparse_to_dense": csr_array.toarray,
    }[name]
    for a in matrices(rng, dtype):
        yield Case({"a": a}, expected(a.tocsr()), 1)
        yield Case({"a": a.toarray("F")}, expected(csr_array(a.toarray())), 1)


@cases("sparse_from_coo")
def sparse_from_coo(name, dtype, rng):
    crowded = scattered(rng, (2, 2), 500, dtype)
    for a, index in product([*matrices(rng, dtype), crowded], ("int16", "uint64", "int64")):
        fields = {"rows": a.row.astype(index), "columns": a.col, "values": a.data, "shape": a.shape}
        yield Case(fields, coo_array((wide(a.data), a.coords), a.shape).tocsr(), 32)
