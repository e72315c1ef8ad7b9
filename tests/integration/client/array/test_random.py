"""`Client.rng`: each distribution against its law, and the stream."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

N, LEVEL = 50_000, 1e-3


@pytest.fixture
def rng(client):
    with client.no_downloads():
        yield client.rng(16)


def assert_frequencies(counts, probabilities):
    assert stats.chisquare(counts, np.multiply(probabilities, np.sum(counts))).pvalue > LEVEL


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("random", {}, stats.uniform()),
        ("random", {"dtype": "float32"}, stats.uniform()),
        ("uniform", {"low": -2, "high": 5}, stats.uniform(-2, 7)),
        ("standard_normal", {}, stats.norm()),
        ("standard_normal", {"dtype": "float32"}, stats.norm()),
        ("normal", {"loc": 3, "scale": 0.5}, stats.norm(3, 0.5)),
        ("lognormal", {"mean": 1, "sigma": 2}, stats.lognorm(2, scale=np.e)),
        ("exponential", {"scale": 4}, stats.expon(scale=4)),
        *[("gamma", {"shape": k, "scale": 3}, stats.gamma(k, scale=3)) for k in (0.05, 1, 7, 1e6)],
        ("chisquare", {"df": 3}, stats.chi2(3)),
        ("standard_t", {"df": 2.5}, stats.t(2.5)),
        *[("beta", {"a": a, "b": b}, stats.beta(a, b)) for a, b in [(0.3, 0.5), (2, 40)]],
    ],
)
def test_a_continuous_distribution_follows_its_law(rng, name, parameters, law):
    draws = getattr(rng, name)(size=N, **parameters).numpy()
    assert draws.dtype == parameters.get("dtype", "float64")
    assert stats.kstest(draws, law.cdf).pvalue > LEVEL
    assert stats.spearmanr(draws[1:], draws[:-1]).pvalue > LEVEL


def assert_counts(draws, law):
    tops = np.unique(law.ppf(np.linspace(0.002, 0.998, 40)))
    tops = tops[tops < law.support()[1]]
    counts = np.bincount(np.searchsorted(tops, draws), minlength=len(tops) + 1)
    assert draws.dtype == np.int64
    assert_frequencies(counts, np.diff(law.cdf(tops), prepend=0, append=1))


@pytest.mark.parametrize("lam", [0.02, 1, 9.9, 10, 300, 1e10])
def test_poisson_follows_its_law(rng, lam):
    assert_counts(rng.poisson(lam, N).numpy(), stats.poisson(lam))


def test_binomial_follows_its_law(rng):
    n, p = [0, 40, 40, 3, 17, 1000, 10**6], [0.5, 0, 1, 0.9, 0.5, 0.004, 0.3]
    draws = rng.binomial(n, p, (N // 5, len(n))).numpy()
    assert (draws[:, :3] == [0, 0, 40]).all()
    for k in range(3, len(n)):
        assert_counts(draws[:, k], stats.binom(n[k], p[k]))


def test_each_share_of_a_dirichlet_is_a_beta(rng):
    alpha = [0.2, 1, 5]
    draws = rng.dirichlet(alpha, N).numpy()
    np.testing.assert_allclose(draws.sum(axis=1), 1)
    for shares, a in zip(draws.T, alpha, strict=True):
        assert stats.kstest(shares, stats.beta(a, sum(alpha) - a).cdf).pvalue > LEVEL


def test_shuffle_reorders_an_array_in_place(client, rng):
    rows = np.arange(40).reshape(20, 2)
    rng.shuffle(x := client.asarray(rows))
    assert sorted(x.tolist()) == rows.tolist() != x.tolist()


def test_parameters_may_be_arrays(client, rng):
    means = [0, 2, 50]
    draws = rng.poisson(client.asarray(means), (N, 3)).numpy()
    assert not draws[:, 0].any()
    for column in (1, 2):
        assert_counts(draws[:, column], stats.poisson(means[column]))
    for draws, k in zip(rng.gamma([[0.5], [9]], size=(2, N)).numpy(), (0.5, 9), strict=True):
        assert stats.kstest(draws, stats.gamma(k).cdf).pvalue > LEVEL
    for high in ([2, 5], client.asarray([2, 5])):
        assert rng.integers(high, size=(999, 2)).max(axis=0).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-3, 9, "int64"),
        (-128, 128, "int8"),
        (0, 2, "bool"),
        (0, 3 * 2**62, "uint64"),  # A plain remainder would favour the first third.
        (-(2**63), 2**63, "int64"),
    ],
)
def test_integers_are_uniform(rng, low, high, dtype):
    draws = rng.integers(low, high, N, dtype).numpy()
    cells = 3 if (high - low) % 3 == 0 else 2
    counts = np.bincount([(int(n) - low) * cells // (high - low) for n in draws])
    assert draws.dtype == dtype
    assert_frequencies(counts, [1 / cells] * cells)


def test_integers_reach_their_endpoint_only_if_asked(rng):
    assert np.unique(rng.integers(3, size=99)).tolist() == [0, 1, 2]
    assert np.unique(rng.integers(1, 3, 99, endpoint=True)).tolist() == [1, 2, 3]


def test_a_permutation_has_every_order_alike(rng):
    order = rng.permutation(N * 3).numpy()
    assert np.array_equal(np.sort(order), np.arange(N * 3))
    patterns = Counter(map(tuple, order.reshape(N, 3).argsort()))
    assert_frequencies([patterns[each] for each in itertools.permutations(range(3))], [1 / 6] * 6)
    rows = np.arange(40).reshape(20, 2)
    assert sorted(shuffled := rng.permutation(rows).tolist()) == rows.tolist() != shuffled


def test_choice_follows_its_probabilities(rng):
    draws = rng.choice([10, 20, 30, 40], N, p=[0.2, 0, 0.5, 0.3]).numpy()
    assert_frequencies([np.sum(draws == each) for each in (10, 30, 40)], [0.2, 0.5, 0.3])
    assert 20 not in draws
    assert_frequencies(np.bincount(rng.choice(5, N).numpy()), [0.2] * 5)
    assert rng.choice(np.eye(4), (2, 3), axis=1).shape == (4, 2, 3)


def test_choice_without_replacement_repeats_nothing(rng):
    assert sorted(rng.choice(50, 50, replace=False).tolist()) == list(range(50))
    p = np.tile([1, 3], 10 * N) / (40 * N)
    draws = rng.choice(len(p), 2000, replace=False, p=p).numpy()
    assert len(set(draws)) == 2000
    assert_frequencies(np.bincount(draws % 2), [0.25, 0.75])


def test_multivariate_normal_is_normal_in_every_direction(rng):
    mean, cov = np.array([1, -2, 0]), np.array([[2, 1, 3], [1, 1, 2], [3, 2, 5]])  # of rank 2
    draws = rng.multivariate_normal(mean, cov, N).numpy()
    for direction in [*np.eye(3), np.array([1, -2, 0.5])]:
        law = stats.norm(direction @ mean, np.sqrt(direction @ cov @ direction))
        assert stats.kstest(draws @ direction, law.cdf).pvalue > LEVEL


def test_random_is_made_of_the_philox_stream(client, rng):
    words = client.random(shape=[12], seed=16, distribution="bits").result
    found = [*rng.random(5, "float32").tolist(), *rng.random(7, "float32").tolist()]
    assert found == ((words >> 8) / 2**24).tolist()


def test_an_array_has_one_value_however_often_it_is_evaluated(client):
    rng = client.rng()
    x = rng.normal(size=20_000)
    doubled, negated = x * 2, -x
    del x  # Each job then has to draw it, or keep it.
    assert np.array_equal(doubled.numpy(), -2 * negated.numpy())
    assert np.array_equal(client.rng(rng.seed).normal(size=20_000).numpy(), -negated.numpy())
    assert not np.isin(rng.normal(size=20_000).numpy(), -negated.numpy()).any()
    assert float(one := rng.random()) == float(one + 0)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng: rng.normal(0, -1), "negative"),
        (lambda rng: rng.normal([0, 1], size=1), "broadcast"),
        (lambda rng: rng.random(-1), "negative"),
        (lambda rng: rng.uniform(2, 1), "high - low"),
        (lambda rng: rng.gamma(np.nan), "finite"),
        (lambda rng: rng.beta(0, 1), "above 0"),
        (lambda rng: rng.binomial(5, 1.5), "between 0 and 1"),
        (lambda rng: rng.poisson(1e11), "lam"),
        (lambda rng: rng.integers(3, 3), "below high"),
        (lambda rng: rng.integers(300, dtype="uint8"), "do not fit"),
        (lambda rng: rng.choice(3, 4, replace=False), "larger than the population"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), "sum to 1"),
        (lambda rng: rng.multivariate_normal([0, 0], [[1, 2], [2, 1]]), "semidefinite"),
    ],
)
def test_bad_parameters_are_refused_at_once(rng, draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw(rng)
