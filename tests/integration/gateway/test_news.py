"""Server-sent events and webhooks, on a service with API keys and two gateways."""

import json
import re
import ssl
import threading
import time
from urllib.parse import urlencode

import pytest
import redis
import trustme

from support import ROOT, Keyed, Service, problem, until
from support.commands import in_process
from support.news import Receiver, Stream
from teleflop.db.api_keys import ApiKeys

SMALL = {"a": [[2]], "b": [[3]]}
FORGED = "x\n\nevent: job\r\ndata: {}\u2028\x1b[2J"


@pytest.fixture(scope="module")
def lab(device, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("news"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    contexts = [ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) for _ in range(2)]
    for context, issuer in zip(contexts, (authority, trustme.CA()), strict=True):
        issuer.issue_cert("127.0.0.1").configure_cert(context)
    with Receiver() as plain, Receiver(contexts[0]) as secure, Receiver(contexts[1]) as untrusted:
        environment = {
            "TELEFLOP_WEBHOOK_HOSTS": ", ".join(r.authority for r in (plain, secure, untrusted)),
            "TELEFLOP_QUOTA_STREAMS": "2",
            "TELEFLOP_LOG_FORMAT": "json",
            "SSL_CERT_FILE": str(folder / "ca.pem"),
        }
        with Service(folder, device, "--gateways=2", **environment) as service:
            service.receiver, service.secure, service.untrusted = plain, secure, untrusted
            yield service


@pytest.fixture
def person(lab, request):
    def make(name=""):
        name = request.node.name[-50:].lstrip("_") + name
        api = Keyed(lab.url, ApiKeys(lab.redis_url).create(name, {}))
        api.name = name
        return api

    return make


def hooked(api, url, **query):
    return api.submit("gemm", SMALL, urlencode({"webhook": url, **query}))["id"]


def delivery(api, id, attempts=1):
    def found():
        webhook = api.get(f"/v1/jobs/{id}")["webhook"]
        return webhook["attempts"] >= attempts and webhook

    return until(found)


def is_signed(post, api):
    """By the manual's own check."""
    manual, names = (ROOT / "docs/events.md").read_text(), {}
    exec(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], names)
    return names["is_genuine"](api.get("/v1/webhooks/secret")["secret"], post.headers, post.body)


def test_a_key_is_told_of_its_own_jobs_alone(lab, person):
    ada, bob = person("a"), person("b")
    with Stream(ada) as stream:
        assert stream.reply.headers["Content-Type"].startswith("text/event-stream")
        bob.submit("gemm", SMALL, "wait=30")
        good = ada.submit("gemm", SMALL, urlencode({"wait": 30, "label": FORGED}))
        bad = ada.submit("inv", {"a": [[0]]}, "wait=30")
        for number, job in enumerate((good, bad), int(stream.ready["id"]) + 1):
            data = {name: job[name] for name in ("id", "op", "label", "status", "finished_at")}
            assert next(stream) == {"event": "job", "id": str(number), "data": data}
    missed, only = Stream(bob, stream.ready["id"] + "0", "wait=0")
    assert (missed["event"], only["data"]["label"]) == ("missed", None)
    logged = [json.loads(line) for line in lab.log.read_text().splitlines()]
    assert [line["job"] for line in logged if line.get("label") == FORGED] == [good["id"]]


def test_open_streams_are_limited_for_each_key(person):
    ada, bob = person("a"), person("b")
    with Stream(ada), Stream(bob), Stream(ada) as last:
        refusal = problem(ada.request("GET", "/v1/events"))
        assert (refusal["status"], refusal["quota"], refusal["limit"]) == (429, "streams", 2)
        last.reply.close()
        until(lambda: ada.request("GET", "/v1/events?wait=0").status == 200)
    reply = bob.request("GET", "/v1/events", headers={"Last-Event-ID": "job_1"})
    assert problem(reply)["field"] == "Last-Event-ID"


def test_revoking_a_key_ends_its_stream_and_its_webhooks(lab, person):
    ada, keys = person(), ApiKeys(lab.redis_url)
    secret = ada.get("/v1/webhooks/secret")
    with Stream(ada) as stream, lab.suspended():
        id = hooked(ada, lab.receiver.url)
        keys.revoke(keys.find(ada.name))
        assert [(m["event"], m["data"]["code"]) for m in stream] == [("problem", "unauthorized")]
    with redis.from_url(lab.redis_url) as connection:
        until(lambda: connection.hexists(f"rq:job:{id}", "delivery"))
    ada = Keyed(lab.url, keys.rotate(keys.find(ada.name)))
    assert delivery(ada, id)["error"] == "The API key was revoked."
    assert lab.receiver.posts.empty()
    assert ada.get("/v1/webhooks/secret") != secret


def test_a_webhook_is_signed_with_its_keys_own_secret(lab, person):
    ada, bob = person("a"), person("b")
    for receiver in (lab.receiver, lab.secure):
        id = hooked(ada, url := f"{receiver.url}/done?run=7%20a", label=FORGED)
        post, job = receiver.next(), ada.get(f"/v1/jobs/{id}")
        assert (post.path, post.headers["Host"]) == ("/done?run=7%20a", receiver.authority)
        assert is_signed(post, ada) and not is_signed(post, bob)
        assert abs(int(post.headers["webhook-timestamp"]) - time.time()) < 60
        data = {name: job[name] for name in ("id", "op", "label", "status", "finished_at")}
        told = {"type": "job.succeeded", "timestamp": job["finished_at"], "data": data}
        assert json.loads(post.body) == told
        done = {"status": "delivered", "attempts": 1, "error": None, "next_attempt_at": None}
        assert delivery(ada, id) == {"url": url, **done}


