"""Text as people save it gives the array of a clean file, or a refusal that says what to do."""

import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support import outside_data
from support.files import (
    assert_same,
    mutated,
    read,
    refusal,
    survives,
    written,
)

NAN, INF = float("nan"), float("inf")
M = [[1.5, -2.0, 3.0], [4.0, 5.25, 6000.0]]
CLEAN = "1.5,-2,3\n4,5.25,6000\n"
NBSP, MINUS = "\N{NO-BREAK SPACE}", "\N{MINUS SIGN}"

SAME = {
    "clean": (CLEAN, None),
    "no last newline": (CLEAN.strip(), None),
    "BOM": (CLEAN.encode("utf-8-sig"), None),
    "UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), None),
    "UTF-16 without a BOM": (CLEAN.encode("utf-16-be"), None),
    "CRLF": (CLEAN.replace("\n", "\r\n"), None),
    "CR": (CLEAN.replace("\n", "\r"), None),
    "CR CR LF": (CLEAN.replace("\n", "\r\r\n"), None),
    "DOS's end of file": (CLEAN + "\x1a", None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "pipes": ("| 1.5 | -2 | 3 |\n| 4 | 5.25 | 6000 |", "Column 1, empty"),
    "aligned": ("  1.5    -2     3\n  4    5.25  6000  \n", None),
    "tabs and spaces": ("1.5 -2\t3\n4\t5.25 6000", None),
    "padded": (CLEAN.replace(",", " ,\t"), None),
    "semicolons": ("1,5;-2;3\n4;5,25;6000\n", None),
    "semicolons and points": (CLEAN.replace(",", ";"), None),
    "tabs and decimal commas": ("1,5\t-2\t3\n4\t5,25\t6000\n", None),
    "spaces and decimal commas": ("1,5 -2 3\n4 5,25 6000\n", None),
    "quoted decimal commas": ('"1,5",-2,3\n4,"5,25",6000\n', None),
    "German thousands": ("1,5;-2;3\n4;5,25;6.000\n", None),
    "French thousands": (f"1,5;-2;3\n4;5,25;6{NBSP}000,0\n".encode("cp1252"), None),
    "Swiss thousands": ("1.5;-2;3\n4;5.25;6'000\n", None),
    "English thousands": ('1.5,-2,3\n4,5.25,"6,000"\n', None),
    "non-breaking spaces": (f"1.5{NBSP}-2{NBSP}3\n4 5.25 6{NBSP}000\n", None),
    "quotes": ('"1.5","-2","3"\n"4", "5.25", "6000"\n', None),
    "Excel's text": ('="1.5",-2,3\n4,\'5.25,6000\n', None),
    "trailing separators": ("1.5,-2,3,\n4,5.25,6000,,\n,,,\n", "Blank rows, on line 3"),
    "Fortran": (" 1.5D+00 -2.d0 +3.\n .4E1 5.25 6D3\n", None),
    "Unicode minus": (f"1.5,{MINUS}2,3\n4,525e{MINUS}2,6000", None),
    "header": ("a,b,c\n" + CLEAN, "Line 1, a title or header: 'a,b,c'"),
    "Latin-1 header": (("T °C,µ,é\n" + CLEAN).encode("latin-1"), "T °C,µ,é"),
    "header over two lines": ('"T\n(K)","p, total",c\n' + CLEAN, "Line 1"),
    "header with digits": ("x1,2nd,CO2\n" + CLEAN, "Line 1"),
    "header with inf": ("inf,sup,true\n" + CLEAN, "Line 1"),
    "title, header and units": ("Run 3; May 2024\n\nt,x,y\ns,m,-\n" + CLEAN, "Line 4"),
    "padded title": ("Results,,\n,,\na,b,c\n" + CLEAN, "Results"),
    "title alone": ("My data\n1.5 -2 3\n4 5.25 6000", "My data"),
    "settings above": ("Rate,1000\nGain,2,dB\n\na,b,c\n" + CLEAN, "Rate"),
    "table at B2": ("Title,,,\n,a,b,c\n,1.5,-2,3\n,4,5.25,6000\n", "Column 1, empty"),
    "sep=": ("sep=;\r\n1,5;-2;3\r\n4;5,25;6000\r\n", "sep=;"),
    "row labels": ("first,1.5,-2,3\nrow 2,4,5.25,6000\n", "Column 1, row labels such as 'first'"),
    "dates and times": ("d,t,a,b,c\n1.2.2024,9:30,1.5,-2,3\n2024-02-02,10:00,4,5.25,6e3", "9:30"),
    "remarks": ("a,kind,b,c,note\n1.5,x,-2,3,\n4,y,5.25,6000,redo", "Column 2, words such as 'x'"),
    "fenced": (f"```csv\n{CLEAN}```", "lines 1, 4"),
    "comments": ("# by me; 1,2\n1.5,-2,3 # low\n% so\n// so\n4,5.25,6000\n", "lines 1, 2, 3, 4"),
    "blank lines": ("\n\n1.5,-2,3\n \n,,\n4,5.25,6000\n\n", "lines 4, 5"),
    "write.csv": ('"","V1","V2","V3"\n"1",1.5,-2,3\n"2",4,5.25,6000\n', "Column 1"),
    "write.csv2": ('"";"a";"b";"c"\n"1";1,5;-2;3\n"2";4;5,25;6000\n', "Column 1"),
    "write.table": ('"V1" "V2" "V3"\n"7" 1.5 -2 3\n"9" 4 5.25 6000\n', "Column 1"),
    "write.table, commas": ('"a","b","c"\n"1",1.5,-2,3\n"2",4,5.25,6000\n', "Column 1"),
    "write.table, years": ('"2020" "2021" "2022"\n"1" 1.5 -2 3\n"2" 4 5.25 6000\n', "Column 1"),
    "write.csv, years": ('"2020","2021","2022"\n' + CLEAN, "2020"),
    "pandas": (",a,b,c\n10,1.5,-2,3\n20,4,5.25,6000\n", "Column 1"),
    "pandas without names": (",0,1,2\n0,1.5,-2,3\n1,4,5.25,6000\n", "Column 1"),
    "pandas, two levels": (",,a,b,c\nx,1,1.5,-2,3\nx,2,4,5.25,6000\n", "Column 2"),
    "pandas, read and saved": (",Unnamed: 0,a,b,c\n0,0,1.5,-2,3\n1,1,4,5.25,6000\n", "Column 2"),
    "years over labels": (",2020,2021,2022\nFR,1.5,-2,3\nDE,4,5.25,6000\n", "2020"),
    "Octave": ("# Created\n# name: A\n# type: matrix\n# rows: 2\n 1.5 -2 3\n 4 5.25 6e3", "Comm"),
}


@pytest.mark.parametrize("name", SAME)
def test_text_as_it_is_saved_gives_the_same_array_and_says_what_was_skipped(name):
    text, note = SAME[name]
    array, skipped = read(text)
    assert_same(array, M)
    assert note in " ".join(skipped) if note else not skipped


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("1,2\n3,4", "", [[1, 2], [3, 4]]),
        ("1,2,3\n4.5,5.5,6.5", "", [[1, 2, 3], [4.5, 5.5, 6.5]]),
        ("0,1,2\n3,4,5", "", [[0, 1, 2], [3, 4, 5]]),
        ("255,128\n100,200", "", [[255, 128], [100, 200]]),
        ("a,b\n1,234\n5,678", "", [[1, 234], [5, 678]]),
        ("1 2 3", "", [1, 2, 3]),
        ("1, 2, 3", "", [1, 2, 3]),
        ("x\n1\n2", "", [1, 2]),
        ("Sample 1\n1.5\n2", "", [1.5, 2]),
        ("1.234\n2.345", "", [1.234, 2.345]),
        ("1,125;2,250", "", [1.125, 2.25]),
        ("1e5\n2", "", [1e5, 2]),
        ("-0,0.5", "", [-0.0, 0.5]),
        ("NaN nan NA -nan(ind) 1.#QNAN -1.#IND00", "", [NAN] * 6),
        ("Inf,-inf,+Infinity,-∞,1.#INF", "", [INF, -INF, INF, -INF, INF]),
        (
            "1+2i,3-4j,5i,6\n(1+2j),1e1-1D1i,1+-2j,1+i",
            "",
            [[1 + 2j, 3 - 4j, 5j, 6], [1 + 2j, 10 - 10j, 1 - 2j, 1 + 1j]],
        ),
        ("1.0 + 2.0i   3.0 - 4.0im", "", [1 + 2j, 3 - 4j]),
        ("1,5+2,5i;3", "", [1.5 + 2.5j, 3]),
        ("a,b\nTRUE,3\nFalse,4", "", [[1, 3], [0, 4]]),
        ("12.5%,7%\n1,110%", "lines=1-", [[0.125, 0.07], [1, 1.1]]),
        ("12,5 %;7 %", "", [0.125, 0.07]),
        ("9007199254740993,1", "", [2**53 + 1, 1]),
        ("100000000000000000000,0.5", "", [1e20, 0.5]),
        ("9007199254740993,0.5", "dtype=float64", [2.0**53, 0.5]),
        ("1,2.0\n3,4", "dtype=uint8", np.uint8([[1, 2], [3, 4]])),
        ("18446744073709551615,1\n2,3", "dtype=uint64", np.uint64([[2**64 - 1, 1], [2, 3]])),
        ("0.1,2", "dtype=complex64", np.complex64([0.1, 2])),
        ("1,234\n5,678", "delimiter=comma", [[1, 234], [5, 678]]),
        ("1,234\n5,678", "delimiter=none&decimal=point", [1234, 5678]),
        ("1,234\n5,678", "delimiter=none&decimal=comma", [1.234, 5.678]),
        ("1,5\n2,25", "decimal=comma", [1.5, 2.25]),
        ("1.234,5", "delimiter=none", [1234.5]),
        ("1.234;2.345", "decimal=comma", [1234, 2345]),
        ("1,,3\n,,\n4,#N/A", "missing=nan", [[1, NAN, 3], [NAN] * 3, [4, NAN, NAN]]),
        ("1\n\n# so\n3\n\n", "missing=zero", [1, 0, 3]),
        ("2020,2021\n1,2", "lines=2-", [1, 2]),
        ("2020,2021\n1,2", "lines=1-", [[2020, 2021], [1, 2]]),
        ("a,b\n1,2\n\nc,d,e\n3,4,5\n6,7,8\nSum", "lines=5-6", [[3, 4, 5], [6, 7, 8]]),
        ("id,x,y,kind\n1,2,3,a\n4,5,6,b", "columns=y,x", [[3, 2], [6, 5]]),
        ("id,x,y,kind\n1,2,3,a\n4,5,6,b", "columns=2-3", [[2, 3], [5, 6]]),
        ("id,x,y\n1,2,3\n4,5,6", "columns=y&lines=2-", [3, 6]),
        ("a b\t1\nc d\t2", "format=tsv", [1, 2]),
    ],
)
def test_text_holds_the_numbers_that_it_spells(text, query, expected):
    assert_same(read(text, query)[0], expected)


