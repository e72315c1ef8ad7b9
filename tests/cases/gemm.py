from itertools import product

import numpy as np

from cases import Case, cases, sample, wide

TRANS = ("none", "transpose", "conjugate")


def op(matrix, trans):
    matrix = wide(matrix) if trans == "none" else wide(matrix).swapaxes(-1, -2)
    return matrix.conj() if trans == "conjugate" else matrix


@cases("gemm")
def gemm(name, dtype, rng):
    alpha, beta = (0.5 - 2j, 1.5j) if np.dtype(dtype).kind == "c" else (0.5, -1.5)

    def case(m, n, k, trans_a="none", trans_b="none", orders="CCC", batches=((), (), ())):
        a = sample(rng, (*batches[0], *((m, k) if trans_a == "none" else (k, m))), dtype, orders[0])
        b = sample(rng, (*batches[1], *((k, n) if trans_b == "none" else (n, k))), dtype, orders[1])
        fields = {"a": a, "b": b, "trans_a": trans_a, "trans_b": trans_b, "alpha": alpha}
        expected = alpha * op(a, trans_a) @ op(b, trans_b)
        if orders[2] != "-":
            c = sample(rng, (*batches[2], m, n), dtype, orders[2])
            fields, expected = fields | {"c": c, "beta": beta}, expected + beta * wide(c)
        return Case(fields, expected, scale=np.sqrt(expected.size * (k + 1)) * 4)

    for trans_a, trans_b, *orders in product(TRANS, TRANS, "CF", "CF", "CF-"):
        yield case(5, 3, 7, trans_a, trans_b, orders)
    for (m, n, k), trans, c in product(product((0, 1, 2), repeat=3), TRANS, "C-"):
        yield case(m, n, k, trans, trans, "CF" + c)
    batches = [((4,), (4,), (4,)), ((), (4,), ()), ((2, 3), (), (3,)), ((2, 1), (3,), ())]
    batches += [((), (), (3,)), ((1,), (1, 1), ()), ((0,), (), ())]
    for batch, trans, orders in product(batches, TRANS, ("CCC", "FF-", "CFF")):
        yield case(3, 4, 2, trans, "conjugate", orders, batch)
    yield case(129, 257, 65)

    a, b = sample(rng, (2, 3, 3), dtype)
    yield Case({"a": a, "b": b, "c": np.full_like(a, np.nan), "beta": 0}, op(a, "none") @ wide(b))
    yield Case({"a": a, "b": b, "c": a}, wide(a) @ wide(b) + wide(a))
    yield Case({"a": a, "b": a}, wide(a) @ wide(a))
    if np.finfo(dtype).dtype == np.float32:
        a, b = sample(rng, (2, 256, 256), dtype)
        yield Case({"a": a, "b": b, "precision": "tf32"}, wide(a) @ wide(b), epsilons=2**13)
        yield Case({"a": a, "b": b}, wide(a) @ wide(b))


@cases("matmul")
def matmul(name, dtype, rng):
    dtype = np.dtype(dtype)

    def draw(shape, order):
        if dtype.kind in "fc":
            return sample(rng, shape, dtype, order)
        if dtype.kind == "b":
            return np.array(rng.random(shape) < 0.4, order=order)
        info = np.iinfo(dtype)
        return np.array(rng.integers(info.min, info.max, shape, dtype, endpoint=True), order=order)

    def case(a, b):
        if dtype.kind not in "fc":
            return Case({"a": a, "b": b}, a @ b)  # NumPy's own loop, which has no BLAS in it
        expected = wide(a) @ wide(b)
        return Case({"a": a, "b": b}, expected, scale=4 * np.sqrt(expected.size * a.shape[-1]))

    shapes = [((5, 7), (7, 3)), ((7,), (7,)), ((7,), (2, 7, 3)), ((2, 5, 7), (7,))]
    shapes += [((2, 1, 3, 4), (5, 4, 2)), ((3, 0), (0, 2)), ((0,), (0,)), ((0, 3, 2), (2, 4))]
    for (left, right), orders in product([*shapes, ((33, 65), (65, 17))], ("CC", "FC", "FF")):
        yield case(draw(left, orders[0]), draw(right, orders[1]))
    if dtype == np.uint32:  # More of the largest products than float64 can add up exactly.
        yield case(*[np.full(2**21 + 4099, 2**32 - 1, dtype)] * 2)
