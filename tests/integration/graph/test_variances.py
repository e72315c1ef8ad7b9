"""A variance that has taken in its chain is as accurate as one that runs by itself."""

import numpy as np
import pytest

from support.interpreter import calc, step
from support.local import run_steps
from teleflop.graph import Pipeline


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", ["var", "std"])
@pytest.mark.parametrize(
    ("dtype", "centre", "scale"),
    [("float32", 1e4, 1), ("float32", 0, 1e37), ("float32", 0.1, 0), ("int32", 2e9, 9)],
)
@pytest.mark.parametrize(("axes", "ddof"), [((0, 1, 2), 0), ((0, 2), 1), ((2,), 2), ((2,), 3)])
def test_a_fused_variance_is_rounded_from_the_true_one(
    backend, op, dtype, centre, scale, axes, ddof
):
    x = np.random.default_rng(4).normal(centre, scale, (200, 150, 3)).astype(dtype)
    fields = {"axes": list(axes), "ddof": ddof, "keepdims": ddof == 1}
    steps = [calc("y", "-x", x="arr_x"), step("spread", op, x="y", **fields)]
    actual = run_steps(backend, Pipeline.parse({"steps": steps}, 9).steps, {"arr_x": x})["result"]
    expected = getattr(np, op)(x.astype(np.longdouble), axes, ddof=ddof, keepdims=ddof == 1)
    expected = np.asarray(expected, float if dtype == "int32" else dtype)
    np.testing.assert_allclose(actual, expected, 8 * np.finfo(expected.dtype).eps, strict=True)
