"""The standard's functions, under NumPy's names and with its keywords, give what NumPy gives."""

import numpy as np
import pytest

import teleflop

_rng = np.random.default_rng(0)
GIVEN = {
    "x": _rng.normal(size=(3, 4, 5)) * 50,
    "f": _rng.normal(size=(4, 5)).astype(np.float32),
    "n": np.array([2.0, np.nan, -1.0, 2.0, np.nan, 0.0]),
    "z": _rng.integers(-2, 3, (4, 5)) + 1j * _rng.integers(-1, 2, (4, 5)),
    "i": _rng.integers(-3, 4, (4, 5)).astype(np.int8),
    "r": _rng.integers(0, 2, (9, 2)),
    "big": np.array([2**63 - 1, 2**63 - 2, -5, 2**62]),
    "u": np.array([2**63 - 2, 2**64 - 5, 7], np.uint64),
    "k": np.array([3, 0, 2, 1]),
    "b": _rng.random((4, 5)) < 0.6,
    "e": np.zeros((0, 3)),
    "s": np.array(2.5),
}

CALLS = """
np.zeros_like(i); np.ones_like(f, int, shape=(2, 3)); np.full_like(i, 2.7); np.copy(f)
np.zeros((2, 3), like=x); np.ones(2, bool, like=x); np.full((2, 2), 7, like=x)
np.arange(5, like=x); np.arange(9, 1, -3, dtype="u1", like=x); np.arange(1, 2, 0.3, like=x)
np.arange(2**63, 2**63 + 3, dtype="u8", like=x); np.arange(3, 1, like=x)
np.eye(3, 4, 1, "i2", like=x); np.asarray([1, 2], like=x)
np.tril(x, -1); np.triu(b, 1); np.triu(k)
np.linspace(s, 7, 5, retstep=True)[1]; np.linspace(0, k, 4, False, axis=1); np.linspace(s, 1, 1)
np.linspace(f[0], 3, 3); np.linspace(-s, 3, 5, dtype=int)
np.meshgrid(k, n, [1, 2]); np.meshgrid(k, n, sparse=True, indexing="ij"); np.astype(f, int)
np.square(b); np.square(z); np.reciprocal(f); np.reciprocal(i | 1); divmod(i, 2); np.divmod(7, f)
np.logical_and(f, i); np.logical_or(b, 0); np.logical_xor(z, b); np.logical_not(n)
x.round(); x.round(1); np.round(i * 9, -1); np.around(z / 3, 2); np.round(i)
i.clip(-1, 300); np.clip(f, None, 0.5); np.clip(i, min=0.5); np.clip(0, f, 1); np.clip(f, i, 2)
x.take(k, 1); np.take(f, [[1, -1]]); f.take([7, -9], 0, mode="wrap"); f.take(9, 1, mode="clip")
np.take_along_axis(f, i, 1); np.take_along_axis(f, k, None); np.take(f, [], 0)
np.concatenate([f, i]); np.concatenate([f, k], None); np.concatenate([i, i], -1, dtype=float)
np.stack([f, i], -1); np.stack([s] * 300); np.unstack(x, axis=1); np.broadcast_arrays(k[:, None], f)
np.expand_dims(f, (0, -1)); x[:1, :, :1].squeeze(); np.moveaxis(x, (0, 1), (-1, 0)); np.flip(x, 1)
x.swapaxes(0, -1); np.flip(s); np.roll(f, 7); np.roll(x, (1, -2), (0, 2)); np.roll(e, 1, 0)
f.repeat(2); f.repeat(k, 0); np.repeat(s, 3); f.repeat([0, 1, 2, 0, 3], 1); e.repeat(2, 1)
np.tile(k, (2, 3)); np.tile(x, 2); np.tile(f, (0, 1))
x.argmax(); x.argmin(1, keepdims=True); n.argmax(keepdims=True); i.nonzero(); np.where(b)
np.where(b, f, 0); np.where(i, 1, 2.5); np.where(True, i, f); np.count_nonzero(z, 0)
np.searchsorted(np.sort(n), f); k.searchsorted(2, "right", k.argsort())
np.sort(x, 0); np.sort(z); np.sort(f, None); i.argsort(stable=True); z.argsort(0, stable=True)
np.unique(n); np.unique(n, equal_nan=False); np.unique(i, True, True, True); np.unique(z)
np.unique(e); np.unique(r, True, True, True, 0); np.unique(r.T, axis=1); np.unique_all(z)
np.unique_counts(n)
np.isin(i, k); np.isin(n, n, invert=True); np.isin(z, [1j, 2]); np.isin(big, u); np.isin(k, e)
x.sum(); x.sum((0, 2), keepdims=True); i.sum(dtype="i1"); b.sum(0); f.sum(1, where=b, initial=3)
big.sum(); u.sum(); big.cumsum(); e.sum(0); s.sum(); f.sum(dtype=float); i.prod(0, where=b)
f.prod(initial=2); x.min(1); i.max(0, where=b, initial=-9); e.max(0, initial=1); n.max()
i.mean(0); z.mean(where=b); f.mean(1, float); f.mean(1, where=b); x.var(1, ddof=1); z.std()
f.std(1, ddof=0.5); z.var(1, where=b); np.var(i, 0, correction=1); f.var(0, mean=f[:1] * 0)
i.cumsum(); f.cumprod(1); i.cumsum(0, "f4"); np.cumulative_sum(i, axis=1, include_initial=True)
np.cumulative_prod(k + 1, include_initial=True); b.all(0); z.any(); e.all(0); e.any()
i.all(where=b); np.diff(x, 2, 1); np.diff(b); np.diff(i, prepend=0, append=f); np.diff(k, 9)
"""

