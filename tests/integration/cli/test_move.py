"""`teleflop move` loses nothing."""

import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest
import redis

from support import TELEFLOP, Keyed, npy, until
from support.servers import BUCKET, Wire
from teleflop.cli.commands.move import command
from teleflop.db.api_keys import ApiKeys
from teleflop.errors import NotFound, TeleflopError
from teleflop.settings import Settings
from teleflop.storage.context import StorageContext
from teleflop.storage.folder import Folder
from teleflop.storage.migration import Migration

pytest.importorskip("boto3")
from teleflop.storage.bucket import Bucket

MIB = 2**20
BLOBS = ["arr_a", "job_b", "svc_c"]


def files(folder):
    paths = (folder / "arrays").glob("*/*")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def objects(s3, prefix):
    return {
        key.removeprefix(f"{prefix}/"): s3.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        for key in s3.keys(f"{prefix}/arrays/")
    }


def run(data_dir, prefix, endpoint, **flags):
    command(f"s3://{BUCKET}/{prefix}", data_dir, endpoint, **flags)


def move(folder, bucket, merge=False):
    moving = Migration(folder, bucket)
    moving.check(merge=merge)
    moving.copy(lambda _: None)
    moving.remove()


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "data")
    for blob in BLOBS:
        folder.write_part(blob, 0, blob.encode())
    return folder


@pytest.fixture
def bucket(s3, prefix):
    return Bucket(f"s3://{BUCKET}/{prefix}", s3.endpoint)


def test_a_service_goes_on_from_the_bucket_where_it_stopped(start_service, s3, prefix, capsys):
    service = start_service()
    values, numbers = np.arange(1_500_000.0), np.arange(200_000)
    array, file = service.api.upload(npy(values)), npy(-values)
    upload = service.api.request("POST", f"/v1/uploads?size={len(file)}").json()

    def send(api, part_numbers):
        for n in part_numbers:
            part = file[n * upload["part_size"] :][: upload["part_size"]]
            assert api.request("PUT", f"/v1/uploads/{upload['id']}/parts/{n}", part).status == 204

    send(service.api, [0])
    with pytest.raises(TeleflopError, match="`teleflop serve` is using"):
        run(service.data_dir, prefix, s3.endpoint)
    assert s3.keys(prefix) == set()
    with redis.from_url(service.redis_url) as connection:
        connection.set("rq:suspended", 1)
    job = service.api.submit("sum", {"x": {"dtype": "int64", "data": numbers.tolist()}})
    service.stop()
    before = files(service.data_dir)
    assert f"arrays/{job['id']}/0" in before

    run(service.data_dir, prefix, s3.endpoint)
    assert f"TELEFLOP_BUCKET=s3://{BUCKET}/{prefix}" in capsys.readouterr().out
    assert objects(s3, prefix) == before
    assert any(name.startswith("arrays/svc_") for name in before)
    assert files(service.data_dir) == {}
    with pytest.raises(TeleflopError, match=r"were moved to .* Set TELEFLOP_BUCKET"):
        StorageContext.open(Settings(data_dir=service.data_dir))

    service = start_service(
        TELEFLOP_BUCKET=f"s3://{BUCKET}/{prefix}", TELEFLOP_S3_ENDPOINT=s3.endpoint
    )
    api = service.api
    with redis.from_url(service.redis_url) as connection:
        connection.delete("rq:suspended")
    ended = api.get(f"/v1/jobs/{job['id']}?wait=60")
    assert ended["outputs"]["result"]["data"] == [199_999 * 100_000]
    np.testing.assert_array_equal(api.load(array), values)
    middle = {"Range": f"bytes={9 * MIB}-{9 * MIB + 99}"}
    stretch = api.request("GET", f"/v1/arrays/{array['ref']}/data?format=raw", headers=middle)
    assert stretch.data == values.tobytes()[9 * MIB :][:100]
    send(api, range(1, upload["parts"]))
    completed = api.request("POST", f"/v1/uploads/{upload['id']}/complete").json()
    np.testing.assert_array_equal(api.load(completed), -values)
    assert service.files() == set()


