import json
from pathlib import Path

import pandas as pd
import pytest
from engineer_support import formulas_of, noisy, table

from fsconstraints.cli.app import run
from fsconstraints.engineer import evolution, validation

SEARCH = ["engineer", "t.csv", "--target", "y", "--model", "linear", "--time-limit", "1e6"]
APPLY = ["engineer", "new.csv", "--formulas", "f.json", "--output", "out.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    monkeypatch.setattr(validation, "_FOLDS", 2)
    X = table(160, noise=0)
    X = X.assign(y=noisy(X.a / X.b), code=[f"{j % 3:03}" for j in range(160)], note="no, none")
    X.to_csv("t.csv", index=False, float_format="%.3f")
    formulas_of(ratio="a / b").save("f.json")


@pytest.fixture
def cli(capsys):
    return lambda *args: (run(list(args)), *capsys.readouterr())


def test_each_default_model_has_its_own_line_of_scores(cli):
    code, out, _ = cli("engineer", "t.csv", "--target", "y")
    assert code == 0 and "\nR2 of boosted trees: " in out


def test_the_wider_table_keeps_every_cell_and_the_formulas_make_it_again(cli):
    code, out, _ = cli(*SEARCH, "--output", "wide.csv", "--save", "f.json", "--holdout", "0.25")
    assert code == 0 and "a / b" in out and "40 held-out rows" in out
    old, new = (Path(name).read_text().splitlines() for name in ("t.csv", "wide.csv"))
    assert all(after.startswith(f"{before},") for before, after in zip(old, new, strict=True))
    wide = pd.read_csv("wide.csv")
    assert wide["a / b"].to_numpy() == pytest.approx(wide.a / wide.b)
    assert cli("engineer", "t.csv", *APPLY[2:])[0] == 0
    assert Path("out.csv").read_text() == Path("wide.csv").read_text()


def test_json_and_ignored_columns(cli):
    _, out, _ = cli(*SEARCH, "--ignore", "a", "--format", "json")
    found = json.loads(out)["engineered"]
    assert "a" not in found["sources"] and "b" in found["sources"]
    assert found["validation"]["engineered"] > found["validation"]["plain"]


def test_new_columns_take_the_tables_decimal_mark(cli):
    Path("new.csv").write_text("a;b\n1,50;3\n;4\n")
    assert cli(*APPLY)[0] == 0
    assert Path("out.csv").read_text() == "a;b;ratio\n1,50;3;0,5\n;4;0,25\n"


def test_select_chooses_among_raw_and_derived_columns(cli):
    Path("r.fsc").write_text("count(features) <= 2")
    select = ["select", "t.csv", "--target", "y", "--quality", "correlation", "--size", "1"]
    select += ["--formulas", "f.json", "--rules", "r.fsc", "--format", "json"]
    code, out, _ = cli(*select, "--write-table", "best.csv")
    best = json.loads(out)["sets"][0]
    assert (code, best["features"], best["sources"]) == (0, ["ratio"], ["a", "b"])
    assert list(pd.read_csv("best.csv")) == ["y", "ratio"]
    Path("r.fsc").write_text("forbid b")
    assert "ratio" not in json.loads(cli(*select)[1])["scores"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["engineer", "t.csv"], "Give --target"),
        ([*SEARCH, "--output", "t.csv"], "would replace the input"),
        ([*SEARCH, "--output", "wide.txt"], ".csv or .parquet"),
        ([*SEARCH, "--save", "other.csv"], "must end in .json"),
        (APPLY[:4], "needs --output"),
        ([*APPLY, "--rules", "r.fsc"], "Leave out --rules"),
        (APPLY, "already has a column 'ratio'"),
    ],
)
def test_refusals(cli, args, message):
    Path("new.csv").write_text("a,b,ratio\n1,2,3\n")
    code, _, err = cli(*args)
    assert code == 2 and message in err


def test_rules_that_cannot_be_met(cli):
    Path("r.fsc").write_text("require a\nforbid a")
    assert cli(*SEARCH, "--rules", "r.fsc")[0] == 1
