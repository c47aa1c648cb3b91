"""A number for each level of a category. Means and counts never read the target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.schema import labels_in, note_unseen, places_among
from fsconstraints.engineer.trees import Operation

_FEWEST_FOR_MEAN, _FEWEST_FOR_COUNT, _MOST_LEVELS = 5, 2, 1000
"""The rows that a level needs to have a value of its own, and how many levels may have one."""


def by_level(codes: Ints, values: Floats | None) -> tuple[Ints, Floats, float]:
    """Return the common levels, the mean of `values` in each, and the mean for any other level.

    Without `values` the rows are counted, and any other level counts 1. The code -1 is a gap.
    """
    finite = np.ones(len(codes), bool) if values is None else np.isfinite(values)
    counted = finite & (codes >= 0)
    sizes = np.bincount(codes[counted])
    levels = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    levels = levels[sizes[levels] >= (_FEWEST_FOR_COUNT if values is None else _FEWEST_FOR_MEAN)]
    if values is None:
        return levels, sizes[levels].astype(np.float64), 1.0
    means = np.bincount(codes[counted], values[counted] / sizes[codes[counted]])
    return levels, means[levels].astype(np.float64), float((values[finite] / finite.sum()).sum())


@dataclass(frozen=True, eq=False)
class Category:
    """A category on the rows of one search, as codes. The code -1 is a gap."""

    codes: Ints
    labels: Sequence[str]
    """Each code's label, as the table spells it."""

    @classmethod
    def of(cls, column: pd.Series[Any]) -> Category:
        codes, labels = labels_in(column)
        known, firsts = np.unique(codes, return_index=True)
        for code, value in zip(known, column.iloc[firsts], strict=True):
            if code >= 0 and isinstance(value, str):
                labels[code] = value.strip()
        return cls(codes, labels)

    def by_row(self, values: Floats | None, n_train: int) -> Floats:
        """Return each row's mean or count, as the first `n_train` rows give it for its level."""
        known = None if values is None else values[:n_train]
        levels, found, other = by_level(self.codes[:n_train], known)
        table = np.full(len(self.labels) + 1, other)
        table[levels] = found
        return table[self.codes]

    def looked_up(self, lookup: Operation) -> Floats:
        """Return each row's number in a `lookup`."""
        numbers = dict(lookup.levels)
        return np.array([*(numbers.get(label, 0.0) for label in self.labels), 0.0])[self.codes]


@dataclass(frozen=True)
class Aggregate:
    """A number for each common level of a category, and `other` for a rare, new or missing one."""

    levels: Mapping[str, float]
    other: float

    @classmethod
    def fit(cls, category: pd.Series[Any], values: Floats | None) -> Aggregate:
        """Find the means of `values` or, without them, count the rows."""
        codes, labels = labels_in(category)
        levels, found, other = by_level(codes, values)
        return cls(
            dict(sorted((labels[k], float(x)) for k, x in zip(levels, found, strict=True))), other
        )

    @classmethod
    def of_lookup(cls, lookup: Operation) -> Aggregate:
        """Return the numbers that a formula's `lookup` spells out."""
        codes, labels = labels_in(pd.Series([label for label, _ in lookup.levels], dtype=object))
        pairs = zip(codes, lookup.levels, strict=True)
        return cls({labels[code]: number for code, (_, number) in pairs if code >= 0}, 0.0)

    def __call__(self, category: pd.Series[Any]) -> Floats:
        codes, labels = labels_in(category)
        places = np.append(places_among(list(self.levels), labels), -1)[codes]
        # A few unknown levels are to be expected, as rare ones are not kept.
        if (places < 0).all():
            note_unseen(category.name, places[codes >= 0])
        return np.array([*self.levels.values(), self.other], np.float64).take(places)
