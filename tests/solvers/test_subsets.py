"""The search for the best linear model, and the queries on it, against brute force."""

import itertools
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from regressions import MODELS, case_for

import fsconstraints as fs
from fsconstraints.solvers.subsets import search

SEEDS = range(int(os.environ.get("FS_SUBSET_SEEDS", 6)))
for_models = pytest.mark.parametrize("model", MODELS)


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-6)


def named(selection):
    return frozenset(selection.features)


def apart(sets):
    """Whether sets of one size share at most half their features."""
    return all(2 * len(a & b) <= len(a) for a, b in itertools.combinations(sets, 2))


@for_models
@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_set_is_that_of_statsmodels(model, seed):
    case = case_for(model, seed)
    problem = case.problem()
    if not case.values:
        with pytest.raises(fs.Infeasible):
            problem.best(case.size)
        return
    best = problem.best(case.size)
    assert best.status == "optimal"
    assert best.objective == close(case.values[named(best)]) == max(case.values.values())
    assert set(map(frozenset, problem.valid_sets(case.size))) == set(case.values)


@for_models
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_alternatives(model, seed):
    case = case_for(model, seed, least=5, n_features=6, size=2 + seed % 2)
    problem, values = case.problem(), case.values

    def found(kind):
        result = problem.alternatives(3, case.size, 0.5, search=kind, over="all")
        sets = [named(each) for each in result]
        assert apart(sets) and [s.objective for s in result] == close([values[s] for s in sets])
        return sets

    sets = found("sequential")
    for i in range(min(3, len(sets) + 1)):
        others = [value for s, value in values.items() if apart([*sets[:i], s])]
        assert values[sets[i]] == close(max(others)) if i < len(sets) else not others
    triples = [[values[s] for s in t] for t in itertools.combinations(values, 3) if apart(t)]
    for total in (sum, min) if triples else ():
        assert total(map(values.get, found(total.__name__))) == close(max(map(total, triples)))
    assert found("replace") and found("balance")


@for_models
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_queries(model, seed):
    case = case_for(model, 100 + seed, least=4)
    problem, values, size = case.problem(), case.values, case.size
    top = max(values.values())

    near = {s for s, value in values.items() if value >= top - 0.3 * abs(top)}
    assert set(map(named, problem.near_best(0.3, size))) == near
    for name in case.names:
        having = [value for s, value in values.items() if name in s]
        lacking = [value for s, value in values.items() if name not in s]
        assert problem.why_not(name, size).loss == (close(top - max(having)) if having else None)
        losses = [option.loss for option in problem.substitutes(name, size, n=1).options]
        assert losses == close([max(having) - max(lacking)] if having and lacking else [])
    for row in problem.impact(size):
        looser = case.values_without(row.rule.text)
        assert row.cost == close(max(looser.values()) - top)
        assert row.pruned == pytest.approx(1 - len(values) / len(looser))
    front = []
    for s in sorted(values, key=lambda s: (case.cost(s), -values[s])):
        front += [s] * int(not front or values[s] > values[front[-1]])
    assert list(map(named, problem.frontier("sum(cost) + 0", size))) == front
    if top > 0:
        cheapest = problem.best(size, cheapest="sum(cost) + 0", within=0.3)
        assert case.cost(cheapest.features) == min(map(case.cost, near))


