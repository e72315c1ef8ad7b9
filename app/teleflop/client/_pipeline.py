"""Builds a job of many steps. Each is checked as it is written, by the service's own planner."""

import contextlib
import os
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from teleflop.aliases import is_stored
from teleflop.arrays import DType, Spec
from teleflop.client import _calls, _requests
from teleflop.client._encoding import (
    ToUpload,
    as_array,
    as_big_integers,
    as_fields,
    as_operand,
    plain,
)
from teleflop.client._http import Http
from teleflop.client._inference import output_specs
from teleflop.client._job import Job
from teleflop.client._lazy import Block, Lazy
from teleflop.client._methods import PipelineOps
from teleflop.client._pruning import pruned
from teleflop.client._remote_array import RemoteArray, handle_of
from teleflop.client._scipy import from_scipy, is_scipy, is_sparse
from teleflop.client._stacks import is_files
from teleflop.client.array.resident import Residents
from teleflop.errors import InvalidRequest
from teleflop.formats.inline import from_nested
from teleflop.ops.random import new_seed


class _JobOptions(TypedDict, total=False):
    device: Literal["auto", "cuda", "cpu"] | None
    priority: Literal["high", "normal", "low"] | None
    timeout: float | None
    ttl: int | None
    label: str | None
    optimize: bool | None
    keep: Literal["store", "device"] | None
    webhook: str | None


