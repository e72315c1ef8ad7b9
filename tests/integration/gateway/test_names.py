"""Aliases, lifetimes and sharing, between several API keys of one real service."""

import json
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

import numpy as np
import pytest
import redis

from support import npy, problem, until
from support.calls import LENGTH, framed, outputs_of, post
from support.lab import Person, path

LARGE = 20_000  # Of float64, this many are a blob, and stay resident on the worker.
RAW = "format=raw&dtype=float64"
CHANGES = {"alias": "mine", "ttl": 0, "shared_with": [], "durable": True}


def pipeline(ref):
    return {"steps": [{"id": "s", "asum": {"x": ref}}]}


def readings(ref):
    """Every request that reads an array. The padded one is planned in a helper process."""
    form = {"fields": {"x": ref}}
    return {
        "op": ("POST", "/v1/ops/asum?wait=30", {"body": {"x": ref}}),
        "object": ("POST", "/v1/ops/asum?wait=30", {"body": {"x": {"ref": ref}}}),
        "helper": ("POST", "/v1/ops/asum?wait=30", {"body": json.dumps({"x": ref}) + " " * 2**20}),
        "form": ("POST", "/v1/ops/asum/files?wait=30", form),
        "pipeline": ("POST", "/v1/jobs?wait=30", {"body": pipeline(ref)}),
        "call": ("POST", "/v1/calls", {"body": {"op": "asum", "fields": {"x": ref}}}),
        "plan": ("POST", "/v1/plans", {"body": pipeline(ref)}),
        "array": ("GET", path(ref), {}),
        "data": ("GET", path(ref, "/data?format=raw"), {}),
        "picture": ("GET", path(ref, "/picture"), {}),
    }


def assert_reads(person, ref, total):
    for name, (method, url, options) in readings(ref).items():
        reply = person.request(method, url, **options)
        assert reply.status == 200, (name, reply.data)
        if name == "call":
            assert outputs_of(reply)["result"] == pytest.approx(total)
        elif name == "data":
            assert np.frombuffer(reply.data).sum() == pytest.approx(total)
        elif name == "picture":
            assert reply.json()["low"][0] * reply.json()["columns"] == pytest.approx(total)
        elif "wait" in url:
            assert reply.json()["outputs"]["result"]["data"] == [pytest.approx(total)], name


def refusals(person, ref):
    """What every request about it answers, without the ref itself."""
    changes = [("PATCH", path(ref), {"body": {"ttl": 1}}), ("DELETE", path(ref), {})]
    asked = [*readings(ref).values(), *changes]
    found = [problem(person.request(method, url, **more)) for method, url, more in asked]
    assert {each["code"] for each in found} == {"not_found"}
    return json.dumps(found).replace(ref, "")


def test_an_alias_is_a_ref_everywhere_and_no_cache_keeps_its_binding(ada):
    first = ada.store(1, "x", LARGE)
    assert_reads(ada, "@x", 1)
    second = ada.store(2, "x", LARGE)
    assert_reads(ada, "@x", 2)
    assert_reads(ada, "@ada/x", 2)
    assert "alias" not in ada.get(path(first)) and ada.listed("named") == [second]
    ada.patch(first, alias="x")
    assert_reads(ada, "@x", 1)
    ada.patch("@x", alias="y")
    refusals(ada, "@x")
    assert ada.request("DELETE", path("@y")).status == 204
    assert ada.lacks("@y") and ada.lacks(first) and ada.listed("named") == []


def test_a_body_that_has_an_alias_beside_the_ref_that_it_names_is_bound_anew(ada):
    ref = ada.store(1, "x")
    # The first ref is no operand, since the values count.
    body = {"x": {"ref": ref, "dtype": "float64", "data": [0, 0, 0]}, "y": "@x"}
    assert sum(ada.result("axpy", body)["data"]) == pytest.approx(1)
    ada.store(2, "x")
    assert sum(ada.result("axpy", body)["data"]) == pytest.approx(2)


