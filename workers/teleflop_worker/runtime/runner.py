"""Takes a claimed job through loading, computing and storing, and reports how it ended."""

import contextlib
import logging
import math
import time
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np
from cachetools import LRUCache

from teleflop.arrays import DENSE, INLINE_BYTES, KINDS, Layout
from teleflop.errors import (
    LibraryFailed,
    OutOfMemory,
    TeleflopError,
    Unavailable,
    lost_array,
)
from teleflop.graph import Plan
from teleflop.jobs import ARRAY_PREFIX, Device, Timings, new_id
from teleflop.queue.records import Output, Report
from teleflop.queue.worker import Claim, Outcome
from teleflop.storage.blobs import Blobs
from teleflop.storage.records import StoredArray
from teleflop.storage.shared import SharedMemory
from teleflop_worker.backends.interface import Backend
from teleflop_worker.ops.context import Context, Frame
from teleflop_worker.runtime.calls import given_values, hand_over
from teleflop_worker.runtime.checkpoints import Checkpoints
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import ON_DEVICE, upload
from teleflop_worker.runtime.resident import Persist, ResidentArrays
from teleflop_worker.runtime.shared_transfer import SharedTransfer
from teleflop_worker.runtime.transfer import Transfer

log = logging.getLogger(__name__)

_COUNTS = ("hits", "misses", "loaded_bytes", "stored_bytes")
_PLAN_BYTES = (2**16, 2**22, 2**24)
"""Of the text of bound plans: the least that one counts for, the most that is kept, and all."""
_LOAD, _COMPUTE, _STORE, _PAUSE = range(4)
_HOST_TYPES = tuple(kind.host_type for kind in KINDS)


class _Run:
    """A job's inputs as they are stored by now, and the time of each of its phases."""

    def __init__(self, inputs: dict[str, StoredArray]) -> None:
        self.inputs = inputs
        self.checkpoints: Checkpoints | None = None
        self.is_last_attempt = False
        self._seconds, self._phase, self._since = [0.0] * 4, _PAUSE, 0.0

    def begin(self, phase: int) -> None:
        now = time.perf_counter()
        self._seconds[self._phase] += now - self._since
        self._phase, self._since = phase, now

    def computed(self) -> float:
        """Seconds, up to the start of the present phase."""
        return self._seconds[_COMPUTE]

    def timings(self) -> Timings:
        self.begin(_PAUSE)
        return Timings(*[round(1e7 * seconds) / 1e4 for seconds in self._seconds[:_PAUSE]])


