"""Big-integer arithmetic, on the backend's engine.

A number that grows in a loop outgrows what its plan was checked for. So before an op on long
numbers runs, its declaration checks it again, with the lengths that they have now.
"""

from functools import lru_cache, partial
from typing import Any

from teleflop.arrays import Spec
from teleflop.errors import DivisionByZero, TooLarge
from teleflop.ops import CATALOGUE, Operand
from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.context import Context

_SHORT_BITS = 2**22
"""Of a whole batch. So few are far from any limit, and a check would take as long as their op."""


def _call(op: str, method: str, context: Context, **fields: Any) -> Any:
    """The engine's methods take the fields of their ops, by the same names.

    Every operand of `op` is big integers.
    """
    operands = {name: fields[name] for name in CATALOGUE[op].operand_fields()}
    shift = fields.get("bits", 0)
    try:
        _check_size(op, context, operands, shift)
    except TooLarge:  # A GPU's host knows only bounds, until it asks.
        for numbers in operands.values():
            context.bigint.measure(numbers)
        _check_size(op, context, operands, shift)
    return getattr(context.bigint, method)(**fields)


def _check_size(op: str, context: Context, operands: dict[str, Any], shift: int) -> None:
    specs = tuple(map(context.bigint.spec, operands.values()))
    lengths = [spec.bits or 0 for spec in specs]
    if max(spec.size for spec in specs) * (sum(lengths) + max(0, shift)) <= _SHORT_BITS:
        return
    require_memory(context, op, max(lengths), _needed_bytes(op, specs, shift))


def require_memory(context: Context, op: str, bits: int, nbytes: int) -> None:
    """Refuse an op on numbers of `bits` that needs `nbytes` more than the job holds."""
    backend, held = context.backend, {id(x): x.nbytes for x in context.values.values()}
    if (needed := sum(held.values()) + nbytes) > backend.memory_bytes:
        raise TooLarge(
            f"The numbers have grown to {bits} bits. With them {op} needs {needed} bytes, and "
            f"{backend.name} has {backend.memory_bytes}. Split the job, or in a loop reduce the "
            "numbers in each pass."
        )


@lru_cache(maxsize=256)
def _needed_bytes(op: str, specs: tuple[Spec, ...], shift: int) -> int:
    """For its outputs and its scratch. Raises what the declaration refuses."""
    named = zip(CATALOGUE[op].operand_fields(), specs, strict=True)
    fields: dict[str, Any] = {name: Operand().resolved(name, spec) for name, spec in named}
    fields["bits"] = shift
    signature = CATALOGUE[op].model_construct(**fields).check()
    return signature.scratch + sum(spec.footprint for spec in signature.outputs.values())


bigint_mul = partial(_call, "bigint_mul", "multiply")
bigint_add = partial(_call, "bigint_add", "add")
bigint_sub = partial(_call, "bigint_sub", "subtract")
bigint_shift = partial(_call, "bigint_shift", "shift")
bigint_and = partial(_call, "bigint_and", "bitwise_and")
bigint_or = partial(_call, "bigint_or", "bitwise_or")
bigint_xor = partial(_call, "bigint_xor", "bitwise_xor")
bigint_bit_length = partial(_call, "bigint_bit_length", "bit_length")
bigint_compare = partial(_call, "bigint_compare", "compare")
poly_mul = partial(_call, "poly_mul", "poly_mul")


def bigint_divmod(context: Context, *, a: Any, b: Any) -> dict[str, Any]:
    try:
        quotient, remainder = _call("bigint_divmod", "divmod", context, a=a, b=b)
    except ZeroDivisionError:
        raise DivisionByZero("b is zero, or is a batch with a zero in it.", field="b") from None
    return {"quotient": quotient, "remainder": remainder}


def ntt(context: Context, *, x: Array) -> Array:
    return context.bigint.ntt(x, inverse=False)


def intt(context: Context, *, x: Array) -> Array:
    return context.bigint.ntt(x, inverse=True)
