"""`fsconstraints automl`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.runtime.clock import progress

TRAIN = ["automl", "t.csv", "--target", "sick", "--evaluations", "1", "--jobs", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=90).round(2), "code": ["007", "A1", "12"] * 30})
    table["lab"] = rng.normal(size=90).round(2)
    table["sick"] = np.where(table["code"] == "007", "Yes", "No")
    table.to_csv("t.csv", index=False)
    Path("r.fsc").write_text("budget: sum(cost) <= 3\nrequire dose")
    Path("a.csv").write_text("name,cost\ndose,1\ncode,2\nlab,2\n")


def test_train_under_rules_and_predict_with_the_users_own_text(capsys):
    options = ["--rules", "r.fsc", "--attributes", "a.csv", "--holdout", "0.2", "--save", "m"]
    assert run([*TRAIN, *options, "--format", "json"]) == 0
    board = json.loads(capsys.readouterr().out)["leaderboard"]
    assert board["features"] == ["dose", "code"] and board["held_out"]["accuracy"] == 1
    # Alone, these codes would be read as numbers, and the notes refused as mixed.
    Path("new.csv").write_text("note;code;dose\n1;012;0,50\n2;007;\n=x;12;-1,5\n")
    assert run(["automl", "new.csv", "--model", "m"]) == 0
    header, *rows = (line.split(";") for line in capsys.readouterr().out.splitlines())
    assert header[3:] == ["predicted sick", "probability of No", "probability of Yes"]
    assert [row[:3] for row in rows] == [
        ["1", "012", "0,50"],
        ["2", "007", ""],
        ["'=x", "12", "-1,5"],
    ]
    assert [row[3] for row in rows[1:]] == ["Yes", "No"] and rows[1][5].startswith("0,9")
    assert list(fs.AutoClassifier.load("m").features_) == ["dose", "code"]


def test_a_regression_predicts_for_every_row_and_remembers_how_to_read(capsys):
    table = pd.read_csv("t.csv", dtype=str)
    table["lab"] = table["dose"].astype(float) * 100
    table.loc[[3, 4], "dose"], table.loc[5, "lab"] = "unknown", None
    table.to_csv("t.csv", index=False)
    options = ["--missing", "unknown", "--save", "m", "--save-run", "run.json"]
    train = [word.replace("sick", "lab") for word in TRAIN]
    assert run([*train, *options, "--predict", "t.csv", "--output", "p.csv"]) == 0
    assert "Columns: dose, code, sick" in capsys.readouterr().out and Path("run.json").exists()
    assert run(["automl", "t.csv", "--model", "m"]) == 0
    printed = capsys.readouterr().out
    predicted = pd.read_csv(io.StringIO(printed))
    assert printed == Path("p.csv").read_text() and predicted["predicted lab"].count() == 90
    assert predicted["lab"].corr(predicted["predicted lab"]) > 0.9
    assert run(["automl", "p.csv", "--model", "m", "--output", "again.parquet"]) == 0
    again = pd.read_parquet("again.parquet")
    np.testing.assert_allclose(again["new predicted lab"], again["predicted lab"])


def test_ctrl_c_still_saves(monkeypatch):
    def interrupt(text, *values):
        if text.startswith("Pipelines tried"):
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "info", interrupt)
    assert run([*TRAIN, "--save", "m"]) == 130
    assert fs.AutoClassifier.load("m").predict(fs.read_table("t.csv"))[:2].tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["automl", "t.csv"], "--target"),
        ([*TRAIN, "--save", "t.csv"], "would replace the input"),
        ([*TRAIN, "--save", "a.csv"], "not a saved model"),
        ([*TRAIN, "--predict", "t.csv"], "go together"),
        ([*TRAIN, "--predict", "none.csv", "--output", "p.csv"], "no file none.csv"),
        (
            [*TRAIN, "--predict", "a.csv", "--output", "p.csv", "--save", "p.csv"],
            "replace --output",
        ),
        ([*TRAIN, "--model", "m"], "--target is for training"),
        (["automl", "t.csv", "--model", "a.csv"], "not a saved model"),
    ],
)
def test_slips_are_refused_before_training(capsys, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(arguments) == 2 and message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_table_that_lacks_a_column_is_refused_before_training(capsys):
    assert run([*TRAIN, "--save", "m", "--predict", "a.csv", "--output", "p.csv"]) == 2
    assert "may use: code, dose, lab" in capsys.readouterr().err and not Path("m").exists()


def test_a_folder_to_predict_for_is_refused_before_training(capsys):
    Path("new").mkdir()
    assert run([*TRAIN, "--save", "m", "--predict", "new", "--output", "p.csv"]) == 2
    assert "new: It is a folder" in capsys.readouterr().err and not Path("m").exists()


def test_impossible_rules():
    Path("r.fsc").write_text("require dose\nforbid dose")
    assert run([*TRAIN, "--rules", "r.fsc"]) == 1
