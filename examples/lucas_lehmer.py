"""Tests whether 2^n - 1 is prime, for an odd prime n: python lucas_lehmer.py 44497"""

import sys

from teleflop import Client


def residue(gpu, n):
    """s -> s^2 - 2 modulo 2^n - 1, taken n - 2 times from 4. It ends in 0 only for a prime."""
    p = gpu.pipeline()
    mersenne = p.array(2**n - 1, "bigint")
    with p.repeat(n - 2, s=p.array(4, "bigint")) as loop:
        loop.s = p.bigint_mulmod(a=loop.s, b=loop.s, modulus=mersenne) - 2
    return p.run(loop.s % mersenne)


def is_mersenne_prime(gpu, n):
    return residue(gpu, n) == 0


if __name__ == "__main__":
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 44497
    print(f"2^{n} - 1 is {'prime' if is_mersenne_prime(Client(), n) else 'composite'}")
