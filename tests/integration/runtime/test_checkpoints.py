"""A loop goes on from its checkpoint, and gives the bits of a run that nothing disturbed."""

import json
import shutil
import signal
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import pytest
import redis

from support import until
from support.faults import ids_in_redis, kill_everything
from support.interpreter import calc, loop, step
from support.recorder import CpuRecorder
from support.stage import Stage
from teleflop.arrays import BigInts
from teleflop.cli import embedded
from teleflop.errors import StorageFull, Unavailable
from teleflop.graph import Pipeline, make_plan
from teleflop.jobs import Device, new_id
from teleflop.ops.random import Generator
from teleflop.queue.checkpoints import CheckpointRecords
from teleflop.queue.worker import Claim
from teleflop.settings import Limits, Settings
from teleflop.storage.folder import Folder
from teleflop_worker.runtime.runner import Runner


def draws(times, generators=Generator):
    steps = [
        step(each, "random", generator=each, shape=[3, 2], **({} if each.is_sobol else {"seed": 7}))
        for each in generators
    ]
    steps.append(step("rows", "random_streams", shape=[1, 2], seed=1, subsequence="index"))
    names = [*generators, "rows"]
    steps.append(calc("y", f"sin(x + {' + '.join(names)})", x="x", **{n: n for n in names}))
    state = {"x": np.zeros((3, 2)).tolist()}
    return [loop("l", steps, times=times, state=state, next={"x": "y"})], ["l.x"]


def walk(times):
    """It can be replayed. The large matrix is made before it, and is in Fortran order."""
    body = [
        step("u", "random", shape=[128], seed=3, distribution="normal"),
        step("ax", "gemv", a="a", x="x"),
        calc("y", "sin(ax / 64 + u)", ax="ax", u="u"),
        step("top", "argmax", x="y"),
        calc("mark", "top % 3 == 0", top="top"),
        calc("done", "i >= n", i="index", n=times - 1),
    ]
    fields = {"state": {"x": [0.0] * 128}, "next": {"x": "y"}, "collect": ["mark"]}
    steps = [
        step("m", "random", shape=[128, 128], seed=2),
        step("a", "transpose", x="m"),
        loop("l", body, times=2 * times, until="done", **fields),
    ]
    return steps, ["l.x", "l.mark", "l.iterations"]


def squares(times, collect=()):
    body = [
        step("square", "bigint_mul", a="x", b="x"),
        step("less", "bigint_sub", a="square", b="index"),
        step("y", "bigint_divmod", a="less", b=str(10**200 + 357)),
    ]
    fields = {"state": {"x": str(-(3**300))}, "next": {"x": "y.remainder"}, "collect": [*collect]}
    return [loop("l", body, times=times, **fields)], ["l.x", *(f"l.{name}" for name in collect)]


def masked(times):
    """Big integers whose lengths settle, as a replay needs. Their digits are given in decimal."""
    body = [
        step("product", "bigint_mul", a="x", b=str(10**20 + 7)),
        step("y", "bigint_and", a="product", b=str(2**256 - 1)),
    ]
    return [loop("l", body, times=times, state={"x": str(3**150)}, next={"x": "y"})], ["l.x"]


def modular(times, modulus):
    """A worker that goes on has to look at the modulus again."""
    body = [
        step("square", "bigint_mulmod", a="x", b="x", modulus=hex(modulus)),
        step("y", "bigint_sub", a="square", b=2),
    ]
    return [loop("l", body, times=times, state={"x": hex(3**150)}, next={"x": "y"})], ["l.x"]


def unequal(times):
    """A batch that a GPU keeps in groups, whose numbers move from place to place."""
    start = [
        step("long", "bigint_shift", a=[-3], bits=2**18),
        step("batch", "concatenate", arrays=[list(range(50)), "long"]),
    ]
    body = [
        step("moved", "take", x="x", indices=[i * 7 % 51 for i in range(1, 52)]),
        step("y", "bigint_xor", a="moved", b="index"),
    ]
    return [*start, loop("l", body, times=times, state={"x": "batch"}, next={"x": "y"})], ["l.x"]


def nested(times):
    """The time goes in an inner loop, with other loops before and after the outer one."""

    def stirring(name, start, passes, **more):
        body = [step("u", "random", shape=[4], seed=5), calc("w", "cos(v + u)", v="v", u="u")]
        return loop(name, body, times=passes, state={"v": start}, next={"v": "w"}, **more)

    body = [
        calc("before", "x * i", x="x", i="index"),
        stirring("inner", "before", times),
        calc("y", "before + v + n", before="before", v="inner.v", n="first.iterations"),
        calc("done", "i >= 2", i="index"),
    ]
    fields = {"state": {"x": "first.v"}, "next": {"x": "y"}, "collect": ["y"], "until": "done"}
    steps = [
        stirring("first", [1.0, 2.0, 3.0, 4.0], 30, collect=["w"]),
        loop("l", body, times=5, **fields),
        stirring("last", "l.x", 30),
    ]
    return steps, ["first.w", "l.y", "l.iterations", "last.v"]


