"""Each routine against the dense formula. Every entry that must not be read is NaN."""

from itertools import product

import numpy as np

from cases import Case, cases, real_of, sample, wide
from cases.gemm import TRANS, op

SIZES = (0, 1, 2, 7, 70)
SHAPES = ((0, 0), (0, 3), (3, 0), (1, 1), (1, 4), (4, 1), (5, 3), (3, 5), (70, 41))
UPLO, SIDES = ("upper", "lower"), ("left", "right")


def is_complex(dtype):
    return np.dtype(dtype).kind == "c"


def scalars(dtype):
    return (0.5 - 2j, -1 + 1.5j) if is_complex(dtype) else (0.5, -1.5)


def in_triangle(n, uplo):
    return np.tri(n, dtype=bool) if uplo == "lower" else np.tri(n, dtype=bool).T


def structured(rng, name, n, dtype, uplo, *, k=None, unit=False):
    """The dense matrix, and the square array that is shown for it. The name says its kind."""
    i, j = np.indices((n, n))
    shown = sample(rng, (n, n), dtype)
    if name[0] == "t":  # Well conditioned, with its diagonal or with ones.
        shown = (shown / max(n, 1) + 2 * np.eye(n)).astype(dtype)
    shown[abs(i - j) > (n if k is None else k)] = 0
    dense = wide(np.where(in_triangle(n, uplo), shown, 0))
    shown[~in_triangle(n, uplo)] = np.nan
    if name[0] == "t" and unit:
        dense[i == j], shown[i == j] = 1, np.nan
    elif name[0] == "h" and is_complex(dtype):
        dense = np.where(i == j, dense.real, dense + dense.conj().T)
        shown.imag[i == j] = np.nan
    elif name[0] != "t":
        dense = np.where(i == j, dense, dense + dense.T)
    return dense, shown


def banded(matrix, kl, ku):
    band = np.full((kl + ku + 1, matrix.shape[1]), np.nan, matrix.dtype)
    for (i, j), value in np.ndenumerate(matrix):
        if -ku <= i - j <= kl:
            band[ku + i - j, j] = value
    return band


def packed(matrix, uplo):
    return matrix.T[in_triangle(len(matrix), uplo).T]


def squares(rng, name, dtype, units=(False,)):
    """(dense, stored, uplo, unit) in the storage that the routine's second letter names."""
    for n, uplo, order, unit in product(SIZES, UPLO, "CF", units):
        for k in (0, 2) if name[1] == "b" else (None,):
            dense, a = structured(rng, name, n, dtype, uplo, k=k, unit=unit)
            if name[1] == "b":
                a = banded(a, *((k, 0) if uplo == "lower" else (0, k)))
            yield dense, np.array(packed(a, uplo) if name[1] == "p" else a, order=order), uplo, unit


def accumulating(rng, fields, product, dtype, name, order="C"):
    """alpha * product + beta * addend: with the addend, without it, and with beta = 0 over NaN."""
    alpha, beta = scalars(dtype)
    addend, fields = sample(rng, product.shape, dtype, order), fields | {"alpha": alpha}
    scale = 4 * (np.linalg.norm(product.astype(complex)) + np.sqrt(product.size))
    both = alpha * product + beta * wide(addend)
    yield Case(fields | {name: addend, "beta": beta}, both, scale=scale)
    yield Case(fields, alpha * product, scale=scale)
    yield Case(fields | {name: addend * np.nan, "beta": 0}, alpha * product, scale=scale)


@cases("iamax", "iamin", "asum", "nrm2", "copy", "scal", "axpy", "dot", "swap", "rot")
def vectors(name, dtype, rng):
    alpha, s = scalars(dtype)
    for n in (*SIZES[name.startswith("i") :], 1001):
        x, y = sample(rng, (2, n), dtype)
        u, v, one, two = wide(x), wide(y), {"x": x}, {"x": x, "y": y}
        sizes, real = abs(u.real) + abs(u.imag), real_of(dtype)
        if name.startswith("i"):
            pick = np.argmax if name == "iamax" else np.argmin
            yield Case(one, pick(sizes), dtype=np.int64)
            yield Case({"x": np.concatenate([x, -x])}, pick(sizes), dtype=np.int64)  # the first
        yield from {
            "asum": [Case(one, sizes.sum(), dtype=real)],
            "nrm2": [
                Case({"x": x * factor}, factor * np.sqrt((abs(u) ** 2).sum()), dtype=real)
                for factor in np.ldexp(
                    real.type(1), np.array([0, 3, -3]) * np.finfo(real).maxexp // 4
                )
            ],
            "copy": [Case(one, u, 0)],
            "scal": [Case(one | {"alpha": alpha}, alpha * u), Case(one, u, 0)],
            "axpy": [Case(two | {"alpha": alpha}, alpha * u + v)],
            "dot": [
                Case(two, u @ v, scale=n),
                Case(two | {"conjugate": True}, u.conj() @ v, scale=n),
            ],
            "swap": [Case(two, {"x": v, "y": u}, 0)],
            "rot": [
                Case(two | {"c": 2, "s": s}, {"x": 2 * u + s * v, "y": 2 * v - np.conj(s) * u})
            ],
        }.get(name, [])


