"""Takes a claimed job through loading, computing and storing, and reports how it ended."""

import logging
import time

from teleflop.errors import OutOfMemory, TeleflopError
from teleflop.jobs import Timings
from teleflop.store.folder import Folder
from teleflop.store.records import Output, Report
from teleflop.store.rq_worker import Claim, Outcome
from teleflop_worker.backend import Backend
from teleflop_worker.executor import Values, bind, host_values
from teleflop_worker.transfer import Transfer, upload

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, backend: Backend, folder: Folder) -> None:
        self._backend = backend
        self._transfer = Transfer(backend, folder)

    def perform(self, claim: Claim) -> Outcome:
        """Run the job. This raises only if the device has failed, and needs a new process."""
        try:
            return self._attempt_twice(claim)
        except TeleflopError as error:
            problem = error.to_problem()
        except Exception as error:
            log.exception("%s failed", claim.id)
            problem = TeleflopError(f"The worker failed on this job: {error!r}").to_problem()
        self._backend.synchronize()
        return Report(error=problem), []

    def _attempt_twice(self, claim: Claim) -> Outcome:
        for _ in range(2):
            try:
                return self._attempt(claim)
            except MemoryError:
                pass  # Its traceback holds the arrays, so the caches are dropped outside it.
            self._backend.drop_caches()
        raise OutOfMemory(
            f"The job needs about {claim.plan.peak_bytes} bytes, and {self._backend.name} could "
            f"not give them. It has {self._backend.memory_bytes} in all. Split the job."
        )

    def _attempt(self, claim: Claim) -> Outcome:
        plan, backend = claim.plan, self._backend
        start = time.perf_counter()
        run = bind(backend, plan.steps)
        values = self._load(claim)
        backend.synchronize()
        loaded = time.perf_counter()
        try:
            run(values)
            backend.synchronize()
            computed = time.perf_counter()
        finally:  # After a failure too, so that no finding is left for the next job.
            try:
                warnings = backend.findings.collect()
            finally:
                backend.bigint.verify()
        specs = {f"{s.id}.{name}": spec for s in plan.steps for name, spec in s.outputs.items()}
        arrays = {
            name: self._transfer.to_store(values[key], specs[key].dtype, claim.draft)
            for name, key in plan.outputs.items()
        }
        phases = (loaded - start, computed - loaded, time.perf_counter() - computed)
        report = Report(
            outputs={name: Output(array.ref, array.layout) for name, array in arrays.items()},
            warnings=warnings,
            timings=Timings(*(round(1000 * seconds, 4) for seconds in phases)),
        )
        return report, list(arrays.values())

    def _load(self, claim: Claim) -> Values:
        transfer, scalars = self._transfer, host_values(claim.plan)
        packed = claim.constant_parts and transfer.folder.read(claim.id, claim.constant_parts)
        values: Values = {
            name: array if name in scalars else upload(self._backend, array)
            for name, array in claim.plan.unpack_constants(packed or claim.constants).items()
        }
        for ref, stored in claim.inputs.items():
            values[ref] = (transfer.folder.get if ref in scalars else transfer.to_device)(stored)
        return values
