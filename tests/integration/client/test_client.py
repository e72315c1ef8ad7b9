"""The Python client."""

import inspect
import itertools
import pydoc
import re
import runpy
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import teleflop
from support import ROOT, npy, until
from teleflop import errors
from teleflop.ops import CATALOGUE


def test_the_public_names_are_few():
    assert teleflop.__all__ == [
        "Array",
        "Client",
        "Job",
        "Lazy",
        "Pipeline",
        "RemoteArray",
        "TeleflopError",
        "TeleflopWarning",
        "as_completed",
        "compute",
    ]


def test_a_call_with_large_arrays_leaves_nothing_on_the_server(client, service):
    a, before = np.random.default_rng(1).standard_normal((300, 600)), service.files()
    result = client.gemm(a=a[:, ::2], b=a.T[::2].astype(">f8"))
    np.testing.assert_allclose(result, a[:, ::2] @ a.T[::2], atol=1e-10)
    assert result.flags.writeable
    until(lambda: service.files() <= before)


def test_a_handle_is_uploaded_once_and_used_often(client):
    matrix = client.upload(np.array([[1, 2], [3, 4]], np.float32))
    assert (matrix.dtype, matrix.shape) == ("float32", (2, 2))
    square = client.submit("gemm", a=matrix, b=matrix, priority="high").wait().outputs["result"]
    assert client.gemm(a=square, b=matrix).tolist() == [[37, 54], [81, 118]]
    assert np.asarray(client.array(matrix.ref)).tolist() == [[1, 2], [3, 4]]
    matrix.delete()
    with pytest.raises(errors.NotFound):
        client.gemm(a=matrix, b=matrix)


def test_big_integers_are_pythons_own(client):
    large = 7**400_000
    assert client.bigint_mul(a=-(10**5000), b=3) == -3 * 10**5000
    assert type(client.bigint_mul(a=2, b=3)) is int
    is_right = client.bigint_mul(a=[large, -1], b=client.upload(large)) == [large * large, -large]
    assert is_right
    for value in (5, [2**70], [2**70, -1], [2**63, -1]):
        assert client.upload(value).numpy().tolist() == value


def test_several_outputs_are_a_named_tuple(client):
    values, seed = outputs = client.random(shape=np.array([3]), dtype=np.float32)
    assert (values.dtype, outputs._fields) == (np.float32, ("result", "seed"))
    assert seed < 2**53
    assert client.random(shape=3, dtype="float32", seed=seed).result.tolist() == values.tolist()


def test_python_values_keep_what_json_would_lose(client):
    values = client.fft(x=[[float("nan")], [-float("inf")], [1e-300 - 2j]], axes=1).ravel()
    assert repr(values.tolist()) == repr([complex("nan"), complex("-inf"), 1e-300 - 2j])


def test_a_failure_raises_the_class_of_its_code(client):
    with pytest.raises(errors.ShapeMismatch, match="1 rows") as caught:
        client.gemm(a=np.ones((2, 2)), b=np.ones((1, 2)))
    assert (caught.value.code, caught.value.field) == ("shape_mismatch", "b")
    with pytest.raises(errors.UnsupportedDtype) as caught:
        client.fft(x=np.array(["a"]))
    assert caught.value.field == "x"
    with pytest.raises(AttributeError, match="'gemm'"):
        client.gemmm()


def test_what_cannot_be_sent_as_it_is_is_refused_by_name(client):
    for value in (np.ma.array([1.0, 1e9], mask=[0, 1]), {1, 2}):
        with pytest.raises(teleflop.TeleflopError) as caught:
            client.sum(x=value)
        assert caught.value.field == "x"
    assert client.copy(x=[complex(1, np.inf)]).tolist() == [complex(1, np.inf)]


def test_ctrl_c_cancels_the_job_that_a_call_waits_for(service):
    code = f"import teleflop; teleflop.Client({service.url!r}).eye(n=77, priority='low')"
    before = service.api.get("/v1/jobs?limit=1")["items"]
    with (
        service.suspended(),
        subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as caller,
    ):
        until(lambda: service.api.get("/v1/jobs?limit=1")["items"] != before)
        caller.send_signal(signal.SIGINT)
    (job,) = service.api.get("/v1/jobs?limit=1")["items"]
    assert (job["op"], job["status"]) == ("eye", "cancelled")


