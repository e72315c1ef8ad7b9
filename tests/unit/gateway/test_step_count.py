"""Steps are counted in the text as the parser would count them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teleflop.errors import TooLarge
from teleflop.gateway.step_count import check_step_count

DECOYS = [
    {"elementwise": {"expr": "steps", "args": {"steps": {"ref": "a"}, "repeat": {"ref": "b"}}}},
    {"elementwise": {"expr": '\\"steps": [{}, {"}\\'}},
    {"concatenate": {"arrays": [{"data": [1]}, {"text": ["{", "}"]}]}, "repeat": None},
]


def loop(steps):
    return {"repeat": {"state": {"steps": {"ref": "a"}}, "steps": steps, "next": {"steps": "b"}}}


def count(steps):
    return len(steps) + sum(count(step["repeat"]["steps"]) for step in steps if step.get("repeat"))


@given(
    st.lists(
        st.recursive(st.sampled_from(DECOYS), lambda s: st.lists(s).map(loop), max_leaves=8),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([None, 2]),
    st.sampled_from(["steps", "st\\u0065ps"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32-be"]),
)
def test_the_limit_is_met_exactly_however_the_text_is_written(steps, indent, name, encoding):
    text = json.dumps({"outputs": ["steps"], "steps": steps}, indent=indent)
    body = text.replace('"steps":', f'"{name}" :').encode(encoding)
    check_step_count(body, count(steps))
    with pytest.raises(TooLarge, match="TELEFLOP_MAX_STEPS"):
        check_step_count(body, count(steps) - 1)


@pytest.mark.parametrize(
    "start", [b"}", b'{"', b'{"\\', b'{"\\x":', b'{"\xff":', b"{\0", b'{"steps":[]}', b"{{{"]
)
def test_a_damaged_text_is_left_to_the_parser(start):
    check_step_count(start + b"{}" * 9, 1)
