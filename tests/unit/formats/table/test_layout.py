"""Tables that invite a wrong reading get the right one, or a refusal whose advice works."""

import numpy as np
import pytest

from support.files import assert_same, read, refusal, written

NAN = float("nan")
RAIN = "date,station,rain\n2024-01-01,Oslo{}\n2024-01-02,Oslo,4.5\n2024-01-03,Oslo,6\n"
IRIS = '"","a","b","Species"\n"1",5.1,3,"setosa"\n"2",4.9,2,NA\n"3",7,1,"virginica"\n'
IRIS_TABLE = IRIS[3:].replace(",", " ")
FLOWERS = [[5.1, 3], [4.9, 2], [7, 1]]
SAVED = written(np.savetxt, [[1, 2], [3, 4]], header="Run 7\na b", fmt="%d")


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("t,force,temp,\n1,20,300,\n2,40,301,check\n3,60,302,\n", "columns=force", [20, 40, 60]),
        ("Force data\nt Force x\n1 20 3\n2 40 4", "columns=Force", [20, 40]),
        (IRIS_TABLE, "columns=b", [3, 2, 1]),
        (IRIS, "columns=b", [3, 2, 1]),
        ("a,b\nm,s\n1,2\n3,4", "columns=b", [2, 4]),
        ("a,b\nm,s\n1,2\n3,4", "columns=b&lines=3-", [2, 4]),
        ("a,b\n1,2\n\nb,a\n3,4\n5,6\n7,8", "columns=b&lines=6-", [5, 7]),
        ("a,b,c\n1,2,\n3,4,", "columns=c&missing=nan", [NAN, NAN]),
        ("a,b,c\n1,2\n3,4\n5,6,7", "columns=c&missing=zero", [0, 0, 7]),
        (SAVED, "columns=b", [2, 4]),
        (SAVED, "columns=b&lines=4-", [4]),
        ("# a,b\n1 2\n3 4", "columns=b", [2, 4]),
        ("# b is low\na,b,c\n1,2,3", "columns=b", [2]),
        ("100 200;\n300 400;\n", "", [[100, 200], [300, 400]]),
        ("100 200; % a\n300 400", "", [[100, 200], [300, 400]]),
        ("100 200\t\n300 400\t\n", "", [[100, 200], [300, 400]]),
        ("\t100 200\n\t300 400\n", "", [[100, 200], [300, 400]]),
        ("1.5,2.5;\n3.5,4.5;\n", "", [[1.5, 2.5], [3.5, 4.5]]),
        ("10, 20;\n30, 40;\n", "", [[10, 20], [30, 40]]),
        ("1,5;2;\n3;4;\n", "", [[1.5, 2], [3, 4]]),
        ("x,y\n,\n1.0,2.0\n,\n", "missing=nan", [[NAN, NAN], [1, 2], [NAN, NAN]]),
        ("x\n\n4\n7\n", "missing=nan", [NAN, 4, 7]),
        ("x\n4\n7\n\n", "missing=nan&lines=2-4", [4, 7, NAN]),
        ("Title,\n,\n1,2\n3,4", "missing=nan", [[1, 2], [3, 4]]),
        ("Title,,\n2024-01-01,1,2", "", [1, 2]),
        ("Title,,\n1,2,3", "columns=2-3", [2, 3]),
        ("c,n\nred,1\n#FF0000,2\n#000000,3\n#00ff00,4", "", [1, 2, 3, 4]),
        ("#FF0000 1 2\n#00FF00 3 4", "", [[1, 2], [3, 4]]),
        ("1,2\n#3,4\n########\n#TODO\n5,6", "", [[1, 2], [5, 6]]),
        ("######\n# Run 7\n######\n1.5\n2", "", [1.5, 2]),
        ('"1" 1.5 2\n"2" 3 4\n"3" 5 6\n', "", [[1.5, 2], [3, 4], [5, 6]]),
        ('"7",1.5\n"2",3\n', "", [1.5, 3]),
        (IRIS, "", FLOWERS),
        (IRIS_TABLE, "", FLOWERS),
        (IRIS, "lines=3-", FLOWERS[1:]),
        (IRIS_TABLE, "lines=3-", FLOWERS[1:]),
        ('"","a","Species"\n"1",5.1,"setosa"', "", [5.1]),
        (",day,x\n0,2024-01-01,1.5\n1,2024-01-02,2", "", [1.5, 2]),
        (",0,1\n0,1.5,2\n1,3,4\n2,5,6", "lines=3-", [[3, 4], [5, 6]]),
        ("1,2\n,4\n5,6\n7,8", "lines=3-", [[5, 6], [7, 8]]),
        ('"","x","g"\n"1",5,"(0,1]"\n"2",6,"(1,2]"', "", [5, 6]),
        ("A =\n 1 2 3\n 4 5 6", "", [[1, 2, 3], [4, 5, 6]]),
        ("height\n(cm)\n170\n180", "", [170, 180]),
        ("height\ncm\n170\n180", "", [170, 180]),
        ("lead\nmg/L\n0.5\n2", "", [0.5, 2]),
        ("sample,heat\nname,°C\nA,20\nB,30", "", [20, 30]),
        (",mass,note\n,kg,text\n0,5,ok\n1,6,ok", "", [5, 6]),
        ("A =\nx\n1\n2", "", [1, 2]),
        ("Pupils\n\nheight\n170\n180", "", [170, 180]),
        ("Pupils of May\nheight\n170\n180", "", [170, 180]),
        ("x =\n\n 1\n 2", "missing=nan", [1, 2]),
        ("geo,a,b\nAL,:,n.a.\nAT,1,2", "missing=zero", [[0, 0], [1, 2]]),
        ("1 2\n#### ####\n4 5", "missing=zero", [[1, 2], [0, 0], [4, 5]]),
        ("[s],[V]\n1,2", "delimiter=comma", [1, 2]),
        ("[1] 1.5 2", "columns=2-", [1.5, 2]),
        ("A =\n 1.0e+03 *\n 1.0 2.0\nB =\n 3 4", "lines=5-", [3, 4]),
    ],
)
def test_the_likely_misreading_is_avoided(text, query, expected):
    assert_same(read(text, query)[0], expected)


