"""Heavy work that is not needed yet goes ahead, and light work waits."""

import numpy as np
import pytest

from support import until
from teleflop import Client
from teleflop.client.array import stretches

START = np.random.default_rng(1).random((150, 150))


@pytest.fixture
def gpu(start_service):
    with Client(start_service().url) as client:
        yield client


def test_only_heavy_work_that_keeps_little_goes_ahead(gpu, monkeypatch):
    x = gpu.asarray(START)
    total = (x @ x).sum()

    def jobs_of_a_look():
        before = len(list(gpu.jobs()))
        assert float(x.max()) == START.max()
        return len(list(gpu.jobs())) - before

    assert jobs_of_a_look() == 1
    monkeypatch.setattr(stretches, "HEAVY_BYTES", START.nbytes)
    square = x * x
    assert jobs_of_a_look() == 1
    del square
    assert jobs_of_a_look() == 2
    until(lambda: all(job.status == "succeeded" for job in gpu.jobs()))
    assert float(total) == pytest.approx((START @ START).sum(), rel=1e-14)
    assert len(list(gpu.jobs())) == 4

    wrong = (x + x)[gpu.asarray([0, 1]) + 500].sum()
    assert [jobs_of_a_look(), jobs_of_a_look()] == [2, 1]
    with pytest.raises(IndexError, match="out of range"):
        float(wrong)
