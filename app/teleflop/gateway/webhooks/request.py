"""One signed POST. It uses no proxy, follows no redirect and reads only the head of the reply."""

import asyncio
import base64
import hmac
import ssl
import time
from functools import cache

import httptools

from teleflop.gateway.replies import event_json, json_bytes
from teleflop.queue.deliveries import SECRET_PREFIX
from teleflop.queue.events import Event
from teleflop.queue.records import Webhook
from teleflop.version import VERSION

_MAX_HEAD_BYTES = 2**16


class Reply:
    """httptools calls the `on_` methods."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.status = self.retry_after = 0

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after" and value.isdigit() and len(value) < 10:
            self.retry_after = int(value)

    def on_headers_complete(self) -> None:
        if self.status < 200:  # Those below come before the real reply.
            self.status = self.parser.get_status_code()


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


async def post(webhook: Webhook, event: Event, secret: str) -> Reply:
    """Raises OSError if there is no reply."""
    tls = _tls() if webhook.is_secure else None
    reader, writer = await asyncio.open_connection(webhook.host.strip("[]"), webhook.port, ssl=tls)
    try:
        writer.write(_request(webhook, event, secret))
        return await _read_head(reader)
    finally:
        writer.transport.abort()


def _request(webhook: Webhook, event: Event, secret: str) -> bytes:
    data, now = event_json(event), int(time.time())
    message = {"type": f"job.{event.status}", "timestamp": data["finished_at"], "data": data}
    body, message_id = json_bytes(message).rstrip(), f"msg_{event.job_id}"
    is_usual_port = webhook.port == (443 if webhook.is_secure else 80)
    headers = {
        "Host": webhook.host if is_usual_port else f"{webhook.host}:{webhook.port}",
        "User-Agent": f"Teleflop/{VERSION}",
        "Connection": "close",
        "Content-Type": "application/json",
        "Content-Length": len(body),
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": signature(secret, message_id, now, body),
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {webhook.path} HTTP/1.1\r\n{lines}\r\n".encode() + body


async def _read_head(reader: asyncio.StreamReader) -> Reply:
    reply, left = Reply(), _MAX_HEAD_BYTES
    while reply.status < 200:
        if not (data := await reader.read(left)):
            raise ConnectionError("no whole reply came" if left else "its reply's head is too long")
        left -= len(data)
        try:
            reply.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            if reply.status < 200:
                raise ConnectionError("its reply is not HTTP") from None
    return reply


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
