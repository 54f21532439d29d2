"""A table as people save it gives the clean file's rows, or an error that names the cause."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrframe
from lrframe import ReadOptions, UserError

CLEAN = "size,mass,grade\n1.5,20,good\n-2.25,300,bad\n"


def read(text, encoding="utf-8", **options):
    Path("t.csv").write_bytes(text.encode(encoding))
    if encoding != "utf-8":
        options["encoding"] = encoding
    return lrframe.read("t.csv", ReadOptions(**{"label": "grade", **options}))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("\n,,\n" + CLEAN.replace("good\n", "good\n\n   \n,,\n"), {}),
        ('"size","mass"," GRADE "\n"1.5","2e1","good"\n"-2.25","+300","bad"', {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        ("Samples\n\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN, {"encoding": "utf-16"}),
    ],
)
def test_forms_that_give_the_clean_result(text, options):
    rows = read(text, **options)
    assert rows.columns == ("size", "mass")
    assert rows.x.tolist() == [[1.5, 20], [-2.25, 300]]
    assert rows.y.tolist() == [["good"], ["bad"]]
    assert not rows.carried


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Samples\n" + CLEAN, "--data.skip_rows"),
        ("Samples,,\n" + CLEAN, "--data.skip_rows"),
        (
            CLEAN.replace("grade\n", "grade\ncm,g,\n"),
            "column 'size' holds numbers, but row 1 is 'cm'",
        ),
        (CLEAN.replace("1.5", "#DIV/0!"), "row 1 is '#DIV/0!'"),
        (CLEAN.replace(",", ";").replace(".", ","), "--data.decimal"),
        (CLEAN.replace("20", "20%").replace("300", "3%"), "row 1 is '20%'"),
        (CLEAN + "-0.75,320,Total\n", "marked 'Total', is not a sample"),
        (CLEAN + "1,2\n", "line 4 has 2 cells"),
        (CLEAN.replace("good", '"good'), "never closed"),
        (CLEAN.replace("mass", "Size"), "more than one column named 'size'"),
        (CLEAN.partition("\n")[2], "--data.header false"),
        ("size,mass,grade\n", "holds no data"),
        ("", "holds no data"),
    ],
)
def test_forms_that_are_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_a_wrong_encoding_is_named():
    Path("t.csv").write_bytes("größe,mass\n1,2\n".encode("cp1252"))
    with pytest.raises(UserError, match=r"--data\.encoding"):
        lrframe.read("t.csv")


def test_thousands_beside_decimal_commas_are_not_guessed():
    with pytest.raises(UserError, match=r"row 2 is '1\.234'"):
        read("a;grade\n1,5;x\n1.234;y\n", decimal=",")


def test_a_first_line_of_numbers_must_be_declared():
    with pytest.raises(UserError, match="data or column names"):
        read("1,2\n3,4\n", label=None)
    assert read("1,2\n3,4\n", label=None, header=True).x.tolist() == [[3, 4]]
    assert read("1,2\n3,4\n", label="column2", header=False).x.tolist() == [[1], [3]]


def test_missing_cells_are_nan():
    rows = read("a,b,grade\n1,,x\nNA,2,y\nn/a,NaN,x\n")
    np.testing.assert_array_equal(rows.x, [[1, np.nan], [np.nan, 2], [np.nan, np.nan]])


def test_ids_times_and_free_text_are_carried_unless_declared():
    lines = [
        f"{i},{7 * i % 30},2026-01-0{i % 3 + 1},note {i},{i % 3},{i % 7}.5,x" for i in range(30)
    ]
    text = "\n".join([",serial,day,remark,site,size,grade", *lines])
    rows = read(text, categorical="site")
    assert rows.columns == ("site", "size")
    assert rows.categories == {"site": ("0", "1", "2")}
    assert list(rows.carried) == ["column1", "serial", "day", "remark"]
    assert read(text, features=["serial"]).columns == ("serial",)
    assert read(text, carry="site").columns == ("size",)


@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False, width=32),
            st.text("ab ,;\"'é", min_size=1).map(str.strip).filter(bool),
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(cells, delimiter, quoting):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("a", "y"), *cells])
    rows = lrframe.read("t.csv", ReadOptions(label="y"))
    assert list(zip(rows.x[:, 0].tolist(), rows.y[:, 0].tolist(), strict=True)) == cells


def test_spellings_of_one_category_are_merged():
    rows = read("colour,grade\ngr\u00fcn,x\nGRU\u0308N.,x\n gr\u00fcn ,y\nred,y\n")
    assert rows.categories == {"colour": ("gr\u00fcn", "red")}
    assert rows.x[:, 0].tolist() == [0, 0, 0, 1]
