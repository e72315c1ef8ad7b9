"""A dataset is read by its name, and only from the file itself."""

import io
import zlib

import h5py
import numpy as np
import pytest

from support.files import assert_same, read, refusal

A = np.array([[1.5, 0, -2], [0, 7, 4]])


def hdf5(fill, **options):
    with h5py.File(file := io.BytesIO(), "w", **options) as root:
        fill(root)
    return file.getvalue()


def one(data=A, **options):
    return hdf5(lambda root: root.create_dataset("a", data=data, **options))


@pytest.mark.parametrize(
    "values", [A, A > 0, A * 1j, A.astype(">i2"), np.float16(A), np.float32(3), np.ones((0, 2))]
)
def test_a_dataset_keeps_its_dtype_and_shape(values):
    assert_same(read(one(values))[0], values)


def test_complex_numbers_may_be_pairs_of_real_and_imag():
    assert_same(
        read(one(np.array([(1, 2)], [("real", ">f4"), ("imag", ">f4")])))[0], np.complex64([1 + 2j])
    )


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_compressed_chunks_are_read(compression):
    file = one(compression=compression, chunks=(1, 2), shuffle=True, fletcher32=True)
    assert_same(read(file)[0], A)
    assert_same(read(file, max_expanded_bytes=14_000)[0], A)


def test_one_of_several_is_picked_by_its_path():
    def fill(root):
        root.update({"run/x": A, "run/y": -A, "title": "text", "last": h5py.SoftLink("/run/y")})
        root["run/y"].attrs["scale_factor"] = 2
        root["run/cycle"] = root["run"]

    file = hdf5(fill, userblock_size=1024)
    assert "several arrays: 'run/x', 'run/y'" in refusal(file).detail
    found, skipped = read(file, "name=/run/y")
    assert_same(found, -A)
    assert "not applied: 'scale_factor'" in skipped[1]
    assert "Did you mean 'run/x'" in refusal(file, "name=run/xx").detail
    assert "no numeric array" in refusal(file, "name=title").detail
    assert "name=/run/y" in refusal(file, "name=last").detail


def test_no_other_file_is_read(tmp_path):
    (other := tmp_path / "other.h5").write_bytes(one())

    def fill(root):
        root["link"], root["group"] = (h5py.ExternalLink(other, path) for path in ("/a", "/"))
        root["soft"] = h5py.SoftLink("/link")
        root.create_dataset("stored", (8,), "u1", external=[(other, 0, 8)])
        layout = h5py.VirtualLayout(A.shape, A.dtype)
        layout[:] = h5py.VirtualSource(other, "a", A.shape)
        root.create_virtual_dataset("virtual", layout)

    file = hdf5(fill)
    for name in ("link", "stored", "virtual"):
        assert "in other files" in refusal(file, f"name={name}").detail
    for query in ("", "name=soft", "name=group/a"):
        assert refusal(file, query).code == "unreadable_file"


def test_the_size_of_the_array_and_of_its_chunks_is_checked_before_decoding():
    def lying(root):
        dataset = root.create_dataset("a", (8,), "u1", compression="gzip")
        dataset.id.write_direct_chunk((0,), zlib.compress(bytes(2**21)))

    unwritten = one(None, shape=(2**30,), dtype="u1")
    tiny, wide = one(np.ones(1000), chunks=(1,)), one([1], chunks=(2**18,), maxshape=(None,))
    for file in (unwritten, tiny, wide, hdf5(lying)):
        assert refusal(file, max_expanded_bytes=2**20).code == "too_large"


def test_a_plug_in_is_not_looked_for_and_a_truncated_file_is_refused():
    blosc = one(None, shape=(2,), dtype="u1", compression=32001, allow_unknown_filter=True)
    assert "filter 32001" in refusal(blosc).detail
    assert "truncated" in refusal(one()[:-1]).detail
