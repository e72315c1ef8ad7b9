"""On seeded random arrays, the namespace gives what array-api-strict gives, and what NumPy does."""

import inspect
import random
from concurrent.futures import ThreadPoolExecutor

import array_api_strict as strict
import numpy as np
import pytest

import teleflop
import teleflop.array_api as xp

DTYPES = list(strict.__array_namespace_info__().dtypes())
ELEMENTWISE = [
    name
    for name in strict.__all__
    if getattr(getattr(strict, name), "__module__", "").endswith("_elementwise_functions")
]

# x has at least one axis and no empty one, y has its shape and dtype, and e may be empty or 0-d.
# a is an axis of x, picks are indices along it, and n is a small integer.
CALLS = """
    xp.all(e); xp.any(x, axis=a, keepdims=flag); xp.diff(x, axis=a, n=abs(n), append=y)
    xp.sum(e); xp.sum(x, axis=axes, keepdims=flag); xp.prod(x, axis=a); xp.mean(x, axis=axes)
    xp.min(x, axis=axes); xp.max(x, axis=a, keepdims=flag); xp.var(x, axis=axes, correction=0.5)
    xp.std(x, axis=a); xp.cumulative_sum(x, axis=a, include_initial=flag)
    xp.cumulative_prod(x, axis=a, include_initial=flag); xp.sort(x, axis=a, descending=flag)
    xp.argsort(x, axis=a, descending=flag); xp.unique_all(e); xp.isin(e, x)
    xp.argmax(x, axis=a, keepdims=flag); xp.argmin(x); xp.count_nonzero(e); xp.nonzero(x)
    xp.searchsorted(xp.sort(xp.reshape(x, (-1,))), y); xp.where(x == y, x, y); x[x != y]
    xp.take(x, picks, axis=a); xp.take_along_axis(x, xp.argsort(y, axis=a), axis=a)
    xp.concat([x, y], axis=a); xp.concat([e, x], axis=None); xp.stack([x, y], axis=a)
    xp.unstack(x, axis=a); xp.flip(x, axis=axes); xp.roll(x, n, axis=a); xp.roll(e, n)
    xp.repeat(e, abs(n)); xp.repeat(x, xp.arange(x.shape[a], **on), axis=a); xp.tile(e, (2, abs(n)))
    xp.moveaxis(x, a, 0); xp.expand_dims(x, axis=a); xp.broadcast_arrays(x[..., :1], y)
    xp.tril(x, k=n); xp.triu(x, k=n); xp.meshgrid(picks, picks[1:]); xp.full_like(e, flag)
    xp.astype(e, xp.complex64); xp.clip(x, y, 3); xp.matmul(x, xp.matrix_transpose(y))
    xp.vecdot(x, y); xp.eye(3, 4, k=n, dtype=x.dtype, **on); xp.arange(n, 9, 2, **on)
    xp.linspace(n, 4, 7, endpoint=flag, **on); xp.full(e.shape, n, **on)
"""


def sample(dice, shape, dtype):
    """Few distinct values, so that there are ties and zeros."""
    rng, kind = np.random.default_rng(dice.getrandbits(32)), np.dtype(dtype).kind
    real, imag = rng.integers(-4 * (kind not in "bu"), 2 if kind == "b" else 5, (2, *shape))
    return np.asarray({"f": real / 2, "c": real / 2 + 0.25j * imag}.get(kind, real), dtype)


def compared(client, call, operands, namespaces, **options):
    """False if the standard does not allow the call, which array-api-strict then refuses."""

    def run(space, **on):
        given = {name: space.asarray(x, **on) for name, x in operands.items()}
        with np.errstate(all="ignore"):
            result = eval(call, {"xp": space, "on": on, **given, **options})
        return result if isinstance(result, tuple | list) else [result]

    try:
        run(strict)
    except (TypeError, ValueError):
        return False
    with client.no_downloads():
        found = run(xp, device=client)
    teleflop.compute(*found)
    for space in namespaces:
        for ours, theirs in zip(found, run(space), strict=True):
            theirs = np.from_dlpack(theirs) if space is strict else theirs
            note = f"{operands} {options}"
            if theirs.dtype.kind in "fc":
                bound = 16 * np.finfo(theirs.dtype).eps
                np.testing.assert_allclose(
                    ours.numpy(), theirs, bound, bound, True, note, strict=True
                )
            else:
                np.testing.assert_array_equal(ours.numpy(), theirs, note, strict=True)
    return True