class Runner:
    def __init__(
        self,
        backend: Backend,
        blobs: Blobs,
        resident_bytes: int | None,
        sharers: int = 1,
        checkpoint_seconds: float = math.inf,
        shared_memory: SharedMemory | None = None,
    ) -> None:
        self._shared = SharedTransfer(backend, shared_memory)
        self._backend, self._checkpoint_seconds = backend, checkpoint_seconds
        self._transfer = Transfer(backend, blobs)
        share = backend.memory_bytes // (2 if backend.device is Device.CUDA else 10) // sharers
        self._resident = ResidentArrays(share if resident_bytes is None else resident_bytes)
        self._runs: dict[str, _Run] = {}
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._plans = LRUCache[bytes, tuple[int, BoundPlan]](_PLAN_BYTES[2], itemgetter(0))

    def settle(self) -> None:
        self._shared.settle()

    def resident(self) -> list[str]:
        return list(self._resident)

    def forget(self, refs: Iterable[str]) -> None:
        for ref in refs:
            self._resident.forget(ref)

    def write(self, ref: str) -> StoredArray:
        if ref not in self._resident.unwritten:
            raise lost_array(ref)
        try:
            array = self._transfer.store(ref, self._resident.get(ref))
        except TeleflopError:
            with contextlib.suppress(TeleflopError):  # Its parts may be what fills the disk.
                self._transfer.blobs.delete(ref)
            raise
        self._resident.unwritten.remove(ref)
        self._counts["stored_bytes"] += array.layout.nbytes
        for run in self._runs.values():
            if ref in run.inputs:
                run.inputs[ref] = array
        return array

    def trim(self, persist: Persist) -> None:
        self._backend.synchronize()
        try:
            self._resident.clear(persist)
        finally:
            self._backend.drop_caches()

    def take_counts(self) -> dict[str, int]:
        """What has been counted since the last call, of the arrays that have parts."""
        counts, self._counts = self._counts, dict.fromkeys(_COUNTS, 0)
        return counts

    def perform(self, claim: Claim) -> Outcome:
        """Run the job.

        Raises Unavailable while the blobs cannot be reached, and the claim can then be run again.
        Anything else is raised only if the device has failed, and needs a new process.
        """
        run = self._runs[claim.id] = _Run(dict(claim.inputs))
        try:
            return self._attempt_twice(claim, run)
        except Unavailable:
            self._backend.synchronize()
            self.settle()
            raise
        except TeleflopError as error:
            problem = error.to_problem()
        except Exception as error:
            log.exception("%s failed", claim.id)
            problem = TeleflopError(f"The worker failed on this job: {error!r}").to_problem()
        finally:
            del self._runs[claim.id]
        self._backend.synchronize()
        return Report(error=problem, timings=run.timings()), []

    def _attempt_twice(self, claim: Claim, run: _Run) -> Outcome:
        """The second time with all the memory there is."""
        for run.is_last_attempt in (False, True):
            try:
                with self._backend.library_errors():
                    return self._attempt(claim, run)
            except MemoryError:
                pass  # Its traceback holds the arrays, so the caches are dropped outside it.
            except LibraryFailed:  # Libraries report a lack of memory under other names as well.
                if run.is_last_attempt:
                    raise
            self.trim(claim.persist)
        peak = self._bound(claim).plan.peak_bytes
        needs = f"about {peak} bytes" if peak else "more memory"
        raise OutOfMemory(
            f"The job needs {needs}, which {self._backend.name} could not give. "
            f"It has {self._backend.memory_bytes} bytes in all. Split the job."
        )

    def _attempt(self, claim: Claim, run: _Run) -> Outcome:
        backend = self._backend
        run.begin(_LOAD)
        backend.wake()
        plan = self._bound(claim)

        def progress(fraction: float) -> None:
            if claim.should_give_way():
                backend.synchronize()  # A fault must not pass for the next job's.
                integers.verify()  # That one may read what this has cached on a resident number.
                run.begin(_PAUSE)
                claim.give_way(fraction)
                run.begin(_COMPUTE)
                if run.checkpoints:
                    run.checkpoints.note_time(run.computed(), is_stopping=claim.is_stopping())

        context = Context(backend, progress)
        integers = context.bigint
        self._resident.recount(claim.persist)
        self._load(context, claim, plan)
        resumed = self._resume(context, claim, plan, run) if plan.has_loops else []
        backend.reserve(plan.plan.output_bytes)
        backend.synchronize()
        self.settle()
        run.begin(_COMPUTE)
        try:
            plan.run(context, resumed)
            backend.synchronize()
            run.begin(_STORE)
        except Exception:
            context.finish()  # A deferred check of an earlier step may name the cause.
            raise
        warnings = context.finish()
        call = claim.call
        handed = hand_over(context, call, plan, self._shared) if call and call.shares else None
        arrays, buffer = handed or (self._store(context, claim, plan), None)
        report = Report(
            outputs={name: Output(array.ref, array.layout) for name, array in arrays.items()},
            warnings=warnings,
            timings=run.timings(),
            buffer=buffer,
        )
        return report, [each for each in arrays.values() if not buffer or each.layout.is_small]

    def _bound(self, claim: Claim) -> BoundPlan:
        """A plan names no stored array and holds no constant, so its text is its structure."""
        if kept := self._plans.get(claim.plan):
            return kept[1]
        plan = BoundPlan(self._backend, Plan.from_json(claim.plan))
        if len(claim.plan) <= _PLAN_BYTES[1]:
            self._plans[claim.plan] = max(len(claim.plan), _PLAN_BYTES[0]), plan
        return plan

    def _load(self, context: Context, claim: Claim, plan: BoundPlan) -> None:
        backend, blobs, scalars = self._backend, self._transfer.blobs, plan.host_values
        values, on_host = context.values, dict[str, Any]()
        for name, value in given_values(claim, plan.plan, blobs, self._shared).items():
            (on_host if isinstance(value, _HOST_TYPES) else values)[name] = value
        stored_names = [
            name for name in plan.plan.inputs if not (name in on_host or name in values)
        ]
        for name, ref in zip(stored_names, claim.inputs, strict=True):
            stored = self._runs[claim.id].inputs[ref]  # Making room for one may write the next.
            if stored.durable and (name in scalars or not stored.parts):
                on_host[name] = blobs.get(stored)
            elif name in scalars:
                on_host[name] = backend.download(self._on_device(context, claim, stored))
            else:
                values[name] = self._on_device(context, claim, stored)
        small = {}
        for name, array in on_host.items():
            if name in scalars:
                values[name] = array
            elif isinstance(array, np.ndarray) and array.nbytes <= INLINE_BYTES:
                small[name] = array
            else:
                values[name] = upload(context, array)
        if small:
            values.update(zip(small, backend.upload_all(list(small.values())), strict=True))

    def _resume(self, context: Context, claim: Claim, plan: BoundPlan, run: _Run) -> list[Frame]:
        """Have the job keep checkpoints, and go on from its last. Gives the loops under way."""
        if not claim.checkpoints:
            return []
        context.checkpoints = run.checkpoints = run.checkpoints or Checkpoints(
            claim,
            claim.checkpoints,
            plan.plan,
            run.inputs,
            self._transfer,
            self._checkpoint_seconds,
        )
        if not claim.checkpoints.last:
            return []
        self._backend.synchronize()
        if not (resumed := run.checkpoints.restore(context, can_retry=not run.is_last_attempt)):
            self._load(context, claim, plan)
        return resumed

    def _store(self, context: Context, claim: Claim, plan: BoundPlan) -> dict[str, StoredArray]:
        values, arrays = context.values, {}
        kept = self._to_keep(context, plan) if claim.keeps_outputs else {}
        for name, key, kind in plan.outputs:
            ref, store = new_id(ARRAY_PREFIX), ON_DEVICE[kind].store
            if name in kept:
                arrays[name] = StoredArray(ref, Layout.of(kept[name]), durable=False)
            else:
                arrays[name] = store(context, self._transfer, values[key], ref, claim.draft)
        for name, key, _ in plan.outputs:
            if (array := arrays[name]).parts:
                self._resident.offer(array.ref, values[key], claim.persist)
                self._counts["stored_bytes"] += array.layout.nbytes
        if kept:
            self._resident.keep({arrays[name].ref: kept[name] for name in kept}, claim.persist)
        return arrays

    def _to_keep(self, context: Context, plan: BoundPlan) -> dict[str, Any]:
        """The outputs that need not be written. Only a dense one has its layout on the host."""
        dense = {name: context.values[key] for name, key, kind in plan.outputs if kind is DENSE}
        return self._resident.fitting({n: v for n, v in dense.items() if v.nbytes > INLINE_BYTES})

    def _on_device(self, context: Context, claim: Claim, array: StoredArray) -> Any:
        if (value := self._resident.get(array.ref)) is not None:
            self._counts["hits"] += 1
            return value
        if not array.durable:
            raise lost_array(array.ref)
        value = ON_DEVICE[array.layout.kind].load(context, self._transfer, array)
        self._resident.offer(array.ref, value, claim.persist)
        self._counts["misses"] += 1
        self._counts["loaded_bytes"] += array.layout.nbytes
        return value
