"""The target, and whether it is classes or a quantity."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.arrays import Floats, Ints
from fsconstraints.data.table import Column, Values, encode, type_column
from fsconstraints.errors import Error, one_of

TASKS = ("classification", "regression")


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats
    """The quantity, or each row's index into `classes`."""
    classes: Values | None = None
    """The labels as the user gave them, in order of appearance. None for regression."""

    def take(self, rows: Ints) -> Target:
        return replace(self, values=self.values[rows])

    @property
    def column(self) -> Column:
        return Column(self.values, 0 if self.classes is None else len(self.classes))


def type_target(series: pd.Series[Any], task: str | None) -> Target:
    """The target of every row, NaN where it is missing."""
    if task is not None:
        one_of("task", task, TASKS)
    column = type_column(series)
    values = column.values.astype(np.float64)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        what = "only one value" if len(distinct) else "no values"
        raise Error(f"The target has {what}, so there is nothing to predict. Check the column.")
    if np.isinf(distinct).any():
        raise Error("The target has infinite values. Replace them or drop their rows.")
    if task is None:
        task = TASKS[0] if column.levels or _look_like_classes(distinct, counts) else TASKS[1]
    if task == "regression":
        if column.levels:
            raise Error(
                f"Regression needs a numeric target, but it holds labels such as "
                f"{series.dropna().iloc[0]!r}. Convert it to numbers, or use classification."
            )
        return Target(values)
    if len(distinct) > max(10, counts.sum() / 2):
        raise Error(
            f"The target has {len(distinct)} classes in {counts.sum()} rows, too many to learn. "
            "If it is a quantity, give it as numbers and use regression."
        )
    codes, classes = encode(series)
    return Target(np.where(codes < 0, np.nan, codes), classes)


def _look_like_classes(distinct: Floats, counts: Ints) -> bool:
    """Two values, a few repeated integers, or up to 30 consecutive ones of similar frequency."""
    n, span = len(distinct), distinct[-1] - distinct[0]
    if n == 2:
        return True
    if n > 30 or (distinct != np.floor(distinct)).any():
        return False
    if n <= 10:
        return bool(counts.sum() >= n * (2 if span < 100 else 10))
    return bool(span == n - 1 and distinct[0] in (0, 1) and counts.min() >= 5 + counts.max() / 4)
