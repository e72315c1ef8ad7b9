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


def test_the_examples_and_its_own_tests_pass(octave, user):
    tests = "disp('TESTS'); addpath('clients/matlab/tests'); run_tests"
    output = run([*octave, "\n".join([*code_blocks("matlab.md", "matlab"), tests])], user)
    printed, _, tested = output.partition("TESTS\n")
    assert "passed a_hundred_megabytes_go_each_way" in tested
    assert printed.split()[:2] == ["x", "="]
    assert [float(word) for word in printed.split()[2:4]] == [1, 2]
    assert "2x2 float64 on the service: @stiffness (arr_" in printed
    assert printed.endswith("teleflop:singular_matrix\n")


@pytest.mark.parametrize("moment", ["in_the_call", "once_accepted", "sparing_curl"])
def test_an_interrupt_cancels_the_job(octave, user, moment):
    """A terminal interrupts curl too, and a desktop only the interpreter."""
    api, is_polling = Keyed(user["TELEFLOP_URL"], user["TELEFLOP_KEY"]), moment == "once_accepted"
    url = f"{user['TELEFLOP_FLAKY_URL']}/slow" if is_polling else user["TELEFLOP_URL"]
    script = f"""{INSTALL}; gpu = teleflop.connect('{url}'); p = gpu.pipeline();
        p.run(p.repeat(1e9, @(x) p.elementwise('cos(x)', 'x', x), 1), 'label', '{moment}');"""

    def statuses():
        return [job["status"] for job in api.get(f"/v1/jobs?label={moment}")["items"]]

    with subprocess.Popen([*octave, script], env=user, cwd=ROOT, process_group=0) as process:
        try:
            until(lambda: statuses() == ["running"])
            # After the catalogue and the call come the polls.
            until(lambda: Path(user["CURL_LOG"]).read_text().count("\n") >= 2 + is_polling)
        finally:
            (os.kill if moment == "sparing_curl" else os.killpg)(process.pid, signal.SIGINT)
    until(lambda: statuses() == ["cancelled"])
