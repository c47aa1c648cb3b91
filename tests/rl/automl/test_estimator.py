"""AutoClassifier and AutoRegressor as their users meet them."""

import functools
import io
import json
import logging
import os
import pickle
import runpy
import sys
import threading
import time
import zipfile
from contextlib import closing
from pathlib import Path

import automl_mishaps
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fsconstraints as fs
from fsconstraints.rl.automl import search, store, workers
from fsconstraints.rl.automl.sets import SetChoice
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer
from fsconstraints.runtime import progress as showing
from fsconstraints.runtime.clock import Clock, progress

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXTURES = Path(__file__).parents[2] / "fixtures"
COSTS = pd.DataFrame({"cost": {"a": 4, "b": 3, "colour": 3, "when": 1, "noise": 1, "leak": 9}})
RULES = "budget: sum(cost) <= 8\nrequire when"


def table(n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.normal(size=n) for name in ("noise", "a", "b")})
    X["colour"] = rng.choice(["red", "green", "blue"], n)
    X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n), "D")
    amount = 2 * X["a"] + 3 * (X["colour"] == "red") + 0.3 * X["b"] + 0.2 * rng.normal(size=n)
    X["leak"] = amount
    X.loc[::11, "b"] = X.loc[::13, "colour"] = None
    return X, amount.rename("amount"), pd.Series(np.where(amount > 1, "sick", "fine"), name="state")


def quick(kind, *rules, **options):
    return kind(*rules, **{"evaluations": 1, "n_jobs": 1, **options})


@pytest.fixture(scope="module")
def model():
    X, _, y = table()
    return quick(fs.AutoClassifier, RULES, attributes=COSTS, evaluations=9).fit(X, y)


@pytest.mark.parametrize("kind", [fs.AutoClassifier, fs.AutoRegressor])
def test_scikit_learns_checks(kind):
    results = check_estimator(quick(kind, store=None), on_fail=None)
    assert [r for r in results if r["status"] == "failed"] == [] and len(results) > 40


def test_the_best_valid_columns_are_found_and_predict_well(model):
    X, _, y = table(seed=1)
    assert list(model.features_) == ["a", "colour", "when"]
    assert fs.Problem(X, y, RULES, COSTS, quality="f").check(model.features_) == []
    assert model.score(X, y) > 0.88 and model.classes_.tolist() == ["fine", "sick"]
    board = model.leaderboard_
    assert (board.evaluations, board.stop, board.budgets[0]["used"]) == (9, "evaluations", 8)
    assert board.to_frame()["weight"].sum() == pytest.approx(1)
    assert board.validation["log loss"] <= board.to_frame()["log loss"].min()
    assert "budget: 8 of 8" in str(board) and board.started_from


def test_no_column_outside_the_features_is_read(model):
    X, rng = table(seed=1)[0], np.random.default_rng(0)
    expected, others = model.predict_proba(X), [name for name in X if name not in model.features_]
    scrambled = X.assign(**{name: rng.permutation(X[name]) for name in others})
    spoilt = X.assign(**dict.fromkeys(others, "?"), extra=1)
    for given in (scrambled, spoilt, X[list(model.features_)[::-1]]):
        np.testing.assert_array_equal(model.predict_proba(given), expected)
    assert not np.allclose(model.predict_proba(X.assign(a=rng.permutation(X["a"]))), expected)


def test_features_shrink_to_what_is_read_only_if_the_rules_allow_it(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 30))).add_prefix("x")
    steps = ("standard", "screen", "ridge")
    monkeypatch.setattr(
        search.PipelineAgent, "propose", lambda a, _: a.space.pipeline(steps, {"keep": 0})
    )
    free = quick(fs.AutoRegressor).fit(X, X["x3"] + X["x7"])
    bound = quick(fs.AutoRegressor, "count(features) >= 5").fit(X, X["x3"] + X["x7"])
    assert list(free.features_) == ["x3", "x7"] and len(bound.features_) == 30
    assert free.score(X[["x7", "x3"]], X["x3"] + X["x7"]) > 0.8


@pytest.mark.parametrize(
    "rules",
    [
        "forbid leak",
        "a xor leak\ncount(features) == 2",
        "correlation(features) <= 0.3\nvif(features) <= 2",
        lambda features: "leak" not in features and len(features) == 2,
    ],
)
def test_every_kind_of_rule_holds(rules):
    X, y, _ = table()
    fitted = quick(fs.AutoRegressor, rules, evaluations=4).fit(X, y)
    assert fs.Problem(X, y, rules, quality="f").check(fitted.features_) == []
    assert fitted.score(X, y) > 0.5


