"""A format is told from the content, gzipped or not."""

import gzip
import io
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from support import npy
from support.files import assert_same, read, refusal, written

A = np.array([[1.5, 0, -2], [0, 0, 4]])


def test_any_format_may_be_gzipped_in_one_member_or_several():
    files = [npy(A), written(np.savez, A), b"1.5,0,-2\n0,0,4", str(A.tolist()).encode()]
    for file in [*files, written(scipy.io.savemat, {"A": A}, format="4")]:
        assert_same(read(gzip.compress(file))[0], A)
        assert_same(read(gzip.compress(file[:3]) + gzip.compress(file[3:]))[0], A)
        assert "truncated" in refusal(gzip.compress(file)[:-5]).detail


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "1,2")
    return file.getvalue()


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (zipped("xl/workbook.xml"), "Save the sheet as CSV"),
        (zipped("a.csv"), "Unpack it"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "HDF5 file is truncated"),
        (b"GIF89a\1\0", "as PNG"),
        (gzip.compress(b"X\n\0\0\0\3"), "write.csv"),
        (gzip.compress(gzip.compress(b"1")), "twice"),
        (gzip.compress(b""), "empty"),
        (A.tobytes(), "format=raw"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(file, words):
    error = refusal(file)
    assert (error.code, words in error.detail) == ("unreadable_file", True), error.detail
