"""The linear models of one table: the likelihood of any set of its features, and that set's fit."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.encoding import Standard
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.linear import newton
from fsconstraints.evaluation.linear.binning import learn_bins
from fsconstraints.evaluation.linear.bins import WoeBins
from fsconstraints.evaluation.linear.coding import Coding
from fsconstraints.evaluation.linear.design import (
    COX,
    GAUSSIAN,
    LOGISTIC,
    MULTINOMIAL,
    Regression,
    Workspace,
)
from fsconstraints.evaluation.linear.evidence import Evidence
from fsconstraints.evaluation.linear.inference import LinearFit
from fsconstraints.evaluation.linear.plan import CodingPlan
from fsconstraints.evaluation.linear.weights import counted_rows

_MOST_FOR_GRAM = 4000
_FEWEST_FOR_EIGENVALUE = 300
_MOST_EFRON_STEPS = 50
"""Efron's correction takes at most this many steps for a tied row, however large its weight."""
_MOST_CACHED_FITS = 20_000
_NAMES = "least squares", "logistic regression", "multinomial logistic regression", "Cox regression"


@dataclass(frozen=True, eq=False)
class LinearModels:
    """The coded columns of some rows, ready to fit any set of the features that were used."""

    design: Regression
    coding: Coding
    classes: Ints
    """For classes, the target's code of the reference and then of each output."""
    n_classes: int
    target_scale: Standard | None
    """For least squares, what was taken out of the targets."""

    @classmethod
    def of(
        cls,
        table: Table,
        target: Target,
        used: Ints,
        weights: Floats | None,
        ridge: float = 0.0,
        plan: CodingPlan | None = None,
    ) -> LinearModels:
        """Code the features in `used`, and set up the regression that suits the target.

        Whole-number weights count as repeats of their rows. Others are scaled to a mean of 1.
        """
        rows, weights, repeats = counted_rows(table.n_rows, weights)
        if target.events is not None and not target.events[rows].any():
            raise Error("Every event in the training rows has a weight of 0. Check the weights.")
        plan, bins, ties = plan or CodingPlan(), None, np.empty((0, 3), np.int64)
        if plan.name == "woe":
            bins = _bins(table.take(rows), evidence_of(target.take(rows), weights), used, plan)
        if target.times is not None and target.events is not None:
            order, ties = _risk_order(target.times[rows], target.events[rows], weights, repeats)
            rows, weights = rows[order], weights[order]
        if len(rows) < table.n_rows or target.events is not None:
            table = table.take(rows)
        if bins is None:
            coding, X = Coding.fit(table, used, weights, plan.name)
        else:
            coding, X = Coding.of_bins(table, bins, weights)
        n, classes, scale = float(weights.sum()), np.empty(0, np.int64), None
        if target.events is not None:
            family, Y, intercepts = COX, target.events[rows][None].astype(np.float64), np.empty(0)
        elif target.classes is not None:
            totals = np.bincount(target.values[rows].astype(np.int64), weights).astype(np.float64)
            classes = _class_order(target, totals)
            family = LOGISTIC if len(classes) == 2 else MULTINOMIAL
            Y = np.asarray(target.values[rows] == classes[1:, None], np.float64)
            intercepts = np.log(totals[classes[1:]] / totals[classes[0]])
        else:
            family, weights, ridge = GAUSSIAN, weights / n, ridge / n
            scale, Y = _scaled_targets(np.ascontiguousarray(target.outputs[:, rows]), weights)
            intercepts = np.zeros(len(Y))
        owner = np.repeat(np.arange(len(table.values)), np.diff(coding.start))
        design = Regression(
            family, X, Y, weights, float(weights.sum()), n, coding.start, owner, float(ridge), 1.0,
            intercepts, ties, _ranges(X, family), np.empty((0, 0)), np.empty((0, 0)),
        )  # fmt: skip
        if family != GAUSSIAN:
            design = design._replace(
                null=newton.fit(design, owner[:0], Workspace.of(design, 0, 0))[1]
            )
        n_classes = 0 if target.classes is None else len(target.classes)
        return cls(design, coding, classes, n_classes, scale)

    @property
    def name(self) -> str:
        return _NAMES[self.design.family]

    @property
    def n_observations(self) -> float:
        """The n of an information criterion: the rows or, for Cox, the events."""
        design = self.design
        return float(design.Y[0] @ design.weights) if design.family == COX else design.total_rows

    @functools.cached_property
    def with_gram(self) -> Regression:
        """The design with the Gram matrix that a search for least squares works on, if it fits."""
        design = self.design
        if design.family != GAUSSIAN or not 0 < len(design.owner) <= _MOST_FOR_GRAM:
            return design
        X, weights = design.X[:-1], design.weights
        if equal := not np.ptp(weights):
            gram = X @ X.T
            gram *= weights[0]
        else:
            gram = (X * weights) @ X.T
        gram[np.diag_indices(len(X))] = 1 + design.ridge  # A constant is unrelated to everything.
        cross = (design.Y * (weights[0] if equal else weights) / math.sqrt(2)) @ X.T
        return design._replace(gram=gram, cross=cross)

    @functools.cached_property
    def convexity(self) -> float:
        """A lower bound on the Gram matrix's eigenvalues.

        With few columns it is the ridge. With many, inverse iteration estimates the least
        eigenvalue, and a Cholesky factorisation confirms that the estimate is a bound.
        """
        gram, ridge = self.with_gram.gram, self.design.ridge
        if not _FEWEST_FOR_EIGENVALUE <= len(gram) < self.design.X.shape[1]:
            return ridge
        from scipy.linalg import lapack

        factor, failed = lapack.dpotrf(gram.T)
        vector = np.random.default_rng(0).normal(size=len(gram))
        for _ in range(0 if failed else 15):
            vector = lapack.dpotrs(factor, vector / np.linalg.norm(vector))[0]
        least = 0.0 if failed else 0.85 / float(np.linalg.norm(vector))
        shifted = gram.T.copy(order="F")
        shifted[np.diag_indices(len(gram))] -= least
        return ridge if least <= ridge or lapack.dpotrf(shifted, overwrite_a=True)[1] else least

    def losses_alone(self) -> Floats:
        """The loss of each feature's own model. An unused feature has the null loss."""
        design, widths = self.design, np.diff(self.design.start)
        losses = np.full(len(widths), design.null)
        plain = (widths == 1) & (design.family == GAUSSIAN)
        if plain.any():
            covariances = (design.Y * design.weights) @ design.X.T
            explained = (covariances**2).sum(axis=0) / 2 / (1 + design.ridge)
            losses[plain] -= explained[design.start[:-1][plain]]
        work = Workspace.of(design, widths.max(), widths.max())
        others = np.flatnonzero(~plain)
        newton.fit_each(design, others, np.arange(len(design.owner)), work, losses)
        return losses

    def fit(self, features: Iterable[int]) -> LinearFit:
        """The model of these features. Recent fits are remembered."""
        key = tuple(sorted(map(int, features)))
        if (found := self._fits.get(key)) is None:
            if len(self._fits) >= _MOST_CACHED_FITS:
                self._fits.clear()
            found = self._fits[key] = LinearFit.of(self.design, key)
        return found

    @functools.cached_property
    def _fits(self) -> dict[tuple[int, ...], LinearFit]:
        return {}


