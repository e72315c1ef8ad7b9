"""`teleflop doctor`, on machines that are built here: a fake driver, and fake wheels."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
import venv
from contextlib import nullcontext

import pytest

from support import ROOT
from support.commands import answering, closed_port, in_process
from support.programs import missing
from teleflop_worker.doctor import hardware, software

A_WORKER = {"device": "cpu", "device_name": "abacus"}
PACKAGES = {"nvmath-python": "1.1.0", "cuda-core": "1.3.1", "cuda-pathfinder": "1.10.2"}
CUDA_12 = {"cupy-cuda12x": "14.3.0", "cuda-bindings": "12.9.11", **PACKAGES}
CUDA_13 = {"cupy-cuda13x": "14.2.0", "cuda-bindings": "13.5.1", **PACKAGES}
LIBRARIES = """libcudart.so.13 libnvrtc.so.13 libnvJitLink.so.13 libcublas.so.13 libcufft.so.12
libcusparse.so.12 libcusolver.so.12 libcurand.so.10""".split()  # noqa: SIM905

# NVIDIA's own would also find whatever toolkit this machine has.
PATHFINDER = """
import ctypes, pathlib, types

class DynamicLibNotFoundError(RuntimeError): ...

def load_nvidia_dynamic_lib(name):
    for path in pathlib.Path(__file__).parent.glob(f"lib{name}.so.*"):
        ctypes.CDLL(path)
        return types.SimpleNamespace(abs_path=str(path))
    raise DynamicLibNotFoundError(name)
"""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A folder with the fake driver, and a Python that has no package."""
    folder = tmp_path_factory.mktemp("machine")
    compiler = shutil.which("cc") or missing("there is no C compiler to build a fake driver")
    source = ROOT / "tests/support/fake_driver.c"
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True
    )
    venv.create(folder / "python", symlinks=True)
    return folder


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Gives the exit code, and the findings by check. The last of each check's is kept."""
    monkeypatch.setenv("TELEFLOP_DATA_DIR", str(tmp_path / "data"))

    def run(*args):
        done = in_process("doctor", "--json", *args)
        assert done.err == ""
        return done.code, {finding["check"]: finding for finding in done.json()}

    with answering(lambda path: (200, {"items": [A_WORKER]})) as url:
        monkeypatch.setenv("TELEFLOP_URL", url)
        yield run


@pytest.fixture
def machine(parts, tmp_path, monkeypatch):
    """Installs fake wheels, and sets what the driver says. Gives the folder of the libraries."""
    site = tmp_path / "site"

    def build(wheels, **environment):
        for name, version in wheels.items():
            (info := site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        for package in ("pip", "cuda", *["cupy"] * any("cupy" in name for name in wheels)):
            (site / package).mkdir(parents=True)
        (site / "cuda/pathfinder.py").write_text(PATHFINDER)
        for name in LIBRARIES:
            shutil.copy(parts / "libcuda.so.1", site / "cuda" / name)
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        return site / "cuda"

    monkeypatch.setattr(sys, "executable", str(parts / "python/bin/python"))
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(map(str, [site, ROOT / "app", ROOT / "workers"]))
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(parts))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return build


def reinstall(cuda, *removed):
    pip = f"{shlex.quote(sys.executable)} -m pip"
    steps = [
        f"cd {shlex.quote(str(ROOT))}",
        *[f"{pip} uninstall -y {' '.join(removed)}"] * bool(removed),
        f"{pip} install -c requirements/cuda{cuda}.txt -e '.[cuda{cuda}]'",
    ]
    return " && ".join(steps)


