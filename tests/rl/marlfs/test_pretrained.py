"""The pretrained agents: their evidence, mask, choices, file and training."""

import itertools
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.quick.rows import quick_scores
from fsconstraints.problem.methods import method_named
from fsconstraints.rl.marlfs.pretrained.networks import by_hand, untrained
from fsconstraints.search.blackbox.score_cache import ScoreCache

STORED = Path(__file__).parents[2] / "fixtures" / "agents_1.json"


def table(rows=200, columns=20, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, X.x1 + X.x2 + X.x3 * X.x4 + noise * rng.normal(size=rows)


@pytest.fixture
def scored(monkeypatch):
    """The sets that reach the black box."""
    seen, score = [], ScoreCache.score

    def spy(cache, sets, to_beat=None):
        seen.extend(cache.question.catalog.numbered(s) for s in sets if s not in cache.entries)
        return score(cache, sets, to_beat)

    monkeypatch.setattr(ScoreCache, "score", spy)
    return seen


def test_the_change_of_any_move_equals_a_refit():
    model = quick_scores(Dataset(*table(columns=8)), None, np.arange(8)).additive
    inside = np.arange(8) < 3
    flipped = np.array(list(itertools.product([False, True], repeat=8)))[1:]
    flipped = flipped[(flipped != inside).any(axis=1)]
    before = model.leaving([0, 1, 2]).explained
    refits = [model.leaving(np.flatnonzero(row != inside)).explained - before for row in flipped]
    assert model.changes(np.arange(8), inside, flipped) == pytest.approx(np.array(refits), abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("quality", ["auto", fs.ModelScore("linear", cv=3)], ids=["auto", "model"])
def test_only_valid_sets_are_scored_under_random_rules(seed, quality, scored):
    names, attributes, text = random_case(random.Random(seed), 9)
    X, y = table(80, 9, seed)
    problem = fs.Problem(X.set_axis(names, axis=1), y, text, attributes, quality, n_jobs=1)
    every = (s for size in range(1, 10) for s in itertools.combinations(names, size))
    valid = {frozenset(s) for s in every if not problem.check(s)}
    if not valid:
        with pytest.raises(fs.Infeasible):
            problem.best((1, 9), method="marlfs")
        return
    best = problem.best((1, 9), method="marlfs", evaluations=min(len(valid), 24) - 1 or 1)
    assert {frozenset(s) for s in [*scored, best.features]} <= valid


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("method", ["bayes", "marlfs"])
def test_without_a_table_every_valid_set_is_reached(seed, method):
    names, attributes, text = random_case(random.Random(seed), 7)
    asked = []
    problem = fs.Problem.from_function(names, lambda s: asked.append(s) or len(s), text, attributes)
    every = (s for size in range(1, 8) for s in itertools.combinations(names, size))
    valid = {frozenset(s) for s in every if not problem.check(s)}
    if len(valid) > 1:
        result = problem.alternatives(1, (1, 7), method=method, evaluations=len(valid) - 1)
        assert len(asked) == len(valid.intersection(map(frozenset, asked))) == len(valid) - 1
        assert len(result[0].features) == max(map(len, asked))


def test_they_learn_a_function_during_the_search_and_untrained_agents_do_not():
    def shortfall(config, seed):
        values = dict(
            zip(map(str, range(30)), np.random.default_rng(seed).normal(size=30), strict=True)
        )
        problem = fs.Problem.from_function(values, lambda s: sum(values[name] for name in s))
        best = problem.best(6, method=config, evaluations=60)
        return sum(sorted(values.values())[-6:]) - best.quality

    trained, control = (
        sum(shortfall(fs.MarlfsConfig(learn=learn), seed) for seed in range(4))
        for learn in (True, False)
    )
    assert trained < control / 3


def test_on_few_rows_their_sets_predict_new_rows_better_than_those_of_untrained_agents():
    def lead(seed):
        rng = np.random.default_rng(seed)
        factors = rng.normal(size=(2060, 4))
        noise = rng.normal(size=(2060, 32)) * rng.uniform(0.5, 3, 32)
        X = pd.DataFrame(np.tile(factors, 8) + noise).add_prefix("x")
        y = factors @ [1, 0.8, 0.6, 0] + rng.normal(size=2060)
        quality = fs.ModelScore("linear", cv=4)
        problem = fs.Problem(X, y, quality=quality, holdout=np.arange(60, 2060), n_jobs=1)
        trained, control = (
            problem.best(4, method=fs.MarlfsConfig(learn=learn), evaluations=40).holdout
            for learn in (True, False)
        )
        return trained - control

    assert np.mean([lead(seed) for seed in range(10)]) > 0.01


def test_the_accepted_set_is_returned_with_its_own_score_though_another_scores_higher():
    X, _ = table(60, 25)
    y = X.x1 + np.random.default_rng(1).normal(size=60)
    problem = fs.Problem(X, y, quality=fs.ModelScore("linear", cv=4), n_jobs=1)
    results = [
        problem.alternatives(1, size, method="marlfs", evaluations=60) for size in (3, 4, 5, 6)
    ]
    assert any(result[0].quality < result.curve[-1] for result in results)
    for result in results:
        folds = problem._prepared.trials[result[0].features.numbers].folds
        assert result[0].quality == pytest.approx(np.mean(folds))


@pytest.mark.parametrize("seed", range(4))
def test_an_alternative_that_is_lucky_does_not_take_the_first_place(seed):
    X, _ = table(60, 25, seed)
    y = np.random.default_rng(seed).normal(size=60) + X.filter(regex="1").mean(axis=1)
    problem = fs.Problem(X, y, quality=fs.ModelScore("linear", cv=4), n_jobs=1)
    alone = problem.best(4, method="marlfs", evaluations=20)
    first, *_ = result = problem.alternatives(3, 4, method="marlfs", evaluations=40)
    assert len(result) == 3
    assert first.features == alone.features or first.quality > alone.quality + 0.05


def test_they_stop_where_nothing_is_left_to_gain():
    X, _ = table(1500, 30)
    problem = fs.Problem(X, X.x1 + X.x2 + X.x3 + 0.1 * X.x9**2, quality=fs.ModelScore("linear"))
    result = problem.alternatives(1, 3, method="marlfs", evaluations=120)
    assert result[0].features == {"x1", "x2", "x3"}
    assert 60 <= result.evaluations < 100
    assert result.stop == "complete"


@pytest.mark.parametrize("seed", range(3))
def test_no_weights_make_them_pass_over_a_set_that_is_clearly_best(seed):
    rng = np.random.default_rng(seed)
    wild = fs.Agents({k: rng.normal(0, 5, w.shape) for k, w in untrained().weights.items()})
    X, _ = table(400, 12)
    problem = fs.Problem(X, X.x1 + X.x2 + X.x3, quality=fs.ModelScore("linear"))
    best = problem.best(3, method=fs.MarlfsConfig(weights=wild), evaluations=20)
    assert best.features == {"x1", "x2", "x3"}


def test_a_preference_counts_in_what_they_accept():
    problem = fs.Problem(*table(), "prefer 0.5: x17", quality=fs.ModelScore("linear", cv=3))
    assert problem.best(3, method="marlfs", evaluations=30).features == {"x1", "x2", "x17"}


@pytest.mark.parametrize("quality", ["auto", fs.ModelScore("linear", cv=3)], ids=["auto", "model"])
def test_a_checkpoint_resumes_to_the_same_sets(quality, tmp_path):
    def search():
        problem = fs.Problem(*table(), quality=quality, n_jobs=1)
        result = problem.alternatives(2, 4, method="marlfs", evaluations=24, checkpoint=file)
        return [each.features for each in result]

    file = tmp_path / "run.jsonl"
    first, whole = search(), file.read_text()
    assert search() == first
    assert file.read_text() == whole
    file.write_text("".join(whole.splitlines(keepends=True)[:12]))
    assert search() == first


@pytest.mark.parametrize("method", ["bayes", "greedy", fs.MarlfsConfig(learn=False)])
def test_every_method_searches_the_default_quality(method):
    X, y = table()
    problem = fs.Problem(X, y - X.x3 * X.x4 + X.x3 + X.x4, "forbid x2")
    result = problem.alternatives(2, 3, 1, method=method)
    assert result[0].features == {"x1", "x3", "x4"}
    assert not result[1].features & {"x1", "x2", "x3", "x4"}


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "pretrained"),
        ({"learn": False}, "pretrained"),
        ({"states": ["graph"]}, "bayesian"),
        ({"agents": "bayesian"}, "bayesian"),
        ({"agents": "dqn"}, "dqn"),
    ],
)
def test_the_settings_decide_the_kind_of_agents(settings, kind):
    assert fs.MarlfsConfig(**settings).kind == kind


