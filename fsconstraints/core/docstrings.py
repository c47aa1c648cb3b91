"""The text of parameters that many public functions share, written once."""

from __future__ import annotations

import re
import textwrap
from typing import TypeVar

T = TypeVar("T")

PARAMETERS = {
    "X": """X : DataFrame or array of shape (n_samples, n_features)
    The table. It may hold text, dates and gaps. The columns of an array are named x0, x1...""",
    "new_X": """X : DataFrame or array
    A table that has the model's `columns`, in any order. No other column is read.""",
    "point_scale": """base_score, base_odds : float, default=None
    A case with odds of `base_odds` to 1 for the good class scores `base_score`. The defaults are
    600 and 50, or those with which the command line saved the model.
pdo : float, default=None
    The points that double the odds. The default is 20, or as saved.
good : class label, default=None
    The class that higher scores favour. The default is the commoner one, or as saved.
rounded : bool, default=None
    Whether each bin's points are rounded to a whole number. The default is False, or as saved.""",
    "y": """y : array-like of shape (n_samples,), or the name of a column of X
    The target. Values are matched to the rows by position.""",
    "any_y": """y : array-like, Survival, or the names of one or more columns of X
    The target, or several quantities. Values are matched to the rows by position.""",
    "rules": """rules : str, Path, rule, callable or a list of these, default=None
    What every feature set must obey: text in the rule language, a rules file, rules built with
    `fsconstraints.rules`, or a function that accepts or rejects a set.""",
    "attributes": """attributes : path, DataFrame, Series or mapping, default=None
    Facts about the features that rules can use, such as costs, with a row for each feature.""",
    "groups": """groups : array-like of shape (n_samples,), or the name of a column, default=None
    Rows of one group, such as one patient, stay on one side of every split.""",
    "time": """time : array-like of shape (n_samples,), or the name of a column, default=None
    When each row was observed. Every split then tests on later rows than it trains on.""",
    "ignore": """ignore : list of column names, default=()
    Columns that are not features.""",
    "size": """size : int, (int, int) or None, default=None
    The number of features, or the fewest and the most. With None a budget or a limit on the count
    in the rules decides, and without one a set has at most ten features.""",
    "cases": """X : DataFrame, array or list of dicts
    The cases: a table, or records in which objects and lists nest to any depth.""",
    "training_labels": """y : array-like of shape (n_cases,), or the name of a field
    The labels. With a schema file, the default is its field of type "label".""",
    "test_labels": """y : array-like of shape (n_cases,), or the name of a field, default=None
    The labels. The default is the field that held them in `fit`.""",
    "validation_cases": """validation : tuple (X, y), default=None
    The cases on which the best checkpoint is chosen. By default they are a fifth of `X`.
groups : array-like of shape (n_cases,), or the name of a field, default=None
    Cases of one group stay on one side of that split.""",
    "random_state": """random_state : int, default=0
    The seed. The same seed gives the same answer.""",
    "n_jobs": """n_jobs : int, default=-1
    How many cores to use, or -1 for all. The answer does not depend on it.""",
    "quality": """quality : str, estimator, Series, mapping or ModelScore, default="auto"
    What makes a set good. "auto" looks for the sets that cross-validate best. A white-box quality,
    such as "gain" or "linear", gives proofs. It may also be an estimator whose importances count,
    a score for each feature, or a model's cross-validated score as "model" or a `ModelScore`.""",
    "problem_task": """task : {"classification", "regression"} or None, default=None
    The kind of target. With None, its values decide.""",
    "checked_size": """size : int, (int, int) or None, default=None
    A number of features, or the fewest and the most, to treat as one more rule.""",
    "features": """features : list of str, FeatureSet or Selection
    The set.""",
    "subject": """feature : str, list of str or Expression
    A feature's name, a list of names, or a group in the rule language, such as
    'where(feed == "day")'. A column's own name wins over a reading as a group.""",
    "tau": """tau : float, default=0.5
    The least distance between any two sets, up to 1, at which they share nothing.""",
    "search_tau": """tau : float or "auto", default=0.5
    The least distance between any two sets, up to 1, at which they share nothing. Under the
    default quality, "auto" makes them as different as they can be while they stay statistically
    tied with the best.""",
    "search": """search : {"sequential", "sum", "min", "replace", "balance"}, default="sequential"
    "sequential" finds one set after another. "sum" and "min" choose them together, for the best
    total or the best weakest set. "replace" and "balance" are quick heuristics. All but the first
    need a white-box quality, so under the default quality they use "gain".""",
    "distance": """distance : str, default="dice"
    The name of the distance between two sets.""",
    "over": """over : str or None, default=None
    What the distance counts: "all" features, a group or a family. With None it counts the
    "optional" features, which not every valid set has.""",
    "away_from": """away_from : list of sets, default=()
    Sets from which every new set also keeps its distance.""",
    "solver": """solver : str, default="auto"
    The engine of an exact search. "auto" chooses one. Under the default quality, naming an engine
    makes the search use "gain".""",
    "search_time_limit": """time_limit : float, None or "auto", default="auto"
    Seconds for the whole search, or None for no limit. "auto" is 60, or none for a black box.""",
    "query_time_limit": """time_limit : float or None, default=60
    Seconds for the whole query, or None for no limit.""",
    "method": """method : str, MarlfsConfig or callable, default="auto"
    What chooses the sets to score, under the default quality or a black box: "marlfs" (the
    pretrained agents), "bayes" (a Gaussian process), "paper" or "greedy". "auto" takes the agents
    under the default quality, and "bayes" for a black box.""",
    "search_evaluations": """evaluations : int, default=None
    How many sets a black box may score or, under the default quality, how many are scored for
    each set that is returned. With None, it depends on what is asked.""",
    "checkpoint": """checkpoint : str or Path, default=None
    A file that keeps the scores of sets, so that a later search need not repeat them.""",
    "cheapest": """cheapest : str, default=None
    A cost, as `Problem.frontier` takes it. The sets are then the cheapest of those that are
    nearly as good as the best, and each has a `cost`.""",
    "within": """within : float or "level", default=None
    With `cheapest`, the share by which a set may fall short of the best. None is 0.05, and
    "level" allows any loss that the data cannot tell from none.""",
    "options": """**options
    Further parameters of `Problem.alternatives`.""",
}

_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)


def documented(described: T) -> T:
    """Replace each line `{name}` of a docstring with that entry of `PARAMETERS`."""
    if described.__doc__:
        described.__doc__ = _PLACEHOLDER.sub(
            lambda line: textwrap.indent(PARAMETERS[line[2]], line[1]), described.__doc__
        )
    return described
