"""Modular powers and greatest common divisors on GMP, in calls short enough to give way between."""

from collections.abc import Callable, Iterable
from functools import cache
from time import monotonic

import gmpy2
from gmpy2 import mpz

from teleflop.ops.modular import MAX_GCD_BITS, not_invertible, too_long_for_gcd
from teleflop_worker.backends.interface import Progress

_LONGEST_CALL = 2**40
"""The exponent's bits times the square of the modulus's. GMP takes a third of a second for it."""
_BETWEEN_REPORTS = 0.001  # seconds
_WINDOW = 4
FOLDED_BITS = 2048
"""Below this, GMP divides sooner than Python can shift and add."""


def each(
    function: Callable[..., mpz], rows: Iterable[tuple[mpz, ...]], count: int, progress: Progress
) -> list[mpz]:
    """`function` of each row, and of a Progress for its share of the work."""

    def within(fraction: float) -> None:
        progress((len(results) + fraction) / count)

    results: list[mpz] = []
    due = 0.0
    for row in rows:
        results.append(function(*row, within))
        if monotonic() >= due:  # A report takes ten times as long as a row of short numbers.
            within(0)
            due = monotonic() + _BETWEEN_REPORTS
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
    stretch = _LONGEST_CALL // max(modulus.bit_length(), 256) ** 2
    if exponent.bit_length() <= stretch:
        return gmpy2.powmod(a, exponent, abs(modulus)) % modulus
    if modulus.bit_length() < FOLDED_BITS:
        return _in_stretches(a, exponent, abs(modulus), stretch // 2, progress) % modulus
    a, x = a % modulus, 1 % modulus
    table = cache(lambda digit: gmpy2.powmod(a, digit, abs(modulus)))
    for low in reversed(range(0, exponent.bit_length(), _WINDOW)):
        for _ in range(_WINDOW):
            x = remainder(x * x, modulus)
            progress(1 - low / exponent.bit_length())
        if digit := exponent[low : low + _WINDOW]:
            x = remainder(x * table(digit), modulus)
    return x


def _in_stretches(a: mpz, exponent: mpz, modulus: mpz, bits: int, progress: Progress) -> mpz:
    """GMP squares twice for each bit, and with a short modulus is still far ahead of Python."""
    x = mpz(1)
    for low in reversed(range(0, exponent.bit_length(), bits)):
        raised = gmpy2.powmod(x, mpz(1) << bits, modulus) if x != 1 else x
        x = raised * gmpy2.powmod(a, exponent[low : low + bits], modulus) % modulus
        progress(1 - low / exponent.bit_length())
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
