"""Finds the RSA moduli that share a prime, by Bernstein's trees: python batch_gcd.py moduli.txt

The file has one modulus a line. All of it is one job, so no level of a tree crosses the network.
"""

import sys
from pathlib import Path

import numpy as np

from teleflop import Client


def product_tree(level):
    """The levels from the leaves to the root. Each number is the product of two below it."""
    levels = [level]
    while len(level) > 1:
        pairs = level[:-1:2] * level[1::2]
        level = np.concatenate([pairs, level[-1:]]) if len(level) % 2 else pairs
        levels.append(level)
    return levels


def shared_factors(gpu, moduli):
    """For each modulus n, its gcd with the product of all the others. That is 1 for a sound key."""
    job = gpu.pipeline()
    n = job.array(moduli, "bigint")
    *levels, remainders = product_tree(n)
    for level in reversed(levels):  # The root modulo the square of each node.
        remainders = remainders[job.arange(stop=len(level)) // 2] % (level * level)
    return job.run(np.gcd(remainders // n, n))


if __name__ == "__main__":
    for line, factor in enumerate(shared_factors(Client(), Path(sys.argv[1])), 1):
        if factor != 1:
            print(f"Modulus {line} shares the factor {factor:#x}")
