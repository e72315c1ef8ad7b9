"""Jobs as futures, and sweeps."""

import asyncio
import contextlib
import signal
import threading
from collections import Counter

import numpy as np
import pytest

from support import Keyed, Service, until
from support.commands import closed_port
from support.news import Stream
from teleflop import Client, TeleflopWarning, as_completed, errors
from teleflop.client import _sweep
from teleflop.db.api_keys import ApiKeys


@pytest.fixture(scope="module")
def lab(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("lab"), device, TELEFLOP_QUOTA_STREAMS="1") as service:
        yield service


@pytest.fixture
def person(lab, request):
    def make(**quotas):
        name = request.node.name[-50:].lstrip("_")
        return Keyed(lab.url, ApiKeys(lab.redis_url).create(name, quotas))

    return make


def counted(gpu):
    """Counts the client's requests from now on, by path."""
    counts, request = Counter(), gpu._http.request

    def counting(method, path, *more, **options):
        counts[path] += 1
        return request(method, path, *more, **options)

    gpu._http.request = counting
    return counts


def test_a_result_is_what_the_call_would_give(person):
    gpu = person().client
    assert gpu.submit("bigint_mul", a=2**70, b=3).result() == 3 * 2**70
    assert gpu.submit("solve", a=[[2, 0], [0, 4]], b=[2, 2]).result().result.tolist() == [1, 0.5]
    assert gpu.submit("scal", alpha=2, x=np.ones(10**5)).result().sum() == 2 * 10**5
    x = (p := gpu.pipeline()).array([1.0, 2.0])
    assert p.submit(x.sum(), x.max()).result() == (3, 2)
    with pytest.raises(errors.SingularMatrix):
        gpu.submit("inv", a=[[0]]).result()


def test_waiting_jobs_cost_no_thread_or_request_each(lab, person):
    gpu = person().client
    with lab.suspended():
        jobs = [gpu.submit("scal", alpha=n, x=[1]) for n in range(150)]
        requests, threads = counted(gpu), set(threading.enumerate())
        with pytest.raises(TimeoutError, match="150 of the jobs"):
            next(as_completed(jobs, timeout=0.5))
        assert len(set(threading.enumerate()) - threads) == 1
        assert requests["/v1/events"] == 1 and requests.total() <= 5
        assert not jobs[0].done()
        gpu.job(jobs[7].id).cancel()
        gpu.job(jobs[9].id).delete()
        ending = as_completed(jobs + jobs[:2])
        assert {next(ending), next(ending)} == {jobs[7], jobs[9]}
    assert sorted(job.result()[0] for job in ending) == sorted({*range(150)} - {7, 9})
    for job, error in ((jobs[7], errors.Cancelled), (jobs[9], errors.NotFound)):
        with pytest.raises(error):
            job.result()


def test_jobs_are_awaited_and_outlast_a_cancelled_wait(lab, person):
    gpu = person().client

    async def main():
        with lab.suspended():
            jobs = [gpu.submit("inv", a=[[n]]) for n in (4, 0)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(jobs[0], 0.1)
        return await asyncio.gather(*jobs, return_exceptions=True), await jobs[0]

    (first, failure), again = asyncio.run(main())
    assert first.result == again.result == 0.25
    assert isinstance(failure, errors.SingularMatrix)


def test_without_a_stream_to_spare_jobs_are_still_awaited(person):
    ada = person()
    with Stream(ada):
        assert ada.client.map("asum", [{"x": [1, 2]}, {"x": [3, 4]}]) == [3, 7]


def test_a_revoked_key_ends_the_wait(lab, person):
    gpu, keys = person().client, ApiKeys(lab.redis_url)
    with lab.suspended(), pytest.raises(errors.Unauthorized):
        job = gpu.submit("asum", x=[1])
        threading.Timer(0.3, keys.revoke, [keys.all()[-1]]).start()
        next(as_completed([job]))


def test_a_sweep_of_a_thousand_keeps_its_quotas_and_reports_by_item(person, monkeypatch):
    gpu, shown = person(max_jobs=20, max_bytes=100_000).client, []
    bar = contextlib.nullcontext(lambda *state: shown.append(state))
    monkeypatch.setattr(_sweep, "progress", lambda *_, **__: bar)
    items = [{"a": [[n - 500]]} for n in range(1000)]
    items[3], items[900] = {"a": [[1, 2]]}, None
    with pytest.warns(TeleflopWarning, match="3 of 1000 items failed.* Item 3: .* Item 500: "):
        results = gpu.map("solve", items, b=[1], label="sweep")
    failed = {n: type(each) for n, each in enumerate(results) if isinstance(each, Exception)}
    assert failed == {3: errors.ShapeMismatch, 500: errors.SingularMatrix, 900: TypeError}
    good = [n for n in range(1000) if n not in failed]
    np.testing.assert_allclose([results[n].result[0] * (n - 500) for n in good], 1)
    assert [done for done, _ in shown] == list(range(1, 1001))
    assert shown[-1][1] == "solve: 1,000 of 1,000 done, 3 failed"


def test_a_sweep_makes_room_for_large_results(person):
    gpu = person(max_bytes=500_000).client
    items = ({"x": np.full(n, 1.0)} for n in (*[20_000] * 4, 10**5, 20_000))
    with pytest.warns(TeleflopWarning, match="1 of 6"):
        *results, too_large, last = gpu.map("scal", items, alpha=2)
    assert [each.sum() for each in (*results, last)] == [40_000] * 5
    assert isinstance(too_large, errors.QuotaExceeded)
    assert list(gpu.jobs()) == []


def test_ctrl_c_cancels_what_is_left_of_a_sweep(lab, person):
    ada, main = person(), threading.get_ident()

    def interrupt():
        until(lambda: ada.get("/v1/queue")["own_queued"] == 100)
        signal.pthread_kill(main, signal.SIGINT)

    with lab.suspended(), pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        ada.client.map("asum", ({"x": [n]} for n in range(1000)))
    assert Counter(job.status for job in ada.client.jobs()) == {"cancelled": 100}


def test_a_sweep_that_loses_the_service_names_each_items_job(lab, person):
    gpu, keys = person().client, ApiKeys(lab.redis_url)
    owner = keys.all()[-1]

    def items():
        yield from ({"x": [n]} for n in range(3))
        keys.revoke(owner)

    with lab.suspended(), pytest.warns(TeleflopWarning, match="3 of 3"):
        failures = gpu.map("asum", items())
    back = Client(lab.url, keys.rotate(owner))
    assert [back.job(each.job_id).result() for each in failures] == [0, 1, 2]


def test_a_sweep_gives_up_on_a_lost_service_once():
    with closed_port() as url, pytest.warns(TeleflopWarning, match="50 of 50"):
        requests = counted(gpu := Client(url))
        results = gpu.map("asum", [{"x": [1]}] * 50)
    assert {type(each) for each in results} == {errors.Unavailable}
    assert requests.total() == 1