def test_one_job_may_name_an_array_in_several_ways_and_inside_loops(ada):
    ref, _ = ada.store(3, "x"), ada.upload(npy(np.float64(1)), "alias=stop")
    args = {"a": "@x", "b": ref, "c": "@ada/x", "d": "v", "e": "given"}
    loop = {
        "times": 5,
        "state": {"v": "@x"},
        "steps": [{"id": "w", "elementwise": {"expr": "a + b + c + d + e", "args": args}}],
        "next": {"v": "w"},
        "until": "@stop",
    }
    outputs = outputs_of(
        post(ada, framed({"steps": [{"id": "r", "repeat": loop}]}, given=np.ones(3)))
    )
    assert (outputs["v"].tolist(), outputs["iterations"]) == ([5, 5, 5], 1)


def test_a_job_keeps_what_it_bound_and_a_repeat_gives_that_job(lab, ada):
    old, once = ada.store(3, "x"), {"Idempotency-Key": "bound"}
    asked = "POST", "/v1/ops/dot", {"x": "@x", "y": [1, 1, 1]}, once
    with lab.suspended():
        job = ada.request(*asked).json()
        for size in (3, 4):  # With 4, the request could not even be planned.
            ada.store(9, "x", size)
            assert ada.request(*asked).json()["id"] == job["id"]
        assert ada.request("DELETE", path(old)).status == 204
    assert ada.get(f"/v1/jobs/{job['id']}?wait=30")["outputs"]["result"]["data"] == [3]
    assert problem(ada.request(*asked[:3]))["code"] == "shape_mismatch"


def test_a_job_is_bound_anew_if_its_alias_moves_and_the_old_array_goes_while_it_is_planned(ada):
    for n in range(3):
        # So many steps take a while to plan, and no two of these have the same plan.
        steps = [{"id": f"s{i}", "scal": {"x": "@x", "alpha": i + n}} for i in range(500)]
        old = ada.store(1, "x")
        with ThreadPoolExecutor(1) as threads:
            reply = threads.submit(ada.request, "POST", "/v1/jobs?wait=30", {"steps": steps})
            time.sleep(0.01 * 2**n)
            ada.store(1, "x")
            ada.request("DELETE", path(old))
        assert reply.result().status == 200, reply.result().data
        assert sum(reply.result().json()["outputs"]["result"]["data"]) == pytest.approx(499 + n)


def test_a_call_is_to_be_sent_again_if_what_it_bound_goes_while_its_inputs_arrive(ada):
    header, data = call = framed({"op": "dot", "fields": {"x": "@x"}}, y=np.ones(12_000))
    headers = {LENGTH: str(len(header)), "Content-Length": str(len(header) + len(data))}

    def body():
        old = ada.store(1, "x", 12_000)
        yield header + data[:-8]
        time.sleep(0.2)
        ada.store(2, "x", 12_000)
        ada.request("DELETE", path(old))
        yield data[-8:]

    # A gateway that is slow to start on it binds the new array, and answers 200.
    until(lambda: ada.request("POST", "/v1/calls", body(), headers).status == 503)
    assert outputs_of(post(ada, call))["result"] == pytest.approx(2)


@pytest.mark.parametrize(
    "alias",
    ["run 7: λ & θ (50%) #2?", '<b>"x"&lt;\\\'', "a@b.c+d%2F", "数据 🧪", "12", "é" * 128, "data"],
    ids=range(7),
)
def test_an_alias_may_be_any_reasonable_text(ada, bob, alias):
    ref = ada.store(1, alias)
    assert ada.patch(f"@{alias}", shared_with=["bob"])["alias"] == alias
    assert ada.sum(f"@{alias}") == bob.sum(f"@ada/{alias}") == 1
    for slash in ("/", "%2F"):
        url = f"/v1/arrays/@ada{slash}{quote(alias, safe='')}"
        assert bob.get(url)["ref"] == ref
        assert bob.request("GET", f"{url}/data").data == ada.download({"ref": ref})
        assert bob.get(f"{url}/picture")["kind"] == "line"


