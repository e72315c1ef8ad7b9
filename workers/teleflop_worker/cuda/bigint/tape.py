"""Records a run of allocations and launches once, to play it on other memory with little Python.

A short product waits for the host, not for the GPU, and most of all when a job has just woken the
worker and its caches are cold.
"""

from collections.abc import Callable

from teleflop_worker.cuda.bigint.gpu import Gpu, Kernel, Memory, Parameters


class _Slot(int):
    """Stands for memory, and for its address, while a tape is recorded. Slots count from 0."""

    @property
    def ptr(self) -> "_Slot":
        return self


class Tape(Gpu):
    """Takes the GPU's place for code that only allocates and launches, and reads nothing back."""

    def __init__(self, gpu: Gpu, inputs: int) -> None:
        self.inputs: list[Memory] = [_Slot(index) for index in range(inputs)]
        self._gpu = gpu
        self._allocations: list[tuple[Callable[[int], Memory], int]] = []
        self._launches: list[tuple[int, int, int, Parameters, list[tuple[int, int]]]] = []
        self.kernel = self.load

    def allocate(self, nbytes: int) -> Memory:
        return self._reserve(self._gpu.allocate, nbytes)

    def zeroed(self, nbytes: int) -> Memory:
        return self._reserve(self._gpu.zeroed, nbytes)

    def _reserve(self, allocate: Callable[[int], Memory], nbytes: int) -> Memory:
        self._allocations.append((allocate, nbytes))
        return _Slot(len(self.inputs) + len(self._allocations) - 1)

    def load(self, source: str, name: str, **defines: int) -> Kernel:
        return Kernel(self, self._gpu.kernel(source, name, **defines).function)

    def submit(self, function: int, blocks: int, threads: int, fields: list[int]) -> None:
        slots = [(place, int(field)) for place, field in enumerate(fields) if type(field) is _Slot]
        self._launches.append((function, blocks, threads, Parameters().holding(fields), slots))

    def play(self, *inputs: Memory) -> list[Memory]:
        """Queue the launches, and return the memory that has taken the place of each slot."""
        memories, launch = list(inputs), self._gpu.launch
        for allocate, nbytes in self._allocations:
            memories.append(allocate(nbytes))
        for function, blocks, threads, parameters, slots in self._launches:
            for place, slot in slots:
                parameters.fields[place] = memories[slot].ptr
            launch(function, blocks, threads, parameters.extra)
        return memories
