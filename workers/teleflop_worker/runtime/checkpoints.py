"""Writes down a long job at the end of a pass, so that another worker can go on from there.

Each large value is a blob, as a stored array is. One more holds the manifest: where the loops
stand, the small values, and all else that the job has gathered. Inputs are loaded again, and what
no running loop changes is written only once.
"""

import contextlib
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from teleflop.arrays import from_bytes
from teleflop.errors import TeleflopError, Unavailable
from teleflop.graph import Plan
from teleflop.graph.nodes import walk
from teleflop.jobs import Device, JobWarning
from teleflop.queue.checkpoints import CheckpointRecords
from teleflop.queue.worker import Claim
from teleflop.storage.records import Part, StoredArray
from teleflop_worker.ops.context import Context, Frame
from teleflop_worker.ops.draws import DrawHistory, SavedDraws
from teleflop_worker.runtime.kinds import ON_DEVICE, kind_on_device, new_stacks, upload
from teleflop_worker.runtime.transfer import Transfer

log = logging.getLogger(__name__)

_SHARE = 0.018
"""Of a job's running time, the most that writing may take. It is 2%, less a margin for guessing."""
_LARGE_BYTES = 2**22
"""The time of a smaller checkpoint says nothing of the store's speed, and lengthens no interval."""
_FIRST_BYTES_A_SECOND = 5e8
_LAST_SECONDS = 4
"""What a checkpoint may take of the time that a stopping worker has left."""


@dataclass(frozen=True)
class _Saved:
    array: StoredArray
    is_on_host: bool


class _Manifest(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1]
    device: Device
    loops: list[tuple[str, int, dict[str, _Saved]]]
    """From the outermost: its id, its complete passes, and the rows that it has collected."""
    inputs: dict[str, list[str]]
    """The inputs and constants that are live, and all the names that each has."""
    values: list[tuple[list[str], _Saved]]
    draws: dict[str, SavedDraws]
    warnings: list[tuple[str, JobWarning]]


class _Record(BaseModel):
    """Where the manifest is."""

    blob: str
    parts: list[Part]


