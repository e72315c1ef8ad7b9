"""What the tests of the clients in other languages share."""

import re
import subprocess
from http.server import BaseHTTPRequestHandler

from support import ROOT
from support.proxy import Proxy


def code_blocks(page, language):
    """Those of a page in docs/, in order."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run(command, environment, cwd=ROOT):
    """What a program printed, once it has succeeded."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout[-8000:]
    return done.stdout


class FlakyProxy(Proxy):
    """Serves a service under `url`/FAULT. A request meets the fault, and its repeat does not.

    A repeat has the same method, path and Idempotency-Key. The faults:

    429, 503  that status, with Retry-After: 1
    broken    the connection closes, and the service has seen nothing
    lost      the service answers, and the connection closes without the answer
    slow      every POST is given wait=0, so a job is answered with 202
    """

    def __init__(self, api):
        super().__init__(api)
        self.RequestHandlerClass, self.failed, self.paths = _Handler, set(), []
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        fault, _, path = self.path[1:].partition("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        request = (self.command, self.path, self.headers.get("Idempotency-Key"))
        self.server.paths.append(self.path)
        self.server.failed ^= {request}
        if fault == "slow" and self.command == "POST" and re.match(r"v1/(calls|jobs\?|ops)", path):
            route, _, query = path.partition("?")
            kept = [each for each in query.split("&") if each and not each.startswith("wait=")]
            path = f"{route}?{'&'.join([*kept, 'wait=0'])}"
        if fault == "slow" or request not in self.server.failed:
            reply = self.forward(path, body)
            self.send(reply.status, reply.headers, reply.data)
        elif fault.isdecimal():
            self.send(int(fault), {"Retry-After": "1", "Content-Length": "0"}, b"")
        else:
            if fault == "lost":
                self.forward(path, body)
            self.close_connection = True

    def forward(self, path, body):
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        return self.server.api.request(self.command, f"/{path}", body, headers=headers)

    def send(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass
