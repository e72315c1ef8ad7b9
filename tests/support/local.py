"""Runs plans in this process, where a test can see what became of their inputs."""

import contextlib
import copy
import ctypes
import importlib
from dataclasses import replace
from unittest import mock

import numpy as np
from scipy.sparse import issparse

from teleflop.arrays import BigInts, Csr, DType, Layout, host_kind, index_dtype, to_bytes
from teleflop.client._encoding import plain
from teleflop.client._scipy import to_scipy
from teleflop.graph import Pipeline, make_plan
from teleflop.jobs import Device
from teleflop.ops import CATALOGUE
from teleflop.settings import Limits
from teleflop_worker.ops import IMPLEMENTATIONS
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import ON_DEVICE, upload

LIMITS = Limits(max_array_bytes=2**40)


@contextlib.contextmanager
def poisoned(backend, byte):
    """Memory comes full of this byte, as if another job had left it, and never zero by luck."""

    def dirty(make):
        def made(*args, **options):
            array = make(*args, **options)
            if not array.dtype.hasobject:
                ctypes.memset(array.ctypes.data, byte, array.nbytes)
            return array

        return made

    def allocate(nbytes):
        memory = backend.xp.get_default_memory_pool().malloc(nbytes)
        if nbytes:
            memory.memset_async(byte, nbytes)
        return memory

    with contextlib.ExitStack() as stack:
        for name in ("empty", "empty_like"):
            stack.enter_context(mock.patch.object(np, name, dirty(getattr(np, name))))
        if backend.device is Device.CUDA:
            stack.enter_context(backend.xp.cuda.using_allocator(allocate))
            for pinned in (backend._small, *backend._idle_slots):
                pinned.buffer.fill(byte)
            cupyx = importlib.import_module("cupyx")
            stack.enter_context(mock.patch.object(cupyx, "empty_pinned", dirty(cupyx.empty_pinned)))
        yield


def call_op(context, name, **fields):
    """An op's implementation, on arrays that are already on the device."""
    return IMPLEMENTATIONS[name](context.backend if CATALOGUE[name].pure else context, **fields)


def run_locally(backend, name, fields, poison=0xFF):
    """The outputs of one op. Arrays and SciPy's matrices are stored, in their memory order."""
    op, stored = CATALOGUE[name], {}

    def encoded(value, is_group=False):
        if is_group and isinstance(value, dict):
            return {key: encoded(member) for key, member in value.items()}
        if is_group:
            return [encoded(member) for member in value]
        if not (hasattr(value, "__array__") or issparse(value)):
            return plain(value)
        stored[f"arr_{id(value)}"] = value if issparse(value) else np.asarray(value)
        return f"arr_{id(value)}"

    groups = [field for field in op.operand_fields() if op.is_group(field)]
    request = {field: encoded(value, field in groups) for field, value in fields.items()}
    return run_steps(backend, {"": op.parse(request)}, stored, poison=poison)


def run_steps(backend, steps, stored=None, outputs=None, poison=0xFF, *, optimize=True):
    """The poison that they run on by default reads as NaN."""
    with contextlib.nullcontext() if poison is None else poisoned(backend, poison):
        return _run_steps(backend, steps, stored, outputs, optimize)


def _run_steps(backend, steps, stored, outputs, optimize):
    context = Context(backend)
    stored = {ref: as_stored(array) for ref, array in (stored or {}).items()}
    specs = {ref: spec_of(array) for ref, array in stored.items()}
    plan, refs, packed = make_plan(Pipeline(steps, outputs), specs, LIMITS, optimize=optimize)
    stored = {name: stored[ref] for name, ref in zip(plan.inputs, refs, strict=True)}
    bound = BoundPlan(backend, plan)
    scalars = bound.host_values
    inputs = {ref: copy.deepcopy(stored[ref]) for ref in plan.inputs} | plan.unpack_constants(
        packed
    )
    values = context.values
    values |= {key: v if key in scalars else upload(context, v) for key, v in inputs.items()}
    given = dict(values)
    try:
        bound.run(context)
    finally:
        context.finish()

    assert values.keys() == set(plan.outputs.values()), "everything else is freed"
    for ref in plan.inputs:
        after = ON_DEVICE[host_kind(stored[ref])].download(context, given[ref])
        assert bits(after) == bits(stored[ref]), "an input changed"
    stopped = [node for node in plan.nodes if node.loop and node.loop.until]
    cut = {f"{node.id}.{name}" for node in stopped for name in node.loop.collect}
    results = {}
    for name, spec in plan.output_specs().items():
        array = ON_DEVICE[spec.kind].download(context, values[plan.outputs[name]])
        shape = (array.shape[0], *spec.shape[1:]) if plan.outputs[name] in cut else spec.shape
        unbounded = {"bits": None, "total_bits": None} if plan.peak_bytes is None else {}
        results[name] = as_planned(array, replace(spec, shape=shape, **unbounded))
    return results


def fetched(handle):
    return handle.numpy() if handle.nnz is None else handle.scipy()


def bits(value):
    if issparse(value) or isinstance(value, Csr):
        return [each.tobytes() for each in (value.data, value.indices, value.indptr)]
    return value.tolist() if value.dtype.hasobject else value.tobytes()


def spec_of(array):
    return (to_bytes(array)[0] if isinstance(array, Csr) else Layout.of(array)).spec


def as_stored(array):
    if issparse(array):
        return Csr.of(array)
    return array if array.flags.c_contiguous or array.flags.f_contiguous else array.copy()


def as_planned(array, spec):
    assert array.shape == spec.shape
    if isinstance(array, BigInts):
        assert spec.dtype is DType.BIGINT
        assert spec.bits is None or array.bits() <= spec.bits
        total = sum(number.bit_length() for number in array.numbers())
        assert spec.total_bits is None or total <= spec.total_bits
        return np.array([int(number) for number in array.numbers()], object).reshape(array.shape)
    if isinstance(array, Csr):
        assert array.indices.dtype == array.indptr.dtype == index_dtype(array.shape, array.nnz)
        assert bits(Csr.checked(array.shape, array.data, array.indices, array.indptr)) == bits(
            array
        )
        array = to_scipy(array)
    assert issparse(array) == (spec.nnz is not None)
    assert DType.of(array.dtype) is spec.dtype
    return array
