"""No number changes on its way through the JSON parser."""

import pytest

from teleflop.errors import InvalidRequest
from teleflop.formats.inline import from_nested
from teleflop.formats.json_text import parse_json
from teleflop.settings import Limits


@pytest.mark.parametrize("digits", [19, 199, 200, 4000, 4001, 4301, 20_000])
def test_an_integer_of_any_length_is_exact(digits):
    nines = b"9" * digits
    values = from_nested(parse_json(b"[%b, -%b]" % (nines, nines))).values
    assert values.tolist() == [10**digits - 1, 1 - 10**digits]


def test_only_the_number_minus_zero_is_respelled():
    parsed = parse_json(rb'[-0, -0.5, 1e-0, -0e1, 1e308, "-0", "\"-0", "\\", -0, "1e999"]')
    assert repr(parsed) == repr([-0.0, -0.5, 1.0, -0.0, 1e308, "-0", '"-0', "\\", -0.0, "1e999"])


@pytest.mark.parametrize("number", ["1e999", "-1.8E+308", "9" * 400 + ".0", "9" * 250 + "e99"])
def test_a_float_that_overflows_is_refused(number):
    with pytest.raises(InvalidRequest, match="too large for float64"):
        parse_json(f"[{number}]".encode())


@pytest.mark.parametrize("text", [b"", b"[1,]", b"[-0, 1", b'"\xff"', b"1\0\0"])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(InvalidRequest, match="not valid JSON"):
        parse_json(text)


@pytest.mark.parametrize("depth", [200, 201, 202, 500])
def test_json_is_read_exactly_as_deep_as_the_setting_allows(depth):
    limit = Limits(max_json_depth=depth).max_json_depth
    value = parse_json(b"[" * depth + b"-0, NaN, 9007199254740993" + b"]" * depth, limit)
    assert repr(value) == "[" * depth + "-0.0, nan, 9007199254740993" + "]" * depth
    with pytest.raises(InvalidRequest, match=f"limit is {depth} levels"):
        parse_json(b"[" * (depth + 1) + b"]" * (depth + 1), limit)
    with pytest.raises(InvalidRequest, match="not valid JSON"):
        parse_json(b"[" * depth, limit)
