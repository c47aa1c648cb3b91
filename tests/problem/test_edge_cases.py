"""Faults that users of other selectors have reported, each with its right value."""

import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.quality import QUALITIES

Y = np.repeat([0, 1], 6)
WEAK = np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1])
NOISE = np.tile([0, 1], 6)
THREE = pd.DataFrame({"good": Y, "weak": WEAK, "noise": NOISE})
SOLVERS = ["auto", "cpsat", "z3"]


def pick(X, y=Y, rules=None, **options):
    (name,) = fs.Problem(pd.DataFrame(X), y, rules, **options).best(1).features
    return name


def chance_information(counts, other_counts):
    """The mean mutual information of two shuffled columns, from the hypergeometric law."""
    n = sum(counts)
    return sum(
        math.comb(a, k) * math.comb(n - a, b - k) / math.comb(n, b) * k * math.log(n * k / a / b)
        for a, b in itertools.product(counts, other_counts)
        for k in range(1, min(a, b) + 1)
    ) / n  # fmt: skip


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("value", [4.2, 0.1])
def test_a_constant_scores_zero(quality, value):
    problem = fs.Problem(pd.DataFrame({"constant": value, "weak": WEAK}), Y, quality=quality)
    assert problem.scores["constant"] == 0
    assert problem.best(1).features == {"weak"}


@pytest.mark.parametrize("kind", [int, float, "category"])
def test_bins_keep_a_dependency(kind):
    x = pd.Series([0] * 9 + [5] * 3)
    score = fs.Problem(x.astype(kind).to_frame("x"), x > 0, quality="mi").scores["x"]
    assert score + chance_information([9, 3], [9, 3]) == pytest.approx(0.562335, abs=2e-6)


def test_an_identifier_is_left_out_and_distinct_floats_are_not():
    X = pd.DataFrame({"weak": WEAK, "code": [*"abcdefghijkl"], "x": 10 * Y + np.arange(12) / 100})
    result = fs.Problem(X, Y).alternatives(1, 1)
    assert result[0].features == {"x"}
    assert any("Left out" in notice and "code" in notice for notice in result.notices)


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize(
    "good", [np.where(np.isin(range(12), [0, 11]), np.nan, Y), np.where(Y, "red", "blue")]
)
def test_missing_and_text_values_are_used(quality, good):
    assert pick({"good": good, "weak": WEAK, "noise": NOISE}, quality=quality) == "good"


def test_rows_are_matched_by_position():
    shifted = fs.Problem(THREE.set_axis(range(100, 112)), pd.Series(Y))
    assert shifted.scores == fs.Problem(THREE, Y).scores


@pytest.mark.parametrize(
    "y", [np.where(Y, "ill", "well"), Y == 1, 3 + 4 * Y, pd.Categorical(Y, categories=[0, 1, 2])]
)
def test_the_spelling_of_classes_does_not_matter(y):
    problem = fs.Problem(THREE, y)
    assert problem.task == "classification"
    assert problem.scores == pytest.approx(fs.Problem(THREE, Y).scores)


def test_integer_prices_are_regression_unless_told_otherwise():
    prices = 100_000 + 7_350 * np.arange(12)
    assert "regression" in str(fs.Problem(THREE, prices).alternatives(1, 1))
    assert fs.Problem(THREE, Y, task="regression").task == "regression"


def test_repeated_names_are_refused():
    X = pd.DataFrame(np.c_[WEAK, NOISE, Y], columns=["dose", "dose", "outcome"])
    with pytest.raises(fs.Error, match=r"1 and 2 .*'dose'"):
        fs.Problem(X, "outcome")


def test_integer_names_are_labels():
    assert pick({2: Y, 0: NOISE, 1: WEAK}, rules="forbid `2`") == "1"


