"""Modular powers and greatest common divisors on GMP, in calls short enough to give way between."""

from collections.abc import Callable, Iterable
from functools import cache, partial

import gmpy2
from gmpy2 import mpz

from teleflop.ops.modular import MAX_GCD_BITS, not_invertible, too_long_for_gcd
from teleflop_worker.backends.interface import Progress

_LONGEST_CALL = 2**40
"""The exponent's bits times the square of the modulus's. GMP takes a third of a second for it."""
_WINDOW = 4
FOLDED_BITS = 2048
"""Below this, GMP divides sooner than Python can shift and add."""


def each(
    function: Callable[..., mpz], rows: Iterable[tuple[mpz, ...]], count: int, progress: Progress
) -> list[mpz]:
    """`function` of each row, and of a Progress for its share of the work."""

    def within(done: int, fraction: float) -> None:
        progress((done + fraction) / count)

    results = []
    for done, row in enumerate(rows):
        results.append(function(*row, partial(within, done)))
        within(done, 1)
    return results


def remainder(x: mpz, modulus: mpz) -> mpz:
    """x % modulus. For 2^n - 1 and 2^n + 1, the bits above n are added to the rest or taken off."""
    n = modulus.bit_length()
    if modulus > 0 and modulus.bit_scan0() == n:
        high, low = gmpy2.f_divmod_2exp(x, n)
        x = low + high
    elif modulus > 0 and modulus.is_odd() and modulus.bit_scan1(1) == n - 1:
        high, low = gmpy2.f_divmod_2exp(x, n - 1)
        x = low - high
    return x % modulus  # With a short quotient, this takes linear time.


def powmod(a: mpz, exponent: mpz, modulus: mpz, progress: Progress) -> mpz:
    if not modulus:
        raise ZeroDivisionError
    if exponent < 0:
        a, exponent = _inverse(a, modulus), -exponent
    if exponent.bit_length() * max(modulus.bit_length(), 256) ** 2 <= _LONGEST_CALL:
        return gmpy2.powmod(a, exponent, abs(modulus)) % modulus
    a, x = a % modulus, 1 % modulus
    table = cache(lambda digit: gmpy2.powmod(a, digit, abs(modulus)))
    for low in reversed(range(0, exponent.bit_length(), _WINDOW)):
        for _ in range(_WINDOW):
            x = remainder(x * x, modulus)
            progress(1 - low / exponent.bit_length())
        if digit := exponent[low : low + _WINDOW]:
            x = remainder(x * table(digit), modulus)
    return x


def gcd(a: mpz, b: mpz, progress: Progress) -> mpz:
    if min(a.bit_length(), b.bit_length()) > MAX_GCD_BITS:
        raise too_long_for_gcd("a and b")
    return gmpy2.gcd(a, b)


def _inverse(a: mpz, modulus: mpz) -> mpz:
    if min(a.bit_length(), modulus.bit_length()) > MAX_GCD_BITS:
        raise too_long_for_gcd("The exponent is negative, but a and modulus")
    divisor, inverse, _ = gmpy2.gcdext(a, modulus)
    if divisor != 1:
        raise not_invertible()
    return inverse
