"""A linear model in the table's own units: its named columns, coefficients and their tests."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.schema import ColumnSchema
from fsconstraints.data.table import Table

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.predictor import LinearPredictor

Ranges = Mapping[str, tuple[float, float]]
"""For numeric features, a low and a high value to compare."""


class _Row(NamedTuple):
    label: str
    feature: int | None
    coefficient: float
    std_error: float


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A linear model's terms in the table's own units. A term is one coded column.

    The coding numbers the terms, and the intercept comes last. A term that earlier ones determine
    has no coefficient, and is no column of `transform`.
    """

    predictor: LinearPredictor
    schema: Sequence[ColumnSchema]
    """The features in the predictor's order."""
    names: Sequence[str]
    """The features in the order in which they are shown."""

    @property
    def features(self) -> list[int]:
        """The predictor's number of each feature, in the order in which they are shown."""
        numbers = {column.name: j for j, column in enumerate(self.schema)}
        return [numbers[name] for name in self.names]

    @property
    def is_separated(self) -> bool:
        return bool(self.predictor.uncertainty and self.predictor.uncertainty.separated)

    def of(self, feature: int) -> Ints:
        """The numbers of a feature's terms."""
        return np.arange(*self.predictor.coding.start[feature : feature + 2])

    def labels(self, feature: int) -> list[str]:
        column = self.schema[feature]
        return self.predictor.coding.labels(feature, column.name, column.levels)

    def values(self, table: Table) -> Floats:
        """A row for each term but the intercept, in the table's units."""
        coding = self.predictor.coding
        raw = coding.unscaled(table)[:-1]
        return np.where(np.isfinite(raw), raw, (coding.centres * coding.units)[:, None])

    def transform(self, table: Table) -> pd.DataFrame:
        terms = np.concatenate([self.of(j) for j in self.features])
        labels = pd.Index([label for j in self.features for label in self.labels(j)])
        kept = np.isin(terms, self.predictor.columns)
        return pd.DataFrame(self.values(table)[terms[kept]].T, columns=labels[kept])

    def estimates(self, output: int) -> tuple[Floats, Floats]:
        """Each term's coefficient and standard error, or NaN where it has none."""
        fit, coding = self.predictor, self.predictor.coding
        assert fit.uncertainty is not None
        # Each row of `mix` adds up coefficients of standardised columns. The intercept's row also
        # takes back what centring the columns added to it.
        mix, is_intercept = np.eye(len(fit.columns)), fit.columns == coding.start[-1]
        mix[is_intercept] = np.append(-coding.centres / coding.spreads, 1)[fit.columns]
        factors = np.append(1 / coding.spreads / coding.units, 1)[fit.columns]
        coefficients = mix @ fit.coefficients[:, output]
        errors = np.sqrt(((mix @ fit.uncertainty.covariance[output]) * mix).sum(axis=1))
        if (scale := fit.target_scale) is not None:
            coefficients += is_intercept * (scale.means / scale.spreads)[output]
            factors *= (scale.spreads * scale.units)[output]
        found = np.full((2, coding.start[-1] + 1), np.nan)
        found[:, fit.columns] = coefficients * factors, errors * factors
        return found[0], found[1]

    def probe(self, feature: int, values: Any) -> Table:
        """A table in which the feature has these values, and all others are constant."""
        levels = np.array([len(column.levels) for column in self.schema], np.int64)
        columns = [np.zeros(len(values))] * len(levels)
        columns[feature] = np.asarray(values, np.float64)
        return Table(columns, levels, len(values))

    def _rows(self, output: int, ranges: Ranges | None = None) -> Iterator[_Row]:
        """A row for each term. With `ranges` there is no intercept, and the terms that a number's
        value goes into give way to one row, which compares the two ends of its range.
        """
        coefficients, errors = self.estimates(output)
        if ranges is None and self.predictor.coding.start[-1] in self.predictor.columns:
            yield _Row("intercept", None, coefficients[-1], errors[-1])
        for j in self.features:
            column, terms = self.schema[j], list(zip(self.of(j), self.labels(j), strict=True))
            if ranges is not None and column.name in ranges:
                low, high = map(column.shown, ranges[column.name])
                change = self._change(j, ranges[column.name], output)
                yield _Row(f"{column.name} {high} against {low}", j, *change)
                terms = terms[len(terms) - len(self.predictor.coding.flagged.get(j, ())) :]
            yield from (_Row(label, j, coefficients[at], errors[at]) for at, label in terms)

    def _change(self, feature: int, ends: Sequence[float], output: int) -> tuple[float, float]:
        """How the linear predictor changes from one value to another, and the standard error."""
        fit = self.predictor
        assert fit.uncertainty is not None
        if not np.isin(self.of(feature), fit.columns).any():
            return np.nan, np.nan
        step = np.diff(fit.coding(self.probe(feature, ends))[fit.columns])[:, 0]
        scale = fit.target_scale
        unit = 1.0 if scale is None else (scale.spreads * scale.units)[output].item()
        variance = step @ fit.uncertainty.covariance[output] @ step
        return unit * float(step @ fit.coefficients[:, output]), unit * float(np.sqrt(variance))

    def tables(self, level: float, ratio: str | None, ranges: Ranges | None) -> list[pd.DataFrame]:
        """The table of each output. `ratio` is what the exponential of a coefficient is called."""
        outputs = range(self.predictor.coefficients.shape[1])
        return [self._tested(list(self._rows(k, ranges)), level, ratio) for k in outputs]

    def _tested(self, rows: list[_Row], level: float, ratio: str | None) -> pd.DataFrame:
        from scipy.special import ndtr, ndtri, stdtr, stdtrit

        assert self.predictor.uncertainty is not None
        spare, whole_tests = self.predictor.uncertainty.spare, self.predictor.uncertainty.pvalues
        reach = ndtri((1 + level) / 2) if spare is None else stdtrit(spare, (1 + level) / 2)
        labels, features, *figures = zip(*rows, strict=True)
        coefficients, errors = np.array(figures)
        low, high = coefficients - reach * errors, coefficients + reach * errors
        with np.errstate(all="ignore"):
            below, ratios = -np.abs(coefficients / errors), np.exp([coefficients, low, high])
        columns = {
            "feature": ["" if j is None else self.schema[j].name for j in features],
            "coefficient": coefficients,
            "std_error": errors,
            "low": low,
            "high": high,
            "p_value": 2 * (ndtr(below) if spare is None else stdtr(spare, below)),
            "feature_p_value": [np.nan if j is None else whole_tests[j] for j in features],
        }
        if ratio is not None:
            columns |= dict(zip([ratio, "ratio_low", "ratio_high"], ratios, strict=True))
        return pd.DataFrame(columns, pd.Index(labels, name="term"))


def usual_range(values: Floats, rounded: bool) -> tuple[float, float] | None:
    """The quartiles of a number or, if they are equal, that value and the nearest other one.

    They may be `rounded` to a hundredth of their distance. A constant has no range.
    """
    if len(np.unique(values := values[np.isfinite(values)])) < 2:
        return None
    low, high = np.quantile(values, [0.25, 0.75], method="inverted_cdf").tolist()
    if low == high:
        others = values[values != low]
        low, high = sorted([low, float(others[np.abs(others - low).argmin()])])
    digits = 2 - math.floor(math.log10(high / 2 - low / 2) + math.log10(2))
    return (round(low, digits), round(high, digits)) if rounded else (low, high)
