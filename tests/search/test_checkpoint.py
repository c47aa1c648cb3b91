import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression, r_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline

import fsconstraints as fs
from fsconstraints.evaluation.model import SetEvaluator
from fsconstraints.search.blackbox import staleness

FIXTURES = Path(__file__).parents[1] / "fixtures"
OPTIONS = {"n_sets": 2, "size": 3, "method": "greedy", "evaluations": 30}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 20))).add_prefix("f")
Y = X.f1 + X.f2 + X.f3 + RNG.normal(size=80)

CHILD = """
import os, signal, sys
import fsconstraints as fs

def score(features):
    with open(sys.argv[2], "a+") as calls:
        calls.seek(0)
        if len(calls.readlines()) == 17 and sys.argv[3] == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        print(*features, file=calls)
    return sum(int(name) ** 2 % 17 for name in features)

problem = fs.Problem.from_function(range(30), score, "count(features) <= 4")
print(repr(problem.alternatives(2, 4, method="greedy", evaluations=40, checkpoint=sys.argv[1])))
"""


def problem(X=X, y=Y, rules="not f0", model="linear", **options):
    return fs.Problem(X, y, rules, quality=fs.ModelScore(model), n_jobs=1, **options)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_search_resumes_where_it_stopped(tmp_path):
    def run(name, fate):
        command = [sys.executable, "-c", CHILD, f"{name}.jsonl", f"{name}.calls", fate]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("killed", "die").returncode == -signal.SIGKILL
    resumed, whole = run("killed", "live"), run("whole", "live")
    assert resumed.stdout == whole.stdout != ""
    calls, all_calls = (
        (tmp_path / f"{n}.calls").read_text().splitlines() for n in ("killed", "whole")
    )
    assert calls[:17] + calls[-23:] == all_calls
    assert len(calls) == 40 + 17


@pytest.mark.parametrize("kept", [0, 20, 700, 2500, -1])
def test_a_torn_log_resumes_to_the_same_result(tmp_path, monkeypatch, kept):
    path = tmp_path / "log.jsonl"
    first = problem().alternatives(**OPTIONS, checkpoint=path)
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    assert problem().alternatives(**OPTIONS, checkpoint=path) == first
    assert path.read_bytes() == whole
    fits, evaluate = [], SetEvaluator.evaluate
    monkeypatch.setattr(
        SetEvaluator, "evaluate", lambda *a, **k: fits.append(1) or evaluate(*a, **k)
    )
    assert problem(X.iloc[:, ::-1]).alternatives(**OPTIONS, checkpoint=path) == first
    assert len(fits) <= 5 * 8


def test_another_search_of_the_same_problem_keeps_the_best_so_far(tmp_path):
    path = tmp_path / "log.jsonl"
    first = problem().best(3, method="greedy", evaluations=60, checkpoint=path)
    again = problem().best(3, method="greedy", evaluations=1, random_state=5, checkpoint=path)
    assert again == first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": X.assign(f5=X.f5 + 1e-9)}, "other data"),
        ({"y": -Y}, "other data"),
        ({"model": "tree"}, "another model"),
        ({"random_state": 1}, "folds"),
        ({"sample_weight": np.arange(80)}, "other data"),
        ({"rules": "not f4"}, "other rules"),
    ],
)
def test_a_checkpoint_for_something_else_is_refused(tmp_path, change, message):
    path = tmp_path / "log.jsonl"
    problem().best(3, method="greedy", evaluations=2, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(fs.Error, match=message):
        problem(**change).alternatives(**OPTIONS, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"a,b\n1,2", b"\x80\x04pickle", b'{"sets": []}\n', b"[1]"])
def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content)
    with pytest.raises(fs.Error, match="is not a checkpoint"):
        problem().alternatives(**OPTIONS, checkpoint=path)
    assert path.read_bytes() == content


def test_damage_and_bad_places_are_named(tmp_path):
    path = tmp_path / "log.jsonl"
    problem().best(3, method="greedy", evaluations=2, checkpoint=path)
    with path.open("a") as file:
        print(json.dumps({"features": ["f1"], "folds": [float("nan")], "failure": None}), file=file)
    places = {
        path: "line 4",
        tmp_path: "not a plain file",
        tmp_path / "no/log": "cannot be written",
    }
    for place, message in places.items():
        with pytest.raises(fs.Error, match=message):
            problem().alternatives(**OPTIONS, checkpoint=place)


