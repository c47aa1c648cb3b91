"""A linear model in the table's own units: its named columns, coefficients and their tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.schema import ColumnSchema
from fsconstraints.data.table import Table

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.predictor import LinearPredictor


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A term is one coded column. The coding numbers them, and gives the intercept the last number.

    A term that earlier ones determine has no coefficient, and is no column of `transform`.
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
        raw = coding._raw(table)[:-1]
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

    def summaries(self, level: float, ratio: str | None) -> Iterator[pd.DataFrame]:
        """A table for each output. `ratio` is what the exponential of a coefficient is called."""
        from scipy.special import ndtr, ndtri, stdtr, stdtrit

        fit, intercept = self.predictor, self.predictor.coding.start[-1]
        assert fit.uncertainty is not None
        rows = [(intercept, "intercept", "", np.nan)] if intercept in fit.columns else []
        for j in self.features:
            whole = self.schema[j].name, fit.uncertainty.pvalues[j]
            rows += [(*each, *whole) for each in zip(self.of(j), self.labels(j), strict=True)]
        terms, labels, features, whole_tests = map(list, zip(*rows, strict=True))
        spare, upper = fit.uncertainty.spare, (1 + level) / 2
        reach = ndtri(upper) if spare is None else stdtrit(spare, upper)
        for output in range(fit.coefficients.shape[1]):
            coefficients, errors = (each[terms] for each in self.estimates(output))
            low, high = coefficients - reach * errors, coefficients + reach * errors
            with np.errstate(all="ignore"):
                below = -np.abs(coefficients / errors)
                ratios = np.exp([coefficients, low, high])
            columns = {
                "feature": features,
                "coefficient": coefficients,
                "std_error": errors,
                "low": low,
                "high": high,
                "p_value": 2 * (ndtr(below) if spare is None else stdtr(spare, below)),
                "feature_p_value": whole_tests,
            }
            if ratio is not None:
                columns |= dict(zip([ratio, "ratio_low", "ratio_high"], ratios, strict=True))
            yield pd.DataFrame(columns, pd.Index(labels, name="term"))
