"""Matrix Market, .mat, .npz, WAV and gzip read as their own libraries and makers mean them."""

import gzip
import io
import struct
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from scipy.io import wavfile

from files.readers import assert_same, pcm, read, refusal, variable, version_7_3, written
from support import npy, outside_data

A = np.array([[1.5, 0, -2], [0, 0, 4]])
COORDINATE = "%%MatrixMarket matrix coordinate real general\n"


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def test_published_matrix_market_files_read_right():
    paths = list(outside_data("mtx").glob("*.mtx"))
    assert len(paths) > 30
    for path in paths:
        data = path.read_bytes()
        twin = path.with_stem(f"{path.stem}_general")
        clean = (twin.read_bytes() if twin.exists() else data).replace(b"\r", b"\n")
        expected = dense(scipy.io.mmread(io.BytesIO(clean), spmatrix=False))
        for file in (data, gzip.compress(data)):
            np.testing.assert_array_equal(read(file)[0], expected, path.name, strict=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (COORDINATE + "2 3 3\n1 1 1.5\n1 3 -2\n2 3 4", A),
        (
            COORDINATE
            + "%\n\n2 3 3\n\n +1\t1 .15D+01 % so\n% so\n1 3 \N{MINUS SIGN}2\n2 3 +4.\n\n",
            A,
        ),
        ((COORDINATE + "2 3 3\r1 1 1.5\r1 3 -2\r2 3 4").encode("utf-16"), A),
        (COORDINATE + "2 1 0\n", [[0.0], [0.0]]),
        (COORDINATE + "1 1 2\n1 1 1\n1 1 2", [[3.0]]),
        (
            "%%MatrixMarket matrix array integer general\n2 1\n9007199254740993\n-1",
            [[2**53 + 1], [-1]],
        ),
        (
            "%%MatrixMarket matrix array real symmetric\n2 2\n1\nNaN\n-Inf",
            [[1, np.nan], [np.nan, -np.inf]],
        ),
        ("%%MatrixMarket matrix array real skew-symmetric\n2 2\n7", [[0.0, -7], [7, 0]]),
        (
            "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 1 2",
            [[0, 1 - 2j], [1 + 2j, 0]],
        ),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1", [[0.0, 1], [1, 0]]),
        ("%%MatrixMarket vector coordinate real general\n3 1\n2 5", [0.0, 5, 0]),
    ],
)
def test_matrix_market_holds_what_it_spells(text, expected):
    assert_same(read(text)[0], expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (COORDINATE + "2 2 2\n1 1 1\n2 2 1,5", "Line 4 is '2 2 1,5', which goes wrong in column 3"),
        (COORDINATE + "2 2 1\n1 1 1 2", "column 4"),
        (COORDINATE + "2 2 1\n1 1", "column 3"),
        (COORDINATE + "%\n2 2 2\n\n1 1 1\n%\n3 1 1", "Line 7 is '3 1 1'"),
        (COORDINATE + "2 2 1\n0 1 1", "Line 3"),
        (COORDINATE + "2 2 1\n1 1 1e999", "too large"),
        (COORDINATE + "2 2 99999999999\n1 1 1", "truncated"),
        (COORDINATE + "2 2 1\n1 1 1\n2 2 1", "too long"),
        (COORDINATE + "2 2\n1 1 1", "rows, columns, entries"),
        (f"My matrix\n{COORDINATE}1 1 1\n1 1 1", "no Matrix Market banner"),
        (COORDINATE, "ends after its banner"),
        ("%%MatrixMarket matrix array integer general\n1 1\n1.5", "Line 3"),
        (f"%%MatrixMarket matrix array integer general\n1 1\n{2**64}", "Line 3"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n1\n2", "truncated"),
        ("%%MatrixMarket matrix array real symmetric\n2 3\n1\n2\n3", "cannot be 2 by 3"),
        ("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1", "one triangle"),
        ("%%MatrixMarket matrix sparse real general\n1 1 0", "no Matrix Market banner"),
    ],
)
def test_matrix_market_that_would_be_misread_is_refused(text, words):
    assert words in refusal(text).detail


