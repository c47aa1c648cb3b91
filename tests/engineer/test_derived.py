"""Derived features in a `Problem`: size and distance count columns, and rules see sources."""

import itertools
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from engineer_support import formulas_of, noisy, table
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.dsl.quoting import spell

X = table(120, noise=1)
Y = noisy(X.a / X.b + 0.3 * X.a * X.c + 0.2 * X.d)
DERIVED = formulas_of(ratio="a / b", product="a * c")
COSTS = {"cost": {"a": 5, "b": 1, "c": 2, "d": 4, "n0": 1}}


def problem(rules=None, X=X, **options):
    return fs.Problem(X, Y, rules, COSTS, "correlation", derived=DERIVED, **options)


def subsets(names):
    return (s for k in range(1, len(names) + 1) for s in itertools.combinations(names, k))


@pytest.mark.parametrize("seed", range(24))
def test_a_set_is_valid_exactly_if_its_sources_are(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    names, attributes, rules = random_case(rng, 4, whole_set=seed % 2 == 1)
    X = pd.DataFrame(numbers.normal(size=(40, 4)) + numbers.normal(size=(40, 1)), columns=names)
    y = pd.Series(X.sum(axis=1) + numbers.normal(size=40), name="target")
    sources = {f"made{k}": rng.sample(names, k) for k in (1, 2, 3)}
    derived = formulas_of(
        **{name: f"({' * '.join(map(spell, its))})^2" for name, its in sources.items()}
    )
    if seed % 4 == 0:
        rules = [rules, lambda features: len(features) != 3]
    plain = fs.Problem(X, y, rules, attributes, "correlation")
    wide = fs.Problem(X, y, rules, attributes, "correlation", derived=derived)

    def union(chosen):
        return {source for name in chosen for source in sources.get(name, [name])}

    every = list(subsets([*names, *sources]))
    valid = {frozenset(chosen) for chosen in every if not plain.check(union(chosen))}
    assert {frozenset(chosen) for chosen in every if not wide.check(chosen)} == valid
    assert set(wide.valid_sets((1, 7))) == valid
    if pairs := [chosen for chosen in valid if len(chosen) == 2]:
        best = wide.best(2)
        budgets = plain._prepared.question.selection(
            plain.catalog.set(union(best.features)).numbers, 0
        )
        assert best.features in pairs and best.features.sources == union(best.features)
        assert [use.used for use in best.budgets] == [use.used for use in budgets.budgets]
        assert best.objective - best.quality == pytest.approx(budgets.objective - budgets.quality)
    wide.conflict(3, 2)


def test_a_shared_source_is_paid_once():
    wide = problem("sum(cost) <= 8")
    best = wide.best(5)
    assert best.features == {"a", "b", "c", "ratio", "product"} and best.budgets[0].used == 8
    items = wide.audit(["ratio", "product"]).rules[0].limits[0].items
    assert {item.name: item.amount for item in items} == {"a": 5, "b": 1, "c": 2}


def test_size_and_distance_count_the_chosen_columns():
    first, second = problem("forbid c, d, n0").alternatives(2, size=1, tau=1)
    assert (first.features, second.features) == ({"ratio"}, {"a"})


def test_a_family_measures_distance_by_sources():
    first, second = problem().alternatives(2, size=1, tau=1, over="[{a}, {b, d}, {c, n0}]")
    assert "a" in first.features.sources and "a" not in second.features.sources


def test_queries_see_sources():
    wide = problem("forbid b\nbudget: sum(cost) <= 6")
    assert "forbid b" in str(wide.why_not("ratio", 1))
    assert "sum(cost)" in str(wide.why_not("product", 1))
    assert wide.scores["ratio"] == 0 and wide.count(1).value == 4
    for point in wide.frontier("cost"):
        assert point.cost == sum(COSTS["cost"][name] for name in point.features.sources)


def test_a_saved_result_knows_the_sources(tmp_path):
    result = problem().alternatives(2, size=2)
    result.save(tmp_path / "r.json")
    for again in (fs.load_result(tmp_path / "r.json"), pickle.loads(pickle.dumps(result))):
        assert [s.features.sources for s in again] == [s.features.sources for s in result]
    assert "Set 1 is computed from a, b, c." in str(result)
    assert not problem("forbid b").recheck(result).valid


def test_the_table_may_hold_the_derived_columns_already():
    wider = pd.concat([X, DERIVED.compute(X)], axis=1)
    assert problem(X=wider).catalog.sources == {"ratio": ("a", "b"), "product": ("a", "c")}
    with pytest.raises(fs.Error, match="'ratio' differs from its formula"):
        problem(X=wider.assign(ratio=1.0))


def test_an_ignored_column_cannot_come_back_in_a_formula():
    with pytest.raises(fs.Error, match="'ratio' uses 'b', which is ignored"):
        problem(ignore=["b"])
    assert list(problem(ignore=["b", "ratio"]).catalog.sources) == ["product"]


def test_a_holdout_warns_of_formulas_without_a_record_of_their_rows():
    assert any("no record of the rows" in notice for notice in problem(holdout=0.3).notices)


def test_derived_must_be_formulas():
    with pytest.raises(fs.Error, match="FeatureEngineer after its fit"):
        fs.Problem(X, Y, derived=fs.FeatureEngineer())