class Pipeline(PipelineOps):
    """Each op is a method that gives lazy arrays. Nothing runs until `run` or `submit`.

    >>> p = gpu.pipeline()
    >>> x = p.random(shape=[10**8], seed=1).result
    >>> p.run(np.sqrt(1 - x * x).mean() * 4)
    """

    def __init__(self, http: Http) -> None:
        self._http = http
        self._blocks = [Block()]
        self._numbers = count(1)
        self._residents = Residents(http)
        self._handles: dict[str, RemoteArray] = {}

    def __repr__(self) -> str:
        steps = [next(op for op in step if op != "id") for step in self._blocks[0].steps]
        shown = steps if len(steps) <= 8 else [*steps[:3], f"{len(steps) - 6} more", *steps[-3:]]
        return f"<Pipeline: {', '.join(shown) or 'no steps yet'}>"

    def array(self, value: Any, dtype: Any = None) -> Lazy:
        """A lazy array of a handle, a ref or an Array, or of NumPy's, SciPy's or Python's values.

        `dtype` may be "bigint".
        """
        if _is_ref(value):  # Steps are written for its shape, so an alias is looked up only once.
            if value not in self._handles:
                self._handles[value] = handle_of(self._http, value)
            value = self._handles[value]
        if is_files(value):
            source = os.fspath(value) if isinstance(value, os.PathLike) else "The stack"
            _requests.warn_of_skipped(value := _requests.store(self._http, value), source)
        if isinstance(value, RemoteArray):
            value = Lazy(self, self._blocks[0], _unmeasured(value._spec), source=value.ref)
        elif dtype is None and (held := self._residents.value_of(value)):
            value = Lazy(self, self._blocks[0], held.spec, source=self._residents.ref_of(held))
        if isinstance(value, Lazy):
            return value if dtype is None else value.astype(dtype)
        if is_sparse(value):
            matrix = deepcopy(from_scipy(value if is_scipy(value) else value.scipy(), dtype))
            spec = Spec(DType.of(matrix.data.dtype), matrix.shape, nnz=matrix.nnz)
            return Lazy(self, self._blocks[0], spec, source=ToUpload(matrix))
        if hasattr(value, "__array__") and dtype != DType.BIGINT:
            # A copy: the caller may change its own.
            return self._constant(np.array(as_array(value), dtype), is_typed=True)
        return self._constant(_exactly(value, dtype), is_typed=dtype is not None)

    @contextlib.contextmanager
    def repeat(self, times: int, /, **state: Any) -> Iterator["Loop"]:
        """A loop of at most `times` passes on the device. The `with` block describes one pass.

        >>> with p.repeat(50, x=1.0) as loop:
        ...     loop.x = (loop.x + 2 / loop.x) / 2
        ...     loop.until(abs(loop.x * loop.x - 2) < 1e-15)
        >>> p.run(loop.x, loop.iterations)
        """
        if isinstance(times, bool | np.bool):
            raise InvalidRequest("times takes an integer, not True or False.", field="times")
        start = {name: self.array(value) for name, value in state.items()}
        sources = {name: self._source(value) for name, value in start.items()}
        outside, step = self._blocks[-1], self._new_id("loop")
        self._blocks.append(Block())
        try:
            loop = Loop(self, step, int(times), start)
            yield loop
            body = loop._close(outside) | {"state": {f"{step}_{k}": v for k, v in sources.items()}}
        finally:
            self._blocks.pop()
        outside.steps.append({"id": step, "repeat": body})

    def run(self, *outputs: Lazy, **options: Unpack[_JobOptions]) -> Any:
        """Run the job, and give these arrays' values: one alone, or else a tuple.

        Only the steps that they need are sent. It takes device, priority, timeout, ttl and label,
        and with `optimize=False` every step runs by itself.
        """
        body = self._request(outputs)
        values = self._residents.send(partial(_calls.call, self._http, body, options))
        ordered = tuple(values[ref] for ref in body["outputs"])
        return ordered[0] if len(ordered) == 1 else ordered

    def submit(self, *outputs: Lazy, **options: Unpack[_JobOptions]) -> Job:
        """Queue the job and return at once. Its `outputs` will hold these arrays, in order."""
        request = partial(_requests.submit, self._http, "/v1/jobs", self._request(outputs), options)
        return self._residents.send(request, durable=True)

    def plan(self, *outputs: Lazy, optimize: bool = True) -> dict[str, Any]:
        """How these arrays would be computed, as POST /v1/plans describes it. Nothing runs.

        >>> [call["op"] for call in p.plan(np.sqrt(1 - x * x).mean())["schedule"]]
        """
        request = partial(_requests.plan, self._http, self._request(outputs), optimize)
        return self._residents.send(request)

    def _constant(self, array: NDArray[Any], *, is_typed: bool) -> Lazy:
        dtype = DType.BIGINT if array.dtype.kind == "O" else DType.of(array.dtype)
        source = as_operand(array)
        if dtype is DType.BIGINT and not isinstance(source, ToUpload):
            source = as_big_integers(array)
        if dtype is DType.INT64 and not is_typed:  # Python's integers never wrap around.
            source = {"ref": source} if isinstance(source, ToUpload) else source
            source |= {"dtype": dtype, "checked": True}
        return Lazy(self, self._blocks[0], _unmeasured(Spec(dtype, array.shape)), source=source)

    def _request(self, outputs: tuple[Lazy, ...]) -> dict[str, Any]:
        if len(self._blocks) > 1 or not outputs:
            raise InvalidRequest("Name the arrays that you want, outside any loop's `with` block.")
        refs = [self._step_output(self.array(output)) for output in outputs]
        return {"steps": pruned(self._blocks[0].steps, refs), "outputs": refs}

    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        specs = self._check(op, fields)
        if "seed" in specs and fields.get("seed") is None:  # Every run must give the same values.
            fields = fields | {"seed": new_seed()}
        return self._add(self._blocks[-1], op, fields, specs)

    def _check(self, op: str, fields: dict[str, Any]) -> dict[str, Spec]:
        """The specs of a step's outputs."""
        specs: dict[str, Spec] = {}

        def described(value: Any) -> Any:
            if not isinstance(value := self._operand(value), Lazy):
                return value
            specs[f"arr_{len(specs)}"] = _unmeasured(value._spec)
            return f"arr_{len(specs) - 1}"

        return output_specs(op, as_fields(op, fields, described), specs)

    def _add(
        self, block: Block, op: str, fields: dict[str, Any], specs: dict[str, Spec]
    ) -> dict[str, Lazy]:
        def encoded(value: Any) -> Any:
            return self._source(value) if isinstance(value := self._operand(value), Lazy) else value

        body, step = as_fields(op, fields, encoded), self._new_id(op)
        block.steps.append({"id": step, op: body})
        return {
            name: Lazy(self, block, spec, source=f"{step}.{name}") for name, spec in specs.items()
        }

    def _operand(self, value: Any) -> Any:
        """A lazy array, or the JSON of weak values."""
        is_typed = isinstance(value, Lazy) or is_files(value) or hasattr(value, "__array__")
        if is_typed or _is_ref(value) or isinstance(encoded := as_operand(value), ToUpload):
            return self.array(value)
        return encoded

    def _source(self, value: Lazy) -> Any:
        """How a step names this array. An expression becomes a step when it is first needed."""
        if value._pipeline is not self or value._block not in self._blocks:
            raise InvalidRequest(
                "This array belongs to another pipeline, or to the inside of a loop that has "
                "ended. A value leaves a loop through its state, or through collect."
            )
        if value._source is None:
            made = self._add(value._block, "elementwise", value._fields(), {"result": value._spec})
            value._source = made["result"]._source
        return value._source

    def _step_output(self, value: Lazy) -> str:
        """Only what a step of this very block makes can be an output of it."""
        source = self._source(value)
        if not (isinstance(source, str) and "." in source and value._block is self._blocks[-1]):
            if value.layout != "dense":  # No op copies one, and this keeps its zeros too.
                return str(value.T.T._source)
            # A cast would give untyped integers a dtype.
            copy = (
                value.reshape(value.shape) if value.dtype == "int64" else value.astype(value.dtype)
            )
            source = copy._source
        return str(source)

    def _new_id(self, kind: str) -> str:
        return f"{kind}{next(self._numbers)}"


