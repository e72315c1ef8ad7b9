"""Products and powers modulo numbers that are too long for registers.

Operands have any sign and length, but no exponent is negative. Results are from 0 to m - 1.
"""

from teleflop_worker.backends.cuda.bigint.arithmetic import add, bitwise_and, one, shift, subtract
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.interface import Progress


def multiply(a: Numbers, b: Numbers, m: Modulus) -> Numbers:
    return m.reduce(m.multiply(a, b))


def power(a: Numbers, exponent: Numbers, m: Modulus, progress: Progress) -> Numbers:
    """Square and multiply, where each row's factor is 1 + bit * (a - 1)."""
    x, less, bits = one(a), subtract(m.reduce(a), one(a)), max(exponent.digits, 1)
    for done in range(bits):
        bit = bitwise_and(shift(exponent, done + 1 - bits), one(a))
        x = multiply(m.multiply(x, x), add(m.multiply(bit, less), one(a)), m)
        progress(done / bits)
    return x
