"""Real parts for the tests: a running service, plain HTTP to it, and outside data."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import redis
import scipy
import urllib3

from teleflop import Client

ROOT = Path(__file__).parents[2]
TELEFLOP = [sys.executable, "-m", "teleflop"]
_ONE_OF_EACH = {"TELEFLOP_WORKERS": "1", "TELEFLOP_GATEWAYS": "1", "TELEFLOP_SPARE": "false"}


class Service:
    """`teleflop serve` on a free port, with its data in `folder`."""

    def __init__(self, folder, device, *flags, **environment):
        self.data_dir = folder / "data"
        self.log = folder / "serve.log"
        self._command = [*TELEFLOP, "serve", "--port=0", f"--data-dir={self.data_dir}", *flags]
        self.environment = os.environ | _ONE_OF_EACH | {"TELEFLOP_DEVICE": device} | environment
        self.start()

    def start(self, **environment):
        """After `stop`, this starts it again on another port."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self.environment | environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.banner = ""
        while "Ctrl-C" not in self.banner:
            line = self.process.stdout.readline()
            assert line, f"serve ended as it started:\n{self.log.read_text()}"
            self.banner += line
        self.url = re.search(r"https?://\S+", self.banner)[0]
        self.redis_url = re.search(r"unix://\S+", self.banner)[0]
        self.api, self.client = Api(self.url), Client(self.url)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(30)

    def suspended(self):
        return suspended(self.redis_url)

    def processes(self, word=""):
        """The descendants that have `word` in their command line."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [child] if word in " ".join(child.cmdline()) else []
        return found

    def worker(self):
        """The process of the first worker, once it has started."""

        def alive():
            pids = [worker["pid"] for worker in self.api.get("/v1/workers")["items"]]
            return [pid for pid in pids if pid and psutil.pid_exists(pid)]

        return psutil.Process(until(alive)[0])

    def files(self):
        """Everything in the data folder that belongs to an array: not the service's marker."""
        walks = (os.walk(self.data_dir / name) for name in ("arrays", "scratch"))
        found = {
            Path(top, name) for walk in walks for top, dirs, files in walk for name in dirs + files
        }
        marker = str(self.data_dir / "arrays" / "svc_")
        return {path for path in found if not str(path).startswith(marker)}


@contextlib.contextmanager
def suspended(redis_url):
    """While this lasts no job starts, as after `rq suspend`."""
    with redis.from_url(redis_url) as connection:
        connection.set("rq:suspended", 1)
        try:
            yield
        finally:
            connection.delete("rq:suspended")


class Api:
    """HTTP as any program would speak it, with none of our client."""

    def __init__(self, url):
        self.url = url
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=90)

    def request(self, method, path, body=None, **options):
        if isinstance(body, dict | list):
            body = json.dumps(body)
        if body is not None:
            options["body"] = body
        return self._pool.request(method, self.url + path, **options)

    def get(self, path):
        reply = self.request("GET", path)
        assert reply.status == 200, reply.data
        return reply.json()

    def submit(self, op, fields, query=""):
        reply = self.request("POST", f"/v1/ops/{op}?{query}", fields)
        assert reply.status in (200, 202), reply.data
        return reply.json()

    def result(self, op, fields, query=""):
        job = self.submit(op, fields, f"wait=60&{query}")
        assert job["status"] == "succeeded", job
        return job["outputs"]["result"]

    def upload(self, body, query=""):
        reply = self.request("POST", f"/v1/arrays?{query}", body)
        assert reply.status == 201, reply.data
        return reply.json()

    def download(self, array, query=""):
        reply = self.request("GET", f"/v1/arrays/{array['ref']}/data?{query}")
        assert reply.status == 200, reply.data
        return reply.data

    def load(self, array):
        """The values, of a sparse matrix too, as a dense array."""
        file = io.BytesIO(self.download(array))
        return scipy.sparse.load_npz(file).toarray() if "nnz" in array else np.load(file)


class Keyed(Api):
    def __init__(self, url, key):
        super().__init__(url)
        self.key, self.client = key, Client(url, key)

    def request(self, method, path, body=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        return super().request(method, path, body, headers=headers, **options)


def problem(reply):
    """The problem in a refusal, once its form is checked."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.data[:500]
    body = reply.json()
    assert body["status"] == reply.status
    assert {"type", "title", "code", "detail"} <= body.keys()
    assert len(body["detail"]) < 1000
    return body


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


def until(condition, seconds=30):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def outside_data(name):
    """Published test data, which is kept beside the checkout and never in it."""
    path = Path(os.environ.get("OUTSIDE_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the outside data {name} is not here; OUTSIDE_DATA names its folder")
    return path
