"""Seeded random requests: what the planner accepts runs as planned, and the rest is refused."""

import contextlib
import enum
import json
import random
from collections import Counter
from typing import get_args

import numpy as np
import pytest

from support.local import run_steps
from teleflop import TeleflopError
from teleflop.arrays import DType, Layout
from teleflop.graph import Pipeline, make_plan
from teleflop.ops import CATALOGUE
from teleflop.settings import Limits

LIMITS = Limits(max_array_bytes=2**16)
SHAPES = [(), (1,), (2,), (3,), (4,), (0,), (2, 2), (3, 3), (2, 3), (3, 2), (0, 2), (2, 2, 2)]
WORDS = ["NaN", "1e5", "0x1", "arr_x", "none", "float32", "complex64", "bigint", "1+2j", "AAAA", ""]
KEYS = ["ref", "dtype", "shape", "data", "text", "base64"]
NUMBERS = [2**31, 2**53 + 1, 2**63, -(2**63), 2**64, 10**30, 0.5, -0.0, 5e-324, 1e308, 65520.0]
NUMBERS += [float("nan"), float("inf"), float("-inf")]

# These depend on values, which no plan knows.
AT_RUN_TIME = {"singular_matrix", "not_positive_definite", "not_finite", "division_by_zero"}
AT_RUN_TIME |= {
    "not_hermitian",
    "overflow",
    "inexact_cast",
    "invalid_request",
    "unsupported",
    "not_invertible",
}


def stored_arrays():
    rng, arrays = np.random.default_rng(1), {}
    for dtype in sorted(set(DType) - {DType.BIGINT}):
        for number, shape in enumerate(SHAPES):
            values = rng.integers(1, 4, shape) + (3 * np.eye(*shape) if len(shape) == 2 else 0)
            arrays[f"arr_{dtype}_{number}"] = np.array(values, dtype.numpy, order="CF"[number % 2])
    return arrays


STORED = stored_arrays()
SPECS = {ref: Layout.of(array).spec for ref, array in STORED.items()}


def plan_of(steps, outputs=None):
    pipeline = Pipeline.parse({"steps": steps, "outputs": outputs}, LIMITS.max_steps)
    specs = {ref: SPECS[ref] for ref in pipeline.stored_refs()}
    return make_plan(pipeline, specs, LIMITS).plan


def assert_clean(refusal):
    assert 400 <= refusal.status < 500, refusal
    assert 0 < len(refusal.detail) < 1000
    json.dumps(refusal.to_problem())


def choices(annotation):
    """Values that an option of this type might take."""
    if isinstance(annotation, enum.EnumType):
        return [each.value for each in annotation if each.value != "mt19937"]  # slow to start
    if "list" in repr(annotation):
        return [[], [0], [1], [-1], [0, 1], [1, 0], [2, 2], [3], [4], [2, 0, 1]]
    known = {bool: [False, True], int: [-2, -1, 0, 1, 2, 3], type(None): [None]}
    with contextlib.suppress(KeyError, TypeError):
        return known[annotation]
    return [value for each in get_args(annotation) for value in choices(each)]


def random_operand(dice, example, refs):
    """Most have the shape of the example's operand, or few steps would be accepted."""
    shape = tuple(example.get("shape", ())) if isinstance(example, dict) else np.shape(example)
    luck = dice.random()
    if luck < 0.45 and refs:
        return dice.choice(refs)
    if luck < 0.7:
        alike = [ref for ref, spec in SPECS.items() if spec.shape == shape]
        return dice.choice(alike if alike and luck < 0.6 else list(SPECS))
    return example if luck < 0.95 else dice.choice([0, 2, -1.5, "1+2j", [1, 2], 2**70])


def random_step(dice, name, refs, depth):
    if depth < 2 and dice.random() < 0.04:
        return random_loop(dice, name, refs, depth)
    op = CATALOGUE[dice.choice(sorted(CATALOGUE))]
    fields = dict(op.example)
    for field, info in op.model_fields.items():
        given = fields.get(field)
        if field not in op.operand_fields():
            if dice.random() < 0.3 and (values := choices(info.annotation)):
                fields[field] = dice.choice(values)
        elif op.is_group(field) and isinstance(given, dict):
            fields[field] = {key: random_operand(dice, each, refs) for key, each in given.items()}
        elif op.is_group(field):
            fields[field] = [random_operand(dice, each, refs) for each in given]
        elif given is not None or dice.random() < 0.15:
            fields[field] = random_operand(dice, given or 1, refs)
    return {"id": name, op.name: fields}


