"""Tests whether 2^n - 1 is prime, for an odd prime n: python lucas_lehmer.py 44497"""

import sys

from teleflop import Client


def is_mersenne_prime(gpu, n):
    p = gpu.pipeline()
    mersenne = p.array(2**n - 1, "bigint")
    with p.repeat(n - 2, s=p.array(4, "bigint")) as loop:
        s = loop.s * loop.s - 2
        for _ in range(2):  # 2^n is 1 modulo 2^n - 1, so the high bits are added to the low.
            s = (s & mersenne) + (s >> n)
        loop.s = s
    return p.run(loop.s % mersenne) == 0


if __name__ == "__main__":
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 44497
    print(f"2^{n} - 1 is {'prime' if is_mersenne_prime(Client(), n) else 'composite'}")
