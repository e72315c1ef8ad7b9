"""A WAV file gives its samples, and a truncated one is refused."""

import struct

import numpy as np
import pytest
from scipy.io import wavfile

from support.files import assert_same, pcm, read, refusal, written


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "float32", "float64"])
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


SAMPLES = [1, -1, 1000, -(2**22)]


def packed(width, shift=0):
    return b"".join((value << shift).to_bytes(width, "little", signed=True) for value in SAMPLES)


@pytest.mark.parametrize("shift", [0, 8], ids=["low bytes", "high bytes"])
def test_24_bits_in_four_bytes_keep_their_signs(shift):
    file = pcm(4, 1, packed(4, shift))
    assert_same(read(file[:34] + b"\x18\0" + file[36:])[0], np.int32(SAMPLES) * 256)


def test_a_pipes_length_may_be_rounded_down_to_whole_frames():
    file = pcm(3, 1, packed(3))
    piped = file[:40] + struct.pack("<I", 0x7FFFF000 // 3 * 3) + file[44:]
    assert_same(read(piped)[0], np.int32(SAMPLES) * 256)


def test_rf64_from_a_pipe_reads_whole():
    file = pcm(2, 1, np.int16([1, -1, 1000]).tobytes())
    head = b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0" + bytes(28)
    assert_same(read(head + file[12:40] + b"\xff" * 4 + file[44:])[0], np.int16([1, -1, 1000]))


def test_chunks_around_the_samples_are_passed_over():
    file, chunk = pcm(3, 1, packed(3)), b"LIST\x10\0\0\0INFOISFT\4\0\0\0sox\0"
    body = file[8:36] + chunk + file[36:] + chunk
    assert_same(read(b"RIFF" + struct.pack("<I", len(body)) + body)[0], np.int32(SAMPLES) * 256)


@pytest.mark.parametrize("width", [5, 6, 7, 8])
def test_samples_of_more_than_32_bits_fill_the_top_of_int64(width):
    form = struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000 * width, width, 8 * width)
    body = b"WAVEfmt " + form + b"data" + struct.pack("<I", 4 * width) + packed(width)
    file = b"RIFF" + struct.pack("<I", len(body)) + body
    assert_same(read(file)[0], np.int64(SAMPLES) << (64 - 8 * width))
    assert_same(read(file, "dtype=float64")[0], np.float64(SAMPLES) / 2 ** (8 * width - 1))
    assert "truncated" in refusal(file[:-width]).detail
