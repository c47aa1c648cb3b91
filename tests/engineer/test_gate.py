"""The default gate, which asks a linear model and boosted trees."""

import numpy as np
import pandas as pd
from engineer_support import noisy, sample_of, table

import fsconstraints as fs
from fsconstraints.engineer.choices import (
    best_by_default,
    best_for_model,
    default_choices,
    reconciled,
)
from fsconstraints.engineer.notation import parse
from fsconstraints.engineer.search import Candidates
from fsconstraints.engineer.trees import columns

TERMS = tuple(map(parse, ["a * b", "log(a)", "c / d"]))
GAP, SUM, BEND = map(parse, ["a - b", "a + 2 * c", "abs(b - 3)"])
FOUND = Candidates(TERMS, (GAP,), (SUM,), minor=(BEND,), curves=(TERMS[1], BEND))
CHOICES = default_choices(FOUND, 10)


def scores(*means):
    """Each choice's lead over the first has a standard error of about 0.01."""
    spread = np.r_[0, np.random.default_rng(0).normal(0, 0.01, 50)]
    return np.array(means)[:, None] + np.outer(np.arange(len(means)) > 0, spread)


def test_formulas_that_harm_the_trees_are_refused_however_much_a_linear_model_gains():
    linear = scores(0.1, 0.3, *[0.9] * 4)
    assert best_by_default(CHOICES, linear, scores(*[0.5] * 6)) == 2
    assert best_by_default(CHOICES, linear, scores(0.5, 0.5, *[0.47] * 4)) == 1
    assert best_by_default(CHOICES, linear, scores(0.5, *[0.47] * 5)) == 0


def test_formulas_that_help_the_trees_alone_are_kept():
    assert best_by_default(CHOICES, scores(*[0.5] * 6), scores(*[0.5] * 3, *[0.6] * 3)) == 3


def test_a_weighted_sum_is_kept_only_for_a_clear_gain():
    linear = scores(0.1, 0.1, *[0.5] * 4)
    assert SUM not in CHOICES[best_by_default(CHOICES, linear, scores(*[0.5] * 4, 0.501, 0.501))]
    with_sum = CHOICES[best_by_default(CHOICES, linear, scores(*[0.5] * 4, 0.52, 0.521))]
    assert SUM in with_sum and GAP not in with_sum


def test_a_set_that_only_the_folds_have_found_does_not_displace_another():
    choices = [(), (), TERMS, (), (), ()]
    assert best_for_model(choices, scores(0.1, 0.1, 0.3, 0.9, 0.3, 0.3)) == 2


def test_formulas_that_save_next_to_nothing_are_not_kept():
    assert best_by_default(CHOICES, scores(0.5, *[0.502] * 5), scores(*[0.5] * 6)) == 0


def test_the_features_for_trees_share_the_room():
    found = Candidates(TERMS, tuple(map(parse, ["a - b", "a + c"])))
    assert default_choices(found, 3)[-1] == (*TERMS[:2], found.for_trees[0])
    assert default_choices(found, 1)[2:4] == [TERMS[:1], found.for_trees[:1]]
    assert default_choices(FOUND, 4)[-2:] == [(*TERMS, SUM), (*TERMS[:2], GAP, SUM)]
    assert CHOICES[-1] == (*TERMS, GAP, SUM, BEND)
    assert default_choices(Candidates(), 10) == [()] * len(CHOICES)


def test_a_difference_is_found_for_trees_though_a_linear_model_needs_none():
    X = table(500, noise=1)
    X["b"] = X.a + X.b / 10
    engineer = fs.FeatureEngineer(time_limit=None, holdout=0.2).fit(X, noisy(X.a - X.b, 0.2))
    assert "a - b" in engineer.formulas_.sources
    plain, engineered = engineer.validation_.trees
    assert engineered > plain + 0.1 and "boosted trees" in str(engineer.validation_)


def test_trees_get_a_weighted_sum_for_a_target_that_is_one():
    X = table(500, noise=1)
    y = noisy(4 * X.a - 3 * X.b + 2 * X.c + X.d)
    engineer = fs.FeatureEngineer(time_limit=None, holdout=0.2).fit(X, y)
    assert "a - 0.75 * b + 0.5 * c + 0.25 * d" in [each.formula for each in engineer.formulas_]
    plain, engineered = engineer.validation_.trees
    assert 1 - engineered < (1 - plain) / 2


def test_a_sum_that_repeats_a_feature_for_trees_is_dropped():
    X = table()
    found = Candidates(TERMS, (GAP,), (parse("b - a"), SUM))
    choice = default_choices(found, 10)[-1]
    assert reconciled(choice, found, sample_of(X, noisy(X.a)), bool) == (*TERMS, GAP, SUM)


def test_a_set_that_breaks_a_budget_keeps_its_terms_and_sums():
    def two_columns(trees):
        return len(set().union(*map(columns, trees))) <= 2

    X, ratio = table(), parse("a / c")
    found = Candidates((TERMS[1],), (GAP, ratio), (SUM,), minor=(BEND,))
    choice = default_choices(found, 10)[-1]
    assert reconciled(choice, found, sample_of(X, noisy(X.a)), two_columns) == (
        TERMS[1],
        ratio,
        SUM,
    )


def test_a_named_model_gets_a_curve_where_a_product_would_crowd_out_better_columns():
    X = table(400, noise=1).rename(columns={"n0": "e"})
    y = noisy((X.a - 3) * (X.b - 3) + 2 * abs(X.c - 3) + X.c + 3 * X.d + 3 * X.e, 0.1)
    engineer = fs.FeatureEngineer("count(features) <= 3", estimator="linear", time_limit=None)
    assert engineer.fit(X, y).formulas_.columns == ("c",)


def test_a_target_that_only_trees_can_predict_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 3000, (500, 2)), columns=["a", "b"])
    y = np.sin((X.a + X.b) / 500) + rng.normal(0, 0.1, 500)
    plain, engineered = fs.FeatureEngineer().fit(X + 100_000, y).validation_.trees
    assert 1 - engineered < 0.8 * (1 - plain)
    named = fs.FeatureEngineer(estimator="lightgbm").fit(X + 1.7e9, y).validation_
    assert named.engineered > named.plain
