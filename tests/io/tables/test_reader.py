import csv
import gzip
import io
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsconstraints import Error, read_table
from fsconstraints.io.tables import files as reader_files

HEADER = ["age", "dose", "colour", "smoker", "seen", "y"]
ROWS = [
    ["34", "1205.5", "Señor", "yes", "2024-01-31", "0"],
    ["51", "-0.25", "None", "no", "2024-02-01", "1"],
    ["29", "", "NA", "no", "2024-03-15", "0"],
    ["68", "17.75", "red, dark", "yes", "2024-04-02", "1"],
    ["45", "3.5", "Señor", "no", "2024-05-20", "1"],
]
EXPECTED = pd.DataFrame(
    {
        "age": [34, 51, 29, 68, 45],
        "dose": [1205.5, -0.25, np.nan, 17.75, 3.5],
        "colour": ["Señor", "None", "NA", "red, dark", "Señor"],
        "smoker": [True, False, False, True, False],
        "seen": np.array([row[4] for row in ROWS], "datetime64[us]"),
        "y": [0, 1, 0, 1, 1],
    }
)


def saved(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelled(column, cells, **dialect):
    j = HEADER.index(column)
    rows = [[*row[:j], cell, *row[j + 1 :]] for row, cell in zip(ROWS, cells, strict=True)]
    return saved([HEADER, *rows], **dialect)


@pytest.fixture
def read(tmp_path):
    def read(content, target="y", **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, target, **options)

    return read


FORMS = {
    "clean": saved(),
    "tabs": saved(delimiter="\t"),
    "semicolons": saved(delimiter=";"),
    "bars": saved(delimiter="|"),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "bom": saved().encode("utf-8-sig"),
    "utf-16": saved(delimiter="\t").encode("utf-16"),
    "windows-1252": saved().encode("cp1252"),
    "gzip": gzip.compress(saved().encode()),
    "one decomposed accent": saved().replace("ñ", "n\u0303", 1),
    "title": "Study 7, spring\n\n" + saved(),
    "padded export details": "Target:,y,,,,\n,,,,,\n" + saved(),
    "group names": "Patient,,Habits,,Visit,Result\n" + saved(),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "fence": "```csv\n" + saved() + "```\n",
    "empty rows": saved([HEADER, ROWS[0], [], [""] * 6, ["  "], *ROWS[1:], [""] * 6]),
    "empty columns": saved([["", *row[:2], "", *row[2:], ""] for row in (HEADER, *ROWS)]),
    "separator after each row": saved([HEADER, *([*row, ""] for row in ROWS)]),
    "spaces": saved([[f" {cell} " for cell in row] for row in (HEADER, *ROWS)]),
    "index column": saved([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "totals row": saved([HEADER, *ROWS, ["Total", "1226.5", "", "", "", "3"]]),
    "totals without a label": saved([HEADER, *ROWS, ["227", "1226.5", "", "", "", "3"]]),
    "12.0": respelled("age", ["34.0", "51.0", "29.0", "68.0", "45.0"]),
    "question mark": respelled("dose", ["1205.5", "-0.25", "?", "17.75", "3.5"]),
    "n/a": respelled("dose", ["1205.5", "-0.25", "N/a ", "17.75", "3.5"]),
    "decimal commas": respelled("dose", ["1205,5", "-0,25", "NA", "17,75", "3,5"], delimiter=";"),
    "thousands points": respelled("dose", ["1.205,5", "-0,25", "", "17,75", "3,5"], delimiter=";"),
    "thousands spaces": respelled("dose", ["1\xa0205,5", "\u22120,25", "", "17,75", "3,5"]),
    "accounting": respelled("dose", ["$1,205.50", "($0.25)", "-", "$17.75", "$3.50"]),
    "percent": respelled("dose", ["120550%", "-25%", "", "1775%", "350 %"]),
    "yes and no": respelled("smoker", ["YES", "No", "no", "Yes ", "NO"]),
    "true and false": respelled("smoker", ["TRUE", "FALSE", "FALSE", "True", "false"]),
    "day first": respelled("seen", ["31/1/2024", "1/2/2024", "15/3/2024", "2/4/2024", "20/5/2024"]),
    "month first": respelled("seen", ["1/31/24", "2/1/24", "3/15/24", "4/2/24", "5/20/24"]),
    "month names": respelled("seen", [f"{date:%d %b %Y}" for date in EXPECTED.seen]),
}


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, form, target):
    pd.testing.assert_frame_equal(read(FORMS[form], target), EXPECTED)


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["x"], "by": ["us"]}).to_excel(book, sheet_name="Cover")
        EXPECTED.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Study 7"
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx", "y"), EXPECTED)
    assert "'Data' was read" in caplog.text


