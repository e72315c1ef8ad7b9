"""Solves a symmetric positive definite system. The matrix goes up once, and the loop is one job."""

import numpy as np

from teleflop import Client


def conjugate_gradient(gpu, matrix, b, tolerance=1e-10, most_passes=500):
    """The solution of matrix @ x = b, and the passes that it took."""
    p = gpu.pipeline()
    a = p.array(matrix)
    with p.repeat(most_passes, x=np.zeros_like(b), r=b, d=b, size=b @ b) as loop:
        image = a @ loop.d
        step = loop.size / (loop.d @ image)
        loop.x += step * loop.d
        loop.r -= step * image
        size = loop.r @ loop.r
        loop.d = loop.r + size / loop.size * loop.d
        loop.size = size
        loop.until(size <= tolerance**2 * (b @ b))
    return p.run(loop.x, loop.iterations)


def spring_chain(n):
    """A dense matrix whose condition number is about 400."""
    return 2.01 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)


if __name__ == "__main__":
    gpu, a, b = Client(), spring_chain(4096), np.ones(4096)
    x, passes = conjugate_gradient(gpu, gpu.upload(a), b)
    print(f"{passes} passes, residual {np.linalg.norm(a @ x - b):.1e}")