def warned(times):
    """One warning comes before the loop, and one needs the draws of its first pass."""
    body = [
        calc("seed", "i % n", i="index", n=times - 1),
        step("u", "random_streams", shape=[1, 2], seed="seed"),
    ]
    steps = [
        loop("short", [calc("no", "i < 0", i="index")], times=2, until="no"),
        loop("l", body, times=times, collect=["u"]),
    ]
    return steps, ["short.iterations", "l.u"]


def sparse(times):
    """A large and a small sparse matrix are made before the loop, and one is used after it."""
    body = [
        step("ax", "sparse_matmul", a="a", b="x", trans="transpose"),
        step("bx", "sparse_matmul", a="b", b="ax"),
        calc("y", "sin(bx / 1e4 + ax)", ax="ax", bx="bx"),
    ]
    steps = [
        step("a", "sparse_transpose", a="arr_given"),
        step("b", "sparse_from_coo", rows=[3, 1], columns=[0, 9], values=[1, 2], shape=[100, 100]),
        loop("l", body, times=times, state={"x": [1.0] * 100}, next={"x": "y"}),
        step("sum", "sparse_add", a="a", b="b"),
        step("after", "sparse_matmul", a="sum", b="l.x"),
    ]
    return steps, ["l.x", "after"]


def updated(times):
    """A stored input, a large state, and a small value that is updated in place afterwards."""
    body = [calc("y", "sin(x) + given", x="x", given="arr_given")]
    state = {"x": "arr_given", "same": "arr_given"}
    steps = [
        step("small", "full", shape=[3], value=1.5),
        step("empty", "full", shape=[0, 2], value=1.5),
        loop("l", body, times=times, state=state, next={"x": "y"}),
        step("top", "max", x="l.x"),
        step("set", "assign", x="small", value="top", shape=[], axes=[0], start=[1], step=[0]),
    ]
    return steps, ["l.x", "l.same", "set", "empty"]


# The runner in this process, on the real Lua. It takes a checkpoint wherever it can.


class Killed(BaseException):
    pass


class Store(Folder):
    """Fails with `fault` once it has written `parts_left` more parts."""

    fault, parts_left, written = None, 0, 0

    def write_part(self, *args):
        if self.fault and self.parts_left <= 0:
            raise self.fault
        self.parts_left -= 1
        part = super().write_part(*args)
        self.written += part.size
        return part


class Job:
    """A job in Redis, and one worker after another for it."""

    def __init__(self, stage, backend, store, steps, outputs):
        self.stage, self.backend, self.store = stage, backend, store
        given = np.asfortranarray(np.arange(10_000.0).reshape(100, 100))
        given = store.put("arr_given", given, lambda ref: None)
        pipeline = Pipeline.parse({"steps": steps, "outputs": outputs}, 100)
        plan, refs, packed = make_plan(pipeline, {given.ref: given.layout.spec}, Limits())
        self.id, self.worker = stage.submit(), None
        inputs, ignore = dict.fromkeys(refs, given), lambda _: None
        self._claim = Claim(self.id, plan.json, inputs, bytes(packed), [], ignore, ignore, ignore)

    def undisturbed(self):
        return self._result(*Runner(self.backend, self.store, 0).perform(self._claim))

    def run(self, turns=None, checkpoints=None):
        """In a new worker, killed after so many turns or checkpoints. Gives any result."""
        self.worker, seen = new_id("worker_"), []
        self.stage.worker(self.worker, 10**12)
        *_, last, _carried, _shares, _buffer = reply = self.stage.call("claim", worker=self.worker)
        assert reply[0].decode() == self.id
        self.records = CheckpointRecords(self.stage.redis, self.worker, self.id, last)

        def give_way(fraction):
            seen.append(self.records.last)
            if len(seen) - 1 == turns or len(set(seen) - {last}) == checkpoints:
                raise Killed

        claim = replace(
            self._claim, give_way=give_way, should_give_way=lambda: True, checkpoints=self.records
        )
        try:
            return self._result(*Runner(self.backend, self.store, 0, 1, 1e-9).perform(claim))
        except Killed:
            return None

    def crash(self):
        self.stage.call("deregister", worker=self.worker, cause="was killed")

    def field(self, name):
        return self.stage.redis.redis.hget(f"rq:job:{self.id}", name)

    def blobs(self):
        """Those of checkpoints that are left once the garbage is collected."""
        self.stage.loop.run_until_complete(self.stage.arrays.collect())
        return {name for name in self.store.names() if name.startswith(self.id)}

    def recorded_blobs(self):
        return set((self.field("checkpoint_blobs") or b"").decode().split())

    def _result(self, report, arrays):
        def bits(array):
            value = self.store.get(array)
            if isinstance(value, BigInts):
                return list(value.numbers())
            return array.layout, value.tobytes("A")

        return report.error, report.warnings, list(map(bits, arrays))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    with embedded.reached(Settings(data_dir=folder)) as url:
        yield url, folder


