"""Callers that insist until they are answered, and check every answer, while processes die."""

import base64
import io
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import urllib3

from support import npy, problem, until
from support.chaos_calls import Calls
from support.faults import kill_everything, running

_FINAL = ("succeeded", "failed", "cancelled")
_OUTCOME = ("status", "outputs", "error", "attempts", "finished_at")
_PATIENCE_SECONDS = 120


class Chaos:
    """The seed fixes the jobs and the kills. Only the moments when they meet differ."""

    def __init__(self, service, seed):
        self.service, self.seed = service, seed
        self.outcomes = {}
        """How each accepted job ended, when that was first seen."""
        self.checks = {}
        """For each acknowledged array, uploaded or computed, the values that it must have."""
        self.sent = []
        """The values of every upload, even if its reply was lost."""
        self.kills, self.retries = Counter(), 0
        self.side_by_side = 0
        """The most jobs that were seen running at once."""
        self._is_up = threading.Event()
        self._is_up.set()
        self.calls = Calls(self)

    def run(self, jobs, victims):
        """One kill falls in each equal batch of jobs, and some in the recovery from the last.

        A call follows every second job.
        """
        dice, tasks = random.Random(self.seed), []
        pool = ThreadPoolExecutor(8)
        try:
            for batch, role in zip(np.array_split(range(jobs), len(victims)), victims, strict=True):
                earlier = len(tasks)
                tasks += [pool.submit(self._task, int(number)) for number in batch]
                if earlier == 0 or dice.random() < 0.8:
                    tasks[earlier + dice.randrange(len(batch) // 2)].result()
                    time.sleep(dice.uniform(0, 0.03))
                else:
                    time.sleep(dice.uniform(0, 2))
                self.kill(role, dice.random())
            for task in tasks:
                task.result()
        finally:
            pool.shutdown(cancel_futures=True)
            self.calls.close()

    def kill(self, role, which=0):
        if role == "everything":
            self._is_up.clear()
            kill_everything(self.service)
            self.service.start()
            self._is_up.set()
        else:
            processes = until(lambda: running(self.service, role), _PATIENCE_SECONDS)
            if role == "worker":
                processes = self._busy_workers() or processes
            try:
                processes[int(which * len(processes))].kill()
            except psutil.NoSuchProcess:
                return self.kill(role, which)
        self.kills[role] += 1
        return None

    def insist(self, method, path, body=None, **options):
        """The first reply that is not a 503."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._is_up.wait(_PATIENCE_SECONDS):
            try:
                reply = self.service.api.request(method, path, body, **options)
            except urllib3.exceptions.HTTPError as error:
                trouble = error
            else:
                if reply.status != 503:
                    return reply
                trouble = problem(reply)
                assert reply.headers["Retry-After"]
            assert time.monotonic() < deadline, (method, path, trouble)
            self.retries += 1
            time.sleep(0.2)
        raise AssertionError("the service did not start again")

    def json(self, method, path, body=None, **options):
        reply = self.insist(method, path, body, **options)
        assert reply.status < 300, (method, path, reply.data)
        return reply.json() if reply.data else None

    def delete(self, path):
        assert self.insist("DELETE", path).status in (204, 404)  # 404 if a reply was lost

    def listed(self, things):
        page = self.json("GET", f"/v1/{things}?limit=1000")
        items = page["items"]
        while cursor := page["next_cursor"]:
            page = self.json("GET", f"/v1/{things}?limit=1000&cursor={cursor}")
            items += page["items"]
        return items

    def values(self, array):
        reply = self.insist("GET", f"/v1/arrays/{array['ref']}/data")
        assert reply.status == 200, reply.data
        return int(reply.data) if array["dtype"] == "bigint" else np.load(io.BytesIO(reply.data))

    def check_array(self, array):
        is_right = np.array_equal(self.values(array), self.checks[array["ref"]]())
        assert is_right, array["ref"]

    def observe(self, job):
        """Whether the job has ended. Once it has, it must always say the same."""
        outcome = {name: job[name] for name in _OUTCOME}
        outcome["outputs"] = {name: a | {"durable": None} for name, a in job["outputs"].items()}
        if job["status"] in _FINAL:
            self.outcomes.setdefault(job["id"], outcome)
        assert self.outcomes.get(job["id"], outcome) == outcome, job["id"]
        return job["status"] in _FINAL

    def _busy_workers(self):
        """Jobs are short, so a kill at a blind moment would often find none running."""
        for _ in range(50):
            workers = self.json("GET", "/v1/workers")["items"]
            self.side_by_side = max(self.side_by_side, self.json("GET", "/v1/queue")["running"])
            if pids := {worker["pid"] for worker in workers if worker["state"] == "busy"}:
                return [each for each in running(self.service, "worker") if each.pid in pids]
            time.sleep(0.02)
        return []

    def _task(self, number):
        rng = np.random.default_rng([self.seed, number])
        kinds = {
            self._product: 28,
            self._kept: 12,
            self._loop: 18,
            self._long_loop: 7,
            self._upload: 15,
            self._big_integers: 8,
            self._failure: 5,
            self._large_constants: 3,
            self._cancelled: 4,
        }
        kind = rng.choice(list(kinds), p=np.divide(list(kinds.values()), 100))
        kind(rng, f"{self.seed}-{number}")
        if number % 2:
            calls = self.calls.kinds
            calls[number // 2 % len(calls)](rng, f"{self.seed}-{number}-call")

    def _submit(self, rng, key, path, fields):
        query = f"wait={rng.choice([0, 0.01, 5])}&priority={rng.choice(['high', 'normal', 'low'])}"
        return self.json("POST", f"{path}?{query}", fields, headers={"Idempotency-Key": key})

    def _ended(self, job):
        deadline = time.monotonic() + 2 * _PATIENCE_SECONDS
        while not self.observe(job):
            assert time.monotonic() < deadline, job
            job = self.json("GET", f"/v1/jobs/{job['id']}?wait=5")
        return job

    def end(self, job, expected, otherwise=None):
        """`expected` makes the values, so that large ones need not be kept."""
        if (job := self._ended(job))["status"] == "succeeded":
            (output,) = job["outputs"].values()
            self.checks[output["ref"]] = expected
            self.check_array(output)
        else:
            code = job["error"]["code"] if job["error"] else job["status"]
            assert code == otherwise or (code == "worker_crashed" and job["attempts"] >= 3), job

    def _product(self, rng, key):
        a, b = rng.integers(-99, 99, (2, 3, 3))
        job = self._submit(rng, key, "/v1/ops/gemm", {"a": a.tolist(), "b": b.tolist()})
        self.end(job, lambda: a @ b)

    def _big_integers(self, rng, key):
        a, b = (int.from_bytes(rng.bytes(500)) for _ in "ab")
        job = self._submit(rng, key, "/v1/ops/bigint_mul", {"a": str(a), "b": str(-b)})
        self.end(job, lambda: -a * b)

    def _loop(self, rng, key):
        """Long enough for kills to find it running."""
        times = int(rng.integers(500, 3000))
        step = {"id": "y", "elementwise": {"expr": "x + i", "args": {"x": "x", "i": "index"}}}
        loop = {"state": {"x": 0.0}, "times": times, "next": {"x": "y"}, "steps": [step]}
        pipeline = {"steps": [{"id": "sum", "repeat": loop}], "outputs": ["sum.x"]}
        self.end(self._submit(rng, key, "/v1/jobs", pipeline), lambda: times * (times - 1) // 2)

    def _long_loop(self, rng, key):
        """It takes turns with others, and has a state that its checkpoints store as a blob."""
        is_gpu = self.service.environment["TELEFLOP_DEVICE"] == "cuda"
        times, size = int(rng.integers(5000, 15_000)) * (10 if is_gpu else 1), 10_000
        step = {"id": "y", "elementwise": {"expr": "x + i", "args": {"x": "x", "i": "index"}}}
        loop = {"state": {"x": "start"}, "times": times, "next": {"x": "y"}, "steps": [step]}
        start = {"id": "start", "arange": {"stop": size, "dtype": "float64"}}
        pipeline = {"steps": [start, {"id": "sum", "repeat": loop}], "outputs": ["sum.x"]}
        job = self._submit(rng, key, "/v1/jobs", pipeline)
        self.end(job, lambda: np.arange(size) + times * (times - 1) // 2)

    def _failure(self, rng, key):
        job = self._submit(rng, key, "/v1/ops/inv", {"a": [[1, 2], [2, 4]]})
        self.end(job, lambda: None, otherwise="singular_matrix")

    def _large_constants(self, rng, key):
        x = rng.integers(0, 99, 140_000).astype(float)
        fields = {"x": {"dtype": "float64", "base64": base64.b64encode(x).decode()}}
        total = x.sum()
        self.end(self._submit(rng, key, "/v1/ops/asum", fields), lambda: total)

    def _cancelled(self, rng, key):
        """The cancel races the job, and either may win."""
        job = self._submit(rng, key, "/v1/ops/full", {"shape": [20_000], "value": 2.5})
        self.observe(job)
        job = self.json("POST", f"/v1/jobs/{job['id']}/cancel")
        self.end(job, lambda: np.full(20_000, 2.5), otherwise="cancelled")

    def _kept(self, rng, key):
        """Two jobs on the device, of which one stays. Their arrays are lost, or else right."""
        start = int(rng.integers(2**40))

        def submit(op, fields):
            headers = {"Idempotency-Key": f"{key}-{op}"}
            return self.insist("POST", f"/v1/ops/{op}?keep=device", fields, headers=headers)

        def is_lost(reply):
            assert reply.status < 300 or problem(reply)["code"] == "array_lost", reply.data
            return reply.status == 410

        first = self._ended(submit("arange", {"start": start, "stop": start + 20_000}).json())
        if first["status"] != "succeeded":
            return self.end(first, None)
        x = first["outputs"]["result"]["ref"]
        if is_lost(reply := submit("elementwise", {"expr": "-x", "args": {"x": x}})):
            return None
        del self.outcomes[first["id"]]
        self.delete(f"/v1/jobs/{first['id']}")
        if (job := self._ended(reply.json()))["status"] == "succeeded":
            path = f"/v1/arrays/{job['outputs']['result']['ref']}"
            if is_lost(self.insist("PATCH", path, {"durable": True})):
                return None
        return self.end(job, lambda: -np.arange(start, start + 20_000), otherwise="array_lost")

    def _upload(self, rng, key):
        """Plain or in parts. Half are deleted as soon as their job is accepted."""
        start, count = float(rng.integers(2**40)), int(rng.choice([100, 20_000, 300_000]))

        def values():
            return np.arange(start, start + count)

        self.sent.append(values)
        file = npy(values().astype(rng.choice(["<f8", ">f8"])))
        is_plain = rng.random() < 0.5
        array = self.json("POST", "/v1/arrays", file) if is_plain else self._in_parts(rng, file)
        self.checks[array["ref"]] = values
        self.check_array(array)
        job = self._submit(rng, key, "/v1/ops/scal", {"x": array["ref"], "alpha": -2})
        if rng.random() < 0.5:
            del self.checks[array["ref"]]
            self.delete(f"/v1/arrays/{array['ref']}")
        self.end(job, lambda: -2 * values())

    def _in_parts(self, rng, file):
        upload = self.json("POST", f"/v1/uploads?size={len(file)}")
        path, size = f"/v1/uploads/{upload['id']}", upload["part_size"]
        for number in rng.permutation(upload["parts"]):
            self.json("PUT", f"{path}/parts/{number}", file[number * size : (number + 1) * size])
        return self.json("POST", f"{path}/complete")
