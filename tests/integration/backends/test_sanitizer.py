"""What no test of values can see: races, and accesses that only a GPU refuses."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
@pytest.mark.parametrize("folder", ["backends.bigint", "graph", "ops"])
def test_compute_sanitizer_finds_nothing(folder, tool):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer, of the CUDA toolkit, is not installed")
    # The bindings ask the driver for functions that it may not have. We check our own calls.
    options = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
    command = ["compute-sanitizer", *options, sys.executable]
    run = subprocess.run(
        [*command, "-m", f"integration.{folder}.exercise"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        cwd=ROOT / "tests",
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, (run.stdout + run.stderr)[:3000]
    assert "SUMMARY: 0 " in run.stdout, run.stdout[:3000]
