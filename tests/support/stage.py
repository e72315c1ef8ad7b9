"""The real Lua, with the test in the part of the gateway and of the workers."""

import asyncio

from teleflop.arrays import DType, Layout
from teleflop.db.client import AsyncRedisClient, RedisClient
from teleflop.jobs import ARRAY_PREFIX, Device, PackedPlan, Priority, new_id
from teleflop.queue.fleet import Fleet
from teleflop.queue.jobs import IdempotencyKey, Jobs, Submission
from teleflop.storage.arrays import Arrays
from teleflop.storage.folder import Folder
from teleflop.storage.records import StoredArray


class Stage:
    def __init__(self, url, folder):
        self.redis, self.fleet = RedisClient(url), Fleet(url)
        self.call = self.redis.call
        self.loop, self.async_redis = asyncio.new_event_loop(), AsyncRedisClient(url)
        self.arrays = Arrays(self.async_redis, Folder(folder), None)
        self.jobs = Jobs(self.async_redis, self.arrays, None)

    def close(self):
        self.loop.run_until_complete(self.async_redis.close())
        self.loop.close()

    def worker(self, name, memory=None, device=Device.CUDA):
        self.fleet.register(name, device)
        self.redis.pipeline(("ZADD", f"tf:leases:{device}", 2**62, name))  # however slow the test
        if memory:
            self.call("ready", worker=name, fields={"memory_bytes": memory, "device_name": name})

    def array(self, nbytes):
        array = StoredArray(new_id(ARRAY_PREFIX), Layout(DType.UINT8, (nbytes,), nbytes), data=b"")
        return self.loop.run_until_complete(self.arrays.add("default", array, 0)).ref

    def submit(self, peak=1, inputs="", owner="default", priority=Priority.NORMAL, wait=0):
        plan = PackedPlan(b"{}", inputs, peak, 0)
        job = Submission(
            owner, "op", plan, b"", Device.AUTO, priority, 60, 60, IdempotencyKey(), []
        )
        return self.loop.run_until_complete(self.jobs.submit(job, wait)).id

    def claim(self, name):
        return _id(self.call("claim", worker=name))

    def finish(self, name, job, seconds=0, outputs=()):
        """Gives the worker's next job."""
        if seconds:
            self.age(job, "started", seconds)
        result = {"status": "finished", "report": "{}", "counts": {}, "phases": {}}
        return _id(self.call("finish", worker=name, id=job, outputs=outputs, **result))

    def age(self, job, field, seconds):
        self.redis.pipeline(("HINCRBY", f"rq:job:{job}", field, -int(seconds * 1e6)))

    def outcome(self, job, owner="default"):
        record = self.loop.run_until_complete(self.jobs.get(owner, job))
        return record.report.error["code"] if record.report.error else record.status

    def rung(self, *names):
        return [name for name in names if self.redis.pipeline(("DEL", f"tf:doorbell:{name}"))[0]]


def _id(reply):
    return None if isinstance(reply, int) else reply[0].decode()