@pytest.mark.parametrize(
    ("wheels", "driver", "check", "words", "mend"),
    [
        ({}, {}, "cupy", "not installed", [13]),
        ({}, {"FAKE_CUDA": 12040}, "cupy", "not installed", [12]),
        (CUDA_12 | CUDA_13, {}, "cupy", "overwrite", [13, "cupy-cuda12x", "cupy-cuda13x"]),
        (
            CUDA_13 | {"nvidia-cublas": "13.1", "nvidia-curand": "10.4"},
            {"FAKE_CUDA": 12080},
            "cupy",
            "the driver has CUDA 12",
            [12, "cupy-cuda13x", "nvidia-cublas"],
        ),
        (CUDA_13, {"FAKE_CAPABILITY": 70}, "cupy", "on the Fake 0", [12, "cupy-cuda13x"]),
        ({"cupy-cuda11x": "13.6.0"}, {}, "cupy", "for CUDA 11", [13, "cupy-cuda11x"]),
        ({"cupy-cuda13x": "13.6.0"}, {}, "cupy", "too old", [13, "cupy-cuda13x"]),
        ({"cupy-rocm-7-0": "14.2.0"}, {}, "cupy", "AMD", [13, "cupy-rocm-7-0"]),
        ({"cupy-cuda12x": "14.3.0"}, {}, "packages", "nvmath-python", [12]),
        (CUDA_13 | {"cuda-bindings": "12.9.1"}, {}, "packages", "cuda-bindings is 12.9.1", [13]),
        (CUDA_12, {}, "libraries", "libcublas.so.13 is not for CUDA 12", [12]),
    ],
)
def test_a_wrong_install_gets_the_command_that_mends_it(
    doctor, machine, wheels, driver, check, words, mend
):
    machine(wheels, **driver)
    code, found = doctor()
    assert (code, found["driver"]["verdict"], found[check]["verdict"]) == (1, "ok", "problem")
    assert words in found[check]["detail"]
    assert found[check]["mend"] == reinstall(*mend)
    assert "worker" not in found


def test_a_cupy_that_lost_its_files_is_installed_again(doctor, machine):
    machine(CUDA_13).with_name("cupy").rmdir()
    assert doctor()[1]["cupy"]["mend"] == reinstall(13, "cupy-cuda13x")


def test_missing_and_damaged_libraries_are_named_together(doctor, machine):
    libraries = machine(CUDA_13 | {"nvidia-cufft": "12.0", "nvidia-cusolver": "12.0"})
    (libraries / "libcublas.so.13").unlink()
    (libraries / "libcufft.so.12").write_bytes(b"\x7fELF")
    code, found = doctor()
    assert (code, found["libraries"]["mend"]) == (1, reinstall(13, "nvidia-cufft"))
    assert "it needs: libcublas. libcufft cannot be loaded: " in found["libraries"]["detail"]


def test_with_every_part_in_place_the_last_check_is_to_start_a_worker(doctor, machine):
    machine(CUDA_13)
    _, found = doctor()
    assert {found[name]["verdict"] for name in ("gpu", "cupy", "packages", "libraries")} == {"ok"}
    assert found["gpu"]["detail"] == "Fake 1, compute capability 9.0"
    assert "cannot start: ModuleNotFoundError" in found["worker"]["detail"]  # No fake computes.


@pytest.mark.parametrize(
    ("driver", "check", "verdict", "words", "mend"),
    [
        ({"FAKE_CUDA": 11080}, "driver", "problem", "CUDA 11.8", ...),
        ({"FAKE_STATUS": 803}, "driver", "problem", "kernel module", "sudo reboot"),
        ({"FAKE_STATUS": 34}, "driver", "problem", "stub", "unset LD_LIBRARY_PATH"),
        ({"FAKE_STATUS": 7}, "driver", "problem", "7: something is amiss", "nvidia-smi"),
        ({"FAKE_CRASH": 1}, "driver", "problem", "killed by SIGKILL", None),
        ({"CUDA_VISIBLE_DEVICES": ""}, "gpu", "problem", "is ''", "unset CUDA_VISIBLE_DEVICES"),
        (
            {"CUDA_VISIBLE_DEVICES": "0,7,1"},
            "gpu",
            "note",
            "'7' is no",
            "unset CUDA_VISIBLE_DEVICES",
        ),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "gpu", "ok", "is '1'", None),
    ],
)
def test_what_the_driver_says_is_explained(doctor, machine, driver, check, verdict, words, mend):
    machine({}, **driver)
    found = doctor()[1][check]
    assert (found["verdict"], words in found["detail"]) == (verdict, True)
    assert mend in (..., found["mend"])


def test_a_driver_that_hangs_does_not_hang_the_doctor(doctor, machine, monkeypatch):
    machine({}, FAKE_HANG=1)
    monkeypatch.setattr("teleflop_worker.doctor._TIMEOUT_SECONDS", 0.5)
    code, found = doctor()
    assert (code, "hung" in found["driver"]["detail"], found["service"]["verdict"]) == (
        1,
        True,
        "ok",
    )


