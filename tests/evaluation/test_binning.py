"""Learnt bins and splines, beside enumeration and the textbook formulas."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.linear.binning import BinPlan, learn_bins
from fsconstraints.evaluation.linear.coding import Coding
from fsconstraints.evaluation.linear.evidence import Evidence
from fsconstraints.evaluation.linear.splines import Spline


def bins_of(x, y, weights=None, is_category=False, **plan):
    weights = np.ones(len(x)) if weights is None else weights
    evidence = Evidence.of(Target(y * 1.0, np.array([0, 1])), weights * 1.0)
    return learn_bins(np.asarray(x, float), is_category, evidence, BinPlan(**plan))


def draw(seed, n=1500):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return rng, x, x + rng.logistic(size=n) > 1


@pytest.mark.parametrize("seed", range(6))
def test_the_bins_are_the_best_monotone_ones_with_the_least_share(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(8, 900, p=rng.dirichlet(np.full(8, 3)))
    y = rng.random(900) < np.linspace(*rng.uniform(0.2, 0.7, 2), 8)[x] + rng.normal(0, 0.05, 8)[x]

    def worth(cuts):
        at = np.searchsorted(cuts, x, side="right")
        rows = np.bincount(at, minlength=len(cuts) + 1)
        if rows.min() < 90:
            return -np.inf
        rates = np.bincount(at, y) / rows
        if not ((np.diff(rates) > 0).all() or (np.diff(rates) < 0).all()):
            return -np.inf
        return 2 * np.log(np.where(y, rates[at], 1 - rates[at])).sum() - len(cuts)

    every = (cuts for k in range(8) for cuts in itertools.combinations(range(1, 8), k))
    assert worth(bins_of(x, y, least_share=0.1).cuts) == pytest.approx(max(map(worth, every)))


def test_gaps_and_special_values_have_their_own_textbook_weights():
    _, x, y = draw(0)
    x[:30], x[30:70], x[70:73], x[73] = np.nan, -99.9, 999, np.inf
    bins = bins_of(x.astype(np.float32), y, special=(-99.9, 999.0))
    assert bins.labels()[-3:] == ["-99.9 (special)", "999 (special)", "(missing)"]
    assert bins.rows[-3:].tolist() == [40, 3, 31] and bins.rows[:-3].min() >= 75
    counts = pd.crosstab(bins.index(x), y, normalize="columns")
    textbook = np.log(counts[True].clip(lower=1e-9) / counts[False].clip(lower=1e-9)).to_numpy()
    assert np.delete(bins.woe, -2) == pytest.approx(np.delete(textbook, -2))
    assert bins.woe[-2] == 0  # Three rows are no evidence.
    assert (np.diff(bins.woe[:-3]) > 0).all()


def test_a_flag_is_labelled_by_its_two_values():
    _, x, y = draw(1)
    assert bins_of(x > 0, y).labels() == ["under 1 (no)", "1 or more (yes)", "(missing)"]


def test_a_trend_against_the_data_leaves_one_bin():
    _, x, y = draw(1)
    assert not bins_of(x, y, trend=-1).woe.any()
    assert bins_of(x, y, trend=1).cuts.tolist() == bins_of(x, y).cuts.tolist()


def test_bins_of_one_outcome_have_finite_weights_of_the_right_sign():
    x = np.arange(1000.0)
    bins = bins_of(x, x >= 990, cuts=(12.0, 990.0))
    assert np.isfinite(bins.woe).all() and bins.woe[1] < bins.woe[0] < 0 < bins.woe[2]


@pytest.mark.parametrize("is_category", [False, True])
def test_whole_weights_are_repeated_rows(is_category):
    rng, x, y = draw(2)
    x, weights = (x * 8 + 40).round(), rng.integers(1, 4, len(x))
    weighted = bins_of(x, y, weights, is_category)
    repeated = bins_of(x.repeat(weights), y.repeat(weights), None, is_category)
    assert weighted(x) == pytest.approx(repeated(x))


def test_rare_levels_are_told_apart_only_if_they_differ():
    rng, x, y = draw(3, 4000)
    assert bins_of(rng.integers(80, size=4000), y, is_category=True).information_value == 0
    codes = rng.permutation(80)[pd.qcut(x, 80, labels=False)]
    real = bins_of(codes, y, is_category=True)
    assert real.information_value > 0.5 and real.rows[:-2].min() >= 200
    assert real(np.array([80.0, np.nan])).tolist() == [0, 0]


def test_a_noisy_copy_with_many_levels_does_not_beat_the_number():
    rng, x, _ = draw(4, 3000)
    y = 0.6 * x + rng.logistic(size=3000) > 1
    X = pd.DataFrame({"x": x, "district": pd.qcut(x + rng.normal(0, 0.3, 3000), 120).astype(str)})
    problem = fs.Problem(X, y, quality=fs.Linear("woe"))
    assert problem.scores["district"] > problem.scores["x"]
    assert list(problem.best(1).features) == ["x"]


def test_a_spline_spans_the_textbook_basis_and_is_straight_outside():
    rng = np.random.default_rng(0)
    x, weights = rng.lognormal(size=400) * 1e6, rng.uniform(0.5, 2, 400)
    spline = Spline.fit(x, weights)
    *inner, before, last = spline.knots

    def cube(knot):
        return np.maximum(x - knot, 0) ** 3 / 1e18

    ours = np.vstack([np.ones(400), x / 1e6, spline(x)])
    for knot in inner:
        tails = cube(before) * (last - knot) - cube(last) * (before - knot)
        column = cube(knot) - tails / (last - before)
        assert np.linalg.lstsq(ours.T, column)[0] @ ours == pytest.approx(column, abs=1e-8)
    assert np.cov(ours[1:], aweights=weights, ddof=0)[1:] == pytest.approx(np.eye(3)[1:], abs=1e-9)
    for side in (1e15, -1e15):
        far = spline(side * np.array([1, 2, 3]))
        assert far[:, 2] - far[:, 1] == pytest.approx(far[:, 1] - far[:, 0])


@pytest.mark.parametrize("values", [[0, 1] * 50, [np.nan] * 99 + [1], range(12), [3] * 100])
def test_too_few_values_get_no_curve(values):
    table = Table([np.array(values, float)], np.zeros(1, np.int64), len(values))
    assert not Coding.fit(table, np.arange(1), np.ones(len(values)), "spline")[0].splines