def test_parquet_keeps_its_types(read):
    pd.testing.assert_frame_equal(read(EXPECTED.to_parquet()), EXPECTED)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    pd.testing.assert_frame_equal(read_table("-"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,y\n", "no rows"),
        ("a y\n1 2\n", "only one column"),
        ("dose,dose,y\n1,2,3\n", "Columns 1 and 2 are both named 'dose'"),
        ("a,b\n1,2\n", "No column is named 'y'. The header has 'a', 'b'"),
        ("a,b,y\n1,2,0\n\n3,1\n5,6,0\n", "Line 4 has 2 of the table's 3 cells"),
        ('a,b,y\n1,2,0\n"3,5",1\n5,6,0\n', "Line 3 has 2 of the table's 3 cells"),
        ("a,b,y\n1,2,0\n3,4,5,1\n5,6,0\n", "Line 3 has 4 cells"),
        ('a,b,y\n1,x,0\n2,5" by, 7",1\n3,x,0\n', "Line 3 has 4 cells"),
        ("a,y\n1,2,0\n3,4,1\n5,6,0\n", "Column 3 has values but no name"),
        ('a,b,y\n1,"5 inch,0\n2,x,1\n3,"7 inch,0\n', "Line 2 has a quote"),
        ('a,b,y\n1,"two\nlines",0\n2,x,1\noops,x,0\n', "Line 5 has 'oops' in the column 'a'"),
        ("a,y\nkg,class\n1.5,0\n2.5,1\n", "Line 2 has 'kg'"),
        ("a,y\n1.5,0\n2.5,1\n#DIV/0!,1\n", "Line 4 has '#DIV/0!'"),
        ("a;y\n1,5;0\n2,5;1\n3.5;1\n", "Line 4 has '3.5'"),
        ("a,y\n2024-01-01,0\n2024-02-30,1\n2024-03-01,0\n", "Line 3 has '2024-02-30'"),
        ("a;y\n1,234;0\n5,678;1\n", "--decimal"),
        ("a,y\n01/02/2024,0\n03/04/2024,1\n", "--day-first"),
        (gzip.compress(b"a,y\n1,2\n")[:-6], "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1 cut short PAR1", "Parquet"),
    ],
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(Error, match=message):
        read(content)


def test_options_settle_what_is_unclear(read):
    numbers, dates = "a;y\n1,234;0\n5,678;1\n", "a,y\n01/02/2024,0\n03/04/2024,1\n"
    assert read(numbers, decimal=",").a.tolist() == [1.234, 5.678]
    assert read(numbers, decimal=".").a.tolist() == [1234, 5678]
    assert read(dates, day_first=True).a.dt.month.tolist() == [2, 4]
    assert read(dates, day_first=False).a.dt.month.tolist() == [1, 3]
    stray = "a,y\n007,0\n8,1\nlost,1\n-999,0\n"
    assert read(stray, missing=["lost", "-999", "\udcff"]).a.fillna(0).tolist() == [7, 8, 0, 0]
    assert read(stray, categorical="a").a.tolist() == ["007", "8", "lost", "-999"]


def test_other_columns_settle_a_thousands_mark(read):
    assert read("a;b;y\n1.234;0,5;0\n999;1,5;1\n").a.tolist() == [1234, 999]


def test_na_is_a_category_even_where_the_first_word_comes_late(read):
    table = read("pool,area,y\n" + "NA,NA,0\n" * 80 + "Gd,12.5,1\n,3,0\n")
    assert table.pool.value_counts().to_dict() == {"NA": 80, "Gd": 1}
    assert table.pool.isna().sum() == 1
    assert table.area.dropna().tolist() == [12.5, 3]


def test_a_category_of_few_levels_keeps_its_gaps_and_ends_before_the_total(read):
    table = read("kind,y\n" + "b,0\n,1\na,1\n" * 30 + "Total,60\n")
    assert table.kind.fillna("gap").tolist() == ["b", "gap", "a"] * 30


def test_text_stays_as_typed_where_pandas_finds_none_in_a_long_stretch(read):
    table = read("code,y\nA1,0\n" + "007,1\n" * 300_000, categorical="code")
    assert table.code.value_counts().to_dict() == {"007": 300_000, "A1": 1}


def test_a_last_row_that_only_resembles_a_summary_is_kept(read):
    assert len(read("grade,y\ngood,1\naverage,0\npoor,0\naverage,1\n")) == 4
    assert len(read("a,y\n0,0\n1,0\n0,1\n0,0\n1,1\n")) == 5


def test_every_guess_is_announced(read, caplog):
    caplog.set_level(logging.WARNING)
    read(FORMS["totals row"])
    assert "Line 7 sums up the table" in caplog.text
    assert read("kids,y\n0,0\n1,1\n2,0\n3+,1\n3+,0\n").kids.tolist()[-1] == "3+"
    assert "read as categories" in caplog.text
    assert read("gene,y\nAA,0\nAa,1\n").gene.nunique() == 2
    assert "count as different" in caplog.text


def test_the_target_is_found_in_any_case(read):
    assert list(read("a,Sale Price\n1,2\n", "sale_price")) == ["a", "sale_price"]


def test_a_file_that_unpacks_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader_files, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(Error, match="unpacks to more than"):
        read(gzip.compress(b"1,2\n" * 100))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Error, match=r"absent\.csv: The file cannot be read"):
        read_table(tmp_path / "absent.csv")


def from_bytes(data, *args):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return read_table("-", *args)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(st.text('ab é,;|\t\n"', max_size=6), st.integers(-(10**7), 10**7)),
        min_size=1,
        max_size=4,
    ),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_written_table_reads_back(rows, delimiter, end, encoding):
    rows = [(f"w{text}w", number / 100) for text, number in rows]
    text = saved([("word", "y"), *rows], delimiter=delimiter, lineterminator=end)
    table = from_bytes(text.encode(encoding), "y")
    assert list(table.itertuples(index=False, name=None)) == rows


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*',,,;\n\n\n"12.-/ %(', "NA", "x", "1/2/2024", "Total"])))
def test_any_text_gives_a_table_or_a_message(pieces):
    try:
        table = from_bytes(("a,b\n" + "".join(pieces)).encode())
    except Error as error:
        assert str(error).startswith("standard input: ")
    else:
        assert table.columns.is_unique
