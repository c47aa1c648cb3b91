"""A set's model is the one that was scored, reads any new table alike, and survives its file."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitted_support import SET, mixed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import fsconstraints as fs
from fsconstraints.engineer.formulas import Feature, Formulas
from fsconstraints.engineer.notation import parse
from fsconstraints.evaluation.concordance import concordance

X, TARGETS = mixed()
FIXTURES = Path(__file__).parent.parent / "fixtures"
QUALITIES = {
    "auto": "auto",
    "linear": "linear",
    "spline": fs.Linear("spline"),
    "woe": fs.Linear("woe"),
    "ridge": fs.ModelScore("linear"),
    "tree": fs.ModelScore("tree"),
}


def scores(model, table):
    return model.predict_proba(table) if model.task == "classification" else model.predict(table)


def measured(model, y, rows, weights):
    predicted = scores(model, X.iloc[rows])
    if isinstance(y, fs.Survival):
        return concordance(np.asarray(y.time)[rows], y.event[rows], predicted, weights)
    if model.task == "regression":
        return r2_score(y.iloc[rows], predicted, sample_weight=weights)
    each = zip(model.classes_, predicted.T, strict=True)
    return np.mean([roc_auc_score(y.iloc[rows] == k, p, sample_weight=weights) for k, p in each])


@pytest.mark.parametrize(
    ("quality", "target"),
    [(q, t) for q in QUALITIES for t in TARGETS if q != "woe" or t not in ("three", "several")],
)
def test_it_is_the_scored_model_and_its_file_predicts_the_same(quality, target, tmp_path):
    y, weights = TARGETS[target], np.random.default_rng(1).uniform(0.5, 2, len(X))
    problem = fs.Problem(X, y, quality=QUALITIES[quality], holdout=0.3, sample_weight=weights)
    model, rows, dataset = problem.model(SET), problem.holdout_rows, problem._prepared.dataset
    numbers = problem.catalog.set(SET).numbers
    reported = problem._prepared.facts.judge.evaluate(numbers, dataset.train, dataset.test).score
    assert measured(model, y, rows, weights[rows]) == pytest.approx(reported, abs=1e-12)
    model.save(tmp_path / "m")
    loaded, new = fs.load_model(tmp_path / "m"), mixed(seed=1)[0][SET[::-1]]
    new.loc[0, "town"], new.loc[1, "joined"] = "never seen", pd.NaT
    np.testing.assert_array_equal(scores(loaded, new), scores(model, new))
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    assert np.isfinite(scores(model, new)).all()
    if model.is_linear:
        pd.testing.assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
        pd.testing.assert_frame_equal(loaded.contrasts(), model.contrasts())


def test_a_forest_is_saved_and_any_model_can_be_pickled(tmp_path):
    model = fs.Problem(X, TARGETS["three"], quality=fs.ModelScore("forest")).model(SET)
    model.save(tmp_path / "m")
    for copy in (fs.load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert model.classes_.tolist() == [10, 20, 30]
    np.testing.assert_array_equal(model.predict(X), model.classes_[scores(model, X).argmax(axis=1)])


@pytest.mark.parametrize("quality", QUALITIES)
def test_a_new_level_counts_as_one_that_only_held_out_rows_have(quality):
    table = X.assign(town=X["town"].mask(X.index == 299, "late"))
    problem = fs.Problem(table, TARGETS["two"], quality=QUALITIES[quality], holdout=X.index >= 250)
    model = problem.model(SET)
    late, new, gap = (model.predict_proba(X.assign(town=town)) for town in ("late", "new", None))
    np.testing.assert_array_equal(late, new)
    assert quality in ("auto", "tree", "woe") or (gap != new).any()


def test_a_row_scores_the_same_alone_and_in_other_types():
    model = fs.Problem(X, TARGETS["two"], quality="linear").model(SET)
    whole = model.predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X[5:6]), whole[5:6])
    retyped = X.astype({"town": "category", "income": object, "joined": str})
    retyped["owner"] = X["owner"].map({True: "yes", False: "no"})
    np.testing.assert_array_equal(model.predict_proba(retyped.assign(noise=[[]] * 300)), whole)


def test_bad_tables_are_named():
    model = fs.Problem(X, TARGETS["number"], quality="linear").model(SET)
    with pytest.raises(fs.Error, match=r"lacks: income.*Income"):
        model.predict(X.rename(columns={"income": "Income"}))
    with pytest.raises(fs.Error, match="'income' holds numbers"):
        model.predict(X.assign(income="high"))
    with pytest.raises(fs.Error, match="no rows"):
        model.predict(X[:0])
    with pytest.raises(fs.Error, match="Only classes"):
        model.predict_proba(X)
    with pytest.raises(fs.Error, match="needs the table"):
        fs.Problem.from_scores({"a": 1, "b": 2}).model(["a"])


def test_a_whole_result_is_no_set():
    problem = fs.Problem(X, TARGETS["number"], quality="linear")
    with pytest.raises(fs.Error, match=r"result\[0\]"):
        problem.model(problem.alternatives(2, 2))


def test_an_array_must_keep_its_width():
    array = np.random.default_rng(0).normal(size=(60, 4))
    model = fs.Problem(array, array[:, 1] * 2 + 1, quality="linear").model(["x1"])
    np.testing.assert_allclose(model.predict(array), array[:, 1] * 2 + 1)
    with pytest.raises(fs.Error, match="array of 4 columns"):
        model.predict(array[:, 1:])


def test_a_derived_feature_is_computed_from_its_sources(tmp_path):
    texts = {"ratio": "income / noise", "unused": "owner * noise"}
    features = tuple(Feature(name, parse(text), -500, 500, 0) for name, text in texts.items())
    formulas = Formulas(features, {"income": 50.0, "noise": 0.0, "owner": 0.0})
    y = 3 * formulas.compute(X)["ratio"] + 7
    model = fs.Problem(X, y.to_numpy(), quality="linear", derived=formulas).model(["ratio", "town"])
    assert (model.features, model.columns) == (("town", "ratio"), ("income", "town", "noise"))
    model.save(tmp_path / "m")
    predicted = fs.load_model(tmp_path / "m").predict(X[["noise", "town", "income"]])
    np.testing.assert_allclose(predicted, y)
    np.testing.assert_array_equal(predicted, model.predict(X.assign(ratio=0)))


BY_NAME = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["noise", "owner"]))


@pytest.mark.parametrize(
    ("estimator", "features"),
    [
        (LinearSVC(), ["noise", "owner"]),
        (make_pipeline(BY_NAME, LogisticRegression()), ["town", "owner"]),
        (HistGradientBoostingClassifier(max_iter=5), ["town", "income"]),
    ],
    ids=["no probabilities", "columns by name", "category codes"],
)
def test_your_own_estimator_predicts_but_is_not_saved(estimator, features, tmp_path):
    y, table = TARGETS["two"], X.astype({"town": "category"})
    problem = fs.Problem(table, y, quality=fs.ModelScore(estimator), holdout=0.3)
    model, rows = problem.model(features), problem.holdout_rows
    score = accuracy_score(y[rows], model.predict(X.loc[rows, features]))
    assert score == pytest.approx(problem.held_out([features], time_limit=None).sets[0].value)
    assert type(model.estimator) is type(estimator)
    with pytest.raises(fs.Error, match="cannot be saved"):
        model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_your_own_regressor_takes_several_targets():
    y = TARGETS["several"]
    model = fs.Problem(X, y, quality=fs.ModelScore(Ridge())).model(["noise", "owner"])
    expected = Ridge().fit(X[["noise", "owner"]], y).predict(X[["noise", "owner"]])
    np.testing.assert_allclose(model.predict(X), expected)


def test_no_file_holds_the_training_rows(tmp_path):
    sizes = []
    for n in (300, 3000):
        table, targets = mixed(n)
        fs.Problem(table, targets["survival"], quality="linear").model(SET).save(tmp_path / "m")
        sizes.append(zipfile.ZipFile(tmp_path / "m").getinfo("arrays.bin").file_size)
    assert sizes[0] == sizes[1]
    neighbours = fs.Problem(X, TARGETS["two"], quality=fs.ModelScore("knn")).model(SET)
    assert neighbours.predict_proba(X).shape == (300, 2)
    with pytest.raises(fs.Error, match="is its training rows"):
        neighbours.save(tmp_path / "k")


def test_other_files_are_neither_opened_nor_replaced(tmp_path):
    model, table = fs.Problem(X, TARGETS["two"], quality="linear").model(SET), tmp_path / "t.csv"
    table.write_text("a,b\n1,2\n")
    with pytest.raises(fs.Error, match="exists and is not"):
        model.save(table)
    with pytest.raises(fs.Error, match="is not a set's saved model"):
        fs.load_model(table)
    with pytest.raises(fs.Error, match="fsconstraints-automl"):
        fs.load_model(FIXTURES / "automl_v1_regressor.model")
    model.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as whole, zipfile.ZipFile(tmp_path / "cut", "w") as cut:
        cut.writestr("manifest.json", whole.read("manifest.json"))
        cut.writestr("arrays.bin", whole.read("arrays.bin")[:40])
    with pytest.raises(fs.Error, match="damaged"):
        fs.load_model(tmp_path / "cut")


@pytest.mark.parametrize("name", ["scorecard", "spline", "log", "boosted", "tree", "ridge"])
def test_files_of_version_1_give_their_answers(name):
    stored = json.loads((FIXTURES / "set_models_1" / "answers.json").read_text())
    model = fs.load_model(FIXTURES / "set_models_1" / f"{name}.model")
    np.testing.assert_allclose(scores(model, pd.DataFrame(stored["rows"])), stored[name], rtol=1e-9)
