"""One set's linear model without the rows that it was fitted on, as it predicts and is saved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import Standard
from fsconstraints.data.table import Table
from fsconstraints.evaluation.linear.coding import Coding
from fsconstraints.evaluation.linear.design import GAUSSIAN
from fsconstraints.evaluation.linear.inference import LinearFit
from fsconstraints.evaluation.linear.model import LinearModels
from fsconstraints.evaluation.predictors import softmax


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What the standard errors, intervals and p-values of a fit are computed from."""

    covariance: Floats
    """For each output, that of the coefficients of the standardised columns."""
    spare: float | None
    """For least squares, the residual degrees of freedom."""
    pvalues: Floats
    """Wald's test of each feature as a whole."""
    separated: bool
    """Whether some coefficients have no finite estimate."""

    @classmethod
    def of(cls, fit: LinearFit) -> Uncertainty:
        outputs, spare = len(fit.design.Y), None
        flat = fit.covariance if len(fit.columns) else np.empty((0, 0))
        covariance = np.array([flat[k::outputs, k::outputs] for k in range(outputs)])
        if fit.design.family == GAUSSIAN:
            spare = fit.design.total_rows - len(fit.columns)
            covariance *= (fit.squares / (spare if spare > 0 else np.nan))[:, None, None]
        pvalues = np.array([fit.pvalue(j) for j in fit.features])
        return cls(covariance, spare, pvalues, bool(fit.separated))


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The fields are those of `LinearModels` and `LinearFit`."""

    name: str
    coding: Coding
    columns: Ints
    coefficients: Floats
    classes: Ints
    n_classes: int
    target_scale: Standard | None
    uncertainty: Uncertainty | None

    @classmethod
    def of(cls, models: LinearModels, fit: LinearFit, tested: bool) -> LinearPredictor:
        """Keep what predicting needs and, if `tested`, also what standard errors need."""
        return cls(
            models.name, models.coding, fit.columns, fit.coefficients, models.classes,
            models.n_classes, models.target_scale, Uncertainty.of(fit) if tested else None,
        )  # fmt: skip

    def __call__(self, table: Table) -> Floats:
        """The quantity, a column for each target or class, or the log of the hazard ratio."""
        eta = np.zeros((self.coefficients.shape[1], table.n_rows))
        # Unlike a matrix product, this gives a row the same digits whichever rows are beside it.
        for slopes, column in zip(self.coefficients, self.coding(table)[self.columns], strict=True):
            eta += slopes[:, None] * column
        if (scale := self.target_scale) is not None:
            eta = (eta * scale.spreads + scale.means) * scale.units
        if not self.n_classes:
            return np.asarray(eta[0] if len(eta) == 1 else eta.T)
        probabilities = np.zeros((table.n_rows, self.n_classes))
        probabilities[:, self.classes] = softmax(np.vstack([np.zeros(table.n_rows), eta]).T)
        return probabilities
