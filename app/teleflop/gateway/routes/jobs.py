"""Polling, listing, cancelling and deleting jobs."""

from fastapi import APIRouter, Response

from teleflop.errors import InvalidRequest, quoted
from teleflop.gateway import schemas
from teleflop.gateway.queries import InQuery, JobListQuery, PollQuery
from teleflop.gateway.replies import job_json, json_reply, page_reply
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.graph.call import PIPELINE
from teleflop.ops import CATALOGUE, nearest_op

router = APIRouter(route_class=Route, prefix="/v1/jobs", tags=["Jobs"])


@router.get("/{id}", response_model=schemas.Job)
async def get_job(request: ApiRequest, id: str, query: InQuery[PollQuery]) -> Response:
    """A job as it stands, or as it ends if that is within `wait`."""
    job = await request.service.jobs.get(request.owner, id, request.wait(query.wait))
    return json_reply(job_json(job, query.values))


@router.get("", response_model=schemas.JobList)
async def list_jobs(request: ApiRequest, query: InQuery[JobListQuery]) -> Response:
    """The jobs that match every filter, newest first. Only a null cursor is the end."""
    if query.op and query.op != PIPELINE and query.op not in CATALOGUE:
        raise InvalidRequest(
            f"There is no op {quoted(query.op)}. {nearest_op(query.op)}", field="op"
        )
    jobs, next_cursor = await request.service.jobs.page(request.owner, **dict(query))
    return page_reply([job_json(job) for job in jobs], next_cursor)


@router.post("/{id}/cancel", response_model=schemas.Job)
async def cancel_job(request: ApiRequest, id: str) -> Response:
    """Stop a queued or running job. One that has ended stays as it is."""
    return json_reply(job_json(await request.service.jobs.cancel(request.owner, id)))


@router.delete("/{id}", status_code=204)
async def delete_job(request: ApiRequest, id: str) -> Response:
    """Forget a job and delete its outputs. One that has not ended is cancelled first."""
    await request.service.jobs.delete(request.owner, id)
    return Response(status_code=204)
