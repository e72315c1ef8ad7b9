"""Turns a request's fields into a plan: on the spot where it is small, else in a helper."""

import asyncio
from collections.abc import Mapping
from functools import cache

from teleflop import ops
from teleflop.arrays import Spec
from teleflop.formats.json_text import parse_form_value, parse_json
from teleflop.gateway.offload import QUICK_BYTES
from teleflop.gateway.service import Service
from teleflop.plan import Pipeline, Plan, make_plan
from teleflop.settings import Limits
from teleflop.store.records import StoredArray
from teleflop.store.scripts import Scripts
from teleflop.store.site import Site

PIPELINE = "pipeline"

_QUICK_STEPS = 50

Form = tuple[dict[str, bytes], dict[str, str]]
"""A form's texts, and the refs of its files."""


async def plan_request(
    service: Service,
    owner: str,
    op: str,
    body: bytes,
    form: Form | None = None,
    *,
    fresh: bool = True,
) -> tuple[Plan, bytes]:
    """The plan and its packed constants. `op` is an op's name, or PIPELINE.

    Unless `fresh`, it may be a plan for arrays that have just gone.
    """
    nbytes = sum(map(len, form[0].values())) if form else len(body)
    if nbytes > QUICK_BYTES:
        return await service.offload.run(nbytes, _plan_in_helper, owner, op, body, form)
    pipeline = _parse(service.settings, op, body, form)
    specs = await service.arrays.specs(owner, pipeline.stored_refs(), fresh=fresh)
    if len(pipeline.steps) < _QUICK_STEPS:
        return _plan(service.settings, pipeline, specs)
    return await asyncio.to_thread(_plan, service.settings, pipeline, specs)


def _plan_in_helper(
    site: Site, owner: str, op: str, body: bytes, form: Form | None
) -> tuple[Plan, bytes]:
    pipeline = _parse(site.settings, op, body, form)
    replies = _scripts(site.settings.redis_url)("get_arrays", owner, *pipeline.stored_refs())
    specs = {array.ref: array.layout.spec for array in map(StoredArray.from_reply, replies)}
    return _plan(site.settings, pipeline, specs)


_scripts = cache(Scripts)


def _parse(limits: Limits, op: str, body: bytes, form: Form | None) -> Pipeline:
    depth = limits.max_json_depth
    if op == PIPELINE:
        return Pipeline.parse(parse_json(body, depth), limits.max_steps)
    kind = ops.find(op)
    if form is None:
        return Pipeline({"": kind.parse(parse_json(body, depth))})
    fields = {name: parse_form_value(name, text, depth) for name, text in form[0].items()}
    return Pipeline({"": kind.parse(kind.gathered(fields | form[1]))})


def _plan(limits: Limits, pipeline: Pipeline, specs: Mapping[str, Spec]) -> tuple[Plan, bytes]:
    return make_plan(pipeline.steps, specs, limits, pipeline.outputs)
