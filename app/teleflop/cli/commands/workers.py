"""`teleflop workers`: listing and draining them. Like `keys`, it works on the store itself."""

import time
from dataclasses import asdict
from typing import Annotated

import typer

from teleflop.cli import output
from teleflop.cli.options import with_records
from teleflop.errors import NotFound, nearest, quoted
from teleflop.queue.fleet import Fleet
from teleflop.queue.records import WorkerRecord

command = typer.Typer(help="List the workers, drain them and resume them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A worker's name, or a host's for all of its workers.")]
Wait = Annotated[bool, typer.Option(help="Return only once it can be stopped with no loss.")]


@command.command("list")
@with_records(Fleet)
def list_workers(fleet: Fleet, as_json: output.Json = False) -> None:
    """List the live workers."""
    columns: output.Columns = {
        "Name": "name",
        "Host": "hostname",
        "Device": lambda w: w["device_name"] or w["device"],
        "State": lambda w: w["state"] + ", draining" * w["draining"],
        "Load": lambda w: f"{w['load']:.0%}",
        "Memory used": lambda w: output.size(w["memory_used_bytes"]),
        "Of": lambda w: output.size(w["memory_bytes"]),
        "Job": "job",
    }
    rows = map(asdict, fleet.workers())
    output.print_rows(rows, columns, as_json=as_json, empty="No worker is alive.")


@command.command()
@with_records(Fleet)
def drain(fleet: Fleet, name: Name, wait: Wait = True) -> None:
    """Let a worker finish its job and take no other, so that it can be stopped with no loss."""
    names = {worker.name for worker in _named(fleet, name)}
    fleet.drain(names, is_on=True)
    while wait and any(
        w.job or w.keeps_arrays for w in fleet.workers() if names & {w.name, w.partner}
    ):
        time.sleep(0.2)


@command.command()
@with_records(Fleet)
def resume(fleet: Fleet, name: Name) -> None:
    """Let a drained worker take jobs again."""
    fleet.drain([worker.name for worker in _named(fleet, name)], is_on=False)


def _named(fleet: Fleet, name: str) -> list[WorkerRecord]:
    workers = fleet.workers()
    if found := [worker for worker in workers if name in (worker.name, worker.hostname)]:
        return found
    advice = nearest(name, [worker.name for worker in workers]) if workers else "None is alive."
    raise NotFound(f"There is no worker or host {quoted(name)}. {advice}")