def correlated(table, sign=1):
    return lambda features, y=Y: sign * sum(table[name].corr(y) for name in features)


class Counting:
    def __init__(self, table):
        self.table, self.calls, self.log = table, 0, []

    def __call__(self, features):
        self.calls += 1
        self.log.append(features)
        return self.table[list(features)].sum().sum()


@pytest.mark.parametrize(
    ("function", "other"),
    [
        (correlated(X), correlated(-X)),
        (correlated(X), correlated(X, -1)),
        (lambda features, y=Y: y.sum(), lambda features, y=-Y: y.sum()),
        (Counting(X), Counting(-X)),
    ],
)
def test_a_function_is_known_by_the_data_that_it_reads(tmp_path, function, other):
    def best(function):
        problem = fs.Problem.from_function(X.columns, function)
        return problem.best(3, method="greedy", evaluations=2, checkpoint=tmp_path / "log")

    assert best(function) == best(function)
    with pytest.raises(fs.Error, match="another model or function"):
        best(other)


@pytest.mark.parametrize("name", list("abcdefgh"))
def test_a_change_to_any_entry_of_a_dictionary_is_found(tmp_path, name):
    worth, path = dict(zip("abcdefgh", range(8), strict=True)), tmp_path / "log"
    problem = fs.Problem.from_function(list(worth), lambda s: sum(worth[f] for f in s))
    assert problem.best(2, method="greedy", checkpoint=path).status == "optimal"
    before, worth[name] = path.read_bytes(), 100
    with pytest.raises(fs.Error, match=r"scored \d+, and now scores 10\d"):
        problem.best(2, method="greedy", checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_quick", [True, False])
def test_no_set_is_optimal_on_unchecked_scores(tmp_path, monkeypatch, is_quick):
    worth = {f"f{i}": i for i in range(40)}

    def search():
        problem = fs.Problem.from_function(list(worth), lambda s: sum(worth[f] for f in s))
        return problem.alternatives(1, 1, method="greedy", checkpoint=tmp_path / "log")

    assert search()[0].status == search()[0].status == "optimal"
    worth["f1"] = 1000
    if is_quick:
        with pytest.raises(fs.Error, match="now scores 1000"):
            search()
    else:
        monkeypatch.setattr(staleness, "_QUICK_SECONDS", 0)
        found = search()
        assert found[0].status == "feasible" and "36 stored scores" in found.notices[-1]


@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_function_resumes_unless_it_has_moved(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def best(level):
        problem = fs.Problem.from_function(range(7), lambda _: rng.normal(level))
        return problem.best(2, method="greedy", checkpoint=tmp_path / "log")

    assert best(0) == best(0)
    with pytest.raises(fs.Error, match="another model or function"):
        best(100)


def test_a_set_that_failed_is_tried_again(tmp_path):
    worth = {"a": 1, "b": 2}
    problem = fs.Problem.from_function(list("abc"), lambda s: sum(worth[f] for f in s))
    assert problem.best(1, method="greedy", checkpoint=tmp_path / "log").quality == 2
    worth["c"] = 3
    assert problem.best(1, method="greedy", checkpoint=tmp_path / "log").quality == 3


def test_a_named_model_that_scores_differently_has_its_best_sets_scored_again(tmp_path):
    path = tmp_path / "log.jsonl"
    first = problem().alternatives(**OPTIONS, checkpoint=path)
    head, *records = map(json.loads, path.read_text().splitlines())
    shifted = [record | {"folds": [1 + x for x in record["folds"]]} for record in records]
    path.write_text("".join(json.dumps(record) + "\n" for record in (head, *shifted)))
    afresh, resumed = (problem().alternatives(**OPTIONS, checkpoint=path) for _ in range(2))
    assert afresh.sets == resumed.sets == first.sets
    assert "were scored again" in afresh.notices[-1]
    assert resumed.notices == first.notices


@pytest.mark.parametrize("kind", ["function", "named", "own"])
def test_a_checkpoint_of_version_0_1_resumes(tmp_path, kind):
    def search(power):
        table = pd.DataFrame(np.arange(200).reshape(40, 5) ** 2 % 211).add_prefix("f")
        y, costs = (table.f1 + table.f2 % 5) ** power, {"cost": dict.fromkeys(table, 1.5)}
        if kind == "function":
            problem = fs.Problem.from_function(
                table.columns, lambda s: table[list(s)].sum(axis=1) @ y
            )
        else:
            folds = [(np.arange(20), np.arange(20, 40)), (np.arange(20, 40), np.arange(20))]
            quality = fs.ModelScore("linear" if kind == "named" else Ridge(), cv=folds)
            problem = fs.Problem(
                table, y, "sum(cost) <= 3", attributes=costs, quality=quality, task="regression"
            )
        return problem.alternatives(1, 2, method="greedy", checkpoint=path)

    path, stored = stored_checkpoint(kind, tmp_path)
    assert search(1)[0].status == "optimal"
    assert path.read_bytes() == stored
    with pytest.raises(fs.Error, match="other data"):
        search(2)


def upgraded_search(kind, path, evaluations):
    """The fixtures of these kinds hold what version 0.1 wrote for this search."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1000, size=(150, 8))).add_prefix("f")
    y = table.f1 + table.f2 + table.f3 + rng.integers(300, size=150)
    rows = np.arange(150 if kind == "lightgbm" else 200) % 150
    model = {"lightgbm": "lightgbm", "copies-own": Ridge()}.get(kind, "linear")
    holdout = 0.25 if kind == "copies-holdout" else None
    asked = problem(table.iloc[rows], y.iloc[rows], "not f0", model, holdout=holdout)
    return asked.alternatives(1, 3, method="greedy", evaluations=evaluations, checkpoint=path)


def stored_checkpoint(kind, folder):
    stored = (FIXTURES / f"checkpoint-{kind}.jsonl").read_bytes()
    (path := folder / "log").write_bytes(stored)
    return path, stored


@pytest.mark.parametrize("kind", ["lightgbm", "copies", "copies-own"])
def test_outdated_scores_of_version_0_1_are_replaced(tmp_path, kind):
    path, stored = stored_checkpoint(kind, tmp_path)
    migrated = upgraded_search(kind, path, 1)
    assert "were scored again" in migrated.notices[-1]
    assert migrated.sets[0].quality == upgraded_search(kind, None, 12).sets[0].quality
    whole = path.read_bytes()
    assert whole.startswith(stored)
    assert upgraded_search(kind, path, 1).notices == migrated.notices[:-1]
    path.write_bytes(whole[: len(stored) + 200])  # As if it was killed while scoring again.
    assert upgraded_search(kind, path, 1).sets == migrated.sets
    assert path.read_bytes() == whole


def test_sets_that_saw_the_holdout_are_not_carried_over(tmp_path):
    path, _ = stored_checkpoint("copies-holdout", tmp_path)
    first, second = (upgraded_search("copies-holdout", path, 1) for _ in range(2))
    assert "now held out" in first.notices[-1]
    assert first.evaluations == second.evaluations == 1


def test_copied_rows_do_not_let_another_checkpoint_in(tmp_path):
    with pytest.raises(fs.Error, match="other data"):
        upgraded_search("copies", stored_checkpoint("lightgbm", tmp_path)[0], 1)


def picking(pattern):
    return make_column_transformer(("passthrough", make_column_selector(pattern)))


@pytest.mark.parametrize(
    "models",
    [
        [(Ridge(), make_scorer(lambda y, p, k=k: k * (y @ p))) for k in (1, 1, -1)],
        [(make_pipeline(picking(text), Ridge()),) for text in ("f", "f", "1")],
        [
            (make_pipeline(SelectKBest(f, k=1), Ridge()),)
            for f in (f_regression, f_regression, r_regression)
        ],
    ],
)
def test_a_model_is_known_by_all_its_parts(tmp_path, models):
    def best(model):
        problem = fs.Problem(X, Y, quality=fs.ModelScore(*model))
        return problem.best(3, method="greedy", evaluations=2, checkpoint=tmp_path / "log")

    assert best(models[0]) == best(models[1])
    with pytest.raises(fs.Error, match="another model"):
        best(models[2])


def test_a_changed_definition_makes_other_rules(tmp_path):
    def best(rules):
        options = {"method": "greedy", "evaluations": 2, "checkpoint": tmp_path / "log"}
        return problem(rules=f"{rules}\ncount(g) <= 1").best(3, **options)

    assert best("let g = {f1, f2}") == best("# A comment.\nlet g = {f1, f2}")
    with pytest.raises(fs.Error, match="other rules"):
        best("let g = {f1, f3}")
