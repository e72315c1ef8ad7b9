"""`teleflop doctor`: what keeps this machine from serving, or from reaching a service."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import typer

from teleflop.cli import valkey
from teleflop.cli.connection import Key, Url, connected
from teleflop.cli.options import DataDir, DeviceOption, read_settings
from teleflop.cli.output import Json, print_json, size
from teleflop.client._connection import paginate
from teleflop.errors import TeleflopError, Unauthorized, plain
from teleflop.jobs import Device
from teleflop.settings import cache_dir
from teleflop_worker.doctor import Finding, Verdict, examine

_COLOURS = {Verdict.OK: "green", Verdict.NOTE: "yellow", Verdict.PROBLEM: "red"}
_INDENT = 22 * " "
_LOW_SPACE_BYTES = 2**30
_TIMEOUT_SECONDS = 20
_REMEDIES = {
    "SSL_CERT_FILE": "export SSL_CERT_FILE=ITS_CERTIFICATE.pem",
    "teleflop serve": "teleflop serve",
}


def command(
    device: DeviceOption = None,
    data_dir: DataDir = None,
    url: Url = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Explain what keeps a GPU or a service from being used, and how to fix it."""
    findings = []
    for finding in _findings(device, data_dir, url, key):
        findings.append(finding)
        if not as_json:
            _print(finding)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    if any(finding.verdict is Verdict.PROBLEM for finding in findings):
        raise typer.Exit(1)


def _findings(
    device: Device | None, data_dir: Path | None, url: str | None, key: str | None
) -> Iterator[Finding]:
    try:
        settings = read_settings(device=device, data_dir=data_dir)
    except TeleflopError as error:
        variable = re.match(r"TELEFLOP_\w+", error.detail)
        fix = f"unset {variable[0]}" if variable else None
        yield Finding("settings", Verdict.PROBLEM, error.detail, fix)
    else:
        yield from _device(settings.device)
        yield _server()
        yield _folder(settings.data_dir)
    yield _service(url, key)


def _device(device: Device) -> Iterator[Finding]:
    if device is Device.CPU:
        yield Finding("device", Verdict.NOTE, "The device is set to cpu, so no GPU was looked for.")
        return
    findings = list(examine())
    yield from findings
    if device is Device.CUDA and findings[-1].verdict is Verdict.NOTE:
        detail = "The device is set to cuda, so without a GPU no worker will start."
        yield Finding("device", Verdict.PROBLEM, detail, "export TELEFLOP_DEVICE=auto")


def _server() -> Finding:
    """The embedded server. Nothing is installed here."""
    cached = cache_dir() / "valkey"
    try:
        if valkey.on_path() or (cached / "installed").exists():
            path = valkey.find()
            return Finding("server", Verdict.OK, f"{path} {valkey.version(path)}".strip())
    except TeleflopError as error:
        is_ours = error.detail.startswith(str(cached))
        advice = "It can be installed afresh." if is_ours else "Reinstall it, or take it off PATH."
        fix = f"rm -r {shlex.quote(str(cached))}" if is_ours else None
        return Finding("server", Verdict.PROBLEM, f"{error.detail} {advice}", fix)
    detail = (
        "There is no valkey-server or redis-server of version 7 or newer on PATH. `teleflop serve` "
        "will install one from conda-forge, once. Without the internet, install one yourself."
    )
    return Finding("server", Verdict.NOTE, detail)


def _folder(root: Path) -> Finding:
    """The data folder. It is not made here."""
    from teleflop.storage.folder import FORMAT_FILE, Folder

    elsewhere = "export TELEFLOP_DATA_DIR=ANOTHER_FOLDER"
    nearest = next(path for path in (root, *root.parents) if os.path.lexists(path))
    try:
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise TeleflopError(f"{nearest} is not a folder that you may write in.")
        if any((root / name).exists() for name in (FORMAT_FILE, "arrays", "scratch", "redis")):
            Folder(root)  # which refuses a later format, and what is not Teleflop's
    except TeleflopError as error:
        return Finding("data folder", Verdict.PROBLEM, error.detail, elsewhere)
    free = shutil.disk_usage(nearest).free
    detail = f"{root}{'' if nearest == root else ' (not made yet)'}, with {size(free)} free"
    if free < _LOW_SPACE_BYTES:
        return Finding("data folder", Verdict.NOTE, f"{detail}. That is little.", elsewhere)
    return Finding("data folder", Verdict.OK, detail)


def _service(url: str | None, key: str | None) -> Finding:
    try:
        with connected(url, key, _TIMEOUT_SECONDS) as http:
            workers = list(paginate(http, "workers"))
    except Unauthorized as error:
        fix = "teleflop keys create NAME  # on the service's machine"
        return Finding("service", Verdict.PROBLEM, error.detail, fix)
    except TeleflopError as error:
        remedy = next((fix for word, fix in _REMEDIES.items() if word in error.detail), None)
        is_expected = url is None and remedy == "teleflop serve"  # None was said to run.
        verdict = Verdict.NOTE if is_expected else Verdict.PROBLEM
        return Finding("service", verdict, error.detail, remedy)
    if not workers:
        detail = f"{http.url} answers, but has no worker, so jobs wait."
        return Finding("service", Verdict.PROBLEM, detail, "teleflop worker --redis-url ITS_URL")
    devices = ", ".join(f"{w['device']}: {w['device_name'] or 'starting'}" for w in workers)
    return Finding("service", Verdict.OK, f"{http.url} answers. Its workers: {devices}")


def _print(finding: Finding) -> None:
    verdict = f"{finding.verdict:<9}"
    if sys.stdout.isatty():
        verdict = typer.style(verdict, fg=_COLOURS[finding.verdict])
    width = max(min(shutil.get_terminal_size().columns, 100) - len(_INDENT), 30)
    text = plain(" ".join(finding.detail.split()))
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    if finding.mend:  # On one line, so that it can be pasted.
        lines.append(f"$ {plain(finding.mend)}")
    print(f"{verdict}{finding.check:<13}" + f"\n{_INDENT}".join(lines), flush=True)
