"""Writes .mat, WAV, PNG and TIFF. Their libraries take an array whole, and are slow to import.

Every value is written as it is, or the array is refused. Each download has the same bytes.
"""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Csr, DType, HostArray, Spec
from teleflop.errors import InvalidRequest, TooLarge, UnsupportedDtype
from teleflop.formats.options import Format

MAX_BYTES = {Format.MAT: 2**31 - 1024, Format.PNG: 2**31, Format.WAV: 2**32, Format.TIFF: 2**33}
VARIABLE = "data"
"""The name of the array in a .mat or .npz file."""
DEFAULT_SAMPLE_RATE = 44_100

_MAX_CHANNELS = 256
_MAX_SIDE = 1_000_000  # libpng's
_MAT_TITLE = b"MATLAB 5.0 MAT-file, written by Teleflop".ljust(116)  # SciPy's has the time.
_AS_STORED = ("uint8", "int16", "int32", "float32", "float64")


def exported_bytes(spec: Spec, format: Format) -> int:
    """About how much the library holds."""
    if spec.nnz is not None:  # Doubles, by columns.
        return (20 if spec.dtype.is_complex else 12) * spec.nnz + 4 * spec.shape[1]
    is_widened = spec.dtype is DType.FLOAT16 and format in (Format.MAT, Format.WAV)
    return spec.nbytes * (2 if is_widened else 1)


def check_exportable(spec: Spec, format: Format) -> None:
    """Refuse what the dtype and the shape alone rule out."""
    if format in (Format.WAV, Format.PNG) and spec.dtype.is_complex:
        raise UnsupportedDtype(
            f"{format} cannot hold complex numbers. Take their real part or their absolute "
            "value, or use format=mat."
        )
    if objection := _objection(spec.shape, format):
        holds, remedy = objection
        raise UnsupportedDtype(
            f"{format} holds {holds}, but the shape is {list(spec.shape)}. {remedy}."
        )
    if (nbytes := exported_bytes(spec, format)) > MAX_BYTES[format]:
        raise TooLarge(
            f"The array takes {nbytes} bytes, and the limit of {format} is {MAX_BYTES[format]}. "
            "Save it in slices, or use format=npz."
        )


def _objection(shape: tuple[int, ...], format: Format) -> tuple[str, str] | None:
    axes, longest = len(shape), max(shape, default=1)
    match format:
        case Format.MAT if longest >= 2**31:
            return "lengths below 2^31", "Use format=npz"
        case Format.WAV if not (axes == 1 or (axes == 2 and 0 < shape[1] <= _MAX_CHANNELS)):
            holds = f"[frames] or [frames, channels], with 1 to {_MAX_CHANNELS} channels"
            return holds, "Transpose or reshape the array"
        case Format.PNG | Format.TIFF if axes < 2 or 0 in shape:
            return "images of at least 1 by 1", "Reshape the array, or use format=npy"
        case Format.PNG if axes > 3 or (axes == 3 and shape[2] > 4):
            holds = "[height, width] or [height, width, channels], with up to 4 channels"
            return holds, "For a stack of images, use format=tiff"
        case Format.PNG if longest > _MAX_SIDE:
            return f"up to {_MAX_SIDE:,} pixels a side", "Use format=tiff"
    return None


def export(file: IO[bytes], array: HostArray, format: Format, sample_rate: int) -> None:
    if format is Format.MAT:
        return _mat(file, array)
    assert isinstance(array, np.ndarray)
    if format is Format.WAV:
        return _wav(file, array, sample_rate)
    return _png(file, array) if format is Format.PNG else _tiff(file, array)


def _mat(file: IO[bytes], array: Any) -> None:
    import scipy.io
    import scipy.sparse

    if isinstance(array, Csr):  # MATLAB's sparse matrices are double.
        values = array.data.astype(np.result_type(array.data, np.float64))
        array = scipy.sparse.csr_array((values, array.indices, array.indptr), array.shape)
    elif array.dtype == np.float16:
        array = array.astype(np.float32)
    scipy.io.savemat(file, {VARIABLE: array}, oned_as="column")
    file.seek(0)
    file.write(_MAT_TITLE)


def _wav(file: IO[bytes], samples: NDArray[Any], sample_rate: int) -> None:
    from scipy.io import wavfile

    if samples.dtype == np.float16:
        samples = samples.astype(np.float32)
    elif samples.dtype not in _AS_STORED:
        remedy = "Scale the samples to floats between -1 and 1"
        samples = _narrowest(samples, (np.int16, np.int32), Format.WAV, remedy)
    if sample_rate > (most := (2**32 - 1) // (samples.itemsize * (*samples.shape, 1)[1])):
        detail = f"A WAV file of these samples has a sample_rate of at most {most}."
        raise InvalidRequest(detail, field="sample_rate")
    wavfile.write(file, sample_rate, samples)


def _png(file: IO[bytes], pixels: NDArray[Any]) -> None:
    import imagecodecs
    from PIL import Image

    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype == bool and pixels.ndim == 2:  # Only Pillow writes 1 bit, and it has no 48.
        return Image.fromarray(pixels).save(file, "PNG")
    if pixels.dtype not in (np.uint8, np.uint16):
        remedy = "Scale and round the values to lie from 0 to 255, or use format=tiff"
        pixels = _narrowest(pixels, (np.uint8, np.uint16), Format.PNG, remedy)
    file.write(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    return None


def _tiff(file: IO[bytes], pixels: NDArray[Any]) -> None:
    import tifffile

    is_colour = pixels.shape[2:][-1:] in ((3,), (4,)) and pixels.dtype.kind in "uif"
    tifffile.imwrite(file, pixels, photometric="rgb" if is_colour else "minisblack")


def _narrowest(
    array: NDArray[Any], dtypes: tuple[type[np.integer[Any]], ...], format: Format, remedy: str
) -> NDArray[Any]:
    """The same values in the first of the dtypes that holds them all."""
    for dtype in dtypes:
        with np.errstate(invalid="ignore"):
            narrow = array.astype(dtype)
        if not (differs := narrow != array).any():
            return narrow
    place, bounds = np.unravel_index(differs.argmax(), array.shape), np.iinfo(dtypes[-1])
    raise UnsupportedDtype(
        f"{format} holds whole numbers from {bounds.min} to {bounds.max}, but the value at "
        f"{list(map(int, place))} is {array[place]}. {remedy}.",
        field="format",
    )
