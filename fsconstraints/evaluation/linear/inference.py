"""One set's fitted linear model: its coefficients, their tests, and whether they exist."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear import newton
from fsconstraints.evaluation.linear.design import COX, GAUSSIAN, Regression, Workspace
from fsconstraints.runtime.parallel import one_blas_thread

_LAST_STEP = 1e-3
"""A longer Newton step at convergence belongs to a fit that runs off to infinity."""
_FLAT = 1e-4
"""Below this curvature for each row, the loss may fall for ever along a direction."""


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A maximum likelihood fit. Coefficients are those of standardised columns."""

    design: Regression
    features: tuple[int, ...]
    loss: float
    converged: bool
    columns: Ints
    """The intercept, if there is one, and the columns that are no combination of earlier ones."""
    coefficients: Floats
    """A row for each of those columns, with an entry for each output."""
    to_columns: Floats
    """Turns coefficients of the orthonormal basis into those of the columns."""
    on_basis: Floats
    hessian: Floats
    """Of the loss, on that basis."""
    squares: Floats
    """For least squares, each target's mean squared residual."""

    @classmethod
    @one_blas_thread()
    def of(cls, design: Regression, features: tuple[int, ...]) -> LinearFit:
        spans = [range(design.start[j], design.start[j + 1]) for j in features]
        wanted = np.array([column for span in spans for column in span], np.int64)
        work = Workspace.of(design, len(wanted), len(wanted))
        lower, loss, count = newton.fit(design, wanted, work)
        columns, size = work.kept[:count].copy(), count * len(design.Y)
        to_columns: Floats = np.eye(count)
        if not design.ridge and count:
            weighted = work.basis[:count] * (design.weights / design.total_weight)
            to_columns = np.asarray(np.linalg.inv(np.triu(weighted @ design.X[columns].T)), float)
        on_basis, below = work.beta[:size].copy(), np.tril(work.hessian[:size, :size])
        converged, step = loss - lower <= 1e-8 * design.null, work.step[:size]
        if converged and design.family != GAUSSIAN and (np.abs(step) < _LAST_STEP).all():
            on_basis += step  # It no longer changes the loss, but doubles the correct digits.
        return cls(
            design, features, max(loss, 0.0), converged, columns,
            to_columns @ on_basis.reshape(count, len(design.Y)), to_columns, on_basis,
            below + np.tril(below, -1).T, (work.residual**2 / design.weights).sum(axis=1),
        )  # fmt: skip

    @functools.cached_property
    def aliased(self) -> list[int]:
        """The features that the set's other features determine, and so have no coefficient."""
        return [j for j in self.features if not len(self._places(j))]

    def slopes(self, feature: int) -> Floats:
        """The coefficient of a number for each output, or 0 if the other features determine it."""
        fit = self._with_last(feature)
        return np.asarray(fit.coefficients[fit.columns == self.design.start[feature]].sum(axis=0))

    def pvalue(self, feature: int) -> float:
        """Wald's test of all the feature's columns. With several targets, the largest p-value."""
        from scipy.special import chdtrc, fdtrc

        if (fit := self._with_last(feature)) is not self:
            return fit.pvalue(feature)
        design, places, outputs = self.design, self._places(feature), len(self.design.Y)
        if not len(places):
            return 1.0
        if design.family != GAUSSIAN:
            at = (places[:, None] * outputs + np.arange(outputs)).ravel()
            return float(chdtrc(len(at), self._wald(at)))
        if (spare := design.total_rows - len(self.columns)) <= 0:
            return 1.0
        walds = np.array([self._wald(places * outputs + k) for k in range(outputs)])
        ratios = walds / len(places) * spare / np.maximum(self.squares, 1e-28)
        return float(fdtrc(len(places), spare, ratios.min()))

    @functools.cached_property
    def covariance(self) -> Floats:
        """Of the coefficients, flattened. For least squares it lacks the residual variance."""
        values, vectors = np.linalg.eigh(self.hessian)
        root = vectors / np.sqrt(np.maximum(values, 1e-13 * self.design.total_weight))
        root = (self.to_columns @ root.reshape(len(self.columns), -1)).reshape(root.shape)
        return np.asarray(root @ root.T)

    @functools.cached_property
    def separated(self) -> bool:
        """Whether the likelihood only approaches its best value, as coefficients grow without end.

        That is so if the coefficients have run far along a flat direction, and going as far again
        fits no worse.
        """
        design = self.design
        if design.family == GAUSSIAN or design.ridge or not len(self.columns):
            return False
        values, vectors = np.linalg.eigh(self.hessian)
        flat = vectors[:, values < _FLAT * design.total_weight]
        onward = (flat @ (flat.T @ self.on_basis)).reshape(self.coefficients.shape)
        change = (self.to_columns @ onward).T @ design.X[self.columns]
        if (np.ptp(change) if design.family == COX else np.abs(change).max()) < 5:
            return False
        work = Workspace.of(design, 0, 0)
        work.eta[:] = self.coefficients.T @ design.X[self.columns] + change
        return newton.loss_at(design, work) <= self.loss + 1e-3

    def _with_last(self, feature: int) -> LinearFit:
        """A fit in which the feature keeps only the columns that no other features determine."""
        if feature == self.features[-1] or self._has_full_rank:
            return self
        return LinearFit.of(self.design, (*(j for j in self.features if j != feature), feature))

    @functools.cached_property
    def _has_full_rank(self) -> bool:
        start = self.design.start
        wanted = sum(start[j + 1] - start[j] for j in self.features)
        return bool(np.count_nonzero(self.columns < start[-1]) == wanted)

    def _places(self, feature: int) -> Ints:
        start = self.design.start
        return np.flatnonzero(
            (start[feature] <= self.columns) & (self.columns < start[feature + 1])
        )

    def _wald(self, at: Ints) -> float:
        own, covariance = self.coefficients.ravel()[at], self.covariance[np.ix_(at, at)]
        if len(at) == 1:
            return float(own[0] ** 2 / covariance[0, 0])
        statistic = float(own @ np.linalg.lstsq(covariance, own)[0])
        return statistic if math.isfinite(statistic) else 0.0