def test_an_accent_matches_however_it_is_typed(ada):
    composed, apart = (unicodedata.normalize(form, "Zürich") for form in ("NFC", "NFD"))
    ada.store(1, apart)
    assert ada.get(path(f"@{apart}"))["alias"] == composed
    assert ada.sum(f"@{apart}") == ada.sum(f"@{composed}") == 1
    assert ada.lacks(f"@{composed.lower()}")


def test_a_path_with_two_readings_is_the_download_unless_its_slash_is_escaped(ada, bob):
    theirs = ada.patch(ada.store(1, "data"), shared_with=["bob"])["ref"]
    own = bob.store(2, "ada")
    assert bob.request("GET", "/v1/arrays/@ada/data").data == bob.download({"ref": own})
    assert bob.get("/v1/arrays/@ada%2Fdata")["ref"] == theirs
    assert bob.request("GET", "/v1/arrays/@ada%2Fpicture").status == 404
    assert bob.request("DELETE", "/v1/arrays/@ada/data").status == 403
    assert not bob.lacks("@ada")


@pytest.mark.parametrize(
    "alias",
    ["a/b", "@a", " a", "a ", "..", "a\nb", "\x1b[31m", "a\u202eb", "a" * 129],
    ids=range(9),
)
def test_a_bad_alias_is_refused_before_anything_is_stored_or_changed(ada, alias):
    before = ada.get(path(ada.store(1, "x")))
    for reply in (
        ada.request("POST", f"/v1/arrays?alias={quote(alias, safe='')}", npy(np.ones(1))),
        ada.request("POST", "/v1/uploads", {"size": 8, "alias": alias}),
        ada.request("PATCH", path("@x"), {"alias": alias, "ttl": 0}),
    ):
        refusal = problem(reply)
        assert (reply.status, refusal["field"]) == (422, "alias")
        assert refusal["detail"].isprintable()
    assert ada.get("/v1/arrays")["items"] == [before]


def test_a_refused_change_changes_nothing(ada):
    holder, before = ada.store(1, "x"), ada.get(path(ada.store(2, "y")))
    for field, wrong in [
        ("shared_with", ["bob", "nobody"]),
        ("shared_with", ["bob"] * 101),
        ("shared_with", "bob"),
        ("shared_with", ["\ud800"]),
        ("alias", "\ud800"),
        ("ttl", -1),
        ("alias", 7),
        ("durable", False),
    ]:
        change = {"alias": "x", "ttl": 0, "shared_with": ["bob"], field: wrong}
        refusal = problem(ada.request("PATCH", path("@y"), change))
        assert refusal["status"] == 422 and "Eve" not in refusal["detail"], wrong
    assert ada.get(path("@y")) == before and ada.get(path("@x"))["ref"] == holder
    assert ada.request("POST", "/v1/arrays?alias=x", npy(np.ones(9))[:-1]).status == 422
    assert ada.sum("@x") == 1


@pytest.mark.parametrize("cleared", ["", None])
def test_an_alias_is_cleared_and_what_is_left_out_stays(ada, cleared):
    ref = ada.store(1, "x")
    named = ada.patch(ref, shared_with=["bob", "ada", "bob"], ttl=0)
    assert (named["alias"], named["shared_with"]) == ("x", ["bob"]) and "expires_at" not in named
    assert ada.patch(ref) == named
    assert ada.sum(named) == 1  # A reply can be passed back as it came.
    del named["alias"]
    assert ada.patch("@x", alias=cleared) == named and ada.lacks("@x")


@pytest.mark.parametrize(
    ("query", "file"),
    [(RAW, np.ones(LARGE).tobytes()), ("", npy(np.ones(LARGE))), ("", b"1\n" * LARGE)],
    ids=["adopted", "npy", "parsed"],
)
def test_an_upload_in_parts_takes_its_alias_when_it_is_complete_and_only_once(ada, query, file):
    ada.store(1, "x")
    begun = ada.request("POST", f"/v1/uploads?size={len(file)}&alias=x&{query}").json()
    url = f"/v1/uploads/{begun['id']}"
    assert ada.request("PUT", f"{url}/parts/0", file).status == 204
    assert ada.sum("@x") == 1
    with ThreadPoolExecutor(4) as threads:
        made = list(threads.map(lambda _: ada.request("POST", f"{url}/complete").json(), range(4)))
    assert made == [ada.get(path("@x"))] * 4 and ada.sum("@x") == LARGE
    ada.store(2, "x")
    assert ada.request("POST", f"{url}/complete").json()["ref"] == made[0]["ref"]
    assert ada.sum("@x") == 2


