import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs


@pytest.fixture
def run(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 14))).add_prefix("f")
    table.assign(y=table.f1 + table.f2 + rng.normal(0, 0.1, 100)).to_csv(
        tmp_path / "t.csv", index=False
    )

    def run(command, options):
        line = [sys.executable, "-m", "fsconstraints", command, "t.csv", "--target", "y"]
        return subprocess.run(line + options.split(), cwd=tmp_path, capture_output=True, text=True)

    return run


def test_select_with_a_model(run, tmp_path):
    done = run(
        "select",
        "--quality model --model linear --scoring neg_mean_absolute_error --method greedy "
        "--evaluations 12 --sets 2 --size 2 --holdout 0.25 --checkpoint c.jsonl --report r.html "
        "--format json",
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["sets"][0]["features"], result["sets"][0]["gap"]) == (["f1", "f2"], None)
    assert result["evaluations"] == len(result["curve"]) == 12
    assert result["holdout"]["metric"] == "negative mean absolute error"
    assert len((tmp_path / "c.jsonl").read_text().splitlines()) > 12
    page = (tmp_path / "r.html").read_text()
    assert "Learning curve: a plot" in page
    assert "the linear model was fitted" in page.lower()


@pytest.mark.parametrize("options", ["--model knn", "--checkpoint c.jsonl"])
def test_a_white_box_refuses_the_options_of_a_model(run, options):
    done = run("select", f"--quality f {options}")
    assert done.returncode == 2
    assert "--quality model" in done.stderr


def test_a_function_has_a_report(tmp_path):
    problem = fs.Problem.from_function(["a", "b", "c"], lambda features: float("b" in features))
    problem.report(tmp_path / "r.html", size=1)
    assert "The best score came at evaluation 2 of 3." in (tmp_path / "r.html").read_text()


def test_an_empty_input_does_not_become_the_checkpoint(run, tmp_path):
    (tmp_path / "r.fsc").touch()
    done = run("frontier", "--quality model --rules r.fsc --checkpoint r.fsc")
    assert (done.returncode, (tmp_path / "r.fsc").read_text()) == (2, "")
    assert "would replace the input" in done.stderr


def test_the_record_names_the_weights(run, tmp_path):
    table = pd.read_csv(tmp_path / "t.csv")
    table.assign(w=table.f0.abs()).to_csv(tmp_path / "t.csv", index=False)
    model = "--quality model --model linear --method greedy --evaluations 2 --sets 1"
    done = run("select", f"{model} --weights w --format json")
    assert json.loads(done.stdout)["options"]["weights"] == "w"
