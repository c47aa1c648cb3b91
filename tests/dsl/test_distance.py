import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints import rules as r
from fsconstraints.problem.lineage import Carried

NAMES = [f"c{j}" for j in range(7)]
SCORES = dict(zip(NAMES, [7, 6, 5, 4, 3, 2, 1], strict=True))
NM = {"nm": dict(zip(NAMES, [0.1, 0.3, 0.4, 0.7, 1.0, 1.1, 1.1], strict=True))}


def problem(rules, attributes=NM):
    return fs.Problem.from_scores(SCORES, rules=rules, attributes=attributes)


@pytest.mark.parametrize("seed", range(20))
def test_sets_and_repairs_match_brute_force(seed):
    rng = random.Random(seed)
    at = {name: Fraction(rng.randint(-20, 20), 10) for name in NAMES}
    least, strict, size = Fraction(rng.randint(0, 30), 20), rng.random() < 0.5, rng.randint(2, 4)
    rule = f"distance(nm) >{'' if strict else '='} {float(least)}"
    asked = problem(rule, {"nm": {name: float(value) for name, value in at.items()}})
    nearest = {
        s: min(abs(at[a] - at[b]) for a, b in itertools.combinations(s, 2))
        for s in itertools.combinations(NAMES, size)
    }
    valid = [s for s, d in nearest.items() if (d > least if strict else d >= least)]
    assert {tuple(s) for s in asked.valid_sets(size)} == set(valid)
    assert asked.count(size).value == len(valid)
    if not valid:
        changes = [repair.changes[0] for repair in asked.conflict(size=size).repairs]
        assert [c.new for c in changes if c.kind == "limit"] == [max(nearest.values())]
        return
    best = asked.best(size)
    assert (best.quality, best.status) == (max(sum(map(SCORES.get, s)) for s in valid), "optimal")
    assert asked.audit(best).rules[0].slack == nearest[tuple(best.features)] - least


def test_decimals_are_exact_and_a_lone_feature_has_no_distance():
    asked = problem(r.distance("nm") >= 0.2)
    assert not asked.check(["c0", "c1"])
    assert asked.audit(["c0"]).rules[0].limits == ()
    assert asked.review().correlations[0].pairs[:2] == [("c5", "c6", 0), ("c1", "c2", 0.1)]
    assert not problem("distance(nm) >= 1e6", {"nm": dict.fromkeys(NAMES, 1 / 3)}).check(["c0"])


def test_groups_names_and_a_column_called_distance():
    assert list(problem("2 <= distance(/c(\\d)/)").best(3).features) == ["c0", "c2", "c4"]
    assert list(problem("distance(nm, {c0, c1}) >= 1").best(3).features) == ["c0", "c2", "c3"]
    scores = {"distance": 1, "reveals": 2, "a": 3}
    old = fs.Problem.from_scores(scores, rules="distance and reveals\ncount(distance) >= a")
    assert list(old.best(2).features) == ["distance", "reveals"]
    assert str(r.distance(r.regex(r"_(\d+)"), ["a", "b"]) > 2) == r"distance(/_(\d+)/, {a, b}) > 2"


def test_a_derived_feature_stands_where_its_sources_do():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 9)), columns=[*NAMES, "p", "q"])
    derived = Carried({"p": ("c0", "c4"), "q": ("c1", "c2")})
    asked = fs.Problem(X, X.sum(axis=1), "distance(nm) >= 0.2", NM, "correlation", derived=derived)
    assert not asked.check(["p", "c0", "c3"])
    assert asked.audit(["p", "c5"]).rules[0].slack == Fraction(-1, 10)
    assert asked.check(["q"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("distance(nm) <= 2", "lower limit"),
        ("c0 -> distance(nm) >= 2", "lower limit"),
        ("distance(nm) >= -1", "never negative"),
        ("distance(nm, c0) >= 1", "limits nothing"),
        ("distance(some) >= 1", "no value for c1"),
        ("distance(/(c)/) >= 1", "not a number"),
        ("distance(/z(.)/) >= 1", "matches no column"),
    ],
)
def test_mistakes(rule, message):
    with pytest.raises(fs.RuleError, match=message):
        problem(rule, NM | {"some": {"c0": 1}})