REFUSALS = """
np.stack([f, k]); np.concatenate([f, k]); np.concatenate([s, s]); f.repeat(-1); f.repeat(k, 1)
np.take(k, [4]); x.sum(3); x.sum((0, 0)); e.max(); f.max(where=b); np.squeeze(f, 0); s.nonzero()
np.cumulative_sum(f); np.diff(k, -1); np.where(b, 1); np.tile(k, -1); np.linspace(s, 1, -1)
np.take_along_axis(f, k, 0); np.moveaxis(x, (0, 1), 0); np.eye(-1, like=x); f.sum(where=i)
"""


def listed(text):
    return [call for line in text.strip().splitlines() for call in line.split("; ")]


def remote(client):
    return {"np": np, **{name: client.asarray(x) for name, x in GIVEN.items()}}


@pytest.mark.parametrize("call", listed(CALLS))
def test_a_call_gives_what_numpy_gives(client, call):
    with client.no_downloads():
        results = eval(call, remote(client)), eval(call, {"np": np, **GIVEN})
    for ours, theirs in zip(*(r if isinstance(r, tuple) else [r] for r in results), strict=True):
        assert type(ours) is teleflop.Array
        if theirs.dtype.kind in "fc":
            bound = 16 * np.finfo(theirs.dtype).eps
            np.testing.assert_allclose(ours.numpy(), theirs, bound, strict=True)
        else:
            np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("call", listed(REFUSALS))
def test_a_call_raises_at_once_what_numpy_raises(client, call):
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        eval(call, {"np": np, **GIVEN})
    with pytest.raises(expected.type):
        eval(call, remote(client))


@pytest.mark.parametrize(
    "call",
    listed("""
np.flip(x, 0); np.moveaxis(x, 0, 2); np.expand_dims(x, 1); np.unstack(x)[1]; x[:1].squeeze()
np.roll(x, 0); np.tile(x, 1); x.repeat(1, 0); x.take(1, 0); np.concatenate([x]); x.clip()
"""),
)
def test_a_result_is_a_view_only_where_numpys_is(client, call):
    names = remote(client), {"np": np, "x": GIVEN["x"].copy()}
    for each in names:
        eval(call, each)[...] = 0
    np.testing.assert_array_equal(names[0]["x"].numpy(), names[1]["x"])
