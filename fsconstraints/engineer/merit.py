"""A formula's merit: the evidence for it, less a penalty for having picked it from so many."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.sample import SearchRows, standard
from fsconstraints.engineer.trees import UNARY, Operation, Tree, columns, walk
from fsconstraints.evaluation.ridge import solve_ridge
from fsconstraints.runtime.clock import Clock

_PRIOR = 0.1
"""The variance of a standardised column's coefficient, for a standardised quantity."""
_CLASS_PENALTY = 2.0
_EXACT = 1e-6
"""A residual variance below this is rounding."""
MOST_NODES, _MOST_FUNCTIONS = 9, 2
"""A formula with more parts, or more functions, is too hard to read."""
_SHARE, _CURVE = 0.02, 5.0
"""The share for each unit of price, and the units that any formula of one column counts as."""


class LinearBaseline:
    """Ridge or logistic regression. `Y` has one standardised quantity, or a flag for each class.

    The rows of `design` are standardised columns.
    """

    def __init__(self, design: Floats, Y: Floats, clock: Clock | None = None) -> None:
        self._clock, self.Y, self.classified = clock or Clock(), Y, Y.shape[1] > 1
        self._X = X = _with_intercept(design)
        self._penalised = np.r_[1e-9, np.ones(len(design))]
        self.coefficients, self._penalty = self._logistic() if self.classified else self._ridge()
        predicted = self.predict(design)
        self.residuals = Y - predicted
        self._variances = predicted * (1 - predicted) if self.classified else np.ones_like(Y)
        weighted = X * self._variances.sum(axis=1)
        self._solver = solve_ridge(weighted @ X.T, weighted, self._penalty * self._penalised).T
        self._loss = (self.residuals**2).sum() + self._penalty * (self.coefficients[1:] ** 2).sum()

    def predict(self, design: Floats) -> Floats:
        scores = _with_intercept(design).T @ self.coefficients
        return np.exp(log_softmax(scores, axis=1)) if self.classified else scores

    def evidence(self, block: Floats) -> Floats:
        """Test each standardised row of `block` as a new column. Return about -log(p-value).

        The variances allow for rows of high leverage and for noise of uneven size.
        """
        shares = block @ self._solver
        novel = block - shares @ self._X
        penalty = self._penalty * (self.classified + np.vecdot(shares[:, 1:], shares[:, 1:]))
        slopes, squares = block @ self.residuals, novel * novel
        if self.classified:
            spread = np.maximum(squares @ self._variances, squares @ self.residuals**2)
            classes = self.Y.shape[1]
            tests = slopes**2 / (spread + penalty[:, None] / 2)
            together = _log_tail(tests.sum(axis=1) * (classes - 1) / classes, classes - 1)
            alone = _log_tail(tests.max(axis=1), 1) - math.log(classes)
            return np.maximum(together, alone)
        size, slope, n = squares.sum(axis=1) + penalty + 1e-9, slopes[:, 0], len(self.Y)
        freedom, floor = max(n - len(self._X) / 2, 1), _EXACT * n
        left = np.maximum(self._loss - slope**2 / size, 0)
        by_ratio = freedom * np.log((self._loss + floor) / (left + floor))
        unseen = self.residuals[:, 0] - novel * (slope / size)[:, None]
        unseen /= 1 - squares / size[:, None]
        by_rows = slope**2 / (np.vecdot(squares, unseen * unseen) + 1e-12)
        return _log_tail(np.minimum(by_ratio, by_rows * freedom / n), 1)

    def _ridge(self) -> tuple[Floats, float]:
        """Fit with the penalty that the prior and the estimated noise imply, and return both."""
        X, noise = self._X, 0.5
        gram, moments = X @ X.T, X @ self.Y
        for _ in range(4):
            penalty = max(noise, _EXACT) / _PRIOR
            solved = solve_ridge(gram.copy(), np.c_[moments, gram], penalty * self._penalised)
            coefficients, used = solved[:, :1], solved[:, 1:].trace()
            noise = ((self.Y - X.T @ coefficients) ** 2).sum() / max(len(self.Y) - used, 1)
        return coefficients, penalty

    def _logistic(self) -> tuple[Floats, float]:
        X, Y = self._X, self.Y
        penalties = _CLASS_PENALTY * self._penalised[:, None]

        def loss(flat: Floats) -> tuple[float, Floats]:
            self._clock.check()
            coefficients = flat.reshape(len(X), -1)
            logs, shrinking = log_softmax(X.T @ coefficients, axis=1), penalties * coefficients
            slope = X @ (np.exp(logs) - Y) + shrinking
            return np.vdot(shrinking, coefficients) / 2 - np.vdot(logs, Y), slope.ravel()

        start, options = np.zeros(len(X) * Y.shape[1]), {"maxiter": 150, "ftol": 1e-7}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(len(X), -1), _CLASS_PENALTY


def _with_intercept(design: Floats) -> Floats:
    return np.vstack([np.ones(design.shape[1]), design])


def _log_tail(statistic: Floats, freedom: int) -> Floats:
    """Chernoff's bound on the tail of a chi-squared, as a negative logarithm."""
    ratio = np.maximum(statistic / freedom, 1)
    return np.asarray(freedom * (ratio - 1 - np.log(ratio)) / 2)


class MeritScorer:
    """Scores formulas by what they add to the table's columns and to those chosen so far."""

    def __init__(
        self, sample: SearchRows, chosen: Sequence[Tree], clock: Clock | None = None
    ) -> None:
        self.sample, self.baseline = sample, LinearBaseline(sample.design(chosen), sample.Y, clock)
        self.guarded = True
        """Whether a formula with a pole or a jump has no merit."""

    def evidence(self, block: Floats) -> Floats:
        return self.baseline.evidence(standard(block))

    def merits(self, trees: Sequence[Tree]) -> Floats:
        """Return evidence less penalty. A longer formula must also gain a share more."""
        costs = penalties(trees, self.sample)
        shares = _SHARE * np.where([len(columns(tree)) > 1 for tree in trees], costs, _CURVE)
        safe = np.flatnonzero([not self.guarded or self.sample.is_safe(tree) for tree in trees])
        evidence = self.evidence(self.sample.block([trees[at] for at in safe.tolist()]))
        merits = np.full(len(trees), -np.inf)
        merits[safe] = evidence / (1 + shares[safe]) - costs[safe]
        return merits


def penalties(trees: Sequence[Tree], sample: SearchRows) -> Floats:
    """Return for each tree about the logarithm of the number of formulas that are as simple."""
    return np.array([_penalty(tree, math.log(max(sample.n_choices, 4))) for tree in trees])


def _penalty(tree: Tree, of_column: float) -> float:
    parts = [part for _, part in walk(tree)]
    named = sum(isinstance(part, str) for part in parts)
    functions = sum(isinstance(part, Operation) and part.op in UNARY for part in parts)
    if len(parts) > MOST_NODES or functions > _MOST_FUNCTIONS:
        return math.inf
    sums = (part.args for part in parts if isinstance(part, Operation) and part.op in "+-")
    sides = [(columns(a), columns(b)) for a, b in sums if not isinstance(b, float)]
    if any(left & right for left, right in sides):  # As in `a + (a - 3)`, which hides a weight.
        return math.inf
    return named * (of_column - 1) + len(parts) + functions**2 / 2
