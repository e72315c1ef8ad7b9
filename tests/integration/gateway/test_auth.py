"""ApiKeys, what they may see and use, and the guards of a service that has none."""

import json
import socket
import subprocess
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
import redis

from support import TELEFLOP, Keyed, Service, npy, problem, until
from teleflop import Client
from teleflop.db.api_keys import ApiKeys
from teleflop.errors import InvalidRequest, NotFound, QuotaExceeded, Unauthorized, Unavailable

GEMM = {"a": [[2]], "b": [[3]]}
PUBLIC = {"/healthz", "/readyz", "/openapi.json", "/docs", "/"}


def teleflop(*words, check=True):
    return subprocess.run([*TELEFLOP, *words], capture_output=True, text=True, check=check)


@pytest.fixture(scope="module")
def lab(device, tmp_path_factory):
    """A service that was used for a while before its first key was made."""
    settings = {
        "LOG_FORMAT": "json",
        "CORS_ORIGINS": "https://notebook.example",
        "IDLE_SECONDS": "2",
    }
    environment = {f"TELEFLOP_{name}": value for name, value in settings.items()}
    with Service(tmp_path_factory.mktemp("lab"), device, **environment) as service:
        service.early = service.client.submit("random", shape=[20_000], seed=1).wait()
        made = teleflop("keys", "create", "first", f"--data-dir={service.data_dir}").stdout
        assert made.count("\n") == 1
        service.first, service.keys = Keyed(service.url, made.strip()), ApiKeys(service.redis_url)
        yield service


@pytest.fixture
def person(lab, request):
    def make(name="", **quotas):
        return Keyed(lab.url, lab.keys.create(request.node.name[-50:].lstrip("_") + name, quotas))

    return make


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:8000"},
        {"Host": "localhost@rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
    ],
    ids=str,
)
def test_without_a_key_no_web_page_can_drive_it(api, headers):
    before = api.get("/v1/jobs?limit=1")
    for method, path, body in (("POST", "/v1/ops/gemm", GEMM), ("GET", "/", None)):
        reply = api.request(method, path, body, headers=headers)
        assert problem(reply)["code"] == "forbidden"
        assert "Access-Control-Allow-Origin" not in reply.headers
    assert api.get("/v1/jobs?limit=1") == before


def test_without_a_key_its_own_page_and_local_names_are_served(api):
    for headers in ({"Origin": api.url}, {"Host": "localhost:1"}, {"Host": "[::1]:8000"}):
        assert api.request("POST", "/v1/ops/gemm?wait=30", GEMM, headers=headers).status == 200


def test_without_a_key_it_does_not_listen_beyond_loopback(service, tmp_path):
    flags = ("--host=0.0.0.0", "--port=0", f"--data-dir={tmp_path}")
    for words in (("serve", "--device=cpu"), ("gateway", f"--redis-url={service.redis_url}")):
        ended = teleflop(*words, *flags, check=False)
        assert ended.returncode and "teleflop keys create" in ended.stderr


def test_every_route_but_health_and_pages_needs_a_key(lab):
    for path, methods in lab.api.get("/openapi.json")["paths"].items():
        for method in methods if path not in PUBLIC else ():
            reply = lab.api.request(method.upper(), path.replace("{n}", "0"))
            assert problem(reply)["code"] == "unauthorized", path
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert {lab.api.request("GET", path).status for path in PUBLIC} == {200}
    for path in ("/%761/jobs", "/v1/jobs/", "//v1/jobs", "/docs/../v1/jobs"):
        assert lab.api.request("GET", path, redirect=False).status in (401, 404)
    with pytest.raises(Unauthorized, match="unknown"):
        Client(lab.url, lab.first.key[:-1]).gemm(**GEMM)


def test_the_first_key_inherits_what_was_stored(lab, person):
    assert lab.first.client.job(lab.early.id).outputs["result"].numpy().shape == (20_000,)
    assert lab.keys.find("first").stored_bytes >= 160_000
    assert person().get("/v1/jobs")["items"] == []


