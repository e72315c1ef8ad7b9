"""The CPU's remainder by shifts, against Python's."""

import pytest
from gmpy2 import mpz

from teleflop_worker.backends.cpu.modular import remainder


@pytest.mark.parametrize("offset", [-3, -1, 0, 1, 2, 3])
@pytest.mark.parametrize("n", [2, 64, 2203])
def test_remainder_equals_pythons_at_and_beside_the_special_moduli(n, offset):
    for m in (2**n + offset, -(2**n) - offset):
        for x in (0, 1, m, m - 1, m + 1, (m - 1) ** 2, 4**n, 4**n - 1, 3 ** (5 * n)):
            assert [remainder(mpz(sign * x), mpz(m)) for sign in (1, -1)] == [x % m, -x % m]
