import gc
import pickle
import warnings
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

import fsconstraints as fs
from fsconstraints import ConstrainedSelector as Selector

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), columns=[*"dcba"], index=range(500, 620))
AMOUNT = (4 * X.a + 2 * X.b + X.c).to_numpy()
Y = AMOUNT > 0
MIXED = pd.DataFrame(
    {
        "noise": X.d,
        "colour": pd.Categorical(np.where(Y, "red", "blue")),
        "count": pd.array([None, *Y[1:].astype(int)], "Int16"),
        "small": X.a.astype("float32").where(X.d < 1),
        "text": np.where(X.b > 0, "p", "q"),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((9 * X.c).round(), "D"),
    }
)


def kept(selector):
    return selector.get_feature_names_out().tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [
        Selector(),
        Selector(size=1, quality=fs.ModelScore("linear", cv=2), method="greedy", evaluations=3),
    ]
)
def test_the_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "dataframe_column_names_consistency",
        "get_feature_names_out_error",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "set_output_transform",
        "set_output_transform_pandas",
        "set_output_transform_polars",
        "global_output_transform_pandas",
    ],
)
def test_the_further_checks_of_names_and_output(check):
    getattr(estimator_checks, f"check_{check}")("ConstrainedSelector", Selector(quality="f"))


@pytest.mark.parametrize("search", ["sequential", "min"])
def test_the_sets_are_those_of_a_problem(search):
    options = {"n_sets": 3, "size": 2, "search": search}
    result = fs.Problem(X, AMOUNT, "not (a and b)", quality="f").alternatives(**options)
    for place, selection in enumerate(result):
        selector = Selector("not (a and b)", quality="f", alternative=place, **options)
        assert selector.fit(X, AMOUNT).alternatives_ == result
        assert list(selector.transform(X)) == kept(selector) == list(selection.features)


def test_a_grid_over_the_alternative_alone():
    scores = {"d": 4, "c": 3, "a": 2, "b": 1}
    model = make_pipeline(Selector(size=1, quality=scores), LinearRegression())
    grid = GridSearchCV(model, {"constrainedselector__alternative": range(4)}, cv=2)
    best = grid.fit(X, AMOUNT).best_estimator_[0]
    assert (kept(best), len(best.alternatives_)) == (["a"], 3)


def test_the_parameters_of_a_model_score_can_be_set():
    quality = fs.ModelScore(Ridge(), cv=2)
    original = Selector(size=1, quality=quality)
    changed = clone(original).set_params(quality__estimator__alpha=1e9, quality__cv=KFold(3))
    assert changed.get_params()["quality__estimator__alpha"] == 1e9
    assert changed.fit(X, AMOUNT).alternatives_[0].quality < 0.1
    assert original.fit(X, AMOUNT).alternatives_[0].quality > 0.5
    assert (quality.estimator.alpha, quality.cv) == (1, 2)
    with pytest.raises(ValueError, match="Invalid parameter 'folds'"):
        changed.set_params(quality__folds=3)


@pytest.mark.parametrize("quality", ["gain", fs.ModelScore("linear", cv=2)])
def test_a_pickle_is_small_and_works(quality):
    long, costs = pd.concat([X] * 20), pd.DataFrame({"cost": [1, 1, 1, 9]}, index=X.columns)
    rules = ["sum(cost) <= 2", fs.rules.forbid("d")]
    selector = clone(Selector(rules, attributes=costs, quality=quality, size=2))
    saved = pickle.dumps(selector.fit(long, np.tile(AMOUNT, 20)))
    assert len(saved) < 8000 < long.a.nbytes
    assert pickle.loads(saved).transform(X).equals(X[["c", "b"]])


