"""No job sees memory left by another: every bit of an output is the same whatever lay there."""

import numpy as np
import pytest

from cases import CASES
from support.local import bits, run_locally
from teleflop.ops import CATALOGUE

_MOST_CASES = {"cpu": 12, "cuda": 40}


@pytest.mark.parametrize("name", CATALOGUE)
def test_no_output_depends_on_what_was_in_memory(backend, device, name):
    rng = np.random.default_rng(7)
    dtypes = list(CATALOGUE[name].dtypes)[: 1 if device == "cpu" else None]
    cases = [(dtype, case) for dtype in dtypes for case in CASES[name](name, dtype, rng)]
    for index in rng.permutation(len(cases))[: _MOST_CASES[device]]:
        dtype, case = cases[index]
        one = run_locally(backend, name, case.fields, poison=0xFF)
        seed = {"seed": int(one["seed"])} if "seed" in one else {}
        other = run_locally(backend, name, case.fields | seed, poison=0x3C)
        differing = [output for output in one if bits(one[output]) != bits(other[output])]
        assert not differing, (dtype, {k: np.shape(v) for k, v in case.fields.items()})
