"""The calls of a chaos run, by every way that their bytes can take."""

import json
import time
from collections import Counter

import numpy as np

from teleflop import Client
from teleflop.errors import Unavailable, WorkerCrashed
from teleflop.formats.calls import HEADER_LENGTH

TTL = 7200
"""It tells the jobs of calls, of which a kill may leave a second one, from all the others."""

_SMALL, _ONE_STREAM, _IN_PARTS = (1, 500), (20_000, 700_000), (800_000, 2_000_000)  # of float64
_RETRY_SECONDS = 10  # The client insists for longer than this.
_SHORT_WAIT = 0.005


class Calls:
    def __init__(self, chaos):
        self._chaos = chaos
        self.counts = Counter()
        self._patient, self._hasty = self._client(), self._client(wait=_SHORT_WAIT)
        self.kinds = [
            lambda rng, _: self._scaled(rng, _SMALL, "small"),
            lambda rng, _: self._scaled(rng, _ONE_STREAM, "in one stream"),
            lambda rng, _: self._scaled(rng, _IN_PARTS, "in parts"),
            self._big_integers,
            self._outlasting,
            self._accepted,
        ]

    def close(self):
        self._patient.close()
        self._hasty.close()

    def _client(self, **instead):
        """A real one, whose calls are counted, and have `instead` in their queries."""
        client = Client(self._chaos.service.url)
        client.workers()  # It insists only on a service that it has once reached.
        send = client._http.request

        def request(method, path, query, *rest, **options):
            if path != "/v1/calls":
                return send(method, path, query, *rest, **options)
            job, _ = reply = send(method, path, query | instead, *rest, **options)
            self.counts["inputs in a buffer"] += "buffer" in query
            self.counts["outputs in a buffer"] += any(
                "buffer" in each for each in job["outputs"].values()
            )
            self.counts["202 to the client"] += job["finished_at"] is None
            return reply

        client._http.request = request
        return client

    def _answer(self, kind, call):
        """Only a long outage, or three kills of one job, may make a caller ask again."""
        for _ in range(5):
            began = time.monotonic()
            for client in (self._patient, self._hasty):
                client._http.buffers_from = 0  # Or one dead supervisor would end their use.
            try:
                answer = call()
            except Unavailable as error:
                if time.monotonic() - began < _RETRY_SECONDS:
                    raise
                self.counts[error.code] += 1
            except WorkerCrashed as error:
                assert self._chaos.json("GET", f"/v1/jobs/{error.job_id}")["attempts"] >= 3
                self.counts[error.code] += 1
            else:
                self.counts[kind] += 1
                return answer
        raise AssertionError(f"a call {kind} was never answered")

    def _operand(self, rng, sizes):
        """No two share a value, so another call's bytes would show."""
        start, count = float(rng.integers(2**40)), int(rng.integers(*sizes))

        def values():
            return np.arange(start, start + count)

        self._chaos.sent.append(values)  # Without a buffer the client uploads it.
        return values

    def _scaled(self, rng, sizes, kind):
        x = self._operand(rng, sizes)()
        answer = self._answer(kind, lambda: self._patient.scal(x=x, alpha=-2, ttl=TTL))
        assert np.array_equal(answer, -2 * x), kind

    def _big_integers(self, rng, _):
        a, b = (int.from_bytes(rng.bytes(200_000)) for _ in "ab")
        answer = self._answer(
            "of big integers", lambda: self._patient.bigint_add(a=a, b=-b, ttl=TTL)
        )
        is_right = answer == a - b
        assert is_right

    def _outlasting(self, rng, _):
        """The client goes on to wait for the job, and would raise if that were lost."""
        is_in_parts = rng.random() < 0.3
        x = self._operand(rng, _IN_PARTS if is_in_parts else (20_000, 40_000))()
        times, p = 10 if is_in_parts else int(rng.integers(300, 2000)), self._hasty.pipeline()
        with p.repeat(times, x=p.array(x)) as loop:
            loop.x = loop.x + loop.index
        answer = self._answer("with a short wait", lambda: p.run(loop.x, ttl=TTL))
        assert np.array_equal(answer, x + times * (times - 1) // 2)

    def _accepted(self, rng, key):
        """In plain HTTP, so that after a 202 the job stays, and is checked with all the others."""
        values, times = self._operand(rng, (20_000, 40_000)), int(rng.integers(1000, 4000))

        def expected():
            return values() + times * (times - 1) // 2

        step = {"id": "y", "elementwise": {"expr": "x + i", "args": {"x": "x", "i": "index"}}}
        loop = {"state": {"x": "start"}, "times": times, "next": {"x": "y"}, "steps": [step]}
        inputs = [{"name": "start", "dtype": "float64", "shape": values().shape}]
        call = {"inputs": inputs, "steps": [{"id": "sum", "repeat": loop}], "outputs": ["sum.x"]}
        header = json.dumps(call).encode()
        reply = self._chaos.insist(
            "POST",
            f"/v1/calls?wait={rng.choice([0, _SHORT_WAIT, _SHORT_WAIT])}&ttl={TTL}",
            header + values().tobytes(),
            headers={HEADER_LENGTH: str(len(header)), "Idempotency-Key": key},
        )
        assert reply.status in (200, 202), reply.data
        length = int(reply.headers[HEADER_LENGTH])
        job = json.loads(reply.data[:length])
        if reply.status == 200 and job["status"] == "succeeded":
            assert np.array_equal(np.frombuffer(reply.data[length:]), expected())
        else:
            self.counts["202 in plain HTTP"] += reply.status == 202
            self._chaos.end(job, expected)
