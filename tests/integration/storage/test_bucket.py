"""What can go wrong with a bucket and not with a folder."""

import contextlib
import http.server
import json
import subprocess
import sys
import threading
import traceback
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from support import until
from support.servers import BUCKET, Nginx, Wire, free_ports
from teleflop.errors import StorageFull, TeleflopError, Unavailable
from teleflop.storage.records import Part

pytest.importorskip("boto3")
from teleflop.storage.bucket import Bucket

MIB = 2**20
PART = Part("0", 1, "")
ACTIONS = {
    "write": lambda bucket: bucket.write_part("arr_a", 0, b"x"),
    "read": lambda bucket: bucket.read_part("arr_a", PART),
    "check": lambda bucket: bucket.check_parts("arr_a", [PART]),
    "delete": lambda bucket: bucket.delete("arr_a"),
    "list": lambda bucket: list(bucket.names()),
}


@pytest.fixture
def url(prefix, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    yield f"s3://{BUCKET}/{prefix}"
    monkeypatch.undo()


def failures(bucket, kind, pattern, actions=ACTIONS):
    """Every action fails alike. This gives all that a log would show of it."""
    shown = ""
    for name in actions:
        with pytest.raises(kind, match=pattern) as caught:
            ACTIONS[name](bucket)
        shown += "".join(traceback.format_exception(caught.value))
    return shown


@contextlib.contextmanager
def answering(*replies):
    """A server that gives these (status, body) in turn, and then the last for ever."""
    left = list(replies)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = left.pop(0) if len(left) > 1 else left[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        do_PUT = do_DELETE = do_GET

        def log_message(self, *words):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


MARKER = (200, '{"format": 1}')


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>Your key is hunter2</Message></Error>"


def test_the_objects_lie_under_the_prefix_as_files_do_in_the_folder(s3, prefix, url):
    bucket = Bucket(f"{url}/", s3.endpoint)
    assert (list(bucket.names()), s3.keys(prefix)) == ([], set())
    bucket.write_part("arr_a", 0, b"x")
    assert s3.keys(prefix) == {f"{prefix}/teleflop.json", f"{prefix}/arrays/arr_a/0"}


def test_a_prefix_that_holds_others_objects_is_refused_and_left_alone(s3, prefix, url):
    s3.client.put_object(Bucket=BUCKET, Key=f"{prefix}/arrays/arr_a/0", Body=b"precious")
    failures(Bucket(url, s3.endpoint), TeleflopError, "not Teleflop's")
    assert s3.keys(prefix) == {f"{prefix}/arrays/arr_a/0"}


def test_a_later_format_is_refused(s3, prefix, url):
    s3.client.put_object(Bucket=BUCKET, Key=f"{prefix}/teleflop.json", Body=b'{"format": 2}')
    failures(Bucket(url, s3.endpoint), TeleflopError, "has format 2.*Upgrade")


def test_a_bucket_that_does_not_exist_is_named(s3, url):
    failures(Bucket("s3://absent/a", s3.endpoint), Unavailable, "There is no bucket s3://absent/a")


def test_a_wrong_secret_is_refused_and_not_shown(s3, url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    shown = failures(Bucket(url, s3.endpoint), Unavailable, "SignatureDoesNotMatch.*credentials")
    assert "hunter2" not in shown
    assert s3.environment["AWS_ACCESS_KEY_ID"] not in shown


def test_credentials_that_come_late_are_taken_up(s3, url, monkeypatch):
    with monkeypatch.context() as without:
        without.delenv("AWS_ACCESS_KEY_ID")
        without.delenv("AWS_SECRET_ACCESS_KEY")
        bucket = Bucket(url, s3.endpoint)
        failures(bucket, Unavailable, "no credentials. Set AWS_ACCESS_KEY_ID")
    assert bucket.read_part("arr_a", bucket.write_part("arr_a", 0, b"x")) == b"x"


def test_a_server_that_is_down_is_unavailable(url):
    bucket = Bucket(url, f"http://127.0.0.1:{free_ports(1)[0]}")
    failures(bucket, Unavailable, "cannot be reached")


@pytest.mark.parametrize(
    "reply",
    [
        error(503, "SlowDown"),
        error(403, "AccessDenied"),
        error(404, "NoSuchBucket"),
        (404, "<html><body>no route to the service</body></html>"),
        (502, ""),
    ],
)
def test_an_outage_is_never_taken_for_a_missing_part(url, reply):
    with answering(MARKER, reply) as endpoint:
        assert "hunter2" not in failures(Bucket(url, endpoint), Unavailable, endpoint)


def test_a_server_that_denies_having_anything_is_not_believed(url):
    with answering(MARKER, error(404, "NoSuchKey")) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "may be starting", ["read"])


def test_a_web_page_is_not_taken_for_an_empty_bucket(url):
    with answering((200, "<html><body>Welcome</body></html>")) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "Check the endpoint")
    with answering(MARKER, (200, "<html><body>Welcome</body></html>")) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "Check the endpoint", ["check", "list"])


@pytest.mark.parametrize("reply", [error(507, "XMinioStorageFull"), error(403, "QuotaExceeded")])
def test_a_full_bucket_says_so(url, reply):
    with answering(MARKER, reply) as endpoint:
        failures(Bucket(url, endpoint), StorageFull, "is full", ["write"])


def test_a_413_from_a_proxy_before_the_bucket_names_the_setting(url):
    with answering(MARKER, (413, "")) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "client_max_body_size", ["write"])


