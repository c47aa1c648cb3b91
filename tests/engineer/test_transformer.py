"""`FeatureEngineer`, and the formulas that it leaves."""

import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from engineer_support import formulas_of, noisy, table
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import fsconstraints as fs
from fsconstraints.engineer import evolution, validation
from fsconstraints.engineer.formulas import load_formulas

STORED = Path(__file__).parents[1] / "fixtures" / "engineer_formulas_1.json"
X = table(200, noise=2)
Y = noisy(X.a / X.b)
COSTS = {"cost": dict.fromkeys(X, 1)}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    monkeypatch.setattr(validation, "_FOLDS", 2)


@pytest.fixture(scope="module")
def messy():
    frame = X.set_axis(range(500, 100, -2)).assign(kind=list("uv") * 100, same=1)
    frame.loc[frame.index[::40], "b"] = np.nan
    return frame, fs.FeatureEngineer(time_limit=None).fit(frame, Y)


def texts(engineer):
    return [feature.formula for feature in engineer.formulas_]


def fitted(y=Y, X=X, **options):
    return fs.FeatureEngineer(**{"time_limit": None} | options).fit(X, y)


@estimator_checks.parametrize_with_checks([fs.FeatureEngineer(n_features=1, time_limit=None)])
def test_the_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_the_contract_for_names(check):
    check("FeatureEngineer", fs.FeatureEngineer(n_features=1, time_limit=None))


def test_the_table_passes_through_and_the_ratio_is_appended(messy):
    frame, engineer = messy
    wider = engineer.transform(frame)
    pd.testing.assert_frame_equal(wider[frame.columns], frame)
    assert texts(engineer)[0] == "a / b" and list(wider) == list(engineer.get_feature_names_out())
    expected = frame.a / frame.b.fillna(engineer.formulas_.fills["b"])
    assert wider["a / b"].tolist() == expected.tolist()
    assert engineer.validation_.engineered > engineer.validation_.plain
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(engineer)).transform(frame), wider)


def test_outputs_are_finite_whatever_comes(messy):
    frame, engineer = messy
    odd = [0, -0.0, np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324]
    rows = frame.iloc[:64].assign(a=np.repeat(odd, 8), b=np.tile(odd, 8), kind="unseen")
    assert np.isfinite(engineer.formulas_.compute(rows).to_numpy(np.float32)).all()


def test_each_kind_of_table_comes_back_as_it_came():
    engineer = fitted(X=X.to_numpy(), estimator="linear", n_features=1)
    expected = np.c_[X, X.a / X.b]
    assert engineer.get_feature_names_out()[-1] == "x0 / x1"
    assert engineer.transform(X.to_numpy(np.float32)).dtype == np.float32
    assert engineer.transform(sparse.csr_array(X.to_numpy())).toarray() == pytest.approx(expected)
    frame = pl.DataFrame(X.to_dict("list"))
    wider = fitted(X=frame, estimator="linear", n_features=1).transform(frame)
    assert wider.columns[-1] == "a / b" and wider.to_numpy() == pytest.approx(expected)


def test_a_pipeline_learns_the_ratio_on_new_rows():
    steps = fs.FeatureEngineer(estimator=LinearRegression(), time_limit=None), LinearRegression()
    model, new = make_pipeline(*steps).set_output(transform="pandas"), table(200, 2, seed=9)
    assert model.fit(X, Y).score(new, new.a / new.b) > 0.999
    assert "a / b" in model[-1].feature_names_in_


def test_classes_and_a_users_pipeline_with_text():
    frame = table(300, noise=1, low=-1, high=1).assign(kind=list("uvw") * 100)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    y = np.where(frame.a * frame.b > 0, "yes", "no")
    engineer = fitted(y, frame, estimator=make_pipeline(encoder, LogisticRegression()))
    assert set(engineer.formulas_[0].sources) == {"a", "b"}
    assert engineer.validation_.engineered > 0.9 > 0.7 > engineer.validation_.plain
    with pytest.raises(fs.Error, match="LogisticRegression fails on this table"):
        fitted(y, frame, estimator=LogisticRegression())


def test_nothing_is_kept_for_a_model_that_gains_nothing():
    engineer = fitted(estimator=DummyRegressor())
    assert not engineer.formulas_ and "raises the validation" in engineer.notices_[-1]
    pd.testing.assert_frame_equal(engineer.transform(X), X)


def test_nothing_is_kept_on_noise():
    targets = np.random.default_rng(5).normal(size=(4, len(X)))
    assert not any(fitted(y if at % 2 else y > 0).formulas_ for at, y in enumerate(targets))


def test_the_seed_fixes_the_formulas_whatever_the_column_order():
    y = noisy(np.log(X.a) * X.b + X.c / X.d, 0.2)
    first, second = (fitted(y, frame, estimator="linear") for frame in (X, X.iloc[:, ::-1]))
    assert first.formulas_ == second.formulas_ and len(first.formulas_) > 1


@pytest.mark.parametrize("rule", ["forbid b", "sum(cost) <= 1"])
def test_the_rules_hold_on_the_sources(rule):
    engineer = fitted(rules=rule, attributes=COSTS, estimator="linear")
    used = {name for feature in engineer.formulas_ for name in feature.sources}
    assert not {"a", "b"} <= used == engineer.sources_
    assert not fs.Problem(X, Y, rule, COSTS, "correlation").check(used)


