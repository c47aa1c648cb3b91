import json
from pathlib import Path

import pandas as pd
import pytest
from acquire_support import patients, switched

from fsconstraints.cli.app import run
from fsconstraints.core.errors import Error
from fsconstraints.io.tables.reader import read_cases
from fsconstraints.io.tables.table import ReadOptions

TRAIN = ["acquire", "t.csv", "--target", "y", "--updates", "2"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = switched(60).assign(code=["007", "7", "12"] * 20)
    table.assign(y=table.y.map({0: "=low", 1: "high"})).to_csv("t.csv", index=False)
    Path("p.jsonl").write_text("".join(json.dumps(case) + "\n" for case in patients(50)))


def test_train_save_and_apply_to_a_table_without_labels(capsys):
    Path("r.fsc").write_text("require code\nforbid noise")
    assert (
        run(
            [
                *TRAIN,
                "--categorical",
                "code",
                "--rules",
                "r.fsc",
                "--budget",
                "2",
                "--save",
                "m",
                "--format",
                "json",
            ]
        )
        == 0
    )
    trained = json.loads(capsys.readouterr().out)
    assert trained["test"]["n_cases"] == 12 and trained["test"]["highest_cost"] <= 2
    Path("new.csv").write_text("code;switch;left;right\n007;1;0;1\n12;0;0;\n")
    for name in ("o.jsonl", "o.csv"):
        assert run(["acquire", "new.csv", "--model", "m", "--output", name, "--trace", "2"]) == 0
    assert "Case 2: Predicted" in capsys.readouterr().out
    first, _ = map(json.loads, Path("o.jsonl").read_text().splitlines())
    assert {"field": "code", "path": ["code"], "cost": 1, "value": "007"} in first["purchases"]
    assert set(pd.read_csv("o.csv").prediction) <= {"'=low", "high"}


def test_ignore_takes_lists_and_whole_names(capsys):
    pd.read_csv("t.csv").rename(columns={"noise": "a, b"}).to_csv("t.csv", index=False)
    Path("r.fsc").write_text('require "*"')
    ignore = ["--ignore", "left, right", "--ignore", "a, b"]
    assert run([*TRAIN, *ignore, "--rules", "r.fsc", "--format", "json"]) == 0
    purchases = json.loads(capsys.readouterr().out)["trace"]["purchases"]
    assert {purchase["field"] for purchase in purchases} == {"switch", "code"}


def test_a_mean_cost_and_the_paths(capsys):
    switched(400).to_csv("t.csv", index=False)
    assert run([*TRAIN, "--mean-cost", "2", "--paths", "--save", "m"]) == 0
    assert "100%: buy switch" in capsys.readouterr().out
    assert run(["acquire", "t.csv", "--model", "m", "--paths", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["test"]["accuracy"], found["paths"]["mean_cost"]) == (1, 2)


def test_a_curve_from_json_lines(capsys):
    weights = ["--cost-weight", "0.01", "--cost-weight", "1"]
    command = ["acquire", "p.jsonl", "--target", "ill", "--updates", "2", *weights]
    assert run([*command, "--plot", "c.svg", "--format", "json"]) == 0
    curve = json.loads(capsys.readouterr().out)["curve"]
    assert sorted(p["cost_weight"] for p in curve["points"] + curve["beaten"]) == [0.01, 1]
    assert "<svg" in Path("c.svg").read_text()


@pytest.mark.parametrize(
    ("more", "code", "message"),
    [
        (["--save", "t.csv"], 2, "would replace the input"),
        (["--save", "p.jsonl"], 2, "is not a saved model"),
        (["--plot", "c.png"], 2, "need --curve"),
        (["--output", "o.csv"], 2, "needs --model"),
        (["--model", "m"], 2, "--updates is for training"),
        (["--trace", "61"], 2, "past the last case"),
        (["--rules", "vif.fsc", "--budget", "1"], 1, "require left, right"),
    ],
)
def test_refusals(more, code, message, capsys):
    Path("vif.fsc").write_text("vif(features) <= 5\nrequire left, right")
    assert run([*TRAIN, *more]) == code
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        b'{"a": 1}\r\n\r\n{"a": "\xc3\xa9\xe2\x80\xa8"}',
        '[\n {"a": 1},\n {"a": "é\u2028"}\n]'.encode("utf-16"),
        '\ufeff{\n "a": 1\n}\n\ufeff{"a": "é\u2028"}\n'.encode(),
    ],
)
def test_records_are_read_as_they_are_saved(content):
    Path("f").write_bytes(content)
    assert read_cases("f", ReadOptions())[0] == [{"a": 1}, {"a": "é\u2028"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": }', "line 2, column 7"),
        ('{"a": 1}\n\n7', "Line 3 has 7"),
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2 .* key 'a' twice"),
        ('{"a": ' + "[" * 100_000, "line 1"),
    ],
    ids=range(4),
)
def test_bad_json_names_its_line(text, message):
    Path("f").write_text(text)
    with pytest.raises(Error, match=message):
        read_cases("f", ReadOptions())