def test_a_code_from_a_later_release_is_still_an_error():
    error = teleflop.TeleflopError.from_problem({"code": "new", "status": 418, "detail": "Why."})
    assert (type(error), error.code, str(error)) == (teleflop.TeleflopError, "new", "Why.")


def test_files_go_up_and_come_down(client, tmp_path):
    (tmp_path / "in.npy").write_bytes(npy(np.arange(50_000)))
    array = client.upload(tmp_path / "in.npy", ttl=0)
    array.save(tmp_path / "out.npy")
    with pytest.raises(errors.InvalidRequest):
        array.save(tmp_path / "out.npy", "nonsense")
    assert np.load(tmp_path / "out.npy").sum() == 50_000 * 49_999 // 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]


def test_the_url_comes_from_the_environment(service, monkeypatch):
    monkeypatch.setenv("TELEFLOP_URL", service.url + "/")
    assert teleflop.Client().gemm(a=[[2]], b=[[3]]) == 6


@pytest.mark.parametrize(
    "value",
    [7**300_000, -(7**300_000), [2**300_000, 0, 255, 256], [5, -(2**600_000)], [0] * 70_000],
    ids=["one", "negative", "batch", "signs", "zeros"],
)
def test_big_integers_come_down_exactly(client, value):
    array = client.upload(np.array(value, object))
    is_right = client.array(array.ref).numpy().tolist() == value
    assert is_right


def test_a_file_is_read_as_its_options_say(client, tmp_path):
    path = tmp_path / "six.bin"
    path.write_bytes(np.arange(6, dtype="<i2").tobytes())
    array = client.upload(path, format="raw", dtype=np.int16, shape=(2, 3), order="F")
    assert (array.numpy().tolist(), array.skipped) == ([[0, 2, 4], [1, 3, 5]], [])
    with pytest.raises(errors.InvalidRequest, match="no path"):
        client.upload(np.ones(2), dtype="int64")  # That would take the bytes for integers.


def test_an_upload_says_what_it_skipped(client, tmp_path):
    (path := tmp_path / "loads.csv").write_text("time,force\n1,2.5\n2,0.5\n")
    array = client.upload(path, columns=["force"])
    assert (array.numpy().tolist(), len(array.skipped) > 0) == ([2.5, 0.5], True)
    for owner in (client, client.pipeline()):  # A call has no handle to ask.
        with pytest.warns(teleflop.TeleflopWarning, match="time,force"):
            owner.sum(x=path)


def test_lists_go_on_past_their_first_page(client):
    refs = [client.upload(np.int8(1), ttl=600).ref for _ in range(120)]
    arrays = list(itertools.islice(client.arrays(), 120))
    assert [array.ref for array in arrays] == refs[::-1]
    left = arrays[0].expires_at - datetime.now(UTC)
    assert timedelta(seconds=300) < left <= timedelta(seconds=600)
    job = client.submit("eye", n=2).wait()
    newest = next(client.jobs())
    assert (newest.id, newest.op) == (job.id, "eye")
    assert newest.outputs["result"].numpy().tolist() == [[1, 0], [0, 1]]


def test_a_job_names_its_worker_where_the_service_does(client, api):
    reply = api.submit("eye", {"n": 1}, "wait=60")
    assert client.job(reply["id"]).worker == reply.pop("worker", None)
    assert teleflop.Job(client._http, reply).worker is None
    assert [w["name"] for w in client.workers()] == [
        w["name"] for w in api.get("/v1/workers")["items"]
    ]


@pytest.mark.parametrize("name", ["", "..", "../arrays", "a?wait=x", "a b\n", "\udcff"])
def test_no_id_leads_to_another_route(client, name):
    with pytest.raises(errors.NotFound):
        client.job(name)


def test_a_url_or_a_key_that_cannot_be_one_is_refused_at_once(service):
    for url in ("ftp://127.0.0.1", "http://", "127.0.0.1:port", "http://[::1"):
        with pytest.raises(errors.InvalidRequest, match="not a URL"):
            teleflop.Client(url)
    with pytest.raises(errors.InvalidRequest, match="key"):
        teleflop.Client(service.url, "two\nlines")