@pytest.mark.parametrize("quality", ["mi", fs.ModelScore("linear", cv=2)])
def test_the_table_is_let_go(quality):
    array = np.array(X)
    alive, selector = weakref.ref(array), Selector(quality=quality).fit(array, AMOUNT)
    del array
    gc.collect()
    assert alive() is None
    assert selector.get_support()[3]


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_pandas_keeps_types_gaps_and_index(output):
    selector = Selector("forbid noise", size=5).set_output(transform=output)
    pd.testing.assert_frame_equal(selector.fit_transform(MIXED, Y), MIXED.drop(columns="noise"))


@pytest.mark.parametrize("output", ["default", "polars"])
def test_polars_keeps_types_and_gaps_without_pyarrow(output, monkeypatch):
    table = pl.from_pandas(MIXED).with_columns(pl.col("text").cast(pl.Enum(["q", "p"])))
    monkeypatch.setattr(pl.DataFrame, "to_pandas", None)  # It needs pyarrow.
    selector = Selector("forbid noise", size=5).set_output(transform=output)
    reduced = selector.fit_transform(table, pl.Series(Y))
    assert reduced.equals(table.drop("noise"))
    assert reduced.schema == table.drop("noise").schema
    assert selector.alternatives_ == clone(selector).fit(MIXED, Y).alternatives_


def test_polars_keeps_its_types_as_pandas_output():
    table = MIXED[["colour", "small"]]
    selector = Selector(size=2).set_output(transform="pandas")
    reduced = selector.fit_transform(pl.from_pandas(table), Y)
    pd.testing.assert_frame_equal(reduced, table.reset_index(drop=True))


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_polars_target_is_known_by_name(as_frame):
    table = pl.from_pandas(X.assign(y=AMOUNT))
    y = table.select("y") if as_frame else table["y"]
    assert kept(Selector(size=1, quality="f").fit(table, y)) == ["a"]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("quality", ["mi", fs.ModelScore(Ridge(), cv=2)])
def test_sparse_scores_as_dense_and_stays_sparse(kind, quality):
    dense = X.clip(lower=0).to_numpy("float32")
    expected = fs.Problem(dense, AMOUNT, quality=quality).best(2)
    assert fs.Problem(kind(dense), AMOUNT, quality=quality).best(2) == expected
    reduced = Selector(size=2, quality=quality).fit_transform(kind(dense), AMOUNT)
    assert reduced.dtype == "float32"
    assert np.array_equal(reduced.toarray(), dense[:, expected.features.support()])


def test_a_vast_sparse_matrix_is_refused_where_it_would_become_dense():
    with pytest.raises(fs.Error, match="filter quality"):
        Selector(quality="linear").fit(sparse.eye_array(600_000, 1000), np.arange(600_000) % 2)


def test_arrays_and_lists_go_by_position_past_ten_columns():
    wide = np.random.default_rng(1).normal(size=(120, 12))
    selector = Selector("require x10", size=2, quality="f").fit(wide, wide[:, 2])
    assert selector.get_support(indices=True).tolist() == [2, 10]
    rows = MIXED[["text", "small"]].to_numpy().tolist()
    reduced = Selector(size=1, quality="f").fit_transform(rows, Y)
    assert np.array_equal(reduced[:, 0].astype(float), MIXED.small, equal_nan=True)


@pytest.mark.parametrize(
    "make",
    [lambda t: t, lambda t: t.rename(columns=ord), pl.from_pandas],
    ids=["a", "97", "polars"],
)
@pytest.mark.parametrize("columns", ["abcd", "dcb", "dcbz"])
def test_other_columns_are_refused_at_transform(make, columns):
    selector = Selector(size=1, quality="f").fit(make(X), Y)
    with pytest.raises(ValueError, match=r"feature names|features|columns differ"):
        selector.transform(make(X.assign(z=1)[[*columns]]))
    with pytest.warns(UserWarning, match="feature names|no column labels"):
        assert np.array_equal(selector.transform(X.to_numpy()), X[["a"]])


def test_a_failed_fit_leaves_nothing_to_transform_with():
    selector = Selector("require a", quality="f").fit(X, Y)
    with pytest.raises(fs.Error):
        selector.fit(X.add_prefix("new_"), Y)
    with pytest.raises(NotFittedError):
        selector.transform(X.add_prefix("new_"))


