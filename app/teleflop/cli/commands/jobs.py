"""`teleflop jobs`: list, show, follow, cancel and delete jobs."""

import json
import math
import time
from typing import Annotated, Any

import typer

from teleflop.cli.connection import Limit, ListsByDefault, fetch_job, for_each, with_service
from teleflop.cli.files import FormatOption, Output, SampleRate
from teleflop.cli.output import (
    Columns,
    Json,
    Row,
    duration,
    note,
    print_facts,
    print_json,
    print_rows,
    when,
)
from teleflop.cli.results import deliver, follow, target_of
from teleflop.client._connection import paginate, path_of, with_member
from teleflop.client._events import Events
from teleflop.client._http import Http
from teleflop.errors import plain
from teleflop.jobs import Status

command = typer.Typer(cls=ListsByDefault, help="List, show, follow, cancel and delete jobs.")

Id = Annotated[str, typer.Argument(help="A job's id.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Jobs' ids.")]

_TIMED_OUT = 124  # as timeout(1) has it


def _status(job: Row) -> str:
    if job["status"] == Status.RUNNING:
        return f"running {job['progress']:.0%}"
    return f"failed: {job['error']['code']}" if job["status"] == Status.FAILED else job["status"]


def _compute(job: Row) -> str | None:
    is_timed = job["status"] == Status.SUCCEEDED
    return duration(job["timings"]["compute_ms"] / 1000) if is_timed else None


def _webhook(job: Row) -> str | None:
    if not (webhook := job.get("webhook")):
        return None
    again = (
        webhook["next_attempt_at"] and f"The next attempt is {when(webhook['next_attempt_at'])}."
    )
    return " ".join(
        filter(None, (f"{webhook['url']}: {webhook['status']}.", webhook["error"], again))
    )


_COLUMNS: Columns = {
    "Id": "id",
    "Op": "op",
    "Status": _status,
    "Device": "device",
    "Compute": _compute,
    "Created": lambda job: when(job["created_at"]),
    "Label": "label",
}


@command.command("list")
@with_service
def list_jobs(
    http: Http,
    status: Annotated[Status | None, typer.Option(help="Only jobs with this status.")] = None,
    op: Annotated[str | None, typer.Option(help="Only jobs of this op, or `pipeline`.")] = None,
    label: Annotated[str | None, typer.Option(help="Only jobs with just this label.")] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List jobs, newest first. This is what `teleflop jobs` does alone."""
    jobs = paginate(http, "jobs", status=status, op=op, label=label)
    empty = f"No job is {status}." if status else "There are no jobs."
    if op or label:
        empty = "No job matches."
    print_rows(jobs, _COLUMNS, as_json=as_json, empty=empty, limit=limit)


@command.command()
@with_service
def show(http: Http, id: Id, as_json: Json = False) -> None:
    """Show a job's status, where its time went, and its outputs."""
    job = fetch_job(http, id)
    if as_json:
        return print_json(job)
    times = (
        f"{phase.removesuffix('_ms')} {duration(ms / 1000)}" for phase, ms in job["timings"].items()
    )
    return print_facts(
        [
            ("id", job["id"]),
            ("op", job["op"]),
            ("label", job.get("label")),
            ("status", _status(job)),
            ("error", job["error"] and job["error"]["detail"]),
            ("step", (job["error"] and job["error"].get("step")) or None),
            *(("warning", warning["detail"]) for warning in job["warnings"]),
            ("priority", job["priority"]),
            ("device", ": ".join(filter(None, (job["device"], job["device_name"])))),
            ("worker", job.get("worker")),
            ("attempts", job["attempts"]),
            ("time", ", ".join(times) if job["status"] == Status.SUCCEEDED else None),
            *((moment, when(job[f"{moment}_at"])) for moment in ("created", "started", "finished")),
            ("expires", when(job["expires_at"])),
            ("webhook", _webhook(job)),
            *(
                ("output", f"{name}: {array['ref']}, {array['dtype']} {array['shape']}")
                for name, array in job["outputs"].items()
            ),
        ]
    )


@command.command()
@with_service
def wait(
    http: Http,
    id: Id,
    output: Output = None,
    format: FormatOption = None,
    sample_rate: SampleRate = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Seconds after which to stop waiting.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Wait for a job, and print or save its outputs as `run` does. Ctrl-C leaves it running."""
    target = target_of(output, format, sample_rate, as_json)
    job = follow(http, id, timeout)
    if Status(job["status"]).is_final:
        return deliver(http, job, target, as_json)
    if as_json:
        print_json(job)
    note(f"{id} is still {job['status']} after {timeout:g} s.")
    raise typer.Exit(_TIMED_OUT)


@command.command()
@with_service
def events(
    http: Http,
    after: Annotated[
        int | None, typer.Option(min=0, help="Go on after this event; 0 gives all that are kept.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Seconds after which to stop.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a line as each job ends: the event's id, and the job's id, op, status and label."""
    stream, expects_gap = Events(http, None if after is None else str(after)), after == 0

    def show(event: str, data: Any) -> None:
        nonlocal expects_gap
        if event == "missed" and expects_gap:
            expects_gap = False
        elif event == "missed":
            note("warning: Some events are no longer kept. `teleflop jobs` lists the jobs.")
        elif event == "job":
            row = {"event_id": stream.last_id, **data}
            words = (row[name] for name in ("event_id", "id", "op", "status", "label"))
            line = json.dumps(row) if as_json else "  ".join(map(plain, filter(None, words)))
            print(line, flush=True)

    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        stream.read(max(deadline - time.monotonic(), 0), show)
        if time.monotonic() >= deadline:
            return
        time.sleep(0.2)  # The gateway may be stopping.


@command.command()
@with_service
def webhook_secret(http: Http) -> None:
    """Print the secret that signs this API key's webhooks."""
    print(plain(with_member("secret", http, http.json("GET", "/v1/webhooks/secret"))["secret"]))


@command.command()
@with_service
def cancel(http: Http, ids: Ids, as_json: Json = False) -> None:
    """Stop queued or running jobs. One that has ended stays as it is."""
    jobs: list[Row] = []

    def stop(id: str) -> None:
        job = http.json("POST", f"{path_of('jobs', id)}/cancel")
        jobs.append(with_member("timings", http, job))

    try:
        for_each(ids, stop)
    finally:
        print_rows(jobs, _COLUMNS, as_json=as_json)


@command.command()
@with_service
def delete(http: Http, ids: Ids) -> None:
    """Forget jobs and delete their outputs. One that has not ended is cancelled first."""
    for_each(ids, lambda id: http.json("DELETE", path_of("jobs", id)))