def test_files_that_matlab_wrote_hold_the_values_that_it_was_given():
    theta = np.pi / 4 * np.arange(9.0).reshape(1, 9)
    matrix = np.zeros((3, 5))
    matrix[0], matrix[:, 0] = np.arange(1, 6), np.arange(1, 4)
    expected = {
        "testdouble": theta,
        "testhdf5": theta,
        "testcomplex": np.exp(1j * theta),
        "testmatrix": matrix,
        "testsparse": matrix,
        "test3dmatrix": np.arange(1.0, 25).reshape((2, 3, 4), order="F"),
        "big": np.float32([[2, 3], [3, 4]]),
        "little": np.float32([[2, 3], [3, 4]]),
    }
    paths = list(outside_data("formats/mat").iterdir())
    assert len(paths) > 15
    for path in paths:
        values = expected[path.name.partition("_")[0]]
        array, _ = read(path.read_bytes())
        np.testing.assert_allclose(array, values, 0, 1e-15, err_msg=path.name, strict=True)


@pytest.mark.parametrize("options", [{}, {"do_compression": True}])
def test_a_mat_variable_is_picked_by_name_and_keeps_its_class(options):
    arrays = {"A": A, "z": np.complex64([[1j]]), "b": A > 0, "n": np.uint64([[2**64 - 1]])}
    variables = arrays | {"s": scipy.sparse.csc_array(A * 1j), "note": "hi", "box": {"x": 1}}
    file = written(scipy.io.savemat, variables, **options)
    for name, array in arrays.items():
        assert_same(read(file, f"name={name}")[0], array)
    np.testing.assert_array_equal(read(file, "name=s")[0], A * 1j)
    assert read(file, "name=z&squeeze=true")[0].shape == ()
    assert "'note'" in read(file, "name=A")[1][0]
    assert "'A', 'z', 'b', 'n', 's'. Pick one, as in name=A" in refusal(file).detail
    assert "class is char" in refusal(file, "name=note").detail
    assert "class is struct" in refusal(file, "name=box").detail
    assert "no array 'Q'" in refusal(file, "name=Q").detail
    assert "truncated" in refusal(file[:-9], "name=A").detail


def test_version_7_3_is_column_major_and_knows_complex_logical_empty_and_sparse():
    cube, columns = np.arange(24.0).reshape(2, 3, 4), scipy.sparse.csc_array(A)

    def fill(root):
        variable(root.create_dataset("cube", data=cube.T, compression="gzip"))
        pairs = np.rec.fromarrays([A.T, A.T + 1], dtype=[("real", ">f4"), ("imag", ">f4")])
        variable(root.create_dataset("z", data=pairs), "single")
        variable(root.create_dataset("b", data=np.uint8(A.T > 0)), "logical")
        variable(root.create_dataset("none", data=np.uint64([0, 3])), MATLAB_empty=1)
        variable(root.create_dataset("word", data=np.uint16([[104]])), "char")
        group = variable(root.create_group("s"), MATLAB_sparse=2)
        group.update(data=columns.data, ir=np.uint64(columns.indices), jc=np.uint64(columns.indptr))

    file = version_7_3(fill)
    expected = {"cube": cube, "z": np.complex64(A + (A + 1) * 1j), "b": A > 0, "s": A}
    for name, array in (expected | {"none": np.zeros((0, 3))}).items():
        assert_same(read(file, f"name={name}")[0], array)
    assert "class is char" in refusal(file, "name=word").detail