def test_rules_use_the_names_of_a_column_transformer():
    steps = [("hot", OneHotEncoder(sparse_output=False), ["colour", "text"])]
    selector = Selector("for g in by(/^hot__(.+)_/): together(g)", size=(1, 3), quality="mi")
    model = make_pipeline(ColumnTransformer(steps), selector, LogisticRegression())
    with pytest.raises(fs.Error, match="set_output"):
        model.fit(MIXED, Y)
    model.set_output(transform="pandas").fit(MIXED, Y)
    assert kept(model[:-1]) == ["hot__colour_blue", "hot__colour_red"]


def test_groups_and_weights_are_routed_and_used():
    subject = np.repeat(np.arange(24), 5)
    y = subject // 2 % 2
    leaky = pd.DataFrame({"subject": subject, "flipped": y ^ (np.arange(120) % 5 == 0)})
    first = np.arange(120) % 4 > 0

    def chosen(quality, table, y, cv, **params):
        selector = Selector(size=1, quality=quality)
        model = make_pipeline(selector, Ridge().set_fit_request(sample_weight=False))
        if params:
            with pytest.raises(UnsetMetadataPassedError):
                model.fit(table, y, **params)
        selector.set_fit_request(groups=True, sample_weight=True)
        options = {"cv": cv, "params": params, "scoring": lambda *_: 0, "return_estimator": True}
        runs = cross_validate(model, table, y, **options)
        return {name for fitted in runs["estimator"] for name in kept(fitted[0])}

    tree, mixture = fs.ModelScore(DecisionTreeClassifier()), np.where(first, X.a, X.b)
    with config_context(enable_metadata_routing=True):
        assert chosen(tree, leaky, y, 2) == {"subject"}
        assert chosen(tree, leaky, y, GroupKFold(2), groups=subject) == {"flipped"}
        linear, weights = fs.ModelScore("linear"), np.where(first, 0.001, 1)
        assert chosen(linear, X, mixture, 2) == {"a"}
        assert chosen(linear, X, mixture, 2, sample_weight=weights) == {"b"}


def test_gain_uses_groups():
    grouped = Selector().fit(X, AMOUNT, groups=np.arange(120) // 10).alternatives_
    assert grouped == fs.Problem(X, AMOUNT, groups=np.arange(120) // 10).alternatives(1)
    assert grouped != Selector().fit(X, AMOUNT).alternatives_


@pytest.mark.parametrize(
    ("options", "metadata", "message"),
    [
        ({"quality": "gain"}, {"sample_weight": np.ones(120)}, "Only a model uses"),
        ({"quality": "mi"}, {"groups": np.arange(120)}, "no groups"),
        ({}, {"group": np.arange(120)}, "not group"),
        ({"alternative": -1}, {}, "from 0"),
        ({"alternative": 2, "n_sets": 2}, {}, "at least 3"),
        ({"alternative": 4, "size": 1}, {}, "no alternative 4.*Found 4 of the 5"),
        ({"search": "sum"}, {}, "Give n_sets"),
        ({"n_sets": "3"}, {}, "whole number"),
        ({"random_state": "x"}, {}, "seed"),
        ({"quality": "gain", "evaluations": 5}, {}, "black-box"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, metadata, message):
    with pytest.raises(fs.Error, match=message):
        Selector(**options).fit(X, Y, **metadata)


def test_only_notices_about_the_input_or_a_shortfall_warn():
    with warnings.catch_warnings(action="error"):
        assert Selector(quality="f", random_state=None).fit(X, Y).notices_
    with pytest.warns(UserWarning, match="1 row has no target"):
        Selector(quality="f").fit(X, np.r_[np.nan, AMOUNT[1:]])
    with pytest.warns(UserWarning, match="Found 4 of the 5"):
        Selector(quality="f", size=1, n_sets=5).fit(X, Y)
