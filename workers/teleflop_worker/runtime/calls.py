"""Finds the values that came with a job, and gives a call's outputs to its caller."""

from functools import lru_cache
from typing import Any

from teleflop.errors import Cancelled
from teleflop.graph import Plan
from teleflop.graph.call import Carried
from teleflop.jobs import ARRAY_PREFIX, new_id
from teleflop.queue.calls import ClaimedCall
from teleflop.queue.worker import Claim
from teleflop.storage.blobs import Blobs
from teleflop.storage.records import StoredArray
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import ON_DEVICE
from teleflop_worker.runtime.shared_transfer import SharedTransfer

_carried = lru_cache(256)(Carried.from_json)


def given_values(claim: Claim, plan: Plan, blobs: Blobs, shared: SharedTransfer) -> dict[str, Any]:
    """The constants, and the inputs of a call. Some of those may be on the device already."""
    call, parts = claim.call, claim.constant_parts
    buffer = shared.open(call.buffer) if call and call.buffer else None
    if call and call.buffer and not buffer and not (parts := call.stored_parts()):
        raise Cancelled("The call's gateway has gone, and its inputs with it.")
    packed = blobs.read(claim.id, parts) if parts else claim.constants
    given: dict[str, Any] = plan.unpack_constants(packed)
    if call and call.carried:
        carried = _carried(call.carried)
        if buffer:
            values = shared.load(buffer, carried.inputs)
        else:
            data = memoryview(packed)[len(packed) - carried.nbytes :]
            values = [each.received(data) for each in carried.inputs]
        names = [plan.inputs[each.position] for each in carried.inputs]
        given.update(zip(names, values, strict=True))
    return given


def hand_over(
    context: Context, call: ClaimedCall, plan: BoundPlan, shared: SharedTransfer
) -> tuple[dict[str, StoredArray], str | None] | None:
    """The outputs, and the shared buffer that has the large ones. None if they must be stored."""
    arrays, pieces = {}, []
    for name, key, kind in plan.outputs:
        layout, raw = ON_DEVICE[kind].as_bytes(context, context.values[key])
        data = b"".join(raw) if layout.is_small else None
        arrays[name] = StoredArray(new_id(ARRAY_PREFIX), layout, data=data)
        pieces += [] if layout.is_small else raw
    if not pieces:
        return arrays, None
    return (arrays, buffer) if (buffer := shared.hand_over(call, pieces)) else None
