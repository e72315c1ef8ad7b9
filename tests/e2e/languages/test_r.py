"""clients/r passes R CMD check against a real service, and docs/r.md runs as it stands."""

import os
import re

import pytest

from e2e.languages.harness import code_blocks, run
from support import ROOT
from support.programs import conda_environment

# An R on PATH may lack these libraries, so it is always conda-forge's.
PACKAGES = ["r-base 4.5.*", "r-codetools", "r-curl", "r-jsonlite", "r-matrix", "r-testthat"]


@pytest.fixture
def r(environment, tmp_path):
    """The environment of a user with R, and an empty library."""
    (tmp_path / "library").mkdir()
    # The check asks each repository for its index, so the only one is an empty folder.
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    (tmp_path / "profile").write_text(f'options(repos = c(CRAN = "{tmp_path.as_uri()}"))\n')
    return environment | {
        "PATH": os.pathsep.join([str(conda_environment("r", *PACKAGES)), os.environ["PATH"]]),
        "R_LIBS": str(tmp_path / "library"),
        "R_PROFILE_USER": str(tmp_path / "profile"),
        # Compiling to bytecode takes longer than these short runs gain by it.
        "R_COMPILE_PKGS": "0",
        "R_ENABLE_JIT": "0",
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
    }


def test_the_package_passes_its_check_and_skips_no_test(r, tmp_path):
    run(["R", "CMD", "build", ROOT / "clients/r"], r, tmp_path)
    (package,) = tmp_path.glob("teleflop_*.tar.gz")
    whole_log = r | {"_R_CHECK_TESTS_NLINES_": "0"}
    log = run(["R", "CMD", "check", "--no-manual", package], whole_log, tmp_path)
    assert "Status: OK" in log, log
    tests = (tmp_path / "teleflop.Rcheck/tests/testthat.Rout").read_text()
    assert "FAIL 0 | WARN 0 | SKIP 0" in tests, tests


def test_the_manual_installs_it_and_prints_what_it_says(r, tmp_path):
    (install,) = code_blocks("r.md", "sh")
    run(["sh", "-ec", install], r)
    program = "".join(code_blocks("r.md", "r"))
    (tmp_path / "manual.R").write_text(program)
    printed = run(["Rscript", "manual.R"], r, tmp_path)
    said = re.findall(r"^#> (.*)", program, re.MULTILINE)
    assert [line.rstrip() for line in printed.splitlines()] == said
