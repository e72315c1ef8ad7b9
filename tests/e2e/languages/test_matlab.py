"""The client for MATLAB, as Octave runs it."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from e2e.languages.harness import code_blocks, run
from support import ROOT, Keyed, until
from support.programs import program

INSTALL = code_blocks("matlab.md", "matlab")[0].splitlines()[0]

SPY = """#!/bin/sh
echo "$(ls -ld . | cut -c1-10) $*" >> "$CURL_LOG"
exec {curl} "$@"
"""


@pytest.fixture(scope="module")
def octave():
    return [program("octave-cli", "octave"), "--quiet", "--norc", "--no-history", "--eval"]


@pytest.fixture
def user(environment, octave, tmp_path):
    """An environment in which curl logs how it is run, and no temporary file may be left."""
    scratch, spy = tmp_path / """a "b" $c `d` 'e' [f]""", tmp_path / "curl"
    scratch.mkdir()
    spy.write_text(SPY.format(curl=shutil.which("curl")))
    spy.chmod(0o700)
    yield environment | {
        "OCTAVE_HOME": str(Path(octave[0]).resolve().parents[1]),
        "PATH": f"{tmp_path}:{environment['PATH']}",
        "TMPDIR": str(scratch),
        "CURL_LOG": str(tmp_path / "log"),
    }
    assert not list(scratch.iterdir())
    assert set((tmp_path / "log").read_text().splitlines()) == {"drwx------ -q -gsS -K config"}


def test_its_own_tests_pass(octave, user):
    printed = run([*octave, f"{INSTALL}; addpath('clients/matlab/tests'); run_tests"], user)
    assert "passed a_hundred_megabytes_go_each_way" in printed


def test_the_examples_run(octave, user):
    printed = run([*octave, "\n".join(code_blocks("matlab.md", "matlab"))], user)
    assert printed.split()[:2] == ["x", "="]
    assert [float(word) for word in printed.split()[2:4]] == [1, 2]
    assert "2x2 float64 on the service: @stiffness (arr_" in printed
    assert printed.endswith("teleflop:singular_matrix\n")


@pytest.mark.parametrize("route", ["URL", "FLAKY_URL"], ids=["in the call", "once accepted"])
def test_an_interrupt_cancels_the_job(octave, user, route):
    api = Keyed(user["TELEFLOP_URL"], user["TELEFLOP_KEY"])
    url = user[f"TELEFLOP_{route}"] + ("/slow" if route == "FLAKY_URL" else "")
    script = f"""{INSTALL}; gpu = teleflop.connect('{url}'); p = gpu.pipeline();
        p.run(p.repeat(1e9, @(x) p.elementwise('cos(x)', 'x', x), 1), 'label', '{route}');"""

    def statuses():
        return [job["status"] for job in api.get(f"/v1/jobs?label={route}")["items"]]

    def is_waiting():
        requests = len(Path(user["CURL_LOG"]).read_text().splitlines())
        return route == "URL" or requests > 2  # The catalogue, the call, and then its polls.

    with subprocess.Popen([*octave, script], env=user, cwd=ROOT, process_group=0) as process:
        try:
            until(lambda: statuses() == ["running"] and is_waiting())
        finally:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    until(lambda: statuses() in ([], ["cancelled"]))