def test_expiry_and_deletion_leave_nothing_of_names_and_shares(lab, ada, bob):
    expiring, deleted = ada.store(1, "x"), ada.store(2, "y")
    ada.patch("@y", shared_with=["bob"])
    assert ada.request("POST", "/v1/arrays/renew", {"refs": ["@x"], "ttl": 0}).status == 204
    assert "expires_at" not in ada.get(path(expiring))
    ends = datetime.fromisoformat(ada.patch("@x", ttl=1, shared_with=["bob"])["expires_at"])
    assert (ends - datetime.now(UTC)).total_seconds() <= 1
    assert ada.request("POST", "/v1/arrays/delete", {"refs": ["@y", "@none"]}).status == 204
    assert ada.lacks(deleted)
    until(lambda: ada.lacks("@x"))
    assert bob.lacks("@ada/x") and bob.listed("shared") == ada.listed("named") == []
    with redis.from_url(lab.redis_url) as records:
        kinds = ("aliases", "named", "shared")
        ours = [f"tf:{k}:{lab.keys.find(name).id}" for k in kinds for name in ("ada", "bob")]
        until(lambda: not records.exists(*ours))


def test_an_array_that_an_earlier_release_removed_leaves_its_alias_free(lab, ada, bob):
    """A worker or a gateway of that release drops the record, and knows nothing of the indexes."""
    ref = ada.patch(ada.store(1, "x"), shared_with=["bob"])["ref"]
    with redis.from_url(lab.redis_url) as records:
        records.hincrby(f"tf:owner:{lab.keys.find('ada').id}", "bytes", -256)
        records.delete(f"tf:array:{ref}")
    assert ada.lacks("@x") and bob.lacks("@ada/x")
    assert ada.listed("named") == bob.listed("shared") == []
    ada.store(2, "x")
    assert ada.sum("@x") == 2


def test_an_output_that_is_named_or_shared_outlives_its_job(ada):
    steps = [{"id": name, "full": {"shape": [n], "value": 1}} for n, name in enumerate("abc", 1)]
    body = {"steps": steps, "outputs": ["a", "b", "c"]}
    job = ada.request("POST", "/v1/jobs?wait=30", body).json()
    a, b, c = (output["ref"] for output in job["outputs"].values())
    ada.patch(a, alias="x")
    ada.patch(b, shared_with=["bob"])
    assert ada.request("DELETE", f"/v1/jobs/{job['id']}").status == 204
    assert (ada.sum("@x"), ada.sum(b), ada.lacks(c)) == (1, 2, True)
    job = ada.submit("asum", {"x": b}, "wait=30&ttl=1")
    ada.patch(job["outputs"]["result"]["ref"], alias="y", ttl=60)
    until(lambda: ada.request("GET", f"/v1/jobs/{job['id']}").status == 404)
    assert ada.get(path("@y"))["shape"] == []


def test_a_share_gives_reading_only_and_the_owner_pays(lab, ada, bob, eve):
    ref = ada.store(1, "x", LARGE)
    shared = ada.patch(ref, shared_with=["bob", eve.name])
    for name in (ref, "@ada/x"):
        assert_reads(bob, name, 1)
        for method, body in [("DELETE", None), *(("PATCH", {k: v}) for k, v in CHANGES.items())]:
            assert problem(bob.request(method, path(name), body))["code"] == "forbidden"
        assert bob.request("POST", "/v1/arrays/renew", {"refs": [name], "ttl": 0}).status == 204
        assert bob.request("POST", "/v1/arrays/delete", {"refs": [name]}).status == 204
    assert bob.request("POST", "/v1/arrays/prune", {}).status == 200
    assert ada.get(path(ref)) == shared
    seen = {name: value for name, value in shared.items() if name != "shared_with"}
    assert bob.get("/v1/arrays?only=shared")["items"] == [seen | {"owner": "ada"}]
    assert bob.listed() == bob.listed("named") == [] and bob.lacks("@x")
    assert lab.keys.find("bob").stored_bytes == 0 and lab.keys.find("ada").stored_bytes == 8 * LARGE
    eve.patch(eve.store(2, "x"), shared_with=["bob"])
    assert bob.sum(f"@{eve.name}/x") == 2