def test_a_shared_source_is_paid_once_and_companions_count():
    y = noisy(9 * X.a / X.b + (X.a - 3) * (X.c - 3) + 0.3 * (X.d - 3) ** 2)
    rules = "sum(cost) <= 4\nb -> n0"
    engineer = fitted(y, rules=rules, attributes=COSTS, estimator="linear")
    assert engineer.sources_ == {"a", "b", "c", "n0"} and len(engineer.formulas_) > 1
    problem = fs.Problem(X, y, rules, COSTS, "correlation", derived=engineer)
    assert problem.check([*engineer.formulas_.sources, "n0"]) == []


def test_rules_that_clash_are_named():
    with pytest.raises(fs.Infeasible) as raised:
        fitted(rules="require a\nany(features)\nforbid a")
    assert [rule.line for rule in raised.value.conflict] == [1, 3]


def test_when_time_runs_out_nothing_unvalidated_is_kept():
    with pytest.warns(UserWarning, match="time limit"):
        assert not fitted(time_limit=1e-9).formulas_


def test_a_repeated_group_is_not_mistaken_for_signal():
    groups = np.arange(200) // 10
    frame, y = table(20).iloc[groups], np.random.default_rng(3).normal(size=20)[groups]
    frame = frame + np.random.default_rng(0).normal(0, 1e-3, frame.shape)  # Alike, not copies.
    engineer = fs.FeatureEngineer(estimator="linear", n_features=2, time_limit=None)
    assert engineer.fit(frame, y).formulas_ and not engineer.fit(frame, y, groups).formulas_


@pytest.mark.parametrize(
    ("frame", "why"),
    [(X[:12], "at least 30 rows"), (X.round().astype(str), "no column of numbers")],
)
def test_tables_with_nothing_to_find(frame, why):
    assert why in fitted(Y[: len(frame)], frame).notices_[-1]


@pytest.mark.parametrize(
    "options", [{"n_features": 0}, {"time_limit": -1}, {"scoring": "r2"}, {"estimator": "svm"}]
)
def test_bad_options(options):
    with pytest.raises(fs.Error):
        fitted(**options)


def test_formulas_need_their_sources_as_numbers():
    formulas = formulas_of(ratio="a / b")
    with pytest.raises(fs.Error, match="need a column 'b'"):
        formulas.compute(X[["a"]])
    with pytest.raises(fs.Error, match="numbers in column 'b'"):
        formulas.compute(X.assign(b="x"))


def test_saved_formulas_come_back_equal(messy, tmp_path):
    messy[1].formulas_.save(tmp_path / "f.json")
    assert load_formulas(tmp_path / "f.json") == messy[1].formulas_
    with pytest.raises(fs.Error, match=r"must end in \.json"):
        messy[1].formulas_.save(tmp_path / "table.csv")


def test_format_1_opens_and_needs_no_heavy_library():
    code = (
        "import sys, pandas as pd; from fsconstraints.engineer.formulas import load_formulas\n"
        "X = pd.DataFrame({'weight': [80, None, 0, 1], 'height (m)': [2, 1, 0, 0]})\n"
        f"print(load_formulas({str(STORED)!r}).compute(X).to_numpy().tolist())\n"
        "assert not {'torch', 'sympy', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [[20, 1], [60, 0], [25, 0.5], [60, 0]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "Upgrade"),
        ("weight /", "open(x) /", "cannot use 'open'"),
        ('"low": 10.0', '"low": NaN', "finite number"),
        ('"low": 10.0', '"low": 99', "low below high"),
        ('"fills"', '"other"', "damaged"),
        ('"bmi"', '"weight"', "name of a source"),
        ("}\n}", "", "cut short"),
    ],
)
def test_damaged_files_are_refused(old, new, message, tmp_path):
    (tmp_path / "f.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(fs.Error, match=message):
        load_formulas(tmp_path / "f.json")


def test_the_example():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/engineered_ratios.py"))
    assert {"debt / income", "balance / card_limit"} <= set(texts(example["engineer"]))
    assert "age" not in example["engineer"].sources_
    assert example["scores"]["engineered"] > example["scores"]["plain"] + 0.1
    assert [selection.budgets[0].used for selection in example["result"]] == [3, 7]


def test_a_telling_gap_becomes_a_feature(tmp_path):
    frame = X.assign(c=X.c.mask(X.n0 * 100 % 1 < 0.3))
    engineer = fitted(noisy(X.a + 3 * frame.c.isna()), frame, estimator="linear", n_features=1)
    engineer.formulas_.save(tmp_path / "f.json")
    made = load_formulas(tmp_path / "f.json").compute(frame)
    assert made["missing(c)"].tolist() == frame.c.isna().tolist()


def test_a_formulas_file_over_its_limit_is_told_the_limit(tmp_path):
    (file := tmp_path / "f.json").write_bytes(b" " * (2**22 + 1))
    with pytest.raises(fs.Error, match="over 4 MiB"):
        fs.load_formulas(file)
