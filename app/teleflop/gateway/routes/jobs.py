"""Polling, listing, cancelling and deleting jobs."""

from fastapi import APIRouter, Request, Response

from teleflop.gateway import schemas
from teleflop.gateway.queries import PageQuery, PollQuery, read_query, takes
from teleflop.gateway.replies import job_json, json_reply, page_reply
from teleflop.gateway.service import context

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])


@router.get("/{id}", response_model=schemas.Job, openapi_extra=takes(PollQuery))
async def get_job(request: Request, id: str) -> Response:
    """A job as it stands, or as it ends if that is within `wait`."""
    service, owner = context(request)
    query = read_query(request, PollQuery)
    return json_reply(job_json(await service.jobs.get(owner, id, query.wait), query.values))


@router.get("", response_model=schemas.JobList, openapi_extra=takes(PageQuery))
async def list_jobs(request: Request) -> Response:
    """The jobs, newest first."""
    service, owner = context(request)
    query = read_query(request, PageQuery)
    jobs, next_cursor = await service.jobs.page(owner, query.cursor, query.limit)
    return page_reply([job_json(job) for job in jobs], next_cursor)


@router.post("/{id}/cancel", response_model=schemas.Job)
async def cancel_job(request: Request, id: str) -> Response:
    """Stop a queued or running job. One that has ended stays as it is."""
    service, owner = context(request)
    return json_reply(job_json(await service.jobs.cancel(owner, id)))


@router.delete("/{id}", status_code=204)
async def delete_job(request: Request, id: str) -> Response:
    """Forget a job and delete its outputs. One that has not ended is cancelled first."""
    service, owner = context(request)
    await service.jobs.delete(owner, id)
    return Response(status_code=204)
