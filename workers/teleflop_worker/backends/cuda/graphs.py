"""Records work as CUDA graphs. A loop with `until` goes inside a conditional node (CUDA 12.4)."""

import logging
import struct
import weakref
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from teleflop_worker.backends.cuda import philox
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.cuda.staging import StagedBackend
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.interface import Array
from teleflop_worker.backends.recorder import Handover, Recorder, RunUntil, Unrecordable

log = logging.getLogger(__name__)

# As in handover.cu.
_MOVES, _BLOCK_BYTES, _COUNTERS = 16, 64 * THREADS, 3
_PACK = struct.Struct(f"{5 * _MOVES}Q").pack
_NO_MOVE = (0, 0, 0, 0, 2**62)

_Move = tuple[int, int, int, int]
"""The source, the target, the bytes and the stride."""

_RELAXED = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED  # The pool may grow.
_add_node = getattr(driver, "cuGraphAddNode_v2", driver.cuGraphAddNode)  # CUDA 13 took that name.


class _Graph:
    """It holds the memory, the generated kernels and the cuFFT plans that its nodes use."""

    def __init__(self, stream: int) -> None:
        self._stream = stream
        self.root = _checked(driver.cuGraphCreate(0))
        weakref.finalize(self, driver.cuGraphDestroy, self.root).atexit = False
        self.pool = cupy.cuda.MemoryPool(cupy.cuda.get_allocator())
        self.held: list[Any] = []

    def while_node(self) -> tuple[int, Any]:
        """The handle of its condition, which is true at each launch, and its body."""
        context, parameters = _checked(driver.cuCtxGetCurrent()), driver.CUgraphNodeParams()
        default = driver.CU_GRAPH_COND_ASSIGN_DEFAULT
        handle = _checked(driver.cuGraphConditionalHandleCreate(self.root, context, 1, default))
        parameters.type = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
        conditional = parameters.conditional
        conditional.handle, conditional.size, conditional.ctx = handle, 1, context
        conditional.type = driver.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_WHILE
        _checked(_add_node(self.root, None, None, 0, parameters))
        return int(handle), parameters.conditional.phGraph_out[0]

    def capture(self, body: Any, loader: Loader, work: Callable[[], None]) -> None:
        _checked(driver.cuStreamBeginCaptureToGraph(self._stream, body, None, None, 0, _RELAXED))
        try:
            with cupy.cuda.using_allocator(self.pool.malloc), loader.recording(self.held):
                work()
        finally:
            ended = driver.cuStreamEndCapture(self._stream)
        _checked(ended)
        executable = _checked(driver.cuGraphInstantiate(self.root, 0))
        weakref.finalize(self, driver.cuGraphExecDestroy, executable).atexit = False
        self._executable = int(executable)

    def launch(self) -> None:
        cupy.cuda.runtime.graphLaunch(self._executable, self._stream)


class CudaRecorder(Recorder):
    def __init__(self, backend: StagedBackend, loader: Loader, stream: int) -> None:
        super().__init__()
        self._backend, self._loader, self._stream = backend, loader, stream

    def record(self, work: Callable[[], None]) -> tuple[Callable[[], None], int]:
        graph = self._recorded(lambda handle: work(), is_conditional=False)
        return graph.launch, graph.pool.total_bytes()

    def record_passes(
        self, work: Callable[[Array], Handover], first: int, passes: int, *, has_until: bool
    ) -> RunUntil:
        start = np.concatenate([np.zeros(_COUNTERS, np.int64), np.arange(first, first + passes)])
        counters, index = self._backend.upload(start), first

        def work_and_hand_over(handle: int) -> None:
            copies, rows, until = work(counters[_COUNTERS:])
            moves = [(*_copy(*pair), 0) for pair in copies]
            for row, stack, position in rows:
                size = row.nbytes
                moves.append((row.data.ptr, stack.data.ptr + position * size, size, size))
            condition = 0 if until is None else until.data.ptr
            self._hand_over(moves, counters.data.ptr, passes, condition, handle)

        graph = self._recorded(work_and_hand_over, is_conditional=has_until)

        def replay(stop: int) -> tuple[int, bool]:
            nonlocal index
            self._backend.put(counters.data.ptr, np.array(stop, np.int64))
            for _ in range(1 if has_until else (stop - index) // passes):
                graph.launch()
            _, is_met, _, index, *_ = self._backend.download(counters).tolist()
            return index, bool(is_met)

        return replay

    def copy(self, pairs: Sequence[tuple[Array, Array]]) -> None:
        if pairs:
            self._hand_over([(*_copy(*pair), 0) for pair in pairs], 0, 0, 0, 0)

    def draw(
        self, sampler: Sampler, shape: Sequence[int], seed: int, offset: tuple[int, Array, int]
    ) -> Array:
        if not philox.can_draw(sampler):
            raise Unrecordable("cuRAND keeps the place in this stream on the host.")
        start, index, stride = offset
        return philox.draw(
            self._loader, sampler, shape, seed, start % 2**64, index.data.ptr, stride
        )

    def _recorded(self, work: Callable[[int], None], *, is_conditional: bool) -> _Graph:
        try:
            graph = _Graph(self._stream)
            handle, body = graph.while_node() if is_conditional else (0, graph.root)
            graph.capture(body, self._loader, lambda: work(handle))
        except Exception as error:  # If the fault is the job's, it comes again step by step.
            log.debug("Work runs step by step, since it cannot be recorded: %r", error)
            raise Unrecordable(str(error)) from error
        return graph

    def _hand_over(
        self, moves: list[_Move], counters: int, passes: int, until: int, handle: int
    ) -> None:
        moves = [move for move in moves if move[2]] or [_NO_MOVE[:4]]
        for start in range(0, len(moves), _MOVES):
            own, is_last = moves[start : start + _MOVES], start + _MOVES >= len(moves)
            blocks = [0, *accumulate(blocks_for(move[2], _BLOCK_BYTES) for move in own)]
            words = [w for move, first in zip(own, blocks, strict=False) for w in (*move, first)]
            table = _PACK(*words, *_NO_MOVE * (_MOVES - len(own)))
            kernel = self._loader.kernel("handover.cu", "hand_over", WHILE=int(bool(until)))
            kernel(blocks[-1] or 1, THREADS, table, counters, passes * is_last, until, handle)


def _copy(source: Array, target: Array) -> tuple[int, int, int]:
    return source.data.ptr, target.data.ptr, source.nbytes


def _checked(answer: tuple[Any, ...]) -> Any:
    """The bindings give a status, and then any result."""
    if answer[0]:
        raise Unrecordable(f"CUDA answered {answer[0].name}.")
    return answer[-1]