@pytest.mark.parametrize(
    "settings",
    [
        {"agents": "pretrained", "memory": 5},
        {"weights": "own.json", "learn": False},
        {"weights": "own.json", "agents": "dqn"},
    ],
)
def test_a_setting_that_nothing_would_read_is_refused(settings):
    with pytest.raises(fs.Error):
        fs.MarlfsConfig(**settings)


def test_saved_agents_search_as_they_did(tmp_path):
    by_hand().save(file := tmp_path / "agents.json")
    problem = fs.Problem(*table(), quality=fs.ModelScore("linear", cv=3))
    stored, in_memory, other = (
        problem.alternatives(1, 5, method=fs.MarlfsConfig(weights=given), evaluations=30).curve
        for given in (file, by_hand(), untrained())
    )
    assert stored == in_memory != other


def test_the_stored_file_of_version_1_opens():
    config = fs.MarlfsConfig(weights=STORED)
    assert fs.Problem(*table(noise=0.3)).best(4, method=config).features == {"x1", "x2", "x3", "x4"}


@pytest.mark.parametrize("damage", [[1.0], [[float("nan")]], "text"])
def test_a_damaged_file_is_named(damage, tmp_path):
    record = json.loads(STORED.read_text())
    record["weights"]["value.last_bias"] = [damage]
    (file := tmp_path / "agents.json").write_text(json.dumps(record))
    with pytest.raises(fs.Error, match=r"agents\.json is damaged"):
        fs.load_agents(file)