def correlated(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    y = X @ rng.normal(0, 0.2, n_features) + rng.normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x"), y


def r2(X, y, features, ridge=0):
    A = X[list(features)].to_numpy()
    A = np.vstack([(A - A.mean(axis=0)) / A.std(axis=0), np.sqrt(ridge) * np.eye(len(features))])
    b = np.append(y - y.mean(), np.zeros(len(features)))
    return 1 - ((b - A @ np.linalg.lstsq(A, b)[0]) ** 2).sum() / (b @ b)


def linear(X, y, rules=None, ridge=0, **options):
    return fs.Problem(X, y, rules, quality=fs.Linear(ridge=ridge), **options)


@pytest.mark.parametrize("classes", [False, True])
def test_split_trees_give_the_same_sets_on_any_number_of_cores(classes, monkeypatch):
    X, y = correlated(150, 16 if classes else 26)
    X["copy"], y = X["x1"], y > 0 if classes else y

    def sets(n_jobs):
        result = linear(X, y, "x0 -> x2\npositive(x3)", n_jobs=n_jobs).alternatives(2, 5)
        return [(named(each), each.status, each.quality) for each in result]

    whole, splits, split = sets(1), [], search.SubsetTree.split
    monkeypatch.setattr(search, "_ROUND_WORK", 2000)
    monkeypatch.setattr(search, "_WORK_PER_TREE", 2000)
    monkeypatch.setattr(search.SubsetTree, "split", lambda *a: splits.append(1) or split(*a))
    assert sets(1) == sets(2) == sets(4)
    assert splits and sets(2)[0][1:] == ("optimal", close(whole[0][2]))


@pytest.mark.parametrize("classes", [False, True])
def test_a_search_that_is_cut_short_has_a_true_bound(classes):
    X, y = correlated(200, 22 if classes else 45, seed=1)
    problem = linear(X, y > 0 if classes else y)
    top = problem.best(7).quality
    for seconds in (0.002, 0.02):
        early = problem.best(7, time_limit=seconds)
        assert early.quality - 1e-9 <= top <= early.bound + 1e-9


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-5, 1e-3])
def test_dependent_columns(noise):
    X, y = correlated(60, 7)
    wobble = np.random.default_rng(1).normal(size=60)
    X["sum"], X["copy"] = X["x0"] + X["x1"] + noise * wobble, -3 * X["x2"]
    y = y + wobble * (noise > 1e-6)
    exact = X.assign(sum=X["x0"] + X["x1"]) if noise < 1e-6 else X
    top = max(r2(exact, y, s) for s in itertools.combinations(X, 4))
    assert linear(X, y).best(4).quality == close(top)


@pytest.mark.parametrize("seed", range(4))
def test_the_signal_lies_in_two_near_dependences(seed):
    X, y = correlated(80, 8, seed)
    first, second = np.random.default_rng(seed + 9).normal(size=(2, 80))
    X["a"], X["b"] = X["x0"] + X["x1"] + 5e-6 * first, X["x2"] - X["x3"] + 1e-5 * second
    y = y + 2 * (first + second)
    top = max(r2(X, y, s) for s in itertools.combinations(X, 7))
    assert linear(X, y).best(7).quality == close(top)


@pytest.mark.parametrize("ridge", [0, 3])
def test_more_features_than_rows(ridge):
    X, y = correlated(10, 16)
    top = max(r2(X, y, s, ridge) for s in itertools.combinations(X, 3))
    assert linear(X, y, ridge=ridge).best(3).quality == close(top)
    result = linear(X, y, ridge=ridge).alternatives(1, 11, time_limit=5)
    assert any(notice.startswith("Set 1 has") for notice in result.notices) == (not ridge)


def test_a_perfect_fit_takes_no_further_feature():
    X, _ = correlated(50, 8)
    best = linear(X, X["x1"] - 2 * X["x5"]).best((1, 5))
    assert named(best) == {"x1", "x5"} and best.status == "optimal"


def test_a_constant_that_a_rule_names_is_reported():
    X, y = correlated(50, 4)
    with pytest.warns(UserWarning, match="no unique fit.*one"):
        best = linear(X.assign(one=1.0), y, "require one").best(3)
    assert best.quality == close(max(r2(X, y, s) for s in itertools.combinations(X, 2)))


def separating(kind):
    X, y = correlated(120, 5)
    if kind == "complete":
        return X, X["x0"] + X["x1"] > 0
    flag = np.isin(np.arange(120), np.flatnonzero(y > 0)[: 2 if kind == "rare" else 25])
    if kind == "cox":
        return X.assign(x0=flag * 1), fs.Survival(np.ceil(np.exp(-y)), ~flag)
    return X.assign(x0=flag * 1), y > 0


@pytest.mark.parametrize("kind", ["complete", "quasi", "rare", "cox"])
def test_a_set_without_a_finite_fit_is_never_best_without_a_word(kind):
    X, y = separating(kind)
    problem, word = linear(X, y, "require x0"), "separates the outcomes"
    with pytest.warns(UserWarning, match=word):
        assert problem.best(2).status == "optimal"
    with pytest.warns(UserWarning, match=word):
        fs.ConstrainedSelector(rules="require x0", size=2, quality="linear").fit(X, y)
    answers = [
        problem.alternatives(2, 2),
        problem.near_best(0.1, 2),
        problem.why_not("x3", 2),
        problem.substitutes("x1", 2),
        problem.impact(2),
        problem.frontier("size", (1, 2)),
    ]
    assert [word in " ".join(str(answer).split()) for answer in answers] == [True] * 6
    with warnings.catch_warnings(action="error"):
        assert linear(X, y, "require x0", ridge=1).best(2).status == "optimal"
