import json
import random
import struct

import numpy as np
import pytest
from gmpy2 import mpz

from teleflop.arrays import BigInts, Layout, to_bytes
from teleflop.errors import InvalidRequest, TooLarge, UnsupportedDtype

BATCHES = [[], [0], [0, 0], [-1], [2**64, 0, -(2**64) + 1, 7, 0], [-(10**700), 10**19, 3**999]]


def receive(data, **fields):
    """From an odd address, which is overwritten afterwards."""
    layout = Layout.declared({"dtype": "bigint", "nbytes": len(data), **fields})
    shared = bytearray(b"\0" + data)
    value = layout.kind.received(layout, memoryview(shared)[1:])
    shared[:] = b"\xff" * len(shared)
    return value


def stored(numbers, radix, padding=lambda: 0):
    magnitudes, sizes = b"", []
    for number in numbers:
        if radix == 2:
            size = -(-number.bit_length() // 64) + padding()
            magnitudes += abs(number).to_bytes(8 * size, "little")
        else:
            digits = "0" * padding() + str(abs(number) or "")
            magnitudes, size = magnitudes + digits.encode(), len(digits)
        sizes.append(-size if number < 0 else size)
    return magnitudes + struct.pack(f"<{len(sizes)}q", *sizes)


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize("integer", [int, mpz])
@pytest.mark.parametrize("numbers", BATCHES, ids=len)
def test_integers_are_packed_in_the_stored_form_and_come_back(numbers, integer, radix):
    packed = BigInts.of(map(integer, numbers), (len(numbers),), radix)
    assert b"".join(to_bytes(packed)[1]) == stored(numbers, radix)
    assert packed.integers() == numbers
    assert all(type(number) is int for number in packed.integers())


@pytest.mark.parametrize("types", [[int], [mpz], [int, mpz]])
@pytest.mark.parametrize("count", [255, 256, 4000])
def test_a_long_batch_is_packed_alike_across_its_blocks(count, types):
    rng = random.Random(count)
    numbers = [rng.getrandbits(rng.choice([0, 1, 63, 64, 65, 4096])) for _ in range(count)]
    numbers[0], numbers[99], numbers[-2:] = 2**2**22 - 1, -(2**2**22), [-(2**64), 0]
    packed = BigInts.of([rng.choice(types)(number) for number in numbers], (count,))
    is_stored = b"".join(to_bytes(packed)[1]) == stored(numbers, 2)
    is_back = packed.integers() == numbers
    assert is_stored and is_back


@pytest.mark.parametrize("numbers", [[0] * 300, range(-200, 200), (True, False) * 200])
def test_any_long_sequence_of_integers_comes_back(numbers):
    assert BigInts.of(numbers, (len(numbers),)).integers() == list(numbers)


@pytest.mark.parametrize("radix", [2, 10])
def test_received_integers_are_a_private_copy_without_their_padding(radix):
    rng = random.Random(1)
    for _ in range(300):
        numbers = [
            rng.choice([0, 1, -1, 2**128, -(10**30)]) * rng.getrandbits(rng.choice([1, 64, 200]))
            for _ in range(rng.randrange(6))
        ]
        data = stored(numbers, radix, lambda: rng.choice([0, 0, 1, 3]))
        value = receive(data, shape=[len(numbers)], radix=radix)
        assert b"".join(to_bytes(value)[1]) == stored(numbers, radix)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ([1, 0], "less than the 2 words"),
        ([2, -1], "more than the 2 words"),
        ([2, -(2**63)], "Number 1 has the size -9223372036854775808"),
        ([2**63 - 1, 2**63 - 1, 4], "Number 0 has the size"),
        ([], "less than"),
    ],
)
def test_sizes_must_add_up_to_the_magnitudes(sizes, cause):
    with pytest.raises(InvalidRequest, match=cause):
        receive(b"\1" * 16 + struct.pack(f"<{len(sizes)}q", *sizes), shape=[len(sizes)])


