"""A saved model reads a new table as it read its training table, and keeps the user's rows."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fsconstraints.cli.app import run
from fsconstraints.data.schema import ColumnSchema, places_among
from fsconstraints.engineer.formulas import Feature, Formulas
from fsconstraints.engineer.notation import parse
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.reader import read_data
from fsconstraints.io.tables.table import ReadOptions


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **hints):
    Path("t.csv").write_text(text)
    return read_data("t.csv", ReadOptions(**hints))[0]


def test_what_the_training_file_showed_settles_what_a_new_one_leaves_open():
    earlier = read("pay;rate;day\n8.500;0,53;11.23.2020\n9.100;1,5;01.02.2020\n").spelling
    assert Spelling.of(earlier.to_dict()) == earlier == Spelling(",", False)
    row = read("pay;rate;day\n8.500;1;11.03.2020\n", earlier=earlier).frame.iloc[0]
    assert (row.pay, row.day.month) == (8500, 11)
    assert read("pay,rate\n8.500,0.5\n", earlier=earlier).frame.pay[0] == 8.5


def test_every_row_and_every_other_cell_is_kept_for_a_model():
    table = read(",grade,id,x\nP1,Good,007,1\nP2,Poor,5%,2\nP3,Average,yes,3\n", needed=["x"])
    assert table.frame.to_dict("list") == {
        "": ["P1", "P2", "P3"],
        "grade": ["Good", "Poor", "Average"],
        "id": ["007", "5%", "yes"],
        "x": [1, 2, 3],
    }
    assert read("x\n0,5\n2\n", target="x", needed=["x"]).frame.x.tolist() == [0.5, 2]


def test_a_category_is_found_in_another_spelling_unless_two_fit():
    levels = ["4.0", "01234", " Private", "2020-01-11T00:00:00.000", "yes", "2.5", "2.50"]
    labels = ["4", "1234", "Private", "2020-01-11", "True", "2.50", "2.500", "nan"]
    assert places_among(levels, labels).tolist() == [0, 1, 2, 3, 4, 6, -1, -1]


def test_a_frame_is_read_with_the_words_of_the_training_file(caplog):
    spelling = Spelling(missing=frozenset(["-999"]))
    for values in ([1, -999, 0], ["yes", "-999", "No"]):
        found = ColumnSchema("x", "numbers").read(pd.Series(values), spelling)
        np.testing.assert_array_equal(found, [1, np.nan, 0])
    with caplog.at_level(logging.WARNING, "fsconstraints"):
        ColumnSchema("x", "categories", ("a",)).read(pd.Series(list("abbb") * 3), spelling)
    assert "75% of the values in 'x' were not seen" in caplog.text


def test_a_wider_table_keeps_identifiers():
    half = Feature("half", parse("a / 2"), -1e4, 1e4, 0)
    Formulas((half,), {"a": 0.0}, Spelling(",")).save("f.json")
    Path("n.csv").write_text(";id;a\nP17;9007199254740993;8.500\nP40;00123;4\n")
    assert run(["engineer", "n.csv", "--formulas", "f.json", "--output", "w.parquet"]) == 0
    wider = pd.read_parquet("w.parquet")
    assert wider.iloc[0].tolist() == ["P17", "9007199254740993", 8500, 4250]
    pd.DataFrame({"a": [2]}, pd.Index(["p"], name="pid")).to_parquet("i.parquet")
    assert run(["engineer", "i.parquet", "--formulas", "f.json", "--output", "w.csv"]) == 0
    assert pd.read_csv("w.csv").to_dict("records") == [{"pid": "p", "a": 2, "half": 1}]