@pytest.fixture
def recorder(backend, monkeypatch):
    """It is taken from the backend, so that a turn is one pass."""
    recorder = backend.recorder or CpuRecorder(backend)
    monkeypatch.setattr(backend, "recorder", None)
    return recorder


@pytest.fixture
def new_job(server, backend, recorder):
    stage = Stage(*server)
    stage.redis.pipeline(("FLUSHALL",))
    yield lambda pipeline: Job(stage, backend, Store(server[1]), *pipeline)
    stage.close()


PIPELINES = {
    "sparse": sparse(60),
    "draws": draws(12),
    "walk": walk(300),
    "squares": squares(40, ["less"]),
    "masked": masked(400),
    "mersenne": modular(120, 2**9001 - 1),
    "barrett": modular(120, 3**6000),
    "unequal": unequal(40),
    "nested": nested(100),
    "shallow": nested(3),
    "warned": warned(30),
    "updated": updated(60),
}


@pytest.mark.parametrize("is_replayed", [False, True])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_job_that_is_killed_again_and_again_ends_with_the_same_bits(
    new_job, backend, recorder, monkeypatch, caplog, name, is_replayed
):
    if is_replayed:
        only_on_gpu = name in ("masked", "mersenne", "barrett", "unequal", "warned")
        if only_on_gpu and isinstance(recorder, CpuRecorder):
            pytest.skip("only a GPU replays big integers, and refuses to record a computed seed")
        monkeypatch.setattr(backend, "recorder", recorder)
    job = new_job(PIPELINES[name])
    expected = job.undisturbed()
    assert expected[0] is None
    for kills, taken in enumerate(cycle([3, 1, 4, 35])):
        if found := job.run(checkpoints=taken):
            break
        job.crash()
        assert job.blobs() == job.recorded_blobs() != set()
        assert kills < 200, "it gets no further"
    assert (found, caplog.messages) == (expected, [])
    assert kills > 0
    job.stage.finish(job.worker, job.id)
    assert (job.blobs(), job.field("checkpoint")) == (set(), None)
    assert job.stage.redis.redis.zcard("tf:trash") == 0


def test_what_no_loop_changes_is_written_once_and_an_input_never(new_job):
    job = new_job(walk(12))
    job.run(6)
    job.crash()
    job.run()
    assert 128 * 128 * 8 < job.store.written - 80_000 < 2 * 128 * 128 * 8
    job.stage.finish(job.worker, job.id)
    job.stage.call("deregister", worker=job.worker)

    job = new_job(updated(8))
    job.run(5)
    assert len(job.blobs()) == 2, "the manifest, and the state that has changed"


def test_a_deferred_check_fails_the_job_before_a_checkpoint_can_hide_it(new_job):
    body = [calc("at", "where(i == 2, 9, 0)", i="index"), step("y", "take", x=[1], indices="at")]
    job = new_job(([loop("l", body, times=8, collect=["y"])], ["l.y"]))
    while not (found := job.run(4)):
        job.crash()
    assert found == job.undisturbed()
    assert found[0]["step"] == "l/y"


@pytest.mark.parametrize("harm", ["damaged", "missing", "record", "device"])
def test_a_job_starts_again_without_a_checkpoint_that_is_of_no_use(
    new_job, monkeypatch, caplog, harm
):
    job = new_job(updated(8))
    expected = job.undisturbed()
    job.run(6)
    job.crash()
    manifest = json.loads(job.field("checkpoint"))["blob"]
    [state] = [job.store.arrays / blob for blob in job.blobs() - {manifest}]
    if harm == "damaged":
        (state / "0").write_bytes(bytes(80_000))
    elif harm == "missing":
        shutil.rmtree(job.store.arrays / manifest)
    elif harm == "record":
        job.stage.redis.redis.hset(f"rq:job:{job.id}", "checkpoint", "{")
    else:
        other = Device.CUDA if job.backend.device is Device.CPU else Device.CPU
        monkeypatch.setattr(job.backend, "device", other)
    assert job.run() == expected
    assert "starts again without its checkpoint" in caplog.text
    assert job.field("spent") == b"0", "it has all of its timeout again"
    assert job.blobs() == job.recorded_blobs()


