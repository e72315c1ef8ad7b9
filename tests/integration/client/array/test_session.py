"""Arrays are sent in stretches, freed when dropped, and made again when their worker dies."""

import gc
import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pytest

import teleflop
from support import until
from teleflop import Client, TeleflopWarning
from teleflop.client.array import leases, lineage, session

START = np.random.default_rng(1).random((150, 150))


def diffuse(u, passes):
    for _ in range(passes):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


@pytest.fixture
def own(start_service, monkeypatch):
    monkeypatch.setattr(session, "STRETCH", 40)
    return start_service()


@pytest.fixture
def gpu(own):
    with Client(own.url) as client:
        yield client


def large_arrays(gpu):
    return [array for array in gpu.arrays() if array.shape == START.shape]


def test_a_plain_loop_goes_in_stretches_that_are_all_alike(gpu, monkeypatch):
    bodies, submit = [], session.Session._submit

    def spy(self, recipe, *rest):
        bodies.append(recipe.body)
        return submit(self, recipe, *rest)

    monkeypatch.setattr(session.Session, "_submit", spy)
    u = diffuse(gpu.asarray(START), 200)
    assert len(bodies) > 20
    assert len({tuple(body.pieces) for body in bodies}) <= 3
    np.testing.assert_array_equal(u.numpy(), diffuse(START.copy(), 200))


@pytest.mark.parametrize("most_jobs", [3, 200])
def test_a_program_outlives_its_workers(own, gpu, monkeypatch, most_jobs):
    monkeypatch.setattr(lineage, "_MAX_JOBS", most_jobs)
    u = gpu.asarray(START)
    halved, expected = u / 2, START.copy()
    teleflop.compute(halved)
    for _ in range(2):
        diffuse(u, 35)
        total = u.real[::2] * halved[::2]
        assert float(total[3, 3]) == diffuse(expected, 35)[6, 3] * START[6, 3] / 2
        diffuse(u, 20), diffuse(expected, 20)  # which leaves a job under way
        own.worker().kill()
    np.testing.assert_array_equal(halved.numpy(), START / 2)
    np.testing.assert_array_equal(u.numpy(), expected)


def test_results_stay_on_the_card_until_python_drops_them(gpu):
    x = gpu.asarray(START)
    y = x + 1
    teleflop.compute(y)
    assert sorted(array.durable for array in large_arrays(gpu)) == [False, True]
    kept = y.persist(ttl=1000)
    del x, y
    gc.collect()
    until(lambda: [array.ref for array in large_arrays(gpu)] == [kept.ref])
    np.testing.assert_array_equal(kept.numpy(), START + 1)


def test_what_python_holds_is_renewed(gpu, monkeypatch):
    monkeypatch.setattr(session, "TTL", 5)
    x = gpu.asarray(START) + 1
    teleflop.compute(x)
    gpu._session._leases.renew()
    left = [(array.expires_at - datetime.now(UTC)).total_seconds() for array in large_arrays(gpu)]
    assert len(left) == 2
    assert all(leases.TTL - 60 < seconds <= leases.TTL for seconds in left)


def test_a_client_that_exits_leaves_nothing(own, gpu):
    program = "import sys, numpy, teleflop\n"
    program += "x = teleflop.Client(sys.argv[1]).asarray(numpy.ones((150, 150))) + 1\n"
    program += "print(float(x[0, 0]))"
    done = subprocess.run([sys.executable, "-c", program, own.url], capture_output=True)
    assert (done.stdout, done.stderr) == (b"2.0\n", b"")
    until(lambda: not large_arrays(gpu))


def test_a_step_that_fails_spoils_only_what_depends_on_it(gpu):
    x = gpu.asarray(START)
    wrong = x[gpu.asarray([0, 1]) + 500] + 1
    diffuse(x, 40)
    for _ in range(2):
        with pytest.raises(IndexError, match="out of range"):
            (wrong * 2).numpy()
    np.testing.assert_array_equal(x.numpy(), diffuse(START.copy(), 40))


def test_threads_share_a_client(gpu):
    results = {}

    def work(n):
        results[n] = diffuse(gpu.asarray(START + n), 30).numpy()

    threads = [threading.Thread(target=work, args=[n]) for n in range(3)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    for n in range(3):
        np.testing.assert_array_equal(results[n], diffuse(START + n, 30))


def test_downloads_are_never_silent(client):
    x = client.asarray(np.ones(3)) + 1
    with client.no_downloads():
        with pytest.raises(RuntimeError, match="no_downloads"):
            np.asarray(x)
        assert (float(x[0]), x.numpy().tolist()) == (2, [2, 2, 2])
    with pytest.warns(TeleflopWarning, match="being downloaded"):
        assert np.asarray(np.broadcast_to(x, (2**20, 3))).shape == (2**20, 3)


def test_a_handle_computes_as_an_array_and_stays_a_handle(client):
    handle = client.upload(np.arange(4.0))
    doubled = 2 * handle + handle[::-1]
    assert (type(doubled), doubled.device) == (teleflop.Array, client)
    assert doubled.tolist() == [3, 4, 5, 6]
    assert type(np.sqrt(handle)) is np.ndarray
    assert handle != client.upload(np.arange(4.0))


def test_a_pipeline_has_the_functions_of_arrays(client):
    p = client.pipeline()
    x = p.array(np.arange(6.0).reshape(2, 3))
    wide = np.broadcast_to(np.ravel(np.matrix_transpose(x)), (2, 6))
    assert p.run(wide).tolist() == [[0, 3, 1, 4, 2, 5]] * 2