def test_integers_that_overflow_int64_are_big():
    assert read(f"n\n{2**64}\n-1")[0] == [2**64, -1]
    assert read("1,2", "dtype=bigint&format=csv")[0] == [1, 2]
    assert read("1\n" * 10_000 + "9" * 5000)[0] == [1] * 10_000 + [10**5000 - 1]
    assert read("1\n" * 10_000 + "1\\\n2\n0x10\n1_0")[0].tolist() == [1] * 10_000 + [12, 16, 10]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("dtype=int8", "Line 3, column 2 is '300'"),
        ("lines=0-", "Write 3-20"),
        ("lines=9-", "No number was found in lines 9-"),
        ("columns=3", "1 to 2"),
        ("columns=1,1", "twice"),
        ("columns=tme", "Did you mean 'time'?"),
        ("name=A", "only to format=npz or mat or"),
    ],
)
def test_an_option_that_does_not_fit_the_table_is_refused(query, words):
    assert words in refusal("time,x\n1,2\n3,300", query).detail


def test_what_comes_after_the_first_rows_still_counts():
    assert_same(read("-0 2\n" + "1 2\n" * 9000 + "0.5 2")[0][[0, -1]], [[-0.0, 2], [0.5, 2]])
    assert read("1,250\t2\n" * 9000 + "0,5\t2")[0][0, 0] == 1.25
    assert read("1,250\t2\n" * 9000 + "0.5\t2")[0][0, 0] == 1250
    assert "Line 1, column 1" in refusal(f"{2**53 + 1},2\n" + "1,2\n" * 9000 + "0.5,2").detail
    assert "Line 9001, column 2" in refusal("1.5,2\n" * 9000 + "1,x").detail
    assert "Line 9001" in refusal(",1.5\n" * 9000 + "1,2").detail


