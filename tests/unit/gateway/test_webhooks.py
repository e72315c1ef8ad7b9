"""Which URLs a webhook may have, how it is signed, and what follows each kind of answer."""

import asyncio
import time

import pytest
from pydantic import ValidationError

from support.news import Receiver
from teleflop.errors import InvalidRequest
from teleflop.gateway.webhooks import sender
from teleflop.gateway.webhooks.request import signature
from teleflop.gateway.webhooks.urls import checked_webhook
from teleflop.jobs import Status
from teleflop.queue.deliveries import Attempt
from teleflop.queue.events import Event
from teleflop.settings import Settings

LISTED = Settings(webhook_hosts="Hooks.example, one.example:8443,[2001:db8::1]")
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def test_the_signature_is_that_of_the_standards_reference_vector():
    found = signature(SECRET, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert found == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("HTTPS://HOOKS.example", (True, "hooks.example", 443, "/")),
        ("http://hooks.example:81?a=b@c", (False, "hooks.example", 81, "/?a=b@c")),
        ("https://one.example:8443//A/%20", (True, "one.example", 8443, "//A/%20")),
        ("http://[2001:db8::1]/x", (False, "[2001:db8::1]", 80, "/x")),
    ],
)
def test_a_listed_url_is_taken_apart(url, parts):
    webhook = checked_webhook(url, LISTED)
    assert (webhook.is_secure, webhook.host, webhook.port, webhook.path) == parts


@pytest.mark.parametrize(
    "url",
    [
        *(
            "",
            "hooks.example",
            "ftp://hooks.example",
            "https://one.example",
            "http://sub.hooks.example",
        ),
        *("http://hooks.example.other.example", "http://hooks.example@other.example"),
        *(
            "http://ada@hooks.example",
            "http://hooks.example\\@other.example",
            "http://hooks.example#x",
        ),
        *("http://hooks.example/a b", "http://hooks.example/\r\nX: y", "http://hooks.example/\n"),
        *("http://hooks.example:0", "http://hooks.example:65536", "http://hoo\u212as.example"),
    ],
)
def test_any_other_url_is_refused(url):
    with pytest.raises(InvalidRequest) as refusal:
        checked_webhook(url, LISTED)
    assert refusal.value.field == "webhook"


@pytest.mark.parametrize("hosts", ["*", "*.example", "https://a.example", "a.example/x"])
def test_a_list_of_hosts_that_would_match_nothing_is_refused(hosts):
    with pytest.raises(ValidationError, match="HOST:PORT"):
        Settings(webhook_hosts=hosts)


class Recorded:
    async def secret(self, owner):
        return SECRET

    async def record(self, attempt, error, retry):
        self.outcome = error, retry


def outcome(answer, number=1, **changes):
    with Receiver() as receiver:
        receiver.answers, settings = [answer], Settings(webhook_hosts=receiver.authority)
        webhook = checked_webhook(receiver.url, settings)
        attempt = Attempt("ada", number, webhook, Event("job_1", "eye", Status.FAILED, 1), False)
        deliveries, settings = Recorded(), settings.model_copy(update=changes)
        asyncio.run(sender.WebhookSender(deliveries, None, settings)._deliver(attempt))
        assert receiver.posts.empty() == bool(changes)
    return deliveries.outcome


def saying(text):
    return lambda handler: handler.wfile.write(text)


def test_pauses_grow_and_attempts_end():
    pauses = [outcome(500, number)[1] for number in range(1, 11)]
    assert pauses[-1] is None and 2 <= pauses[0] <= 2.4
    assert pauses[:-1] == sorted(pauses[:-1]) and sum(pauses[:-1]) > 24 * 3600
    assert 90 <= outcome(saying(b"HTTP/1.1 429 No\r\nRetry-After: 90\r\n\r\n"))[1] <= 108


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "no whole reply"),
        (b"SSH-2.0\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2**16, "too long"),
    ],
    ids=["silent", "foreign", "endless"],
)
def test_a_reply_that_cannot_be_read_is_retried(text, words):
    error, retry = outcome(saying(text))
    assert words in error and retry


def test_only_the_final_status_counts():
    assert outcome(saying(b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 OK\r\n\r\nrubbish")) == (
        None,
        None,
    )


def test_a_silent_receiver_is_given_up_on(monkeypatch):
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.5)
    error, retry = outcome(lambda _: time.sleep(1))
    assert error == "The receiver did not answer within 0.5 s." and retry


def test_a_host_that_was_taken_off_the_list_gets_nothing():
    assert outcome(204, webhook_hosts="other.example")[1] is None