def test_the_command_line_takes_the_file_and_never_writes_over_it(tmp_path, capsys):
    X, y = table(noise=0.3)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    (file := tmp_path / "agents.json").write_text(STORED.read_text())
    command = ["select", str(tmp_path / "t.csv"), "--target", "y", "--size", "4", "--sets", "1"]
    command += ["--agents", str(file)]
    assert run([*command, "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["sets"][0]["features"] == ["x1", "x2", "x3", "x4"]
    assert repr(fs.load_agents(file)) in found["options"]["method"]
    assert run([*command, "--output", str(file)]) == 2
    assert file.read_text() == STORED.read_text()


def test_training_goes_on_from_the_given_agents_and_never_reads_held_out_rows():
    pytest.importorskip("torch")
    X, y = table(260, 12)
    shipped = repr(fs.load_agents())
    trained, again = (
        fs.train_agents(fs.Problem(X, target, holdout=np.arange(200, 260)), 8, n_jobs=1)
        for target in (y, y.where(y.index < 200, -y))
    )
    assert repr(trained) == repr(again) != shipped == repr(fs.load_agents())
    for name, weights in fs.load_agents().weights.items():
        assert trained.weights[name] == pytest.approx(weights, abs=0.2)


@pytest.mark.parametrize(
    "tables", [[], table(), [fs.Problem(*table(60))], fs.Problem.from_scores([1, 2])]
)
def test_training_needs_problems_with_enough_rows(tables):
    with pytest.raises(fs.Error):
        fs.train_agents(tables)


def test_the_agents_and_the_gaussian_process_need_no_torch():
    code = """
import sys, numpy as np, fsconstraints as fs
X = np.random.default_rng(0).normal(size=(80, 12))
problem = fs.Problem(X, X[:, 0], quality=fs.ModelScore("linear", cv=2))
for method in "marlfs", "bayes":
    assert problem.alternatives(1, 3, method=method, evaluations=12).evaluations
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_settings_that_replace_the_pretrained_agents_say_so(caplog):
    method_named(fs.MarlfsConfig("bayesian", memory=50))
    method_named(fs.MarlfsConfig(learn=False))
    assert not caplog.records
    method_named(fs.MarlfsConfig(memory=50))
    assert "a Gaussian process searches in their place" in caplog.text
