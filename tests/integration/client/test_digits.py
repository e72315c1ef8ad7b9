"""A long number that is stored in decimal is saved in ranges, side by side."""

import numpy as np
import pytest

from teleflop.errors import InvalidRequest, NotFound


@pytest.mark.parametrize("sign", [b"", b"-"])
def test_stored_digits_are_saved_whole_or_not_at_all(client, tmp_path, sign):
    digits = np.random.default_rng(1).integers(ord("1"), ord("9"), 3 * 2**20, np.uint8)
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes(sign + digits.tobytes() + b"\n")
    number = client.upload(source)
    number.save(target)
    is_equal = target.read_bytes() == source.read_bytes()
    assert is_equal
    number.delete()
    with pytest.raises(NotFound):
        number.save(tmp_path / "gone.txt")
    assert sorted(tmp_path.iterdir()) == [source, target]


def test_an_array_says_in_which_radix_it_is_stored(api):
    for radix in (2, 10):
        job = api.submit("bigint_radix", {"a": str(7**99), "radix": radix}, "wait=60")
        result = job["outputs"]["result"]
        assert (result["radix"], result["text"]) == (radix, [str(7**99)])
        assert api.submit("bigint_sum", {"a": result}, "wait=60")["status"] == "succeeded"


def test_no_other_radix_is_taken(client):
    with pytest.raises(InvalidRequest, match="radix must be 2 or 10, not 16"):
        client.bigint_radix(a=5, radix=16)