def ruled_task():
    X, y, _ = table(300)
    task = Task(X, y, "sum(cost) <= 8", COSTS)
    return task, task.sample(None)


def test_the_search_starts_from_the_default_selection_filled_up():
    X, y, _ = table(300)
    task, data = ruled_task()
    sets = SetChoice(task, data, task.first_set(data, Clock()))
    sets.gather(workers.Pool(data, 0, Clock()), Clock())
    selected = fs.Problem(X, y, "sum(cost) <= 8", COSTS).best().features
    assert set(task.set_of(sets.rivals[0])) == set(selected) == {"a", "colour"}
    assert set(sets.leader) > set(sets.rivals[0]) and all(map(task.obeys, sets.rivals))


def test_a_better_rival_takes_the_lead_and_a_hopeless_one_is_tried_no_more():
    task, data = ruled_task()
    good, poor, hopeless = (
        tuple(task.features.searchsorted(task.catalog.set(names).numbers).tolist())
        for names in (["a", "colour"], ["a"], ["noise"])
    )
    trainer = Trainer(task, SearchBudget.starting_now(None, 8), {})
    trainer.sets.leader, trainer.sets.rivals = poor, [hopeless, good]
    trainer.search.by_count(workers.Pool(data, 0, Clock()), 12)
    tried = [trial.columns for trial in trainer.search.everything]
    assert trainer.sets.leader == good and tried.count(hopeless) == 1 and len(tried) == 12
    assert hopeless not in trainer.sets.rivals
    assert {trial.columns for trial in trainer.search.library} == {good}
    assert len({trial.pipeline for trial in trainer.search.trials}) == tried.count(good) > 4


def test_a_selection_that_outlasts_its_time_is_not_waited_for(monkeypatch):
    task, data = ruled_task()
    released, first = threading.Event(), task.first_set(data, Clock())
    monkeypatch.setattr(task, "default_selection", lambda _: released.wait())
    sets = SetChoice(task, data, first)
    sets.gather(workers.Pool(data, 0, Clock()), Clock(0.1))
    released.set()
    assert sets.leader == first and "no time to select" in sets.notices[0]


def test_compiling_does_not_use_up_the_time_of_the_selection(monkeypatch):
    task, now = ruled_task()[0], time.perf_counter
    later = functools.partial(monkeypatch.setattr, time, "perf_counter", lambda: now() + 1000)
    monkeypatch.setattr("fsconstraints.search.measured.auto.load_kernels", later)
    assert set(task.set_of(task.default_selection(clock := Clock(500)))) == {"a", "colour"}
    assert clock.elapsed > 1000 and not clock.expired


def test_a_preference_counts():
    X, y, _ = table()
    assert (
        "leak"
        not in quick(fs.AutoRegressor, "prefer 5: not leak", evaluations=3).fit(X, y).features_
    )


def test_impossible_rules_are_explained():
    with pytest.raises(fs.Infeasible) as caught:
        quick(fs.AutoRegressor, "require a\nb\nnot (a and b)").fit(*table()[:2])
    assert sorted(rule.line for rule in caught.value.conflict) == [1, 2, 3]


def test_new_tables_may_differ_in_harmless_ways(model):
    X = table(seed=1)[0].head(20)
    expected = model.predict_proba(X)
    retyped = X.astype({"colour": "category", "a": "Float64"}).set_axis(range(40, 20, -1))
    np.testing.assert_array_equal(model.predict_proba(retyped), expected)
    np.testing.assert_allclose(model.predict_proba(X.iloc[[5]]), expected[[5]])
    unknown, gaps = X.assign(colour="mauve", a=np.inf), X.assign(colour=None, a=None)
    np.testing.assert_array_equal(model.predict_proba(unknown), model.predict_proba(gaps))
    assert model.predict(X.head(0)).shape == (0,)


def test_harmful_differences_are_refused(model):
    X = table()[0]
    for given, message in (
        (X.rename(columns={"colour": "Colour"}), "lacks: colour. Did you mean 'Colour'"),
        (X.assign(a=["1"] * 149 + ["high"]), "'a' holds numbers, and 'high' is not one"),
        (X.assign(when=1.0), "'when' holds dates, and '1' is not one"),
        (pd.concat([X, X["a"]], axis=1), "both named 'a'"),
    ):
        with pytest.raises(fs.Error, match=message):
            model.predict(given)


def test_whole_numbers_stay_the_same_category_beside_a_gap():
    X = pd.DataFrame({"code": pd.Categorical([7, 8, 9] * 20)})
    fitted = quick(fs.AutoClassifier).fit(X, [True, False, False] * 20)
    assert fitted.predict(pd.DataFrame({"code": [8, 7, np.nan]})).tolist() == [False, True, False]


