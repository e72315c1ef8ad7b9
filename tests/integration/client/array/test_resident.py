"""An op's method and a pipeline read an Array where it is."""

import numpy as np
import pytest
from scipy import sparse

from teleflop.client import _calls, _requests
from teleflop.client._remote_array import RemoteArray

N = 10_000
DIAGONAL = np.tile([1.0, 2.0], N // 2)


@pytest.fixture
def system(client, monkeypatch):
    """Pending Arrays, one of them a view, for which x is 1. From here on no operand may travel."""
    a, b = 2 * client.asarray(sparse.diags_array(DIAGONAL)), client.asarray(DIAGONAL[::-1])
    for module, name in [(_calls, "as_bytes"), (_requests, "as_file"), (RemoteArray, "scipy")]:
        monkeypatch.delattr(module, name)
    with client.no_downloads():
        yield a, (2 * b)[::-1]


def test_a_call_and_a_job_move_no_operand(client, system):
    a, b = system
    np.testing.assert_allclose(client.cg(a=a, b=b).result, 1)
    assert client.elementwise(expr="x + y", args={"x": b, "y": b})[:2].tolist() == [4, 8]
    job = client.submit("cg", a=a, b=b)
    assert a._storage.value.lease.array.durable  # Nobody would compute it again for the job.
    np.testing.assert_allclose(job.wait().outputs["result"].numpy(), 1)


def test_a_pipeline_reads_an_array_as_it_was_when_given(client, system):
    (a, b), p = system, client.pipeline()
    with p.repeat(2, x=b) as loop:
        loop.x = p.cg(a=a, b=loop.x).result
    b *= 0
    assert p.plan(loop.x)["schedule"]
    for x in (p.run(loop.x), *p.submit(loop.x).wait().outputs.values()):
        np.testing.assert_allclose(np.asarray(x), 0.5 / DIAGONAL)


@pytest.mark.parametrize("put", ["upload", "asarray"])
def test_an_operator_with_a_lazy_array_on_its_right_is_a_step(client, put):
    p, put = client.pipeline(), getattr(client, put)
    x, y = put(np.array([1.0, 4])), p.array([2.0, 3])
    results = p.run(x - y, x @ y, x < y, np.divide(x, y), put(2**70) * p.array(3, "bigint"))
    expected = [[-1, 1], 14, [True, False], [1 / 2, 4 / 3], 3 * 2**70]
    assert [np.asarray(each).tolist() for each in results] == expected
