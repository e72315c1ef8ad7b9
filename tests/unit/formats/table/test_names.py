"""A header's names are kept, and stay text when they are written back."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.files import assert_same, parsed
from teleflop.arrays import Order
from teleflop.formats import writing
from teleflop.formats.options import Format
from teleflop.formats.table.header import header_line


@pytest.mark.parametrize(
    ("text", "query", "names"),
    [
        ("Results\n\nx;y\n1;2\n3;4", "", ("x", "y")),
        ("day,open,close\n2024-01-02,1,2\n2024-01-03,3,4", "", ("open", "close")),
        ("a,b,c\n1,2,3\n4,5,6", "columns=c,1", ("c", "a")),
        ("time,force\ns,(N)\n1,2\n3,4", "", ("time", "force")),
        ("A,B\n1,2\n3,4", "", ("A", "B")),
        (",a,b\n0,1,2\n1,3,4", "", ("a", "b")),
        (",a\n0,1\n1,3", "columns=1-", ("Column 1", "a")),
        ('"a" "b c"\n"r1" 1 2\n"r2" 3 4', "", ("a", "b c")),
        ("# x y\n1 2\n3 4", "", ("x", "y")),
        ("2020,2021\n1,2\n3,4", "lines=2-", ("2020", "2021")),
        ("x,y\n1,2\n3,4\n5,6", "lines=3-", ("x", "y")),
        ('"Mass\r\n(kg)","\ta ""b"", c"\r\n1,2\r\n3,4', "", ("Mass (kg)", 'a "b", c')),
        ("Größe\tΔt\n1\t2\n3\t4".encode("utf-16"), "", ("Größe", "Δt")),
        ("n\n" + "9" * 30, "", ("n",)),
        ("Saved again\n\n'=A1;'2024;x\n1;2;3\n4;5;6", "", ("=A1", "2024", "x")),
        ("Ann,'007\nBob,8\nCy,9", "", ()),
        ('"sep=;"\n1\n2', "", ()),
        ("1,2\n3,4\n5,6", "lines=2-", ()),
        ('"1,5","2,5"\n3,4', "", ()),
        ("Results,,\n1,2,3\n4,5,6", "", ()),
        ("The results of Monday\n1 2\n3 4", "", ()),
        ("# rows: two\n1 2\n3 4", "", ()),
    ],
)
def test_the_names_are_those_of_the_columns_that_were_read(text, query, names):
    assert parsed(text, query).columns == names


@pytest.mark.parametrize("names", [["x" * 257, "y"], ["x"] * 4097, ["x" * 256] * 257])
def test_names_past_a_limit_are_left_out_with_a_note(names):
    table = parsed(",".join(names) + "\n" + "1," * len(names))
    assert (table.columns, table.array.size) == ((), len(names))
    assert "names of the columns" in table.skipped[-1]


def test_a_spreadsheet_finds_no_formula_and_knows_the_encoding():
    names = ["=1+1", "+a", "-b", "@c", "\td", "\re", '"=f', "g;=h", "007", "1-2-24", 'i "j", k']
    assert header_line(names, ",").decode() == (
        '"\'=1+1","\'+a","\'-b","\'@c","\'\td","\'\re","\'""=f","g;\'=h","\'007","\'1-2-24",'
        '"i ""j"", k"\n'
    )
    assert header_line(["Δt", "x"], "\t") == '\ufeff"Δt"\t"x"\n'.encode()


PIECES = [*"=+-@\t\"',;|#%/ ()[]{}.é語x1", "inf", "NA", "2024", "cm", "true", "Total", "1,5"]
NAMES = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@settings(max_examples=60)
@given(st.lists(NAMES, min_size=1, max_size=3), st.integers(1, 3), st.booleans(), st.booleans())
def test_a_written_table_reads_back_with_its_values_and_names(names, rows, is_tsv, is_float):
    values = np.arange(rows * len(names)).reshape(rows, -1) * (-1.125 if is_float else 101)
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(
        [[*names, "x", "y"], *([*row, 0, 0] for row in values.tolist())]
    )
    first = parsed(text.getvalue(), f"delimiter=comma&columns=1-{len(names)}&lines=2-")
    pieces = writing.convert(
        first.array, Format.TSV if is_tsv else Format.CSV, Order.C, first.columns
    )
    second = parsed(b"".join(pieces))
    assert_same(second.array, np.atleast_1d(values.squeeze()))
    assert (len(second.columns), second.columns) == (len(names), first.columns)