def h_matrix(param):
    flag, h11, h21, h12, h22 = wide(param)
    forms = {-2: [[1, 0], [0, 1]], -1: [[h11, h12], [h21, h22]], 0: [[1, h12], [h21, 1]]}
    return wide(forms.get(flag, [[h11, 1], [-1, h22]]))


@cases("rotm")
def rotm(name, dtype, rng):
    nan = np.nan
    params = [[-2, nan, nan, nan, nan], [-1, 2, 3, 4, 5], [0, nan, 3, 4, nan], [1, 2, nan, nan, 5]]
    for n, param in product(SIZES, params):
        pair = sample(rng, (2, n), dtype)
        x, y = h_matrix(param) @ wide(pair)
        fields = {"x": pair[0], "y": pair[1], "param": np.array(param, dtype)}
        yield Case(fields, {"x": x, "y": y}, scale=6 * np.sqrt(n))


@cases("rotg", "rotmg")
def rotations(name, dtype, rng):
    tolerance = 16 * np.finfo(dtype).eps

    def rotates(a, b):
        def check(out):
            c, s, size = wide(out["c"]), wide(out["s"]), np.hypot(abs(a), abs(b))
            rotated = [c * a + s * b, c * b - s.conj() * a]
            np.testing.assert_allclose(rotated, [out["r"], 0], rtol=0, atol=tolerance * size)
            assert abs(c**2 + abs(s) ** 2 - 1) < tolerance
            z = 0 if is_complex(dtype) or b == 0 else s if abs(a) > abs(b) else 1 / c if c else 1
            assert abs(out["z"] - z) <= tolerance * abs(z)

        return Case({"a": a, "b": b}, check)

    def eliminates(d1, d2, x1, y1):
        def check(out):
            h = h_matrix(out["param"])
            rotated, size = h @ [x1, y1], (abs(h) @ abs(wide([x1, y1]))).max()
            np.testing.assert_allclose(rotated, [out["x1"], 0], rtol=0, atol=tolerance * size)
            weights = h.T @ np.diag([out["d1"], out["d2"]]) @ h
            np.testing.assert_allclose(weights, np.diag([d1, d2]), atol=tolerance * max(d1, d2))

        return Case({"d1": d1, "d2": d2, "x1": x1, "y1": y1}, check)

    pairs = [*sample(rng, (6, 2), dtype), *np.array([[0, 0], [0, -2], [3, 0]], dtype)]
    for a, b in pairs:
        weights = rng.uniform(0.5, 2, 2).astype(dtype)
        yield rotates(a, b) if name == "rotg" else eliminates(*weights, a, b)


@cases("gemv", "gbmv")
def general(name, dtype, rng):
    for (m, n), trans, order in product(SHAPES, TRANS, "CF"):
        for kl, ku in ((0, 0), (2, 1), (1, 6)) if name == "gbmv" else ((m, n),):
            dense = np.triu(np.tril(sample(rng, (m, n), dtype), ku), -kl)
            x = sample(rng, n if trans == "none" else m, dtype)
            fields = {"a": np.array(dense, order=order), "x": x, "trans": trans}
            if name == "gbmv":
                fields |= {"a": np.array(banded(dense, kl, ku), order=order)}
                fields |= {"m": m, "kl": kl, "ku": ku}
            yield from accumulating(rng, fields, op(dense, trans) @ wide(x), dtype, "y")


@cases("symv", "sbmv", "spmv", "hemv", "hbmv", "hpmv")
def symmetric(name, dtype, rng):
    for dense, a, uplo, _ in squares(rng, name, dtype):
        x = sample(rng, len(dense), dtype)
        yield from accumulating(rng, {"a": a, "x": x, "uplo": uplo}, dense @ wide(x), dtype, "y")


@cases("trmv", "tbmv", "tpmv", "trsv", "tbsv", "tpsv")
def triangular(name, dtype, rng):
    for (dense, a, uplo, unit), trans in product(squares(rng, name, dtype, (False, True)), TRANS):
        x = sample(rng, len(dense), dtype)
        image = op(dense, trans) @ wide(x)
        given, expected = (x, image) if name.endswith("mv") else (image.astype(dtype), wide(x))
        yield Case(
            {"a": a, "x": given, "uplo": uplo, "trans": trans, "unit_diagonal": unit}, expected
        )


