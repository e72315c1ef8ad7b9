"""Arrays are sent in stretches, freed when dropped, and made again when their worker dies."""

import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

import teleflop
from support import Service, until
from teleflop import Client, TeleflopWarning
from teleflop.client.array import leases, lineage, session, views

START = np.random.default_rng(1).random((150, 150))


def diffuse(u, passes):
    for _ in range(passes):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


@pytest.fixture(scope="module")
def own(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), device) as service:
        yield service


@pytest.fixture
def gpu(own, monkeypatch):
    """It finds none of the arrays of earlier tests."""
    monkeypatch.setattr(session, "STRETCH", 40)
    with Client(own.url) as client:
        gc.collect()
        client._session._land()
        client._session._leases.release()
        for array in large_arrays(client):
            array.delete()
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
    np.testing.assert_array_equal(gpu.transpose(x=halved), START.T / 2)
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


@pytest.mark.parametrize("looks", [1, 40], ids=["at each pass", "at the end"])
def test_a_history_of_numbers_does_not_keep_the_arrays_that_they_came_from(gpu, monkeypatch, looks):
    monkeypatch.setattr(session, "STRETCH", 512)
    u, history = gpu.asarray(START), []
    for n in range(1, 41):
        u = u + 1
        history += [u[3, 3], u.min()]
        assert n % looks or u.max() > n
    until(lambda: len(large_arrays(gpu)) <= 12)
    expected = np.arange(1, 41)[:, None] + [START[3, 3], START.min()]
    np.testing.assert_allclose(np.stack(history).numpy(), expected.ravel())


def test_a_stream_of_uploads_is_not_kept(gpu, monkeypatch):
    monkeypatch.setattr(session, "STRETCH", 512)
    monkeypatch.setattr(session, "_UPLOAD_BYTES", START.nbytes // 128)
    monkeypatch.setattr(lineage, "_MAX_BYTES", 4 * START.nbytes)
    total = gpu.asarray(START)
    for _ in range(99):
        total += START
    until(lambda: len(large_arrays(gpu)) <= 60)
    np.testing.assert_allclose(total.numpy(), 100 * START)


def test_results_stay_on_the_card_however_large_the_uploads_behind_them(gpu, monkeypatch):
    monkeypatch.setattr(lineage, "_MAX_BYTES", 1)
    teleflop.compute(x := gpu.asarray(START) * 2)
    teleflop.compute(y := gpu.asarray(START) * 3)
    for _ in range(6):
        teleflop.compute(x := x + y)
        assert not next(gpu.jobs()).outputs.popitem()[1].durable


def test_more_arrays_are_read_than_a_job_may_name(gpu):
    parts = [gpu.asarray(np.full(1100, n)) for n in range(1001)]  # too long to be carried
    assert int(np.stack(parts).sum()) == 1100 * 500_500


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


def test_an_array_that_has_failed_is_whole_once_it_is_overwritten(gpu):
    x = gpu.asarray(START)
    x[gpu.asarray([0]) + 500] = 1
    with pytest.raises(IndexError, match="out of range"):
        x.numpy()
    x[:] = 2
    assert x.min() == x.max() == 2


def test_threads_write_their_own_parts_of_one_array(gpu, monkeypatch):
    written = views.written

    def interrupted(*args):
        time.sleep(0.001)  # which lets another thread in
        return written(*args)

    def work(n):
        for _ in range(10):
            x[n] += 1
            x[[n], [0]] += 1

    monkeypatch.setattr(views, "written", interrupted)
    x = gpu.asarray(np.zeros((3, 2)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert x.tolist() == [[20, 10]] * 3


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


def test_downloads_are_never_silent(gpu):
    x = gpu.asarray(np.ones(3)) + 1
    with gpu.no_downloads():
        with pytest.raises(RuntimeError, match="no_downloads"):
            np.asarray(x)
        assert (float(x[0]), x.numpy().tolist()) == (2, [2, 2, 2])
    with pytest.warns(TeleflopWarning, match="being downloaded"):
        assert np.asarray(np.broadcast_to(x, (2**20, 3))).shape == (2**20, 3)


def test_a_handle_computes_as_an_array_and_stays_a_handle(gpu):
    handle = gpu.upload(np.arange(4.0))
    doubled = 2 * handle + handle[::-1]
    assert (type(doubled), doubled.device) == (teleflop.Array, gpu)
    assert doubled.tolist() == [3, 4, 5, 6]
    assert type(np.sqrt(handle)) is np.ndarray
    assert handle != gpu.upload(np.arange(4.0))


def test_a_pipeline_has_the_functions_of_arrays(gpu):
    p = gpu.pipeline()
    x = p.array(np.arange(6.0).reshape(2, 3))
    wide = np.broadcast_to(np.ravel(np.matrix_transpose(x)), (2, 6))
    assert p.run(wide).tolist() == [[0, 3, 1, 4, 2, 5]] * 2
