"""A logistic regression as a scorecard, whose points add up to a scaled log of the odds."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.data.schema import places_among
from fsconstraints.data.table import Table
from fsconstraints.fitted.terms import LinearTerms

BASE = "(base points)"
_UNITS = {"dates": "(each second since 1970)", "durations": "(each second)"}
_USE_BINS = 'Put the numbers in bins, with coding="woe" (--coding woe).'


@dataclass(frozen=True)
class PointScale:
    """A case with odds of `base_odds` to 1 for the class `good` scores `base_score`.

    Each `pdo` further points double those odds. Without `good`, it is the commoner class.
    """

    base_score: float = 600
    base_odds: float = 50
    pdo: float = 20
    good: Any = None
    rounded: bool = False

    def __post_init__(self) -> None:
        for name, least in (("base_score", -math.inf), ("base_odds", 0), ("pdo", 0)):
            value = getattr(self, name)
            if not (isinstance(value, numbers.Real) and least < float(value) < math.inf):
                raise Error(f"{name} must be a number{' above 0' * (least == 0)}, not {value!r}.")

    def changed(self, *values: Any) -> PointScale:
        """This scale with the given values, in the order of its fields. None changes nothing."""
        given = zip(fields(self), values, strict=False)
        return replace(self, **{field.name: v for field, v in given if v is not None})


def place_of(good: Any, labels: Sequence[Any]) -> int:
    """Which of the two classes the user means. `yes` and `1.0` also find true and 1."""
    texts = [str(label) for label in labels]
    if (place := int(places_among(texts, [str(good)])[0])) < 0:
        raise Error(f"The good class must be one of {listed(texts)}, not {good!r}.")
    return place


class Scorecard:
    """The points of a logistic regression of two classes, on a `PointScale`.

    `labels` are the reference class and the one whose odds the coefficients raise.
    """

    def __init__(self, terms: LinearTerms, scale: PointScale, labels: Sequence[Any]) -> None:
        self.terms, self.scale = terms, scale
        good = place_of(scale.good, labels)
        self.good, self.positive_class = labels[good], labels[1]
        factor = scale.pdo / math.log(2)
        self._points = np.nan_to_num(terms.estimates(0)[0]) * (factor if good else -factor)
        self._base = self._points[-1] + scale.base_score - factor * math.log(scale.base_odds)
        coding = terms.predictor.coding
        if coding.splines or coding.logs:
            raise Error(f"A curve has no table of points. {_USE_BINS}")
        if scale.rounded and len(coding.numbers):
            name = terms.schema[coding.numbers[0]].name
            raise Error(f"{name} has points for each unit, which cannot be rounded. {_USE_BINS}")

    def table(self) -> pd.DataFrame:
        scale = self.scale
        meaning = (
            f"{scale.base_score:g} points are odds of {scale.base_odds:g} to 1 for {self.good}, "
            f"and each {scale.pdo:g} more double them"
        )
        parts = [
            pd.DataFrame({"feature": BASE, "bin": meaning, "points": self._shown([self._base])})
        ]
        parts += map(self._rows, self.terms.features)
        return pd.concat(parts, ignore_index=True)

    def totals(self, table: Table) -> Floats:
        totals, values = np.full(table.n_rows, self._shown(self._base)), self.terms.values(table)
        for j in self.terms.features:
            totals += self._of_feature(j, values)
        return totals

    def _rows(self, feature: int) -> pd.DataFrame:
        column, bins = self.terms.schema[feature], self.terms.predictor.coding.bins.get(feature)
        if bins is None:
            return self._plain_rows(feature)
        return pd.DataFrame(
            {
                "feature": column.name,
                "bin": bins.labels(column.levels, column.shown),
                "points": self._shown(self._points[self.terms.of(feature)] * bins.woe),
                "woe": bins.woe,
                "rows": bins.rows,
                "events": bins.events,
                "positive_class": pd.Series([self.positive_class] * len(bins.woe), dtype=object),
            }
        )

    def _plain_rows(self, feature: int) -> pd.DataFrame:
        """Without bins, a row for each level or for each unit of a number, and one for gaps."""
        column = self.terms.schema[feature]
        labels, values = (
            [_UNITS.get(column.kind, "(each unit)"), "(missing)"],
            np.array([1, np.nan]),
        )
        if n := len(column.levels):
            order = sorted(range(n), key=column.levels.__getitem__)
            labels = [*(column.levels[k] for k in order), "(missing)", "(any other)"]
            values = np.array([*order, np.nan, n + 1])
        points = self._of_feature(feature, self.terms.values(self.terms.probe(feature, values)))
        return pd.DataFrame({"feature": column.name, "bin": labels, "points": points})

    def _of_feature(self, feature: int, values: Floats) -> Floats:
        own = self.terms.of(feature)
        return self._shown((self._points[own, None] * values[own]).sum(axis=0))

    def _shown(self, points: Any) -> Floats:
        return np.asarray(np.rint(points) if self.scale.rounded else points, np.float64) + 0.0
