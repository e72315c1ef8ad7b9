"""Text reads the same in any encoding that is detected, and `encoding` names any other."""

import pytest
from pydantic import ValidationError

from support.files import assert_same, read, refusal
from teleflop.formats.options import ReadOptions

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
TEXTS = [
    "T °C;Maß €\n1,5;\N{EN DASH}2\n3;4\N{NO-BREAK SPACE}000\n",
    "[[1.5, -2], [3, 4000]]",
    "%%MatrixMarket matrix array real general\n% é\n2 2\n1.5\n3\n-2\n4000\n",
]


@pytest.mark.parametrize("text", TEXTS, ids=["table", "json", "mtx"])
@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_the_usual_encodings_need_no_option(text, encoding):
    for query in ("", f"encoding={encoding}"):
        assert_same(read(text.encode(encoding), query)[0], [[1.5, -2], [3, 4000]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_whole_file_decides_its_encoding(encoding):
    text = "1,2\n" * 60_000 + "3,\N{EN DASH}4\n"
    assert read(text.encode(encoding))[0][-1].tolist() == [3, -4]


@pytest.mark.parametrize(("name", "encoding"), [("время", "cp1251"), ("温度", "shift_jis")])
def test_the_option_names_any_other_encoding(name, encoding):
    file = f"x,{name}\n1,2\n3,4\n".encode(encoding)
    assert_same(read(file, f"encoding={encoding}&columns={name}")[0], [2, 4])


@pytest.mark.parametrize("encoding", [*UNICODE, "utf-32-le"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [("7\n", [7]), ("-12\n", [-12]), ("1,2", [1, 2]), ("[1]", [1]), ("1.5", [1.5])],
)
def test_a_text_of_a_few_bytes_needs_no_option(text, expected, encoding):
    for query in ("", f"encoding={encoding}"):
        assert_same(read(text.encode(encoding), query)[0], expected)


def test_bare_digits_in_utf_16_without_a_byte_order_mark_need_the_option():
    file = "7".encode("utf-16-le")
    assert "encoding=" in refusal(file).detail
    assert_same(read(file, "encoding=utf-16-le")[0], [7])


def test_a_byte_that_does_not_decode_is_never_dropped_from_a_number():
    assert_same(read(b"# caf\xe9\n1,2\n", "encoding=utf-8")[0], [1, 2])
    assert "Line 1, column 1" in refusal(b"\x961,2\n\x963,4\n", "encoding=utf-8").detail


@pytest.mark.parametrize("name", ["klingon", "", "a\0", "zlib", "idna", "punycode"])
def test_a_name_that_is_no_text_encoding_is_refused(name):
    with pytest.raises(ValidationError, match="must name a text encoding"):
        ReadOptions(encoding=name)


def test_a_binary_file_takes_no_encoding():
    assert "applies only to" in refusal(b"\0\1", "format=raw&dtype=int8&encoding=utf-8").detail
