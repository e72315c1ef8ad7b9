"""Every op, in every dtype, against its cases: once in this process and once over HTTP."""

import numpy as np
import pytest

from cases import CASES, wide
from local import run_locally
from teleflop.ops import CATALOGUE
from teleflop_worker.ops import IMPLEMENTATIONS

OPS_AND_DTYPES = [(name, dtype.value) for name, op in CATALOGUE.items() for dtype in op.dtypes]


def test_every_op_has_an_implementation_and_cases():
    assert IMPLEMENTATIONS.keys() == CATALOGUE.keys() == CASES.keys()


@pytest.mark.parametrize(("name", "dtype"), OPS_AND_DTYPES)
def test_op_is_right_and_as_planned_and_leaves_its_inputs_alone(backend, name, dtype):
    check_all(name, dtype, lambda fields: run_locally(backend, name, fields))


@pytest.mark.parametrize(("name", "dtype"), OPS_AND_DTYPES)
def test_op_is_right_over_http(client, device, name, dtype):
    def run(fields):
        job = client.submit(name, **fields).wait()
        assert job.device == device
        return {name: output.numpy() for name, output in job.outputs.items()}

    check_all(name, dtype, run, every=3)


@pytest.mark.parametrize("name", CATALOGUE)
def test_example_gives_its_answer(api, client, name):
    op = CATALOGUE[name]
    job = api.submit(name, op.example, "wait=60")
    assert job["status"] == "succeeded", job["error"]
    assert op.answer
    for output, answer in op.answer.items():
        values = client.array(job["outputs"][output]["ref"]).numpy()
        if values.dtype.kind in "fc":
            np.testing.assert_allclose(values, answer, rtol=1e-12, atol=1e-14)
        else:
            assert values.tolist() == answer


def check_all(name, dtype, run, every=1):
    all_cases = list(CASES[name](name, dtype, np.random.default_rng(7)))
    assert all_cases
    for index, case in list(enumerate(all_cases))[:: every if len(all_cases) > 30 else 1]:
        try:
            check(case, run(case.fields), dtype)
        except Exception as error:
            error.add_note(f"case {index}: { {k: describe(v) for k, v in case.fields.items()} }")
            raise


def check(case, outputs, dtype):
    if callable(case.expected):
        return case.expected(outputs)
    is_single = not isinstance(case.expected, dict)
    for name, expected in ({"result": case.expected} if is_single else case.expected).items():
        actual = outputs[name]
        if is_single and (case.dtype or dtype) != "bigint":
            assert actual.dtype == (case.dtype or dtype)
        assert actual.shape == np.shape(expected), name
        if actual.dtype.kind not in "fc":
            is_equal = actual.tolist() == np.asarray(expected, object).tolist()
            assert is_equal, name  # apart, so that pytest does not print a million digits
            continue
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(actual[~finite], np.asarray(expected, actual.dtype)[~finite])
        scale = case.scale or norm(wide(expected)[finite])
        error = norm(wide(actual)[finite] - wide(expected)[finite])
        assert error <= case.epsilons * float(np.finfo(actual.dtype).eps) * scale, name
    return None


def norm(values):
    return np.sqrt(np.sum(np.abs(values) ** 2))


def describe(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}{'F' if np.isfortran(value) else ''}"
    is_long = isinstance(value, int) and value.bit_length() > 64
    return (
        f"{value.bit_length()} bits"
        if is_long
        else "list"
        if isinstance(value, list) and len(value) > 4
        else value
    )
