"""Workbooks: the choice of sheet, typed cells and merged cells."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from fsconstraints import Error, read_table
from fsconstraints.cli.app import run
from fsconstraints.data.attributes import attribute_values

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning:fsconstraints")

DATA = [["a", "b", "y"], *([i % 7, i * i % 11, i % 2] for i in range(30))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def book(*merged, hidden=(), **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    workbook.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("decimal", [None, ",", "."])
def test_a_typed_number_is_never_parsed_as_text(decimal):
    rows = [["a", "b", "c", "d"], [1.234, "0,5", 1.125, 1.234], [2.125, "1,5", "2,5", "NA"]]
    rows[2][2] = "2.5" if decimal == "." else "2,5"
    found = read_table(book(s=rows), decimal=decimal)
    assert found.fillna(0).to_numpy().tolist() == [[1.234, 0.5, 1.125, 1.234], [2.125, 1.5, 2.5, 0]]


def test_a_typed_number_settles_no_text():
    with pytest.raises(Error, match="--decimal"):
        read_table(book(s=[["a", "b"], [0.5, "1,234"], [2.5, "5,678"]]))
    costs = book(s=[["feature", "cost", "time"], ["a", 1.234, "0,5"], ["b", 2.125, "1,5"]])
    assert attribute_values(costs, ["a", "b"])[0]["cost"]["a"] * 1000 == 1234


FIRST_SHEETS = {
    "old": [DATA[0], *[[9, 9, 9]] * 60],
    "codebook": [["name", "meaning"], ["a", "age"], ["b", "dose"], ["y", "outcome"]],
    "summary": [DATA[0], [3.1, 4.2, 0.5]],
}


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("first", FIRST_SHEETS)
def test_the_visible_data_sheet_is_read(first, target):
    file = book(hidden=["old"], **{first: FIRST_SHEETS[first], "data": DATA})
    assert read_table(file, target).to_numpy().tolist() == DATA[1:]
    assert read_table(file, sheet=first).to_numpy().tolist() == FIRST_SHEETS[first][1:]


def test_a_sheet_is_chosen_by_name_and_attributes_find_their_own(capsys):
    other = [["c", "d", "y"], *DATA[1:20]]
    costs = [["feature", "cost"], ["c", 1], ["d", 5]]
    file = book(data=DATA, other=other, costs=costs)
    Path("r.fsc").write_text("sum(cost) <= 2")
    command = ["check", file, "--target", "y", "--attributes", file, "--rules", "r.fsc"]
    assert run([*command, "--set", "c", "--sheet", "other"]) == 0
    assert run([*command, "--set", "d", "--sheet", "other"]) == 1
    assert run([*command, "--sheet", "othr"]) == 2
    assert "'other'" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize(
    ("upper", "lower", "merged", "names"),
    [
        (["Blood", None, "y"], ["a", "b", None], ["A2:B2", "C2:C3"], ["a", "b", "y"]),
        (["a", "b", "y"], [None] * 3, ["A2:A3", "B2:B3", "C2:C3"], ["a", "b", "y"]),
        (["Sales", None, "y"], [2020, 2021, None], ["A2:B2", "C2:C3"], ["2020", "2021", "y"]),
        (
            ["L", None, "R", None, "y"],
            ["lo", "hi", "lo", "hi", None],
            ["A2:B2", "C2:D2", "E2:E3"],
            ["L lo", "L hi", "R lo", "R hi", "y"],
        ),
    ],
)
def test_a_header_of_two_rows(upper, lower, merged, names, target):
    rows = [(row * 2)[: len(names)] for row in DATA[1:]]
    table = read_table(book("A1:C1", *merged, s=[["Study 7"], upper, lower, *rows]), target)
    assert (list(table), table.to_numpy().tolist()) == (names, rows)
    if 2020 not in lower:  # Without the merges, such a row could as well be data.
        pd.DataFrame([upper, lower, *rows]).to_csv("t.csv", header=False, index=False)
        assert list(read_table("t.csv", target)) == names


def test_merged_cells_below_the_header():
    rows = [["site", "a", "b"], ["north", 1, 2], [None, 3, None], ["south", 5, 6]]
    table = read_table(book("A2:A3", "B3:C3", s=rows))
    assert table.to_numpy().tolist() == [["north", 1, 2], ["north", 3, 3], ["south", 5, 6]]


def test_an_open_document_sheet_with_merged_cells():
    table = pd.DataFrame({"site": list("nns"), "bed": list("abc"), "y": [1.234, 2, 3]})
    table.set_index(["site", "bed"]).to_excel("t.ods")
    pd.testing.assert_frame_equal(read_table("t.ods", "y"), table)


def test_a_cell_with_an_error_is_pointed_out(caplog):
    assert read_table(book(s=[*DATA, ["#DIV/0!", 1, 0]])).a.isna().sum() == 1
    assert "#DIV/0!" in caplog.text
