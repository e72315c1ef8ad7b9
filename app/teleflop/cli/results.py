"""Waits for a job, and prints or saves what it gives."""

import sys
import time
from pathlib import Path

import numpy as np

from teleflop.arrays import DType
from teleflop.cli.connection import fetch_job
from teleflop.cli.files import Target
from teleflop.cli.output import Row, note, print_json
from teleflop.client._connection import paginate
from teleflop.client._deadlines import within
from teleflop.client._http import Http
from teleflop.client._job import LONGEST_WAIT
from teleflop.client._progress import progress
from teleflop.client._remote_array import RemoteArray
from teleflop.errors import Cancelled, InvalidRequest, TeleflopError, plain
from teleflop.jobs import Status

_PRINTED_ELEMENTS = 10_000
_POLL_SECONDS = 0.25


def target_of(
    output: Path | None, format: str | None, sample_rate: int | None, as_json: bool
) -> Target | None:
    if output is None:
        if format or sample_rate:
            flag = "--format" if format else "--sample-rate"
            raise InvalidRequest(f"{flag} needs -o FILE, or -o - for standard output.")
        return None
    if as_json and str(output) == "-":
        raise InvalidRequest("--json and -o - cannot share standard output.")
    return Target.checked(output, format, sample_rate)


def follow(http: Http, id: str, timeout: float | None = None) -> Row:
    """The job as it ends, or as it stands after `timeout` seconds."""
    with within(timeout) as deadline:
        return _followed(http, id, deadline)


def _followed(http: Http, id: str, deadline: float) -> Row:
    def poll(seconds: float) -> Row:
        return fetch_job(http, id, round(max(0, min(seconds, deadline - time.monotonic())), 3))

    job = poll(_POLL_SECONDS)
    if job["status"] == Status.QUEUED and not any(paginate(http, "workers")):
        note(f"No worker is running. {id} waits for one.")
    with progress("", 1, in_bytes=False) as report_progress:
        while not Status(job["status"]).is_final and time.monotonic() < deadline:
            report_progress(job["progress"], plain(f"{job['op']} is {job['status']}"))
            job = poll(_POLL_SECONDS if sys.stderr.isatty() else LONGEST_WAIT)
    return job


def deliver(http: Http, job: Row, target: Target | None, as_json: bool) -> None:
    """The first output goes to the target, and other arrays beside it. Scalars are printed."""
    if as_json:
        print_json(job)
    if job["status"] == Status.CANCELLED:
        raise Cancelled(f"{job['id']} was cancelled.")
    if job["error"]:
        raise TeleflopError.from_problem(job["error"])
    for warning in job["warnings"]:
        note(f"warning: {warning['detail']}")
    for index, (name, fields) in enumerate(job["outputs"].items()):
        array = RemoteArray(http, fields)
        if target and index == 0:
            target.save(array)
        elif target and target.is_stream:
            note(f"{name} is kept as {array.ref}.")
        elif target and array.shape:
            target.beside(name).save(array)
            note(f"{name} is in {target.beside(name).path}.")
        elif not as_json:
            print_values(array, f"{name}:" if len(job["outputs"]) > 1 else "")


def print_values(array: RemoteArray, label: str = "") -> None:
    if label:
        print(plain(label), end="\n" if array.shape else " ")
    if array.dtype == DType.BIGINT:
        sys.stdout.flush()
        array.save(sys.stdout.buffer)
    elif array._spec.size > _PRINTED_ELEMENTS:
        what = f"{array.ref} is {array.dtype} of shape {list(array.shape)}"
        print(plain(f"{what}. Save it with -o FILE, or with `teleflop arrays download`."))
    elif array.nnz is not None:
        sys.stdout.flush()
        array.save(sys.stdout.buffer, "mtx")
    else:
        values = array.numpy()
        print(np.array2string(values, separator=", ", floatmode="unique", threshold=sys.maxsize))