def test_a_long_table_takes_memory_in_proportion_to_its_text():
    values = np.random.default_rng(1).standard_normal((30_000, 3))
    text = written(np.savetxt, values, delimiter=",")
    tracemalloc.start()
    array, _ = read(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(array, values)
    assert peak < 3 * len(text)


def test_nists_reports_read_from_the_line_that_they_name():
    for name in ("Filip", "Longley", "Michelso", "Norris"):
        path = outside_data(f"nist_strd/{name}.dat")
        array, _ = read(path.read_bytes(), "lines=61-&dtype=float64")
        assert_same(array, np.loadtxt(path, skiprows=60))


SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=4)


@settings(max_examples=150)
@given(
    arrays.arrays(float, SHAPES),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sets(st.sampled_from(["title", "header", "labels", "quotes", "trailing", "blank", "note"])),
)
@example(np.zeros((2, 3)), ",.", "\n", "utf-8", {"title"})
@example(np.full((2, 4), np.nan), ";,", "\n", "utf-8", {"title"})
@example(np.array([[np.nan, 0], [np.inf, -2]]), " ,", "\n", "utf-8", {"labels", "header"})
def test_any_mix_of_habits_gives_the_same_array(array, marks, newline, encoding, habits):
    delimiter, decimal = marks
    rows = [[f"{value:.16e}".replace(".", decimal) for value in row] for row in array]
    rows = [[f"é{n}" for n in range(len(rows[0]))]] * ("header" in habits) + rows
    rows = [[f"r{n}"] * ("labels" in habits) + row for n, row in enumerate(rows)]
    rows = [[f'"{cell}"' if "quotes" in habits else cell for cell in row] for row in rows]
    lines = [delimiter.join(row) + delimiter * ("trailing" in habits) for row in rows]
    lines[-1:-1] = [""] * ("blank" in habits) + ["# 1, 2; 3"] * ("note" in habits)
    text = newline.join(["Results of run 7, as of May"] * ("title" in habits) + lines)
    assert_same(read(text.encode(encoding))[0], array)


def test_damaged_text_is_read_or_refused():
    chance = random.Random(1)
    queries = ["", "", "missing=nan", "lines=2-", "columns=2-", "columns=a", "dtype=int8"]
    for text, _ in SAME.values():
        file = text.encode() if isinstance(text, str) else text
        for _ in range(30):
            survives(mutated(file, chance, b'019,;.\t \n"-#%eix\xa0'), chance.choice(queries))


def test_a_stray_byte_does_not_turn_minus_signs_into_labels():
    file = b"# caf\xe9\n" + f"{MINUS}1,2\n{MINUS}3,4\n".encode()
    assert_same(read(file)[0], [[-1, 2], [-3, 4]])


@pytest.mark.parametrize(("delimiter", "cell"), [(",", '"{},25"'), (" ", "{}.25"), ("\t", "{},25")])
def test_long_rows_are_split_as_short_ones_are(delimiter, cell):
    values = np.arange(150_000)
    row = delimiter.join(["label", *map(cell.format, values)])
    assert np.array_equal(read(f"{row}\n{row}\n")[0], [values + 0.25] * 2)