def require_examples(attempt, count=4):
    passed = 0
    for _ in range(1000):
        if (passed := passed + attempt()) == count:
            return
    pytest.fail("array-api-strict refused nearly every example.")


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_elementwise_function_promotes_broadcasts_and_computes(client, name):
    dice, parameters = random.Random(name), inspect.signature(getattr(strict, name)).parameters
    names = ["x", "y"] if "x2" in parameters else ["x"]

    def attempt():
        shapes = dice.sample([(), (3,), (2, 1), (2, 3), (4, 1, 3)], 2)
        operands = {k: sample(dice, shapes.pop(), dice.choice(DTYPES)) for k in names}
        if name == "pow" and operands["y"].dtype.kind == "c":
            operands["x"] += 1  # Complex powers of 0 are left to the implementation.
        return compared(client, f"xp.{name}({', '.join(names)})", operands, [strict, np])

    require_examples(attempt)


@pytest.mark.parametrize(
    "call", [c for line in CALLS.splitlines() for c in line.strip().split("; ") if c]
)
def test_a_function_gives_what_the_standard_says(client, call):
    dice = random.Random(call)

    def attempt():
        dtype, shape = dice.choice(DTYPES), dice.choices(range(1, 5), k=dice.randint(1, 3))
        a, any_shape = dice.randrange(-len(shape), len(shape)), dice.choice([(), (2, 0), (5, 3)])
        operands = {k: sample(dice, any_shape if k == "e" else shape, dtype) for k in "xye"}
        operands["picks"] = np.array(dice.choices(range(-shape[a], shape[a]), k=3))
        axes = tuple(dice.sample(range(len(shape)), dice.randint(1, len(shape))))
        options = {"a": a, "axes": axes, "n": dice.randint(-2, 2), "flag": dice.random() < 0.5}
        spaces = [strict] if "sort" in call else [strict, np]  # NumPy's sorts take other keywords.
        return compared(client, call, operands, spaces, **options)

    require_examples(attempt)


@pytest.mark.parametrize("seed", range(10))
def test_writes_through_the_namespaces_views(client, seed):
    steps = """
        v = xp.flip(v, axis=-1); v = xp.moveaxis(v, 0, -1); v = xp.matrix_transpose(v); v = x
        v = v[1:, ...]; v = xp.squeeze(xp.expand_dims(v, axis=0), axis=0); v = xp.roll(v, 1)
        v += 3; v *= xp.flip(v) % 3; v[..., ::2] = 7; v[v % 2 == 0] = -1; x -= xp.sum(v) % 5
    """
    program = random.Random(seed).choices(steps.strip().replace("\n", ";").split(";"), k=25)
    spaces = {strict: {}, np: {}, xp: {"device": client}}
    ends = []
    for space, on in spaces.items():
        x = space.asarray(np.arange(120).reshape(4, 5, 6), **on)
        exec("\n".join(map(str.strip, program)), names := {"xp": space, "x": x, "v": x})
        ends.append([np.from_dlpack(names[name]).tolist() for name in "xv"])
    assert ends[2] == ends[0] == ends[1]


def test_it_has_every_name_of_the_standard():
    assert len(ELEMENTWISE) == 67
    stricts_own = {"ArrayAPIStrictFlags", "Device", "ArrayNamespaceInfo", "__version__"}
    names = {name for name in strict.__all__ if "strict_flags" not in name} - stricts_own
    assert set(xp.__all__) == names | {"float16", "fft", "linalg", "special"}


def test_limits_are_pythons_numbers(client):
    x = client.asarray(np.complex64(1))
    assert xp.finfo(x)[:2] == (32, 2.0**-23)
    assert type(xp.finfo(x).max) is float
    assert xp.iinfo(x.real.astype(xp.int8)).min == -128


def test_a_new_array_goes_to_the_client_in_use_or_else_to_the_environments(service, monkeypatch):
    monkeypatch.setenv("TELEFLOP_URL", service.url)

    def in_a_new_thread():
        first = xp.zeros(2)
        assert first.device is xp.ones(1).device is xp.__array_namespace_info__().default_device()
        assert float(xp.sum(first + 1)) == 2
        with teleflop.Client(service.url) as other:
            x = other.asarray([1.0])
            assert xp.asarray([x, x]).device is other
            assert x.__array_namespace__().arange(3).device is other

    with ThreadPoolExecutor(1) as pool:
        pool.submit(in_a_new_thread).result()


def test_a_device_must_be_a_client():
    with pytest.raises(ValueError, match=r"teleflop\.Client, and 'cpu' is not"):
        xp.zeros(2, device="cpu")


def test_copies_are_made_and_refused_as_asked(client):
    x = xp.from_dlpack(strict.asarray([1, 2]), device=client)
    same, copied = xp.asarray(x, copy=False), xp.from_dlpack(x, copy=True)
    x[0] = 5
    assert (same.tolist(), copied.tolist()) == ([5, 2], [1, 2])
    with pytest.raises(ValueError, match="copy is False"):
        xp.asarray(x, dtype=xp.float32, copy=False)
    with pytest.raises(BufferError, match="copy is False"):
        xp.from_dlpack(np.ones(2), device=client, copy=False)