def test_a_deleted_array_is_charged_to_a_reader_whose_job_holds_it(lab, ada, bob, eve):
    ref = ada.patch(ada.store(1, "x", LARGE), shared_with=["bob", eve.name])["ref"]

    def payers():
        return [p for p in (ada, bob, eve) if lab.keys.find(p.name).stored_bytes >= 8 * LARGE]

    with lab.suspended():
        jobs = {person: person.submit("asum", {"x": ref})["id"] for person in (ada, bob, eve)}
        assert payers() == [ada]
        ada.request("DELETE", path(ref))
        (first,) = until(lambda: set(payers()) - {ada})
        assert payers() == [first] and first.lacks(ref) and ref not in first.listed()
        first.request("DELETE", f"/v1/jobs/{jobs.pop(first)}")
        until(lambda: payers() == [bob if first is eve else eve])
    for person, id in jobs.items():
        assert person.client.job(id).result() == pytest.approx(1)
        person.request("DELETE", f"/v1/jobs/{id}")
    assert [lab.keys.find(p.name).stored_bytes for p in (ada, bob, eve)] == [0, 0, 0]


def test_a_reader_is_not_told_what_else_the_file_had(ada, bob):
    table = ada.upload(b"patient,dose\nkim,1.5\nlee,2.5\n", "columns=dose&alias=x")
    assert ada.patch("@x", shared_with=["bob"])["skipped"] == table["skipped"]
    assert "patient" in str(table["skipped"])
    assert "patient" not in str([bob.get(path("@ada/x")), bob.get("/v1/arrays?only=shared")])


def test_what_is_not_shared_answers_as_what_never_existed(ada, bob, eve):
    ref = ada.patch(ada.store(1, "x", LARGE), shared_with=["bob"])["ref"]
    assert_reads(bob, ref, 1)
    assert refusals(eve, ref) == refusals(eve, "arr_" + "0" * 26)
    assert refusals(eve, "@ada/x") == refusals(eve, "@ada/y") == refusals(eve, "@zed/x")
    assert eve.listed("shared") == []


def test_taking_a_share_back_holds_from_the_next_job_whatever_is_cached(lab, ada, bob):
    ref = ada.patch(ada.store(1, "x", LARGE), shared_with=["bob"])["ref"]
    unread = {"steps": [*pipeline(ref)["steps"], {"id": "t", "asum": {"x": [1]}}], "outputs": ["t"]}
    for name in (ref, ref, "@ada/x"):
        assert_reads(bob, name, 1)
        assert bob.request("POST", "/v1/jobs?wait=30", unread).status == 200
    with lab.suspended():
        accepted = bob.submit("asum", {"x": "@ada/x"})
        ada.patch("@x", shared_with=None)
        assert refusals(bob, ref) == refusals(bob, "arr_" + "0" * 26)
        assert refusals(bob, "@ada/x") == refusals(bob, "@ada/y")
        assert bob.request("POST", "/v1/jobs", unread).status == 404
        # The array's shape, which is still cached, would refuse this too.
        assert bob.request("POST", "/v1/ops/dot", {"x": ref, "y": [1]}).status == 404
    assert bob.get(f"/v1/jobs/{accepted['id']}?wait=30")["status"] == "succeeded"
    assert bob.listed("shared") == []


def test_an_idempotency_key_is_no_way_to_anothers_job(ada, bob):
    ada.store(1, "x")
    asked = "POST", "/v1/ops/asum?wait=30", {"x": "@ada/x"}, {"Idempotency-Key": "same"}
    assert ada.request(*asked).status == 200
    assert problem(bob.request(*asked))["code"] == "not_found"