def test_a_correlation_limit_ignores_order_and_sign():
    a, c = np.array([1, -1, 1, -1]), np.array([1, 1, -1, -1])
    X = pd.DataFrame({"a": a, "c": c, "b": a + c, "d": -a})
    scores = {"a": 3, "c": 3, "b": 4, "d": 1}
    for order in itertools.permutations(X):
        problem = fs.Problem(
            X[list(order)], [0, 1, 0, 1], "correlation(features) <= 0.6", None, scores
        )
        assert problem.best().features == {"a", "c"}


TIES = """
import sys, pandas as pd, fsconstraints as fs
X = pd.DataFrame({name: [0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1] for name in sys.argv[1]})
problem = fs.Problem(X, [0] * 6 + [1] * 6, "count({p, q, r}) <= 2", n_jobs=int(sys.argv[2]))
print(*(name for selection in problem.alternatives(3, 1) for name in selection.features))
"""


def test_ties_do_not_move_between_runs():
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", TIES, order, jobs], env=os.environ | {"PYTHONHASHSEED": jobs}
        )
        for order, jobs in [("pqr", "1"), ("rpq", "2")]
    }
    assert [sorted(output.split()) for output in outputs] == [[b"p", b"q", b"r"]]


def test_more_is_asked_than_exists():
    problem = fs.Problem(THREE, Y)
    assert problem.best((1, 5)).features == {"good", "weak"}
    with pytest.raises(fs.Infeasible, match="size 5, with only 3 to choose from"):
        problem.best(5)
    result = problem.alternatives(4, 2, tau=0)
    assert {s.features for s in result} == set(map(frozenset, itertools.combinations(THREE, 2)))
    assert result.stop == "exhausted"
    assert "Found 3 of the 4 sets" in result.notices[-1]


@pytest.mark.parametrize("search", ["sequential", "replace", "balance"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_no_code_path_skips_a_rule(search, solver):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 300))).assign(good=Y, noise=NOISE)
    problem = fs.Problem(X, Y, "count(features) <= 2\nrequire noise")
    try:
        result = problem.alternatives(search=search, solver=solver, time_limit=0.01)
    except fs.OutOfTime:
        result = problem.alternatives(1, search=search, solver=solver)
    assert all("noise" in s.features and len(s.features) <= 2 for s in result)


def test_noise_scores_near_chance_on_held_out_rows():
    scores = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(40, 1000))
        problem = fs.Problem(X, np.arange(40) % 2, holdout=0.3, random_state=seed, n_jobs=1)
        result = problem.alternatives(1, 10)
        scores.append(result[0].holdout)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.2)
    assert "Search score" in str(result)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("costs", "limit", "best"), [([0.1, 0.2], 0.3, {"a", "b"}), ([0.29, 0.57], 0.85, {"a"})]
)
def test_decimal_costs_are_exact(solver, costs, limit, best):
    attributes = pd.DataFrame({"cost": costs}, index=["a", "b"])
    problem = fs.Problem.from_scores({"a": 2, "b": 1}, None, f"sum(cost) <= {limit}", attributes)
    assert problem.best(solver=solver).features == best


def test_tau_is_exact():
    first, second = fs.Problem.from_scores(np.arange(1.0, 31)).alternatives(2, 10, tau=0.9)
    assert first.features & second.features == {"x29"}


def test_attributes_are_matched_by_name():
    costs = pd.DataFrame({"name": ["noise", "other", "good", "weak"], "cost": [1, 1, 9, 2]})
    assert pick(THREE, rules="sum(cost) <= 2", attributes=costs) == "weak"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scores", [1e-7 + 1e-12 * np.arange(10), np.logspace(-9, 0, 10)])
def test_small_scores_are_told_apart(solver, scores):
    rules = "x9 and count({x2, x3, x4, x5, x6, x7, x8}) == 0"
    best = fs.Problem.from_scores(scores, rules=rules).best(2, solver=solver)
    assert (best.features, best.status) == ({"x1", "x9"}, "optimal")