@pytest.mark.parametrize("parts", [0, 1])
@pytest.mark.parametrize("fault", [StorageFull("It is full."), Unavailable("It is away.")])
def test_a_checkpoint_that_cannot_be_written_leaves_the_last_in_use(new_job, caplog, fault, parts):
    job = new_job(updated(8))
    expected = job.undisturbed()
    job.run(5)
    job.crash()
    last, job.store.fault, job.store.parts_left = job.field("checkpoint"), fault, parts
    assert job.run(3) is None
    assert (job.field("checkpoint"), job.blobs()) == (last, job.recorded_blobs())
    assert caplog.messages == [f"No checkpoint was written: {fault.detail}"]
    job.crash()
    job.store.fault = None
    assert job.run() == expected


def test_a_kill_while_a_checkpoint_is_written_leaves_nothing_of_it(new_job):
    job = new_job(updated(8))
    expected = job.undisturbed()
    job.store.fault, job.store.parts_left = Killed(), 3
    assert job.run() is None
    assert len(job.blobs()) == 3
    job.crash()
    assert len(job.blobs()) == 2
    job.store.fault = None
    assert job.run() == expected


def test_a_worker_that_was_taken_for_dead_records_nothing(new_job):
    job = new_job(updated(8))
    job.run(5)
    dead, blob = job.records, job.records.new_blob()
    dead.draft(blob)
    job.crash()
    job.run(2)
    last, blobs = job.field("checkpoint"), job.blobs()
    job.store.write(blob, [b"late"])
    assert not dead.record(b"{}", [blob, *blobs])
    dead.forget()
    assert (job.field("checkpoint"), job.blobs()) == (last, blobs)


def test_only_crashes_since_the_last_checkpoint_count(new_job):
    job = new_job(updated(60))
    for turns in (5, 0, 5, 5, 5, 0):
        job.run(turns)
        job.crash()
    assert job.stage.outcome(job.id) == "queued"
    job.run(0)
    job.crash()
    assert (job.stage.outcome(job.id), job.blobs()) == ("worker_crashed", set())


def test_a_job_keeps_the_time_that_its_checkpoint_stands_for(new_job):
    job = new_job(updated(8))
    job.run(5)
    job.stage.age(job.id, "started", 40)
    assert job.records.record(job.field("checkpoint"), list(job.recorded_blobs()))
    job.stage.age(job.id, "started", 15)  # These are lost with the worker.
    job.crash()
    job.run(0)
    for seconds, outcome in ((10, "running"), (15, "timed_out")):  # Its timeout is 60 s.
        job.stage.age(job.id, "started", seconds)
        job.stage.fleet.renew(job.worker, stopping=False, memory_used=None)
        assert job.stage.outcome(job.id) == outcome
    assert job.blobs() == set()


def test_a_checkpoint_that_the_store_never_gives_does_not_fail_the_job(new_job, monkeypatch):
    def read(blob, parts):
        raise Unavailable("It is away.")

    job = new_job(walk(12))
    expected = job.undisturbed()
    job.run(6)
    job.crash()
    monkeypatch.setattr(job.store, "read", read)
    for _ in range(9):
        with pytest.raises(Unavailable):
            job.run()
        job.stage.call("release", worker=job.worker, id=job.id, cause="It is away.")
    assert job.run() == expected


def test_the_sweep_spares_a_checkpoint_until_rq_deletes_its_job(new_job):
    job = new_job(updated(8))
    job.run(5)
    job.crash()
    job.store.write(orphan := job.records.new_blob(), [b"left by a power cut"])
    job.stage.call("mark_orphans", blobs=[orphan, *job.recorded_blobs()])
    assert job.blobs() == job.recorded_blobs() != set()
    job.stage.redis.redis.delete(f"rq:job:{job.id}")
    assert (job.stage.outcome(job.id), job.blobs()) == ("cancelled", set())


def test_a_state_that_would_take_too_long_to_write_waits(new_job, monkeypatch):
    monkeypatch.setattr("teleflop_worker.runtime.checkpoints._LARGE_BYTES", 80_000)
    monkeypatch.setattr("teleflop_worker.runtime.checkpoints._FIRST_BYTES_A_SECOND", 1000)
    job = new_job(updated(8))
    assert job.run() == job.undisturbed()
    assert job.field("checkpoint") is None