def test_a_key_sees_only_its_own(lab, person):
    ada, bob = person("a"), person("b")
    array = ada.client.upload(np.ones(20_000))
    job = ada.client.submit("asum", x=array).wait()  # The array is now resident, its spec cached.
    upload = ada.request("POST", "/v1/uploads?size=1").json()["id"]
    pipeline = {"steps": [{"id": "s", "asum": {"x": array.ref}}]}
    for method, path, body in (
        ("GET", f"/v1/jobs/{job.id}", None),
        ("POST", f"/v1/jobs/{job.id}/cancel", None),
        ("DELETE", f"/v1/jobs/{job.id}", None),
        ("GET", f"/v1/arrays/{array.ref}", None),
        ("GET", f"/v1/arrays/{job.outputs['result'].ref}/data", None),
        ("DELETE", f"/v1/arrays/{array.ref}", None),
        ("PATCH", f"/v1/arrays/{array.ref}", {"durable": True}),
        ("PUT", f"/v1/uploads/{upload}/parts/0", b"1"),
        ("POST", f"/v1/uploads/{upload}/complete", None),
        ("DELETE", f"/v1/uploads/{upload}", None),
        ("POST", "/v1/ops/asum", {"x": array.ref}),
        ("POST", "/v1/ops/axpy", {"x": array.ref, "y": [0] * 100_000}),
        ("POST", "/v1/jobs", pipeline),
        ("POST", "/v1/plans", pipeline),
    ):
        assert problem(bob.request(method, path, body))["code"] == "not_found", path
    assert bob.request("POST", "/v1/arrays/renew", {"refs": [array.ref], "ttl": 0}).status == 204
    assert bob.request("POST", "/v1/arrays/delete", {"refs": [array.ref]}).status == 204
    assert ada.client.array(array.ref).expires_at == array.expires_at
    assert bob.get("/v1/arrays")["items"] == bob.get("/v1/jobs")["items"] == []
    assert ada.client.asum(x=array) == 20_000
    once = {"Idempotency-Key": "shared"}
    ids = {who.request("POST", "/v1/ops/gemm", GEMM, once).json()["id"] for who in (ada, bob)}
    assert len(ids) == 2


def test_a_revoked_key_stops_at_once_and_a_rotated_one_keeps_its_arrays(lab):
    where = f"--redis-url={lab.redis_url}"
    old = Client(lab.url, lab.keys.create("mover", {}))
    array = old.upload([1, 2, 3])
    teleflop("keys", "revoke", "mover", where)
    with pytest.raises(Unauthorized):
        array.numpy()
    listed = teleflop("keys", "list", "--json", where).stdout
    assert {key["name"]: bool(key["revoked_at"]) for key in json.loads(listed)}["mover"]
    new = Client(lab.url, lab.keys.rotate(lab.keys.find("mover")))
    assert new.array(array.ref).numpy().tolist() == [1, 2, 3]
    lab.keys.revoke(lab.keys.find("mover"))
    with pytest.raises(NotFound):  # A newcomer of the same name is someone else.
        Client(lab.url, lab.keys.create("mover", {})).array(array.ref)


def test_keys_are_neither_stored_nor_logged_and_logs_name_their_job(lab):
    job = lab.first.submit("gemm", GEMM, "wait=30")
    lab.first.request("GET", f"/v1/jobs/x%0Aforged?key={lab.first.key}")

    def lines():
        return [json.loads(line) for line in lab.log.read_text().splitlines()]

    until(lambda: [line for line in lines() if line.get("job") == job["id"] and "worker" in line])
    files = [lab.log, *(path for path in (lab.data_dir / "redis").rglob("*") if path.is_file())]
    assert not [path for path in files if lab.first.key[4:].encode() in path.read_bytes()]


