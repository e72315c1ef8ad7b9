"""The real Lua, with the test in the part of the gateway and of the workers."""

import asyncio

from teleflop.arrays import DType, Layout
from teleflop.db.client import AsyncRedisClient, RedisClient
from teleflop.jobs import ARRAY_PREFIX, Device, PackedPlan, Priority, new_id
from teleflop.queue.fleet import Fleet
from teleflop.queue.jobs import IdempotencyKey, Jobs, Submission
from teleflop.storage.arrays import Arrays
from teleflop.storage.folder import Folder
from teleflop.storage.records import Part, StoredArray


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

    def worker(self, name, memory=None, device=Device.CUDA, **sharing):
        self.fleet.register(name, device, **sharing)
        self.redis.pipeline(("ZADD", f"tf:leases:{device}", 2**62, name))  # however slow the test
        if memory:
            self.call("ready", worker=name, fields={"memory_bytes": memory, "device_name": name})

    def array(self, nbytes):
        array = StoredArray(new_id(ARRAY_PREFIX), Layout(DType.UINT8, (nbytes,), nbytes), data=b"")
        return self.loop.run_until_complete(self.arrays.add("default", array, 0)).ref

    def submit(
        self,
        peak=1,
        inputs="",
        owner="default",
        priority=Priority.NORMAL,
        wait=0,
        device=Device.AUTO,
        seconds=0,
        longest=0,
        least=None,
    ):
        plan = PackedPlan(
            "op", b"{}", inputs, peak, 0, int(seconds * 1e6), int(longest * 1e6), least
        )
        job = Submission(owner, plan, b"", device, priority, 60, 60, IdempotencyKey(), [])
        return self.loop.run_until_complete(self.jobs.submit(job, wait)).id

    def claim(self, name):
        return _id(self.call("claim", worker=name))

    def turn(self, name, job, seconds=0):
        """Gives the job that goes on."""
        self.has_run(job, seconds)
        return _id(self.call("turn", worker=name, id=job, fraction="0.5"))

    def has_run(self, job, seconds):
        (was_paused,) = self.redis.pipeline(("HEXISTS", f"rq:job:{job}", "resumed"))
        if seconds:
            self.age(job, "resumed" if was_paused else "started", seconds)

    def finish(self, name, job, seconds=0, outputs=()):
        """Gives the worker's next job."""
        self.has_run(job, seconds)
        result = {"status": "finished", "report": "{}", "counts": {}, "phases": {}}
        return _id(self.call("finish", worker=name, id=job, outputs=outputs, **result))

    def kept(self, name, nbytes, device=Device.AUTO):
        """The ref of an output that this idle worker keeps."""
        layout = Layout(DType.UINT8, (nbytes,), nbytes)
        array, job = (
            StoredArray(new_id(ARRAY_PREFIX), layout, durable=False),
            self.submit(device=device),
        )
        assert self.claim(name) == job
        self.finish(name, job, outputs=[array.content()])
        return array.ref

    def chores(self, name):
        """What a worker that claims is asked to forget and to write."""
        reply = self.call("claim", worker=name)
        return (
            [[ref.decode() for ref in refs] for refs in reply[1]] if reply[0] == b"chores" else None
        )

    def write(self, name, ref, nbytes):
        array = StoredArray(ref, Layout(DType.UINT8, (nbytes,), nbytes), [Part("0", nbytes, "")])
        self.call("array_written", worker=name, array=array.content())

    def age(self, job, field, seconds):
        self.redis.pipeline(("HINCRBY", f"rq:job:{job}", field, -int(seconds * 1e6)))

    def outcome(self, job, owner="default"):
        record = self.loop.run_until_complete(self.jobs.get(owner, job))
        return record.report.error["code"] if record.report.error else record.status

    def rung(self, *names, bell="doorbell"):
        return [name for name in names if self.redis.pipeline(("DEL", f"tf:{bell}:{name}"))[0]]


def _id(reply):
    return None if isinstance(reply, int) else reply[0].decode()
