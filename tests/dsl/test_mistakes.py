"""A rule with a slip is refused, and a sound rule that happens to match nothing is not."""

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints import rules as r

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
Y = X.sum(axis=1).rename("y")
ATTRIBUTES = pd.DataFrame(
    {
        "kind": ["urine", "blood;fasting", "blood", None, "saliva"],
        "cost": [1, 9, None, 2, 3],
        "invasive": [False, True, True, False, False],
        "site": ["Lab", "lab", "ward", "ward, night", "ward"],
        "code": ["007", "8", "8", "9", "9"],
        "fee": [1, 2, 2, 4, 0],
        "panel": ["A", "B", "B", None, "C"],
        "unused": [None] * 5,
    },
    index=[*"abcd", "elsewhere"],
)


def allowed(rules):
    problem = fs.Problem(X, Y, rules, ATTRIBUTES, "correlation")
    return "".join(name for name in X if not problem.check([name]))


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ('forbid where(kind == "Urine")', "Did you mean 'urine'"),
        ('forbid where("urine " == kind)', "Did you mean 'urine'"),
        ('forbid where(not kind == "Fasting")', "Did you mean 'fasting'"),
        ('count(where(kind != "blod")) <= 1', "Did you mean 'blood'"),
        ('forbid where(kind == "xyz")', 'There are: "blood", "fasting", "saliva", "urine"'),
        ('forbid where(kind == "blood;urine")', "one whole value at a time"),
        ('forbid where(kind == "")', "blank(kind)"),
        ('forbid where(invasive == "True")', "count as 1 and 0"),
        ("forbid where(kind == 1)", "never equals a number"),
        ("forbid where(kind == invasive)", "never equals a number"),
        ('forbid where(site == "lab")', "both 'lab' and 'Lab'"),
        ('forbid where(site == "ward")', "both 'ward' and 'ward, night'"),
        ("count(by(site)) <= 1", "both 'Lab' and 'lab'"),
        ("count(by(unused)) <= 1", "every cell of unused is blank"),
        (r.forbid(r.where(r.attribute("kind") == "Urine")), "Did you mean 'urine'"),
    ],
)
def test_a_misspelt_value_is_refused(rules, words):
    with pytest.raises(fs.RuleError) as caught:
        allowed(rules)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("forbid where(missing > 30)", "share from 0 to 1"),
        ("require where(30 >= missing)", "such as 0.3"),
        ("forbid where(missing > 1)", "share from 0 to 1"),
        ("forbid where(corr(a) < -0.5)", "absolute correlation"),
        ("forbid where(0.5 < corr(a) < 90)", "absolute correlation"),
        ("forbid where(9 < code < 8)", "no value of code"),
        ("forbid where(code < 8 and code >= 8)", "join them with or"),
        ("count(features) >= -1", "never negative"),
        ("correlation(a) <= 0.5", "limits nothing"),
        ("vif(a) <= 5", "limits nothing"),
        ("sum(fee, by(panel)) <= 3", "no value for d, so its fee is never paid"),
        ("forbid a & b", "share nothing"),
        ("exclude: a", "requires a"),
        ("Forbidden: a", "forbid a"),
        (r.forbid(r.where(r.attribute("missing") > 30)), "share from 0 to 1"),
    ],
)
def test_an_impossible_test_is_refused(rules, words):
    with pytest.raises(fs.RuleError, match=words):
        allowed(rules)


@pytest.mark.parametrize(
    "rules",
    [
        "forbid where(cost > 5)",
        "forbid features - where(cost <= 5)",
        "forbid where(not 2 * cost - code < 5)",
        "let free = where(cost == 0)\nforbid free",
        "count(where(cost > code)) <= 1",
        'forbid where(kind == "blood" and cost > 5)',
        "forbid {a, c} & where(cost > 5)",
        r.forbid(r.where(r.attribute("cost") > 5)),
    ],
)
def test_a_blank_that_decides_a_test_is_named(rules):
    with pytest.raises(fs.RuleError, match=r"cost has no value for c\n"):
        allowed(rules)


def test_a_blank_text_is_neither_taken_to_differ_nor_to_be_equal():
    with pytest.raises(fs.RuleError, match="kind has no value for d"):
        allowed('forbid where(kind != "blood")')


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ("forbid where(cost > 5 or blank(cost))", "ad"),
        ("forbid where(cost > 5 and not blank(cost))", "acd"),
        (r.forbid(r.where((r.attribute("cost") > 5) | r.blank("cost"))), "ad"),
        ("forbid where(cost > 5)\nforbid c", "ad"),
        ("forbid where(cost > 5) - c", "acd"),
        ('forbid where(kind == "urine" and cost < 5)', "bcd"),
        ('forbid where(kind == "blood")', "ad"),
        ('forbid where(not kind == "blood")', "bc"),
        ('forbid where(kind == "fasting; blood")', "acd"),
        ('forbid where(kind == "blood" and kind == "fasting")', "acd"),
        ('forbid where(kind == "saliva")', "abcd"),
        ('forbid where(site == "lab" or site == "Lab")', "cd"),
        ('forbid where(code == "007")', "bcd"),
        ("forbid where(missing > 0.5), where(code > 100), where(missing >= 1)", "abcd"),
        ("count(by(kind)) <= 0", "d"),
        ("sum(fee, by(panel)) + sum(fee, where(blank(panel))) <= 3", "abc"),
    ],
)
def test_sound_rules_are_kept(rules, left):
    assert allowed(rules) == left


@pytest.mark.parametrize(
    "estimator", ["ConstrainedSelector", "FeatureEngineer", "AutoClassifier", "CostlyClassifier"]
)
def test_every_estimator_refuses_a_slip(estimator):
    if estimator == "CostlyClassifier":
        pytest.importorskip("torch")
    with pytest.raises(fs.RuleError, match="Did you mean 'urine'"):
        getattr(fs, estimator)('forbid where(kind == "Urine")', attributes=ATTRIBUTES).fit(X, Y > 0)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("forbid where(fee == 30)", "no feature has 30 as its fee"),
        ("require where(fee != 30)", "There are: 0, 1, 2, 4"),
        ("forbid where(quality > 30)", "such as 0.3"),
        ("ban: a or b", "forbid a, b"),
        ("never: any({a, b})", r"forbid \{a, b\}"),
    ],
)
def test_a_ban_that_would_miss_is_refused(rules, words):
    with pytest.raises(fs.RuleError, match=words):
        allowed(rules)


def test_values_that_only_look_alike_stay_apart():
    cells = {"unit": ["mM", "mm", "kg", "kg"], "site": ["Boston, MA", "Boston", "Salem", "Salem"]}
    attributes = pd.DataFrame(cells, index=list("abcd"))
    for rules in "count(by(unit)) <= 1", "count(by(site)) <= 1":
        problem = fs.Problem(X, Y, rules, attributes, "correlation")
        assert problem.check(["a", "b"]) and not problem.check(["c", "d"])
    assert allowed("ban: not a") == "bcd"