@pytest.mark.parametrize("scale", [1e-200, 1e190])
def test_any_scale_will_do(scale):
    X, y, _ = table()
    fitted = quick(fs.AutoRegressor, evaluations=2).fit(X[["leak"]] * scale, y * scale)
    assert np.corrcoef(fitted.predict(X[["leak"]] * scale) / scale, y)[0, 1] > 0.98


def test_rare_classes_and_missing_targets():
    X, _, y = table(60)
    y = y.mask(y.index < 2, "rare").mask(y.index == 2, "once").mask(y.index == 3)
    with pytest.warns(UserWarning, match="1 row has no target"):
        fitted = quick(fs.AutoClassifier, evaluations=3).fit(X, y)
    assert fitted.classes_.tolist() == ["fine", "once", "rare", "sick"]
    assert (fitted.predict_proba(X) > 0).all() and fitted.score(X[4:], y[4:]) > 0.9
    assert len(Task(X, y, None, None).sample(None).folds) == 5


def test_folds_that_mirror_each_other_do_not_turn_the_model_round():
    X = pd.DataFrame({0: [0.0, 1], "b": [0.0, 1]})
    assert quick(fs.AutoClassifier).fit(X, ["no", "yes"]).predict(X).tolist() == ["no", "yes"]


def test_groups_do_not_leak():
    subject = np.repeat(np.arange(30), 4)
    X, y = pd.DataFrame({"subject": subject.astype(str)}), np.random.default_rng(0).normal(size=30)
    leaky, honest = (
        quick(fs.AutoRegressor).fit(X, y[subject], **given).leaderboard_.validation["R2"]
        for given in ({}, {"groups": subject})
    )
    assert honest < 0.05 < leaky


def test_a_long_table_is_searched_on_a_sample_of_later_rows():
    X = pd.DataFrame({"t": np.arange(5000) * 2.0})
    data = Task(X, np.sin(np.arange(5000)), None, None, time=np.arange(5000)).sample(1)
    ((train, test),) = data.folds
    assert len(train) == 1500 and data.X[train].max() < data.X[test].min()


@pytest.mark.parametrize(
    ("options", "metadata", "message"),
    [
        ({"evaluations": None, "time_limit": None}, {}, "never end"),
        ({"time_limit": 0}, {}, "positive number"),
        ({"evaluations": 0}, {}, "evaluations must be"),
        ({"store": "no such folder"}, {}, "not a folder"),
        ({}, {"sample_weight": 1}, "not sample_weight"),
    ],
)
def test_bad_options(options, metadata, message):
    with pytest.raises(fs.Error, match=message):
        quick(fs.AutoRegressor, **options).fit(*table()[:2], **metadata)


def test_workers_give_the_same_model_whatever_the_column_order(monkeypatch):
    monkeypatch.setattr("fsconstraints.rl.automl.training._CELLS_FOR_WORKERS", 0)
    X, y, _ = table()
    X = X.drop(columns="leak")
    alone = quick(fs.AutoRegressor, evaluations=5).fit(X, y)
    shared = quick(fs.AutoRegressor, evaluations=5, n_jobs=2).fit(X.iloc[:, ::-1], y)
    np.testing.assert_array_equal(alone.predict(X), shared.predict(X))


def test_a_worker_is_replaced_after_a_hang_and_ends_with_its_input():
    with closing(workers.Pool("shared", 1, Clock())) as pool:
        assert pool.submit(automl_mishaps.fail).result().cause == "MemoryError: no room"
        shared, first = pool.submit(automl_mishaps.chatter).result()
        assert pool.submit(automl_mishaps.hang, 0.05).result().timed_out
        assert pool.submit(automl_mishaps.chatter).result()[1] not in (first, os.getpid())
        assert pool.gather([automl_mishaps.hang], Clock(0.05))[0].timed_out and shared == "shared"
        process = pool._workers[0]._child.process
        process.stdin.close()  # As when the parent is killed.
        assert process.wait(120) == 1


def test_a_crash_costs_only_that_pipeline(monkeypatch):
    monkeypatch.setattr(search, "Evaluate", automl_mishaps.CrashingLightgbm)
    X, y, _ = table()
    with pytest.warns(UserWarning, match="1 of 2 pipelines failed.*lightgbm.*code 7"):
        fitted = quick(fs.AutoRegressor, evaluations=2, time_limit=600).fit(X, y)
    assert fitted.score(X, y) > 0.9


