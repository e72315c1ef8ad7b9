"""The commands, as a user runs them."""

import contextlib
import io
import json
import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import tomllib

import numpy as np
import psutil
import pytest

from support import ROOT, TELEFLOP, Api, npy, until
from support.commands import answering, closed_port, in_process
from teleflop import Client
from teleflop.ops import CATALOGUE

CLIENTS = [
    ["run", "fft", "x=[1]"],
    ["jobs"],
    *(["jobs", verb, "job_1"] for verb in ("show", "wait", "cancel", "delete")),
    ["arrays"],
    ["arrays", "upload", __file__],
    *(["arrays", verb, "arr_1"] for verb in ("show", "download", "delete")),
]


def teleflop(*args, cwd=None, **environment):
    command = [*TELEFLOP, *map(str, args)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert "Traceback" not in done.stderr
    return done


def test_serve_says_how_to_try_it_and_leaves_no_process(start_service, device):
    service = start_service("--gateways=2")
    assert service.url.startswith("http://127.0.0.1:")
    assert re.search(rf"device +{device}: \S", service.banner)
    if shutil.which("curl"):
        line = re.search(r"curl .*\n.*", service.banner)[0]
        job = json.loads(subprocess.run(line, shell=True, capture_output=True).stdout)
        assert job["outputs"]["result"]["data"] == [19, 22, 43, 50]
    service.api.upload([1] * 100_000)  # which starts a helper process
    processes = service.processes()
    everyone = [psutil.Process(service.process.pid), *processes]
    ports = {c.laddr.ip for p in everyone for c in p.net_connections() if c.status == "LISTEN"}
    assert ports == {"127.0.0.1"}
    assert service.stop(signal.SIGINT) == 0
    assert not [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    assert service.log.read_text() == ""


def test_serve_refuses_a_folder_or_a_port_that_is_in_use(service, tmp_path):
    done = teleflop("serve", "--port=0", "--data-dir", service.data_dir)
    assert (done.returncode, "Another `teleflop serve`" in done.stderr) == (1, True)
    done = teleflop("serve", "--port", service.url.rpartition(":")[2], "--data-dir", tmp_path)
    assert (done.returncode, "--port" in done.stderr) == (1, True)


def test_gateways_share_their_port_with_each_other_and_no_other_service(start_service, tmp_path):
    service = start_service("--gateways=2")
    port = service.url.rpartition(":")[2]
    done = teleflop("serve", "--gateways=2", "--port", port, "--data-dir", tmp_path / "second")
    assert (done.returncode, "Address already in use. Choose" in done.stderr) == (1, True)
    callers = [Api(service.url) for _ in range(40)]
    assert all(caller.get("/healthz") for caller in callers)
    for gateway in service.processes("teleflop.gateway "):
        assert any(c.status == "ESTABLISHED" for c in gateway.net_connections("tcp"))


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


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("TELEFLOP_PORT", "http")
    assert "TELEFLOP_PORT cannot be 'http'" in in_process("serve").err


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


@pytest.fixture
def cli(service, tmp_path, monkeypatch):
    """Runs a command against the shared service, in an empty folder, and checks its exit code."""
    monkeypatch.setenv("TELEFLOP_URL", service.url)
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        done = in_process(*shlex.split(line))
        assert done.code == code, done.err
        return done

    return run


def test_run_prints_or_saves(cli, tmp_path):
    np.save("A.npy", np.array([[1.0, 2], [3, 4]]))
    (tmp_path / "n.txt").write_text("1" + "0" * 30 + "\n")
    assert cli("run gemm a=A.npy b=[[1],[1]] alpha=0.5").out == "[[1.5],\n [3.5]]\n"
    cli("run gemm a=A.npy b=@A.npy trans_b=transpose -o C.npy")
    assert np.load("C.npy").tolist() == [[5, 11], [11, 25]]
    assert cli("run elementwise 'expr=x * x' args.x=A.npy").out == "[[ 1.,  4.],\n [ 9., 16.]]\n"
    assert cli(f"run bigint_mul a=n.txt b=-{2**70}").out == f"{-(2**70) * 10**30}\n"
    assert cli("run random shape=2,3 seed=7 -o r.json").out == "seed: 7\n"
    assert json.loads((tmp_path / "r.json").read_text())["shape"] == [2, 3]
    assert cli("run copy x=[0.1,3] --json").json()["outputs"]["result"]["data"] == [0.1, 3]
    assert "-o FILE" in cli("run eye n=101").out
    assert "warning: " in cli("run solve a=[[1,0],[0,1e-30]] b=[1,1]").err


def test_the_suffix_or_the_flag_chooses_the_format(cli, tmp_path):
    import scipy.io

    third = [[1 / 3, 0], [0, 2]]
    for name in ("t.csv", "t.MTX", "t.bin", "t.dat --format tsv"):
        cli(f"run transpose x='{third}' -o {name}")
    assert np.loadtxt("t.csv", delimiter=",").tolist() == np.loadtxt("t.dat").tolist() == third
    assert scipy.io.mmread("t.MTX").tolist() == np.fromfile("t.bin").reshape(2, 2).tolist() == third
    assert np.load(io.BytesIO(cli("run eye n=1 -o -").data)).tolist() == [[1]]
    cli("run transpose x=[[0.5,1]] -o t.wav --sample-rate 8000")
    assert scipy.io.wavfile.read("t.wav")[0] == 8000
    assert "s is in f.s.npy" in cli(f"run svd a='{third}' -o f.npy").err
    np.testing.assert_allclose(np.load("f.npy") * np.load("f.s.npy") @ np.load("f.vh.npy"), third)


def test_files_are_stacked_and_their_columns_are_shown(cli, tmp_path):
    for name, text in {"a": "t,x,y\n0,1,2", "b": "t,x,y\n0,3,4", "c": "t,x\n0,5"}.items():
        (tmp_path / name).write_text(text)
    ref = cli("arrays upload --stack a b columns=2-").out.strip()
    assert re.search(r"columns +'x', 'y'", cli(f"arrays show {ref}").out)
    assert cli(f"arrays download {ref} --format csv --header").out == '"x","y"\n1,2\n3,4\n'
    assert cli(f"arrays download {ref} --format csv").out == "1,2\n3,4\n"
    assert "In 'c': Its shape is [2]" in cli("arrays upload --stack a b c", 1).err


def test_each_file_of_a_run_has_its_own_options_and_none_is_left_behind(cli, tmp_path, api):
    (tmp_path / "v").write_bytes(bytes([1, 2, 3, 4]))
    before = {array["ref"] for array in api.get("/v1/arrays")["items"]}
    x = "args.x=v args.x.format=raw args.x.dtype=uint8"
    y = "args.y.shape=2,1 args.y=v args.y.format=raw args.y.dtype=uint16"
    output = cli(f"run elementwise expr=x+y {x} {y} --json").json()["outputs"]["result"]
    assert output["data"] == [word + k for word in (0x201, 0x403) for k in (1, 2, 3, 4)]
    after = {array["ref"] for array in api.get("/v1/arrays?limit=3")["items"]}
    assert after - before == {output["ref"]}


def test_a_doubtful_file_names_its_option_and_what_was_skipped_is_told(cli, tmp_path):
    import scipy.io

    scipy.io.savemat("model.mat", {"K": 2 * np.eye(2), "M": np.eye(2)})
    (tmp_path / "loads.csv").write_text("node;force\n1;2,5\n2;0,5\n")
    refusal = cli("run solve a=model.mat b=loads.csv", code=1).err
    assert all(words in refusal for words in ("model.mat: ", "name=", "a.OPTION=VALUE"))
    done = cli("run solve a=model.mat a.name=K b=loads.csv b.columns=force -o x.csv")
    assert np.loadtxt("x.csv").tolist() == [1.25, 0.25]
    assert re.search("^loads.csv: skipped.*force", done.err, re.MULTILINE)
    assert "skipped" in cli("arrays upload model.mat name=M loads.csv").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run gemmm", "Did you mean 'gemm'?"),
        ("run fft x=[1] timeout=3", "no field 'timeout'"),
        ("run fft x=[1] x=[2]", "twice"),
        ("run fft x=", "is not a file"),
        ("run fft x=[1", "not valid JSON"),
        ("run fft x=" + "[" * 5000, "deep"),
        ("run fft x=~nobody-here/x", "is not a file"),
        ("run fft x=.", "Is a directory"),
        ("run fft x=empty", "empty: The file is empty"),
        ("run fft x=empty norm=orto", "Did you mean 'ortho'?"),
        ("run fft x=empty x.dtyp=int8", "Did you mean 'dtype'?"),
        ("run fft x=[1] x.dtype=int8", "x is not one"),
        ("run elementwise expr=1 args.\udcff=1", "cannot be a name"),
        ("run concatenate arrays=1", "arrays.0"),
        ("run fft x=[1] -o x.png", "or use .mat. It is kept as arr_"),
        ("run fft x=[1] -o x.csv --sample-rate 8000", "only for a .wav"),
        ("run fft x=[1] -o /dev/full --format npy", "No space left on device. It is kept as arr_"),
        ("run gemm a", "NAME=VALUE"),
        ("run gemm a=missing.npy", "'missing.npy' is not a file"),
        ("run gemm a=[[1]] b=[[1,2],[3,4]]", "2 rows"),
        ("run inv a=[[0]]", "singular"),
        ("run fft x=[1] -o x.xyz", ".npy"),
        ("run fft x=[1] -o no/x.npy", "no folder no"),
        ("run fft x=[1] -o .", "is a folder"),
        ("run fft x=[1] -o x --format cvs", "Did you mean 'csv'?"),
        ("run fft x=[1] --format csv", "-o -"),
        ("run fft x=[1] -o - --json", "share"),
        ("run fft x=[1] -o x.npy --no-wait", "jobs wait"),
        ("run fft x=[1] --timeout nan", "timeout"),
        ("run fft x=[1] --url http://[::1", "not a URL"),
        ("jobs show nothing", "no job"),
        ("jobs wait ''", "None of the jobs"),
        ("arrays download arr_1 -o x.npy", "no array"),
        ("arrays upload nothing.csv", "no file nothing.csv"),
        ("arrays upload name=A empty", "after the file"),
        ("arrays upload empty name=A name=B", "twice"),
        ("ops gemmm", "Did you mean 'gemm'?"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_a_mistake_is_reported_in_one_line(cli, tmp_path, line, words):
    if "/dev/full" in line and not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("there is no /dev/full")
    (tmp_path / "empty").touch()
    done = cli(line, code=1)
    assert (done.out, done.err.count("\n"), done.err[:7]) == ("", 1, "error: ")
    assert words in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["empty"]


@pytest.mark.parametrize("line", ["gpus", "run", "jobs --limit -1", "jobs --json show job_1"])
def test_a_wrong_flag_or_command_exits_with_2(cli, line):
    assert "--help" in cli(line, code=2).err


def test_a_job_is_started_listed_waited_for_and_deleted(cli, service):
    with service.suspended():
        job, other = (cli("run eye n=2 --no-wait --priority low").out.strip() for _ in range(2))
        assert "still queued" in cli(f"jobs wait {job} --timeout 0.1", code=124).err
        heading, *rows = cli("jobs --status queued").out.splitlines()
        assert heading.split() == ["ID", "OP", "STATUS", "DEVICE", "COMPUTE", "CREATED", "LABEL"]
        assert [row.split()[:3] for row in rows] == [[id, "eye", "queued"] for id in (other, job)]
        assert rows[0].index("queued") == heading.index("STATUS")
        done = cli(f"jobs cancel job_1 {other} --json", code=1)
        assert ([each["status"] for each in done.json()], "job_1" in done.err) == (
            ["cancelled"],
            True,
        )
    assert "cancelled" in cli(f"jobs wait {other}", code=1).err
    cli(f"jobs wait {job} -o eye.npy")
    assert np.load("eye.npy").tolist() == [[1, 0], [0, 1]]
    assert cli(f"jobs show {job} --json").json() == service.api.get(f"/v1/jobs/{job}")
    shown = cli(f"jobs show {job}").out
    assert re.search(r"^time +queued .*compute [\d.]+ ms", shown, re.MULTILINE)
    assert re.search(r"^output +result: arr_\w+, float64 \[2, 2\]$", shown, re.MULTILINE)
    done = cli("jobs list -n 1 --json")
    assert ([each["id"] for each in done.json()], "--limit 0" in done.err) == ([other], True)
    cli(f"jobs delete {job} {other}")
    assert not {job, other} & {each["id"] for each in cli("jobs --limit 0 --json").json()}


def test_a_failed_job_is_shown_with_its_error(cli):
    job = cli("run inv a=[[0]] --json", code=1).json()
    assert job["error"]["code"] == "singular_matrix"
    assert job["error"]["detail"] in cli(f"jobs show {job['id']}").out
    assert "failed: singular_matrix" in cli("jobs -n 1").out


def test_an_array_is_uploaded_listed_downloaded_and_deleted(cli, tmp_path):
    large = np.random.default_rng(1).random((1024, 512))
    np.save("a=b.npy", large)
    (tmp_path / "v").write_bytes(bytes([1, 2, 3]))
    first, second = cli("arrays upload a=b.npy v format=raw dtype=int8 --ttl 0").out.split()
    rows = [re.split("  +", row) for row in cli("arrays -n 2").out.splitlines()[1:]]
    assert rows == [
        [second, "int8", "[3]", "dense", "3 B", "never", "-", "-"],
        [first, "float64", "[1024, 512]", "dense", "4.0 MiB", "never", "-", "-"],
    ]
    assert cli(f"arrays show {second}").out.endswith("\n[1, 2, 3]\n")
    assert cli(f"arrays show {first} --json").json()["shape"] == [1024, 512]
    assert cli(f"run sum x={second}").out == "6\n"
    cli(f"arrays download {first} -o back.npy")
    assert (np.load("back.npy") == large).all()
    assert cli(f"arrays download {second} --format decimal").out == "1\n2\n3\n"
    cli(f"arrays delete {first} arr_1 {second}", code=1)
    cli(f"arrays show {second}", code=1)


def test_a_later_files_failure_does_not_lose_the_refs_before_it(cli, tmp_path):
    np.save("good.npy", np.arange(3))
    (tmp_path / "empty").touch()
    (array,) = cli("arrays upload good.npy empty --json", code=1).json()
    assert cli(f"run sum x={array['ref']}").out == "3\n"


def test_ops_lists_the_catalogue_and_shows_a_page_with_no_service(api, monkeypatch):
    names = [op["name"] for op in api.get("/v1/ops")["items"]]
    with closed_port() as url:
        monkeypatch.setenv("TELEFLOP_URL", url)
        assert re.findall(r"^  (\w+)  ", in_process("ops").out, re.MULTILINE) == names
        assert [op["name"] for op in in_process("ops", "--json").json()] == names
        page = in_process("ops", "gemm").out
    assert "alpha * op(a) @ op(b) + beta * c" in page
    assert re.search(r"\n  a +array +required +op\(a\) has shape \[\.\.\., m, k\]", page)
    assert re.search(r"\n  trans_a +choice +none +One of: none, transpose, conjugate", page)


def test_the_example_of_every_op_can_be_pasted(cli, api):
    for name, op in CATALOGUE.items():
        line = re.search(r"^  teleflop (run .*)", cli(f"ops {name}").out, re.MULTILINE)[1]
        outputs = cli(f"{line} --json").json()["outputs"]
        for output, expected in api.submit(name, op.example, "wait=60")["outputs"].items():
            same = ("dtype", "shape", "data", "text")
            assert [outputs[output].get(k) for k in same] == [expected.get(k) for k in same], line


def test_help_and_version_are_there():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert in_process("--version")[:2] == (0, f"teleflop {version}\n")
    manual = (ROOT / "docs/cli.md").read_text()
    for name in ("serve", "run", "jobs", "arrays", "ops", "doctor"):
        assert (name in in_process("--help").out, f"teleflop {name}" in manual) == (True, True)
    assert "[[1, 2], [3, 4]]" in in_process("run", "--help").out
    assert "cancel" in in_process("jobs", "--help").out


@pytest.mark.parametrize("args", [CLIENTS[0], CLIENTS[1], CLIENTS[7]], ids=lambda args: args[0])
def test_a_service_that_is_down_exits_with_3(args):
    with closed_port() as url:
        done = in_process(*args, "--url", url)
    assert (done.code, done.err.count("\n"), "teleflop serve" in done.err) == (3, 1, True)


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ((401, {"code": "unauthorized", "status": 401, "detail": "Who?"}), 4, "TELEFLOP_KEY"),
        ((404, b"<html>"), 1, "is not Teleflop"),
        ((200, b"<html>"), 1, "is not Teleflop"),
        ((200, {"hello": "world"}), 1, "is not Teleflop"),
    ],
)
def test_a_wrong_key_or_a_wrong_server_is_explained_by_every_command(reply, code, words):
    with answering(lambda path: reply) as url:
        for args in CLIENTS:
            if not (reply[0] == 200 and "delete" in args):  # which has no reply to judge
                done = in_process(*args, "--url", url, "--key", "wrong")
                assert (done.code, done.err.count("\n"), words in done.err) == (code, 1, True), args


def test_a_servers_text_is_neither_markup_nor_an_escape(api):
    text = "[/bold]\x1b[2J\x9b\u202e\r"
    job = api.submit("inv", {"a": [[0]]}, "wait=60") | {"op": text, "device_name": text}
    job["error"] |= {"detail": text, "code": text}
    with answering(lambda path: (200, job if "job_" in path else {"items": [job]})) as url:
        for args in (["jobs"], ["jobs", "show", "job_1"], ["jobs", "wait", "job_1"]):
            done = in_process(*args, "--url", url)
            assert r"[/bold]\x1b[2J\x9b\u202e\r" in done.out + done.err
            assert (done.out + done.err).replace("\n", "").isprintable()
        assert in_process("jobs", "--json", "--url", url).json() == [job]


def test_pipes_go_in_and_a_closed_one_ends_it_quietly(service):
    command = [*TELEFLOP, "run", "copy", "x=-", "-o", "-", "--url", service.url]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(npy(np.ones(200_000)))
        process.stdin.close()
        assert process.stdout.read(6) == b"\x93NUMPY"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@contextlib.contextmanager
def at_a_terminal(*args):
    """The process, and a function that reads its screen until some text is there."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    screen = bytearray()

    def see(text):
        while text.encode() not in screen:
            assert select.select([ours], [], [], 60)[0], screen
            screen.extend(os.read(ours, 4096))
        return screen.decode(errors="replace")

    with subprocess.Popen([*TELEFLOP, *args], env=environment, **streams) as process:
        try:
            yield process, see
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_long_job_has_a_bar_and_ctrl_c_cancels_it(service):
    with (
        service.suspended(),
        at_a_terminal("run", "eye", "n=1", "--url", service.url) as (process, see),
    ):
        see("eye is queued")
        process.send_signal(signal.SIGINT)
        screen = see("Cancelled job_")
        assert process.wait() == 130
    assert "\x1b[?25h" in screen  # The cursor is back.
    assert "Traceback" not in screen
    assert service.api.get("/v1/jobs?limit=1")["items"][0]["status"] == "cancelled"


def test_a_long_download_has_a_bar(tmp_path):
    seen, data = threading.Event(), npy(np.ones(2**17))

    def slowly(path):
        if "/data" not in path:
            return 200, {"ref": "arr_1", "dtype": "float64", "shape": [2**17]}
        seen.wait(60)
        return 200, data

    args = ["arrays", "download", "arr_1", "-o", tmp_path / "x.npy"]
    with answering(slowly) as url, at_a_terminal(*args, "--url", url) as (process, see):
        assert "Downloading" in see("/1.0 MB")
        seen.set()
        see("\x1b[?25h")
        assert process.wait() == 0
    assert (tmp_path / "x.npy").read_bytes() == data


def test_importing_the_client_pulls_in_no_server_package():
    code = "import sys; from teleflop import Client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "teleflop.client._http" in loaded.split()
    assert not {"fastapi", "uvicorn", "redis", "rq", "scipy", "cupy"} & set(loaded.split())
