"""`pip install ./clients/python` gives a laptop the client, and nothing of the service."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support import ROOT
from support.programs import missing

CLIENT = ROOT / "clients/python"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def needed(requirements):
    """The installed distributions that these requirements lead to."""
    found = {}
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            package = distribution(requirement.name)
            found |= {package.name: package} | needed(package.requires)
    return found


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """An empty environment, with the wheel and links to this one's copies of what it asks for."""
    pytest.importorskip("hatchling")
    home = tmp_path_factory.mktemp("laptop")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", home, CLIENT]
    subprocess.run(build, check=True, capture_output=True)  # an sdist, and a wheel from that
    venv.create(home, symlinks=True)
    (site,), (wheel,) = home.glob("lib/*/site-packages"), home.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    install = [*pip, "install", "--quiet", "--no-index", "--no-deps", wheel]
    subprocess.run(install, check=True, env=ENVIRONMENT)
    for package in needed(project(CLIENT)["dependencies"]).values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(package.locate_file(name))
    return home


def run(laptop, program, *args, url="", **options):
    command, environment = [laptop / "bin" / program, *args], ENVIRONMENT | {"TELEFLOP_URL": url}
    return subprocess.run(
        command, env=environment, cwd=laptop, capture_output=True, text=True, **options
    )


def test_it_asks_for_what_the_service_does_and_is_the_same_release():
    client, whole = project(CLIENT), project(ROOT)
    assert set(client["dependencies"]) < set(whole["dependencies"])
    for field in ("version", "requires-python", "scripts"):
        assert client[field] == whole[field]


@pytest.mark.parametrize("platform", ["windows", "aarch64-apple-darwin", "x86_64-apple-darwin"])
def test_it_resolves_to_wheels_on(platform):
    uv = shutil.which("uv", path=f"{sys.prefix}/bin") or shutil.which("uv") or missing("no uv")
    command = [uv, "pip", "compile", CLIENT / "pyproject.toml", "--system-certs", "--no-build"]
    done = subprocess.run(
        [*command, f"--python-platform={platform}", "--python-version=3.11"],
        capture_output=True,
        text=True,
    )
    if "Failed to fetch" in done.stderr:
        missing("the package index cannot be reached")
    assert done.returncode == 0, done.stderr
    assert "numpy==" in done.stdout


def test_its_files_take_under_100_mb_without_bytecode(laptop):
    (site,) = laptop.glob("lib/*/site-packages")
    files = [Path(top, name) for top, _, names in os.walk(site, followlinks=True) for name in names]
    assert 30e6 < sum(file.stat().st_size for file in files if file.suffix != ".pyc") < 100e6


def test_all_of_it_imports_and_works_without_what_only_posix_has(laptop, service):
    code = """
import ctypes, importlib, os, pkgutil, signal, socket, subprocess, sys

for name in "fcntl grp pty pwd resource syslog termios tty".split():
    sys.modules[name] = None
del os.fork, os.register_at_fork, os.getuid, os.killpg, os.sched_getaffinity, socket.AF_UNIX
del signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE, signal.SIGALRM
ctypes.CDLL = None

import numpy as np, teleflop, teleflop.array_api as xp

assert teleflop.__file__.startswith(sys.prefix)
for module in pkgutil.walk_packages(teleflop.__path__, "teleflop."):
    importlib.import_module(module.name)
gpu, a = teleflop.Client(), np.arange(2.0**20).reshape(1024, 1024)
assert np.array_equal((gpu.asarray(a) + 1).numpy(), a + 1)
assert gpu.bigint_mul(a=3**100, b=-(7**100)) == -(21**100)
assert int(xp.sum(xp.arange(101))) == 5050
p = gpu.pipeline()
assert p.run((p.array([1.0, 2.0]) * 3).sum()) == 9
"""
    done = run(laptop, "python", "-c", code, url=service.url)
    assert done.returncode == 0, done.stderr


def test_without_scipy_a_sparse_result_can_be_saved_but_not_returned(laptop, service):
    code = """
import teleflop

gpu, fields = teleflop.Client(), {"rows": [0], "columns": [1], "values": [5], "shape": [2, 2]}
a = gpu.submit("sparse_from_coo", **fields).wait().outputs["result"]
assert (a @ [1, 2]).tolist() == [10, 0]
a.save("a.npz")
gpu.sparse_from_coo(**fields)
"""
    done = run(laptop, "python", "-c", code, url=service.url)
    assert "ImportError: The result is a sparse matrix, which needs SciPy" in done.stderr


def test_its_commands_work(laptop, service):
    done = run(laptop, "teleflop", "run", "gemm", "a=-", "b=[[7]]", url=service.url, input="[[6]]")
    assert "42" in done.stdout, done.stderr
    listed = run(laptop, "teleflop", "--help").stdout.split()
    assert {"run", "jobs", "arrays", "ops"} <= set(listed)


def test_each_command_that_it_lacks_says_what_to_install(laptop):
    (kept,) = laptop.glob("lib/*/site-packages/teleflop/cli/commands")
    commands = (ROOT / "app/teleflop/cli/commands").glob("*.py")
    lacking = [path.stem for path in commands if not (kept / path.name).exists()]
    assert "serve" in lacking
    code = f"from teleflop.cli.program import run; assert all(run([n]) == 1 for n in {lacking})"
    done = run(laptop, "python", "-c", code)
    assert (done.returncode, done.stderr.count("`pip install .`")) == (0, len(lacking)), done.stderr
