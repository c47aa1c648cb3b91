"""Means and counts by category. They are computed from features alone, never from the target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.schema import labels_in, note_unseen, places_among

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


def by_row(codes: Ints, values: Floats | None, n_train: int) -> Floats:
    """Return each row's mean or count, as the first `n_train` rows give it for the row's level."""
    levels, found, other = by_level(codes[:n_train], None if values is None else values[:n_train])
    table = np.full(codes.max() + 2, other)
    table[levels] = found
    return table[codes]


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

    def __call__(self, category: pd.Series[Any]) -> Floats:
        codes, labels = labels_in(category)
        places = np.append(places_among(list(self.levels), labels), -1)[codes]
        if (
            places < 0
        ).all():  # A few unknown levels are to be expected, as rare ones are not kept.
            note_unseen(category.name, places[codes >= 0])
        return np.array([*self.levels.values(), self.other], np.float64).take(places)
