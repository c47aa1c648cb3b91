"""The default gate, which asks a linear model and boosted trees."""

import numpy as np
from engineer_support import noisy, table

import fsconstraints as fs
from fsconstraints.engineer.choices import best_by_default, default_choices
from fsconstraints.engineer.notation import parse
from fsconstraints.engineer.search import Candidates

TERMS = tuple(map(parse, ["a * b", "log(a)", "c / d"]))
CHOICES = default_choices(Candidates(TERMS, (parse("a - b"),)), 10)


def scores(*means):
    """Each choice's lead over the first has a standard error of about 0.01."""
    spread = np.r_[0, np.random.default_rng(0).normal(0, 0.01, 50)]
    return np.array(means)[:, None] + np.outer(np.arange(len(means)) > 0, spread)


def test_formulas_that_harm_the_trees_are_refused_however_much_a_linear_model_gains():
    linear = scores(0.1, 0.3, 0.9, 0.9)
    assert best_by_default(CHOICES, linear, scores(0.5, 0.5, 0.5, 0.5)) == 2
    assert best_by_default(CHOICES, linear, scores(0.5, 0.5, 0.47, 0.47)) == 1
    assert best_by_default(CHOICES, linear, scores(0.5, 0.47, 0.47, 0.47)) == 0


def test_formulas_that_help_the_trees_alone_are_kept():
    assert best_by_default(CHOICES, scores(*[0.5] * 4), scores(0.5, 0.5, 0.5, 0.6)) == 3


def test_formulas_that_save_next_to_nothing_are_not_kept():
    assert best_by_default(CHOICES, scores(0.5, 0.502, 0.502, 0.502), scores(*[0.5] * 4)) == 0


def test_the_features_for_trees_share_the_room():
    found = Candidates(TERMS, tuple(map(parse, ["a - b", "a + c"])))
    assert default_choices(found, 3)[-1] == (*TERMS[:2], found.for_trees[0])
    assert default_choices(found, 1)[-2:] == [TERMS, found.for_trees[:1]]
    assert default_choices(Candidates(), 10) == [()] * len(CHOICES)


def test_a_difference_is_found_for_trees_though_a_linear_model_needs_none():
    X = table(500, noise=1)
    X["b"] = X.a + X.b / 10
    engineer = fs.FeatureEngineer(time_limit=None, holdout=0.2).fit(X, noisy(X.a - X.b, 0.2))
    assert "a - b" in engineer.formulas_.sources
    plain, engineered = engineer.validation_.trees
    assert engineered > plain + 0.1 and "boosted trees" in str(engineer.validation_)