def test_no_driver_is_a_problem_only_where_there_is_a_card(tmp_path, monkeypatch):
    def finding():
        (found,) = hardware.check(None)
        return found

    monkeypatch.setattr(hardware, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(hardware, "_CONTAINER_MARKS", [tmp_path / "container"])
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID_LIKE": "ubuntu debian"})
    (card := tmp_path / "0000:01:00.0").mkdir()
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text("0x040300\n")  # sound
    assert (finding().verdict, finding().mend) == ("note", None)
    (card / "class").write_text("0x030200\n")
    assert finding().verdict == "problem"
    assert finding().mend == "sudo ubuntu-drivers install && sudo reboot"
    (tmp_path / "container").touch()
    assert "--gpus all" in finding().mend


def test_no_driver_is_a_problem_where_cuda_was_asked_for(doctor, machine, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # It hides any real one.
    machine({}, LD_LIBRARY_PATH=tmp_path)
    code, found = doctor("--device=cuda")
    assert (code, "no NVIDIA driver" in found["driver"]["detail"]) == (1, True)


def test_the_oldest_cupy_is_the_one_that_the_extras_ask_for():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    wanted = ">={}.{},".format(*software.OLDEST_CUPY)
    assert all(wanted in extras[name][0] for name in ("cuda12", "cuda13"))


def test_a_healthy_machine_passes_and_is_left_as_it_was(doctor, service, tmp_path):
    done = in_process("doctor", "--device=cpu", "--url", service.url)
    assert (done.code, done.err) == (0, "")
    assert f"ok       service      {service.url} answers." in done.out
    assert "\nok       server  " in done.out
    assert not (tmp_path / "data").exists()


def test_a_bad_folder_server_or_setting_is_a_problem(doctor, tmp_path, monkeypatch):
    def problem(check, *args):
        code, found = doctor("--device=cpu", *args)
        assert (code, found[check]["verdict"]) == (1, "problem")
        return f"{found[check]['detail']} {found[check]['mend']}"

    (tmp_path / "teleflop.json").write_text('{"format": 99}')
    assert "format 99" in problem("data folder", "--data-dir", tmp_path)
    assert "not a folder" in problem("data folder", "--data-dir", tmp_path / "teleflop.json/x")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TELEFLOP_CACHE_DIR", str(tmp_path))
    assert "will install" in doctor("--device=cpu")[1]["server"]["detail"]
    (tmp_path / "valkey").mkdir()
    (tmp_path / "valkey/installed").touch()
    assert f"rm -r {tmp_path / 'valkey'}" in problem("server")
    monkeypatch.setenv("TELEFLOP_PORT", "http")
    assert "unset TELEFLOP_PORT" in problem("settings")


@pytest.mark.parametrize(
    ("script", "verdict", "words"),
    [
        ("echo Redis server v=6.2.14 sha=0", "note", "version 7 or newer"),
        ("echo Redis server v=7.0.15 sha=0", "ok", "redis-server 7.0.15"),
        ("exit 127", "problem", "take it off PATH"),
    ],
)
def test_a_server_on_path_is_judged_as_serve_judges_it(
    doctor, tmp_path, monkeypatch, script, verdict, words
):
    (server := tmp_path / "redis-server").write_text(f"#!/bin/sh\n{script}\n")
    server.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TELEFLOP_CACHE_DIR", str(tmp_path))
    found = doctor("--device=cpu")[1]["server"]
    assert (found["verdict"], words in found["detail"]) == (verdict, True)


def test_a_service_that_cannot_be_used_is_explained(doctor, monkeypatch):
    def problem(server):
        with server as url:
            code, found = doctor("--device=cpu", "--url", url)
        assert (code, found["service"]["verdict"]) == (1, "problem")
        return f"{found['service']['detail']} {found['service']['mend']}"

    refusal = {"code": "unauthorized", "status": 401, "detail": "The key is not known."}
    assert "teleflop serve" in problem(closed_port())
    assert "is not Teleflop" in problem(answering(lambda path: (200, b"<html>")))
    assert "no worker" in problem(answering(lambda path: (200, {"items": []})))
    assert "TELEFLOP_KEY" in problem(answering(lambda path: (401, refusal)))
    monkeypatch.setattr("teleflop.cli.commands.doctor._TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert "did not answer" in problem(nullcontext(f"127.0.0.1:{mute.getsockname()[1]}"))


@pytest.mark.gpu
def test_a_real_gpu_passes_every_check(doctor, monkeypatch):
    code, found = doctor("--device=cuda")
    checks = ("driver", "gpu", "cupy", "packages", "libraries", "worker")
    assert (code, [found[name]["verdict"] for name in checks]) == (0, ["ok"] * 6), found
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code, found = doctor()
    assert (code, found["gpu"]["mend"]) == (1, "unset CUDA_VISIBLE_DEVICES")