def evidence_of(target: Target, weights: Floats) -> Evidence:
    """The evidence for the outcome that a linear model of this target predicts."""
    if target.classes is None:
        return Evidence.of(target, weights)
    totals = np.bincount(target.values.astype(np.int64), weights).astype(np.float64)
    return Evidence.of(target, weights, int(_class_order(target, totals)[-1]))


def _bins(table: Table, evidence: Evidence, used: Ints, plan: CodingPlan) -> dict[int, WoeBins]:
    return {
        j: learn_bins(table.block([j])[0], bool(table.levels[j]), evidence, plan.bins_of(j))
        for j in used.tolist()
    }


def _ranges(X: Floats, family: int) -> Floats:
    """Compute `Regression.ranges`, which bound how far a Newton step can move a prediction."""
    if family == GAUSSIAN:  # Its Newton step is exact, however long.
        return np.zeros(len(X))
    low, high = X.min(axis=1), X.max(axis=1)
    return np.asarray(high - low if family == COX else np.maximum(high, -low))


def _class_order(target: Target, totals: Floats) -> Ints:
    """The reference class first: the lesser of two, or the commonest of more."""
    present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    assert target.classes is not None
    labels: list[Any] = target.classes[present].tolist()
    if len(present) == 2:
        comparable = isinstance(labels[0], str) == isinstance(labels[1], str)
        if labels[0] > labels[1] if comparable else str(labels[0]) > str(labels[1]):
            return present[::-1]
    return present


def _scaled_targets(outputs: Floats, shares: Floats) -> tuple[Standard, Floats]:
    """Centre and scale the targets, so that each has an equal share of a null loss of 1."""
    units = Standard.fit(outputs).units
    means = (outputs / units) @ shares[:, None]
    centred = outputs / units - means
    spreads = np.sqrt(centred**2 @ shares[:, None] * len(outputs) / 2)
    spreads[spreads == 0] = 1
    return Standard(units, means, spreads, np.zeros(len(outputs), bool)), centred / spreads


def _risk_order(times: Floats, events: Any, weights: Floats, repeats: bool) -> tuple[Ints, Ints]:
    """The rows that are ever at risk, from the last time to the first, and their `ties`."""
    order = np.lexsort((events, -times))
    at = np.flatnonzero(events[order])
    starts = np.flatnonzero(np.append(True, np.diff(times[order][at]) != 0))
    counts = np.diff(np.append(starts, len(at)))
    steps = np.add.reduceat(weights[order][at], starts) if repeats else counts
    steps = np.minimum(steps, _MOST_EFRON_STEPS * counts)
    ties = np.column_stack([at[starts], at[starts] + counts, steps]).astype(np.int64)
    return order[: at[-1] + 1], ties
