"""Sums and products of batches, and changes of radix, on the backend's engine."""

from typing import Any

from teleflop.arrays import BigInts
from teleflop.arrays.bigints import Radix
from teleflop.errors import TooLarge
from teleflop.ops.bigint import MAX_BITS, conversion_bytes, too_long
from teleflop.ops.powers import power_bits
from teleflop.ops.trees import tree_bytes
from teleflop_worker.ops.bigint import _call, require_memory
from teleflop_worker.ops.context import Context


def bigint_sum(context: Context, *, a: Any) -> Any:
    return _call("bigint_sum", "sum", context, a=a)


def bigint_prod(context: Context, *, a: Any) -> Any:
    engine, spec = context.bigint, context.bigint.spec(a)

    def admit(bits: int) -> None:
        if bits > MAX_BITS:
            raise too_long("The product would have", bits, "a")
        require_memory(context, "bigint_prod", bits, tree_bytes(spec.size, bits))

    try:
        admit(spec.total_bits or spec.size * (spec.bits or 0))
    except TooLarge:  # That was only a bound.
        logarithms = context.backend.download(engine.log2(a))
        if (logarithms < 0).any():
            return engine.upload(BigInts.of([0], ()))
        admit(int(power_bits(logarithms.sum(), 1)))
    return engine.product(a, context.step_progress)


def bigint_radix(context: Context, *, a: Any, radix: Radix) -> Any:
    spec = context.bigint.spec(a)
    require_memory(context, "bigint_radix", spec.bits or 0, conversion_bytes(spec) + spec.nbytes)
    return context.bigint.in_radix(a, radix, context.step_progress)
