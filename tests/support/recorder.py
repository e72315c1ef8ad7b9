"""Lets the CPU backend record, so that CI runs the logic of replays. A replay runs anew."""

import numpy as np

from teleflop_worker.backends.recorder import Recorder, Unrecordable


class CpuRecorder(Recorder):
    def __init__(self, backend):
        super().__init__()
        self._backend = backend

    def record(self, work):
        work()
        return work, 0

    def record_passes(self, work, first, passes, *, has_until):
        indices = np.arange(first, first + passes)
        work(indices)

        def replay(stop):
            is_met = False
            while indices[0] < stop and not is_met:
                copies, rows, until = work(indices)
                self.copy(copies)  # first, to show up a row or a condition that lies in the state
                for row, stack, position in rows:
                    assert row.flags.c_contiguous
                    stack[indices[position]] = row
                indices[...] += passes
                is_met = has_until and bool(until)
            return int(indices[0]), is_met

        return replay

    def copy(self, pairs):
        for source, target in pairs:
            target.ravel("K")[...] = np.asarray(source).ravel("K")

    def draw(self, sampler, shape, seed, offset):
        if sampler.generator != "philox":
            raise Unrecordable
        start, index, stride = offset
        return self._backend.draw(sampler, shape, seed, start + int(index[0]) * stride)