def random_loop(dice, name, refs, depth):
    state = f"{name}_state"
    inside = [*refs, state, state, "index"]
    expr = dice.choice(["x + y", "x * 2", "-x", "x / 2"])
    args = {"x": state} | ({"y": dice.choice(inside)} if "y" in expr else {})
    steps = [
        random_step(dice, f"{name}_a", inside, depth + 1),
        {"id": f"{name}_b", "elementwise": {"expr": expr, "args": args}},
    ]
    loop = {
        "steps": steps,
        "times": dice.randrange(4),
        "state": {state: random_operand(dice, 1.0, refs)},
        "next": {state: dice.choice([f"{name}_a", f"{name}_b", f"{name}_b"])},
        "collect": [step["id"] for step in steps if dice.random() < 0.5],
    }
    return {"id": name, "repeat": loop}


def run(backend, steps, outputs):
    """`run_steps` checks each output against its plan, and that no input has changed."""
    pipeline = Pipeline.parse({"steps": steps}, LIMITS.max_steps)
    stored = {ref: STORED[ref] for ref in pipeline.stored_refs()}
    return run_steps(backend, pipeline.steps, stored, outputs)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_random_pipeline_runs_as_planned_or_is_refused_by_step(backend, device, long):
    """Each pipeline grows by the steps that are accepted, and runs again after every one."""
    tally, ops = Counter(), set()
    for seed in range(1500 if long else 150 if device == "cpu" else 30):
        dice, steps, refs = random.Random(seed), [], []
        for number in range(12):
            name = f"s{number}"
            longer = [*steps, random_step(dice, name, refs[-4:], 0)]
            try:
                try:
                    plan = plan_of(longer)
                except TeleflopError as refusal:
                    assert_clean(refusal)
                    assert refusal.step.partition("/")[0] == name
                    tally["refused"] += 1
                    continue
                if plan.peak_bytes is None:  # A big integer may grow, to a size that is not known.
                    continue
                made = [f"{name}.{output}" for output in plan.outputs]
                try:
                    run(backend, longer, [*made, *dice.sample(refs, len(refs) // 2)])
                except TeleflopError as failure:
                    assert failure.code in AT_RUN_TIME
                    continue
            except Exception as error:
                error.add_note(f"seed {seed}: {json.dumps(longer)}")
                raise
            steps, refs = longer, refs + made
            tally["ran"] += 1
            ops |= longer[-1].keys() - {"id"}
    assert min(tally["ran"], tally["refused"]) > tally.total() / 5, tally
    assert len(ops) > len(CATALOGUE) / 2


def random_json(dice, depth=0):
    luck = dice.random() + depth / 6
    if luck < 0.3:
        return {key: random_json(dice, depth + 1) for key in dice.sample(KEYS, dice.randrange(4))}
    if luck < 0.6:
        return [random_json(dice, depth + 1) for _ in range(dice.randrange(4))]
    return dice.choice(
        dice.choice([range(-2, 5), range(-2, 5), [None, True, False], NUMBERS, WORDS])
    )


@pytest.mark.parametrize("name", CATALOGUE)
def test_any_json_is_planned_or_refused_with_a_4xx(name, long):
    op, dice, limits = CATALOGUE[name], random.Random(name), Limits(max_array_bytes=2**30)
    for _ in range(1000 if long else 100):
        fields = dice.choices(list(op.model_fields), k=dice.choice([1, 1, 2]))
        changes = {field: random_json(dice) for field in fields}
        try:
            assert make_plan(Pipeline.of(op.parse(op.example | changes)), {}, limits).plan.json
        except TeleflopError as refusal:
            assert_clean(refusal)
        except Exception as error:
            error.add_note(repr(changes))
            raise
