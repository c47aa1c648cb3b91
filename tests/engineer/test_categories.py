"""Slopes by level, aggregates among the formulas, and columns that are pure noise."""

import numpy as np
import pandas as pd
import pytest
import sympy
from engineer_support import formulas_of, noisy, sample_of, table

import fsconstraints as fs
from fsconstraints.engineer import evolution, validation
from fsconstraints.engineer.notation import parse, show
from fsconstraints.engineer.search import FormulaSearch
from fsconstraints.engineer.trees import columns
from fsconstraints.runtime.clock import Clock

NOISE = {"z", "z2", "z3", "zone"}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    monkeypatch.setattr(validation, "_FOLDS", 2)


def houses(seed, n=600):
    """The target follows the price relative to its city most, and a little the debt ratio."""
    rng = np.random.default_rng(seed)
    city = rng.integers(40, size=n)
    usual = rng.uniform(50, 300, 40)[city]
    X = pd.DataFrame({"price": usual * rng.uniform(0.6, 1.4, n), "city": [f"c{k}" for k in city]})
    X = X.assign(debt=rng.uniform(0, 50, n), income=rng.uniform(10, 100, n), z=rng.normal(size=n))
    X = X.assign(z2=rng.uniform(10, 100, n), z3=rng.uniform(1, 5, n))
    X["zone"] = rng.choice(list("abcdef"), n)
    return X, 6 * X.price / usual + X.debt / X.income + rng.normal(0, 0.15, n)


@pytest.mark.parametrize("seed", [3, 12])
def test_no_column_of_noise_is_used_beside_the_real_ones(seed):
    search = FormulaSearch(sample_of(*houses(seed)), 10, lambda trees: True, Clock(), 1)
    found = search.run(np.random.default_rng(0))
    assert parse("debt / income") in found.terms
    assert all(NOISE.isdisjoint(columns(tree)) for kind in found for tree in kind)


def test_the_columns_of_noise_are_in_doubt_but_not_one_with_a_curve():
    X, y = houses(0)
    y = y + X.price / 50 + X.debt / 20 + np.cos(X.z2 / 10)
    assert sample_of(X, y).doubtful == NOISE - {"z2"}


def test_a_strong_aggregate_gets_the_only_place():
    engineer = fs.FeatureEngineer(n_features=1, time_limit=None).fit(*houses(0))
    assert list(engineer.formulas_.sources) == ["price / mean(price by city)"]


def test_a_slope_for_each_level_is_found_saved_and_seen_by_the_rules(tmp_path):
    X = table(400, noise=0)[["a", "b"]].assign(plan=["yes", "no", 'so "so"', "no"] * 100)
    y = noisy((X.a - 3) * X.plan.map({"yes": 2, "no": -1, 'so "so"': 0}))
    engineer = fs.FeatureEngineer(n_features=1, time_limit=None).fit(X, y)
    (feature,) = engineer.formulas_
    # These are the true slopes less their mean, which the column itself gives a linear model.
    assert feature.formula.endswith('* lookup(plan, "no": -0.8, "so \\"so\\"": -0.2, "yes": 1)')
    assert feature.to_sympy().free_symbols >= set(sympy.symbols("a plan", real=True))
    engineer.formulas_.save(tmp_path / "f.json")
    made = fs.load_formulas(tmp_path / "f.json").compute(X)
    assert np.corrcoef(made[feature.name], y)[0, 1] > 0.9
    assert fs.Problem(X.join(made), y, "forbid plan", quality="correlation").check([feature.name])


def test_a_lookup_gives_0_for_a_new_or_missing_level_and_reads_other_spellings():
    text = '(a - 1) * lookup(kind, "007": -0.5, "São Paulo": 1, "true": 2)'
    assert show(parse(text)) == text
    new = pd.DataFrame({"a": 3, "kind": [7, "São Paulo", True, "new", None]})
    assert formulas_of(f=text).compute(new).f.tolist() == [-1, 2, 4, 0, 0]


@pytest.mark.parametrize("text", ['lookup(k, "a": b)', "lookup(k)", 'log(k, "a": 1)'])
def test_a_malformed_lookup_is_refused(text):
    with pytest.raises(fs.Error):
        parse(text)
