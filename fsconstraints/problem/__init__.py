"""A table, a target and rules, and everything that can be asked of them."""

from fsconstraints.problem.resampling import Resampling
from fsconstraints.problem.space import Space
from fsconstraints.problem.why import Why


class Problem(Resampling, Why, Space):
    """Which features of `X` best predict `y`, within the rules?

    `y`, `groups`, `time` and `sample_weight` are matched to the rows by position, or name a column
    of `X`. `quality` is a name, an estimator's importances, given scores, or a `ModelScore`.
    `rules` is text, a `Path`, rules built in Python, a function of a set, or a list of these.
    `derived` adds a `FeatureEngineer`'s formulas as features, whose sources the rules see.
    With a `holdout` share, sets are chosen on the other rows and scored on those.
    """
