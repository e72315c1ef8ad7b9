"""/docs in a real browser. `visit` fails if the page asks any other host."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import problem
from support.browser import chromium, visit

PREFIX = "/lab/gpu"


@pytest.fixture
def prefixed(api):
    """The address of a proxy that has the service under a path, and nothing elsewhere."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix(PREFIX)
            reply = api.request(self.command, path, body or None, headers=dict(self.headers))
            self.send_response_only(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.data)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()


def test_the_viewer_runs_examples_offline_and_behind_a_prefix(prefixed, tmp_path):
    matrix = tmp_path / "a.json"
    matrix.write_text("[[1, 2], [3, 4]]")
    with chromium() as browser, visit(browser, f"{prefixed}/docs") as page:
        page.set_default_timeout(120_000)  # Swagger UI is slow on a machine that is full of tests.
        page.locator(".auth-wrapper .authorize").click()
        page.locator(".auth-container input").fill("secret")
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".close-modal").click()

        request, job = execute(page, "BLAS level 3", "gemm")
        assert request.headers["authorization"] == "Bearer secret"
        assert job["outputs"]["result"]["data"] == [38, 44, 86, 100]
        _, job = execute(page, "BLAS level 3, from files", "gemm_files", [matrix, matrix])
        assert job["outputs"]["result"]["data"] == [7, 10, 15, 22]
        tag = "Array operations, from files"
        _, job = execute(page, tag, "elementwise_files", [matrix, matrix], expr="x * y")
        assert job["outputs"]["result"]["data"] == [1, 4, 9, 16]
        _, job = execute(page, tag, "concatenate_files", [matrix, matrix])
        assert job["outputs"]["result"]["shape"] == [4, 2]
        _, job = execute(page, "Jobs", "submit_pipeline")
        assert job["outputs"]["root.x"]["data"] == pytest.approx([2**0.5])


def execute(page, tag, operation, files=(), **texts):
    """The request that Execute sends, and the reply that the page then shows."""
    page.locator(f'h3[data-tag="{tag}"]').click()
    block = page.locator(f'.opblock[id$="-{operation}"]')
    block.locator(".opblock-summary-control").click()
    for index, file in enumerate(files):
        block.locator("input[type=file]").nth(index).set_input_files(file)
    for name, text in texts.items():
        block.locator(f'tr[data-property-name="{name}"] input').fill(text)
    with page.expect_request("**/v1/**") as sent:
        block.locator("button.execute").click()
    shown = block.locator(".live-responses-table .highlight-code code").inner_text()
    page.locator(f'h3[data-tag="{tag}"]').click()
    return sent.value, json.loads(shown)


def test_the_viewer_serves_only_its_own_files(api):
    for name in ("redoc.standalone.js", "index.html", "..%2Fspec.py"):
        assert problem(api.request("GET", f"/docs/{name}"))["code"] == "not_found"
