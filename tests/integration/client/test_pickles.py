"""What the client gives can be copied, and sent to other processes without its API key."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

from support import Service, until
from teleflop import Client, errors
from teleflop.db.api_keys import ApiKeys


@pytest.fixture(scope="module")
def lab(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("lab"), device) as service:
        keys = ApiKeys(service.redis_url)
        service.ada, service.bob = keys.create("ada", {}), keys.create("bob", {})
        until(lambda: service.api.request("GET", "/v1/jobs").status == 401)
        yield service


@pytest.fixture(
    params=[copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))],
    ids=["copy", "deepcopy", "pickle"],
)
def again(request):
    return request.param


def test_copies_work_and_each_keeps_its_own_api_key(lab, again):
    gpu, other = Client(lab.url, lab.ada), Client(lab.url, lab.bob)
    values = np.arange(20_000.0)
    handle, job = gpu.upload(values), gpu.submit("gemm", a=[[2]], b=[[3]])
    assert np.array_equal(again(handle).numpy(), values)
    assert np.array_equal((again(handle) + gpu.asarray(1)).numpy(), values + 1)
    assert again(job).wait().outputs["result"] == 6
    with again(gpu) as twin:
        assert twin.job(job.id).id == job.id
    assert gpu.gemm(a=[[2]], b=[[4]]) == 8
    with pytest.raises(errors.NotFound):
        again(other).job(job.id)


def test_results_and_generators_come_through(client, again):
    result = again(client.svd(a=np.diag([3.0, 2.0])))
    assert (result._fields, result.s.tolist()) == (("u", "s", "vh"), [3, 2])
    assert (again(client.asarray([1, 2]) * 2) == np.array([2, 4])).all()
    (rng := client.rng(1)).random(3)
    assert again(rng).random(3).tolist() == rng.random(3).tolist()


def test_errors_keep_their_classes_and_members(client, again):
    with pytest.raises(np.linalg.LinAlgError) as caught:
        np.linalg.inv(client.asarray(np.zeros((2, 2))))
    error = again(caught.value)
    assert (type(error), vars(error)) == (type(caught.value), vars(caught.value))
    job = client.submit("solve", a=[[1, 2], [2, 4]], b=[1, 2])
    with pytest.raises(errors.SingularMatrix):
        job.wait()
    with pytest.raises(errors.SingularMatrix) as caught:
        again(job).wait()
    assert caught.value.job_id == job.id


def test_no_pickle_holds_the_api_key(lab):
    gpu = Client(lab.url, lab.ada)
    x, job = gpu.asarray([1.0]) + 1, gpu.submit("eye", n=2).wait()
    things = [gpu, x, x.persist(), job, job.outputs, gpu.rng(1)]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert lab.ada.encode() not in pickle.dumps(things, protocol)


POOLS = """
import multiprocessing, os, sys
import numpy as np, teleflop

def work(gpu, handle, job):
    return gpu.qr(a=[[2.0]]), float((handle * 2).sum()), job.wait(), gpu.upload([5, 6])

def set_key(key):
    os.environ["TELEFLOP_KEY"] = key

def check(qr, total, job, handle):
    assert (abs(qr.r), total, job.refresh().status) == (2, 40_000, "succeeded")
    assert handle.numpy().tolist() == [5, 6]

if __name__ == "__main__":
    import joblib
    gpu = teleflop.Client(*sys.argv[1:])
    task = gpu, gpu.upload(np.ones(20_000)), gpu.submit("eye", n=2)
    held = gpu.asarray(np.ones(20_000))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        check(*pool.apply(work, task))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            sys.exit(f"It needed no key: {pool.apply(work, task)}")
        except teleflop.errors.Unauthorized as error:
            assert "A pickle holds no API key" in str(error)
        pool.apply(set_key, [sys.argv[2]])
        check(*pool.apply(work, task))
    set_key(sys.argv[2])
    for result in joblib.Parallel(2)(joblib.delayed(work)(*task) for _ in range(2)):
        check(*result)
    assert held.sum() == 20_000
"""


def test_multiprocessing_and_joblib_take_them_there_and_back(lab, tmp_path):
    (script := tmp_path / "pools.py").write_text(POOLS)
    subprocess.run([sys.executable, script, lab.url, lab.ada], check=True)


def test_a_forked_child_leaves_its_parents_arrays_alone(service):
    code = f"""
import os, sys, numpy, teleflop
gpu = teleflop.Client({service.url!r})
x = gpu.asarray(numpy.ones(20_000))
while not gpu._session._flight:
    x = x + 1
job = gpu._session._flight.job
if not (child := os.fork()):
    sys.exit(float(x[0]) < 2)
assert os.waitpid(child, 0)[1] == 0
for output in job.wait().outputs.values():
    gpu.array(output.ref)
assert x[0] > 1"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_pickles_from_before_jobs_had_labels_still_load(client):
    job = client.submit("gemm", a=[[2]], b=[[3]]).wait()
    del job.label, job.webhook
    text = pickle.dumps(job, 0)
    for module in (b"._job\n", b"._remote_array\n"):
        assert module in text
        text = text.replace(module, b"._handles\n")
    old = pickle.loads(text)
    assert old.result() == 6 and repr(old) == repr(job) and old.webhook is None
