"""A second look at a request for a job that was refused, since the arrays it names may change."""

from collections.abc import Awaitable, Callable

from teleflop.errors import IdempotencyConflict, NotFound, TeleflopError
from teleflop.gateway.routing import ApiRequest
from teleflop.jobs import PackedPlan
from teleflop.queue.jobs import IdempotencyKey
from teleflop.queue.records import JobRecord


async def reconsider(
    request: ApiRequest,
    refusal: TeleflopError,
    key: IdempotencyKey,
    wait: float,
    plan: PackedPlan | None,
    plan_anew: Callable[[], Awaitable[tuple[PackedPlan, bytes]]],
) -> JobRecord | None:
    """The job that its Idempotency-Key has made, or else this raises the cause of the refusal.

    None means that an alias has moved since `plan` was made, so another try may succeed.
    """
    is_missing = isinstance(refusal, NotFound)
    if refusal.status >= 500 or (plan and not is_missing):
        raise refusal
    try:  # The first request may have come while its inputs existed, or its aliases named others.
        if key.digest and (job := await request.service.jobs.replay(request.owner, key, wait)):
            return job
    except IdempotencyConflict:
        if is_missing:
            raise
    if plan and (await plan_anew())[0].inputs != plan.inputs:  # Planning names a missing field.
        return None
    raise refusal
