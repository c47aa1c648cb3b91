"""The evaluator, against scikit-learn's own cross-validation."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import check_scoring, f1_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fsconstraints as fs
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.evaluation.spec import MODELS

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["a", "b", "c"])
AMOUNT = (X.a - X.b + RNG.normal(size=120)).to_numpy()
WORDS = np.where(AMOUNT > 0, "yes", "no")
THREE = np.array(["low", "mid", "high"])[np.digitize(AMOUNT, [-0.7, 0.7])]
WEIGHTS = RNG.random(120)
WIDE = X.join(pd.DataFrame(RNG.normal(size=(120, 15))).add_prefix("n"))
GOOD = np.repeat([0, 1], 6)
NOISE = np.arange(12) % 2


def best(X, y, *model, size=1, cv=5, **options):
    problem = fs.Problem(X, y, quality=fs.ModelScore(*model, cv=cv), **options)
    return problem.alternatives(1, size, method="greedy")


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (LinearRegression(), AMOUNT, None),
        (LinearRegression(fit_intercept=False), AMOUNT, "neg_mean_absolute_error"),
        (Ridge(30), AMOUNT, "neg_root_mean_squared_error"),
        (Ridge(), AMOUNT, "neg_median_absolute_error"),
        (DecisionTreeRegressor(random_state=1), AMOUNT, "neg_mean_squared_error"),
        (DecisionTreeClassifier(max_depth=3, random_state=1), WORDS, "roc_auc"),
        (LinearSVC(), WORDS, "roc_auc"),
        (LogisticRegression(class_weight={"low": 5}), THREE, None),
        (LogisticRegression(), THREE, "neg_log_loss"),
    ],
)
def test_scores_are_those_of_scikit_learn(model, y, scoring, weights):
    def by(rows):
        return {} if weights is None else {"sample_weight": weights[rows]}

    scorer = check_scoring(model, scoring)
    expected = [
        scorer(clone(model).fit(X.iloc[a], y[a], **by(a)), X.iloc[b], y[b], **by(b))
        for a, b in KFold(3).split(X)
    ]
    result = best(X, y, model, scoring, size=3, cv=KFold(3), sample_weight=weights)
    assert result[0].quality == pytest.approx(np.mean(expected), rel=1e-9)


def test_least_squares_copes_with_copies_constants_and_scales():
    A = np.column_stack([X.a, X.a, np.ones(120), X.b * 1e4 + 1e6])
    coefficients, intercept = least_squares(A, AMOUNT, None, 0.0)
    assert A @ coefficients + intercept == pytest.approx(
        LinearRegression().fit(A, AMOUNT).predict(A)
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["gaps", "colours"])
def test_named_models_take_gaps_and_text(model, kind):
    y = np.tile(GOOD, 4)
    good = (
        np.where(np.arange(48) % 24, y, np.nan) if kind == "gaps" else np.array(["red", "blue"])[y]
    )
    table = pd.DataFrame({"good": good, "noise": np.tile(NOISE, 4)})
    for target in (y, y + np.linspace(0, 0.1, 48)):
        result = best(table, target, model, cv=2)
        assert (list(result[0].features), result.failures) == (["good"], 0)


def test_a_named_model_takes_any_scoring():
    def score(scoring):
        return best(X, THREE, "linear", scoring, size=3)[0].quality

    assert score("roc_auc_ovr") == pytest.approx(score(None))
    assert score("f1_micro") == pytest.approx(score("accuracy"))


def test_the_estimator_sees_the_original_columns():
    seen = []
    spy = FunctionTransformer(lambda part: seen.append(part.dtypes.to_dict()) or part.astype(str))
    table = pd.DataFrame({"good": pd.Categorical(np.array(["red", "blue"])[GOOD]), 7: NOISE})
    model = make_pipeline(spy, OneHotEncoder(), LogisticRegression())
    assert list(best(table, GOOD, model)[0].features) == ["good"]
    assert all(types in ({"good": table.good.dtype}, {7: NOISE.dtype}) for types in seen)


def test_a_pipeline_may_list_its_columns():
    steps = [("text", OneHotEncoder(), ["good"]), ("number", StandardScaler(), ["noise"])]
    table = pd.DataFrame({"noise": NOISE, "good": np.array(["red", "blue"])[GOOD]})
    model = make_pipeline(ColumnTransformer(steps), LogisticRegression())
    result = fs.Problem(table, GOOD, quality=fs.ModelScore(model, cv=KFold(3, shuffle=True)))
    first, second = result.alternatives(2, 1)
    assert (list(first.features), first.quality) == (["good"], 1)
    assert second.quality <= 0.5


def test_nan_never_wins():
    def scorer(model, part, y):
        return np.nan if part.nunique().iloc[0] == 1 else -1.0

    table = pd.DataFrame({"constant": 4.2, "good": GOOD})
    result = best(table, GOOD, DecisionTreeClassifier(), scorer, rules="constant or good")
    assert (list(result[0].features), result.failures) == (["good"], 1)
    with pytest.raises(fs.Error, match="No set could be scored"):
        best(table, GOOD, DecisionTreeClassifier(), lambda *_: np.nan)


@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_a_rare_class_gets_fewer_folds(model):
    y = np.repeat([0, 1], [17, 3])
    result = best(pd.DataFrame({"other": np.arange(20) % 2, "copy": y}), y, model, "roc_auc")
    assert (list(result[0].features), result[0].quality) == (["copy"], 1)
    assert any("3 folds instead of 5" in notice for notice in result.notices)


def test_a_negative_score_is_still_the_best():
    u = np.arange(12)
    table, model = pd.DataFrame({"u": u, "noise": NOISE}), LinearRegression()
    result = best(table, 100 * u + 50 * NOISE, model, "neg_mean_squared_error", cv=KFold(3))
    assert list(result[0].features) == ["u"]
    assert result[0].quality == pytest.approx(-720.276, abs=1e-3)


@pytest.mark.parametrize("form", ["splitter", "generator", "number"])
def test_row_groups_do_not_leak(form):
    subject = np.repeat(np.arange(12), 4)
    y = subject % 2
    table = pd.DataFrame({"subject": subject, "flipped": y ^ (np.arange(48) % 4 == 0)})
    cv = {"splitter": LeaveOneGroupOut(), "number": 6}.get(form)
    quality = fs.ModelScore(
        DecisionTreeClassifier(), cv=cv or LeaveOneGroupOut().split(y, y, subject)
    )
    groups = None if form == "generator" else subject
    for _ in range(2):
        first, second = fs.Problem(table, y, quality=quality, groups=groups).alternatives(2, 1)
        assert (list(first.features), first.quality) == (["flipped"], 0.75)
        assert second.quality == 0 or (form == "number" and second.quality <= 0.5)


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(4)])
def test_folds_follow_time_and_avoid_held_out_rows(cv):
    when = np.random.default_rng(1).permutation(120)
    facts = fs.Problem(
        X, AMOUNT, quality=fs.ModelScore(cv=cv), time=when, holdout=0.25
    )._prepared.facts
    for train, test in facts.scorer.folds:
        assert when[train].max() < when[test].min() <= when[test].max() < 90


def test_given_folds_count_the_rows_of_the_users_table():
    y = np.where(np.arange(120) < 10, np.nan, AMOUNT)
    folds = [(np.arange(60), np.arange(60, 120))]
    expected = LinearRegression().fit(X[10:60], y[10:60]).score(X[60:], y[60:])
    assert best(X, y, LinearRegression(), size=3, cv=folds)[0].quality == pytest.approx(expected)


@pytest.mark.parametrize("model", ["lightgbm", "linear", "tree"])
def test_weights_decide_which_rows_matter(model):
    first = np.arange(120) < 90
    table = X.assign(w=np.where(first, 0.001, 1), y=np.where(first, X.a, X.b))
    assert list(best(table, "y", model, ignore="w")[0].features) == ["a"]
    assert list(best(table, "y", model, sample_weight="w")[0].features) == ["b"]


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (["knn"], {"sample_weight": WEIGHTS}, "no sample weights"),
        ([KNeighborsClassifier()], {"sample_weight": WEIGHTS}, "no sample weights"),
        ([], {"sample_weight": -WEIGHTS}, "numbers from 0"),
        ([], {"cv": KFold(3), "groups": np.arange(120) % 7}, "both sides"),
        ([], {"cv": KFold(3), "time": np.arange(120)}, "earlier"),
        ([], {"cv": iter(())}, "no fold"),
        ([], {"cv": [1, 2]}, "cv gives no folds"),
        ([], {"cv": 1}, "number of folds"),
        (["forrest"], {}, "Did you mean 'forest'"),
        ([Ridge], {}, "scikit-learn estimator"),
        ([Ridge()], {}, "numeric target"),
        ([None, "acuracy"], {}, "Did you mean 'accuracy'"),
        ([LogisticRegression(C=-1)], {}, "'C' parameter"),
    ],
)
def test_bad_options_are_refused(model, options, message):
    with pytest.raises(fs.Error, match=message):
        best(X, WORDS, *model, **options)


def test_a_white_box_refuses_weights():
    with pytest.raises(fs.Error, match="Only a model uses"):
        fs.Problem(X, WORDS, quality="gain", sample_weight=WEIGHTS)


def test_held_out_and_repeated_scores_use_the_users_estimator():
    model = LogisticRegression(C=0.01)
    problem = fs.Problem(X, WORDS, quality=fs.ModelScore(model, "neg_log_loss"), holdout=0.25)
    result, rows = problem.alternatives(1, 2), problem._prepared.facts.dataset
    part = X[list(result[0].features)]
    fitted = clone(model).fit(part.iloc[rows.train], WORDS[rows.train])
    expected = check_scoring(model, "neg_log_loss")(fitted, part.iloc[rows.test], WORDS[rows.test])
    assert (result.holdout.metric, result[0].holdout) == ("neg_log_loss", pytest.approx(expected))
    assert problem.held_out(result, time_limit=0.5).sets[0].value == pytest.approx(expected)
    assert "LogisticRegression" in problem.cross_validate(2, folds=2).method
    assert problem.stability(2, 2).frequencies == {"a": 1, "b": 1}


def test_rules_read_gain_as_the_quality_of_a_feature():
    problem = fs.Problem(X, AMOUNT, "forbid where(quality > 0.2)", quality=fs.ModelScore("linear"))
    assert problem.scores == fs.Problem(X, AMOUNT).scores
    assert list(problem.best(1).features) == ["c"]


def search(table=WIDE, model=None, scoring=None, n_jobs=2):
    quality = fs.ModelScore(model or DecisionTreeClassifier(max_features=1), scoring)
    problem = fs.Problem(table, WORDS, quality=quality, n_jobs=n_jobs)
    return problem.alternatives(2, 3, method="greedy", evaluations=24)


@pytest.mark.parametrize("model", [None, "knn"])
def test_neither_workers_nor_column_order_change_the_result(model):
    alone = search(model=model, n_jobs=1)
    with joblib.parallel_config("threading"):
        assert search(WIDE.iloc[:, ::-1], model) == alone


def test_batches_run_on_a_dask_cluster(tmp_path):
    from distributed import Client, LocalCluster

    def scorer(model, part, y):
        (tmp_path / str(os.getpid())).touch()
        return model.score(part, y)

    alone = search(scoring=scorer, n_jobs=1)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster) as c:
        workers = set(map(str, c.run(os.getpid).values()))
        with joblib.parallel_config("dask"):
            assert search(scoring=scorer, n_jobs=-1) == alone
    assert workers & {path.name for path in tmp_path.iterdir()}


def test_a_pipeline_gets_its_weights_under_metadata_routing():
    model = make_pipeline(StandardScaler(), Ridge())
    expected = best(X, AMOUNT, model, sample_weight=WEIGHTS)[0].quality
    with config_context(enable_metadata_routing=True):
        assert best(X, AMOUNT, model, sample_weight=WEIGHTS)[0].quality == expected
    assert best(X, AMOUNT, model)[0].quality != expected


def test_folds_that_test_on_their_training_rows_are_refused():
    with pytest.raises(fs.Error, match="also trains on"):
        best(X, AMOUNT, "tree", cv=[(range(80), range(79, 120))])


@pytest.mark.parametrize(
    ("y", "scoring", "advice"),
    [
        (WORDS, "f1", "f1_macro"),
        (THREE, "recall", "recall_macro"),
        (WORDS, f1_score, "make_scorer"),
    ],
)
def test_a_scoring_that_cannot_work_names_one_that_can(y, scoring, advice):
    with pytest.raises(fs.Error, match=advice):
        best(X, y, "tree", scoring)
    assert best(X, AMOUNT > 0, "linear", "f1", size=2)[0].features == {"a", "b"}


def test_an_unknown_weights_column_is_named_as_such():
    X = pd.DataFrame({"a": [0.0, 1.0] * 6, "y": [0, 1] * 6})
    with pytest.raises(fs.Error, match="no column 'nope' to use as the weights column"):
        fs.Problem(X, "y", quality="model", sample_weight="nope")