def test_aliases_and_shares_outlast_a_crash_and_a_move(start_service, s3, prefix):
    service, values = start_service(), np.arange(20_000.0)
    keys = [ApiKeys(service.redis_url).create(name, {}) for name in ("ada", "bob")]
    ada = Keyed(service.url, keys[0]).client
    old = ada.upload(-values, alias="x").update(shared_with=["bob"])
    ada.upload(values, alias="x", ttl=0).update(shared_with=["bob"])
    old.update(shared_with=[])
    processes = service.processes()
    service.stop(signal.SIGKILL)
    assert not psutil.wait_procs(processes, 30)[1]

    run(service.data_dir, prefix, s3.endpoint)
    service = start_service(
        TELEFLOP_BUCKET=f"s3://{BUCKET}/{prefix}", TELEFLOP_S3_ENDPOINT=s3.endpoint
    )
    ada, bob = (Keyed(service.url, key).client for key in keys)
    assert [(a.alias, a.shared_with) for a in ada.arrays()] == [("x", ["bob"]), (None, [])]
    assert [(a.owner, a.alias, a.expires_at) for a in bob.arrays("shared")] == [("ada", "x", None)]
    assert bob.sum(x="@ada/x") == values.sum()
    np.testing.assert_array_equal(bob.array("@ada/x").numpy(), values)
    with pytest.raises(NotFound):
        bob.array(old.ref)


def test_a_move_that_is_killed_has_removed_nothing_and_can_be_run_again(folder, s3, prefix):
    folder.write("arr_large", [np.random.default_rng(0).bytes(MIB)])
    for index in range(30):
        folder.write_part("arr_many", index, bytes([index]))
    before = files(folder.root)
    with Wire(s3.port) as wire:
        wire.cut_after = 20_000
        flags = f"--data-dir={folder.root}", f"--s3-endpoint=http://127.0.0.1:{wire.port}"
        with subprocess.Popen([*TELEFLOP, "move", f"s3://{BUCKET}/{prefix}", *flags]) as cut:
            try:
                until(lambda: not wire.connected.is_set())
            finally:
                cut.kill()
        assert set() < objects(s3, prefix).keys() < before.keys() - {"arrays/svc_c/0"}
    assert files(folder.root) == before
    run(folder.root, prefix, s3.endpoint)
    assert (files(folder.root), objects(s3, prefix)) == ({}, before)


def test_a_folder_that_a_gateway_or_a_worker_uses_is_refused(folder, s3, prefix):
    StorageContext.open(Settings(data_dir=folder.root))
    with pytest.raises(TeleflopError, match="A gateway or a worker is using"):
        run(folder.root, prefix, s3.endpoint)


def test_with_keep_the_folder_stays_fit_to_serve(folder, s3, prefix):
    before = files(folder.root)
    run(folder.root, prefix, s3.endpoint, keep=True)
    assert files(folder.root) == objects(s3, prefix) == before
    assert sorted(StorageContext.open(Settings(data_dir=folder.root)).blobs.names()) == BLOBS


def test_a_copy_of_the_right_length_with_the_wrong_bytes_is_replaced(folder, bucket, s3, prefix):
    before = files(folder.root)
    bucket.write_part("arr_a", 0, b"wrong")
    move(folder, bucket)
    assert objects(s3, prefix) == before


def test_nothing_is_removed_if_one_file_does_not_read_back(folder, s3, prefix):
    class Garbling(Bucket):
        def write_part(self, blob, name, content):
            return super().write_part(blob, name, content.replace(b"job", b"JOB"))

    before = files(folder.root)
    with pytest.raises(TeleflopError, match="job_b/0 did not read back"):
        move(folder, Garbling(f"s3://{BUCKET}/{prefix}", s3.endpoint))
    assert files(folder.root) == before


def test_a_file_that_comes_meanwhile_is_kept_for_the_next_run(folder, bucket, s3, prefix):
    moving = Migration(folder, bucket)
    moving.copy(lambda _: None)
    folder.write_part("arr_a", 1, b"late")
    before = files(folder.root)
    with pytest.raises(TeleflopError, match="meanwhile"):
        moving.remove()
    assert files(folder.root) == {"arrays/arr_a/1": b"late"}
    with pytest.raises(TeleflopError, match=f"were moved to s3://{BUCKET}/{prefix} at"):
        move(folder, Bucket(f"s3://{BUCKET}/{prefix}-other", s3.endpoint))
    move(folder, bucket)
    assert (files(folder.root), objects(s3, prefix)) == ({}, before)


def test_the_bucket_of_another_service_is_refused_unless_told_to_merge(folder, bucket):
    bucket.write_part("svc_other", 0, b"")
    with pytest.raises(TeleflopError, match="already keeps its arrays"):
        move(folder, bucket)
    assert list(bucket.names()) == ["svc_other"]
    move(folder, bucket, merge=True)
    assert list(bucket.names()) == [*BLOBS, "svc_other"]


def test_a_mistyped_folder_is_refused_and_not_made(folder, s3, prefix):
    shutil.rmtree(folder.root)
    with pytest.raises(TeleflopError, match="is not a data folder"):
        run(folder.root, prefix, s3.endpoint)
    assert not folder.root.exists()
