"""One seed gives one stream: on any device, whatever ran before, and in whatever chunks."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from support import outside_data, problem
from support.local import run_locally
from teleflop.arrays import DType
from teleflop.errors import Unsupported
from teleflop.jobs import Device
from teleflop.ops.random import Distribution, Generator
from teleflop_worker.backends.curand import Curand, Sampler
from teleflop_worker.backends.factory import open_backend
from teleflop_worker.backends.random_source import RandomSource

PER_THREAD = ("philox", "xorwow", "mrg32k3a")
LAWS = {
    "bits": {},
    "poisson": {"lam": 7.5},
    **{f"uniform-{d}": {"low": -1, "high": 2.3, "dtype": d} for d in ("float32", "float64")},
    **{f"normal-{d}": {"mean": 1, "stddev": 2, "dtype": d} for d in ("float32", "float64")},
    **{f"lognormal-{d}": {"stddev": 0.5, "dtype": d} for d in ("float32", "float64")},
}
EVERY_STREAM = [(generator.value, law) for generator in Generator for law in LAWS]
RECORDED = Path(__file__).with_name("recorded_streams.json")


def draw(backend, generator, law, count, op="random", **more):
    """`count` values, or for Sobol so many points in three dimensions."""
    fields = {"shape": [count, 3]} if "sobol" in generator else {"shape": count, "seed": 2**40 + 9}
    fields |= {"generator": generator, "distribution": law.partition("-")[0], **LAWS[law], **more}
    return run_locally(backend, op, fields)["result"]


def assert_same_stream(ours, theirs, law):
    if law.startswith(("bits", "uniform")):
        assert np.array_equal(ours, theirs)
    elif law == "poisson":  # Rounding can tip a value into the next integer.
        assert np.mean(np.asarray(ours) != theirs) < 1e-3
    else:
        tolerance = 1e-4 if law.endswith("32") else 1e-12
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def p_value(values, law):
    values = values.reshape(len(values), -1)[:, -1]
    if law == "poisson":
        counts = np.bincount(np.minimum(values, 17), minlength=18)
        chances = np.diff([0, *stats.poisson(7.5).cdf(range(17)), 1])
        return stats.chisquare(counts, len(values) * chances).pvalue
    exact = {
        "bits": stats.uniform(0, 2.0 ** (8 * values.itemsize)),
        "uniform": stats.uniform(-1, 3.3),
        "normal": stats.norm(1, 2),
        "lognormal": stats.lognorm(0.5),
    }[law.partition("-")[0]]
    return stats.kstest(values.astype(float), exact.cdf).pvalue


@pytest.mark.parametrize(("generator", "law"), EVERY_STREAM)
def test_a_stream_fits_its_law_and_its_chunks_equal_one_long_draw(backend, device, generator, law):
    if (device, generator) == ("cpu", "mt19937"):
        pytest.skip("MT19937 takes seconds to start on a CPU: run with --device cuda for all")
    backend.drop_caches()
    whole = draw(backend, generator, law, 1_300_001)
    assert p_value(whole[:100_000], law) > 1e-4
    assert_same_stream(whole.ravel()[-3:], json.loads(RECORDED.read_text())[generator][law], law)
    for offset in (1, 4096, 262_144, 10**6 + 1):
        backend.drop_caches()  # so that this draw starts afresh, and the next goes on from it
        for start, count in ((offset, 7), (offset + 7, 1), (offset + 8, 1001)):
            chunk = draw(backend, generator, law, count, offset=start)
            assert np.array_equal(chunk, whole[start : start + count]), start
    chunk = draw(backend, generator, law, 290_000, offset=1_010_001)
    assert np.array_equal(chunk, whole[1_010_001:1_300_001])


def test_mt19937_in_chunks_fits_its_law_and_ends_as_a_gpus_one_long_draw_did(backend):
    """It starts only once, which is all that a CPU has time for."""
    law = "uniform-float64"
    assert p_value(draw(backend, "mt19937", law, 100_000, offset=1), law) > 1e-4
    first = draw(backend, "mt19937", law, 1001, offset=262_000)
    assert np.array_equal(draw(backend, "mt19937", law, 7, offset=262_994), first[-7:])
    last = draw(backend, "mt19937", law, 290_000, offset=1_010_001)
    assert_same_stream(last[-3:], json.loads(RECORDED.read_text())["mt19937"][law], law)


@pytest.mark.parametrize("generator", [g.value for g in Generator if g is not Generator.MT19937])
def test_what_ran_before_does_not_matter(backend, generator):
    first = draw(backend, generator, "normal-float64", 5)
    for law in ("bits", "normal-float64", "poisson"):
        draw(backend, generator, law, 300_001, offset=77)
        assert np.array_equal(draw(backend, generator, "normal-float64", 5), first)


def test_a_seed_gives_the_same_stream_in_another_process(backend, client):
    values, seed = client.random(shape=[5], generator="mtgp32")
    again = run_locally(backend, "random", {"shape": [5], "generator": "mtgp32", "seed": int(seed)})
    assert again["result"].tolist() == values.tolist()


@pytest.mark.gpu
@pytest.mark.parametrize(("generator", "law"), EVERY_STREAM)
def test_the_cpu_draws_what_the_gpu_draws(backend, generator, law):
    ours, theirs = (
        draw(each, generator, law, 300_001, offset=3)
        for each in (backend, open_backend(Device.CPU))
    )
    assert_same_stream(ours, theirs, law)


@pytest.mark.parametrize("generator", PER_THREAD)
@pytest.mark.parametrize("law", LAWS)
def test_thread_streams_fit_their_law_and_are_the_same_on_both_backends(
    backend, device, generator, law
):
    options = {"op": "random_streams", "subsequence": 2**50 + 5, "offset": 2**40 + 3}
    values = draw(backend, generator, law, [70, 301], **options)
    assert p_value(values.ravel(), law) > 1e-4
    recorded = json.loads(RECORDED.read_text())[f"{generator} threads"][law]
    assert_same_stream(values.ravel()[-3:], recorded, law)
    if device == "cuda":
        theirs = draw(open_backend(Device.CPU), generator, law, [70, 301], **options)
        assert_same_stream(values, theirs, law)


@pytest.mark.parametrize(
    ("generator", "threads", "run"),
    [("philox", 65_536, 4), ("xorwow", 4096, 1), ("mrg32k3a", 4096, 1)],
)
def test_thread_streams_are_what_the_host_api_interleaves(backend, generator, threads, run):
    """In LEGACY ordering each of cuRAND's threads has its own subsequence."""
    rows = draw(backend, generator, "bits", [threads, 8], op="random_streams")
    interleaved = rows.reshape(threads, -1, run).swapaxes(0, 1).ravel()
    assert np.array_equal(interleaved, draw(backend, generator, "bits", 8 * threads))
    later = draw(backend, generator, "bits", [2, 5], op="random_streams", subsequence=9, offset=3)
    assert np.array_equal(later, rows[9:11, 3:])


