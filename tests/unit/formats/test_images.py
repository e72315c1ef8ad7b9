"""A PNG or JPEG file gives the pixels that a viewer shows, or a clear refusal."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.files import assert_same, mutated, read, refusal, survives, written
from teleflop.formats.exports import export
from teleflop.formats.options import Format

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


def saved(pixels, format, mode=None, **options):
    return written(Image.fromarray(pixels).convert(mode).save, format, **options)


def png(width, bits, kind, rows, height=None, interlaced=False, **chunks):
    """Made by hand, as the standard says."""
    header = struct.pack(">2I5B", width, height or len(rows), bits, kind, 0, 0, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    file = b"\x89PNG\r\n\x1a\n"
    for name, data in {"IHDR": header, **chunks, "IDAT": pixels, "IEND": b""}.items():
        chunk = name.encode() + data
        file += len(data).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return file


@pytest.mark.parametrize(("kind", "channels"), [(0, ()), (4, (2,)), (2, (3,)), (6, (4,))])
@pytest.mark.parametrize("dtype", ["u1", ">u2"])
def test_a_png_keeps_every_bit_of_every_channel(kind, channels, dtype):
    pixels = np.random.default_rng(1).integers(0, 2**16, (3, 2, *channels)).astype(dtype)
    file = png(2, 8 * pixels.itemsize, kind, [row.tobytes() for row in pixels], gAMA=b"\0\0\x80\0")
    assert_same(found := read(file)[0], pixels)
    assert_same(read(written(export, found, Format.PNG, 0))[0], pixels)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (png(3, 1, 0, [b"\xa0"]), [[True, False, True]]),
        (png(4, 2, 0, [b"\x1b"]), np.uint8([[0, 1, 2, 3]])),
        (png(2, 4, 0, [b"\x1f"], tRNS=b"\0\1"), np.uint8([[1, 15]])),
        (png(1, 8, 2, [b"\1\2\3"], tRNS=b"\0\1\0\2\0\3"), np.uint8([[[1, 2, 3]]])),
        (png(2, 1, 3, [b"\x80"], PLTE=b"\1\2\3\4\5\6"), np.uint8([[[4, 5, 6], [1, 2, 3]]])),
        (
            png(2, 8, 3, [b"\1\0"], PLTE=b"\1\2\3\4\5\6", tRNS=b"\x09"),
            np.uint8([[[4, 5, 6, 255], [1, 2, 3, 9]]]),
        ),
        (png(2, 8, 0, [b"\1", b"\2", b"\3\4"], 2, interlaced=True), np.uint8([[1, 2], [3, 4]])),
    ],
    ids=["1 bit", "2 bits", "keyed grey", "keyed RGB", "palette", "with alpha", "interlaced"],
)
def test_few_bits_and_palettes_give_the_pixels_values(file, expected):
    assert_same(read(file)[0], expected)


@pytest.mark.parametrize(("mode", "progressive"), [("L", False), ("RGB", True)])
def test_a_jpeg_is_grey_or_rgb(mode, progressive):
    pixels = np.full((8, 16, 3), (200, 100, 50), np.uint8)
    found = read(saved(pixels, "JPEG", mode, progressive=progressive, quality=100))[0]
    expected = pixels if mode == "RGB" else np.full((8, 16), 124, np.uint8)
    np.testing.assert_allclose(found, expected, atol=1, strict=True)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_upright(format, orientation):
    (exif := Image.Exif())[274] = orientation
    file = saved(RGB, format, exif=exif)
    found, skipped = read(file)
    assert_same(found, ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert ("upright" in str(skipped)) == (orientation > 1)


def test_what_is_no_single_rgb_or_grey_image_is_refused():
    frames = [Image.fromarray(RGB[::-1])]
    assert "2 frames" in refusal(saved(RGB, "PNG", save_all=True, append_images=frames)).detail
    for format in ("JPEG", "TIFF"):
        assert "CMYK. Save it as RGB" in refusal(saved(RGB, format, "CMYK")).detail


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_damaged_image_is_refused_or_read_and_a_truncated_one_refused(format):
    file, chance = saved(RGB, format), random.Random(0)
    for length in range(8, len(file) - 4, 37):
        assert "truncated" in refusal(file[:length]).detail
    for _ in range(150):
        survives(mutated(file, chance))


def test_a_png_with_too_few_rows_is_refused():
    assert "damaged" in refusal(png(1, 8, 0, [b"\1"], height=2)).detail


def test_the_size_is_checked_before_decoding():
    huge = saved(RGB, "JPEG").replace(struct.pack(">HH", 24, 40), b"\xf0\0\xf0\0")
    for file in (huge, png(10**5, 8, 0, [b""], 10**5)):
        assert "TELEFLOP_MAX_EXPANDED_BYTES" in refusal(file).detail
