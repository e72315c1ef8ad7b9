"""The receiving ends of events and of webhooks, with none of our client."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Stream:
    """An open GET /v1/events. It starts after the `ready`, which it keeps."""

    def __init__(self, api, after=None, query="", prefix=""):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        path = f"{prefix}/v1/events?{query}"
        self.reply = api.request("GET", path, headers=headers, preload_content=False)
        assert self.reply.status == 200, self.reply.data
        self._messages = self._parsed()
        self.ready = next(self)
        assert self.ready["event"] == "ready"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.reply.close()

    def __iter__(self):
        return self

    def __next__(self):
        return next(self._messages)

    def _parsed(self):
        message = {}
        for line in self.reply:
            name, _, value = line.decode().removesuffix("\n").partition(": ")
            if name:
                message[name] = json.loads(value) if name == "data" else value
            elif message:
                yield message
                message = {}


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver(ThreadingHTTPServer):
    """On loopback. Each POST gets the next of `answers`, and 204 once there is none.

    An answer is a status, or a function that is given the request's handler.
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.authority = f"127.0.0.1:{self.server_port}"
        self.url = f"http{'s' * bool(tls)}://{self.authority}"
        self.posts, self.answers = queue.SimpleQueue(), []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def next(self):
        return self.posts.get(timeout=30)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answers.pop(0) if self.server.answers else 204
        self.server.posts.put(Post(self.path, dict(self.headers), body))
        if callable(answer):
            return answer(self)
        self.send_response(answer)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        return self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass
