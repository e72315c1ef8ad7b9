"""What the service can do, and whether it can do it now."""

from functools import cache

from fastapi import APIRouter, Response

from teleflop.errors import NoWorker
from teleflop.gateway import schemas
from teleflop.gateway.replies import json_reply, page_reply
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.ops import CATALOGUE, Op
from teleflop.ops.manual import entry, facts
from teleflop.queue.records import WorkerRecord

router = APIRouter(route_class=Route, tags=["Service"])


@router.get("/v1/ops", response_model=schemas.OperationList)
async def list_ops(request: ApiRequest) -> Response:
    """The catalogue."""
    return page_reply(list(map(_listed, CATALOGUE.values())))


@cache
def _listed(op: type[Op]) -> dict[str, object]:
    fields = op.__pydantic_fields__
    required = [name for name, field in fields.items() if field.is_required()]
    return entry(op) | facts(op) | {"fields": list(fields), "required": required}


@router.get("/v1/workers", response_model=schemas.WorkerList)
async def list_workers(request: ApiRequest) -> Response:
    """The live workers, with their devices."""

    def described(worker: WorkerRecord) -> dict[str, object]:
        own = [job for job, owner in worker.job_owners.items() if owner == request.owner]
        fields = {name: getattr(worker, name) for name in schemas.Worker.__pydantic_fields__}
        return fields | {"job": own[-1] if own else None}

    return page_reply(list(map(described, await request.service.jobs.workers())))


@router.get("/v1/queue", response_model=schemas.QueueCounts)
async def count_jobs(request: ApiRequest) -> Response:
    """How many jobs are queued and running."""
    service, owner = request.service, request.owner
    depths, own = await service.jobs.depths(owner)
    running = [
        each for worker in await service.jobs.workers() for each in worker.job_owners.values()
    ]
    counts = {"queued": sum(depths.values()), "running": len(running)}
    return json_reply(counts | {"own_queued": own, "own_running": running.count(owner)})


@router.get("/healthz", response_model=schemas.Health)
async def check_alive(request: ApiRequest) -> Response:
    """Answers while the gateway is alive."""
    return json_reply({"status": "alive"})


@router.get("/readyz", response_model=schemas.Health)
async def check_ready(request: ApiRequest) -> Response:
    """200 if a job could run now: Redis answers, and a worker has started. Else 503."""
    workers = await request.service.jobs.workers()
    if all(worker.state == "starting" or worker.draining for worker in workers):
        error = NoWorker("No worker is ready. Jobs are accepted, and wait for one.")
        error.status = 503
        raise error
    return json_reply({"status": "ready"})