@cases("ger")
def outer(name, dtype, rng):
    alpha, _ = scalars(dtype)
    for (m, n), conjugate, order in product(SHAPES, (False, True), "CF"):
        x, y, a = sample(rng, m, dtype), sample(rng, n, dtype), sample(rng, (m, n), dtype, order)
        fields = {"x": x, "y": y, "alpha": alpha, "conjugate": conjugate}
        update = alpha * np.outer(wide(x), wide(y).conj() if conjugate else wide(y))
        yield Case(fields, update)
        yield Case(fields | {"a": a}, update + a, scale=4 * np.sqrt(m * n))


def rank_update(name, alpha, left, right=None):
    def across(matrix):
        return matrix.conj().T if name[0] == "h" else matrix.T

    if right is None:
        return alpha * left @ across(left)
    half = alpha * left @ across(right)
    return half + across(half)


def updated(rng, name, update, dtype, uplo, order, beta=1):
    """A matrix to update, whose other triangle is NaN and must stay so, and the result."""
    dense, shown = structured(rng, name, len(update), dtype, uplo)
    if name[0] == "h" and is_complex(dtype):
        np.fill_diagonal(shown.imag, 0)
    expected = np.where(in_triangle(len(update), uplo), update + beta * dense, np.nan)
    return np.array(shown, order=order), expected


@cases("syr", "spr", "her", "hpr", "syr2", "spr2", "her2", "hpr2")
def rank_one_and_two(name, dtype, rng):
    alpha = -1.5 if name in ("her", "hpr") else scalars(dtype)[0]
    for n, uplo, order in product(SIZES, UPLO, "CF"):
        given = dict(zip("xy", sample(rng, (1 + name.endswith("2"), n), dtype), strict=False))
        update = rank_update(name, alpha, *(wide(vector)[:, None] for vector in given.values()))
        a, expected = updated(rng, name, update, dtype, uplo, order)
        if name[1] == "p":
            a, expected, update = (packed(each, uplo) for each in (a, expected, update))
        fields = given | {"alpha": alpha, "uplo": uplo}
        yield Case(fields, update, scale=4 * n)
        yield Case(fields | {"a": a}, expected, scale=4 * n)


@cases("syrk", "herk", "syr2k", "her2k")
def rank_k(name, dtype, rng):
    alpha, beta = scalars(dtype)
    alpha, beta = 0.5 if name == "herk" else alpha, -1.5 if name[0] == "h" else beta
    refused = {"s": "conjugate", "h": "transpose"}[name[0]] if is_complex(dtype) else None
    for shape, trans, uplo, orders in product(SHAPES, TRANS, UPLO, ("CCC", "FFF", "CFF", "FCC")):
        if trans == refused:
            continue
        names = "ab" if "2" in name else "a"
        given = {
            k: sample(rng, shape, dtype, order) for k, order in zip(names, orders, strict=False)
        }
        update = rank_update(name, alpha, *(op(matrix, trans) for matrix in given.values()))
        fields = given | {"alpha": alpha, "uplo": uplo, "trans": trans}
        scale = 4 * (np.linalg.norm(update.astype(complex)) + len(update))
        yield Case(fields, update, scale=scale)
        c, expected = updated(rng, name, update, dtype, uplo, orders[2], beta)
        yield Case(fields | {"c": c, "beta": beta}, expected, scale=scale)
        _, expected = updated(rng, name, update, dtype, uplo, orders[2], 0)
        yield Case(fields | {"c": np.full_like(c, np.nan), "beta": 0}, expected, scale=scale)


@cases("symm", "hemm")
def symmetric_times_matrix(name, dtype, rng):
    for shape, side, uplo, orders in product(SHAPES, SIDES, UPLO, ("CCC", "FFF", "CFC", "FCF")):
        dense, a = structured(rng, name, shape[side == "right"], dtype, uplo)
        b = sample(rng, shape, dtype, orders[1])
        fields = {"a": np.array(a, order=orders[0]), "b": b, "side": side, "uplo": uplo}
        exact = dense @ wide(b) if side == "left" else wide(b) @ dense
        yield from accumulating(rng, fields, exact, dtype, "c", orders[2])


@cases("trmm", "trsm")
def triangular_times_matrix(name, dtype, rng):
    alpha, _ = scalars(dtype)
    for shape, side, uplo, trans, unit in product(SHAPES, SIDES, UPLO, TRANS, (False, True)):
        dense, a = structured(rng, name, shape[side == "right"], dtype, uplo, unit=unit)
        x = sample(rng, shape, dtype)
        image = op(dense, trans) @ wide(x) if side == "left" else wide(x) @ op(dense, trans)
        b, expected = (x, image) if name == "trmm" else (image.astype(dtype), wide(x))
        fields = {"alpha": alpha, "side": side, "uplo": uplo, "trans": trans, "unit_diagonal": unit}
        for order_a, order_b in product("CF", "CF"):
            operands = {"a": np.array(a, order=order_a), "b": np.array(b, order=order_b)}
            yield Case(fields | operands, alpha * expected)
