"""A script that fails changes nothing, and a damaged record holds up no other."""

import re
from functools import partial
from pathlib import Path

import pytest
import redis
from rq import Queue
from rq.job import Job

from support.stage import Stage
from teleflop.arrays import DType, Layout
from teleflop.cli import embedded
from teleflop.db import library
from teleflop.errors import TeleflopError, Unavailable
from teleflop.jobs import ARRAY_PREFIX, Device, new_id
from teleflop.settings import Settings
from teleflop.storage.records import Part, StoredArray

SOURCE = "\n".join(
    path.read_text() for path in Path(library.__file__).parents[1].glob("*/lua/*.lua")
)
CALLED = set(re.findall(r"\b(?:call|on_undo)\(\s*'([A-Z]+)'", SOURCE))
FAIL_AFTER = """
function commands.fail_after(args) commands[args.name](args.arguments) error('too late') end
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transactions")
    with embedded.reached(Settings(data_dir=folder)) as url, redis.from_url(url) as admin:
        admin.config_set("appendfsync", "no")
        yield url, folder, admin


@pytest.fixture
def admin(server):
    admin = server[2]
    admin.flushall()
    permit(admin)
    return admin


@pytest.fixture
def stage(server, admin):
    stage = Stage(server[0].replace("//", "//narrow:secret@"), server[1])
    yield stage
    stage.close()


def permit(admin, *rules):
    whole = ("reset", "on", ">secret", "~*", "&*", "+@all")
    admin.execute_command("ACL", "SETUSER", "narrow", *whole, *rules)


def contents(admin):
    """All that Redis holds. A counter of 0 is the same as none."""
    readers = {
        b"hash": lambda key: {k: v for k, v in admin.hgetall(key).items() if v != b"0"},
        b"list": lambda key: admin.lrange(key, 0, -1),
        b"set": admin.smembers,
        b"string": admin.get,
        b"zset": lambda key: admin.zrange(key, 0, -1, withscores=True),
    }
    return {key: value for key in admin.scan_iter() if (value := readers[admin.type(key)](key))}


def finish(stage, worker, job):
    """Gives the ref of its one output."""
    output = StoredArray(new_id(ARRAY_PREFIX), Layout(DType.UINT8, (1,), 1), data=b"7")
    stage.finish(worker, job, outputs=[output.content()])
    return output.ref


def running_job(stage):
    stage.worker("w", 1)
    job = stage.submit(inputs=stage.array(8))
    assert stage.claim("w") == job
    stage.call("get_job", owner="default", id=job, watch=True)  # Its end is to be published.
    return job


def test_every_write_is_undone_if_its_script_fails_after_it(stage, admin, monkeypatch):
    admin.function_load(library.SOURCE + FAIL_AFTER, replace=True)
    admin.config_resetstat()

    def fail_first(name, /, **arguments):
        command, before = library.fcall(name, **arguments), contents(admin)
        failing = library.fcall("fail_after", name=name, arguments=arguments)
        with pytest.raises(redis.ResponseError, match="too late"):
            admin.execute_command(*failing)
        assert contents(admin) == before, name
        return command

    for module in ("teleflop.db.client", "teleflop.queue.jobs"):
        monkeypatch.setattr(f"{module}.fcall", fail_first)
    call, blob = partial(stage.call, owner="default"), new_id(ARRAY_PREFIX)
    call("set_marker", blob="svc_a")
    call("create_api_key", name="name", digest="digest", quotas={"max_jobs": "9"})
    call("rotate_api_key", digest="other")
    call("begin_upload", id="upl_a", blob=blob, record="{}", size=8)
    call("put_part", id="upl_a", number=0, part="part")
    call("seal_upload", id="upl_a", parts=1)
    large = StoredArray(blob, Layout(DType.UINT8, (2**20,), 2**20), [Part("0", 2**20, "")])
    stage.loop.run_until_complete(stage.arrays.add("default", large, 60))
    call("end_upload", id="upl_a", ref=blob, alias="x")
    call("create_api_key", owner="b", name="reader", digest="second", quotas={})
    call("change_array", ref=stage.array(8), alias="x", ttl=0, shared_with=["reader"])
    call("change_array", ref=blob, alias="x", shared_with=["reader"])
    call("delete_upload", id="upl_a")
    first = running_job(stage)
    jobs = [stage.submit(inputs=blob) for _ in range(4)] + [stage.submit(owner="b")]
    call("cancel_job", id=jobs[2])  # from the middle of its queue
    call("delete_array", ref=blob)
    call("draft_output", worker="w", blob="arr_draft")
    finish(stage, "w", first)
    call("release", worker="w", id=stage.claim("w"), cause="No bucket.")
    stage.finish("w", stage.turn("w", stage.claim("w")))
    call("retry_alone", worker="w", id=stage.turn("w", stage.claim("w")))
    stage.worker("host", 1, Device.CPU)
    kept = [stage.kept("host", 8, Device.CPU) for _ in range(3)]
    call("get_array", ref=kept[0], durable=True)
    stage.write("host", kept[0], 8)
    call("renew_arrays", refs=kept, ttl=0)
    call("delete_arrays", refs=kept[:2])
    call("prune_arrays", limit=1)
    stage.fleet.deregister("host", "was killed")
    stage.fleet.renew("w")
    stage.fleet.reap()
    stage.fleet.drain(["w"], is_on=True)
    stage.fleet.deregister("w", "was killed")
    queue = Queue("auto-normal", admin)
    assert queue.empty()
    assert call("reconcile_jobs", cursor=0)[1]
    queue.enqueue_job(Job.fetch(first, admin))
    call("reconcile_queues")
    for job in jobs:
        call("delete_job", id=job)
    admin.set("tf:once:default:a", first)
    admin.hset(f"rq:job:{first}", "once", "tf:once:default:a")
    admin.zadd("tf:expiring", {first: 0})
    assert call("expire") == 1
    call("collected", blobs=[blob, "arr_draft"])

    writes = {name for name in CALLED if "write" in admin.command()[name.lower()]["flags"]}
    used = {name.removeprefix("cmdstat_").upper() for name in admin.info("commandstats")}
    assert writes <= used


@pytest.mark.parametrize("rule", [*sorted(f"-{name.lower()}" for name in CALLED), "resetkeys"])
def test_a_missing_permission_is_named_and_a_job_ends_whole_or_not_at_all(stage, admin, rule):
    job, named = running_job(stage), rule.replace("-", "+").replace("resetkeys", "~tf:*")
    before = contents(admin)
    permit(admin, rule, "~rq:*") if rule == "resetkeys" else permit(admin, rule)
    with pytest.raises(Unavailable, match=f"lacks {re.escape(named)}[.]"):
        stage.call("check_permissions")
    try:
        ref = finish(stage, "w", job)
    except Unavailable:
        assert contents(admin) == before
        permit(admin)
        ref = finish(stage, "w", job)
    permit(admin)
    assert stage.outcome(job) == "succeeded"
    assert stage.call("get_array", owner="default", ref=ref, open=True)[1][2] == b"7"


@pytest.mark.parametrize("rule", ["resetchannels", "-publish"])
def test_a_job_ends_whole_though_its_end_cannot_be_published(stage, admin, rule):
    job = running_job(stage)
    permit(admin, rule)
    ref = finish(stage, "w", job)
    assert stage.outcome(job) == "succeeded"
    assert stage.call("get_array", owner="default", ref=ref, open=True)[1][2] == b"7"


def test_a_job_does_not_succeed_without_its_output(stage, admin):
    job = running_job(stage)
    before = contents(admin)
    with pytest.raises(TeleflopError, match="changed nothing: finish"):
        stage.finish("w", job, outputs=[{"ref": "arr_a", "record": "no record", "data": b"7"}])
    assert contents(admin) == before


def test_damaged_records_hold_up_neither_the_queue_nor_expiry_nor_reaping(stage, admin):
    stage.worker("w", 1)
    deleted, damaged, sound, last = (stage.submit() for _ in range(4))
    admin.delete(f"rq:job:{deleted}")
    admin.hset(f"rq:job:{damaged}", "attempts", "1.0")
    assert [stage.claim("w") for _ in range(2)] == [None, sound]
    assert stage.outcome(deleted) == "cancelled"
    assert admin.hget(f"rq:job:{damaged}", "status") == b"failed"
    assert stage.finish("w", sound) == last

    admin.hdel(f"rq:job:{damaged}", "origin")
    admin.zadd("tf:expiring", {damaged: 0, sound: 1})
    assert [stage.call("expire") for _ in range(2)] == [2, 0]
    assert [admin.exists(f"rq:job:{job}") for job in (damaged, sound)] == [1, 0]

    admin.hdel(f"rq:job:{last}", "origin")
    stage.fleet.deregister("w", "was killed")
    assert stage.fleet.workers() == []
