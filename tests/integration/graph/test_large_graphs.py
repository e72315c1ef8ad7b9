"""Fused kernels over more elements than a 32-bit index can count."""

import numpy as np
import pytest

from support.interpreter import calc, loop, step
from support.local import run_steps
from teleflop.graph import Pipeline

ROWS, COLUMNS = 2**16 + 3, 2**15 + 1


def test_a_kernel_reaches_past_two_to_the_31(backend, device, long):
    if device != "cuda" and not long:
        pytest.skip("needs 7 GB: run with --long, or --device cuda")
    rng, size = np.random.default_rng(1), ROWS * COLUMNS
    rows, columns = (
        rng.integers(100, size=shape, dtype=np.uint8) for shape in [(ROWS, 1), COLUMNS]
    )
    rows[-1], columns[-9] = 120, 120
    body = [
        step("tail", "slice", x="x", start=-1),
        step("head", "slice", x="x", stop=-1),
        step("rolled", "concatenate", arrays=["tail", "head"]),
        calc("new", "x + 1", x="rolled"),
    ]
    steps = [
        calc("table", "r + c", r="arr_rows", c="arr_columns"),
        step("row_sums", "sum", x="table", axes=[1]),
        step("flat", "reshape", x="table", shape=[size]),
        loop("l", body, times=2, state={"x": "flat"}, next={"x": "new"}),
        step("end", "slice", x="l.x", stop=-1001, step=-1),
        calc("halves", "x // 2", x="end"),
        calc("lowered", "x - 2", x="l.x"),
        step("total", "sum", x="lowered"),
        step("place", "argmax", x="lowered"),
    ]
    stored, outputs = {"arr_rows": rows, "arr_columns": columns}, ["row_sums", "halves", "total"]
    parsed = Pipeline.parse({"steps": steps}, 99).steps
    made = run_steps(backend, parsed, stored, [*outputs, "place"])

    row_sums = COLUMNS * rows[:, 0].astype(np.uint64) + columns.sum()
    assert np.array_equal(made["row_sums"], row_sums)
    assert np.array_equal(made["halves"], (120 + columns[::-1][2:1002] + 2) // 2)
    assert made["total"] == row_sums.sum()
    assert made["place"] == size - 9 + 2 > 2**31
