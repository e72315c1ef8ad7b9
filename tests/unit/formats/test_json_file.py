"""A JSON file gives its numbers exactly."""

import json

import numpy as np
import pytest

from support.files import assert_same, read, refusal

ROWS = 30_000  # several blocks


@pytest.mark.parametrize("gap", ['"NA"', "null"])
def test_a_missing_value_needs_the_option_that_the_refusal_names(gap):
    text = f"[1.5, {gap}, 3]"
    assert "missing=nan" in refusal(text).detail
    assert_same(read(text, "missing=nan")[0], [1.5, np.nan, 3])
    assert_same(read(f'{{"data": {text}, "text": null}}', "missing=zero")[0], [1.5, 0, 3])
    assert_same(read(f"[{gap}]", "missing=nan")[0], [np.nan])


@pytest.mark.parametrize(
    ("first", "last", "dtype"),
    [(1, 2, int), (1, 0.5, float), (True, False, bool), (True, 2, int), ("1j", 2, complex)],
)
@pytest.mark.parametrize("indent", [None, 1])
def test_every_row_of_a_long_list_counts_for_its_dtype(first, last, dtype, indent):
    rows = [[[first], [first]]] * ROWS + [[[last], [last]]]
    assert_same(read(json.dumps(rows, indent=indent))[0], np.array(rows, object).astype(dtype))


@pytest.mark.parametrize(
    ("last", "words"),
    [("[1]]", f"[{ROWS}] has 1"), ('[1,"x"]]', f"[{ROWS}][1] is 'x'"), ("[1,2]", "not valid JSON")],
)
def test_an_error_late_in_a_long_list_names_its_place(last, words):
    assert words in refusal("[" + "[1,2]," * ROWS + last).detail
