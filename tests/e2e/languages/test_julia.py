"""The Julia package, installed as docs/julia.md says."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from e2e.languages.harness import code_blocks, run
from support import ROOT, Keyed, until
from support.programs import program

# Without a registry, Pkg would download one.
EMPTY_REGISTRY = 'name = "Empty"\nuuid = "5d0c0f0e-6a53-4c0b-9d0a-7a1f3c2b9e11"\n[packages]\n'

INTERRUPTED = """
using Teleflop
Base.exit_on_sigint(false)
for url in (ENV["TELEFLOP_URL"], ENV["TELEFLOP_FLAKY_URL"] * "/slow")
    gpu = Teleflop.connect(url)
    p = pipeline(gpu)
    loop = repeat(pass -> (; x=p.elementwise("cos(x)"; args=(; pass.x))), p, 10^9; x=1.0)
    try
        run(p, loop.x; label="endless", timeout=60)
    catch error
        println(typeof(error), " ", gpu.asum([1.0, -2]))
        readline()
    end
end
"""


@pytest.fixture(scope="module")
def installed(environment, tmp_path_factory):
    """The environment of a Julia that has the package, in a depot of its own."""
    folder, depot = Path(program("julia", "julia")).parent, tmp_path_factory.mktemp("depot")
    (depot / "registries/Empty").mkdir(parents=True)
    (depot / "registries/Empty/Registry.toml").write_text(EMPTY_REGISTRY)
    environment = environment | {
        "PATH": f"{folder}{os.pathsep}{environment['PATH']}",
        "JULIA_DEPOT_PATH": f"{depot}{os.pathsep}",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_PKG_SERVER": "",
    }
    run(["sh", "-c", *code_blocks("julia.md", "sh")], environment)
    return environment


def test_its_own_tests_and_the_docs_pass(installed, tmp_path):
    examples = tmp_path / "examples.jl"
    examples.write_text("\n".join(["module Examples", *code_blocks("julia.md", "julia"), "end"]))
    files = [examples, ROOT / "clients/julia/test/runtests.jl"]
    output = run(["julia", "-O0", "-e", "foreach(include, ARGS)", *files], installed)
    assert "Test Summary" in output
    assert "Warning" not in output


def test_an_interrupt_cancels_the_job_and_the_client_goes_on(installed, proxy):
    api = Keyed(installed["TELEFLOP_URL"], installed["TELEFLOP_KEY"])

    def jobs(status):
        return api.get(f"/v1/jobs?label=endless&status={status}")["items"]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["julia", "-O0", "-e", INTERRUPTED], env=installed, **pipes) as julia:
        try:
            for count in (1, 2):  # during the call, and after its 202
                until(lambda: any(job["progress"] for job in jobs("running")), 60)
                if count == 2:  # A job may run before its client has read the 202.
                    until(lambda: jobs("running")[0]["id"] in proxy.paths[-1])
                julia.send_signal(signal.SIGINT)
                assert julia.stdout.readline() == "InterruptException 3.0\n"
                until(lambda count=count: len(jobs("cancelled")) == count)
                print(file=julia.stdin, flush=True)
        finally:
            julia.kill()