def test_a_deletion_that_is_refused_for_one_key_is_not_taken_for_done(url):
    entries = "".join(f"<Contents><Key>{n}</Key><Size>1</Size></Contents>" for n in range(3))
    listing = f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>"
    replies = MARKER, (200, listing), (204, ""), error(403, "AccessDenied"), (204, "")
    with answering(*replies) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "Denied", ["delete"])


def test_deleting_what_a_server_says_is_gone_succeeds(url):
    with answering(MARKER, error(404, "NoSuchKey")) as endpoint:
        assert Bucket(url, endpoint).delete_part("arr_a", PART) is None


def test_a_store_without_delete_objects_serves(s3, prefix, url, start_service, tmp_path):
    [port] = free_ports(1)
    configuration = f"""server {{
        listen 127.0.0.1:{port};
        client_max_body_size 0;
        if ($args ~ "^delete") {{ return 501; }}
        location / {{ proxy_pass {s3.endpoint}; proxy_set_header Host $http_host; }}
    }}"""
    with Nginx(tmp_path / "nginx", configuration):
        endpoint = f"http://127.0.0.1:{port}"
        service = start_service(TELEFLOP_BUCKET=url, TELEFLOP_S3_ENDPOINT=endpoint)
        array = service.client.upload(np.ones(2**19))
        assert service.client.submit("sum", x=array).wait(30).outputs["result"].numpy() == 2**19
        assert len(s3.keys(f"{prefix}/arrays/{array.ref}/")) > 1
        array.delete()
        until(lambda: not s3.keys(f"{prefix}/arrays/{array.ref}/"))
        service.stop()


@pytest.fixture
def credentials(s3, url, monkeypatch):
    """The server's key and secret, which the environment then no longer has."""
    names = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
    for name in names:
        monkeypatch.delenv(name)
    return [s3.environment[name] for name in names]


def test_a_job_waits_for_expired_credentials(s3, url, credentials, start_service, tmp_path):
    def expire_in(minutes):  # So near their end, boto3 asks for them anew before each request.
        end = datetime.now(UTC) + timedelta(minutes=minutes)
        fields = dict(zip(("AccessKeyId", "SecretAccessKey"), credentials, strict=True))
        (draft := tmp_path / "draft").write_text(
            json.dumps({"Version": 1, "Expiration": end.isoformat(), **fields})
        )
        draft.replace(tmp_path / "issued")

    expire_in(5)
    (config := tmp_path / "config").write_text(
        f"[default]\ncredential_process = cat {tmp_path / 'issued'}\n"
    )
    service = start_service(
        TELEFLOP_BUCKET=url, TELEFLOP_S3_ENDPOINT=s3.endpoint, AWS_CONFIG_FILE=str(config)
    )
    array = service.client.upload(np.ones(10**4))
    assert service.client.sum(x=[1, 2]) == 3  # The worker has started.
    expire_in(-1)
    job = service.client.submit("sum", x=array)
    until(lambda: "takes no job" in service.log.read_text() or job.refresh().error)
    assert (job.refresh().status, job.error) == ("queued", None)
    reply = service.api.request("GET", f"/v1/arrays/{array.ref}/data")
    assert reply.status == 503 and "credentials that have expired" in reply.json()["detail"]
    expire_in(5)
    assert job.wait(30).outputs["result"].numpy() == 10**4


@pytest.mark.parametrize("reply", [error(400, "ExpiredToken"), error(400, "TokenRefreshRequired")])
def test_a_token_that_the_server_calls_expired_is_an_outage(url, reply):
    with answering(MARKER, reply) as endpoint:
        failures(Bucket(url, endpoint), Unavailable, "Check the credentials")


def test_credentials_that_are_renewed_in_their_file_are_taken_up(
    s3, url, credentials, monkeypatch, tmp_path
):
    text = "[default]\naws_access_key_id = {}\naws_secret_access_key = {}\n"
    (file := tmp_path / "credentials").write_text(text.format("withdrawn", "hunter2"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    failures(bucket := Bucket(url, s3.endpoint), Unavailable, "Check the credentials", ["write"])
    file.write_text(text.format(*credentials))
    assert bucket.read_part("arr_a", bucket.write_part("arr_a", 0, b"x")) == b"x"


def test_a_passing_failure_is_tried_again(url, monkeypatch):
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    with answering(MARKER, error(503, "SlowDown"), (200, "x")) as endpoint:
        assert list(Bucket(url, endpoint).blocks("arr_a", PART)) == [b"x"]


def test_a_read_that_breaks_goes_on_from_where_it_stopped(s3, url):
    content = np.random.default_rng(0).bytes(5 * MIB)
    part = Bucket(url, s3.endpoint).write_part("arr_a", 0, content)
    with Wire(s3.port, reply_bytes=MIB + 5000) as wire:
        assert Bucket(url, f"http://127.0.0.1:{wire.port}").read_part("arr_a", part) == content
        assert wire.replied < 5.1 * MIB


@pytest.mark.parametrize(
    ("bucket", "endpoint"),
    [
        ("arrays", None),
        ("s3://", None),
        ("https://127.0.0.1/arrays", None),
        ("s3://me:hunter2@arrays", None),
        ("s3://arrays", "127.0.0.1:9"),
        ("s3://arrays", "http://127.0.0.1:port"),
        ("s3://arrays", "http://me:hunter2@127.0.0.1:9"),
    ],
)
def test_a_malformed_setting_is_refused_at_once_and_not_echoed(bucket, endpoint):
    with pytest.raises(TeleflopError, match=r"TELEFLOP_\w+ must be") as caught:
        Bucket(bucket, endpoint)
    assert "hunter2" not in caught.value.detail


def test_without_boto3_the_error_names_the_extra():
    code = "import sys; sys.modules['boto3'] = None; import teleflop.storage.bucket"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[s3]"' in said
