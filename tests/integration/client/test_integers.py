"""Big integers have Python's operators: as Arrays, as lazy arrays and as handles."""

import math
import random

import gmpy2
import numpy as np
import pytest

from teleflop import Array
from teleflop.client._http import Http
from teleflop.errors import InvalidRequest, OutOfMemory, ShapeMismatch, TooLarge, UnsupportedDtype

X = [3**100, -(2**64), 0, 7, -1, 5**300]
Y = [-(7**20), 3, 2**70, 7, 2**64 - 1, -11]
M = 2**127 - 1


def each(function, *operands):
    return np.frompyfunc(function, len(operands), 1)(*operands)


def formulas(x, y):
    return (
        *(x + y, 1 - x, x * 3**50, x // y, 10**40 % y, -x, +x, abs(x), ~x),
        *(x & y, x | y, 255 ^ x, x << 70, x >> 3, x >> 2**70, x < y, x <= 7, x**3, 2 ** abs(y[1])),
        *(x[::-2], x[4:1], x[-1], x[[5, 0, 0]], x[1:] * y[:-1], x.sum(), y.prod()),
    )


def functions(x, y):
    joined = np.concatenate([x[:2], [1, -(2**80)], np.take(y, [5, 0, 0]), y], 0)
    return np.gcd(x, y), np.where(x > y, x, -5), joined, np.sum(x), np.prod(y), x == y


def methods(x, y):
    return *divmod(x, y), pow(y, abs(x), M), pow(y, -1, M), x.bit_length(), abs(x).isqrt()


def expected_methods(x, y):
    powers = each(pow, y, abs(x), M), each(pow, y, -1, M)
    return x // y, x % y, *powers, each(int.bit_length, x), each(math.isqrt, abs(x))


def listed(values):
    return [np.asarray(x.numpy() if isinstance(x, Array) else x, object).tolist() for x in values]


@pytest.fixture
def exact():
    return np.array(X, object), np.array(Y, object)


def test_arrays_equal_pythons_integers(client, exact):
    x, y = client.asarray(X), client.asarray(Y, "bigint")
    with client.no_downloads():
        results = *formulas(x, y), *functions(x, y), *methods(x, y)
    expected = *formulas(*exact), *functions(*exact), *expected_methods(*exact)
    assert all(isinstance(result, Array) for result in results)
    assert listed(results) == listed(expected)


def test_lazy_arrays_equal_pythons_integers(client, exact):
    p = client.pipeline()
    x, y = p.array(X, "bigint"), p.array(client.upload(exact[1]))
    results = p.run(*formulas(x, y), *functions(x, y), *methods(x, y))
    expected = *formulas(*exact), *functions(*exact), *expected_methods(*exact)
    assert listed(results) == listed(expected)


def test_handles_give_arrays_and_numpys_functions_download_them(client, exact):
    x, y = map(client.upload, exact)
    results = *formulas(x, y), *methods(x, y)
    assert all(isinstance(result, Array) for result in results)
    assert listed(results) == listed((*formulas(*exact), *expected_methods(*exact)))
    assert type(np.sum(x)) is int
    assert listed([np.gcd(x, y)]) == listed([np.gcd(*exact)])


def test_other_integers_become_big_ones_where_they_meet_them(client):
    x, small = client.asarray(X), client.asarray(np.arange(6, dtype=np.int8))
    long, handle = 7**100_000, client.upload(np.array(X, object))
    products = [i * value for i, value in enumerate(X)]
    assert (small * x).tolist() == (np.arange(6) * x).tolist() == products
    assert (small * handle).tolist() == products
    assert np.where(small > 3, x, small).tolist() == [0, 1, 2, 3, *X[4:]]
    assert np.where(small > 3, handle, 0).tolist() == [0, 0, 0, 0, *X[4:]]
    many = np.arange(2**64 - 20_000, 2**64, dtype=np.uint64)
    assert int(client.asarray(many, "bigint").sum()) == sum(many.tolist())
    assert x[small % 2 == 1].tolist() == X[1::2]
    assert x[[]].tolist() == []
    assert int((x[0] + long) * gmpy2.mpz(3) - 3 * long) == 3 * X[0]
    assert int(client.asarray(np.arange(1, 31)).astype("bigint").prod()) == math.factorial(30)
    assert x[2:5].astype(np.int16).tolist() == X[2:5]


def test_an_array_of_big_integers_never_changes_and_can_be_kept(client):
    x = first = client.asarray(X)
    x += 1
    assert first.tolist() == X
    assert x.persist().numpy().tolist() == [value + 1 for value in X]
    long = client.asarray(X) << 2**20
    assert (long.persist() >> 2**20).tolist() == X
    assert range(10)[first[3]] == 7
    assert str(client.asarray(10**5000)) == "1" + "0" * 5000
    with pytest.raises(TypeError, match="cannot be written"):
        x[0] = 1


def test_a_short_base_takes_an_exponent_that_a_long_one_could_not(client):
    p = client.pipeline()
    assert p.run(p.array(-1, "bigint") ** 10**9) == int(client.asarray(-1, "bigint") ** 10**9) == 1


def test_an_unequal_batch_takes_a_mask_and_makes_a_tree(client):
    values = [2**2**20 + 1, *range(2, 2**14 + 1)]
    x = client.asarray(values)
    kept = int(x[x % 2 == 1].sum())
    while len(x) > 1:
        x = x[::2] * x[1::2]
    is_same = (kept, int(x[0])) == (sum(values[::2]), values[0] * math.factorial(2**14))
    assert is_same
    with pytest.raises((TooLarge, OutOfMemory)):
        int((client.asarray(values)[np.zeros(2**21, int)] + 1).sum())


def test_what_big_integers_lack_is_refused_on_its_line(client):
    for x in (client.asarray(X), client.pipeline().array(X, "bigint")):
        for mistake, error, text in (
            (lambda x: x / 2, UnsupportedDtype, "no divide"),
            (lambda x: x * 1.5, InvalidRequest, "1.5"),
            (lambda x: x + x[1:], ShapeMismatch, "do not broadcast"),
            (lambda x: x << np.arange(6), InvalidRequest, "one integer"),
            (lambda x: x << 2**70, TooLarge, "The shift is"),
            (np.flip, (TypeError, UnsupportedDtype), "no flip|flip of big integers"),
            (lambda x: x.sum(axis=1), ShapeMismatch, "no axis 1"),
            (lambda x: x[6], IndexError, "outside|out of range"),
        ):
            with pytest.raises(error, match=text):
                mistake(x)
    with pytest.raises(TypeError, match="sort of big integers"):
        np.sort(client.asarray(X))
    with pytest.raises(ZeroDivisionError):
        int(client.asarray(X)[0] % 0)
    with pytest.raises(ValueError, match="shape"):
        client.asarray([[2**70]])


def test_a_long_binary_number_comes_down_in_ranges(client, monkeypatch, tmp_path):
    ranges, read_range = [], Http.read_range
    monkeypatch.setattr(Http, "read_range", lambda *a: ranges.append(a[-2:]) or read_range(*a))
    number = -random.Random(1).getrandbits(2**27)
    is_same = client.upload(number).numpy().item() == number
    assert is_same
    assert len(ranges) > 1

    ranges.clear()
    (tmp_path / "decimal.txt").write_text("9" * 200_000)
    decimal = client.upload(tmp_path / "decimal.txt", dtype="bigint")
    is_same = decimal.numpy().item() == 10**200_000 - 1
    assert is_same
    assert not ranges
