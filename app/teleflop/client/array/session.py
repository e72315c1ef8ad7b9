"""Runs the graph behind Arrays as jobs, whose results stay on the card.

A value is computed when it is needed. A program that needs none is sent in stretches, one of which
runs while Python writes the next. A step is forgotten only once its job has succeeded.
"""

import contextlib
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from teleflop.aliases import checked_alias
from teleflop.arrays import INLINE_BYTES
from teleflop.client import _requests
from teleflop.client._http import Http
from teleflop.client._job import LONGEST_WAIT, Job, cancelled_by_ctrl_c
from teleflop.client._remote_array import RemoteArray
from teleflop.client.array import stretches
from teleflop.client.array.errors import as_in_numpy
from teleflop.client.array.leases import TTL, Lease, Leases
from teleflop.client.array.lineage import Origin, Recipe, origin_of, recipes_for
from teleflop.client.array.values import Step, Value, on_host
from teleflop.errors import QuotaExceeded, TeleflopError

T = TypeVar("T")

STRETCH = 512
"""Writes and results, after so many of which a job is sent."""

_UPLOAD_BYTES = 2**21
"""So much of an upload counts as one of those, since steps that wait keep it stored."""

_TRIES = 4
_LOSSES = ("array_lost", "not_found")


class Storage:
    """What an Array and its views share: the value that they have now."""

    __slots__ = ("__weakref__", "is_scalar", "value")

    def __init__(self, value: Value) -> None:
        self.value = value
        self.is_scalar = not value.shape
        """Whether it stands for one of NumPy's scalars, which `+=` leaves as they are."""


class _Flight(NamedTuple):
    job: Job
    recipe: Recipe
    steps: list[Step]
    outputs: list[Value]