def test_the_quota_of_bytes_counts_uploads_parts_and_outputs(lab, person):
    ada = person(max_bytes=1_000_000)
    first = ada.client.upload(np.ones(100_000))
    for path, body in (
        ("/v1/arrays", npy(np.ones(100_000))),
        ("/v1/arrays?format=raw&dtype=int8", iter([bytes(100_000)] * 4)),
        ("/v1/arrays?format=raw&dtype=int8", bytes(200_001)),
        ("/v1/uploads?size=800000", None),
        ("/v1/ops/copy", {"x": first.ref}),
    ):
        refusal = problem(ada.request("POST", path, body))
        assert (refusal["status"], refusal["code"], refusal["limit"]) == (
            413,
            "quota_exceeded",
            1e6,
        )
    begun = ada.request("POST", "/v1/uploads?size=150000").json()
    with pytest.raises(QuotaExceeded):
        ada.client.upload(np.ones(10_000))
    ada.request("DELETE", f"/v1/uploads/{begun['id']}")
    with lab.suspended():  # What queued jobs will store counts too.
        held = ada.client.submit("random", shape=[20_000])
        with pytest.raises(QuotaExceeded):
            ada.client.submit("random", shape=[20_000])
        held.cancel()
    ada.client.submit("random", shape=[20_000]).wait().delete()
    first.delete()
    assert lab.keys.all()[-1].stored_bytes == 0


def test_there_is_no_way_round_the_quota_of_bytes(lab, person):
    with pytest.raises(QuotaExceeded):
        person("a", max_bytes=0).client.upload(np.ones(0))
    bob = person("b", max_bytes=100_000)
    square = {"id": "y", "bigint_mul": {"a": "x", "b": "x"}}
    state = {"x": {"dtype": "bigint", "shape": [], "text": ["3"]}}
    loop = {"state": state, "times": 20, "next": {"x": "y"}, "steps": [square]}
    job = bob.request("POST", "/v1/jobs?wait=60", {"steps": [{"id": "l", "repeat": loop}]}).json()
    assert job["error"]["code"] == "quota_exceeded"
    brief = bob.client.upload(np.ones(10_000), ttl=2)
    brief.numpy()  # Its files now outlast it, and so does their charge.
    until(lambda: bob.request("GET", f"/v1/arrays/{brief.ref}").status == 404)
    time.sleep(1.2)
    assert lab.keys.all()[-1].stored_bytes == 80_000


def test_a_quota_that_just_fits_is_enough_for_an_upload_in_parts_and_for_many_calls(person):
    ada = person(max_bytes=4_000_000)
    ada.client.upload(np.ones(500_000)).delete()
    for _ in range(70):  # Each leaves 64 kB.
        assert ada.client.full(shape=[8000], value=1.5)[0] == 1.5


def test_a_name_never_means_another_key(lab):
    with pytest.raises(InvalidRequest, match="id of another"):
        lab.keys.create("default", {})
    for _ in range(2):
        lab.keys.create("twice", {})
        lab.keys.revoke(lab.keys.find("twice"))
    older = lab.keys.all()[-2]
    lab.keys.rotate(older)
    assert lab.keys.find("twice").id == older.id


def test_the_quota_of_jobs(lab, person):
    ada = person(max_jobs=2)
    with lab.suspended():
        jobs = [ada.client.submit("gemm", **GEMM, priority=p) for p in ("high", "low")]
        reply = ada.request("POST", "/v1/ops/gemm", GEMM)
        assert (reply.status, problem(reply)["quota"], problem(reply)["limit"]) == (429, "jobs", 2)
        assert ada.get("/v1/queue")["own_queued"] == 2
    jobs[1].wait()
    assert ada.client.gemm(**GEMM) == [[6]]


def test_the_quota_of_requests_slows_one_key_and_the_client_waits(lab, person):
    ada = person()
    name = lab.keys.all()[-1].name
    teleflop("keys", "limit", name, "--max-rate=2", f"--data-dir={lab.data_dir}")
    start = time.monotonic()
    replies = [ada.request("GET", "/v1/queue") for _ in range(30)]
    assert 2 <= sum(r.status == 200 for r in replies) <= 2 + 2 * (time.monotonic() - start)
    refused = next(reply for reply in replies if reply.status != 200)
    assert (refused.status, problem(refused)["limit"]) == (429, 2)
    assert refused.headers["Retry-After"] == "1"
    assert lab.first.result("gemm", GEMM)["data"] == ada.client.gemm(**GEMM)[0].tolist() == [6]


