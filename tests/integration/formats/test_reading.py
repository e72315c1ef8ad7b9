"""Every format goes in by every way, and a bad file harms no one."""

import gzip
import io
import random

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile

from support import npy, outside_data, problem
from support.files import in_parts, mutated, pcm, variable, version_7_3, written

A = np.array([[1.0, 0, -2], [0, 5, 4]])
MAT = written(scipy.io.savemat, {"A": A})
FILES = {
    "csv": "x;y;z\r\n1,0;0;-2\r\n0;5;4\r\n".encode("utf-16"),
    "npy.gz": gzip.compress(npy(A)),
    "npz": written(np.savez_compressed, A),
    "mtx.gz": gzip.compress(written(scipy.io.mmwrite, scipy.sparse.coo_array(A))),
    "mat": MAT,
    "7.3": version_7_3(lambda root: variable(root.create_dataset("A", data=A.T))),
    "wav": pcm(2, 3, np.int16(A).tobytes()),
    "hdf5": version_7_3(lambda root: root.create_dataset("A", data=A))[512:],
    "tiff": written(tifffile.imwrite, A, compression="lzw"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_by_its_content_whichever_way_it_comes(api, name):
    file = FILES[name]
    for stored in (api.upload(file), in_parts(api, file).json()):
        np.testing.assert_array_equal(api.load(stored), A)
    form = {"x": ("no suffix", file), "axes": "[0]"}
    job = api.request("POST", "/v1/ops/sum/files?wait=60", fields=form).json()
    assert job["outputs"]["result"]["data"] == [1, 5, 2]


def test_options_are_query_parameters_and_the_reply_says_what_was_skipped(api):
    file, query = b"when,x\n# dry\nMay,1\nJune,\n", "missing=zero"
    for stored in (api.upload(file, query), in_parts(api, file, query).json()):
        assert api.load(stored).tolist() == [1, 0]
        assert stored["skipped"] == [
            "Line 1, a title or header: 'when,x'",
            "Column 1, row labels such as 'May'",
            "Comments, on line 2",
        ]
    assert "skipped" not in api.upload(b"1,2\n3,4\n")
    assert api.upload(gzip.compress(b"1"), "format=raw&dtype=uint8")["shape"] == [21]


def test_a_large_download_as_text_uploads_again(api):
    array = np.asfortranarray(np.random.default_rng(1).standard_normal((200, 100)))
    stored = api.upload(npy(array))
    for format in ("csv", "tsv", "mtx"):
        text = api.download(stored, f"format={format}")
        np.testing.assert_array_equal(api.load(api.upload(text)), array, strict=True)
    assert scipy.io.mminfo(io.BytesIO(text))[:2] == (200, 100)
    assert api.download(api.upload(b"%d\n-1" % 2**70), "format=csv") == b"%d\n-1\n" % 2**70


@pytest.mark.parametrize(
    ("file", "format", "words"),
    [
        (b"[[[1]]]", "csv", "two axes"),
        (b"9" * 30, "mtx", "big"),
        (b"[[[1]]]", "wav", "frames"),
        (b"1", "jpeg", "only read"),
    ],
)
def test_a_format_that_cannot_hold_the_array_is_refused(api, file, format, words):
    reply = api.request("GET", f"/v1/arrays/{api.upload(file)['ref']}/data?format={format}")
    assert (reply.status, words in problem(reply)["detail"]) == (422, True)


def test_a_published_file_without_a_numeric_array_is_refused_with_its_reason(api):
    file = outside_data("formats/npyz/structured.npy").read_bytes()
    assert "no numeric array" in problem(api.request("POST", "/v1/arrays", file))["detail"]


def test_a_file_that_crashes_its_reader_is_unreadable_and_the_next_one_reads(api):
    """With an unknown type of element, SciPy 1.17 reads past the end of a table and dies."""
    reply = api.request("POST", "/v1/arrays", MAT[:177] + b"\x7f" + MAT[178:])
    assert problem(reply)["code"] == "unreadable_file"
    assert api.upload(MAT)["shape"] == [2, 3]


@pytest.mark.parametrize("name", ["mat", "7.3"])
def test_a_damaged_mat_file_is_read_or_refused(api, name):
    chance = random.Random(2)
    for _ in range(40):
        reply = api.request("POST", "/v1/arrays?ttl=1", mutated(FILES[name], chance))
        assert reply.status == 201 or problem(reply)["code"] in ("unreadable_file", "too_large")


def test_the_encoding_is_a_query_parameter(api):
    file, query = "x,é\n1,2\n3,4".encode("cp850"), "encoding=cp850&columns=%C3%A9"
    for stored in (api.upload(file, query), in_parts(api, file, query).json()):
        assert api.load(stored).tolist() == [2, 4]