class Session:
    """Threads may share it."""

    def __init__(self, http: Http) -> None:
        self.http, self._leases = http, Leases(http)
        self._lock = threading.RLock()
        self._storages: list[weakref.ref[Storage]] = []
        """Any whose value has yet to be computed is among these."""
        self._due = STRETCH
        self._flight: _Flight | None = None
        self._epoch = 0
        self.refusals = 0
        """How many `no_downloads` blocks are open."""

    def reset_after_fork(self) -> None:
        """The job that is under way stays the parent's. The child has its steps, to run again."""
        self._lock, self._flight = threading.RLock(), None
        self._leases.reset_after_fork()

    def changed(self, *storages: Storage) -> None:
        """To be told of each storage whose value is new."""
        self._storages += map(weakref.ref, storages)
        if len(self._storages) >= self._due:
            with self._lock:
                self._recovering(self._send_stretch)

    def compute(self, values: Sequence[Value]) -> None:
        if any(value.step for value in values):
            with self._lock:
                self._recovering(lambda: self._compute(values))
                self._send_ahead()

    def upload(self, array: NDArray[Any]) -> Value:
        """The caller may change the array afterwards."""
        if array.nbytes <= INLINE_BYTES:
            return on_host(array.copy())
        value = Value(array.dtype, array.shape)
        value.lease = self.store(array)
        self._due -= array.nbytes // _UPLOAD_BYTES
        return value

    def store(self, data: Any, epoch: int | None = None) -> Lease:
        return Lease(
            self._with_room(lambda: _requests.store(self.http, data, TTL)), self._leases, epoch
        )

    def download(self, value: Value) -> NDArray[Any]:
        """If the value is small, this is its own copy, which must not be changed."""
        self.compute([value])
        if value.host is not None:
            return value.host  # type: ignore[no-any-return]
        return self.using(value, RemoteArray.numpy)

    def using(self, value: Value, work: Callable[[RemoteArray], T]) -> T:
        """What `work` makes of the value's handle, which lasts only so long."""
        return self.using_all([value], lambda handles: work(handles[0]))

    def using_all(self, values: Sequence[Value], work: Callable[[list[RemoteArray]], T]) -> T:
        def attempt() -> T:
            leases = self._leases_of(values)
            return work([lease.array for lease in leases])

        self.compute(values)
        return self._recovering(attempt)

    def persist(self, value: Value, alias: str | None, ttl: int | None) -> RemoteArray:
        """A stored copy, which is the caller's own."""
        self.compute([value])
        if value.host is not None:
            return _requests.store(self.http, value.host, ttl, alias)
        return self.stored(value, alias, ttl, "cast", "x", dtype=value.spec.dtype)

    def stored(
        self, value: Value, alias: str | None, ttl: int | None, op: str, field: str, **more: Any
    ) -> RemoteArray:
        """The result of an op that has the value in that field."""
        alias = None if alias is None else checked_alias(str(alias))
        options = {"ttl": ttl or None}  # No job is kept for ever.

        def run(array: RemoteArray) -> RemoteArray:
            fields = {field: array.ref, **more}
            job = _requests.submit(self.http, f"/v1/ops/{op}", fields, options, LONGEST_WAIT)
            return job.wait().outputs["result"]

        result = self.using(value, run)
        return result.persist(alias, ttl) if alias or ttl == 0 else result

    def _recovering(self, work: Callable[[], T]) -> T:
        """After a loss every result on a card is in doubt, and is made again if it is needed."""
        for _ in range(_TRIES - 1):
            try:
                return work()
            except TeleflopError as error:
                if error.code not in _LOSSES:
                    raise
                self._epoch += 1
        return work()

    def _with_room(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except QuotaExceeded:
            self._leases.delete_dropped()
            return work()

    def _held(self) -> dict[Value, None]:
        """The values that Arrays hold and that are still to come, the oldest first."""
        count = len(self._storages)  # Another thread may be adding to them.
        storages = dict.fromkeys(each for ref in self._storages[:count] if (each := ref()))
        pending = [each for each in storages if each.value.step]
        self._storages[:count] = map(weakref.ref, pending)
        return dict.fromkeys(each.value for each in pending)

    def _send_stretch(self) -> None:
        self._due = len(self._storages) + STRETCH  # in case this fails
        self._land()
        held = self._held()
        steps = _without_failed(stretches.steps_of(held))
        if len(steps) >= STRETCH // 2 or stretches.holds_much(steps):
            sent = steps[: stretches.narrowest_cut(steps, held)]
            self._launch(sent, held, steps[len(sent) :], wait=0)
        self._due = len(self._storages) + STRETCH

    def _send_ahead(self) -> None:
        """What is written and not yet needed runs while Python goes on, if that is worth a job."""
        held = self._held()
        steps = _without_failed(stretches.steps_of(held))
        if len(steps) <= STRETCH and stretches.is_heavy(steps, held):
            with contextlib.suppress(TeleflopError):  # It comes again when they are needed.
                self._launch(steps, held, [], wait=0)

    def _compute(self, values: Sequence[Value]) -> None:
        self._land()
        while steps := stretches.steps_of(values):
            if error := next((step.error for step in steps if step.error), None):
                raise error.with_traceback(None)
            held = self._held() | dict.fromkeys(values)
            most = stretches.MAX_REFS if len(held) > STRETCH else 4 * STRETCH
            chosen = set(sent := steps[:most])
            others = [step for step in stretches.steps_of(held) if step not in chosen]
            if stretches.holds_much(others):  # as a history of sums does, that nobody has read yet
                steps = _without_failed(stretches.steps_of(held))
                sent, others = steps[:most], steps[most:]
            self._launch(sent, held, others, wait=LONGEST_WAIT)
            self._land()
        self._due = len(self._storages) + STRETCH

    def _launch(
        self, steps: list[Step], held: dict[Value, None], others: list[Step], wait: float
    ) -> None:
        """Its outputs are what Arrays hold of it, and what the other steps read."""
        count = stretches.fitting(steps)
        steps, others = steps[:count], steps[count:] + others
        chosen, wanted = set(steps), held | {v: None for step in others for v in step.inputs}
        outputs = [value for value in wanted if value.step in chosen]
        outputs.sort(key=lambda value: (value.step and value.step.number, value.output))
        body, inputs = stretches.encoded(steps, outputs)
        leases = self._leases_of(inputs)
        recipe = Recipe(body, inputs)
        self._flight = _Flight(self._submit(recipe, leases, wait), recipe, steps, outputs)

    def _submit(self, recipe: Recipe, leases: Sequence[Lease], wait: float) -> Job:
        keep = "store" if recipe.is_long else "device"
        options = {"keep": keep, "ttl": TTL}
        text = recipe.body.text([lease.array.ref for lease in leases])
        try:
            return self._with_room(
                lambda: _requests.post_job(self.http, "/v1/jobs", text, options, wait)
            )
        except TeleflopError as error:
            raise as_in_numpy(error) from None

    def _land(self) -> None:
        """Wait for the job that is under way. If a step has failed, it keeps the error."""
        if (flight := self._flight) is None:
            return
        job, recipe, steps, outputs = flight
        try:
            with cancelled_by_ctrl_c(job):
                job.wait()
        except KeyboardInterrupt:
            self._flight = None
            raise
        except TeleflopError as error:
            self._flight = None
            if error.code in _LOSSES or not error.step:
                raise
            steps[int(error.step.removeprefix("s"))].error = as_in_numpy(error)
            return
        self._flight, is_stored = None, recipe.is_long
        recipe.seconds += job.timings["compute_ms"] / 1000
        for place, (value, array) in enumerate(zip(outputs, job.outputs.values(), strict=True)):
            value.host = array._inline_values()
            is_kept = is_stored and value.host is None
            value.lease = Lease(array, self._leases, None if is_kept else self._epoch)
            value.origin = Origin(value, None if is_stored or value.host is not None else recipe)
            recipe.outputs[place], value.step = value.origin, None

    def _leases_of(self, values: Sequence[Value]) -> list[Lease]:
        """Of values that have been computed. Any that is lost is computed again."""
        with self._lock:
            origins, made = [origin_of(value) for value in values], dict[Origin, Lease]()

            def lease_of(origin: Origin) -> Lease:
                lease = made.get(origin) or origin.lease(self._epoch)
                lease = lease or self.store(origin.host, self._epoch)
                if value := origin.value():
                    value.lease = lease
                return lease

            recipes = recipes_for(origins, self._epoch)
            last_reads = {origin: recipe for recipe in recipes for origin in recipe.inputs}
            for recipe in recipes:
                job = self._submit(recipe, list(map(lease_of, recipe.inputs)), LONGEST_WAIT).wait()
                for place, array in enumerate(job.outputs.values()):
                    lease = Lease(array, self._leases, self._epoch)
                    if origin := recipe.outputs.get(place):
                        made[origin] = lease
                        lease_of(origin)
                for origin in recipe.inputs:
                    if last_reads[origin] is recipe:
                        made.pop(origin, None)
            return list(map(lease_of, origins))


def _without_failed(steps: list[Step]) -> list[Step]:
    """A step that reads a failed one has failed too, and lets go of its inputs."""
    for step in steps:
        for value in step.inputs:
            if value.step and value.step.error:
                step.error, step.inputs, step.fields = value.step.error, (), {}
    return [step for step in steps if not step.error]
