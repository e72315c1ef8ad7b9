"""Runs every kernel on the GPU, for compute-sanitizer to watch."""

import cupy
import numpy as np
from gmpy2 import fac, isqrt, mpz

from integration.backends.bigint.operands import down, up
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.loader import Loader

cupy.cuda.set_allocator(None)  # The pool would hide an access just past the end of an array.
engine = CudaIntegers(Multiplier(Gpu(cupy, Loader(stream=0).kernel)))

for radix in (2, 10):
    for bits in (5, 3000, 40_000, 400_000):
        a, b = [1 - mpz(2) ** bits, mpz(3) ** (bits // 2), 0], mpz(10) ** (bits // 4) - 1
        x, y = up(engine, a, radix), up(engine, b, radix)
        assert down(engine, engine.multiply(x, y)) == [i * b for i in a]
        assert down(engine, engine.add(x, y)) == [i + b for i in a]
        assert engine.compare(x, y).tolist() == [(i > b) - (i < b) for i in a]
        if bits < 10_000:
            assert down(engine, engine.divmod(x, y)[1]) == [i % b for i in a]
            assert down(engine, engine.bitwise_and(engine.shift(x, -3), y)) == [
                i >> 3 & b for i in a
            ]

# Groups of three size classes, in no order.
for radix in (2, 10):
    a = [mpz(-3) ** (50_000 if i == 7 else 500 * (i % 5 == 1) + i % 3) for i in range(150)]
    x, rows = up(engine, a, radix), [i * 7 % 150 for i in range(150)]
    y, b = engine.take(x, cupy.array(rows), (150,)), [a[i] for i in rows]
    z = engine.bitwise_xor(engine.where(engine.subtract(x, y), x, y), y)
    engine.measure(z)
    joined = engine.concatenate([z, engine.take(x, range(149, 0, -2), (75,))])
    assert down(engine, joined) == [i ^ j for i, j in zip(a, b, strict=True)] + a[:0:-2]

# Two stages in the outer pass, then three, then an inner pass.
for bits in (2**20, 2**24, 21 * 2**21 + 1):
    x = up(engine, 2**bits - 1)
    assert down(engine, engine.multiply(x, x)) == 2 ** (2 * bits) - 2 ** (bits + 1) + 1

# Modulo 2^n - 1 and 2^n + 1, in one block and in many. A residue of m - 1 takes a second attempt.
for n, sign in ((8200, 1), (110_000, -1), (2**20, 1)):
    m = mpz(2) ** n + sign
    a = [m - 1, -(mpz(3) ** (n // 2))]
    x, modulus = up(engine, a), up(engine, m)
    assert down(engine, engine.mulmod(x, x, modulus)) == [i * i % m for i in a]
    assert down(engine, engine.mulmod(x, up(engine, 1), modulus)) == [i % m for i in a]

powers = engine.powmod(up(engine, 7), up(engine, [5, 2]), up(engine, 3**6000), lambda _: None)
assert down(engine, powers) == [7**5, 7**2]

for radix in (2, 10):
    a = [mpz(7) ** 900, 0, 1, 2**64 - 1, 10**30]
    x, exponents = up(engine, a, radix), np.array([3, 0, 2, 5, 1])
    assert down(engine, engine.isqrt(x, lambda _: None)) == list(map(isqrt, a))
    powers = engine.power(x, exponents, engine.log2(x).get(), lambda _: None)
    assert down(engine, powers) == [i ** int(j) for i, j in zip(a, exponents, strict=True)]
    factors = up(engine, list(range(1, 300)), radix)
    assert down(engine, engine.product(factors, lambda _: None)) == fac(299)

# In lanes: one, some with lanes left over, and a whole warp. Both rings, and both kinds of inverse.
for bits, count in ((100, 33), (700, 11), (8192, 2), (9000, 32)):
    a = [mpz(5) ** (bits // 3 + k) for k in range(count)]
    for m in (mpz(2) ** bits, mpz(3) ** (bits * 5 // 8)):
        x, modulus = up(engine, a), up(engine, m)
        assert down(engine, engine.mulmod(x, x, modulus)) == [i * i % m for i in a]
        e = -21 if bits < 1000 else 2
        powers = engine.powmod(x, up(engine, e), modulus, lambda _: None)
        assert down(engine, powers) == [pow(i, e, m) for i in a]

assert down(engine, engine.gcd(up(engine, [0, 12]), up(engine, 6**9000), lambda _: None))[1] == 12

for shape in ((3, 8), (5, 1024), (1, 2**15)):
    values = cupy.arange(np.prod(shape)).reshape(shape)
    assert engine.ntt(engine.ntt(values, inverse=False), inverse=True).tolist() == values.tolist()

coefficients = engine.from_integers(cupy.array([-2, 3]))
assert down(engine, engine.poly_mul(coefficients, coefficients)) == [4, -12, 9]