@pytest.mark.parametrize("lam", [0.01, 100, 3000, 400_000])
@pytest.mark.parametrize("op", ["random", "random_streams"])
def test_poisson_has_its_mean_and_variance_at_any_lam(backend, device, op, lam):
    if (device, op) == ("cpu", "random_streams") and 64 <= lam <= 4000:
        with pytest.raises(Unsupported, match="Use a GPU"):
            draw(backend, "philox", "poisson", [1, 1], op=op, lam=lam)
        return
    values = draw(backend, "philox", "poisson", [400, 250], op=op, lam=lam)
    assert abs(values.mean() - lam) < 5 * np.sqrt(lam / values.size)
    assert abs(values.var() - lam) < 5 * np.sqrt((lam + 2 * lam**2) / values.size)


def test_uniforms_never_equal_low(client):
    values = client.random(shape=[1000], dtype="float32", low=2**24, high=2**24 + 4).result
    assert set(values.tolist()) == {2**24 + 2, 2**24 + 4}


def test_sobol_has_20000_dimensions(client):
    points = client.random(shape=[2, 20_000], generator="sobol32", distribution="bits")
    assert (points[0] == 0).all()
    assert (points[1] == 2**31).all()


def test_philox_gives_random123s_known_answer(client):
    text = outside_data("rng/random123/kat_vectors").read_text()
    answer = re.search(r"philox4x32 10( 00000000){6}(.*)", text)[2].split()
    for op, shape in (("random_streams", [1, 4]), ("random", [4])):
        words = getattr(client, op)(shape=shape, seed=0, distribution="bits").result
        assert [f"{word:08x}" for word in words.ravel()] == answer


