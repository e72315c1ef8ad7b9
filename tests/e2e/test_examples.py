"""Each program in examples/, at a small size."""

import math

import gmpy2
import numpy as np
import pytest
import scipy.signal
from scipy.io import wavfile

import asian_option
from batch_gcd import shared_factors
from conjugate_gradient import conjugate_gradient, spring_chain
from deconvolution import richardson_lucy, star_field
from finite_elements import solve_on_disc
from lucas_lehmer import is_mersenne_prime, residue
from pagerank import pagerank, random_web
from pi import pi
from spectrogram import spectrogram


def test_conjugate_gradient_solves_its_system(client):
    a, b = spring_chain(200), np.random.default_rng(1).standard_normal(200)
    x, passes = conjugate_gradient(client, client.upload(a), b)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), atol=1e-7)
    assert 100 < passes <= 210


def test_finite_elements_near_the_solution_with_the_square_of_their_size(client):
    def error(rings):
        points, u = solve_on_disc(client, lambda x, y: 8 * x, rings)
        return abs(u - points[:, 0] * (1 - (points**2).sum(axis=1))).max()

    assert 3 * error(20) < error(10) < 0.01


def test_pagerank_is_where_the_surfer_settles(client):
    sources, targets = random_web(60, 120)
    links = np.zeros((60, 60))
    np.add.at(links, (sources, targets), 1)
    links[~links.any(axis=1)] = 1
    moves = 0.85 * links / links.sum(axis=1, keepdims=True) + 0.15 / 60
    settled = np.linalg.matrix_power(moves, 256)[0]
    np.testing.assert_allclose(pagerank(client, sources, targets, 60), settled, rtol=1e-8)


def test_the_asian_call_nears_its_closed_form(client, device):
    paths, tolerance = (2**20, 2e-3) if device == "cuda" else (2**15, 2e-2)
    assert asian_option.closed_form() == pytest.approx(5.620434, abs=1e-6)
    assert asian_option.simulated_price(client, paths) == pytest.approx(5.620434, abs=tolerance)


def test_deconvolution_follows_its_formula_and_sharpens(client):
    sky, blur = star_field(64)
    seen = scipy.signal.convolve2d(sky, blur, "same")
    estimate = np.full(seen.shape, seen.mean(), float)
    for _ in range(30):
        ratio = seen / scipy.signal.convolve2d(estimate, blur, "same")
        estimate *= scipy.signal.correlate2d(ratio, blur, "same")
    restored = richardson_lucy(client, seen, blur, 30)
    assert np.linalg.norm(restored - estimate) < 1e-3 * np.linalg.norm(estimate)
    assert np.linalg.norm(restored - sky) < 0.8 * np.linalg.norm(seen - sky)


def test_the_spectrogram_follows_a_change_of_pitch(client, tmp_path):
    time = np.arange(16_000) / 8000
    tone = 10_000 * np.sin(2 * np.pi * np.where(time < 1, 500, 2000) * time)
    wavfile.write(tmp_path / "two.wav", 8000, np.column_stack([tone, tone]).astype(np.int16))
    frequencies, decibels = spectrogram(client, tmp_path / "two.wav")
    assert decibels.shape == (59, 513)
    assert frequencies[decibels[[0, -1]].argmax(axis=1)].tolist() == [500, 2000]
    assert decibels[0].max() == pytest.approx(20 * np.log10(10_000 * 1023 / 4), abs=0.01)


@pytest.mark.parametrize("count", [1, 2, 37])
def test_batch_gcd_finds_the_primes_that_keys_share(client, tmp_path, count):
    primes = [int(gmpy2.next_prime(3**320 + 10**9 * k)) for k in range(2 * count)]
    primes[-1], primes[count // 2] = primes[0], primes[-2]
    moduli = [p * q for p, q in zip(primes[::2], primes[1::2], strict=True)]
    expected = [math.gcd(n, math.prod(moduli) // n) for n in moduli]
    assert shared_factors(client, moduli) == expected
    if count > 1:
        (tmp_path / "moduli.txt").write_text("\n".join(map(str, moduli)))
        assert shared_factors(client, tmp_path / "moduli.txt") == expected


def test_lucas_lehmer_finds_the_mersenne_primes(client, device):
    exponents = [3, 11, 13, 23, 127, 521, 523, *([44_497] if device == "cuda" else [])]
    primes = [n for n in exponents if is_mersenne_prime(client, n)]
    assert primes == [n for n in exponents if n not in (11, 23, 523)]


def test_lucas_lehmer_leaves_gmps_residue_of_a_composite(client, device):
    n, s = 23_201 if device == "cuda" else 2207, gmpy2.mpz(4)
    mersenne = gmpy2.mpz(2) ** n - 1
    for _ in range(n - 2):
        s = (s * s - 2) % mersenne
    assert residue(client, n) == s != 0


@pytest.mark.parametrize("decimals", [0, 1, 761, 767, 20_000])
def test_pi_equals_mpfrs_even_where_six_nines_follow(client, decimals):
    with gmpy2.context(precision=4 * decimals + 100):
        expected = gmpy2.mpz(gmpy2.floor(gmpy2.const_pi() * gmpy2.mpz(10) ** decimals))
    p = client.pipeline()
    assert not p.run(pi(p, decimals)) - expected


@pytest.mark.gpu
def test_a_hundred_million_decimals_of_pi_end_as_published(client, tmp_path):
    p = client.pipeline()
    [digits] = p.submit(pi(p, 10**8)).wait().outputs.values()
    digits.save(tmp_path / "pi.txt")
    text = (tmp_path / "pi.txt").read_bytes()
    assert (len(text), text[:10], text[-11:]) == (10**8 + 2, b"3141592653", b"0187751592\n")
