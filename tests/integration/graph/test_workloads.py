"""The loops of the benchmark, at small sizes."""

import pytest

from support.local import run_steps
from teleflop.graph import Pipeline
from workloads import WORKLOADS


@pytest.mark.filterwarnings("ignore::teleflop.TeleflopWarning")
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_gives_what_numpy_gives(client, name):
    workload, p = WORKLOADS[name].make(small=True), client.pipeline()
    assert workload.agree(p.run(workload.written(p, workload.operands)), workload.on_numpy())


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_as_json_runs_without_a_service(backend, name):
    workload = WORKLOADS[name].make(small=True)
    body, stored = workload.as_json()
    pipeline = Pipeline.parse(body, 1000)
    (answer,) = run_steps(backend, pipeline.steps, stored, pipeline.outputs).values()
    assert workload.agree(answer[()], workload.on_numpy())
