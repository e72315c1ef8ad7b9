"""What a release stored under API keys opens whole today. make_keyed.py records it."""

import io
from pathlib import Path

import gmpy2
import numpy as np
import pytest

from released import make, make_keyed
from released.archives import holds, open_release, release_of, replies
from support import npy, problem
from support.commands import in_process

ARCHIVES = sorted(Path(__file__).with_name("keyed").glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=release_of)
def opened(request, device, tmp_path_factory):
    with open_release(request.param, tmp_path_factory.mktemp("released"), device) as service:
        yield service


@pytest.fixture
def then(opened):
    return replies(opened)


@pytest.fixture
def apis(opened, then):
    return {name: make_keyed.KeyedApi(opened.url, key) for name, key in then["secrets"].items()}


@pytest.fixture
def ada(apis):
    return apis["ada"]


def test_keys_open_what_they_opened_and_nothing_else(opened, apis, then):
    assert opened.api.request("GET", "/v1/arrays").status == 401
    for name in ("revoked", "rotated"):
        assert apis[name].request("GET", "/v1/arrays").status == 401
    for name, ref in then["others"].items():
        assert np.array_equal(apis[name].load({"ref": ref}), make.ONES)
        assert apis["ada"].request("GET", f"/v1/arrays/{ref}").status == 404


def test_keys_keep_their_names_and_quotas(opened, apis, then):
    listed = in_process("keys", "list", "--json", "--data-dir", opened.data_dir).json()
    for today, key in zip(listed, then["keys"], strict=True):
        if key["name"] in ("ada", "bob"):  # Their jobs have run since.
            del key["stored_bytes"]
        assert holds(today, key), key
    assert holds(next(key for key in listed if key["name"] == "bob"), make_keyed.BOB)
    # This would fit, but for the 160,000 bytes that the key had stored.
    refusal = problem(apis["bob"].request("POST", "/v1/arrays", npy(np.ones(110_000))))
    assert (refusal["code"], refusal["limit"]) == ("quota_exceeded", make_keyed.BOB["max_bytes"])


def test_arrays_of_every_dtype_keep_their_descriptions_and_their_values(ada, then):
    arrays = then["arrays"]
    for name, array in arrays.items():
        assert holds(ada.get(f"/v1/arrays/{array['ref']}"), array), name
    for name, values in make_keyed.arrays().items():
        np.testing.assert_array_equal(ada.load(arrays[name]), values, strict=True)
    for size, values in make_keyed.INTEGERS.items():
        is_right = list(map(gmpy2.mpz, ada.download(arrays[f"{size} bigint"]).split())) == values
        assert is_right, size
    assert ada.load(arrays["table"]).tolist() == [[1, 2], [3, 4]]


def test_jobs_of_every_op_say_what_they_said(ada, then):
    for name, job in then["ran"].items():
        assert holds(ada.get(f"/v1/jobs/{job['id']}"), job), name


def test_queued_jobs_of_every_op_and_loop_give_what_the_release_gave(ada, apis, then, device):
    # These are unique only up to the signs of their vectors, which differ between devices.
    ambiguous = {"qr", "svd", "eigh"} if device == "cuda" else set()
    for name, id in then["queued"].items():
        job = ada.get(f"/v1/jobs/{id}?wait=60")
        assert job["status"] == "succeeded", (name, job)
        for output, expected in then["ran"][name]["outputs"].items():
            found = job["outputs"][output]
            assert all(found[f] == expected[f] for f in ("dtype", "shape")), name
            if name in ambiguous:
                continue
            assert found.get("text") == expected.get("text"), name
            if "data" not in expected:
                continue
            if expected["dtype"].startswith(("float", "complex")):
                near = 100 * float(np.finfo(expected["dtype"]).eps)
                assert found["data"] == pytest.approx(expected["data"], rel=near, abs=near), name
            else:
                assert found["data"] == expected["data"], name
    job = apis["bob"].get(f"/v1/jobs/{then['queued by bob']}?wait=60")
    assert job["outputs"]["result"]["data"] == [20_000]


def test_an_idempotency_key_still_names_each_owners_own_job(apis, then):
    path, fields, headers = make.ONCE
    for name, id in then["once"].items():
        assert apis[name].request("POST", path, fields, headers).json()["id"] == id


def test_an_unfinished_upload_can_be_finished_by_its_owner_alone(ada, apis, then):
    upload = then["upload"]
    for number in set(range(upload["parts"])) - {1}:
        make.send_part(ada, upload, number)
    path = f"/v1/uploads/{upload['id']}/complete"
    assert apis["bob"].request("POST", path).status == 404
    array = ada.request("POST", path).json()
    assert np.array_equal(ada.load(array), np.load(io.BytesIO(make.UNFINISHED)))


def test_its_arrays_can_be_named_and_shared_between_its_keys(ada, apis, then):
    bob, (name, values) = apis["bob"], next(iter(make_keyed.arrays().items()))
    path = f"/v1/arrays/{then['arrays'][name]['ref']}"
    assert ada.get("/v1/arrays?only=named")["items"] == []
    assert bob.request("GET", path).status == 404
    array = ada.request("PATCH", path, {"alias": "old", "shared_with": ["bob"]}).json()
    assert holds(array, then["arrays"][name])
    np.testing.assert_array_equal(bob.load({"ref": "@ada/old"}), values, strict=True)
    assert [each["ref"] for each in bob.get("/v1/arrays?only=shared")["items"]] == [array["ref"]]
    assert problem(ada.request("PATCH", path, {"shared_with": ["revoked"]}))["status"] == 422
