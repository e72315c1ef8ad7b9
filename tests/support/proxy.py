"""A reverse proxy that puts a service under a path prefix, and can fail as proxies do."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """Serves a service under /lab/. `times` are those of the requests to /v1/.

    While `refusal` is a status, headers and a body, that is the answer to them.
    """

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.api, self.refusal, self.times = api, None, []
        self.url = f"http://127.0.0.1:{self.server_port}/lab/"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        proxy = self.server
        if self.path.startswith("/lab/v1/"):
            proxy.times.append(time.monotonic())
        if not self.path.startswith("/lab/"):
            status, headers, body = 404, {}, b""
        elif refusal := self.path.startswith("/lab/v1/") and proxy.refusal:
            status, headers, body = refusal
        else:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            reply = proxy.api.request(self.command, self.path[4:], sent, headers=dict(self.headers))
            status, headers, body = reply.status, reply.headers, reply.data
        if status:  # Else it hangs up.
            with contextlib.suppress(ConnectionError):
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *arguments):
        pass