class Checkpoints:
    """Those of one job in one worker. Its times are the seconds for which it has computed there."""

    def __init__(
        self,
        claim: Claim,
        records: CheckpointRecords,
        plan: Plan,
        inputs: Mapping[str, StoredArray],
        transfer: Transfer,
        interval: float,
    ) -> None:
        self._claim, self._records, self._plan = claim, records, plan
        self._inputs, self._transfer, self._interval = inputs, transfer, interval
        self.is_due = self._is_urgent = self._has_stopped = False
        self._now, self._next, self._cost = 0.0, interval, 0.0
        self._bytes_a_second = _FIRST_BYTES_A_SECOND
        self._written: dict[str, _Saved] = {}
        """By name, the values of the last checkpoint that cannot change."""
        self._fault = ""

    def note_time(self, seconds: float, *, is_stopping: bool) -> None:
        if is_stopping and not self._has_stopped:
            self._is_urgent = self._has_stopped = True
        self._now, self.is_due = seconds, self._is_urgent or seconds >= self._next

    def take(self, context: Context, draws: Mapping[str, DrawHistory]) -> None:
        """Raises only what a deferred check finds."""
        is_urgent, self.is_due, self._is_urgent = self._is_urgent, False, False
        live = _live_values(context)
        nbytes = self._bytes_to_write(context, live)
        expected = nbytes / self._bytes_a_second if nbytes >= _LARGE_BYTES else 0
        affordable = (self._cost + expected) / _SHARE
        if self._now < affordable and not (is_urgent and expected < _LAST_SECONDS):
            self._next = max(self._next, affordable)
            return
        context.backend.synchronize()
        context.finish()
        started = time.perf_counter()
        has_succeeded = self._try_to_write(context, live, draws)
        seconds = time.perf_counter() - started
        if expected and has_succeeded:
            self._bytes_a_second = nbytes / seconds
        if expected or not has_succeeded:
            self._cost += seconds
        self._next = self._now + seconds + self._interval

    def restore(self, context: Context, *, can_retry: bool) -> list[Frame]:
        """Turn a context that has its inputs into that of the last checkpoint, and give its loops.

        Without any, the checkpoint was of no use, and that the inputs must be loaded again.
        """
        about = {"job": self._claim.id}
        try:
            frames = self._read(context, _Record.model_validate_json(self._records.last or b""))
        except Exception as error:
            if isinstance(error, Unavailable) or (can_retry and isinstance(error, MemoryError)):
                raise
            log.warning("The job starts again without its checkpoint: %r", error, extra=about)
        else:
            passes = {frame.loop: frame.passes for frame in frames}
            log.info("The job goes on from its checkpoint.", extra=about | {"passes": passes})
            return frames
        context.values.clear()
        self._written = {}
        with contextlib.suppress(TeleflopError):
            self._records.forget()
        return []

    def _written_among(self, names: list[str]) -> _Saved | None:
        return next((self._written[name] for name in names if name in self._written), None)

    def _kept_inputs(self) -> list[StoredArray]:
        """They would be lost with this worker, and the job with them."""
        return [array for array in self._inputs.values() if not array.durable]

    def _bytes_to_write(self, context: Context, live: list[list[str]]) -> int:
        new = (each for each in live if not (_input_among(each) or self._written_among(each)))
        sizes = [context.values[names[0]].nbytes for names in new]
        sizes += [each.nbytes(f.passes) for f in context.frames for each in f.stacks.values()]
        return int(sum(sizes) + sum(array.layout.nbytes for array in self._kept_inputs()))

    def _try_to_write(
        self, context: Context, live: list[list[str]], draws: Mapping[str, DrawHistory]
    ) -> bool:
        drafts: list[str] = []
        try:
            self._write(context, live, draws, drafts)
        except Exception as error:
            fault = error.detail if isinstance(error, TeleflopError) else repr(error)
            if fault != self._fault:
                log.warning("No checkpoint was written: %s", fault, extra={"job": self._claim.id})
            self._fault = fault
            with contextlib.suppress(TeleflopError):  # Then they go when the job does.
                self._records.abandon(drafts)
            return False
        self._fault = ""
        return True

    def _write(
        self,
        context: Context,
        live: list[list[str]],
        draws: Mapping[str, DrawHistory],
        drafts: list[str],
    ) -> None:
        records, blobs = self._records, self._transfer.blobs

        def draft(blob: str) -> None:
            drafts.append(blob)
            records.draft(blob)

        def save(value: Any) -> _Saved:
            if kind := kind_on_device(context, value):
                store = ON_DEVICE[kind].store
                return _Saved(
                    store(context, self._transfer, value, records.new_blob(), draft), False
                )
            return _Saved(blobs.put(records.new_blob(), value, draft), True)

        draft(own := records.new_blob())
        for array in self._kept_inputs():
            self._claim.persist(array.ref)
        inputs, values, loops = {}, [], []
        for names in live:
            if name := _input_among(names):
                inputs[name] = names
            else:
                values.append((names, self._written_among(names) or save(context.values[names[0]])))
        for frame in context.frames:
            stacks = frame.stacks.items() if frame.passes else ()
            rows = {name: save(stack.filled(frame.passes)) for name, stack in stacks}
            loops.append((frame.loop, frame.passes, rows))
        manifest = _Manifest(
            format=1,
            device=context.backend.device,
            loops=loops,
            inputs=inputs,
            values=values,
            draws={step: history.saved() for step, history in draws.items()},
            warnings=context.diagnostics.saved(),
        )
        record = _Record(blob=own, parts=blobs.write(own, [manifest.model_dump_json().encode()]))
        named = {*drafts, *(saved.array.ref for _, saved in values if saved.array.parts)}
        if records.record(record.model_dump_json().encode(), list(named)):
            self._note_written(manifest)

    def _note_written(self, manifest: _Manifest) -> None:
        """A name that no loop makes again and again stands for one value throughout the job."""
        fixed = {name for node in self._plan.nodes for name in node.values()}
        self._written = {n: saved for names, saved in manifest.values for n in names if n in fixed}

    def _read(self, context: Context, record: _Record) -> list[Frame]:
        text = self._transfer.blobs.read(record.blob, record.parts)
        manifest, values = _Manifest.model_validate_json(bytes(text)), context.values
        if manifest.device is not context.backend.device:
            raise ValueError(f"It was made on {manifest.device}, whose results may differ.")
        live = {name: values[given] for given, names in manifest.inputs.items() for name in names}
        values.clear()
        values.update(live)
        nodes, frames = {node.id: node for node in walk(self._plan.nodes) if node.loop}, []
        for loop, passes, rows in manifest.loops:
            frames.append(frame := Frame(loop, new_stacks(context, nodes[loop]), passes))
            for name, saved in rows.items():
                frame.stacks[name].refill(self._load(context, saved))
        for names, saved in manifest.values:
            values.update(dict.fromkeys(names, self._load(context, saved)))
        context.draws.update({step: DrawHistory.of(each) for step, each in manifest.draws.items()})
        context.diagnostics.restore(manifest.warnings)
        self._note_written(manifest)
        return frames

    def _load(self, context: Context, saved: _Saved) -> Any:
        array = saved.array
        if array.parts and not saved.is_on_host:
            return ON_DEVICE[array.layout.kind].load(context, self._transfer, array)
        if array.parts:
            return self._transfer.blobs.get(array)
        # A copy, because a later step may update it in place.
        value = from_bytes(array.layout, np.frombuffer(array.checked_data(), np.uint8).copy())
        return value if saved.is_on_host else upload(context, value)


def _input_among(names: list[str]) -> str | None:
    return next((name for name in names if name.startswith(("$", "#"))), None)


def _live_values(context: Context) -> list[list[str]]:
    """The names of each value that the job still needs. It may have several."""
    spare = set(context.frames[-1].made).union(*(frame.casts for frame in context.frames))
    names: dict[int, list[str]] = {}
    for name, value in context.values.items():
        if name not in spare:
            names.setdefault(id(value), []).append(name)
    return list(names.values())