def test_version_7_3_never_reads_another_file(tmp_path):
    other, raw = str(tmp_path / "other.h5"), tmp_path / "raw"
    raw.write_bytes(A.tobytes())
    with h5py.File(other, "w") as root:
        variable(root.create_dataset("x", data=A))

    def fill(root):
        root["link"] = h5py.ExternalLink(other, "x")
        root["soft"] = h5py.SoftLink("/link")
        variable(root.create_dataset("stored", (6,), "f8", external=[(str(raw), 0, 48)]))
        layout = h5py.VirtualLayout(A.shape, "f8")
        layout[:] = h5py.VirtualSource(other, "x", A.shape)
        variable(root.create_virtual_dataset("virtual", layout))
        variable(root.create_group("sparse"), MATLAB_sparse=2)["jc"] = h5py.ExternalLink(other, "x")

    file = version_7_3(fill)
    for name in ("link", "soft"):
        assert "links are not followed" in refusal(file, f"name={name}").detail
    for name in ("stored", "virtual", "sparse"):
        assert "other files" in refusal(file, f"name={name}").detail


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_member_is_picked_by_name_and_never_unpickled(save):
    big = np.asfortranarray(A.astype(">f4"))
    file = written(save, a=big, b=[1, 2], objects=np.array([{}], object))
    assert_same(read(file, "name=a")[0], big)
    assert_same(read(file, "name=b.npy")[0], [1, 2])
    assert "'a', 'b'. Pick one, as in name=a" in refusal(file).detail
    assert "pickled" in refusal(file, "name=objects").detail
    array, skipped = read(written(save, note="hi", only=A))
    assert_same(array, A)
    assert skipped == ["All but 'only': 'note'"]


def test_an_npz_with_a_changed_value_fails_its_checksum():
    file = written(np.savez, a=np.arange(10_000.0))
    changed = file.replace(np.float64(9000).tobytes(), bytes(8))
    assert "CRC" in refusal(changed).detail


def test_published_npz_files_read_as_numpy_reads_them():
    paths = list(outside_data("formats").rglob("*.npz"))
    assert paths
    for path in paths:
        with np.load(path) as members:
            for name, array in members.items():
                assert_same(read(path.read_bytes(), f"name={name}")[0], array)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(5,), (5, 2), (0,)])
def test_wav_gives_its_samples_as_they_are_stored(dtype, shape):
    samples = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    array, skipped = read(written(wavfile.write, 44100, samples))
    assert_same(array, samples)
    assert skipped == ["The sample rate, 44100 Hz"]


def test_24_bit_wav_fills_the_top_of_int32_and_floats_lie_within_one():
    values = [-(2**23), -1, 1, 2**22]
    frames = b"".join(value.to_bytes(3, "little", signed=True) for value in values)
    guid = bytes.fromhex("0100000000001000800000aa00389b71")
    form = struct.pack("<HHIIHHHHI", 0xFFFE, 2, 8000, 48000, 6, 24, 22, 24, 3) + guid
    body = b"WAVEJUNK\1\0\0\0x\0fmt \x28\0\0\0" + form + b"data\x0c\0\0\0" + frames
    for file in (pcm(3, 2, frames), b"RIFF" + struct.pack("<I", len(body)) + body):
        array, skipped = read(file)
        assert_same(array, np.int32(values).reshape(2, 2) * 256)
        assert "24-bit" in skipped[1]
        assert_same(read(file, "dtype=float64")[0], [[-1, -(2**-23)], [2**-23, 0.5]])
    assert_same(read(pcm(1, 1, bytes([0, 128, 192])), "dtype=float32")[0], np.float32([-1, 0, 0.5]))


def test_big_endian_and_rf64_wav_read():
    samples = np.int16([1, -2, 300])
    form = (16, 1, 1, 8000, 16000, 2, 16)
    rifx = struct.pack(">4sI8sIHHIIHH4sI3h", b"RIFX", 42, b"WAVEfmt ", *form, b"data", 6, *samples)
    rf64 = struct.pack("<4si8sIQQQI", b"RF64", -1, b"WAVEds64", 28, 78, 6, 3, 0)
    rf64 += struct.pack("<4sIHHIIHH4si3h", b"fmt ", *form, b"data", -1, *samples)
    for file in (rifx, rf64):
        assert_same(read(file)[0], samples)


def test_wav_from_a_pipe_reads_whole_and_a_truncated_one_is_refused():
    samples = np.arange(100, dtype=np.int16)
    file = pcm(2, 1, samples.tobytes())
    for unknown in (b"\xff" * 4, bytes(4)):
        assert_same(read(file[:4] + unknown + file[8:40] + unknown + file[44:])[0], samples)
    assert "truncated" in refusal(file[:-2]).detail
    assert "Save it as PCM" in refusal(file[:20] + b"\7\0" + file[22:]).detail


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
        (written(scipy.sparse.save_npz, scipy.sparse.csr_array(A)), "sparse matrix"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "HDF5"),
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