def test_a_share_stays_with_its_array_when_the_alias_moves(ada, bob):
    old = ada.patch(ada.store(1, "x"), shared_with=["bob"])["ref"]
    new = ada.store(2, "x")
    assert bob.lacks("@ada/x") and bob.lacks(new) and bob.sum(old) == 1


@pytest.mark.parametrize("change", [{"alias": "x"}, {"shared_with": ["bob"]}], ids=str)
def test_a_kept_output_is_private_and_is_written_when_it_is_named_or_shared(ada, bob, change):
    kept = ada.result("full", {"shape": [LARGE], "value": 1}, "keep=device")
    refusals(bob, kept["ref"])
    assert ada.request("PATCH", path(kept["ref"]), change | {"durable": False}).status == 422
    assert ada.patch(kept["ref"], ttl=60)["durable"] is False
    assert ada.patch(kept["ref"], **change)["durable"] is True
    assert (ada.sum("@x") if "alias" in change else bob.sum(kept["ref"])) == LARGE


def test_shares_follow_the_api_key_and_not_its_name(lab, ada):
    first = Person(lab, "kim")
    theirs = first.patch(first.store(1, "x"), shared_with=["ada"])["ref"]
    ours = ada.patch(ada.store(2, "x"), shared_with=["kim"])["ref"]
    assert (ada.sum("@kim/x"), ada.sum(theirs), first.sum("@ada/x")) == (1, 1, 2)
    old = lab.keys.find("kim")
    lab.keys.revoke(old)
    assert "shared_with" not in ada.get(path(ours)) and ada.listed("shared") == []
    refusals(ada, theirs)
    assert ada.request("PATCH", path(ours), {"shared_with": ["kim"]}).status == 422

    second = Person(lab, "kim")
    assert second.lacks(ours) and second.lacks("@x") and second.listed("shared") == []
    assert ada.lacks("@kim/x")
    second.patch(second.store(3, "x"), shared_with=["ada"])
    assert ada.sum("@kim/x") == 3 and ada.lacks(theirs)

    lab.keys.revoke(lab.keys.find("kim"))
    first.key = lab.keys.rotate(old)
    assert (ada.sum("@kim/x"), first.sum("@ada/x")) == (1, 2)
    first.request("DELETE", path(theirs))


def test_pruning_leaves_of_thousands_the_named_and_the_shared(lab, ada, bob):
    named, shared, others = ada.store(1, "x"), ada.store(2), bob.store(3)
    ada.patch(shared, shared_with=["bob"])
    steps = [{"id": f"s{n}", "full": {"shape": [1], "value": n}} for n in range(700)]
    body = {"steps": steps, "outputs": [step["id"] for step in steps]}
    for _ in range(3):
        assert ada.request("POST", "/v1/jobs?wait=60", body).json()["status"] == "succeeded"
    blob = ada.patch(ada.store(4, size=LARGE), ttl=0)["ref"]
    assert ada.get("/v1/arrays?only=named&limit=1") == {
        "items": [ada.get(path(named))],
        "next_cursor": None,
    }

    def prune(**options):
        return ada.request("POST", "/v1/arrays/prune", options).json()

    everything = {"arrays": 2101, "nbytes": 8 * (2100 + LARGE)}
    assert prune(older_than=3600) == {"arrays": 0, "nbytes": 0}
    until(lambda: prune(older_than=1, dry_run=True) == everything)
    assert prune() == everything
    assert ada.listed() == [shared, named] and bob.listed() == [others]
    assert not (lab.data_dir / "arrays" / blob).exists()
    assert lab.keys.find("ada").stored_bytes == 2 * 256


def test_without_api_keys_there_are_aliases_and_nobody_to_share_with(api):
    api.upload(npy(np.ones(2)), "alias=keyless")
    assert api.result("asum", {"x": "@keyless"})["data"] == [2]
    reply = api.request("PATCH", "/v1/arrays/@keyless", {"shared_with": ["default"]})
    assert problem(reply)["field"] == "shared_with"
    assert api.request("DELETE", "/v1/arrays/@keyless").status == 204
