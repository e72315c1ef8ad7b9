"""The commands, as a user runs them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from support import TELEFLOP, Api, until
from teleflop import Client


def teleflop(*args, cwd=None, **environment):
    command = [*TELEFLOP, *map(str, args)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_serve_says_how_to_try_it_and_leaves_no_process(start_service, device, how):
    service = start_service("--gateways=2")
    assert service.url.startswith("http://127.0.0.1:")
    assert re.search(rf"device +{device}: \S", service.banner)
    if shutil.which("curl"):
        line = re.search(r"curl .*\n.*", service.banner)[0]
        job = json.loads(subprocess.run(line, shell=True, capture_output=True).stdout)
        assert job["outputs"]["result"]["data"] == [19, 22, 43, 50]
    service.api.upload([1] * 100_000)  # which starts a helper process
    processes = service.processes()
    ports = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
    assert ports == {"127.0.0.1"}
    assert service.stop(how) == 0
    assert not [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    assert service.log.read_text() == ""


def test_serve_refuses_a_folder_or_a_port_that_is_in_use(service, tmp_path):
    done = teleflop("serve", "--port=0", "--data-dir", service.data_dir)
    assert (done.returncode, "Another `teleflop serve`" in done.stderr) == (1, True)
    done = teleflop("serve", "--port", service.url.rpartition(":")[2], "--data-dir", tmp_path)
    assert (done.returncode, "--port" in done.stderr) == (1, True)


def test_the_data_folder_has_a_format_version_and_a_later_one_is_refused(service, tmp_path):
    assert json.loads((service.data_dir / "teleflop.json").read_text()) == {"format": 1}
    (tmp_path / "teleflop.json").write_text('{"format": 99}')
    done = teleflop("serve", "--port=0", "--data-dir", tmp_path)
    assert (done.returncode, "format 99" in done.stderr) == (1, True)


@pytest.mark.parametrize("command", ["serve", "worker", "demo"])
def test_cuda_without_a_gpu_is_an_error_that_says_why(command, tmp_path):
    done = teleflop(
        command, "--device=cuda", CUDA_VISIBLE_DEVICES="", TELEFLOP_DATA_DIR=str(tmp_path)
    )
    assert done.returncode == 1
    assert re.search("no GPU can be used: .*NVIDIA driver", done.stderr)


def test_a_bad_setting_is_named():
    assert "TELEFLOP_PORT cannot be 'http'" in teleflop("serve", TELEFLOP_PORT="http").stderr


def test_gateway_and_worker_run_alone_against_a_redis_url(service, device, tmp_path):
    shared = ["--redis-url", f"{service.redis_url}?db=1", "--data-dir", tmp_path]
    command = [*TELEFLOP, "gateway", "--port=0", *shared]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True)]
    try:
        url = re.search(r"http://\S+", processes[0].stdout.readline())[0]
        assert Api(url).request("GET", "/readyz").status == 503
        job = Client(url).submit("gemm", a=np.ones((200, 200)), b=np.ones((200, 200)))
        processes.append(subprocess.Popen([*TELEFLOP, "worker", f"--device={device}", *shared]))
        assert (job.wait(60).outputs["result"].numpy() == 200).all()
        processes[1].terminate()
        assert processes[1].wait(30) == 0
        until(lambda: not Api(url).get("/v1/workers")["items"])
    finally:
        for process in processes:
            process.terminate()
            process.communicate(timeout=30)


def test_run_prints_or_saves(service, tmp_path):
    def run(*args):
        done = teleflop("run", *args, cwd=tmp_path, TELEFLOP_URL=service.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    np.save(tmp_path / "A.npy", np.array([[1.0, 2], [3, 4]]))
    (tmp_path / "n.txt").write_text("1" + "0" * 30 + "\n")
    assert run("gemm", "a=A.npy", "b=[[1],[1]]", "alpha=0.5") == "[[1.5],\n [3.5]]\n"
    run("gemm", "a=A.npy", "b=A.npy", "trans_b=transpose", "-o", "C.npy")
    assert np.load(tmp_path / "C.npy").tolist() == [[5, 11], [11, 25]]
    assert run("elementwise", "expr=x * x", "args.x=A.npy") == "[[ 1.,  4.],\n [ 9., 16.]]\n"
    assert run("bigint_mul", "a=n.txt", f"b=-{2**70}") == f"{-(2**70) * 10**30}\n"
    assert run("random", "shape=2,3", "seed=7", "-o", "r.json") == "seed: 7\n"
    assert json.loads((tmp_path / "r.json").read_text())["shape"] == [2, 3]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["gemmm"], "Did you mean 'gemm'?"),
        (["fft", "x=[1]", "timeout=3"], "no field 'timeout'"),
        (["fft", "x=[1]", "x=[2]"], "twice"),
        (["concatenate", "arrays=1"], "arrays.0"),
        (["fft", "x=[1]", "-o", "x.txt"], "kept as arr_"),
        (["gemm", "a"], "NAME=VALUE"),
        (["gemm", "a=missing.npy"], "'missing.npy' is not a file"),
        (["gemm", "a=[[1]]", "b=[[1,2],[3,4]]"], "2 rows"),
        (["fft", "x=[1]", "-o", "x.xyz"], ".npy"),
    ],
)
def test_run_reports_a_mistake_in_one_line(service, args, words):
    done = teleflop("run", *args, "--url", service.url)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr


def test_run_says_when_the_service_is_down(start_service):
    service = start_service()
    service.stop()
    done = teleflop("run", "fft", "x=[1]", "--url", service.url)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "teleflop serve" in done.stderr


def test_importing_the_client_pulls_in_no_server_package():
    code = "import sys, teleflop; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "urllib3" in loaded.split()
    assert not {"fastapi", "uvicorn", "redis", "rq", "scipy", "cupy"} & set(loaded.split())
