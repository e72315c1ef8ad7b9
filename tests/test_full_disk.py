"""A full disk is a clear error, loses nothing that was stored, and can be recovered from."""

import base64
import contextlib
import shutil
import subprocess

import numpy as np
import pytest

from harm import Stall, answer, kill_everything
from support import Service, npy, problem, until

DISK_BYTES = 256 * 2**20
RESERVE = DISK_BYTES // 16  # what the service leaves for Redis
SMALL = {"a": [[2]], "b": [[3]]}
KEPT = np.arange(500_000.0)


@pytest.fixture(scope="module")
def service(device, tmp_path_factory):
    """With its data folder on a small file system of its own."""
    folder = tmp_path_factory.mktemp("full")
    disk = folder / "data"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted: that takes Linux, and root")
    try:
        with Service(folder, device) as service:
            yield service
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def filled(service, leaving=0):
    """As if another program had taken the rest of the disk."""
    path = service.data_dir / "someone else's"
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(service.data_dir).free - leaving))
    try:
        yield
    finally:
        path.unlink()


def is_full(reply):
    return reply.status >= 400 and (reply.status, problem(reply)["code"]) == (507, "storage_full")


def until_refused(api, file):
    """The arrays that were acknowledged before an upload was refused for lack of space."""
    stored = []
    while (reply := api.request("POST", "/v1/arrays", file)).status == 201:
        stored.append(reply.json())
        assert len(stored) < 2000
    assert is_full(reply), reply.data
    return stored


def works_again(service):
    until(lambda: service.api.request("POST", "/v1/arrays", npy(KEPT)).status == 201)
    assert answer(service.client.submit("gemm", **SMALL)) == 6


def test_what_does_not_fit_is_refused_and_leaves_nothing(service):
    api, large = service.api, np.ones(2**20)
    kept, worker = api.upload(npy(KEPT)), service.worker()
    files = service.files()
    with filled(service, leaving=RESERVE + 4 * 2**20):
        assert is_full(api.request("POST", "/v1/arrays", npy(large)))
        assert is_full(api.request("POST", "/v1/arrays", b"[" + b"1," * 2**20 + b"1]"))
        assert is_full(api.request("POST", "/v1/ops/asum/files", fields={"x": ("x", npy(large))}))
        inline = {"dtype": "float64", "base64": base64.b64encode(large).decode()}
        assert is_full(api.request("POST", "/v1/ops/asum", {"x": inline}))
        job = api.submit("full", {"shape": [2**20], "value": 1.5}, "wait=60")
        assert (job["error"]["code"], job["attempts"]) == ("storage_full", 1)
        until(lambda: service.files() == files)
        assert np.array_equal(api.load(kept), KEPT)
    works_again(service)
    assert service.worker() == worker


def test_an_upload_in_parts_goes_on_once_there_is_room(service):
    api, file = service.api, npy(KEPT)
    upload = api.request("POST", f"/v1/uploads?size={len(file)}").json()
    path, size = f"/v1/uploads/{upload['id']}", upload["part_size"]

    def send(number):
        return api.request("PUT", f"{path}/parts/{number}", file[number * size :][:size])

    assert send(0).status == 204
    with filled(service, leaving=RESERVE + size // 2):
        assert is_full(send(1))
    for number in range(1, upload["parts"]):
        until(lambda: send(number).status == 204)  # noqa: B023
    with filled(service, leaving=RESERVE + size // 2):
        reply = api.request("POST", f"{path}/complete")
        assert reply.status == 201 or is_full(reply)
    array = api.request("POST", f"{path}/complete").json()
    assert np.array_equal(api.load(array), KEPT)
    api.request("DELETE", f"/v1/arrays/{array['ref']}")
    assert not (service.data_dir / "arrays" / array["ref"]).exists()


@pytest.mark.parametrize("room", [RESERVE + 2**20, 0], ids=["by uploads", "by another program"])
def test_once_it_is_full_arrays_can_still_be_read_and_deleted_to_make_room(service, room):
    api, small = service.api, np.arange(8000.0)
    kept, spare = api.upload(npy(KEPT)), [api.upload(npy(np.ones(2**22))) for _ in range(3)]
    with filled(service, leaving=room):
        stored = until_refused(api, npy(small))  # These are kept in Redis.
        assert np.array_equal(api.load(kept), KEPT)
        assert all(np.array_equal(api.load(array), small) for array in stored)
        for array in spare:
            path = f"/v1/arrays/{array['ref']}"
            until(lambda: api.request("DELETE", path).status == 204)  # noqa: B023
        works_again(service)


def test_a_kill_and_a_restart_on_a_full_disk_lose_nothing_that_was_acknowledged(service):
    small = np.arange(8000.0)
    stall = Stall(service)
    jobs = [stall.submit(), service.client.submit("gemm", **SMALL)]
    stored = [service.api.upload(npy(small))]
    with filled(service):
        stored += until_refused(service.api, npy(small))
        kill_everything(service)
        service.start()
        assert all(np.array_equal(service.api.load(array), small) for array in stored)
        stall.release()
        assert [answer(service.client.job(job.id)) for job in jobs] == [20_000, 6]
    works_again(service)
