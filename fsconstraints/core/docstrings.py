"""The text of parameters that many public functions share, written once."""

from __future__ import annotations

import re
import textwrap
from typing import TypeVar

T = TypeVar("T")

PARAMETERS = {
    "X": """X : DataFrame or array of shape (n_samples, n_features)
    The table. It may hold text, dates and gaps. The columns of an array are named x0, x1...""",
    "y": """y : array-like of shape (n_samples,), or the name of a column of X
    The target. Values are matched to the rows by position.""",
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
    "random_state": """random_state : int, default=0
    The seed. The same seed gives the same answer.""",
    "n_jobs": """n_jobs : int, default=-1
    How many cores to use, or -1 for all. The answer does not depend on it.""",
}

_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)


def documented(described: T) -> T:
    """Replace each line `{name}` of a docstring with that entry of `PARAMETERS`."""
    if described.__doc__:
        described.__doc__ = _PLACEHOLDER.sub(
            lambda line: textwrap.indent(PARAMETERS[line[2]], line[1]), described.__doc__
        )
    return described
