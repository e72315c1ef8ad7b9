"""A Redis server of the operator's own: its ACL, and the states in which it cannot serve."""

import contextlib
import os
import re
import socket
import subprocess
import threading
from types import SimpleNamespace

import pytest
import redis

from support import ROOT, TELEFLOP, Api, npy, problem, until
from support.servers import Process, free_ports
from support.stage import Stage
from teleflop.cli import valkey
from teleflop.db.client import RedisClient
from teleflop.errors import TeleflopError

SMALL = {"a": [[2]], "b": [[3]]}


@contextlib.contextmanager
def redis_server(folder, *flags):
    [port] = free_ports(1)
    command = [valkey.find(), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--enable-debug-command", "local", *flags]
    with Process(folder, command, os.environ) as server:
        server.until(lambda: "Ready to accept connections" in server.log())
        with redis.from_url(url := f"redis://127.0.0.1:{port}") as admin:
            yield SimpleNamespace(url=url, admin=admin, folder=folder)


@contextlib.contextmanager
def roles(folder, url, device):
    """A gateway, and a supervisor with one worker."""
    [port] = free_ports(1)
    flags = [f"--redis-url={url}", f"--data-dir={folder / 'data'}"]
    commands = {"gateway": f"--port={port}", "worker": f"--device={device}"}
    environment = os.environ | {"TELEFLOP_WORKERS": "1"}
    with contextlib.ExitStack() as exits:
        gateway, supervisor = (
            exits.enter_context(
                Process(folder / role, [*TELEFLOP, role, flag, *flags], environment)
            )
            for role, flag in commands.items()
        )
        gateway.until(lambda: "listening" in gateway.log())
        api = Api(f"http://127.0.0.1:{port}")
        supervisor.until(lambda: api.request("GET", "/readyz").status == 200)
        yield SimpleNamespace(api=api, gateway=gateway, supervisor=supervisor)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def service(server, device, tmp_path_factory):
    """Under the ACL of the manual, word for word."""
    manual = (ROOT / "docs/security.md").read_text()
    server.admin.execute_command(*re.search("ACL SETUSER .*", manual)[0].split())
    url = server.url.replace("//", "//teleflop:PASSWORD@") + "/1"
    with roles(tmp_path_factory.mktemp("roles"), url, device) as service:
        yield service


@contextlib.contextmanager
def configured(server, **settings):
    settings = {name.replace("_", "-"): value for name, value in settings.items()}
    before = {name: server.admin.config_get(name)[name] for name in settings}
    for name, value in settings.items():
        server.admin.config_set(name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            server.admin.config_set(name, value)


@contextlib.contextmanager
def demoted(server, **settings):
    """A replica of a primary that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as primary, configured(server, **settings):
        server.admin.replicaof(*primary.getsockname())
        try:
            yield
        finally:
            server.admin.replicaof("NO", "ONE")


@contextlib.contextmanager
def busy(server):
    def spin():
        with contextlib.suppress(redis.ResponseError), redis.from_url(server.url) as other:
            other.eval("while true do end", 0)

    with configured(server, busy_reply_threshold=10):
        (thread := threading.Thread(target=spin)).start()
        until(lambda: refuses(server))
        try:
            yield
        finally:
            server.admin.script_kill()
            thread.join()


@contextlib.contextmanager
def loading(server):
    """It reads its records again, and slowly: the padding lasts for minutes."""
    server.admin.mset({f"padding:{n}": os.urandom(1024) for n in range(10_000)})
    other = redis.from_url(server.url, socket_timeout=None)
    slow = {"key_load_delay": 20_000, "loading_process_events_interval_bytes": 1024}
    with configured(server, **slow):
        (thread := threading.Thread(target=other.execute_command, args=("DEBUG", "RELOAD"))).start()
        until(lambda: refuses(server))
        yield
    thread.join()
    other.close()
    server.admin.delete(*server.admin.keys("padding:*"))


@contextlib.contextmanager
def unable_to_save(server):
    dump = server.folder / "dump.rdb"
    dump.unlink(missing_ok=True)
    dump.mkdir()
    with configured(server, save="3600 1"):
        server.admin.bgsave()
        until(lambda: refuses(server))
        yield
    dump.rmdir()


@contextlib.contextmanager
def denied(server):
    server.admin.execute_command("ACL", "SETUSER", "teleflop", "-hset")
    try:
        yield
    finally:
        server.admin.execute_command("ACL", "SETUSER", "teleflop", "+hset")


def refuses(server):
    try:
        server.admin.delete("nothing")
    except redis.RedisError:
        return True


CONDITIONS = {
    "NOREPLICAS": (lambda server: configured(server, min_replicas_to_write=1), 503),
    "READONLY": (demoted, 503),
    "MASTERDOWN": (
        lambda s: demoted(s, replica_serve_stale_data="no", replica_read_only="no"),
        503,
    ),
    "BUSY": (busy, 503),
    "LOADING": (loading, 503),
    "MISCONF": (unable_to_save, 507),
    "+hset": (denied, 503),
}


def worker_pid(service):
    return until(lambda: service.api.get("/v1/workers")["items"])[0]["pid"]


def await_blocked(server):
    """The ids of the clients in a blocking pop, once there are any."""
    return until(lambda: [c["id"] for c in server.admin.client_list() if "b" in c["flags"]])


def test_the_acl_of_the_manual_is_enough(server, service):
    array = service.api.upload(npy([1.0] * 10_000))
    assert service.api.result("asum", {"x": array["ref"]})["data"] == [10_000]
    assert service.api.request("DELETE", f"/v1/arrays/{array['ref']}").status == 204
    until(lambda: server.admin.pubsub_numsub("tf:ended") == [(b"tf:ended", 1)])
    refused = {entry["object"] for entry in server.admin.acl_log()}
    assert {name for name in refused if not name.startswith("client|")} == set()  # redis-py's own


@pytest.mark.parametrize("code", CONDITIONS)
def test_every_process_waits_out_a_redis_that_cannot_serve(server, service, code):
    (condition, status), supervisor = CONDITIONS[code], service.supervisor
    pid = worker_pid(service)
    with condition(server):
        reply = service.api.request("POST", "/v1/ops/gemm", SMALL)
        assert reply.status == status and code in problem(reply)["detail"]
        # An idle worker may be blocked meanwhile, or have nothing to write.
        for name in ["supervisor"] + ["worker"] * (code not in ("BUSY", "LOADING", "+hset")):
            line = re.compile(f"{name}: .*{re.escape(code)}.* Waiting for it")
            supervisor.until(lambda line=line: line.search(supervisor.log()))
    assert service.api.result("gemm", SMALL)["data"] == [6]
    assert worker_pid(service) == pid
    assert "Traceback" not in supervisor.log() + service.gateway.log()


def test_a_redis_at_its_maxmemory_refuses_only_what_is_new(server, service):
    job = service.api.submit("gemm", SMALL, "wait=60")
    with configured(server, maxmemory=1):
        reply = service.api.request("POST", "/v1/ops/gemm", SMALL)
        assert reply.status == 507 and "OOM" in problem(reply)["detail"]
        assert service.api.request("DELETE", f"/v1/jobs/{job['id']}").status == 204


def test_a_redis_too_full_to_load_the_functions_says_to_raise_maxmemory(server, service):
    with configured(server, maxmemory=1):
        server.admin.function_flush()
        refusal = problem(service.api.request("GET", "/v1/jobs"))
        assert refusal["status"] == 507 and "Raise its `maxmemory`" in refusal["detail"]
        service.supervisor.until(lambda: "Raise its `maxmemory`" in service.supervisor.log())
    assert service.api.result("gemm", SMALL)["data"] == [6]


def test_a_redis_that_hides_config_serves(device, tmp_path):
    with redis_server(tmp_path / "redis", "--rename-command", "CONFIG", "") as server:
        with roles(tmp_path, server.url, device) as service:
            array = service.api.upload(npy([1.0] * 10_000))
            assert service.api.result("asum", {"x": array["ref"]})["data"] == [10_000]
            assert not re.search("too old|CONFIG|Traceback", service.gateway.log())
        with pytest.raises(TeleflopError, match=r"hides a command.*'CONFIG'"):
            RedisClient(server.url).pipeline(("CONFIG", "GET", "save"))


def test_only_a_redis_without_functions_is_called_too_old(tmp_path):
    with (
        redis_server(tmp_path, "--rename-command", "FCALL", "") as server,
        pytest.raises(TeleflopError, match="too old"),
    ):
        RedisClient(server.url).call("get_marker")


def test_an_idle_worker_goes_on_after_it_is_unblocked(server, service):
    pid = worker_pid(service)
    for _ in range(3):
        until(lambda: server.admin.client_unblock(await_blocked(server)[0], error=True))
    assert service.api.result("gemm", SMALL)["data"] == [6]
    assert worker_pid(service) == pid
    assert "Traceback" not in service.supervisor.log()


def test_a_submitter_learns_the_id_of_its_job_though_redis_refuses_what_follows(server, tmp_path):
    server.admin.execute_command("ACL", "SETUSER", "a", "on", ">a", "~*", "+@all", "-blpop")
    stage = Stage(server.url.replace("//", "//a:a@") + "/2", tmp_path)
    assert stage.outcome(stage.submit(wait=1)) == "queued"
    stage.close()


def test_a_user_without_channels_gets_its_results(server, device, tmp_path):
    server.admin.execute_command("ACL", "SETUSER", "mute", "on", ">mute", "~*", "+@all")
    url = server.url.replace("//", "//mute:mute@") + "/3"
    with roles(tmp_path, url, device) as service, redis.from_url(url) as connection:
        connection.set("rq:suspended", 1)
        path = f"/v1/jobs/{service.api.submit('gemm', SMALL, 'wait=0.1')['id']}"
        connection.delete("rq:suspended")
        job = service.api.get(f"{path}?wait=60")
        assert service.api.load(job["outputs"]["result"]).tolist() == [[6]]
        service.gateway.until(lambda: "may not subscribe" in service.gateway.log())


@pytest.mark.parametrize("command", [["gateway", "--port=0"], ["worker", "--device=cpu"]])
def test_a_user_that_lacks_a_permission_is_refused_at_the_start(server, tmp_path, command):
    server.admin.execute_command("ACL", "SETUSER", "b", "on", ">b", "~rq:*", "+@all", "-lrem")
    flags = [f"--redis-url={server.url.replace('//', '//b:b@')}/4", f"--data-dir={tmp_path}"]
    ended = subprocess.run(
        [*TELEFLOP, *command, *flags], capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    assert "it lacks +lrem ~tf:*" in ended.stderr
