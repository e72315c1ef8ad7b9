"""The Python client."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import teleflop
from support import npy, until
from teleflop import errors


def test_the_public_names_are_few():
    assert teleflop.__all__ == [
        "Client",
        "Job",
        "Lazy",
        "Pipeline",
        "RemoteArray",
        "TeleflopError",
        "TeleflopWarning",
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
    values = client.fft(x=[[float("nan")], [-float("inf")], [1e-300 - 2j]]).ravel()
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