# A real service.


def submit(service, pipeline, query=""):
    steps, outputs = pipeline
    reply = service.api.request("POST", f"/v1/jobs?{query}", {"steps": steps, "outputs": outputs})
    assert reply.status in (200, 202), reply.data
    return reply.json()["id"]


def ended(service, job_id):
    job = service.api.get(f"/v1/jobs/{job_id}?wait=60")
    assert job["status"] == "succeeded", job
    return job


def bits(service, job):
    return {name: service.api.download(x, "format=raw") for name, x in job["outputs"].items()}


def checkpoint_of(service, job_id):
    with redis.from_url(service.redis_url) as connection:
        return connection.hget(f"rq:job:{job_id}", "checkpoint")


def resumptions(service, job_id):
    """The passes of each loop that was under way, each time that the job went on."""
    lines = (json.loads(line) for line in service.log.read_text().splitlines() if "passes" in line)
    return [line["passes"] for line in lines if line["job"] == job_id]


def assert_nothing_is_left(service):
    for job in list(service.client.jobs()):
        job.delete()
    until(lambda: not (service.files() or ids_in_redis(service)))


def long_enough(service, make):
    """A pipeline that can be caught on this device, and its job when nothing disturbs it."""
    times, wanted_ms = 20, 1000
    ended(service, submit(service, make(times)))  # It compiles the kernels.
    while True:
        job = ended(service, submit(service, make(times)))
        if (ms := job["timings"]["compute_ms"]) > wanted_ms:
            return make(times), job
        times = int(times * (1.3 * wanted_ms / ms if ms > 100 else 5))


def test_running_and_paused_loops_outlive_their_workers(start_service, device):
    service = start_service(TELEFLOP_CHECKPOINT_SECONDS="0.05", TELEFLOP_LOG_FORMAT="json")
    # cuRAND takes seconds to seed that one in each CPU worker.
    generators = [each for each in Generator if (device, each) != ("cpu", Generator.MT19937)]
    makers = {"low": partial(draws, generators=generators), "normal": squares, "high": walk}
    cases = {priority: long_enough(service, make) for priority, make in makers.items()}
    ids = {}
    for priority, (pipeline, _) in cases.items():
        ids[priority] = submit(service, pipeline, f"priority={priority}")
        until(partial(checkpoint_of, service, ids[priority]))
    last = None
    for _ in range(2):
        until(lambda: checkpoint_of(service, ids["high"]) != last)  # noqa: B023
        worker = service.worker()
        worker.kill()
        until(lambda: not worker.is_running())  # noqa: B023
        last = checkpoint_of(service, ids["high"])

    for priority, (_, undisturbed) in cases.items():
        job, kills = ended(service, ids[priority]), 2 if priority == "high" else 1
        assert (bits(service, job), job["attempts"]) == (bits(service, undisturbed), kills + 1)
        assert job["warnings"] == undisturbed["warnings"]
        passes = [each["l"] for each in resumptions(service, job["id"])]
        assert len(passes) == kills
        assert [0, *passes] == sorted({0, *passes})
    assert_nothing_is_left(service)


def endless(start=0.0):
    body = [calc("y", "sin(x + start)", x="x", start=start)]
    return [loop("l", body, times=10**9, state={"x": start}, next={"x": "y"})], ["l.x"]


def test_a_stop_takes_checkpoints_at_once_which_outlive_the_death_of_everything(start_service):
    """One of the jobs is paused, and the other reads an array that is not durable."""
    service = start_service(TELEFLOP_CHECKPOINT_SECONDS="3600", TELEFLOP_LOG_FORMAT="json")
    kept = service.client.submit("full", shape=[10_000], value=0.5, keep="device").wait()
    ids = []
    for priority, start in (("low", 0.0), ("high", kept.outputs["result"].ref)):
        ids.append(submit(service, endless(start), f"priority={priority}"))
        until(lambda: service.api.get(f"/v1/jobs/{ids[-1]}")["status"] == "running")
    checkpoint = partial(checkpoint_of, service)
    assert ([*map(checkpoint, ids)], service.files()) == ([None, None], set())
    service.process.send_signal(signal.SIGTERM)
    until(lambda: all(map(checkpoint, ids)))
    kill_everything(service)
    service.start()
    for job_id in reversed(ids):
        [passes] = until(partial(resumptions, service, job_id))
        assert passes["l"] > 0
        service.client.job(job_id).cancel()
    assert_nothing_is_left(service)
