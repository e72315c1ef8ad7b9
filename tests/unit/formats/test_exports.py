"""Another reader finds the array's own values in each file, or the array is refused."""

import io
import wave

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image

from support.files import assert_same, written
from teleflop.arrays import Csr, DType, Order, Spec
from teleflop.errors import TeleflopError
from teleflop.formats import exports, writing
from teleflop.formats.options import Format

DTYPES = [dtype.value for dtype in DType if dtype is not DType.BIGINT]


def exported(array, format, sample_rate=8000):
    if not isinstance(array, Csr):
        exports.check_exportable(Spec(DType.of(array.dtype), array.shape), Format(format))
    return io.BytesIO(written(exports.export, array, Format(format), sample_rate))


def extremes(dtype, shape, order="C"):
    kind = np.dtype(dtype).kind
    info = np.iinfo(dtype) if kind in "iu" else None
    values = [info.min, 1, 2, 3, info.max] if info else [0.1, -0.0, np.nan, -np.inf, 0, 7, 2]
    return np.asarray(np.resize(np.array(values, dtype), shape), order=order)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", "CF")
def test_mat_npz_and_tiff_hold_every_dtype(dtype, order):
    for shape in [(1, 1), (2, 3), (3, 1, 2), (2, 5, 1), (2, 5, 3), (4, 3, 2), (2, 1, 3, 4)]:
        array = extremes(dtype, shape, order)
        assert_same(tifffile.imread(exported(array, "tiff")), array)
        archive = b"".join(writing.convert(array, Format.NPZ, Order.C))
        assert_same(np.load(io.BytesIO(archive))["data"], array)
        found = scipy.io.loadmat(exported(array, "mat"), mat_dtype=dtype == "bool")["data"]
        assert_same(found, array.astype("float32" if dtype == "float16" else dtype))


def test_a_mat_file_has_columns_double_sparse_matrices_and_no_time():
    assert scipy.io.whosmat(file := exported(np.ones(3), "mat")) == [("data", (3, 1), "double")]
    assert b"Created" not in file.getvalue()  # Ranges of two downloads must join.
    dense = np.array([[0, 0.1j, 0], [2, 0, 0]], np.complex64)
    found = scipy.io.loadmat(exported(Csr.of(scipy.sparse.csr_array(dense)), "mat"))["data"]
    assert_same(found.toarray(), dense.astype(complex))


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
def test_a_png_has_the_channels_of_the_last_axis(channels):
    for size in [(1, 1), (3, 4), (1, 3), (5, 2)]:
        pixels = extremes("uint8", size + channels, "F")
        found = np.asarray(Image.open(exported(pixels, "png")))
        assert_same(found, pixels[..., 0] if channels == (1,) else pixels)


@pytest.mark.parametrize(
    ("pixels", "mode"),
    [([[0.0, 255.0]], "L"), ([[0, 256, 65535]], "I;16"), ([[True, False]], "1")],
)
def test_a_png_of_another_dtype_has_the_fewest_bits_that_hold_it(pixels, mode):
    image = Image.open(exported(np.array(pixels), "png"))
    assert (image.mode, np.asarray(image).tolist()) == (mode, pixels)


def test_a_wav_has_its_rate_and_the_samples_as_they_are():
    stereo = np.array([[1, -2], [3, -32768], [5, 6]], order="F")
    with wave.open(exported(stereo, "wav", 22050)) as sound:
        assert sound.getparams()[:4] == (2, 2, 22050, 3)
        assert sound.readframes(3) == stereo.astype("<i2").tobytes()
    for loud in (np.array([0.1, -3.5]), np.array([70000, 1]), np.float16([0.1])):
        assert scipy.io.wavfile.read(exported(loud, "wav"))[1].tolist() == loud.tolist()
    with pytest.raises(TeleflopError, match="sample_rate of at most 536870911"):
        exported(np.ones(2), "wav", 2**29)


@pytest.mark.parametrize(
    ("array", "format", "words"),
    [
        ([[1, 0.5]], "png", r"at \[0, 1\] is 0.5. Scale and round"),
        ([[1], [-1]], "png", r"0 to 65535, but the value at \[1, 0\] is -1"),
        ([[65536]], "png", "is 65536"),
        ([[np.nan]], "png", "is nan.*format=tiff"),
        (np.uint64([[2**64 - 1]]), "png", "is 18446744073709551615"),
        ([[1j]], "png", "complex"),
        ([1, 2], "png", "Reshape"),
        (np.ones((2, 2, 5)), "png", "stack of images, use format=tiff"),
        (np.ones((1, 10**6 + 1), bool), "png", "pixels a side"),
        (np.ones((0, 3)), "tiff", "at least 1 by 1"),
        ([1j], "wav", "complex"),
        (np.uint32([0, 2**31]), "wav", r"at \[1\] is 2147483648. Scale"),
        (np.ones((2, 1000)), "wav", "Transpose"),
        (1.0, "wav", r"\[frames\]"),
        (np.ones((0, 2**31)), "mat", "format=npz"),
        (np.broadcast_to(1.0, (2**28,)), "mat", "limit of mat.*format=npz"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_with_the_way_out(array, format, words):
    with pytest.raises(TeleflopError, match=words):
        exported(np.asarray(array), format)
