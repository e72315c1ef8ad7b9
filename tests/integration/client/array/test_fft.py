"""`np.fft` on Arrays equals NumPy's, in values, shapes, dtypes and refusals."""

import random
from functools import partial

import numpy as np
import pytest

import teleflop.array_api as xp
from support.beside_numpy import agree, refuse_alike, sample

NAMES = [name for name in np.fft.__all__ if not name.endswith(("freq", "shift"))]


@pytest.mark.parametrize("name", NAMES)
def test_a_transform_equals_numpys(client, name):
    dice, rng = random.Random(name), np.random.default_rng(1)
    dtypes = ["int8", "float32", "float64"]
    dtypes += [] if name.startswith(("rfft", "ihfft")) else ["complex64", "complex128"]
    for _ in range(12):
        x = sample(rng, [dice.randint(2, 6) for _ in range(3)], dice.choice(dtypes))
        options = {"norm": dice.choice([None, "backward", "ortho", "forward"])}
        if name.endswith("fft"):
            options |= {"n": dice.choice([None, 1, 4, 7]), "axis": dice.randrange(-3, 3)}
        elif dice.random() < 0.8:
            options["axes"] = dice.choices(range(-3, 3), k=dice.randint(1, 3))
            options["s"] = dice.choice([None, dice.choices([-1, 2, 5], k=len(options["axes"]))])
        agree(client, partial(getattr(np.fft, name), **options), x, note=options)


@pytest.mark.parametrize("axes", [None, 1, (0, -1)])
def test_shifts_equal_numpys(client, axes):
    x = np.arange(60).reshape(3, 4, 5)
    agree(client, lambda x: (np.fft.fftshift(x, axes), np.fft.ifftshift(x, axes)), x)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_equal_numpys(client, name, n):
    found = getattr(xp.fft, name)(n, d=0.3, device=client)
    np.testing.assert_array_equal(found.numpy(), getattr(np.fft, name)(n, 0.3), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        partial(np.fft.fft, n=0),
        partial(np.fft.fft, n=-1),
        partial(np.fft.fft, axis=2),
        partial(np.fft.fft, norm="none"),
        partial(np.fft.fftn, s=[2], axes=[0, 1]),
        lambda x: np.fft.rfft(x * 1j),
        lambda x: np.fft.irfft(x[:, :1]),
    ],
)
def test_what_numpy_refuses_is_refused_on_its_line(client, function):
    refuse_alike(client, function, np.ones((2, 3)))