def test_handles_print_what_they_are(client, service):
    job = client.submit("solve", a=[[2, 0], [0, 4]], b=[2, 1]).wait()
    assert re.fullmatch(
        rf"<Job {job.id}: solve succeeded on .+ in [\d.]+ ms; outputs: result, residual, rcond>",
        repr(job),
    )
    result, long = job.outputs["result"], client.upload(2**9999)
    assert repr(result) == f"<RemoteArray {result.ref}: float64 [2] = [1. , 0.25]>"
    assert repr(long) == f"<RemoteArray {long.ref}: bigint [] of 10,000 bits>"
    failed = client.submit("inv", a=[[0]])
    with pytest.raises(errors.SingularMatrix):
        failed.wait()
    assert "; singular_matrix: " in repr(failed)
    assert service.url in repr(client)
    p = client.pipeline()
    with p.repeat(3, x=p.eye(n=2)) as loop:
        loop.x = loop.x @ loop.x
    assert repr(p) == "<Pipeline: eye, repeat>"
    assert repr(loop) == "<Loop of at most 3 passes; x: float64 [2, 2]>"


def test_every_op_has_its_signature_and_its_help(client, api):
    for op in api.get("/v1/ops")["items"]:
        for owner, more in ((client, 5), (client.pipeline(), 0)):
            method = getattr(owner, op["name"])
            fields = inspect.signature(method).parameters
            assert list(fields)[: len(fields) - more] == op["fields"]
            assert [n for n, f in fields.items() if f.default is f.empty] == op["required"]
            assert op["summary"] in " ".join(method.__doc__.split())
    page = pydoc.render_doc(teleflop.Client, renderer=pydoc.plaintext)
    assert "uplo: Literal['upper', 'lower'] = 'upper'" in page
    assert "b: op(b) has shape [..., k, n]." in page
    with pytest.raises(TypeError, match=re.escape("gemm(a=..., b=...)")):
        client.gemm([[1]], [[1]])


def test_the_stub_is_what_the_catalogue_gives():
    script = runpy.run_path(ROOT / "scripts/stub.py")
    is_current = script["stub"]() == script["STUB"].read_text()
    assert is_current, "run: python scripts/stub.py"


TYPED = """\
from pathlib import Path
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
from teleflop import Client, Lazy

gpu = Client()
p, a = gpu.pipeline(), np.ones((2, 2))
assert_type(gpu.gemm(a=gpu.upload(a), b=Path("b"), alpha=2j, priority="high"), NDArray[Any])
q, r = gpu.qr(a=a)
assert_type(gpu.svd(a=q).vh, NDArray[Any])
assert_type(gpu.random(shape=a.shape, dtype=np.float32).result, NDArray[Any])
assert_type(gpu.random(shape=[4, 2], generator="sobol32"), NDArray[Any])
gpu.bigint_mul(a=2**99, b=3).bit_length()
assert_type(p.qr(a=p.array(a) + 1).r, Lazy)
assert_type(p.concatenate(arrays=[p.eye(n=np.int64(2)), a]), Lazy)
p.run(p.elementwise(expr="x", args={"x": p.eye(n=2)}).sum(), device="cpu")
gpu.gemmm(a=a, b=a)  # attr-defined
p.gemmm(a=a, b=a)  # attr-defined
gpu.gemm(a=a, b=a, alhpa=2)  # call-arg
gpu.gemm(a=a)  # call-arg
p.fft(x=a, priority="high")  # call-arg
p.run(p.eye(n=2), priorty="high")  # call-arg
gpu.gemm(a=a, b=a, trans_a="transposed")  # arg-type
gpu.eye(n=2.5)  # arg-type
gpu.fft(x=object())  # arg-type
gpu.svd(a=a).v  # attr-defined
"""


def test_mypy_accepts_good_calls_and_refuses_mistakes(tmp_path):
    pytest.importorskip("mypy")
    examples = [
        f"{owner}.{name}({', '.join(f'{field}={value!r}' for field, value in op.example.items())})"
        for name, op in CATALOGUE.items()
        for owner in ("gpu", "p")
    ]
    (tmp_path / "use.py").write_text(TYPED + "\n".join(examples))
    # The project's own settings, so that its cache serves.
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = re.findall(r"use.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)
    lines = enumerate(TYPED.splitlines(), 1)
    assert found == [(str(n), line.split("# ")[1]) for n, line in lines if "# " in line], report
