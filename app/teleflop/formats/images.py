"""PNG and JPEG. An image is [height, width], with a last axis if it has several channels."""

import io
import warnings
from typing import IO, Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from teleflop.arrays import DType, Spec
from teleflop.errors import UnreadableFile
from teleflop.formats.expansion import check_array, damage
from teleflop.formats.parsed import Parsed
from teleflop.settings import Limits

PALETTE = "The palette's indices: each pixel has its colour"

_GREY, _RGB, _INDEXED = 0, 2, 3
_CHANNELS = {_GREY: 1, _RGB: 3, _INDEXED: 3, 4: 2, 6: 4}  # by PNG's colour type
_ORIENTATIONS = {  # Whether to swap the axes, and then which of them to reverse.
    2: (False, [1]),
    3: (False, [0, 1]),
    4: (False, [0]),
    5: (True, []),
    6: (True, [1]),
    7: (True, [0, 1]),
    8: (True, [0]),
}


def read_png(file: IO[bytes], limits: Limits) -> Parsed:
    """Pillow reads the header. It would cut 16-bit colour to 8 bits, so libpng decodes."""
    data = file.read()
    with damage("PNG"), warnings.catch_warnings(action="ignore"):
        image = PngImageFile(io.BytesIO(data))
        if image.n_frames > 1:
            raise UnreadableFile(
                f"The PNG file is an animation of {image.n_frames} frames. Save them as one TIFF, "
                "or upload them as a stack of files."
            )
        (width, height), (bits, kind) = image.size, data[24:26]
        if data[12:24] != b"IHDR" + width.to_bytes(4) + height.to_bytes(4):
            raise ValueError("its header is out of place")
        is_keyed = "transparency" in image.info
        channels = _CHANNELS[kind] + (is_keyed and kind == _INDEXED)
        dtype = DType.UINT16 if bits == 16 else DType.UINT8
        check_array(Spec(dtype, _shape(height, width, channels)), limits, expands=True)
        orientation = _orientation(image)
        image.verify()
        pixels = imagecodecs.png_decode(data).reshape(height, width, -1)[..., :channels]
    pixels = pixels.reshape(_shape(height, width, channels))
    if kind == _GREY and bits < 8:  # libpng spreads them from 0 to 255.
        pixels = pixels != 0 if bits == 1 else pixels >> (8 - bits)
    notes = [PALETTE] if kind == _INDEXED else ["The transparent colour"] if is_keyed else []
    return upright(pixels, orientation, 0, notes)


def read_jpeg(file: IO[bytes], limits: Limits) -> Parsed:
    with damage("JPEG"), warnings.catch_warnings(action="ignore"):
        image = JpegImageFile(file)
        if image.mode not in ("L", "RGB"):
            raise foreign_colours(image.mode)
        shape = _shape(image.height, image.width, len(image.mode))
        check_array(Spec(DType.UINT8, shape), limits, expands=True)
        return upright(np.asarray(image), _orientation(image), 0, [])


def foreign_colours(model: str) -> UnreadableFile:
    return UnreadableFile(f"The image's colours are {model}. Save it as RGB or as grey.")


def upright(pixels: NDArray[Any], orientation: Any, rows: int, notes: list[str]) -> Parsed:
    """As a viewer shows them, by EXIF's orientation. `rows` is the axis before the columns."""
    if orientation not in _ORIENTATIONS:
        return Parsed(pixels, notes)
    swaps, reversed_axes = _ORIENTATIONS[orientation]
    pixels = pixels.swapaxes(rows, rows + 1) if swaps else pixels
    pixels = np.flip(pixels, tuple(rows + axis for axis in reversed_axes))
    note = f"The stored orientation, {orientation:d}: the image was turned upright"
    return Parsed(pixels, [*notes, note])


def _orientation(image: Image.Image) -> Any:
    """Of what has been read so far. A PNG's own method would decode the pixels to look further."""
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _shape(height: int, width: int, channels: int) -> tuple[int, ...]:
    return (height, width, channels) if channels > 1 else (height, width)
