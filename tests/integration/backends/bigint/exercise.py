"""Runs every kernel on the GPU, for compute-sanitizer to watch."""

import re

import cupy
import numpy as np
from gmpy2 import fac, isqrt, mpz

from integration.backends.bigint.operands import down, up
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.compiler import KERNELS
from teleflop_worker.backends.cuda.loader import Loader


def ignore(fraction):
    pass


def long_moduli(engine):
    """In one block and in many. A residue of m - 1 takes a second attempt."""
    for n, sign in ((8200, 1), (110_000, -1), (2**20, 1)):
        m = mpz(2) ** n + sign
        a = [m - 1, -(mpz(3) ** (n // 2))]
        x, modulus = up(engine, a), up(engine, m)
        assert down(engine, engine.mulmod(x, x, modulus)) == [i * i % m for i in a]
        assert down(engine, engine.mulmod(x, up(engine, 1), modulus)) == [i % m for i in a]
    powers = engine.powmod(up(engine, 7), up(engine, [5, 2]), up(engine, 3**6000), ignore)
    assert down(engine, powers) == [7**5, 7**2]


def lanes(engine):
    """One, some with lanes left over, and a whole warp. Both rings, and both kinds of inverse."""
    for bits, count in ((100, 33), (700, 11), (8192, 2), (9000, 32)):
        a = [mpz(5) ** (bits // 3 + k) for k in range(count)]
        for m in (mpz(2) ** bits, mpz(3) ** (bits * 5 // 8)):
            x, modulus = up(engine, a), up(engine, m)
            assert down(engine, engine.mulmod(x, x, modulus)) == [i * i % m for i in a]
            e = -21 if bits < 1000 else 2
            powers = engine.powmod(x, up(engine, e), modulus, ignore)
            assert down(engine, powers) == [pow(i, e, m) for i in a]
    divisors = engine.gcd(up(engine, [0, 12]), up(engine, 6**9000), ignore)
    assert down(engine, divisors) == [6**9000, 12]
    assert down(engine, engine.gcd(up(engine, 15**2200), up(engine, -(6**90)), ignore)) == 3**90


def powers_roots_and_trees(engine):
    for radix in (2, 10):
        a = [mpz(7) ** 900, 0, 1, 2**64 - 1, 10**30]
        x, exponents = up(engine, a, radix), np.array([3, 0, 2, 5, 1])
        assert down(engine, engine.isqrt(x, ignore)) == list(map(isqrt, a))
        powers = engine.power(x, exponents, cupy.asnumpy(engine.log2(x)), ignore)
        assert down(engine, powers) == [i ** int(j) for i, j in zip(a, exponents, strict=True)]
        factors = up(engine, list(range(1, 300)), radix)
        assert down(engine, engine.product(factors, ignore)) == fac(299)


def unequal_lengths(engine):
    """Groups of three size classes, in no order."""
    for radix in (2, 10):
        a = [mpz(-3) ** (50_000 if i == 7 else 500 * (i % 5 == 1) + i % 3) for i in range(150)]
        x, rows = up(engine, a, radix), [i * 7 % 150 for i in range(150)]
        y, b = engine.take(x, cupy.array(rows), (150,)), [a[i] for i in rows]
        z = engine.bitwise_xor(engine.where(engine.subtract(x, y), x, y), y)
        engine.measure(z)
        joined = engine.concatenate([z, engine.take(x, range(149, 0, -2), (75,))])
        assert down(engine, joined) == [i ^ j for i, j in zip(a, b, strict=True)] + a[:0:-2]


def arithmetic(engine):
    for radix in (2, 10):
        for bits in (5, 3000, 40_000, 400_000):
            a, b = [1 - mpz(2) ** bits, mpz(3) ** (bits // 2), 0], mpz(10) ** (bits // 4) - 1
            x, y = up(engine, a, radix), up(engine, b, radix)
            assert down(engine, engine.multiply(x, y)) == [i * b for i in a]
            assert down(engine, engine.add(x, y)) == [i + b for i in a]
            assert engine.compare(x, y).tolist() == [(i > b) - (i < b) for i in a]
            if bits < 10_000:
                assert down(engine, engine.divmod(x, y)[1]) == [i % b for i in a]
                masked = engine.bitwise_and(engine.shift(x, -3), y)
                assert down(engine, masked) == [i >> 3 & b for i in a]


def transforms(engine):
    for shape in ((3, 8), (5, 1024), (1, 2**15)):
        x = cupy.arange(np.prod(shape)).reshape(shape)
        assert engine.ntt(engine.ntt(x, inverse=False), inverse=True).tolist() == x.tolist()
    coefficients = engine.from_integers(cupy.array([-2, 3]))
    assert down(engine, engine.poly_mul(coefficients, coefficients)) == [4, -12, 9]


def long_products(engine):
    """Two stages in the outer pass, then three, then an inner pass."""
    for bits in (2**20, 2**24, 21 * 2**21 + 1):
        x = up(engine, 2**bits - 1)
        assert down(engine, engine.multiply(x, x)) == 2 ** (2 * bits) - 2 ** (bits + 1) + 1


def main():
    cupy.cuda.set_allocator(None)  # The pool would hide an access just past the end of an array.
    loader = Loader(stream=0)
    declaration = re.compile(r"__global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)")
    texts = (path.read_text() for path in KERNELS.glob("bigint/*.cu"))
    unseen = {name for text in texts for name in declaration.findall(text)}

    def kernel(source, name, **defines):
        unseen.discard(name)
        return loader.kernel(source, name, **defines)

    engine = CudaIntegers(Multiplier(Gpu(cupy, kernel)))
    parts = long_moduli, lanes, powers_roots_and_trees, unequal_lengths, arithmetic, transforms
    for part in (*parts, long_products):
        print(part.__name__, flush=True)
        part(engine)
    assert not unseen, f"These kernels have not run: {unseen}"


if __name__ == "__main__":
    main()
