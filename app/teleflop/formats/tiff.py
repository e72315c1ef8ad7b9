"""TIFF, through tifffile: an image or a stack of them, with the samples as they are stored."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from teleflop.arrays import DType, Spec
from teleflop.errors import UnreadableFile, listed
from teleflop.formats.expansion import check_array, check_bytes, damage
from teleflop.formats.images import PALETTE, foreign_colours, upright
from teleflop.formats.members import pick
from teleflop.formats.parsed import Parsed
from teleflop.settings import Limits

# The others hold images with sizes of their own, which could not be checked before decoding.
_COMPRESSIONS = [
    "NONE",
    "LZW",
    "ADOBE_DEFLATE",
    "DEFLATE",
    "PACKBITS",
    "ZSTD",
    "LZMA",
    "JPEG",
    "CCITTRLE",
    "CCITTFAX3",
    "CCITTFAX4",
]
_COLOURS = ["MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "MASK", "CFA", "LINEAR_RAW"]
_ONE_FILE: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
"""Metadata may name other files, which tifffile would open."""
_LOST_PIXELS = re.compile("zeroed|segments|reshape|corrupted file|incomplete|invalid offset")


def read_tiff(file: IO[bytes], name: str | None, limits: Limits) -> Parsed:
    with damage("TIFF"), _strictly(), tifffile.TiffFile(file, **_ONE_FILE) as tiff:
        chosen, notes = _chosen(tiff.series, name)
        first, page = chosen[0], chosen[0].keyframe
        is_indexed = page.photometric == PHOTOMETRIC.PALETTE
        # A microscope's palette only shows its measurements, and none covers a second channel.
        keeps_indices = tiff.is_imagej or tiff.is_ome or page.samplesperpixel > 1
        palette = _palette(page) if is_indexed and not keeps_indices else None
        stacked = (len(chosen), *first.shape) if chosen[1:] else first.shape
        spec = Spec(DType.of(first.dtype), stacked)
        if palette is not None:
            spec = Spec(DType.of(palette.dtype), (*stacked, 3))
        check_array(spec, limits, expands=spec.nbytes > tiff.filehandle.size)
        for series in chosen:
            _check_pages(series, limits)
        images = [series.asarray(maxworkers=1) for series in chosen]
        pixels = (np.stack(images) if images[1:] else images[0]).reshape(stacked)
        axes = "I" * len(chosen[1:2]) + first.axes
        if "S" in axes and first.kind != "shaped":  # which has the shape that NumPy gave it
            pixels, axes = np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "")
        if palette is not None:
            pixels = palette[pixels.view(np.uint8) if pixels.dtype == bool else pixels]
        if is_indexed:
            notes.append("The palette: the values are its indices" if palette is None else PALETTE)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            notes.append("That 0 is shown as white: the values are as they are stored")
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            notes.append("That the colours are multiplied by alpha: they are as they are stored")
        return upright(pixels, page.tags.valueof("Orientation"), axes.find("YX"), notes)


def _chosen(every: list[Any], name: str | None) -> tuple[list[Any], list[str]]:
    """One series of pages, by its number. Several that are alike are a stack."""
    images = [series for series in every if not series.keyframe.is_reduced] or every
    has_more = len(images) < len(every) or any(series.is_pyramidal for series in images)
    notes = ["Smaller copies of the image"] * has_more
    kinds = {(series.shape, series.dtype, series.keyframe.photometric) for series in images}
    if name is None and len(kinds) == 1:
        return images, notes
    if name is None and images:
        found = [f"{n}: {s.dtype} {list(s.shape)}" for n, s in enumerate(images, 1)]
        detail = f"The file holds images that differ: {listed(found, 8)}. Pick one, as in name=1."
        raise UnreadableFile(detail, field="name")
    name, others = pick(name, dict.fromkeys(str(n + 1) for n in range(len(images))))
    return [images[int(name) - 1]], notes + others


def _palette(page: Any) -> NDArray[Any]:
    """TIFF keeps colours in 16 bits, of which most programs mean only 8."""
    colours: NDArray[Any] = page.colormap.T
    if colours.max() > 255 and (colours % 257).any() and (colours % 256).any():
        return colours
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _check_pages(series: Any, limits: Limits) -> None:
    first, file = series.keyframe, series.parent.filehandle
    compression, colours = COMPRESSION(first.compression), PHOTOMETRIC(first.photometric)
    is_jpeg = compression is COMPRESSION.JPEG
    if compression.name not in _COMPRESSIONS:
        raise UnreadableFile(
            f"The TIFF file is compressed with {compression.name}. Save it with LZW or Deflate."
        )
    becomes_rgb = colours is PHOTOMETRIC.YCBCR and is_jpeg and first.planarconfig == 1
    if colours.name not in _COLOURS and not becomes_rgb:
        raise foreign_colours("CMYK" if colours is PHOTOMETRIC.SEPARATED else colours.name)
    if compression is not COMPRESSION.NONE:  # A tile may be larger than its image.
        check_bytes(Spec(DType.of(first.dtype), first.chunks).nbytes, limits)
    for page in series if series.dataoffset is None else ():
        if page is None or page.keyframe.hash != first.hash:
            raise ValueError("a page of its stack is missing, or unlike the first")
        for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            if start + length > file.size:
                raise EOFError(f"its pixels go on to byte {start + length}, of {file.size}")
            if is_jpeg and length:
                file.seek(start)
                image = JpegImageFile(io.BytesIO(file.read(length)))
                check_bytes(image.width * image.height * len(image.getbands()), limits)


@contextmanager
def _strictly() -> Iterator[None]:
    """Where a file is damaged, tifffile logs it and gives fewer pages, or zeros."""
    faults = []

    def keep(record: logging.LogRecord) -> bool:
        message = re.sub(r"^<tifffile\.[^>]*> ", "", record.getMessage())
        if record.levelno >= logging.ERROR or _LOST_PIXELS.search(message):
            faults.append(message)
        return False

    (logger := logging.getLogger("tifffile")).addFilter(keep)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.removeFilter(keep)
        if faults:
            raise ValueError(faults[0])
