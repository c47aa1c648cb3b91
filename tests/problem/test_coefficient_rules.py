"""Rules on signs and p-values: their meaning under every quality, their errors and explanations."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fsconstraints as fs
from fsconstraints import rules as r
from fsconstraints.problem.lineage import Carried


def table(n_noise=3):
    """Alone, `b` rises with the target. Beside `a` it falls."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, n_noise))).add_prefix("n")
    a = rng.normal(size=200)
    X = X.assign(a=a * 100, b=a + rng.normal(size=200) / 2)
    return X, 3 * a - X["b"].to_numpy() + rng.normal(size=200)


X, y = table()


def fitted(features):
    return sm.OLS(y, sm.add_constant(X[list(features)])).fit()


def test_a_failing_set_can_have_a_superset_that_passes():
    problem = pickle.loads(pickle.dumps(fs.Problem(X, y, "negative(b)", quality="mi")))
    assert problem.check(["b"]) and not problem.check(["a", "b"]) and not problem.check(["n0"])


@pytest.mark.parametrize(
    ("quality", "solver"), [("mi", "auto"), ("mi", "cpsat"), ("gain", "z3"), ("mrmr", "auto")]
)
def test_other_qualities_find_the_best_set_that_passes(quality, solver):
    def passes(features):
        fit = fitted(features)
        return fit.params.get("b", 1) > 0 and fit.pvalues.drop("const").max() <= 0.6

    rules = [r.positive("b"), r.pvalue() <= 0.6]
    problem = fs.Problem(X, y, rules, quality=quality)
    assert problem.count(3).value == sum(map(passes, itertools.combinations(X, 3)))
    expected = fs.Problem(X, y, passes, quality=quality).best(2)
    assert problem.best(2, solver=solver).quality == pytest.approx(expected.quality)


def test_a_strong_feature_of_the_wrong_sign_does_not_hold_up_the_search():
    wide, target = table(n_noise=50)
    best = fs.Problem(wide, target, "negative(a)", quality="mi").best(8, time_limit=0.3)
    assert "b" in best.features and "a" not in best.features and best.bound > best.quality


def test_the_audit_shows_coefficients_and_pvalues():
    features, fit = ["a", "b", "n0"], fitted(["a", "b", "n0"])
    audit = fs.Problem(X, y, "positive(a, b)\npvalue(n0) < 0.01").audit(features)
    assert {use.name: use.used for rule in audit.rules for use in rule.limits} == pytest.approx(
        {
            "coefficient of a": fit.params["a"],
            "coefficient of b": fit.params["b"],
            "p-value of n0": fit.pvalues["n0"],
        }
    )
    assert len(audit.broken) == 2 and "p-value of n0" in str(audit)


def test_conflicts_and_repairs():
    problem = fs.Problem(X, y, "require a, n0\npvalue(features) <= 0.01", quality="linear")
    conflict = problem.conflict(size=2)
    needed = np.ceil(fitted(["a", "n0"]).pvalues["n0"] * 1000) / 1000
    assert f"raise the limit on pvalue in line 2 from 0.01 to {needed:g}" in str(conflict)
    problem = fs.Problem(X, y, "require a\npositive(b)")
    assert problem.why_not("b", 2).verdict == "excluded"
    assert "positive(b)" in str(problem.forced(2))
    assert [rule.text for rule in problem.review().unchecked] == ["positive(b)"]


@pytest.mark.parametrize("rule", ["positive(a)", "negative(z)", "pvalue(a) <= 0.5"])
def test_a_coefficient_that_other_features_determine_passes_no_rule(rule):
    problem = fs.Problem(X.assign(z=-X["a"]), y, rule)
    assert problem.check(["a", "z"]) and not problem.check(["a"]) and not problem.check(["z"])


def test_the_outcome_is_the_greater_class():
    for labels in (["yes", "no"], [1, 0], [True, False]):
        problem = fs.Problem(X, np.where(y > 0, *labels), "positive(a)")
        assert not problem.check(["a"])
        assert not problem.notices and "odds" not in str(problem.audit(["a"]))


def test_a_sign_rule_names_its_class_where_the_labels_leave_it_open():
    labels = np.where(y > 0, "low", "normal")
    problem = fs.Problem(X, labels, "positive(a)\nrequire a", quality="linear")
    assert problem.notices[0].startswith("Signs refer to the class normal")
    assert problem.notices[0].endswith("it makes low likelier.")
    with pytest.raises(fs.Infeasible, match=r"positive\(a\) \(for the odds of normal\)"):
        problem.best(1)
    assert problem.audit(["a"]).to_dict()["rules"][0]["rule"]["text"] == "positive(a)"
    with pytest.warns(UserWarning, match="Signs refer to the class normal") as warned:
        assert "a" not in fs.Problem(X, labels, "positive(a)", quality="linear").best(1).features
    assert [each.filename for each in warned] == [__file__]
    assert not fs.Problem(X, labels, "pvalue(a) <= 0.1").notices
    assert not fs.Problem(X, labels, "positive(a)", quality=fs.Linear("woe")).notices


def test_a_derived_feature_has_its_own_coefficient():
    wider = X.assign(gap=X["n0"] - X["a"])
    for group, broken in [("a", False), ("features", True), ("features - gap", False)]:
        problem = fs.Problem(wider, y, f"positive({group})", derived=Carried({"gap": ("a", "n0")}))
        assert bool(problem.check(["gap"])) == broken


def test_a_saved_result_is_checked_again(tmp_path):
    fs.Problem(X, y, "negative(b)", quality="linear").alternatives(1, 2).save(tmp_path / "r.json")
    result = fs.load_result(tmp_path / "r.json")
    assert fs.Problem(X, y, "negative(b)").recheck(result).valid
    assert not fs.Problem(X, y, "positive(b)").recheck(result).valid


def test_the_words_are_still_names():
    named = X.rename(columns={"a": "positive", "b": "pvalue"})
    rules = "let negative = {n0, n1}\nrequire positive\npvalue -> any(negative)\npositive(positive)"
    assert not fs.Problem(named, y, rules).check(["positive", "pvalue", "n1"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("positive(features)", "no sign: kind"),
        ("pvalue(features) <= 5", "above 0 and at most 1"),
        ("pvalue(features) <= -0.1", "above 0 and at most 1"),
        ("pvalue(features) >= 0.1", "only be given an upper limit"),
        ("pvalue(a)", "only be given an upper limit"),
        ("b -> positive(a)", "only be a rule of its own"),
        ("prefer 1: negative(a)", "only be a rule of its own"),
        ("positive()", "too few arguments"),
    ],
)
def test_errors_in_rules(rule, message):
    with pytest.raises(fs.RuleError, match=message):
        fs.Problem(X.assign(kind=["u", "v"] * 100), y, rule)


def test_what_has_no_coefficients_says_so():
    with pytest.raises(fs.RuleError, match="with 3 classes"):
        fs.Problem(X, np.digitize(y, [-1, 1]), "positive(a)")
    with pytest.raises(fs.RuleError, match="needs the table"):
        fs.Problem.from_scores({"a": 1, "b": 2}, rules="positive(a)")
    for learner in (fs.FeatureEngineer, fs.AutoClassifier, fs.CostlyClassifier):
        with pytest.raises(fs.RuleError, match="this learner does not fit"):
            learner(rules="positive(a)").fit(X, y > 0)


def test_a_result_says_where_sets_and_features_are_scored_in_different_units():
    problem = fs.Problem(X, y, quality="linear")
    assert "it is its own R2" in " ".join(str(problem.alternatives(1, (1, 2))).split())
    assert "charges for size" not in str(problem.alternatives(1, 2))
