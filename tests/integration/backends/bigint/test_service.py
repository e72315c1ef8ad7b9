"""Big integers as people bring them, over HTTP: digits in, digits out, and refusals."""

import random
import textwrap

import numpy as np
import pytest
from gmpy2 import mpz

from support import npy, problem, until
from teleflop.arrays import PART_BYTES, DType, Spec
from teleflop.client._encoding import ToUpload, as_operand, with_packed_batches
from teleflop.errors import TooLarge
from teleflop.graph import Pipeline, make_plan
from teleflop.ops import CATALOGUE

P = 2**64 - 2**32 + 1
LONG = (mpz(3) ** 20_000).digits()


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (f"+{LONG}", LONG),
        (f" -000{LONG}\r\n", f"-{LONG}"),
        (LONG + "\n" * 40, LONG),
        ("\\\n".join(textwrap.wrap(f"-{LONG}", 69)) + "\n", f"-{LONG}"),
        ("_".join(textwrap.wrap(LONG, 3)), LONG),
        ("-0\n", "0"),
        ("000", "0"),
    ],
    ids=["plus", "zeros", "newlines", "bc", "underscores", "minus zero", "zero"],
)
def test_text_as_people_paste_it_is_multiplied(api, text, number):
    stored = api.upload(text, "dtype=bigint")
    product = api.result("bigint_mul", {"a": stored["ref"], "b": -7})
    assert product["shape"] == []
    assert api.download(product).decode() == f"{-7 * mpz(number)}\n"


@pytest.mark.parametrize("text", ["12.5", f"{LONG}.5", f"{LONG} 1", "1e5", "--1", "-"], ids=len)
def test_text_that_is_no_integer_is_refused(api, text):
    refusal = problem(api.request("POST", "/v1/arrays?dtype=bigint", text))
    assert refusal["code"] == "unreadable_file"


def test_long_json_literal_is_read_exactly(api):
    reply = api.request("POST", "/v1/ops/bigint_sub?wait=60", f'{{"a": -{LONG}, "b": 1}}')
    assert reply.json()["outputs"]["result"]["text"] == [str(-mpz(LONG) - 1)]


# The count of digits is stored after them, and may end a part, straddle two, or be one by itself.
@pytest.mark.parametrize("digits", [200_000, PART_BYTES - 8, PART_BYTES - 3, PART_BYTES])
@pytest.mark.parametrize("sign", [b"", b"-"])
def test_long_decimal_comes_back_as_it_was_sent(api, digits, sign):
    text = sign + np.random.default_rng(1).integers(49, 58, digits, np.uint8).tobytes() + b"\n"
    stored = api.upload(text)
    assert np.array_equal(*(np.frombuffer(t, np.uint8) for t in (api.download(stored), text)))
    path = f"/v1/arrays/{stored['ref']}"
    assert api.request("GET", f"{path}/data", headers={"Range": "bytes=-20"}).data == text[-20:]
    api.request("DELETE", path)


def test_division_by_zero_fails_the_job(api):
    job = api.submit("bigint_divmod", {"a": LONG, "b": [3, 0]}, "wait=60")
    assert job["status"] == "failed"
    assert (job["error"]["code"], job["error"]["field"]) == ("division_by_zero", "b")


@pytest.mark.parametrize(
    ("modulus", "code", "field"), [(0, "division_by_zero", "modulus"), (9, "not_invertible", "a")]
)
def test_a_power_that_python_refuses_fails_the_job(api, modulus, code, field):
    job = api.submit("bigint_powmod", {"a": 6, "exponent": -1, "modulus": [7, modulus]}, "wait=60")
    assert (job["error"]["code"], job["error"]["field"]) == (code, field)


def test_a_long_power_reports_progress_and_is_cancelled_without_losing_its_worker(client):
    workers = {worker["name"] for worker in client.workers()}
    job = client.submit("bigint_powmod", a=3, exponent=(1 << 2**26) - 1, modulus=7**1000)
    until(lambda: job.refresh().progress)
    job.cancel()
    assert client.bigint_gcd(a=12, b=-18) == 6
    assert job.refresh().status == "cancelled"
    assert {worker["name"] for worker in client.workers()} == workers


def test_a_long_list_of_short_numbers_travels_as_words(client):
    a, moduli = range(-600, 600), [mpz(2) ** 200 + k for k in range(1200)]
    assert isinstance(as_operand(with_packed_batches("bigint_gcd", {"a": a})["a"]), ToUpload)
    expected = [i * i % m for i, m in zip(a, moduli, strict=True)]
    assert client.bigint_mulmod(a=a, b=a, modulus=moduli) == expected
    job = client.submit("bigint_mulmod", a=a, b=a, modulus=moduli).wait()
    assert job.outputs["result"].numpy().tolist() == expected


def test_large_operands_of_calls_do_not_share_their_staging_memory(client):
    draw = random.Random(1).getrandbits
    for _ in range(2):
        a, b = ([draw(8000) - 2**7999 for _ in range(4000)] for _ in range(2))
        is_right = client.bigint_sub(a=a, b=b) == [i - j for i, j in zip(a, b, strict=True)]
        assert is_right


@pytest.mark.parametrize("value", [np.uint64(P), np.int64(-(2**40)), np.int8(-1)])
def test_value_outside_the_field_fails_its_own_job_only(api, value):
    job = api.submit("ntt", {"x": api.upload(npy(np.full(4, value)))["ref"]}, "wait=60")
    assert (job["error"]["code"], job["error"]["field"]) == ("invalid_request", "x")
    assert api.result("ntt", {"x": [1, 1]})["data"] == [2, 0]


@pytest.mark.parametrize(
    ("op", "fields", "code", "field"),
    [
        ("bigint_shift", {"a": 1, "bits": 2**33 + 1}, "too_large", "bits"),
        ("bigint_shift", {"a": 1, "bits": 1.5}, "invalid_request", "bits"),
        ("bigint_add", {"a": [[1]], "b": 1}, "shape_mismatch", "a"),
        ("poly_mul", {"a": [1], "b": []}, "shape_mismatch", "b"),
        ("poly_mul", {"a": [0.5], "b": [1]}, "invalid_request", "a"),
        ("ntt", {"x": [1, 2, 3]}, "shape_mismatch", "x"),
        ("ntt", {"x": [-1, 2]}, "invalid_request", "x"),
        ("intt", {"x": {"dtype": "float64", "data": [1, 2]}}, "unsupported_dtype", "x"),
    ],
)
def test_what_cannot_work_is_refused_at_submission(api, op, fields, code, field):
    refusal = problem(api.request("POST", f"/v1/ops/{op}", fields))
    assert (refusal["code"], refusal["field"]) == (code, field)


def test_operand_past_the_limit_is_refused():
    steps = Pipeline.of(CATALOGUE["bigint_mul"].parse({"a": 3, "b": "arr_long"}))
    make_plan(steps, {"arr_long": Spec(DType.BIGINT, (), 2**33)})
    with pytest.raises(TooLarge, match=r"b has 8589934593 bits, and the limit is 2\^33"):
        make_plan(steps, {"arr_long": Spec(DType.BIGINT, (), 2**33 + 1)})
