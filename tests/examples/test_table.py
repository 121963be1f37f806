import re
from pathlib import Path

import concrete
import numpy as np
import pytest
import table
from table import TableError, read_table

CLEAN = "a,b,y\n1.5,2,3\n-4,1040.25,6e2\n7,8,0.125\n"
ROWS = [[1.5, 2, 3], [-4, 1040.25, 600], [7, 8, 0.125]]
SEMICOLONS = CLEAN.replace(",", ";")


def read(content, decimal=None):
    path = Path("table.csv")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, decimal)


SAME = {
    "clean": CLEAN,
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \t\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty column": CLEAN.replace(",", ",,"),
    "title": "Results; 2024\n\n" + CLEAN,
    "padded title": "Results,,\nRows,3,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "group names": "Inputs,,Output\n" + CLEAN,
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands": CLEAN.replace("1040.25", '"1,040.25"'),
    "thousands and decimal commas": SEMICOLONS.replace(".", ",").replace("1040", "1.040"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_a_clean_file(form):
    found = read(SAME[form])
    assert (found.names, found.rows.tolist()) == (["a", "b", "y"], ROWS)


def test_no_header_keeps_the_first_row():
    found = read("\ufeff" + CLEAN.partition("\n")[2])
    assert (found.names[-1], found.rows.tolist()) == ("column 3", ROWS)
    assert found.notes == ["No header: line 1 is the first row of data."]


def test_skipped_title_is_mentioned():
    assert "header is on line 3" in read(SAME["title"]).notes[0]


def test_bundled_data_reads_as_numpy_reads_it():
    expected = np.loadtxt(concrete.DATA, delimiter=",", skiprows=1)
    assert np.array_equal(read_table(concrete.DATA).rows, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,,3", "line 5, column 2 (b): the cell is empty"),
        (CLEAN + "1,2", "line 5, column 3 (y): the cell is empty"),
        (CLEAN + "1,2,3,4", "line 5, column 4: '4' is outside"),
        ("1,2\n3,4\n5,6,7\n", "line 3, column 3: '7' is outside"),
        (CLEAN + "1,two,3", "line 5, column 2 (b): 'two' is not a number"),
        (CLEAN + "1,1_0,3", "'1_0' is not a number"),
        (CLEAN + "1,2,-inf", "line 5, column 3 (y): '-inf' is not a finite"),
        (CLEAN + "NaN,2,3", "line 5, column 1 (a): 'NaN' is not a finite"),
        (CLEAN + "1,2,1e999", "'1e999' is too large"),
        (CLEAN + '1,"2,3\n4,5,6', "line 5 has a quotation mark"),
        ('Title\n\n"a\n(kg)",b,y\n\n1,2,3\nx,2,3', "line 7, column 1 (a (kg))"),
        ("a,b,y\nNA,NA,NA\n1,2,3", "line 2, column 1 (a)"),
        ("a,b,y\nkg,m,s\n1,2,3", "line 2, column 1 (a): 'kg'"),
        ("a,b,y\n1,2,\n3,4,", "line 2, column 3 (y): the cell is empty"),
        ("NA,NA,NA\n1,2,3", "line 1, column 1: 'NA'"),
        ("1,,3\n1,2,3\n4,5,6", "line 1, column 2: the cell is empty"),
        ("1,x,3\n1,2,3", "line 1, column 2: 'x'"),
        ("x,,3\n1,2,3\n4,5,6", "line 1 fills 2 cells"),
        (",a,y\n0,2,3\n1,5,6", "row numbers"),
        ("a,y\n1,5,2,5\n3,5,4,5", "Decimal commas need semicolons"),
        ("0,1,2\n4,5,6", "could be a header"),
        ("a;y\n1.5;2.5\n3,5;4", "line 3, column 1 (a): '3,5' is not a number with the decimal"),
        ("a;y\n1,5;2,5\n1.234;4", "line 3, column 1 (a): '1.234'"),
        ("a;y\n1.234;2", "--decimal"),
        ('a,y\n"1,234",2', "--decimal"),
        ("y\n1\n2", "only one value"),
        ("a b y\n1 2 3", "separated by commas"),
        ("a,b,y\n", "no rows of numbers"),
        ("", "empty"),
        (" \n,,\n", "empty"),
        ("größe,y\n1,2".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "1,2\0005,3", "NUL"),
    ],
)
def test_fault_is_named(content, message):
    with pytest.raises(TableError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.234), ("comma", 1234)])
def test_decimal_option_settles_an_ambiguous_file(decimal, value):
    assert read("a;y\n1.234;2", decimal).rows.tolist() == [[value, 2]]


def test_size_limits():
    with open("large.csv", "wb") as file:
        file.truncate(table.MAX_BYTES + 1)
    with pytest.raises(TableError, match="limit of 50 MB"):
        read_table(Path("large.csv"))
    with pytest.raises(TableError, match="size limit"):
        read("," * 10_000 + "\n" * 10_000)
