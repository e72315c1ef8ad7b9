"""Turns a request's fields into a plan: on the spot where it is small, else in a helper."""

import asyncio
import contextlib
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from teleflop import ops
from teleflop.arrays import Spec
from teleflop.db.client import RedisClient
from teleflop.errors import TeleflopError, about
from teleflop.formats.json_text import parse_form_value, parse_json
from teleflop.gateway.offload import QUICK_BYTES
from teleflop.gateway.queries import JobQuery, PlanQuery
from teleflop.gateway.replies import json_reply
from teleflop.gateway.service import Service
from teleflop.gateway.step_count import check_step_count, most_steps
from teleflop.graph import Pipeline, Plan, Planned, Repeat, make_plan
from teleflop.graph.cache import RequestText
from teleflop.graph.call import PIPELINE, Call
from teleflop.graph.pipeline import Steps
from teleflop.jobs import PackedPlan
from teleflop.queue.rq_format import job_data
from teleflop.settings import Limits
from teleflop.storage.arrays import find_arrays
from teleflop.storage.context import StorageContext

CALL = "call"

_QUICK_STEPS = 50
_STEP_BYTES = 4096  # To plan a step takes as long as to parse this much text.

Form = tuple[dict[str, bytes], dict[str, str]]
"""A form's texts, and the refs of its files."""


class PlanOptions(NamedTuple):
    """The query parameters that a plan depends on."""

    optimize: bool
    index_base: int
    matrices: bool

    @classmethod
    def of(cls, query: JobQuery | PlanQuery) -> "PlanOptions":
        return cls(query.optimize, query.index_base, query.matrices)

    def applied(self, pipeline: Pipeline) -> Pipeline:
        return replace(pipeline, index_base=self.index_base, matrices=self.matrices)


async def plan_job(
    service: Service,
    owner: str,
    op: str,
    body: bytes,
    form: Form | None,
    options: PlanOptions,
    *,
    cached: bool = False,
) -> tuple[PackedPlan, bytes]:
    """The plan and its constants. `op` is an op's name, PIPELINE or CALL.

    With `cached`, it is left to the queue to find that one of the plan's inputs is gone.
    """
    text = RequestText.of(body, owner, op, *options) if cached and form is None else None
    if text:
        arrays = service.arrays
        specs = arrays.cached_specs(owner, text.refs) or await arrays.specs(owner, text.refs)
        if known := service.plans.recall(text, specs):
            reads_all = len(known[0].inputs.split()) == len(text.refs)
            if reads_all or len(await arrays.specs(owner, text.refs)) == len(text.refs):
                return known
    if (work := _work(body, form)) > QUICK_BYTES:
        work += _STEP_BYTES * most_steps(body) if op in (PIPELINE, CALL) else 0
        asked = (owner, op, body, form, options)
        plan, constants, uses = await service.offload.run(work, _pack_in_helper, *asked)
    else:
        call = await _parse_here(service.settings, op, body, form)
        plan, constants = packed(call, await _plan_here(service, owner, call, options, cached))
        uses = call.pipeline.stored_uses()
    if text and text.uses == uses and len(specs) == len(text.refs):
        service.plans.remember(text, specs, plan, constants)
    return plan, constants


async def _plan_here(
    service: Service, owner: str, call: Call, options: PlanOptions, cached: bool
) -> Planned:
    refs = call.pipeline.stored_refs()
    if cached and (specs := service.arrays.cached_specs(owner, refs)):
        with contextlib.suppress(TeleflopError):  # The true cause may be that an array is gone.
            planned = await _plan(service, call, specs, options)
            if set(planned.refs).issuperset(refs):  # The queue looks only at those that it reads.
                return planned
    found = await service.arrays.find(owner, refs)
    return await _plan(service, call.bound(found.refs), found.specs, options)


async def describe_plan(service: Service, owner: str, body: bytes, options: PlanOptions) -> bytes:
    """A pipeline's plan as `schemas.Plan`, already in JSON, since a schedule may be long."""
    if (work := _work(body, None)) > QUICK_BYTES:
        work += _STEP_BYTES * most_steps(body)
        return await service.offload.run(work, _describe_in_helper, owner, body, options)
    call = await _parse_here(service.settings, PIPELINE, body, None)
    return _described((await _plan_here(service, owner, call, options, cached=False)).plan)