@pytest.mark.parametrize(("python", "seconds"), [(sys.executable, 0.001), ("no such program", 600)])
def test_there_is_a_model_even_if_no_worker_answers(monkeypatch, python, seconds):
    monkeypatch.setattr(sys, "executable", python)
    X, _, y = table()
    with pytest.warns(UserWarning, match="quick linear one"):
        fitted = quick(fs.AutoClassifier, "forbid leak", time_limit=seconds).fit(X, y)
    assert fitted.score(X, y) > 0.85 and "leak" not in fitted.features_


@pytest.mark.parametrize("step", ["Starting", "Selecting", "Pipelines", "Building", "Fitting"])
def test_ctrl_c_keeps_the_best_so_far(monkeypatch, step):
    def interrupt(text, *values):
        if (text % values).startswith(step):
            monkeypatch.undo()
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "info", interrupt)
    X, y, _ = table()
    rules = "count(features) <= 2\nforbid leak"
    with pytest.warns(UserWarning, match="interrupted"):
        fitted = quick(fs.AutoRegressor, rules, evaluations=4).fit(X, y)
    assert fitted.leaderboard_.stop == "interrupted"
    assert len(fitted.features_) <= 2 and fitted.score(X, y) > 0.8


def test_progress_shows_on_a_terminal(monkeypatch):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(showing, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "propagate", False)
    monkeypatch.setattr(progress, "handlers", [])
    quick(fs.AutoRegressor).fit(*table()[:2])
    assert "The best is standard > all > ridge" in screen.getvalue()
    assert progress.level == logging.NOTSET and not progress.handlers


def test_a_saved_or_pickled_model_predicts_the_same(model, tmp_path):
    X, _, y = table(seed=1)
    model.save(tmp_path / "model")
    loaded = fs.AutoClassifier.load(tmp_path / "model")
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_proba(X), model.predict_proba(X), atol=1e-12)
        assert list(copy.features_) == list(model.features_)
        assert (
            copy.predict(X) == model.predict(X)
        ).all() and copy.leaderboard_ == model.leaderboard_
    with pytest.raises(fs.Error, match="does not hold its rules"):
        loaded.fit(X, y)
    with pytest.raises(fs.Error, match=r"AutoClassifier\.load"):
        fs.AutoRegressor.load(tmp_path / "model")


@pytest.mark.parametrize("kind", [fs.AutoClassifier, fs.AutoRegressor])
def test_models_of_the_first_format_still_predict_the_same(kind):
    """Between them they hold every kind of predictor and preprocessing."""
    stored = json.loads((FIXTURES / "automl_v1.json").read_text())
    loaded = kind.load(FIXTURES / f"automl_v1_{kind.__name__[4:].lower()}.model")
    predict = getattr(loaded, "predict_proba", loaded.predict)
    np.testing.assert_allclose(predict(pd.DataFrame(stored["rows"])), stored[kind.__name__], 1e-6)


def test_a_run_of_the_first_format_still_starts_a_search():
    runs = store.read_store(FIXTURES / "automl_runs")
    name = str(FIXTURES / "automl_runs" / "v1.json")
    start = store.warm_start(runs, runs[name].meta)
    assert start.neighbours[0] == name
    assert start.presets[0] == start.own[0] == next(iter(runs[name].best.items()))


def test_a_damaged_model_is_refused(tmp_path):
    with zipfile.ZipFile(FIXTURES / "automl_v1_classifier.model") as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    for arrays in (members["arrays.bin"][:-99], b"\x7f" * len(members["arrays.bin"])):
        with zipfile.ZipFile(tmp_path / "model", "w") as edited:
            for name, content in (members | {"arrays.bin": arrays}).items():
                edited.writestr(name, content)
        with pytest.raises(fs.Error, match="damaged"):
            fs.AutoClassifier.load(tmp_path / "model")


def test_a_users_own_run_is_nearest_to_its_table(tmp_path):
    X, y, _ = table()
    quick(fs.AutoRegressor, evaluations=2).fit(X, y).save_run(tmp_path / "mine.json")
    again = quick(fs.AutoRegressor, store=tmp_path).fit(X, y)
    assert again.leaderboard_.started_from[0] == str(tmp_path / "mine.json")
    assert not any(word in (tmp_path / "mine.json").read_text() for word in ("colour", "amount"))


def test_the_example():
    example = runpy.run_path(str(FIXTURES.parent.parent / "examples" / "automl_on_a_budget.py"))
    bought = list(example["bought"])
    assert example["prices"]["cost"][bought].sum() <= 10 and "mean radius" in bought
    assert sum(name.startswith("worst") for name in bought) <= 1 and example["accuracy"] > 0.9