@pytest.mark.parametrize("dimensions", [5, 50])
def test_sobol_gives_joe_and_kuos_points(client, dimensions):
    points = np.loadtxt(outside_data(f"rng/sobol_joe_kuo/exp_results_{dimensions}"))
    for generator, scale in (("sobol32", 2.0**32), ("sobol64", 2.0**64)):
        bits = client.random(shape=points.shape, generator=generator, distribution="bits")
        assert np.array_equal(bits / scale, points)


def test_mrg32k3a_gives_lecuyers_reference_output(client):
    text = outside_data("rng/mrg32k3a/test2RngStream.res").read_text()
    after_35 = float(re.search(r"g1.RandU01 \(\) = (\S+)", text)[1])
    total = int(re.search(r"sum of 35 integers in \[1, 10\] = (\d+)", text)[1])
    fields = {"generator": "mrg32k3a", "seed": 0}
    (values,) = client.random_streams(shape=[1, 36], **fields).result
    assert (1 + np.floor(10 * values[:35])).sum() == total
    # cuRAND divides by the first modulus, to reach 1. L'Ecuyer divides by one more.
    assert values[35] * 4294967087 / 4294967088 == pytest.approx(after_35, abs=1e-14)
    assert client.random_streams(shape=[1, 1], offset=35, **fields).result == values[35]


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("random", {"generator": "sobol32", "seed": 1}, "takes no seed"),
        ("random", {"generator": "sobol32", "shape": [4]}, "[points, dimensions]"),
        ("random", {"generator": "sobol64", "shape": [1, 20_001]}, "20000"),
        ("random", {"generator": "sobol32", "offset": 2**32}, "2^32 points"),
        ("random", {"generator": "mt19937", "offset": 2**33}, "cannot skip"),
        ("random", {"distribution": "bits", "dtype": "uint64"}, "as uint32"),
        ("random", {"distribution": "poisson", "lam": 400_001}, "400000"),
        ("random", {"distribution": "normal", "stddev": -1}, "negative"),
        ("random_streams", {"generator": "mtgp32"}, "Use the op random"),
        ("random_streams", {"generator": "sobol32"}, "Use the op random"),
        ("random_streams", {"subsequence": 2**64 - 1}, "2^64"),
        ("random_streams", {"subsequence": 2**51, "generator": "mrg32k3a"}, "2^51"),
    ],
)
def test_what_curand_cannot_do_is_refused_with_the_reason(api, op, fields, words):
    refusal = problem(api.request("POST", f"/v1/ops/{op}", {"shape": [2, 2]} | fields))
    assert (refusal["status"], words in refusal["detail"]) == (422, True)


def test_without_curand_no_other_stream_stands_in(monkeypatch):
    monkeypatch.setattr("teleflop_worker.backends.curand._LIBRARY", "libcurand-absent.so")
    with pytest.raises(Unsupported, match="need cuRAND"):
        Curand().create(Generator.PHILOX)


def test_every_distribution_is_among_the_laws():
    assert {law.partition("-")[0] for law in LAWS} == set(Distribution)


if __name__ == "__main__":  # Prints recorded_streams.json. Run it on a GPU.
    gpu, recorded = open_backend(Device.CUDA), {}
    for generator, law in EVERY_STREAM:
        values = draw(gpu, generator, law, 1_300_001)
        recorded.setdefault(generator, {})[law] = values.ravel()[-3:].tolist()
        if generator in PER_THREAD:
            options = {"op": "random_streams", "subsequence": 2**50 + 5, "offset": 2**40 + 3}
            values = draw(gpu, generator, law, [70, 301], **options)
            recorded.setdefault(f"{generator} threads", {})[law] = values.ravel()[-3:].tolist()
    lines = (f"{json.dumps(name)}: {json.dumps(laws)}" for name, laws in recorded.items())
    print("{\n" + ",\n".join(lines) + "\n}")


def test_two_readers_of_a_stream_that_cannot_skip_keep_a_generator_each(backend, monkeypatch):
    source, made = RandomSource(backend.curand, backend.xp, backend.address), []
    create, size = backend.curand.create, 2**18
    monkeypatch.setattr(backend.curand, "create", lambda kind: made.append(kind) or create(kind))
    sampler = Sampler(Generator.MTGP32, Distribution.UNIFORM, DType.FLOAT32, ())
    seen = {}
    for block in (0, 1, 2, 0, 3, 1, 4, 2, 5, 3):
        values = backend.download(source.pseudo(sampler, 1, block * size, size)).tobytes()
        assert seen.setdefault(block, values) == values
    source.drop_generators()
    assert (len(made), len(set(seen.values()))) == (2, 6)
