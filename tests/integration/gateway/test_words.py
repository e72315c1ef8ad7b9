"""Big integers in the format `words`."""

import random
import struct

import numpy as np
import pytest
from gmpy2 import mpz

from support import problem, until
from teleflop.arrays import INLINE_BYTES, PART_BYTES

RNG = random.Random(1)
LONG = RNG.getrandbits(8 * PART_BYTES) | 1 << 8 * PART_BYTES - 1
VALUES = {
    "zero": 0,
    "like gzip": -0x088B1F,
    "empty": [],
    "one": [-7],
    "signs": [5, 0, -(2**64), 2**64 - 1, 0],
    "inline": 1 - 2 ** (8 * INLINE_BYTES),
    "past inline": -(2 ** (8 * INLINE_BYTES)),
    "inline, in a long file": list(range(-9000, 9000)),
    "past inline, in a short file": [0] * 100 + [-(3**9000)],
    "a size alone in its part": -LONG,
    "unequal": [3, -(LONG >> 70), 0, LONG >> 2**25, -(2**64)],
    "sizes in several parts": [RNG.randrange(-(2**70), 2**70) for _ in range(150_000)],
}


def words(value, padding=0):
    numbers = value if isinstance(value, list) else [value]
    counts = [-(-number.bit_length() // 64) + padding for number in numbers]
    pairs = list(zip(numbers, counts, strict=True))
    magnitudes = b"".join(abs(number).to_bytes(8 * count, "little") for number, count in pairs)
    return magnitudes + b"".join(struct.pack("<q", -n if x < 0 else n) for x, n in pairs)


def assert_refused(reply, code, cause):
    assert problem(reply)["code"] == code
    assert cause in problem(reply)["detail"]


def whole(api, file, query):
    return api.request("POST", f"/v1/arrays?format=words&{query}", file)


def chunked(api, file, query):
    return whole(api, iter([file[:5], file[5:]] if file else []), query)


def in_parts(api, file, query):
    begun = api.request("POST", f"/v1/uploads?size={len(file)}&format=words&{query}")
    if begun.status != 201:
        return begun
    size, path = begun.json()["part_size"], begun.headers["Location"]
    for n, start in enumerate(range(0, len(file), size)):
        assert api.request("PUT", f"{path}/parts/{n}", file[start : start + size]).status == 204
    return api.request("POST", f"{path}/complete")


@pytest.mark.parametrize("send", [whole, chunked, in_parts])
@pytest.mark.parametrize("padding", [0, 2])
@pytest.mark.parametrize("name", VALUES)
def test_words_come_back_without_their_padding(api, service, name, padding, send):
    value, before = VALUES[name], service.files()
    numbers, shape = (value, [len(value)]) if isinstance(value, list) else ([value], [])
    reply = send(api, words(value, padding), f"dtype=bigint&shape={shape}")
    assert reply.status == 201, reply.data
    array = reply.json()
    bits = max(map(int.bit_length, numbers), default=0)
    assert (array["dtype"], array["shape"], array["bits"]) == ("bigint", shape, bits)
    assert api.download(array, "format=words") == words(value)
    api.request("DELETE", f"/v1/arrays/{array['ref']}")
    until(lambda: service.files() <= before)


def test_the_example_of_the_manual(api):
    array = whole(api, struct.pack("<6q", 5, 0, 1, 1, 0, -2), "shape=3").json()
    assert api.download(array).split() == [b"5", b"0", b"-18446744073709551616"]


def test_a_range_may_cross_parts(api):
    array, start = whole(api, words(-LONG), "").json(), PART_BYTES - 3
    path = f"/v1/arrays/{array['ref']}/data?format=words"
    reply = api.request("GET", path, headers={"Range": f"bytes={start}-"})
    assert (reply.status, reply.data) == (206, words(-LONG)[start:])


@pytest.mark.parametrize("digits", [30, 200_000])
def test_decimal_numbers_are_converted(api, client, digits):
    array, numbers = api.upload(b"0\n-" + b"9" * digits + b"\n12"), [0, 1 - 10**digits, 12]
    assert api.download(array, "format=words") == words(numbers)
    assert client.array(array["ref"]).numpy().tolist() == numbers


@pytest.mark.parametrize("send", [whole, chunked, in_parts])
@pytest.mark.parametrize("count", [4, 200_000])
def test_damaged_sizes_are_refused(api, service, count, send):
    before = service.files()
    for sizes, cause in [
        (struct.pack("<2q", count - 2, 1), "less than"),
        (struct.pack("<2q", count, -1), "more than"),
        (struct.pack("<2q", count, -(2**63)), "Number 1 has the size"),
        (struct.pack("<2q", count, 0)[:-1], "whole number of 64-bit words"),
    ]:
        reply = send(api, b"\1" * 8 * count + sizes, "shape=2")
        assert_refused(reply, "unreadable_file", cause)
    until(lambda: service.files() <= before)


@pytest.mark.parametrize("send", [whole, in_parts])
@pytest.mark.parametrize(
    ("query", "code", "cause"),
    [
        ("dtype=int64", "unsupported_dtype", "holds bigint"),
        ("shape=3", "unreadable_file", "take 24 bytes"),
        ("shape=1,1", "invalid_request", "a batch"),
        ("order=F", "invalid_request", "only to format=raw"),
    ],
)
def test_options_must_fit_the_file(api, send, query, code, cause):
    assert_refused(send(api, words(1), query), code, cause)


def test_the_limits_hold(start_service):
    service = start_service(
        TELEFLOP_MAX_ARRAY_BYTES="10MiB",
        TELEFLOP_MAX_TEXT_BYTES="1MiB",
        TELEFLOP_MAX_ELEMENTS="100000",
        TELEFLOP_MAX_DIGITS="100",
    )
    for send in (whole, chunked, in_parts):
        for file, query, setting in [
            (words(1, padding=2**21), "", "MAX_ARRAY_BYTES"),
            (words(1, padding=2**20), "", "MAX_TEXT_BYTES"),
            (words([0] * 100_001), "shape=100001", "MAX_ELEMENTS"),
            (words(10**200), "", "MAX_DIGITS"),
            (words(LONG), "", "MAX_DIGITS"),
        ]:
            assert_refused(send(service.api, file, query), "too_large", setting)
    until(lambda: not service.files())


def test_dense_arrays_have_no_words(api):
    reply = api.request("GET", f"/v1/arrays/{api.upload(b'[1]')['ref']}/data?format=words")
    assert_refused(reply, "unsupported_dtype", "cannot hold dense arrays")


@pytest.mark.parametrize("name", VALUES)
def test_the_client_moves_integers_of_either_sign(client, name):
    value = VALUES[name]
    is_same = client.upload(np.array(value, object)).numpy().tolist() == value
    assert is_same  # pytest would take minutes to print them.


def test_the_client_takes_a_mixture_of_integer_types(client):
    mixed = np.array([np.uint64(2**64 - 1), np.int8(-128), mpz(-3) ** 99], object)
    assert client.upload(mixed).numpy().tolist() == [2**64 - 1, -128, -(3**99)]
