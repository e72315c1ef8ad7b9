"""Runs a Fusion as one kernel. All but the addresses and the values is worked out once."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import cupy

from teleflop.graph.fusion import Fusion
from teleflop_worker.backends.cuda.arrays.source import NAME, Source, kernel_source
from teleflop_worker.backends.cuda.launcher import THREADS, Kernel, scalar
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.interface import Array, Scalar

MAX_KERNELS = 512
_MAX_LAYOUTS = 16


class FusedKernel:
    """`tickets` is the address of the zeros by which the blocks of a reduction count themselves."""

    def __init__(self, loader: Loader, tickets: int, fusion: Fusion) -> None:
        self._loader, self._tickets, self._fusion = loader, tickets, fusion
        self._outputs = [(term.shape, term.dtype.numpy) for term in fusion.outputs]
        self._layouts: dict[Any, tuple[Kernel, Source]] = {}

    def __call__(
        self,
        inputs: Sequence[Scalar],
        constants: str,
        flag: Array | None = None,
        into: Mapping[int, Array] = {},
    ) -> list[Array]:
        layout = tuple([x.strides for x in inputs])
        kernel, source = self._layouts.get(layout) or self._compile(layout, inputs)
        outputs = [
            into[n] if n in into else cupy.ndarray(*each, None, None, source.order)
            for n, each in enumerate(self._outputs)
        ]
        arguments: list[Any] = [output.data.ptr for output in outputs]
        for x in inputs:
            arguments += (x.data.ptr,) if x.ndim else scalar(x)
        if constants:
            arguments.append(bytes.fromhex(constants))
        if flag is not None:
            arguments.append(flag.data.ptr)
        if self._fusion.reduced:
            scratch = cupy.cuda.alloc(source.scratch_bytes)
            arguments += scratch.ptr, self._tickets
        kernel(source.blocks, THREADS, *arguments, source.numbers)
        self._loader.in_use.append(kernel)
        return outputs

    def _compile(self, layout: Any, inputs: Sequence[Scalar]) -> tuple[Kernel, Source]:
        strides = tuple(tuple(stride // x.itemsize for stride in x.strides) for x in inputs)
        if len(self._layouts) == _MAX_LAYOUTS:
            self._layouts.clear()
        self._layouts[layout] = compiled = _compiled(self._loader, self._fusion, strides)
        return compiled


@lru_cache(maxsize=MAX_KERNELS)
def _compiled(loader: Loader, fusion: Fusion, strides: Any) -> tuple[Kernel, Source]:
    """A plan with new constants, or one that repeats itself, has the same fusions."""
    source = kernel_source(fusion, strides)
    return _kernel(loader, source.text), source._replace(text="")


@lru_cache(maxsize=MAX_KERNELS)
def _kernel(loader: Loader, text: str) -> Kernel:
    return loader.generated(text, NAME)
