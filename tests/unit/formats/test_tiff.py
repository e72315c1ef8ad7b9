"""A TIFF file gives all its pages with the samples as stored, and never anything else."""

import io
import random

import numpy as np
import pytest
import tifffile
from PIL import Image

from support.files import assert_same, mutated, read, refusal, survives, written
from teleflop.errors import UnreadableFile
from teleflop.formats.tiff import read_tiff
from teleflop.settings import Limits

STACK = np.random.default_rng(0).integers(0, 2**16, (5, 16, 32), np.uint16)
RGB = np.moveaxis(STACK[:3], 0, -1)
BYTES = STACK.astype(np.uint8)


def tiff(pixels, **options):
    """Without the shape that tifffile would note."""
    return written(tifffile.imwrite, pixels, **{"metadata": None} | options)


def by_pillow(first, *rest, **options):
    return written(first.save, "TIFF", save_all=True, append_images=rest, **options)


def pages(*images, **options):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for index, image in enumerate(images):
            writer.write(image, **(options if index else {}))
    return file.getvalue()


@pytest.mark.parametrize(
    "compression", [None, "tiff_lzw", "tiff_adobe_deflate", "packbits", "zstd", "lzma"]
)
def test_a_stack_of_libtiffs_is_read_with_each_compression(compression):
    for stack in (STACK, np.float32(STACK / 7)):
        assert_same(
            read(by_pillow(*map(Image.fromarray, stack), compression=compression))[0], stack
        )


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (STACK, {"byteorder": ">", "bigtiff": True}),
        (STACK / 3, {"compression": "zlib", "predictor": True, "tile": (16, 16)}),
        (STACK.reshape(5, 2, 8, 32), {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        (STACK, {"imagej": True, "metadata": {}, "truncate": True}),
        (STACK, {"ome": True, "metadata": {"axes": "TYX"}}),
        (RGB, {"photometric": "rgb", "compression": "lzw"}),
        (STACK[:3], {"photometric": "rgb", "planarconfig": "separate", "metadata": {}}),
        (STACK[0] >> 4, {"bitspersample": 12}),
        (STACK[0], {"photometric": "miniswhite"}),
    ],
)
def test_the_shape_and_the_samples_are_the_files(pixels, options):
    assert_same(read(tiff(pixels, **options))[0], pixels)


def test_colours_are_the_last_axis():
    assert_same(read(tiff(STACK[:3], photometric="rgb", planarconfig="separate"))[0], RGB)
    flat = np.full((16, 16, 3), (200, 100, 50), np.uint8)
    np.testing.assert_allclose(read(tiff(flat, compression="jpeg"))[0], flat, atol=2, strict=True)


def test_one_bit_is_bool():
    mask = STACK[0] > 30000
    assert_same(read(by_pillow(Image.fromarray(mask), compression="group4"))[0], mask)


def test_a_palette_gives_colours_unless_it_is_a_microscopes():
    image = Image.fromarray(RGB.astype(np.uint8)).quantize(16)
    assert_same(read(by_pillow(image))[0], image.convert("RGB"))
    assert_same(read(by_pillow(image.convert("PA")))[0], image.convert("PA"))
    colours = np.resize(STACK, (3, 256))
    assert_same(read(tiff(BYTES[0], colormap=colours))[0], colours.T[BYTES[0]])
    assert_same(read(tiff(BYTES[0], colormap=colours, imagej=True, metadata={}))[0], BYTES[0])


def test_images_that_are_alike_are_a_stack_and_others_are_picked_by_number():
    assert_same(read(pages(*STACK))[0], STACK)
    found, skipped = read(pages(STACK[0], BYTES[0, :4, :4], subfiletype=1))
    assert (found.shape, skipped) == ((16, 32), ["Smaller copies of the image"])
    file = pages(STACK[0], BYTES[1])
    assert "'2: uint8 [16, 32]'. Pick one, as in name=1" in refusal(file).detail
    assert_same(read(file, "name=2")[0], BYTES[1])


def test_a_file_that_its_metadata_names_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("other.ome.tif", STACK[1], metadata={"UUID": "urn:uuid:2"})
    plane = '<TiffData FirstZ="{}" PlaneCount="1"><UUID FileName="{}">urn:uuid:{}</UUID></TiffData>'
    xml = (
        '<OME UUID="urn:uuid:1"><Image><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="32" '
        f'SizeY="16" SizeZ="2" SizeC="1" SizeT="1">{plane.format(0, "own.ome.tif", 1)}'
        f"{plane.format(1, 'other.ome.tif', 2)}</Pixels></Image></OME>"
    )
    tifffile.imwrite("own.ome.tif", STACK[0], description=xml, metadata=None)
    assert_same(tifffile.imread("own.ome.tif"), STACK[:2])
    with (tmp_path / "own.ome.tif").open("rb") as file:
        assert_same(read_tiff(file, None, Limits()).array, STACK[0])


@pytest.mark.parametrize(
    "file",
    [
        by_pillow(*map(Image.fromarray, STACK)),
        by_pillow(*map(Image.fromarray, STACK), compression="tiff_lzw"),
        tiff(BYTES, compression="jpeg"),
        tiff(STACK, imagej=True, metadata={}),
        tiff(STACK, metadata={}, compression="zlib"),
    ],
    ids=["plain", "lzw", "jpeg", "imagej", "shaped"],
)
def test_a_truncated_file_gives_no_fewer_pages_and_no_zeros(file):
    whole, chance = read(file)[0], random.Random(0)
    for length in range(4, len(file), 97):
        try:
            np.testing.assert_array_equal(read(file[:length])[0], whole, strict=True)
        except UnreadableFile as error:
            assert "truncated" in error.detail
    for _ in range(40):
        survives(mutated(file[:200], chance) + file[200:])


def test_the_size_of_the_array_and_of_each_piece_is_checked_before_decoding():
    files = [tiff(np.zeros((2, 500, 1000), np.uint16), compression="zlib")]
    files.append(tiff(BYTES[0], compression="zlib", tile=(2048, 1024)))
    files.append(
        tiff(BYTES[0], compression="jpeg").replace(b"\x08\0\x10\0\x20", b"\x08\x10\0\x10\0")
    )
    for file in files:
        assert refusal(file, max_expanded_bytes=2**20).code == "too_large"
    assert "JPEG2000. Save it with LZW" in refusal(tiff(BYTES[0], compression="jpeg2000")).detail
