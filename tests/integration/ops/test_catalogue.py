"""Every op, in every dtype, against its cases, in this process.

A case also goes over HTTP if it shows something that none before it did. With --long, all do.
"""

import random
from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import issparse

from cases import CASES, wide
from support.local import fetched, run_locally
from teleflop.ops import CATALOGUE
from teleflop_worker.ops import IMPLEMENTATIONS

OPS_AND_DTYPES = [(name, dtype.value) for name, op in CATALOGUE.items() for dtype in op.dtypes]
SENT = defaultdict(set)


def test_every_op_has_an_implementation_and_cases():
    assert IMPLEMENTATIONS.keys() == CATALOGUE.keys() == CASES.keys()


@pytest.mark.parametrize(("name", "dtype"), OPS_AND_DTYPES)
def test_op_is_right_and_as_planned_and_leaves_its_inputs_alone(
    backend, client, device, long, name, dtype
):
    def over_http(fields):
        job = client.submit(name, **fields).wait()
        assert job.device == device
        return {name: fetched(output) for name, output in job.outputs.items()}

    cases = list(enumerate(CASES[name](name, dtype, np.random.default_rng(7))))
    assert cases
    is_brief = device == "cpu" and not long
    if is_brief:
        cases = share_of(cases, dtype)
    random.Random(dtype).shuffle(cases)
    sent = SENT[name] if is_brief else set()
    for index, case in cases:
        try:
            check(case, run_locally(backend, name, case.fields), dtype)
            if long or not traits(case, dtype) <= sent:
                sent |= traits(case, dtype)
                check(case, over_http(case.fields), dtype)
        except Exception as error:
            error.add_note(f"case {index}: { {k: describe(v) for k, v in case.fields.items()} }")
            raise


@pytest.mark.parametrize("name", CATALOGUE)
def test_example_gives_its_answer(api, client, name):
    op = CATALOGUE[name]
    job = api.submit(name, op.example, "wait=60")
    assert job["status"] == "succeeded", job["error"]
    assert op.answer
    for output, answer in op.answer.items():
        values = fetched(client.array(job["outputs"][output]["ref"]))
        values = values.toarray() if issparse(values) else values
        if values.dtype.kind in "fc":
            np.testing.assert_allclose(values, answer, rtol=1e-12, atol=1e-14)
        else:
            assert values.tolist() == answer


def share_of(cases, dtype):
    """Single and double precision divide a large grid of options between them."""
    half = {"float32": 0, "float64": 1, "complex64": 1, "complex128": 0}.get(dtype)
    if half is None or len(cases) < 200:
        return cases
    dice = random.Random(0)
    return [case for case in cases if dice.getrandbits(1) == half]


def traits(case, dtype):
    """What may change how a case travels: its dtype, its options, and the kind of each operand."""

    def kind(value):
        if isinstance(value, np.ndarray):
            size = "empty" if not value.size else "inline" if value.nbytes <= 2**16 else "parts"
            return [value.dtype.kind, value.ndim, size, "F" if np.isfortran(value) else "C"]
        if isinstance(value, int) and not isinstance(value, bool):
            return [("integer", value < 0, value.bit_length().bit_length() // 7)]
        return [value if isinstance(value, str | bool) else type(value)]

    return {dtype, *((field, each) for field, value in case.fields.items() for each in kind(value))}


def check(case, outputs, dtype):
    if callable(case.expected):
        return case.expected(outputs)
    is_single = not isinstance(case.expected, dict)
    for name, expected in ({"result": case.expected} if is_single else case.expected).items():
        actual = outputs[name]
        assert issparse(actual) == issparse(expected), name
        if issparse(expected):
            assert actual.shape == expected.shape, name
            np.testing.assert_array_equal(actual.indptr, expected.indptr)
            np.testing.assert_array_equal(actual.indices, expected.indices)
            actual, expected = actual.data, expected.data
        if is_single and (case.dtype or dtype) != "bigint":
            assert actual.dtype == (case.dtype or dtype)
        assert actual.shape == np.shape(expected), name
        if actual.dtype.kind not in "fc":
            is_equal = actual.tolist() == np.asarray(expected, object).tolist()
            assert is_equal, name  # apart, so that pytest does not print a million digits
            continue
        finite = np.isfinite(expected)
        if not finite.all():  # This assertion takes longer than most cases.
            special = np.asarray(expected, actual.dtype)[~finite]
            np.testing.assert_array_equal(actual[~finite], special)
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
