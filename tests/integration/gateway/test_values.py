"""Values cross the wire exactly, in every form that the API offers."""

import base64
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support import npy
from teleflop.arrays import DType
from teleflop.errors import InvalidRequest
from teleflop.formats.array_object import read_values, write_values
from teleflop.formats.json_text import parse_json

NUMERIC = [dtype.value for dtype in DType if dtype is not DType.BIGINT]
SPECIAL = ["NaN", "Infinity", "-Infinity", "-0.0", "5e-324", "1.0000000000000002"]


def test_the_readme_gemm_answers_with_its_values(api):
    job = api.submit("gemm", {"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}, "wait=30")
    result = job["outputs"]["result"]
    assert (result["dtype"], result["shape"]) == ("float64", [2, 2])
    assert result["data"] == [19, 22, 43, 50]
    assert result["expires_at"] == job["expires_at"] > job["finished_at"] >= job["started_at"]
    assert (job["attempts"], job["progress"], job["error"], job["warnings"]) == (1, 1, None, [])
    assert job["timings"].keys() == {"queued_ms", "load_ms", "compute_ms", "store_ms"}
    assert job["device_name"]


def test_special_values_survive_storage(api):
    array = api.upload({"dtype": "float64", "shape": [6], "text": SPECIAL})
    assert api.download(array, "format=raw") == np.array(list(map(float, SPECIAL))).tobytes()
    assert json.loads(api.download(array, "format=json"))["text"] == SPECIAL


def test_special_values_survive_a_job(api):
    """A transform of one point is the identity."""
    x = {"dtype": "complex128", "shape": [3, 1], "text": SPECIAL}
    result = api.result("fft", {"x": x})
    assert result["text"] == SPECIAL
    assert api.result("fft", {"x": result})["text"] == SPECIAL


def test_bare_json_keeps_nan_and_the_sign_of_zero(api):
    reply = api.request("POST", "/v1/ops/fft?wait=30", '{"x": [[NaN], [-0], [-Infinity]]}')
    assert reply.json()["outputs"]["result"]["text"][::2] == ["NaN", "-0.0", "-Infinity"]


def test_subnormals_survive_casts_and_products(client):
    tiny = np.array([[1e-40]], np.float32)
    assert client.gemm(a=tiny, b=[[2]]) == 2 * tiny != 0
    assert client.gemm(a=client.upload(tiny), b=np.ones((1, 1))) == tiny.astype(np.float64)
    assert client.gemm(a=[[5e-324]], b=[[1]]) == 5e-324
    assert client.ifft(x=client.upload(np.repeat(tiny[0], 2)))[0] == tiny


def test_base64_is_given_on_request_and_a_float32_is_its_exact_double(api):
    fields = {"a": {"dtype": "float32", "shape": [1, 1], "data": [0.1]}, "b": [[1]]}
    assert api.result("gemm", fields)["data"] == [float(np.float32(0.1))]
    encoded = api.result("gemm", fields, "values=base64")["base64"]
    assert base64.b64decode(encoded) == np.float32(0.1).tobytes()


def test_outputs_carry_their_values_up_to_64_kib(api):
    assert len(api.result("random", {"shape": [8192]})["data"]) == 8192
    assert api.result("random", {"shape": [8193]}).keys() == {
        "layout",
        "ref",
        "dtype",
        "shape",
        "durable",
        "expires_at",
    }


def test_long_integer_literals_are_read_exactly(api):
    body = '{"a": -%s, "b": 9007199254740993}' % ("9" * 5000)
    result = api.request("POST", "/v1/ops/bigint_mul?wait=60", body).json()["outputs"]["result"]
    assert result["text"] == ["-9007199254740992" + "9" * 4984 + "0992800745259007"]
    assert result["bits"] == ((10**5000 - 1) * (2**53 + 1)).bit_length()


def test_an_integer_beside_a_float_is_not_rounded(api):
    result = api.result("bigint_mul", {"a": [2.0, 2**60 + 1], "b": "0x10"})
    assert result["text"] == ["32", str(2**64 + 16)]


@pytest.mark.parametrize(
    ("a", "b", "alpha", "expected"),
    [
        ("float32", None, 2.5, "float32"),
        ("float16", None, 2, "float16"),
        ("float32", "float64", 1, "float64"),
        ("float16", "float32", 1, "float32"),
        ("int8", "float32", 1, "float64"),
        ("bool", "uint64", 1, "float64"),
        ("complex64", "float64", 1, "complex128"),
        ("float32", None, np.float64(2), "float32"),
        ("float32", None, 1j, "complex64"),
        ("float16", None, np.complex128(1j), "complex64"),
        (None, None, np.float32(2), "float64"),
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_dtypes_promote_as_the_contract_says(client, a, b, alpha, expected, stored):
    def operand(value):
        return client.upload(value) if stored and hasattr(value, "dtype") else value

    a, b = (operand(np.ones((2, 2), dtype)) if dtype else [[1, 1], [1, 1]] for dtype in (a, b))
    result = client.gemm(a=a, b=b, alpha=operand(alpha))
    assert result.dtype == expected
    assert (result == 2 * alpha).all()


def test_an_object_without_a_shape_is_a_scalar_or_a_vector_as_needed(api):
    fields = {"a": [[1]], "b": [[3]], "alpha": {"data": [2]}, "c": None}
    assert api.result("gemm", fields)["data"] == [6]
    assert api.result("rfft", {"x": {"data": [5]}})["shape"] == [1]


def test_large_inline_operands_work_and_leave_no_file(api, service):
    a, before = np.random.default_rng(1).standard_normal((500, 400)), service.files()
    result = api.result("gemm", {"a": a.tolist(), "b": [[1]] * 400})
    np.testing.assert_allclose(result["data"], a.sum(axis=1), atol=1e-12)
    api.request("DELETE", f"/v1/arrays/{api.upload(npy(a[:1]))['ref']}")  # which also collects
    assert service.files() <= before


@given(st.sampled_from(NUMERIC).flatmap(lambda d: arrays.arrays(d, (2, 3))), st.booleans())
def test_any_array_object_reads_back_as_it_was_written(array, binary):
    fields = {"dtype": array.dtype.name, "shape": [2, 3], **write_values(array, binary=binary)}
    text = json.dumps(fields, allow_nan=False, default=np.ndarray.tolist)
    values = read_values(parse_json(text.encode())).values
    assert values.dtype == array.dtype
    assert repr(values.tolist()) == repr(array.tolist())


@given(st.lists(st.integers() | st.floats() | st.integers(-(2**70), 2**70)))
def test_json_numbers_parse_as_python_reads_them(numbers):
    parsed = parse_json(json.dumps(numbers).encode())
    assert list(map(repr, parsed)) == list(map(repr, numbers))
    assert all(math.isfinite(x) or isinstance(x, float) for x in parsed)


@pytest.mark.parametrize("padding", ["", "x" * 3000, '\\"' * 1500, ["x"] * 1000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_strings_neither_hide_numbers_nor_count_as_depth(padding, encoding):
    nested = "[" * 150 + '"]]]"' + "]" * 150
    start = f'[{json.dumps(padding)}, "{"[" * 400}", '
    text = f"{start}-0, {2**64 + 1}, {nested}]"
    assert list(map(repr, parse_json(text.encode(encoding), 151)[2:4])) == ["-0.0", str(2**64 + 1)]
    with pytest.raises(InvalidRequest, match=r"150 levels \(TELEFLOP_MAX_JSON_DEPTH"):
        parse_json(text.encode(encoding), 150)


def test_base64_may_be_broken_into_lines_and_a_clients_own_field_is_ignored():
    values = np.arange(20.0)
    text = base64.encodebytes(values.tobytes()).decode().replace("\n", "\r\n")
    array = {"dtype": "float64", "base64": text, "expiresAt": "2030-01-01T00:00:00Z"}
    assert read_values(array).values.tolist() == values.tolist()
