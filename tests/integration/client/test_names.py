"""Aliases, lifetimes and sharing, from Python."""

import pickle
from datetime import UTC, datetime

import numpy as np
import pytest
import scipy.sparse

from teleflop.errors import Forbidden, InvalidRequest, NotFound

MATRIX = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def gpu(ada):
    return ada.client


def test_every_kind_of_upload_takes_an_alias(gpu, tmp_path):
    (table := tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n")
    in_parts = np.arange(2.0**19)
    for value, options, expected in [
        (MATRIX, {}, MATRIX),
        (in_parts, {}, in_parts),
        (3**200, {}, 3**200),
        (table, {"columns": "b"}, [2, 4]),
        ([table, table], {}, [[[1, 2], [3, 4]]] * 2),
    ]:
        made = gpu.upload(value, alias="x", **options)
        assert (made.alias, gpu.array("@x").ref) == ("x", made.ref)
        assert np.array_equal(gpu.array("@x").numpy().squeeze(), expected)
    gpu.upload(scipy.sparse.csr_array(MATRIX), alias="x")
    assert (gpu.asarray("@x") @ np.ones(3)).tolist() == [3, 12]
    assert [each.alias for each in gpu.arrays("named")] == ["x"]


def test_a_string_binds_with_each_job_and_a_handle_stays_with_its_array(gpu):
    handle, p = gpu.upload(MATRIX, alias="x"), gpu.pipeline()
    held, total = gpu.asarray("@x"), p.sum(x="@x")
    gpu.upload(np.ones(4), alias="x")
    assert gpu.sum(x="@x") == gpu.submit("sum", x="@x").wait().outputs["result"].numpy() == 4
    assert gpu.sum(x=handle) == float(held.sum()) == p.run(total) == 15
    assert p.array("@x").shape == (2, 3)
    assert gpu.array(handle.ref).alias is None


@pytest.mark.parametrize("ttl", [None, 0, 500])
def test_an_array_persists_under_an_alias(gpu, ttl):
    arrays = {
        "small": (gpu.asarray(MATRIX) + 1, MATRIX + 1),
        "large": (gpu.asarray(np.ones(20_000)) * 2, np.full(20_000, 2)),
        "big": (gpu.asarray([2**100], "bigint") + 1, [2**100 + 1]),
        "sparse": (gpu.asarray(scipy.sparse.csr_array(MATRIX)) * 2, MATRIX * 2),
    }
    for alias, (array, expected) in arrays.items():
        assert array.persist(alias, ttl).alias == alias
        found = gpu.array(f"@{alias}")
        assert np.array_equal(found.scipy().toarray() if found.nnz else found.numpy(), expected)
        left = found.expires_at and (found.expires_at - datetime.now(UTC)).total_seconds()
        assert left is None if ttl == 0 else left == pytest.approx(ttl or 24 * 3600, abs=100)


def test_a_handle_is_updated_and_keeps_the_values_that_came_with_it(gpu, eve):
    output = gpu.submit("sum", x=[1, 2]).wait().outputs["result"]
    output.update(alias="total", ttl=np.int64(0), shared_with={eve.name})
    assert (output.alias, output.expires_at, output.shared_with) == ("total", None, [eve.name])
    assert repr(output) == f"<RemoteArray {output.ref} @total: {output.dtype} [] = 3.>"
    assert pickle.loads(pickle.dumps(output)).alias == "total"
    assert output.update(shared_with="bob").shared_with == ["bob"]
    assert output.update(alias=None, shared_with=[]).alias is None
    with pytest.raises(InvalidRequest, match="Did you mean 'shared_with'"):
        output.update(share_with=["bob"])


def test_a_colleague_reads_until_the_share_is_taken_back(gpu, bob):
    own = gpu.upload(np.ones(20_000), alias="data").update(shared_with=["bob"])
    bob.client.upload([0], alias="ada")  # The path of its download is that of ada's array.
    (listed,), found = bob.client.arrays("shared"), bob.client.array("@ada/data")
    assert (listed.ref, found.ref, found.owner, found.shared_with) == (own.ref, own.ref, "ada", [])
    assert "@ada/data" in repr(found)
    assert found.numpy().sum() == float(found.sum()) == bob.client.sum(x="@ada/data") == 20_000
    for change in (found.delete, lambda: found.update(ttl=1)):
        with pytest.raises(Forbidden, match="reading only"):
            change()
    own.update(shared_with=None)
    for read in (found.numpy, lambda: float(found.sum()), lambda: bob.client.sum(x=found)):
        with pytest.raises(NotFound):
            read()


@pytest.mark.parametrize("alias", ["", "a/b", "\udcff"], ids=range(3))
def test_a_bad_alias_stores_nothing(gpu, alias):
    with pytest.raises(InvalidRequest, match="An alias"):
        gpu.upload(MATRIX, alias=alias)
    with pytest.raises(InvalidRequest, match="An alias"):
        gpu.asarray(scipy.sparse.csr_array(MATRIX)).persist(alias)
    assert not list(gpu.arrays("named"))


@pytest.mark.parametrize(
    "ref", ["@", "@ada/", "@ada/..", "@ada/x/data", "@x/../../jobs", "@\udcff"], ids=range(6)
)
def test_no_alias_leads_to_another_array_or_route(gpu, ref):
    for alias in ("x", "?", "ada?x?data"):
        gpu.upload([1], alias=alias)
    with pytest.raises(NotFound):
        gpu.array(ref)


def test_pruning_counts_and_then_deletes_the_anonymous(gpu):
    named, _ = gpu.upload([1], alias="x"), gpu.upload([2], ttl=0)
    assert (gpu.prune(older_than=60), gpu.prune(dry_run=True), gpu.prune()) == (0, 1, 1)
    assert [each.ref for each in gpu.arrays()] == [named.ref]