def _exactly(value: Any, dtype: Any) -> NDArray[Any]:
    """Python's values, which are never truncated or wrapped on their way into a dtype."""
    if dtype is None:
        is_word = type(value) is int and abs(value) < 2**63
        return np.array(value) if is_word or type(value) is bool else as_array(value)
    wanted = DType.BIGINT if dtype == DType.BIGINT else DType.of(np.dtype(dtype))
    return from_nested(plain(value)).as_dtype(wanted)


def _is_ref(value: Any) -> bool:
    return isinstance(value, str) and is_stored(value)


def _unmeasured(spec: Spec) -> Spec:
    """The length of big integers is for the service to judge."""
    return Spec(spec.dtype, spec.shape, 1 if spec.dtype is DType.BIGINT else None, nnz=spec.nnz)


class Loop:
    """A loop's state, as attributes: assign to them in its block, and read them after it.

    In the block, `index` is the pass, from 0. After it, `iterations` is how many there were.
    """

    def __init__(self, pipeline: Pipeline, step: str, times: int, start: dict[str, Lazy]) -> None:
        if taken := start.keys() & {"index", "iterations", "until", "collect"}:
            raise InvalidRequest(f"A loop has its own {min(taken)}. Give the state another name.")
        block, counter = pipeline._blocks[-1], Spec(DType.INT64, ())
        state = {k: Lazy(pipeline, block, v._spec, source=f"{step}_{k}") for k, v in start.items()}
        # As a step, so that it still means this loop's pass inside another loop.
        index = Lazy(pipeline, block, counter, source="index")
        index = Lazy(pipeline, block, counter, expression=("{}", (index,)))
        private = {"_pipeline": pipeline, "_step": step, "_first": state, "_block": block}
        vars(self).update(private, **state, index=index, _body={"times": times}, _stacks=[])

    def __repr__(self) -> str:
        state = ", ".join(f"{k}: {v.dtype} {list(v.shape)}" for k, v in self._first.items())
        return f"<Loop of at most {self._body['times']} passes; {state or 'no state'}>"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The loop has no {name}. Its state is: {', '.join(self._first)}.")

    def __setattr__(self, name: str, value: Any) -> None:
        self._require_open()
        first = self._first[name] if name in self._first else self.__getattr__(name)
        if is_files(value):
            value = self._pipeline.array(value, first.dtype)
        elif not (hasattr(value, "__array__") or is_sparse(value)):
            value = self._pipeline._constant(_exactly(value, first.dtype), is_typed=False)
        vars(self)[name] = self._pipeline.array(value)

    def until(self, condition: Lazy) -> None:
        """Stop after a pass in which this scalar is true."""
        self._require_open()
        if "until" in self._body:
            raise InvalidRequest("A loop has one until. Join the conditions with | or &.")
        self._body["until"] = self._pipeline._step_output(condition)

    def collect(self, value: Lazy) -> Lazy:
        """The value of every pass, stacked. It can be used once the loop has ended."""
        self._require_open()
        ref, spec = self._pipeline._step_output(value), value._spec
        self._body.setdefault("collect", []).append(ref)
        stacked = Spec(spec.dtype, (self._body["times"], *spec.shape), spec.bits)
        self._stacks.append(Lazy(self._pipeline, Block(), stacked, source=f"{self._step}.{ref}"))
        return self._stacks[-1]  # type: ignore[no-any-return]

    def _require_open(self) -> None:
        if self._pipeline._blocks[-1] is not self._block:
            raise InvalidRequest("A loop is changed only in its own `with` block.")

    def _close(self, outside: Block) -> dict[str, Any]:
        """The loop's JSON. From here on its attributes are what it ends with."""
        pipeline, step, following = self._pipeline, self._step, {}
        for name, first in self._first.items():
            if (last := vars(self)[name]) is not first:
                following[f"{step}_{name}"] = pipeline._source(last)
            vars(self)[name] = Lazy(pipeline, outside, first._spec, source=f"{step}.{step}_{name}")
        for stacked in self._stacks:
            stacked._block = outside
        counter = Spec(DType.INT64, ())
        vars(self)["iterations"] = Lazy(pipeline, outside, counter, source=f"{step}.iterations")
        return {**self._body, "steps": self._block.steps, "next": following}
