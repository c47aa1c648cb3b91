"""No formula has a pole, a jump or an extreme value on a plausible row."""

import numpy as np
import pytest
from engineer_support import noisy, sample_of, table

import fsconstraints as fs
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.evolution import Breeder
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.merit import MeritScorer
from fsconstraints.engineer.notation import parse
from fsconstraints.engineer.safety import Guard, plausible_range
from fsconstraints.engineer.trees import TreeEvaluator

X = table(noise=0).assign(c=lambda X: X.c - 3, d=lambda X: X.d.round() - 1)
VALUES = {name: X[name].to_numpy() for name in X}
RANGES = {name: plausible_range(values) for name, values in VALUES.items()}


@pytest.mark.parametrize(
    "text",
    [
        *("a / c", "a / d", "a / (a - b)", "1 / (a - 5.2)", "1 / (d + 0.001)", "c / abs(c)"),
        *("log(d)", "log(abs(c))", "sqrt(a - 1)", "tanh(100 * c)", "1 / (c^2 + 0.0001)"),
    ],
)
def test_poles_and_jumps_in_or_near_the_range_are_seen(text):
    assert not Guard(RANGES, VALUES).is_smooth(parse(text))


@pytest.mark.parametrize(
    "text", ["a / b^2", "c / (d + 1)", "log(a)", "sqrt(d)", "tanh(c)", "a / mean(a by k)"]
)
def test_ordinary_formulas_pass(text):
    assert Guard(RANGES, VALUES).is_smooth(parse(text))


def test_the_bounds_hold_on_random_rows_and_on_corners():
    rng, guard = np.random.default_rng(0), Guard(RANGES, VALUES)
    rows = {n: np.r_[rng.uniform(*span, 500), rng.choice(span, 99)] for n, span in RANGES.items()}
    trees = list(filter(guard.is_smooth, Breeder(list(X), rng).random_trees(400)))
    assert 100 < len(trees) < 400
    for tree in trees:
        (low, high), values = guard.bounds(tree), TreeEvaluator(rows)(tree)
        assert np.all((low - 1e-9 <= values) & (values <= high + 1e-9))


def test_a_formula_that_is_both_unsafe_and_too_long_never_wins():
    scorer = MeritScorer(sample_of(X, noisy(X.a * X.b)), [])
    merits = scorer.merits([parse("a * b"), parse("a * b * d * (b + 1) / (c - 0.5)")])
    assert merits.argmax() == 0 and merits[1] == -np.inf


def test_a_pole_is_allowed_only_if_the_target_has_it():
    law = X.a / X.c
    assert sample_of(X, noisy(law)).is_safe(parse("a / c"))
    assert not sample_of(X, noisy(law)).is_safe(parse("a / (c - 0.3)"))
    assert not sample_of(X, noisy(np.tanh(law))).is_safe(parse("a / c"))


@pytest.mark.parametrize("offset", [1e8, -1e8])
def test_a_formula_far_from_zero_keeps_its_values_in_single_precision(offset):
    far = X.assign(a=X.a + offset)
    made = finished([parse("a + b")], Dataset(far, noisy(X.b)), np.arange(len(X))).compute(far)
    assert np.corrcoef(made.iloc[:, 0].astype(np.float32), X.a + X.b)[0, 1] > 0.9999


def test_a_step_in_the_target_gives_smooth_formulas_with_moderate_values():
    y = noisy(np.sign(X.c) * X.a + X.b / (X.d + 0.2), 0.1)
    formulas = fs.FeatureEngineer(estimator="linear", time_limit=None).fit(X, y).formulas_
    assert formulas and all(Guard(RANGES, VALUES).is_smooth(each.tree) for each in formulas)
    known, new = formulas.compute(X), formulas.compute(table(2000, noise=0, low=-9, high=9))
    margin = 0.27 * (known.max() - known.min())
    assert ((known.min() - margin <= new) & (new <= known.max() + margin)).all(axis=None)