async def _parse_here(limits: Limits, op: str, body: bytes, form: Form | None) -> Call:
    if op not in (PIPELINE, CALL) or most_steps(body) < 2 * _QUICK_STEPS:
        return _parse(limits, op, body, form)
    return await asyncio.to_thread(_parse, limits, op, body, form)


async def _plan(
    service: Service, call: Call, stored: dict[str, Spec], options: PlanOptions
) -> Planned:
    pipeline, specs = options.applied(call.pipeline), call.specs(stored)
    if _count(pipeline.steps) < _QUICK_STEPS:
        return service.plans.plan(pipeline, specs, optimize=options.optimize)
    return await asyncio.to_thread(service.plans.plan, pipeline, specs, optimize=options.optimize)


def _count(steps: Steps) -> int:
    return len(steps) + sum(_count(s.steps) for s in steps.values() if isinstance(s, Repeat))


def _described(plan: Plan) -> bytes:
    outputs = {name: _output(spec) for name, spec in plan.output_specs().items()}
    described = {"outputs": outputs, "peak_bytes": plan.peak_bytes, "schedule": plan.schedule()}
    return bytes(json_reply(described).body)


def _output(spec: Spec) -> dict[str, object]:
    fields = {"dtype": spec.dtype, "shape": spec.shape, "layout": spec.kind.layout, "nnz": spec.nnz}
    return {name: value for name, value in fields.items() if value is not None}


def packed(call: Call, planned: Planned) -> tuple[PackedPlan, bytes]:
    plan, read, constants = planned
    carried = call.carried(read)
    job = PackedPlan(
        op=call.op,
        data=job_data(plan.json),
        inputs=" ".join([ref for ref in read if ref not in call.inputs]),
        peak_bytes=plan.peak_bytes,
        output_bytes=plan.output_bytes,
        estimate=plan.estimate.total,
        longest=plan.estimate.longest,
        least_bytes=plan.least_bytes,
        carried=carried.to_json() if call.inputs else None,
        carried_bytes=carried.nbytes,
    )
    return job, constants


def _work(body: bytes, form: Form | None) -> int:
    """The bytes of text that would take as long to parse. Base64 is far quicker."""
    if form:
        return sum(map(len, form[0].values()))
    if not QUICK_BYTES < len(body) < 4 * QUICK_BYTES:
        return len(body)
    encoded = (piece.find(b'"') for piece in body.split(b'"base64":"')[1:])
    return len(body) - 3 * sum(encoded) // 4


def _pack_in_helper(
    storage: StorageContext,
    owner: str,
    op: str,
    body: bytes,
    form: Form | None,
    options: PlanOptions,
) -> tuple[PackedPlan, bytes, int | None]:
    call = _parse(storage.settings, op, body, form)
    planned = _plan_in_helper(storage, owner, call, options)
    return *packed(call, planned), call.pipeline.stored_uses()


def _describe_in_helper(
    storage: StorageContext, owner: str, body: bytes, options: PlanOptions
) -> bytes:
    call = _parse(storage.settings, PIPELINE, body, None)
    return _described(_plan_in_helper(storage, owner, call, options).plan)


def _plan_in_helper(
    storage: StorageContext, owner: str, call: Call, options: PlanOptions
) -> Planned:
    found = find_arrays(_redis(storage.settings.redis_url), owner, call.pipeline.stored_refs())
    pipeline = options.applied(call.pipeline.bound(found.refs))
    return make_plan(pipeline, call.specs(found.specs), storage.settings, optimize=options.optimize)


_redis = cache(RedisClient)


def _parse(limits: Limits, op: str, body: bytes, form: Form | None) -> Call:
    depth = limits.max_json_depth
    if op in (PIPELINE, CALL):
        check_step_count(body, limits.max_steps)
        request = parse_json(body, depth)
        if op == PIPELINE:
            return Call(op, Pipeline.parse(request, limits.max_steps), {})
        call = Call.parse(request, limits.max_steps)
        for name, layout in call.inputs.items():
            with about(name):
                limits.check(name, layout.spec)
        return call
    kind = ops.find(op)
    if form is None:
        return Call(op, Pipeline.of(kind.parse(parse_json(body, depth))), {})
    fields = {name: parse_form_value(name, text, depth) for name, text in form[0].items()}
    return Call(op, Pipeline.of(kind.parse(kind.gathered(fields | form[1]))), {})
