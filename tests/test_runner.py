"""The runner in this process, on a real folder."""

import numpy as np
import pytest

from teleflop.errors import Unavailable
from teleflop.jobs import ARRAY_PREFIX, new_id
from teleflop.ops import CATALOGUE
from teleflop.plan import make_plan
from teleflop.settings import Limits
from teleflop.store.folder import Folder
from teleflop.store.rq_worker import Claim
from teleflop_worker.runner import Runner


class FlakyFolder(Folder):
    """Cannot be reached for reading, or for writing, as `away` says."""

    away = ""

    def read_part(self, *args):
        if self.away == "read":
            raise Unavailable("The store is away.")
        return super().read_part(*args)

    def write_part(self, *args):
        if self.away == "write":
            raise Unavailable("The store is away.")
        return super().write_part(*args)


@pytest.fixture
def folder(tmp_path):
    return FlakyFolder(tmp_path)


@pytest.fixture
def runner(backend, folder):
    return Runner(backend, folder, None)


def ignore(_):
    pass


def stored(folder, array):
    return folder.put(new_id(ARRAY_PREFIX), array, ignore)


def claim_of(op, *arrays, **fields):
    inputs = {array.ref: array for array in arrays}
    specs = {ref: array.layout.spec for ref, array in inputs.items()}
    plan, packed = make_plan({"": CATALOGUE[op].parse(fields)}, specs, Limits(), None)
    return Claim("job_1", plan, plan.to_json(), inputs, bytes(packed), [], ignore, ignore)


@pytest.mark.parametrize("away", ["read", "write"])
def test_a_claim_can_be_run_again_once_the_store_is_back(runner, folder, away):
    x = stored(folder, np.arange(20_000.0))
    claim, folder.away = claim_of("scal", x, alpha=2, x=x.ref), away
    with pytest.raises(Unavailable):
        runner.perform(claim)
    folder.away = ""
    _, [result] = runner.perform(claim)
    np.testing.assert_array_equal(folder.get(result), np.arange(0, 40_000, 2))
    assert set(runner.resident()) == {x.ref, result.ref}


def test_counts_are_of_arrays_with_parts_and_start_again_when_taken(runner, folder):
    x, alpha = stored(folder, np.ones(20_000)), stored(folder, np.array(2.0))
    for _ in range(3):
        runner.perform(claim_of("scal", x, alpha, alpha=alpha.ref, x=x.ref))
    counts = {"hits": 2, "misses": 1, "loaded_bytes": 160_000, "stored_bytes": 480_000}
    assert runner.take_counts() == counts
    assert runner.take_counts() == dict.fromkeys(counts, 0)