GAP_FIRST = [[NAN, NAN], [3, 4], [5, 6]]
ERRORS = ["#NV", "#N/B", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¿NOMBRE?", "#I/T", "#ЗНАЧ!", "########"]


@pytest.mark.parametrize(
    ("text", "query", "place", "advice", "expected"),
    [
        ("x y t\n1 2 2024-01-01 10:00", "columns=y", "Line 1 names 3", "columns=2", [2]),
        ("Time (s) Force T\n1 20 3\n2 40 4", "columns=Force", "Line 1", "columns=2", [20, 40]),
        ("a,b\n1,2,3\n4,5,6", "columns=b", "Line 1 names 2", "columns=2", [2, 5]),
        ("a,b,\n1,2,3,\n4,5,6,", "columns=b", "Line 1 names 2", "columns=2", [2, 5]),
        ("a,a\n1,2\n3,4", "columns=a", "column 1 and column 2", "columns=2", [2, 4]),
        ("10,20;\n30,40;\n", "", "Line 1, column 1", "delimiter=comma", [[10, 20], [30, 40]]),
        ("1,5;\n2,5;\n", "", "Line 1, column 1", "decimal=comma", [1.5, 2.5]),
        ("1,200,300;\n", "", "Line 1, column 1", "delimiter=comma", [1, 200, 300]),
        ("100 200; 300 400", "", "Line 1, column 1", "delimiter=semicolon", [100200, 300400]),
        (RAIN.format(","), "", "Line 2, column 3", "missing=nan", [NAN, 4.5, 6]),
        (RAIN.format(""), "", "line 2, column 3", "missing=nan", [NAN, 4.5, 6]),
        (RAIN.format(",trace"), "", "Line 2, column 3", "lines=3-", [4.5, 6]),
        ("Mon,,\nTue,3,4\nWed,5,6", "", "Line 1, column 2", "missing=nan", GAP_FIRST),
        ("Days,,\nTue,3,4\nWed,5,6", "", "Line 1, column 2", "lines=2-", GAP_FIRST[1:]),
        ("1,,\n2,3,4\n3,5,6", "columns=2-3", "Line 1, column 2", "missing=nan", GAP_FIRST),
        ("Pupils\nheight\n170\n180", "", "Line 2, column 1", "lines=3-", [170, 180]),
        ("lead\nBDL\nBDL\n0.5\n2", "", "Line 2, column 1", "", None),
        ("sample,lead\nA,BDL\nB,BDL\nC,0.5", "", "Line 2, column 2", "", None),
        ("a,b\n1,x\n2,3", "columns=b", "Line 2, column 2", "lines=3-", [3]),
        *[
            (f"a;b\n1;2\n{error};3", "", "Line 3, column 1", "missing=zero", [[1, 2], [0, 3]])
            for error in ERRORS
        ],
        *[
            (f"1\n{error}\n3", "", "Line 2, column 1", "missing=zero", [1, 0, 3])
            for error in ERRORS
        ],
        ("mpg cyl\n5 21.5 6\n2 22 4", "", "line 2 has 3", "columns=2-", [[21.5, 6], [22, 4]]),
        ("a kind\n1 5.1 x\n2 4.9 y", "", "line 2 has 3", "columns=2", [5.1, 4.9]),
        ("Unnamed: 0,name\n0,x\n1,y", "", "Line 2, column 1", "columns=1", [0, 1]),
        ("A =\n\n 1.0e+03 *\n\n 1.0 2.0\n 3.0 4.0", "", "Line 3, column 1", "", None),
        ("A =\n\n 1.0e+03 *\n\n 1.0 2.0\n 3.0 4.0", "lines=4-", "scale factor", "", None),
        ("A = [1 2;\n3 4;\n5 6;\n];", "", "line 1", "", None),
        ("1,2\n#Error,3\n4,5", "", "Line 2, column 1", "columns=2", [2, 3, 5]),
        ("[s],[V]\n1,2", "", "JSON", "format=csv", [1, 2]),
        ("[Data]\n1.5,2", "", "JSON", "format=csv", [1.5, 2]),
        ("[[1,2,3],[4,5,6]]", "columns=2", "this file is json", "", None),
    ],
)
def test_a_refusal_gives_advice_that_works(text, query, place, advice, expected):
    detail = refusal(text, query).detail
    assert place in detail
    if advice:
        assert advice in detail
        assert_same(read(text, f"{query}&{advice}")[0], expected)


@pytest.mark.parametrize(
    ("text", "query", "note"),
    [
        ("x,y\n,\n1,2\n3,4\n,\n", "", "Blank rows, on lines 2, 5"),
        ("x\n\n4\n7\n", "", "Blank rows, on line 2"),
        ("\n4\n\n7\n", "", "Blank rows, on lines 1, 3"),
        ("x\n4\n7\n\n", "missing=nan", "Blank rows, on line 4"),
        ("x,y\n1,2\n,\n", "missing=zero", "Empty rows were filled, on line 3"),
    ],
)
def test_empty_rows_are_reported_wherever_they_are(text, query, note):
    assert note in read(text, query)[1]


@pytest.mark.parametrize(
    ("text", "place", "option"),
    [
        ("1,234", "Line 1, column 1", "delimiter=none"),
        ("1,234.5\n22,345.75", "Line 1, column 1", "decimal=point"),
        ("1.234,5\n2.345,75", "Line 1, column 1", "decimal=comma"),
        ("1,05\n2,5", "Line 1, column 1", "decimal=comma"),
        ("weight\n1,5\n2,5", "Line 2, column 1", "decimal=comma"),
        ("1,5\n2\n3,5", "line 2, column 2", "delimiter=none"),
        ("1 000\n2 500", "Line 1, column 1", "delimiter=none"),
        ("Error 404", "Line 1, column 1", "columns=2"),
        ("1,2\n3", "line 2, column 2", "delimiter=none"),
        ("1\n2\n3,5\n4", "Line 3, column 1", "decimal=comma"),
        ("1 234,5\n2 345,5", "Line 1, column 1", "delimiter=none"),
        ('a,b\n7,"1,234"', "Line 2, column 2", "decimal=point"),
        ("7\t1,234\n8\t2,345", "Line 1, column 2", "decimal=comma"),
        ("7;1.234\n8;2.345", "Line 1, column 2", "decimal=point"),
        ("1,5;2\n3;2.5", "Line 2, column 2", "decimal=point"),
        ("2020,2021\n1.5,2.5", "Line 1, from column 1", "lines=2-"),
        ("country,2020,2021\nFR,1,2", "Line 1, from column 2", "lines=2-"),
        ("0,1,2\n1.5,2.5,3.0", "Line 1, from column 1", "lines=2-"),
        ("25%,50%\n1,2", "Line 1, from column 1", "lines=2-"),
        ("nm,400,500\n1,2,3\n4,5,6", "Line 1, column 1", "lines=2-"),
        ("a,b\n1,2,3\n2,5,6", "line 2 has 3", "columns=2-"),
        ("a b\n1 2 3\n2 5 6", "line 2 has 3", "columns=2-"),
        ("1,,3\n4,5,6", "Line 1, column 2 is empty", "missing=nan"),
        (",2,3\n4,5,6", "Line 1, column 1 is empty", "missing=nan"),
        ("1,2,\n4,5,6", "Line 1, column 3 is empty", "missing=nan"),
        ("a,b,c\n1,2,\n4,5,", "Line 2, column 3 is empty", "missing=nan"),
        ("a,b\n,2\n,5", "Line 2, column 1 is empty", "missing=nan"),
        ("n,a,b\nx,,\ny,1,2", "Line 2, column 2 is empty", "missing=nan"),
        ('x\n1.5\n""\n2', "Line 3, column 1 is empty", "missing=nan"),
        ("1,2\n#N/A,4", "Line 2, column 1", "missing=nan"),
        ("N/A\n1.5\n2", "Line 1, column 1", "missing=nan"),
        ("1,2\n#DIV/0!,4", "Line 2, column 1", "missing=nan"),
        ("x\n#DIV/0!\n2.5", "Line 2, column 1", "missing=nan"),
        ("x\nabout 1.5\n2.5\n3", "line 2", "lines=3-"),
        ("n,x\na,1\nb,2\nTotal,3", "Line 4", "lines=2-3"),
        ("1,2x\n3,4\n5,6", "Line 1, column 2", "lines=2-"),
        ("1.5x\n2\n3", "Line 1, column 1", "lines=2-"),
        ("1,2\nx,4\ny,6", "Line 2, column 1", "columns=2-"),
        ("1,2\n3,4\nx,6", "Line 3, column 1", "columns=2"),
        ("1,2,3\n4,5 5,6\n7,8,9", "Line 2, column 2", "lines=1-1"),
        ("$5,1\n$6,2", "Line 1, column 1", "columns=2-"),
        ("5 kg,1\n6 kg,2", "Line 1, column 1", "columns=2-"),
        ("1,2,a\n3,4,b", "Line 1, column 3", "columns=1-2"),
        ("1,2024-01-02\n2,2024-01-03", "Line 1, column 2", "columns=1"),
        ("1,2,3\n4,5\n6,7,8", "line 2, column 3", "missing=nan"),
        ("1,2\n3,4,5\n6,7", "line 2, column 3", "lines=1-1"),
        ("1,2,3\n4,5", "column 3", "lines="),
        ("2 3\n1 2 3\n4 5 6", "line 1, column 3", "lines=2-"),
        ("a,b\n1,2\n3,4\n\nc,d\n5,6", "Line 5, column 1", "lines=2-4"),
        ("a,b\n1,2\n\nc,d,e\n5,6,7\n8,9,1", "line 2", "lines=3-"),
        ("n,a\nx,1\n\nm,b\ny,2", "Line 4, column 2", "lines=2-3"),
        ("1,2\n3,4\nSource: me", "line 3", "lines=1-2"),
        ('"Title\n1,2\n3,4\n"a,5\n6,7', "Line 1", "lines=2-"),
        ("# name: A\n# type: matrix\n1 2\n# name: B\n# type: matrix\n3 4", "Octave", "lines="),
        ("0.5,9007199254740993", "Line 1, column 2", "dtype=float64"),
        (f"1,2\n3,{2**64}", "Line 2, column 2", "dtype=float64"),
        ("1,1e999", "Line 1, column 2", "too large"),
        ("a,b\nc,d", "Line 2, column 1", "lines="),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_place_and_the_option_that_settles_it(
    text, place, option
):
    error = refusal(text)
    assert error.code == "unreadable_file"
    assert place in error.detail
    assert option in error.detail


@pytest.mark.parametrize("place", [0, 1, 299, 300, 399])
@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("lead", "{}", 1),
        ("Lead (mg/L)", "{}", 1),
        ("sample,lead", "A,{}", 2),
        (",lead", "A,{}", 2),
        ("lead,note", "{},ok", 1),
        ("day,lead", "2024-01-02,{}", 2),
        ("zinc,lead", "1.5,{}", 2),
        ("lead,zinc", "{},NA", 1),
    ],
)
def test_a_word_in_a_column_of_numbers_is_refused_in_any_row(header, row, column, place):
    rows = [row.format("BDL" if index == place else 0.5) for index in range(400)]
    detail = refusal("\n".join([header, *rows])).detail
    assert f"Line {place + 2}, column {column} is 'BDL', which is not a number" in detail


@pytest.mark.parametrize(
    "above", ["sample,lead\n,mg/L", "sample,lead\nname,(mg/L)", "Sales, by region\nsample,lead"]
)
def test_units_and_titles_are_told_from_a_labelled_row(above):
    assert_same(read(f"{above}\nA,0.5\nB,2")[0], [0.5, 2])


def test_a_column_that_starts_with_words_is_not_dropped_if_numbers_follow():
    text = "x,lead\n" + "1,BDL\n" * 400 + "2,0.5\n"
    assert "Line 402, column 2 is '0.5'" in refusal(text).detail
    assert read(text, "columns=x")[0].shape == (401,)


def test_a_named_column_may_be_empty_for_hundreds_of_rows():
    text = "x,y,z\n" + "1,2,\n" * 300 + "3,4,5\n"
    assert_same(read(text, "columns=x,y")[0], [[1, 2]] * 300 + [[3, 4]])
    assert_same(read(text, "columns=z&missing=zero")[0], [0] * 300 + [5])


@pytest.mark.parametrize("name", ["nope", "Oslo"])
def test_only_a_header_names_columns(name):
    rows, query = "Oslo,1\nRome,2\n", f"columns={name}"
    assert refusal("city,rain\n" + rows, query).detail.endswith("Known names: city, rain.")
    assert refusal(rows, query).detail.endswith("The table has no header: pass numbers.")
    for text, more in (("Bern,0\n" + rows, "&lines=2-"), ("# 7,8\n" + rows, "")):
        assert refusal(text, query + more).detail.endswith("no header: pass numbers.")


def test_a_header_with_numbers_is_known_by_a_name_in_columns():
    assert_same(read("nm,400,500\n1,2,3\n4,5,6", "columns=nm,3")[0], [[1, 3], [4, 6]])


def test_octaves_complex_text_is_refused_with_the_way_to_save_it():
    text = "# Created by Octave\n# name: a\n# type: complex matrix\n (1,2) (3,4)\n"
    assert "save -v7" in refusal(text).detail


@pytest.mark.parametrize("width", [3, 199, 200, 201, 1000])
def test_a_table_that_quotes_every_cell_has_no_row_names(width):
    values = np.arange(3 * width).reshape(3, width) + 5
    assert_same(read(written(np.savetxt, values, fmt='"%d"', delimiter=","))[0], values)
