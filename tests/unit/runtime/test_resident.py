import numpy as np
import pytest

from teleflop.errors import StorageFull
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.runtime.resident import ResidentArrays


def zeros(nbytes):
    return np.zeros(nbytes, np.uint8)


def test_the_least_recently_used_arrays_make_room():
    resident = ResidentArrays(250)
    resident.offer("a", zeros(100), pytest.fail)
    resident.offer("b", zeros(100), pytest.fail)
    resident.get("a")
    resident.offer("c", zeros(100), pytest.fail)
    assert set(resident) == {"a", "c"}


def test_a_view_counts_as_its_base_and_one_too_large_evicts_nothing():
    resident = ResidentArrays(250)
    resident.offer("a", zeros(100), pytest.fail)
    resident.offer("view", zeros(300)[:1], pytest.fail)
    assert set(resident) == {"a"}


def test_what_is_derived_from_a_sparse_matrix_counts_from_the_next_job_on():
    resident = ResidentArrays(250)
    matrix, transposed = (DeviceCsr((9, 9), zeros(40), zeros(40), zeros(10)) for _ in range(2))
    resident.offer("older", zeros(100), pytest.fail)
    resident.offer("matrix", matrix, pytest.fail)
    matrix.derived["transposed"] = transposed
    resident.recount(pytest.fail)
    assert set(resident) == {"matrix"}
    resident.forget("matrix")
    resident.offer("whole", zeros(250), pytest.fail)
    resident.recount(pytest.fail)
    assert set(resident) == {"whole"}


def test_at_most_4096_arrays_are_kept():
    resident = ResidentArrays(2**30)
    for ref in map(str, range(4097)):
        resident.offer(ref, zeros(1), pytest.fail)
    assert list(resident) == list(map(str, range(1, 4097)))


def test_an_only_copy_is_written_before_it_goes_and_stays_if_that_fails():
    def refuse(ref):
        raise StorageFull("No room.")

    resident, written = ResidentArrays(250), []
    resident.keep({"a": zeros(100), "b": zeros(100)}, pytest.fail)
    with pytest.raises(StorageFull):
        resident.keep({"c": zeros(100)}, refuse)
    assert set(resident) == {"a", "b"}
    resident.keep({"c": zeros(100)}, written.append)
    assert (written, set(resident), resident.unwritten) == (["a"], {"b", "c"}, {"b", "c"})