@pytest.mark.parametrize("byte", b"/:-\0\xff")
def test_decimal_magnitudes_hold_only_digits(byte):
    with pytest.raises(InvalidRequest, match=f"byte 1 is {byte:#04x}"):
        receive(b"1%c3" % byte + struct.pack("<q", 3), shape=[], radix=10)


@pytest.mark.parametrize("radix", [2, 10])
def test_no_number_is_longer_than_was_declared(radix):
    fields = {"shape": [2], "radix": radix, "bits": 200}
    assert receive(stored([5, 1 - 2**200], radix), **fields).integers() == [5, 1 - 2**200]
    with pytest.raises(InvalidRequest, match="201 bits, but bits is 200"):
        receive(stored([5, -(2**200)], radix), **fields)


def test_the_default_bits_allow_the_largest_number_of_each_length():
    for number in (10**digits - 1 for digits in range(200)):
        assert receive(stored([number], 10), shape=[], radix=10).integers() == [number]


def test_dense_values_are_a_view_but_bools_are_normalised():
    data = bytearray([0, 2, 255, 1, 0, 0])
    layout = Layout.declared({"dtype": "uint8", "shape": [2, 3], "order": "F"})
    assert np.shares_memory(layout.kind.received(layout, memoryview(data)), data)
    layout = Layout.declared({"dtype": "bool", "shape": [2, 3], "order": "F"})
    value = layout.kind.received(layout, memoryview(data))
    assert value.view(np.uint8).tolist() == [[0, 1, 0], [1, 1, 0]]
    with pytest.raises(InvalidRequest, match="takes 6 bytes, but 5 came"):
        layout.kind.received(layout, memoryview(data)[1:])


@pytest.mark.parametrize(
    "value",
    [
        np.ones((2, 3), np.complex64, order="F"),
        np.ones((0, 3), bool),
        np.array(True),
        BigInts.of([], (0,)),
        BigInts.of([-(3**99)], ()),
        BigInts.of([0, 999], (2,), 10),
    ],
)
def test_a_description_gives_its_layout_back(value):
    layout, buffers = to_bytes(value)
    fields = json.loads(json.dumps(layout.described()))
    assert Layout.declared(fields) == Layout.from_description(fields) == layout
    assert to_bytes(layout.kind.received(layout, memoryview(b"".join(buffers))))[0] == layout


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"dtype": None}, InvalidRequest, "dtype must be a name"),
        ({"dtype": "flaot32"}, UnsupportedDtype, "Did you mean 'float32'"),
        ({"shape": 3}, InvalidRequest, "list of integers"),
        ({"shape": [True]}, InvalidRequest, "list of integers"),
        ({"shape": [-1]}, InvalidRequest, "negative"),
        ({"shape": [2**40, 2**40]}, TooLarge, "too large"),
        ({"order": ["C"]}, InvalidRequest, "order must be"),
        ({"nbytes": 3}, InvalidRequest, "takes 2 bytes"),
        ({"radix": 2}, InvalidRequest, "no field of dense arrays"),
        ({"dtype": "bigint"}, InvalidRequest, "nbytes is missing"),
        ({"dtype": "bigint", "nbytes": 16.0}, InvalidRequest, "nbytes must be an integer"),
        ({"dtype": "bigint", "nbytes": 8}, InvalidRequest, "take 16 bytes"),
        ({"dtype": "bigint", "nbytes": 17}, InvalidRequest, "whole number of 64-bit words"),
        ({"dtype": "bigint", "nbytes": 16, "radix": 16}, InvalidRequest, "2 or 10"),
        ({"dtype": "bigint", "nbytes": 16, "bits": -1}, InvalidRequest, "bits must be"),
        ({"dtype": "bigint", "nbytes": 16, "shape": [1, 1]}, InvalidRequest, "a batch"),
    ],
)
def test_an_impossible_description_is_refused(fields, error, cause):
    with pytest.raises(error, match=cause):
        Layout.declared({"dtype": "int8", "shape": [2], **fields})
