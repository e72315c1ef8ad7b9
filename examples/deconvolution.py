"""Sharpens a blurred image by the method of Richardson and Lucy."""

import numpy as np

from teleflop import Client


def richardson_lucy(gpu, image, blur, passes=50):
    p = gpu.pipeline()
    seen, flipped = p.array(image), blur[::-1, ::-1]
    with p.repeat(passes, estimate=np.full_like(image, image.mean())) as loop:
        predicted = p.convolve(x=loop.estimate, kernel=blur, mode="same")
        loop.estimate *= p.convolve(x=seen / (predicted + 1e-12), kernel=flipped, mode="same")
    return p.run(loop.estimate)


def star_field(size):
    """Points of light on a faint sky, and a Gaussian blur."""
    rng, sky = np.random.default_rng(1), np.full((size, size), 0.01, np.float32)
    sky[tuple(rng.integers(8, size - 8, (2, size // 4)))] = rng.uniform(1, 10, size // 4)
    bell = np.exp(-(np.arange(-5, 6, dtype=np.float32) ** 2) / 4)
    return sky, np.outer(bell, bell) / bell.sum() ** 2


if __name__ == "__main__":
    gpu = Client()
    sky, blur = star_field(2048)
    seen = gpu.convolve(x=sky, kernel=blur, mode="same")
    for name, image in (("blurred", seen), ("restored", richardson_lucy(gpu, seen, blur, 200))):
        print(f"{name}: relative error {np.linalg.norm(image - sky) / np.linalg.norm(sky):.2f}")
