"""Faults that users of other selectors have reported, through the command line and the selector."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.quality import QUALITIES
from tests.problem.test_edge_cases import NOISE, SOLVERS, THREE, WEAK, Y, chance_information

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FLAGS = {"n_sets": "sets", "n_jobs": "jobs", "time_limit": "time-limit"}
SUBJECT = np.repeat(np.arange(12), 4)
LEAKY = pd.DataFrame({"subject": SUBJECT, "flipped": SUBJECT % 2 ^ (np.arange(48) % 4 == 0)})


@pytest.fixture
def by_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def ask(X, y=Y, rules=None, attributes=None, groups=None, **options):
        extra = {"y": y} if groups is None else {"y": y, "g": groups}
        pd.DataFrame(X).assign(**extra).to_csv("t.csv", index=False)
        options = {"n_sets": 1, "size": 1, "groups": None if groups is None else "g"} | options
        if rules is not None:
            Path(options.setdefault("rules", "r.fsc")).write_text(rules)
        if attributes is not None:
            attributes.to_csv(options.setdefault("attributes", "a.csv"), index=False)
        line = ["select", "t.csv", "--target", "y", "--format", "json"]
        for name, value in options.items():
            text = "..".join(map(str, value)) if isinstance(value, tuple) else str(value)
            line += [] if value is None else [f"--{FLAGS.get(name, name)}", text]
        code = run(line)
        out, err = capsys.readouterr()
        if code:
            raise {1: fs.Error, 2: fs.Error, 3: fs.OutOfTime}[code](out + err)
        return json.loads(out)

    return ask


def by_selector(X, y=Y, rules=None, groups=None, model=None, scoring=None, **options):
    options = {"size": 1} | options | ({"quality": fs.ModelScore(model, scoring)} if model else {})
    selector, X = fs.ConstrainedSelector(rules, **options), pd.DataFrame(X)
    reduced = selector.fit_transform(X, y, groups=groups)
    result = selector.alternatives_.to_dict()
    assert list(map(str, reduced)) == first(result)
    assert len(reduced) == len(X)
    return result


@pytest.fixture(params=["command", "selector"])
def ask(request):
    return by_selector if request.param == "selector" else request.getfixturevalue("by_command")


def first(result):
    return result["sets"][0]["features"]


def costs(**by_name):
    return pd.DataFrame({"name": list(by_name), "cost": list(by_name.values())})


@pytest.mark.parametrize("quality", QUALITIES)
def test_a_constant_scores_zero(ask, quality):
    X = {"a": 4.2, "b": 0.1, "weak": WEAK}
    assert first(ask(X, quality=quality)) == ["weak"]
    assert ask(X, rules="a and b", size=2, quality=quality)["scores"] == {"a": 0, "b": 0}


@pytest.mark.parametrize("kind", [int, float, "category"])
def test_bins_keep_a_dependency(ask, kind):
    x = pd.Series([0] * 9 + [5] * 3)
    score = ask({"x": x.astype(kind)}, x > 0, quality="mi")["scores"]["x"]
    assert score + chance_information([9, 3], [9, 3]) == pytest.approx(0.562335, abs=2e-6)


def test_an_identifier_is_left_out_and_distinct_floats_are_not(ask):
    result = ask({"weak": WEAK, "code": [*"abcdefghijkl"], "x": 10 * Y + np.arange(12) / 100})
    assert first(result) == ["x"]
    assert "Left out as an identifier: code." in result["notices"]


def test_nan_never_wins():
    def scorer(model, part, y):
        return np.nan if part.nunique().iloc[0] == 1 else -1.0

    X, tree = {"constant": 4.2, "good": Y}, DecisionTreeClassifier()
    with pytest.warns(UserWarning, match="1 of 2 evaluations failed"):
        assert first(by_selector(X, Y, "constant or good", model=tree, scoring=scorer)) == ["good"]


def test_a_scorer_that_always_fails_is_an_error(ask):
    with pytest.raises(fs.Error, match="No set could be scored"):
        ask(THREE, Y - 3.5 - np.arange(12), quality="model", model="linear", scoring="roc_auc")


def test_a_rare_class_gets_fewer_folds(ask):
    y = np.repeat([0, 1], [17, 3])
    X = {"other": np.arange(20) % 2, "copy": y}
    result = ask(X, y, quality="model", model="linear", scoring="roc_auc")
    assert (first(result), result["sets"][0]["quality"]) == (["copy"], 1)
    assert any("3 folds instead of 5" in notice for notice in result["notices"])


@pytest.mark.parametrize("options", [{}, {"quality": "model", "model": "tree"}])
@pytest.mark.parametrize(
    "good", [np.where(np.isin(range(12), [0, 11]), np.nan, Y), np.where(Y, "red", "blue")]
)
def test_missing_and_text_values_are_used(ask, good, options):
    result = ask({"good": good, "noise": NOISE}, **options)
    assert first(result) == ["good"]
    assert not any("will not be used" in notice for notice in result["notices"])


def test_the_estimator_sees_the_original_types():
    seen, X = set(), pd.DataFrame({"good": pd.Categorical(np.where(Y, "red", "blue")), "n": NOISE})
    spy = FunctionTransformer(lambda part: seen.update(part.dtypes) or part)
    model = make_pipeline(spy, OneHotEncoder(), LogisticRegression())
    assert first(by_selector(X, model=model)) == ["good"]
    assert seen == set(X.dtypes)


def test_rows_are_matched_by_position():
    shifted = by_selector(THREE.set_axis(range(100, 112)), pd.Series(Y), size=3)
    assert shifted["scores"] == by_selector(THREE, size=3)["scores"]


def test_the_target_is_typed_by_its_meaning(ask):
    expected = ask(THREE, size=3)["scores"]
    for y in np.where(Y, "ill", "well"), Y == 1, 3 + 4 * Y, pd.Categorical(Y, [0, 1, 2]):
        result = ask(THREE, y, size=3)
        assert (result["task"], result["scores"]) == ("classification", pytest.approx(expected))
    assert ask(THREE, 100_000 + 7_350 * np.arange(12))["task"] == "regression"
    assert ask(THREE, task="regression")["task"] == "regression"


def test_repeated_names_are_refused(ask):
    with pytest.raises(fs.Error, match=r"1 and 2 .*'dose'"):
        ask(pd.DataFrame(np.c_[WEAK, NOISE], columns=["dose", "dose"]))


def test_integer_names_are_labels(ask):
    assert first(ask({2: Y, 0: NOISE, 1: WEAK}, rules="forbid `2`")) == ["1"]


def test_a_correlation_limit_ignores_order_and_sign(ask):
    a, c = np.array([1, -1, 1, -1]), np.array([1, 1, -1, -1])
    X = pd.DataFrame({"a": a, "c": c, "b": a + c, "d": -a})
    # The command line takes no given scores. Preferences rank the features as they would.
    rules = "correlation(features) <= 0.6\nprefer 30: a\nprefer 30: c\nprefer 40: b\nprefer 10: d"
    for order in itertools.permutations(X):
        result = ask(X[list(order)], [0, 1, 0, 1], rules, size=(1, 4), quality="correlation")
        assert set(first(result)) == {"a", "c"}


def test_ties_do_not_move(ask):
    orders = zip(["pqr", "rpq", "qrp"], [1, 2, -1], strict=True)
    found = [first(ask(dict.fromkeys(order, WEAK), n_jobs=jobs)) for order, jobs in orders]
    assert found == [first(by_selector(dict.fromkeys("pqr", WEAK)))] * 3


def test_more_is_asked_than_exists(ask):
    assert first(ask(THREE, size=(1, 5))) == ["good", "weak"]
    with pytest.raises(fs.Error, match="size 5, with only 3 to choose from"):
        ask(THREE, size=5)
    result = ask(THREE, size=2, n_sets=4, tau=0)
    assert {tuple(s["features"]) for s in result["sets"]} == set(itertools.combinations(THREE, 2))
    assert "Found 3 of the 4 sets" in result["notices"][-1]


def test_a_negative_score_is_still_the_best(by_command):
    u = np.arange(12)
    X, y, scoring = {"u": u, "noise": NOISE}, 100 * u + 50 * NOISE, "neg_mean_squared_error"
    result = by_selector(X, y, quality=fs.ModelScore(LinearRegression(), scoring, KFold(3)))
    assert first(result) == ["u"]
    assert result["sets"][0]["quality"] == pytest.approx(-720.276, abs=1e-3)
    result = by_command(X, y, quality="model", model="linear", scoring=scoring)
    assert first(result) == ["u"]
    assert result["sets"][0]["quality"] < 0


@pytest.mark.parametrize(
    "options",
    [
        *({"solver": solver} for solver in SOLVERS),
        *({"search": search} for search in ["sum", "min", "replace", "balance"]),
        *({"model": "linear", "method": method} for method in ["greedy", "marlfs", "paper"]),
    ],
    ids=lambda options: [*options.values()][-1],
)
def test_no_code_path_skips_a_rule(ask, options):
    if options.get("method", "greedy") != "greedy":
        pytest.importorskip("torch")
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 300))).add_prefix("n")
    X, rules = noise.assign(good=Y, noise=NOISE), "count(features) <= 2\nrequire noise"
    limit = {"quality": "model", "evaluations": 5} if "model" in options else {"time_limit": 0.01}
    try:
        result = ask(X, Y, rules, size=None, n_sets=2, **options, **limit)
    except fs.OutOfTime:
        result = ask(X, Y, rules, size=None, n_sets=2, **options)
    assert all("noise" in s["features"] and s["size"] <= 2 for s in result["sets"])


def test_row_groups_do_not_leak(ask):
    options = {"quality": "model", "model": "tree", "scoring": "accuracy", "groups": SUBJECT}
    result = ask(LEAKY, SUBJECT % 2, **options)
    assert (first(result), result["sets"][0]["quality"]) == (["flipped"], 0.75)


@pytest.mark.parametrize("as_generator", [False, True])
def test_one_subject_is_left_out_at_a_time(as_generator):
    cv = LeaveOneGroupOut().split(LEAKY, groups=SUBJECT) if as_generator else LeaveOneGroupOut()
    quality = fs.ModelScore(DecisionTreeClassifier(), cv=cv)
    for groups in [None if as_generator else SUBJECT] * 2:
        result = by_selector(LEAKY, SUBJECT % 2, groups=groups, quality=quality, n_sets=2)
        assert (first(result), [s["quality"] for s in result["sets"]]) == (["flipped"], [0.75, 0])


def test_noise_scores_near_chance_on_other_rows(by_command):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 1000))).add_prefix("n")
    y, selector = np.arange(40) % 2, fs.ConstrainedSelector(size=10, quality="f")
    scores = cross_val_score(make_pipeline(selector, LogisticRegression()), X, y)
    assert scores.mean() == pytest.approx(0.5, abs=0.2)
    assert "Search score" in str(selector.fit(X, y).alternatives_)
    runs = [by_command(X, y, size=10, holdout=0.3, seed=seed) for seed in range(3)]
    assert np.mean([r["sets"][0]["holdout"] for r in runs]) == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("solver", SOLVERS)
def test_decimal_costs_are_exact(ask, solver):
    def best(limit, **prices):
        X, rules = THREE[["good", "weak"]], f"sum(cost) <= {limit}"
        return first(ask(X, Y, rules, attributes=costs(**prices), size=(1, 2), solver=solver))

    assert best(0.3, good=0.1, weak=0.2) == ["good", "weak"]
    assert best(0.85, good=0.29, weak=0.57) == ["good"]


def test_tau_is_exact(ask):
    X = {f"x{j}": Y + NOISE * (j + 1) / 8 for j in range(30)}
    one, two = ask(X, size=10, n_sets=2, tau=0.9, quality="correlation")["sets"]
    assert set(one["features"]) & set(two["features"]) == {"x0"}


def test_attributes_are_matched_by_name(ask):
    attributes = costs(noise=1, other=1, good=9, weak=2)
    assert first(ask(THREE, rules="sum(cost) <= 2", attributes=attributes)) == ["weak"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_small_scores_are_told_apart(ask, solver):
    X = {f"x{j}": NOISE + Y * 1e-7 * (1 + j / 10) for j in range(5)} | {"good": Y}
    best = ask(X, size=2, quality="correlation", solver=solver)["sets"][0]
    assert (best["features"], best["status"]) == (["x4", "good"], "optimal")


@pytest.mark.parametrize("scale", [1e200, 1e-200, 1e307])
def test_the_scale_of_a_quantity_does_not_matter(ask, scale):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=[*"abc"])
    y = X.b + X.c / 2
    result, expected = ask(X, y * scale, size=2), ask(X, y, size=2)
    assert result["quality_name"] == "auto"
    assert result["scores"] == pytest.approx(expected["scores"], rel=1e-4)
