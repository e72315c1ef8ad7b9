"""Handles and lazy arrays answer a question about their values rightly, or raise."""

import operator

import numpy as np
import pytest


def test_a_handle_is_compared_with_numbers_by_its_values(client):
    zero, row, big = client.upload(np.float64(0)), client.upload([0, 1]), client.upload(2**70)
    assert (zero == 0, zero != 0, bool(zero), zero in [1, 0]) == (True, False, False, True)
    assert (big == 2**70, bool(big)) == (True, True)
    assert ((row == 0).tolist(), (row != [0, 2]).tolist()) == ([True, False], [False, True])
    with pytest.raises(ValueError, match="neither true nor false"):
        bool(row)
    for ask in (int, float, len, list, lambda h: 0 in h):
        with pytest.raises(TypeError):
            ask(zero)


def test_handles_compare_and_hash_as_references(client):
    first, second = client.upload([0, 1]), client.upload([0, 1])
    assert (first == first, first == second, operator.eq(first, None)) == (True, False, False)
    assert (first in [None, second, first], first in [second]) == (True, False)
    assert {first: 1, second: 2}[second] == 2


def test_a_lazy_array_gives_no_answer_that_needs_its_value(client):
    p = client.pipeline()
    row = p.array([1.0, 2.0])
    for ask in (np.asarray, lambda x: np.array([x, x]), lambda x: 1 in x, bool, int, float):
        for lazy in (row, row[0]):
            with pytest.raises(TypeError):
                ask(lazy)
    with pytest.raises(TypeError):
        list(row[0])
    assert p.run(*row) == (1, 2)