def test_two_gateways_deliver_each_webhook_once(lab, person):
    ada = person()
    with lab.suspended():
        ids = [hooked(ada, lab.receiver.url) for _ in range(30)]
        ada.request("DELETE", f"/v1/jobs/{ids[0]}")
        assert json.loads(lab.receiver.next().body)["type"] == "job.cancelled"
    assert sorted(json.loads(lab.receiver.next().body)["data"]["id"] for _ in ids[1:]) == ids[1:]
    assert {delivery(ada, id)["attempts"] for id in ids[1:]} == {1}
    assert lab.receiver.posts.empty()


def test_a_redirect_is_a_failure_that_is_retried_until_the_receiver_is_gone(lab, person):
    ada, lab.receiver.answers = person(), [307, 410]
    id = hooked(ada, f"{lab.receiver.url}/here")
    first = delivery(ada, id)
    assert (first["status"], first["next_attempt_at"] is None) == ("pending", False)
    assert first["error"] == "The receiver answered 307. Redirects are not followed."
    assert delivery(ada, id, 2)["status"] == "failed"
    posts = lab.receiver.next(), lab.receiver.next()
    assert len({(post.path, post.headers["webhook-id"], post.body) for post in posts}) == 1
    assert lab.receiver.posts.empty()


def test_an_untrusted_receiver_gets_nothing(lab, person):
    ada = person()
    assert "certificate verify failed" in delivery(ada, hooked(ada, lab.untrusted.url))["error"]
    assert lab.untrusted.posts.empty()


def test_a_webhook_that_is_not_allowed_makes_no_job(lab, person, api):
    ada = person()
    with Receiver() as unlisted:
        for service, words in ((ada, "may not go to"), (api, "Webhooks are off")):
            path = f"/v1/ops/gemm?{urlencode({'webhook': unlisted.url})}"
            refusal = problem(service.request("POST", path, SMALL))
            assert (refusal["field"], words in refusal["detail"]) == ("webhook", True)
    assert ada.get("/v1/jobs")["items"] == []


def test_the_commands_submit_follow_and_show(lab, person):
    ada = person()
    flags = f"--url={lab.url}", f"--key={ada.key}"
    more = "--no-wait", f"--label={FORGED}", f"--webhook={lab.receiver.url}"
    id = in_process("run", "eye", "n=1", *more, *flags).out.strip()
    assert is_signed(lab.receiver.next(), ada)
    delivery(ada, id)
    outputs = [
        in_process(*words, *flags).out
        for words in (
            ("jobs", "show", id),
            ("jobs", "--op=eye", f"--label={FORGED}"),
            ("jobs", "events", "--after=0", "--timeout=0"),
        )
    ]
    for text in outputs:
        assert id in text and r"x\n\nevent: job\r\ndata: {}\u2028\x1b[2J" in text
    assert f"{lab.receiver.url}: delivered" in outputs[0]
    secret = in_process("jobs", "webhook-secret", *flags).out.strip()
    assert secret == ada.client.webhook_secret() == ada.get("/v1/webhooks/secret")["secret"]


def test_a_backlog_of_webhooks_has_a_limit(lab, person):
    ada = person()
    backlog = f"tf:deliveries:{ApiKeys(lab.redis_url).find(ada.name).id}"
    with redis.from_url(lab.redis_url) as connection:
        connection.zadd(backlog, dict.fromkeys(map(str, range(10_000)), 2**62))
        reply = ada.request("POST", f"/v1/ops/gemm?webhook={lab.receiver.url}", SMALL)
        assert (reply.status, problem(reply)["quota"]) == (429, "webhooks")
        assert ada.result("gemm", SMALL)["data"] == [6]
        connection.zrem(backlog, "0")
        assert hooked(ada, lab.receiver.url) in lab.receiver.next().body.decode()
        connection.delete(backlog)


def test_events_and_webhooks_go_on_after_a_restart(lab, person):
    ada, stopped = person(), threading.Event()
    lab.receiver.answers = [lambda _: stopped.wait(60)]
    with Stream(ada) as stream:
        ada.submit("gemm", SMALL)
        seen = next(stream)["id"]
        id = hooked(ada, lab.receiver.url)
        first, logged = lab.receiver.next(), len(lab.log.read_text())
        assert lab.stop() == 0
        assert [message["data"]["id"] for message in stream] == [id]  # It ends, and whole.
    assert "graceful" not in lab.log.read_text()[logged:]
    stopped.set()
    lab.start()
    ada, owner = Keyed(lab.url, ada.key), ApiKeys(lab.redis_url).find(ada.name).id
    assert [message["data"]["id"] for message in Stream(ada, seen, "wait=0")] == [id]
    with redis.from_url(lab.redis_url) as connection:
        connection.zadd(f"tf:deliveries:{owner}", {id: 0}, xx=True)  # Its lease runs out.
    again = lab.receiver.next()
    assert (again.body, is_signed(again, ada)) == (first.body, True)
    assert delivery(ada, id)["status"] == "delivered"
