from itertools import product

import numpy as np
import scipy.signal

from cases import Case, cases, complex_of, real_of, sample, wide

PI = 4 * np.arctan(np.longdouble(1))
CONVOLUTIONS = [
    ((100,), (7,), None),
    ((6,), (31,), None),
    ((8,), (8,), None),
    ((1,), (5,), None),
    ((9, 12), (4, 3), None),
    ((9, 12), (1, 4), None),
    ((3, 20), (3, 6), [1]),
    ((1, 20), (3, 6), [-1]),
    ((5, 2, 6), (2, 2, 3), [2, 0]),
    ((4, 5, 6), (2, 3, 2), None),
]


def dft(x, axis, n, sign):
    """The defining sum, in extended precision, after cutting or padding the axis to n."""
    x = np.moveaxis(wide(x), axis, -1)[..., :n]
    angles = 2 * PI * np.arange(n) / n
    roots = np.cos(angles) + sign * 1j * np.sin(angles)
    return np.moveaxis(x @ roots[np.outer(np.arange(x.shape[-1]), np.arange(n)) % n], -1, axis)


def reference(name, x, axes, lengths, norm):
    sign = 1 if name.startswith("i") else -1
    for axis, n in zip(axes[:-1], lengths[:-1], strict=True):
        x = dft(x, axis, n, sign)
    axis, n = axes[-1], lengths[-1]
    if name == "irfft":
        # Each value but the first, and the middle one, also stands for its mirror image.
        x = np.moveaxis(wide(x), axis, -1)[..., : n // 2 + 1]
        k = np.arange(x.shape[-1])
        x = np.moveaxis(x * np.where((k == 0) | (2 * k == n), 1, 2), -1, axis)
    x = dft(x, axis, n, sign)
    x = {"irfft": x.real, "rfft": x.take(range(n // 2 + 1), axis)}.get(name, x)
    power = 0.5 if norm == "ortho" else (norm == "backward") == (sign == 1)
    return x / np.longdouble(np.prod(lengths)) ** power


@cases("fft", "ifft", "rfft", "irfft")
def transforms(name, dtype, rng):
    result = real_of(dtype) if name == "irfft" else complex_of(dtype)

    def case(shape, axes=None, lengths=None, norm="backward", order="C", source=dtype):
        x = sample(rng, shape, source, order)
        over = axes or list(range(-len(lengths or [1]), 0))
        points = lengths or [shape[axis] for axis in over]
        if name == "irfft" and not lengths:
            points[-1] = 2 * (points[-1] - 1)
        fields = {"x": x, "axes": axes, "lengths": lengths, "norm": norm}
        return Case(fields, reference(name, x, over, points, norm), dtype=result)

    for n in (2, 3, 4, 17, 64, 100, 127, 509, 1024):
        yield case((n,))
    for norm, order in product(("backward", "ortho", "forward"), "CF"):
        yield case((3, 10), norm=norm, order=order)
        yield case((6, 7), [0, 1], norm=norm, order=order)
    for axes, order in product(([0], [1], [2, 0], [0, 1], [-1, -2], [0, 1, 2], [1, 2, 0]), "CF"):
        yield case((4, 5, 6), axes, order=order)
    for lengths in ([1], [2], [5], [9], [16], [3, 11], [8, 1], [1, 8], [1, 1], [2, 7, 4]):
        yield case((3, 4, 6), lengths=lengths, norm="ortho")
    yield case((5, 4), [0, 1], [4, 7], order="F")
    yield case((2, 3, 2, 3, 4), [0, 1, 2, 3, 4])
    yield case((3, 1, 2, 3, 2), [4, 3, 2, 1, 0], norm="forward")
    yield case((0, 4))
    yield case((2, 0), lengths=[4])
    yield case((5, 6), [0, 1], source=real_of(dtype))


@cases("convolve")
def convolve(name, dtype, rng):
    """SciPy gives the shape and the placing, and the defining sum gives the values."""
    for (*shapes, axes), mode, order in product(CONVOLUTIONS, ("full", "same", "valid"), "CF"):
        x, kernel = (sample(rng, shape, dtype, order) for shape in shapes)
        expected = scipy.signal.fftconvolve(wide(x), wide(kernel), mode, axes)
        if axes is None and mode == "full" and x.ndim:
            direct = scipy.signal.convolve(
                x.astype(complex), kernel.astype(complex), method="direct"
            )
            np.testing.assert_allclose(expected, direct, atol=1e-12)
        yield Case({"x": x, "kernel": kernel, "axes": axes, "mode": mode}, expected, 32)
