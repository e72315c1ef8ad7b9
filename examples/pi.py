"""Writes 31415…, π to n decimals, by the Chudnovskys' series: python pi.py 100000000 pi.txt"""

import sys

from teleflop import Client

DECIMALS_PER_TERM = 14.18
GUARD_BITS = 64


def join(left, right):
    """Two runs of terms as one. A run's sum is t / q, and it scales the next run by p / q."""
    (p, q, t), (next_p, next_q, next_t) = left, right
    return p * next_p, q * next_q, t * next_q + p * next_t


def binary_splitting(runs):
    """Each level joins all neighbours at once. A run without a neighbour goes to the total."""
    total = 1, 1, 0
    while count := len(runs[0]):
        if count % 2:
            total = join([x[-1] for x in runs], total)
        runs = join([x[:-1:2] for x in runs], [x[1::2] for x in runs])
    return total


def pi(job, decimals):
    """π 10^decimals, rounded down. It is stored in decimal, so that its download is a copy."""
    k = job.arange(start=1, stop=int(decimals / DECIMALS_PER_TERM) + 4)
    p = ((5 - 6 * k) * (2 * k - 1)).astype("bigint") * (6 * k - 1)
    q = (k * k).astype("bigint") * k * (640320**3 // 24)
    _, q, t = binary_splitting((p, q, p * (13591409 + 545140134 * k)))

    root = (10005 * job.array(100, "bigint") ** decimals << 2 * GUARD_BITS).isqrt()
    scaled = 426880 * root * q // (13591409 * q + t) >> GUARD_BITS
    return job.bigint_radix(a=scaled, radix=10)


if __name__ == "__main__":
    job = Client().pipeline()
    [digits] = job.submit(pi(job, int(sys.argv[1]))).wait().outputs.values()
    digits.save(sys.argv[2])
