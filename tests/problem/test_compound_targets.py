"""Survival and several targets, in `Problem`, the selector and the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.svm import SVR

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.concordance import concordance
from fsconstraints.evaluation.model import ModelEvaluator

SURVIVAL, SEVERAL = fs.Survival("time", "status", value=2), ["u", "v"]


def table_for(target, n=200):
    """The features a and b matter. Each of u and v depends on only one of them."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("cadb"))
    if target is SEVERAL:
        return X.assign(u=X.a + rng.normal(0, 0.5, n), v=1000 * (X.b + rng.normal(0, 0.5, n)))
    death, end = rng.exponential(np.exp(X.b - X.a)), rng.exponential(2, n)
    status = np.where(death <= end, 2, rng.integers(0, 2, n))
    return X.assign(time=np.minimum(death, end).round(2), status=status)


both = pytest.mark.parametrize("target", [SURVIVAL, SEVERAL], ids=["survival", "several"])


@pytest.mark.parametrize("seed", range(20))
def test_concordance_equals_a_count_of_pairs(seed):
    rng = np.random.default_rng(seed)
    times, risks = rng.integers(0, 6, (2, 30)).astype(float)
    events, weights = rng.random(30) < 0.6, rng.random(30)
    outlasts = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    pairs = np.outer(weights * events, weights) * outlasts
    expected = (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
    assert concordance(times, events, risks, weights) == pytest.approx(expected)
    assert np.isnan(concordance(times, np.zeros(30, bool), risks, None))


@both
@pytest.mark.parametrize(
    "quality", ["gain", "mi", "correlation", "f", "fcbf", "mrmr", "jmi", "linear", Ridge(), SVR()]
)
def test_each_white_box_finds_the_features_that_matter(target, quality):
    problem = fs.Problem(table_for(target), target, quality=quality)
    assert set(problem.best(2).features) == {"a", "b"}
    assert problem.task == ("survival" if target is SURVIVAL else "regression")
    assert problem.notices == []


@both
@pytest.mark.parametrize("model", ["lightgbm", "linear", "knn", "tree", Ridge(), SVR()])
def test_each_model_scores_the_features_that_matter_higher(target, model):
    dataset = Dataset(table_for(target), target, holdout=0.3)
    judge = ModelEvaluator(dataset, fs.ModelScore(model))
    good, bad = (judge.evaluate(f, dataset.train, dataset.test) for f in ([0, 1], [2, 3]))
    assert good.metric == ("concordance" if target is SURVIVAL else "mean R2")
    assert good.score > bad.score + 0.1


@both
def test_a_black_box_search_and_the_resampling_queries(target):
    quality = fs.ModelScore("linear", cv=3)
    problem = fs.Problem(table_for(target), target, quality=quality, holdout=0.3)
    assert set(problem.best(2, method="greedy").features) == {"a", "b"}
    problem = fs.Problem(table_for(target), target, quality="linear", holdout=0.3)
    metric = "concordance" if target is SURVIVAL else "mean R2"
    assert metric in str(problem.held_out([["a", "b"]]))
    assert metric in str(problem.cross_validate(size=2, n_sets=1, folds=3))
    assert {frozenset(s) for s in problem.stability(size=2, n_resamples=3).sets} == {
        frozenset("ab")
    }


def test_the_held_out_score_of_several_targets_is_their_mean_r2():
    table = table_for(SEVERAL)
    dataset = Dataset(table, SEVERAL, holdout=0.3)
    train, test = table.iloc[dataset.train], table.iloc[dataset.test]
    predicted = LinearRegression().fit(train[["a", "b"]], train[SEVERAL]).predict(test[["a", "b"]])
    found = ModelEvaluator(dataset, fs.Linear()).evaluate([0, 1], dataset.train, dataset.test)
    assert found.score == pytest.approx(r2_score(test[SEVERAL], predicted))


def test_a_survival_estimator_gets_the_record_array():
    class MeanEventTime(BaseEstimator):
        def fit(self, X, y):
            self.mean_ = y["time"][y["event"]].mean()

        def score(self, X, y):
            return self.mean_

    table = table_for(SURVIVAL)
    judge = ModelEvaluator(Dataset(table, SURVIVAL), fs.ModelScore(MeanEventTime()))
    score = judge.evaluate([0], np.arange(100), np.arange(100, 200)).score
    assert score == pytest.approx(table[:100].query("status == 2").time.mean())


@pytest.mark.parametrize("model", ["lightgbm", "linear", "tree", Ridge()])
def test_a_survival_model_never_sees_the_test_rows(model):
    table, train, test = table_for(SURVIVAL), np.arange(100), np.arange(100, 200)
    changed = table.assign(time=np.where(table.index < 100, table.time, table.time * 9))
    judges = (ModelEvaluator(Dataset(t, SURVIVAL), fs.ModelScore(model)) for t in (table, changed))
    first, second = (judge.evaluate([0, 1], train, test).predictions for judge in judges)
    assert np.array_equal(first, second)


def test_targets_given_as_values_are_no_features():
    table, several = table_for(SURVIVAL), table_for(SEVERAL)
    died, time = table.status == 2, table.time
    records = np.rec.fromarrays([died, time], names="dead,days")
    forms = fs.Survival(time / 7, died), fs.Survival(time.to_numpy(), died.to_numpy()), records
    for y in forms:
        dataset = Dataset(table, y)
        assert dataset.names == tuple("abcd")
        assert np.array_equal(dataset.target.events, died)
    for y in several[SEVERAL], several[SEVERAL].to_numpy(), several[SEVERAL].to_numpy().tolist():
        assert Dataset(several, y).names == tuple("abcd")


def test_a_time_or_event_takes_the_column_of_its_name_only_if_computed_from_it():
    table, rng = table_for(SURVIVAL), np.random.default_rng(0)
    died, time, early = table.status == 2, table.time, table.time < table.time.median()
    computed = [
        (time.clip(upper=time.quantile(0.1)) / 365, died),
        (time.where(rng.random(len(time)) < 0.5, 1), died),
        (np.ceil(time), (table.status.where(early.to_numpy(), 0) == 2)),
    ]
    for parts in computed:
        assert Dataset(table, fs.Survival(*parts)).names == tuple("abcd")
    X = table[list("abcd")].assign(status=rng.choice(["single", "married"], len(table)))
    drawn = rng.exponential(size=len(X)) / np.exp(X["a"])
    dataset = Dataset(X, fs.Survival(drawn, died))
    assert (drawn.name, died.name) == ("a", "status")
    assert dataset.names == (*"abcd", "status") and not dataset.notices


@both
def test_rows_that_lack_a_part_of_the_target_are_dropped(target):
    table = table_for(target).astype(float)
    table.iloc[0, -1] = table.iloc[1, -2] = np.nan
    dataset = Dataset(table, target)
    assert dataset.notices == ["2 rows have no target and will not be used."]
    assert np.array_equal(dataset.target.outputs, Dataset(table[2:], target).target.outputs)


@pytest.mark.parametrize(
    ("change", "y", "message"),
    [
        ({}, fs.Survival("time", "status"), "codes 0, 1.* 2. Say which one is the event"),
        ({}, fs.Survival("time", "status", 3), "No row has the event 3"),
        ({}, fs.Survival("time", "time"), "both the time and the event"),
        ({"time": -1.0}, SURVIVAL, "negative in 200 of the rows"),
        ({"time": np.nan}, SURVIVAL, "all are missing"),
        ({"time": "long"}, SURVIVAL, "must be numbers"),
        ({"status": 0}, fs.Survival("time", "status"), "No row has an event"),
        ({"status": "ill"}, ["time", "status"], "status must be numbers"),
        ({"status": 1}, ["time", "status"], "status has only one value"),
        ({}, ["time", "statos"], "no column 'statos'"),
        ({}, ["time", "time"], "named twice"),
    ],
)
def test_a_bad_target_is_refused(change, y, message):
    with pytest.raises(fs.Error, match=message):
        fs.Problem(table_for(SURVIVAL).assign(**change), y)


def test_splits_share_out_the_events_and_skip_folds_without_any():
    table = table_for(SURVIVAL).assign(status=[2] * 10 + [0] * 190, site=np.arange(200) // 5 % 4)
    dataset = Dataset(table, SURVIVAL)
    assert [dataset.target.events[test].sum() for _, test in dataset.folds(5)] == [2] * 5
    told = fs.Problem(table, SURVIVAL, quality="f", groups="site").cross_validate(size=1, folds=4)
    assert "only 2 folds" in str(told)
    assert "nan" not in str(told)
    early = table.assign(status=np.where(table.index < 120, table_for(SURVIVAL).status, 0))
    told = fs.Problem(early, SURVIVAL, quality="f", time=table.index).cross_validate(
        size=1, folds=4
    )
    assert "2 of 4 folds were skipped, as they have no event" in " ".join(str(told).split())
    with pytest.raises(fs.Error, match="held-out rows have no event"):
        fs.Problem(table, SURVIVAL, time=np.arange(200), holdout=0.3)


@both
def test_the_digest_covers_every_part_of_the_target(target):
    table = table_for(target)
    changed = table.copy()
    changed.iloc[0, -1] = 0 if table.iloc[0, -1] == 2 else 2
    results = (fs.Problem(t, target, quality="f").alternatives(1, size=1) for t in (table, changed))
    assert len({result.origin["data"]["digest"] for result in results}) == 2


@both
def test_the_selector_takes_them_with_nested_parameters_and_weights(target):
    table = table_for(target)
    selector = clone(fs.ConstrainedSelector(size=2, quality="linear").set_params(quality__ridge=2))
    assert selector.quality == fs.Linear(ridge=2)
    assert selector.get_params()["quality__ridge"] == 2
    selector.fit(table, target, sample_weight=np.arange(200) % 3)
    assert list(selector.transform(table)) == ["a", "b"]
    assert selector.alternatives_.origin["options"]["ridge"] == 2


@both
@pytest.mark.parametrize("learner", ["FeatureEngineer", "AutoRegressor"])
def test_the_learners_refuse_them(target, learner):
    with pytest.raises(fs.Error, match="cannot learn"):
        getattr(fs, learner)().fit(table_for(target), target)


@pytest.mark.parametrize(
    ("target", "flags"),
    [(SURVIVAL, "--target time --event status=2"), (SEVERAL, "--target u --target v")],
)
def test_the_command_line(target, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = table_for(target).assign(w=np.arange(200) % 3)
    table.to_csv("t.csv", index=False)
    shared = f"t.csv {flags} --quality linear --criterion aic --ridge 1 --weights w"
    outputs = "--output r.json --write-table out.csv --format json"
    assert run(f"select {shared} --size 2 --sets 1 --holdout 0.3 {outputs}".split()) == 0
    assert set(json.loads(capsys.readouterr().out)["sets"][0]["features"]) == {"a", "b"}
    assert list(pd.read_csv("out.csv")) == ["a", "b", *table.columns[4:6]]
    assert fs.load_result("r.json").origin["options"]["criterion"] == "aic"
    assert run(f"check {shared} --result r.json".split()) == 0
    assert run(f"select t.csv {flags} --ridge 1".split()) == 2
    assert "--ridge needs --quality linear" in capsys.readouterr().err
