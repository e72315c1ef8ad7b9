"""Pipelines in Python read like NumPy, and give what NumPy gives."""

import numpy as np
import pytest
import scipy.special

from teleflop.errors import InvalidRequest, ShapeMismatch

A = np.random.default_rng(1).standard_normal((5, 4))
V = np.arange(1, 5, dtype=np.float32)

FORMULAS = [
    lambda a, v: (2 * a - v) / (1 + a * a) ** 0.5,
    lambda a, v: -v // 3 + v % 3 + 1j,
    lambda a, v: np.where((a > 0) & ~(v == 2), np.exp(a), np.clip(a, -1, 0)),
    lambda a, v: scipy.special.ndtr(abs(a)).mean(axis=0) + np.sum(v) + a.std(ddof=1),
    lambda a, v: (a @ v) @ a @ v + (a.T @ a)[1, -1] + (A @ v)[0],
    lambda a, v: a[1:, ::-2, None].reshape(-1).cumsum(),
    lambda a, v: a[..., [3, 0]] + a.argmax() + np.max(a, axis=1, keepdims=True),
    lambda a, v: np.concatenate([v, v.astype(np.int8)]) * np.float32(2),
    lambda a, v: sum(k * v for k in range(100)),
    lambda a, v: v,
    lambda a, v: (v.astype(np.uint8) - 128.0) * 2.0 + v.astype(np.int8) * [1.0, 100, 100, 100],
    lambda a, v: np.add((v * 50).astype(np.uint8), [100]),
    lambda a, v: np.where(v > 2, range(4), v.astype(np.int8)) * 100,
    lambda a, v: np.add(v.astype(np.int64), [2**53 + 1]) % 2 * v,
    lambda a, v: np.clip(a, None, 0.5) + np.linalg.norm(a, axis=0),
    lambda a, v: np.concatenate([a, a], axis=None),
    lambda a, v: np.roll(a, 1, 0) - np.roll(a, -6, axis=-1) * np.roll(v, 4) + np.roll(a, 7),
    lambda a, v: np.roll(a, (1, 2, 1), (0, 1, 0)) + np.roll(a, 2, (0, 1)),
    lambda a, v: np.roll(a[:0], 1, 0),
    lambda a, v: np.pad(a, 1) + np.pad(a, (2, 0), constant_values=1.5) + np.pad(v, 1, "edge"),
    lambda a, v: np.pad(a, [(7, 0), (1, 2)], mode="reflect"),
    lambda a, v: np.pad(v, [3], constant_values=v.max()),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_gives_what_numpy_gives(client, formula):
    p = client.pipeline()
    lazy, expected = formula(p.array(client.upload(A)), p.array(V)), formula(A, V)
    assert (lazy.dtype, lazy.shape) == (expected.dtype.name, expected.shape)
    np.testing.assert_allclose(p.run(lazy), expected, rtol=1e-6, strict=True)


def test_a_list_of_ints_does_not_round_uint64(client):
    p = client.pipeline()
    assert p.run(np.add(p.array(np.uint64([2**63])), [1])).tolist() == [2**63 + 1]


def test_arithmetic_is_one_step_and_is_not_repeated_inside_a_loop(client):
    p = client.pipeline()
    outer = np.sin(p.array(A)) * 2 + 1
    with p.repeat(3, x=A) as loop:
        loop.x = np.sqrt(abs(loop.x * outer)) + 1
    before, repeat = p._request((loop.x,))["steps"]
    assert ("elementwise" in before, len(repeat["repeat"]["steps"])) == (True, 1)


def test_loops_nest_count_and_collect(client):
    p = client.pipeline()
    with p.repeat(3, total=0, a=1, b=2) as outer:
        with p.repeat(100, t=outer.total) as inner:
            inner.t += 10 * outer.index + inner.index
            inner.until(inner.index == 1)
        outer.total, outer.a, outer.b = inner.t, outer.b, outer.a
        totals = outer.collect(outer.total)
    total, a, history, passes = p.run(outer.total, outer.a, totals * 2, outer.iterations)
    assert (total, a, history.tolist(), passes) == (63, 2, [2, 44, 126], 3)


def test_big_integers_have_pythons_operators(client):
    def formula(n, m):
        return -(n * n - 2**70) // m, n % m, (n << 65) + (n >> 3) & m, n < m

    p, n, m = client.pipeline(), -(3**100), 7**20
    assert p.run(*formula(p.array(n), p.array(m, "bigint"))) == formula(n, m)


def test_a_large_operand_goes_up_once_and_outputs_can_stay(client):
    p, big = client.pipeline(), np.ones((200, 200))
    q, r = p.qr(a=p.array(big) + np.eye(200))
    product, seed = p.submit(q @ r - big, p.random(shape=[1], seed=3).seed).wait().outputs.values()
    np.testing.assert_allclose(product, np.eye(200), atol=1e-12)
    assert seed.numpy() == 3


def test_a_mistake_is_reported_on_the_line_that_makes_it(client):
    p = client.pipeline()
    with pytest.raises(ShapeMismatch, match="5 elements"):
        p.array(A) @ np.ones(5)
    with pytest.raises(TypeError, match="no value yet"):
        bool(p.array(1.0) > 0)
    with p.repeat(2, x=1.0) as loop:
        inside = loop.x + 1
        with pytest.raises(AttributeError, match="Its state is: x"):
            loop.y = inside
    with pytest.raises(InvalidRequest, match="through its state"):
        inside * 2


def test_an_array_is_taken_as_it_is_when_it_is_written(client):
    p, buffer, means = client.pipeline(), np.empty(10_000), []
    for buffer[:] in (1, 2, 3):
        means.append(p.array(buffer).mean())
    assert p.run(*means) == (1, 2, 3)


def test_what_would_differ_from_numpy_is_refused(client):
    p = client.pipeline()
    a, other = p.array(np.ones((2, 2, 2))), p.array(np.ones((2, 2, 2)))
    for mistake, error in [
        (lambda: np.linalg.norm(a, 1), InvalidRequest),
        (lambda: a[[True, False]], IndexError),
        (lambda: a[0, :, [0, 1]], IndexError),
        (lambda: np.add(a, 1, out=other), TypeError),
    ]:
        with pytest.raises(error):
            mistake()
    with p.repeat(3, x=0) as loop:
        with pytest.raises(InvalidRequest, match="not an integer"):
            loop.x = 1.5
        loop.until(loop.x > 0)
        with pytest.raises(InvalidRequest, match="one until"):
            loop.until(loop.x < 0)


def test_the_standard_deviation_of_a_lazy_array_is_not_the_root_of_a_rounded_variance(client):
    p = client.pipeline()
    assert p.run(p.array(np.array([0, 600], np.float16)).std()) == 300
    assert p.run(np.std(p.array(np.array([1e20, -1e20], np.float32)))) == np.float32(1e20)
