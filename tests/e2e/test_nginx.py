"""The service behind a real nginx, configured as docs/deployment.md says."""

import contextlib
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import ROOT, TELEFLOP, Api, Keyed, Service, npy, problem, until
from support.news import Stream
from support.servers import Nginx, free_ports
from teleflop import Client
from teleflop.errors import TooLarge, Unavailable

SMALL = {"a": [[2]], "b": [[3]]}
IMPATIENT = {"proxy_buffering off;": "proxy_buffering off; proxy_read_timeout 1s;"}


@pytest.fixture(scope="module")
def service(device, tmp_path_factory):
    """With an API key, as the manual asks."""
    with Service(tmp_path_factory.mktemp("service"), device) as service:
        command = [*TELEFLOP, "keys", "create", "ada", f"--data-dir={service.data_dir}"]
        service.key = subprocess.check_output(command, text=True).strip()
        until(lambda: service.api.request("GET", "/v1/jobs").status == 401)
        yield service


@pytest.fixture
def start_nginx(service, tmp_path, monkeypatch):
    """Starts nginx with the manual's configuration, in which `changes` replace some words."""
    authority = pytest.importorskip("trustme").CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "chain.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def start(changes=None):
        manual, [port] = (ROOT / "docs/deployment.md").read_text(), free_ports(1)
        text = re.search("```nginx\n(.*?)```", manual, re.DOTALL)[1]
        ports = {
            "127.0.0.1:8000": service.url.removeprefix("http://"),
            "listen 443": f"listen 127.0.0.1:{port}",
        }
        for old, new in (ports | (changes or {})).items():
            assert old in text
            text = text.replace(old, new)
        nginx = exits.enter_context(Nginx(tmp_path, text))
        nginx.url = f"https://127.0.0.1:{port}"
        nginx.client = exits.enter_context(Client(f"{nginx.url}/gpu", service.key))
        nginx.api = Keyed(nginx.url, service.key)
        return nginx

    with contextlib.ExitStack() as exits:
        yield start


def test_an_owners_alias_passes_though_the_proxy_decodes_its_slash(start_nginx):
    client = start_nginx().client
    for alias in ("data", "50% of a?#"):
        ref = client.upload([1.0, 2.0], alias=alias).ref
        assert client.array(f"@ada/{alias}").ref == ref


def test_a_call_outlasts_the_default_timeout_and_meets_no_504(service, start_nginx):
    nginx = start_nginx()
    with ThreadPoolExecutor() as threads:
        with service.suspended():
            call = threads.submit(nginx.client.gemm, **SMALL)
            began = time.monotonic()
            job = nginx.api.request("POST", "/gpu/v1/ops/gemm?wait=60", SMALL)
            time.sleep(max(0, began + 90 - time.monotonic()))
            assert not call.done()
        assert call.result() == 6
    assert (job.status, job.json()["status"]) == (202, "queued")
    assert set(nginx.statuses()) == {200, 202}


@pytest.mark.parametrize("count", [10, 2**18, 2**21], ids=["small", "one stream", "in parts"])
def test_a_call_goes_on_through_504s_and_runs_once(service, start_nginx, count):
    """The proxy hangs up as it answers 504, which cancels that request's job."""
    nginx = start_nginx(IMPATIENT)
    before = {job.id for job in nginx.client.jobs()}
    with ThreadPoolExecutor() as threads:
        with service.suspended():
            call = threads.submit(nginx.client.asum, x=np.ones(count))
            until(lambda: 202 in nginx.statuses())
            seen = nginx.statuses().count(504)
            until(lambda: nginx.statuses().count(504) > seen)  # a poll's too
        assert call.result() == count
    last, *earlier = (job for job in nginx.client.jobs() if job.id not in before)
    assert (last.status, last.attempts) == ("succeeded", 1)
    assert all((job.status, job.attempts) == ("cancelled", 0) for job in earlier)


def test_a_call_that_is_cut_off_names_its_job(service, start_nginx, monkeypatch):
    nginx = start_nginx(IMPATIENT)
    with ThreadPoolExecutor() as threads, service.suspended():
        call = threads.submit(nginx.client.gemm, **SMALL)
        until(lambda: 202 in nginx.statuses())
        monkeypatch.setattr("teleflop.client._http._RETRY_SECONDS", 0)
        nginx.kill()
        error = call.exception()
    assert isinstance(error, Unavailable)
    assert f"The job is {error.job_id}." in str(error)
    nginx.start()
    monkeypatch.setattr("teleflop.client._http._RETRY_SECONDS", 15)
    assert nginx.client.job(error.job_id).wait().outputs["result"].numpy() == 6


@pytest.mark.parametrize("changes", [{}, {"proxy_buffering off;": ""}], ids=["ours", "buffering"])
def test_events_pass_at_once(start_nginx, changes):
    nginx = start_nginx(changes)
    with Stream(nginx.api, prefix="/gpu") as stream:
        job = nginx.client.submit("gemm", **SMALL)
        assert next(stream)["data"]["id"] == job.id


def test_large_arrays_pass_both_ways(start_nginx):
    client = start_nginx().client
    for count in (2**18, 2**21):  # in one request, and in parts
        x = np.arange(float(count))
        assert np.array_equal(client.scal(alpha=2, x=x), 2 * x)


def test_the_gateways_own_refusal_of_a_large_body_gets_through(start_nginx):
    reply = Api(start_nginx().url).request("POST", "/gpu/v1/arrays", bytes(2**21))
    assert problem(reply)["code"] == "unauthorized"


def test_the_proxys_413_names_the_setting(start_nginx):
    client = start_nginx({"client_max_body_size 0;": ""}).client
    for count in (2**18, 2**21):
        with pytest.raises(TooLarge, match=r"A proxy answered 413 .*client_max_body_size"):
            client.upload(np.ones(count))


def test_every_location_keeps_the_prefix(start_nginx):
    api = start_nginx().api

    def location(method, path, body=None):
        return api.request(method, path, body, redirect=False).headers["Location"]

    file = npy(np.ones(3))
    upload = location("POST", f"/gpu/v1/uploads?size={len(file)}")
    assert api.request("PUT", f"{upload}/parts/0", file).status == 204
    for array in (location("POST", f"{upload}/complete"), location("POST", "/gpu/v1/arrays", file)):
        assert api.get(array)["shape"] == [3]
        assert api.request("HEAD", f"{array}/data").headers["Content-Length"] == str(len(file))
    assert api.get(location("POST", "/gpu/v1/ops/gemm", SMALL))["op"] == "gemm"
    assert location("GET", "/gpu/v1/jobs/?limit=1") == "/gpu/v1/jobs?limit=1"


def test_the_specs_server_keeps_the_prefix(service, start_nginx):
    assert start_nginx().api.get("/gpu/openapi.json")["servers"] == [{"url": "/gpu"}]
    assert "servers" not in service.api.get("/openapi.json")