def test_a_backlog_does_not_starve_another_key(lab, person, long):
    ada, bob = person("a"), person("b")
    with lab.suspended():
        backlog = [
            ada.submit("gemm", GEMM, "priority=high") for _ in range(10_000 if long else 200)
        ]
        single = bob.submit("gemm", GEMM, "priority=low")
    single = bob.get(f"/v1/jobs/{single['id']}?wait=30")
    third, _ = (ada.get(f"/v1/jobs/{backlog[n]['id']}?wait=60") for n in (2, -1))
    assert single["finished_at"] < third["finished_at"]


def test_only_the_named_pages_pass_cors(lab):
    for origin, allowed in (("https://notebook.example",) * 2, ("https://other.example", None)):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        for reply in (
            lab.api.request("OPTIONS", "/v1/ops/gemm", headers=asking),
            lab.api.request("POST", "/v1/ops/gemm", GEMM, headers={"Origin": origin}),
            lab.first.request("POST", "/v1/ops/gemm", GEMM, {"Origin": origin}),
        ):
            assert reply.headers.get("Access-Control-Allow-Origin") == allowed


def test_stalled_requests_are_dropped_and_long_polls_are_not(lab):
    address = urlsplit(lab.url)
    head = f"POST /v1/arrays HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {lab.first.key}\r\n"
    stalled = [socket.create_connection((address.hostname, address.port), 30) for _ in range(3)]
    for connection, text in zip(
        stalled, ("", head, f"{head}Content-Length: 9\r\n\r\n1"), strict=True
    ):
        connection.sendall(text.encode())
    with lab.suspended():
        assert lab.first.submit("gemm", GEMM, "wait=4.5")["status"] == "queued"
    for connection in stalled:
        with connection:
            assert connection.recv(1) == b""


def test_endless_headers_are_refused(lab):
    address = urlsplit(lab.url)
    connection = socket.create_connection((address.hostname, address.port), 30)
    with connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET / HTTP/1.1\r\nLong: " + b"x" * 2**26)


def test_tls_and_keys_made_while_it_is_down(device, tmp_path, monkeypatch):
    authority = pytest.importorskip("trustme").CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    create = ("keys", "create", "ada", "--if-first", f"--data-dir={tmp_path / 'data'}")
    key = teleflop(*create).stdout.strip()
    assert teleflop(*create).stdout == ""
    settings = {"TELEFLOP_TLS_CERTIFICATE": str(tmp_path / "pem"), "TELEFLOP_QUOTA_BYTES": "50MB"}
    with Service(tmp_path, device, **settings) as service:
        assert service.url.startswith("https://")
        with pytest.raises(Unavailable, match="SSL_CERT_FILE"):
            Client(service.url, key).gemm(**GEMM)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        values = np.arange(10**6, dtype=float)
        assert np.array_equal(Client(service.url, key).copy(x=values), values)
        with pytest.raises(QuotaExceeded):
            Client(service.url, key).random(shape=[10**7])
        keys = ApiKeys(service.redis_url)
        keys.revoke(keys.find("ada"))
        for last in (key, None):  # The last key's going does not open the service again.
            with pytest.raises(Unauthorized):
                Client(service.url, last).gemm(**GEMM)


def test_a_gateway_beyond_loopback_stays_shut_if_redis_loses_its_keys(start_service, tmp_path):
    key = teleflop("keys", "create", "ada", f"--data-dir={tmp_path / 'data'}").stdout.strip()
    service = start_service("--host=0.0.0.0")
    ada = Keyed(service.url, key)
    assert ada.request("GET", "/v1/jobs", headers={"Host": "gpu.lab"}).status == 200
    with redis.from_url(service.redis_url) as connection:
        connection.flushall()
    assert service.api.request("GET", "/v1/jobs").status == 401
