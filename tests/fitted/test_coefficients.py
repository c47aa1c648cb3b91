"""A linear model's coefficients are those of statsmodels, and its points add up to its odds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fitted_support import SET, mixed

import fsconstraints as fs
from fsconstraints.fitted.comparison import CoefficientGrid

X, TARGETS = mixed()
PLAIN = ["income", "town", "owner"]


def model_of(target, coding="plain", features=PLAIN, **options):
    return fs.Problem(X, TARGETS[target], quality=fs.Linear(coding), **options).model(features)


def assert_agrees(summary, coefficients, errors, pvalues):
    found = summary[["coefficient", "std_error", "p_value"]].to_numpy().T
    np.testing.assert_allclose(found, [coefficients, errors, pvalues], rtol=3e-5, atol=1e-9)


@pytest.mark.parametrize("coding", ["plain", "spline", "woe"])
@pytest.mark.parametrize("target", ["two", "number", "survival"])
def test_statsmodels_finds_the_same_on_the_coded_columns(target, coding):
    model, y = model_of(target, coding), TARGETS[target]
    coded, summary = model.transform(X), model.summary(0.9)
    if target == "survival":
        fit = sm.PHReg(np.asarray(y.time), coded.to_numpy(), y.event, ties="efron").fit()
        np.testing.assert_allclose(summary["hazard_ratio"], np.exp(fit.params), rtol=1e-5)
    elif target == "two":
        fit = sm.Logit(y == "good", sm.add_constant(coded)).fit(disp=0)
        ends = np.exp(fit.conf_int(0.1))
        np.testing.assert_allclose(summary[["ratio_low", "ratio_high"]], ends, rtol=1e-4)
    else:
        fit = sm.OLS(y, sm.add_constant(coded)).fit()
    assert list(summary.index) == ["intercept"] * (target != "survival") + list(coded)
    assert_agrees(summary, fit.params, fit.bse, fit.pvalues)
    np.testing.assert_allclose(summary[["low", "high"]], fit.conf_int(0.1), rtol=1e-4, atol=1e-6)


def test_the_coded_columns_are_in_the_tables_units():
    coded = model_of("number").transform(X[::-1])
    assert list(coded)[:2] == ["income", "income (missing)"] and "town = 007" not in coded
    expected = X["income"].fillna(X["income"].mean())[::-1]
    pd.testing.assert_series_equal(coded["income"], expected)
    assert coded["town = 07"].tolist() == (X["town"] == "07")[::-1].tolist()


@pytest.mark.parametrize("least", [0, 0.25])
def test_the_coding_log_takes_the_logarithm_of_skewed_numbers_only(least, tmp_path):
    dose = (np.exp(X["noise"] * 1.5) * 4).round() / 4 + least
    table, label = X.assign(dose=dose), "log2(dose)" if least else "log2(dose + 0.25)"
    y = 3 * np.log2(dose + 0.25 - least)
    problem = fs.Problem(table, y.to_numpy(), quality=fs.Linear("log"))
    best = problem.best(1)
    assert list(best.features) == ["dose"] and best.quality == pytest.approx(1)
    problem.model(["income", "noise", "dose"]).save(tmp_path / "m")
    model = fs.load_model(tmp_path / "m")
    assert list(model.transform(table)) == ["income", "income (missing)", "noise", label]
    assert model.summary().loc[label, "coefficient"] == pytest.approx(3)
    beyond = model.predict(table[:3].assign(dose=[-5, np.nan, -np.inf]))
    np.testing.assert_allclose(beyond, [3 * np.log2(0.125), y.mean(), y.mean()])


def test_each_class_and_each_target_has_its_rows():
    model, y = model_of("three"), TARGETS["three"]
    coded, summary = sm.add_constant(model.transform(X)), model.summary()
    order = [y.mode()[0], *summary.index.unique("class")]
    fit = sm.MNLogit(y.map(order.index), coded).fit(disp=0)
    assert_agrees(summary, *(np.ravel(each, "F") for each in (fit.params, fit.bse, fit.pvalues)))
    summary = model_of("several").summary()
    for name, y in TARGETS["several"].items():
        fit = sm.OLS(y, coded).fit()
        assert_agrees(summary.loc[name], fit.params, fit.bse, fit.pvalues)
        levels = np.eye(len(fit.params))[coded.columns.str.startswith("town")]
        whole = summary.loc[(name, "town = 07"), "feature_p_value"]
        assert whole == pytest.approx(fit.f_test(levels).pvalue, rel=1e-5)


@pytest.mark.parametrize("coding", ["plain", "spline"])
def test_a_contrast_is_the_difference_between_two_cases(coding):
    model, y = model_of("number", coding), TARGETS["number"]
    fit = sm.OLS(y, sm.add_constant(model.transform(X))).fit()
    cases = model.transform(X[:1].loc[[0, 0]].assign(income=[40, 65]))
    test = fit.t_test([0, *(cases.iloc[1] - cases.iloc[0])])
    found = model.contrasts(values={"income": (40, 65)})
    assert_agrees(found[:1], test.effect, test.sd[0], [test.pvalue])
    assert list(found.index[[0, 1, -1]]) == [
        "income 65 against 40",
        "income (missing)",
        "owner 1 against 0",
    ]
    low, high = X["income"].quantile([0.25, 0.75], "lower").round(1)
    assert model.contrasts().index[0] == f"income {high:g} against {low:g}"


def test_whole_weights_are_repeated_rows():
    weights = np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), weights)
    repeated = fs.Problem(X.iloc[rows], TARGETS["number"].iloc[rows], quality="linear").model(PLAIN)
    weighted = model_of("number", sample_weight=weights)
    pd.testing.assert_frame_equal(weighted.summary().sort_index(), repeated.summary().sort_index())


def test_a_column_that_others_determine_has_no_coefficient():
    table = X.assign(twice=2 * X["noise"])
    model = fs.Problem(table, TARGETS["two"], quality="linear").model(["noise", "twice"])
    assert list(model.transform(table)) == ["noise"]
    assert model.summary()["coefficient"].isna().tolist() == [False, False, True]


def is_in(label, value, kind):
    label = label.removesuffix(" (no)").removesuffix(" (yes)")
    """Whether a value falls into a bin, as a person reads its label."""
    if pd.isna(value) or label.startswith("("):
        return label == ("(missing)" if pd.isna(value) else "(any value)")
    if kind is str:
        return value in label.split(", ")
    if label.endswith(" or more"):
        return value >= kind(label.removesuffix(" or more"))
    low, _, high = label.rpartition("under ")
    return value < kind(high) and (not low or value >= kind(low.removesuffix(" to ")))


def summed(points, row):
    total = points["points"][0]
    for name, bins in points[1:].groupby("feature"):
        value, kind = row[name], {"town": str, "joined": pd.Timestamp}.get(name, float)
        by_label = dict(zip(bins["bin"], bins["points"], strict=True))
        if "(each unit)" in by_label and pd.notna(value):
            total += by_label["(each unit)"] * value
        else:
            found = [p for label, p in by_label.items() if is_in(label, value, kind)]
            (own,) = found or [by_label["(any other)"]]
            total += own
    return total


@pytest.mark.parametrize(("coding", "features"), [("woe", SET), ("plain", PLAIN)])
def test_the_points_in_the_table_add_up_to_the_models_odds(coding, features):
    model, new = model_of("two", coding, features), mixed(60, seed=1)[0]
    new.loc[0, "town"] = "never seen"
    bad, good = model.predict_proba(new).T
    points = model.points(500, 20, 40)
    totals = [summed(points, row) for _, row in new.iterrows()]
    np.testing.assert_allclose(totals, 500 + 40 * np.log2(good / bad / 20), rtol=1e-12)
    np.testing.assert_allclose(model.total_points(new, 500, 20, 40), totals, rtol=1e-13)
    flipped = model.total_points(new, good="bad")
    np.testing.assert_allclose(flipped, 600 + 20 * np.log2(bad / good / 50), rtol=1e-12)


def test_rounded_points_add_up_exactly():
    model = model_of("two", "woe", SET)
    points = model.points(rounded=True)
    assert (points["points"] == model.points()["points"].round()).all()
    totals = [summed(points, row) for _, row in X[:40].iterrows()]
    assert model.total_points(X[:40], rounded=True).tolist() == totals
    assert "50 to 1 for good" in points["bin"][0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: fs.Problem(X, TARGETS["two"]).model(SET).summary(), "this one is LightGBM"),
        (lambda: model_of("survival").points(), "two classes"),
        (lambda: model_of("two", "spline").points(), "curve has no table"),
        (lambda: model_of("two").points(rounded=True), "cannot be rounded"),
        (lambda: model_of("two").points(pdo=0), "pdo must be a number above 0"),
        (lambda: model_of("two").points(good="fine"), "not 'fine'"),
        (lambda: model_of("two").contrasts(values={"town": (1, 2)}), "no numeric feature"),
        (lambda: model_of("two").contrasts(values={"income": 5}), "Give two values"),
        (lambda: model_of("two").summary(95), "between 0 and 1"),
    ],
)
def test_what_a_model_lacks_is_explained(ask, message):
    with pytest.raises(fs.Error, match=message):
        ask()


@pytest.mark.parametrize("labels", [("bad", "good"), ("normal", "low"), (1, 2), (True, False)])
def test_tables_name_the_class_that_their_figures_refer_to(labels):
    y = np.where(TARGETS["two"] == "good", *labels)
    model = fs.Problem(X, y, quality=fs.Linear("woe")).model(["income"])
    bins = model.points()[1:]
    for table in model.summary(), model.contrasts(), bins:
        assert set(table["positive_class"]) == {max(labels)}
    assert bins["events"].sum() == (y == max(labels)).sum()
    assert f"Odds ratios of the class {max(labels)} " in str(
        CoefficientGrid({"1": model.summary()})
    )
