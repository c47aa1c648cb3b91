import itertools

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints import rules as r
from fsconstraints.evaluation.quick import proxies


def people(n=600, seed=0):
    """a and b reveal sex only by their difference, c by a bend, and d and e by their signs."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 7)), columns=list("abcdefg"))
    sex = rng.integers(2, size=n)
    X["b"] = X.a + 0.002 * sex + 0.001 * X.b
    X["c"] *= 1 + 2 * sex
    X["e"] = X.e.abs() * np.sign(X.d) * (2 * sex - 1)
    X["y"] = X @ rng.random(7) + rng.normal(size=n)
    return X.assign(sex=np.where(sex, "m", "f"))


def problem(rules, table=None, quality="correlation", **options):
    table = people() if table is None else table
    return fs.Problem(table, "y", rules, None, quality, **{"ignore": "sex"} | options)


def measure(asked, features):
    return asked.audit(list(features)).rules[0].limits[0].used


def test_it_sees_differences_bends_and_interactions():
    asked = problem(r.reveals("sex") <= 0.7)
    assert min(measure(asked, s) for s in ("ab", "c", "de", "cfg")) > 0.75
    assert max(measure(asked, s) for s in ("a", "b", "d", "adfg")) < 0.6
    assert asked.forced(3).excluded.keys() == {"c"}


@pytest.mark.parametrize("quality", ["correlation", "mrmr", "linear", "auto"])
@pytest.mark.parametrize("leading", [2, 16])
def test_searches_match_brute_force(quality, leading, monkeypatch):
    monkeypatch.setattr(proxies, "_LEADING", leading)
    table = people(150, leading)
    asked, free = problem("reveals(sex) < 0.6", table, quality), problem("", table, quality)
    valid = {s for s in itertools.combinations("abcdefg", 3) if measure(asked, s) < 0.6}
    assert {tuple(s) for s in asked.valid_sets(3)} == valid
    assert tuple((best := asked.best(3)).features) in valid
    if quality != "auto":
        ranked = (s for s in free.near_best(1, 3) if tuple(s.features) in valid)
        assert (best.features, best.status) == (next(ranked).features, "optimal")


def test_the_repair_is_the_least_limit_that_admits_the_sets():
    asked = problem("reveals(sex) <= 0.5", people(200))
    scores = {s: measure(asked, s) for s in itertools.combinations("abcdefg", 3)}
    pairs = (p for p in itertools.combinations(scores, 2) if not set(p[0]) & set(p[1]))
    least = min(max(map(scores.get, pair)) for pair in pairs)
    changes = [repair.changes[0] for repair in asked.conflict(2, 3, 1, over="all").repairs]
    assert [float(c.new) for c in changes if c.kind == "limit"] == [np.ceil(least * 1000) / 1000]


def test_numbers_categories_and_the_column_itself():
    table = people()
    table["sex"] = table.f**2
    table.loc[:50, "sex"] = np.nan
    asked = problem("reveals(sex) <= 0.3", table, ignore=())
    assert (measure(asked, "g"), measure(asked, ["sex"])) == (pytest.approx(0, abs=0.02), 1)
    assert measure(asked, "f") > 0.7
    table["sex"] = np.where(table.g > 1.4, "rare", np.resize(["x", "y", "z"], len(table)))
    assert measure(problem("reveals(sex) <= 0.7", table), "g") > 0.95


def test_held_out_rows_and_the_order_of_columns_do_not_count():
    table, other = people(), people()
    other.loc[:199, "sex"] = "m"
    first, second = (
        problem("reveals(sex) <= 0.7", t, holdout=range(200)) for t in (table, other.iloc[:, ::-1])
    )
    assert measure(first, "abf") == measure(second, "abf")


def test_rows_of_one_person_do_not_give_them_away():
    table = people(60).loc[np.arange(600) // 10].reset_index(names="person")
    table["y"] += np.random.default_rng(0).normal(size=600)
    assert measure(problem("reveals(sex) <= 0.7", table, groups="person"), "fg") < 0.7


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("reveals(sex) <= 0.3", "an AUC"),
        ("reveals(f) <= 30", "an R²"),
        ("reveals(sex) >= 0.7", "upper limit"),
        ("reveals(sx) <= 0.7", "Did you mean"),
        ("reveals(one) <= 0.7", "fewer than two values"),
    ],
)
def test_mistakes(rule, message):
    with pytest.raises(fs.RuleError, match=message):
        problem(rule, people().assign(one=1))


def test_the_learners_obey_it_or_say_why_not():
    table = people(200)
    X, rules = table.drop(columns="y"), "forbid sex\nreveals(sex) <= 0.7"
    assert "c" not in fs.ConstrainedSelector(rules, size=4).fit(X, table.y).get_feature_names_out()
    pytest.importorskip("torch")
    with pytest.raises(fs.Error, match="cannot do for each case"):
        fs.CostlyClassifier(rules=rules).fit(X, table.y > 0)
