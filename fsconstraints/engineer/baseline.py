"""The linear model beside which a new feature is tested."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.ridge import solve_ridge
from fsconstraints.runtime.clock import Clock

_PRIOR = 0.1
"""The variance of a standardised column's coefficient, for a standardised quantity."""
_CLASS_PENALTY = 2.0
_EXACT = 1e-6
"""A residual variance below this is rounding."""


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
            together = log_tail(tests.sum(axis=1) * (classes - 1) / classes, classes - 1)
            alone = log_tail(tests.max(axis=1), 1) - math.log(classes)
            return np.maximum(together, alone)
        size, slope, n = squares.sum(axis=1) + penalty + 1e-9, slopes[:, 0], len(self.Y)
        freedom, floor = max(n - len(self._X) / 2, 1), _EXACT * n
        left = np.maximum(self._loss - slope**2 / size, 0)
        by_ratio = freedom * np.log((self._loss + floor) / (left + floor))
        unseen = self.residuals[:, 0] - novel * (slope / size)[:, None]
        unseen /= 1 - squares / size[:, None]
        by_rows = slope**2 / (np.vecdot(squares, unseen * unseen) + 1e-12)
        return log_tail(np.minimum(by_ratio, by_rows * freedom / n), 1)

    def new_coefficients(self, block: Floats, signal: Floats, penalty: float) -> Floats:
        """Fit a part of the residuals by the rows of `block`, as new columns beside the others."""
        novel, weights = block - block @ self._solver @ self._X, self._variances.sum(axis=1)
        return solve_ridge(novel * (weights / weights.mean()) @ novel.T, novel @ signal, penalty)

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


def log_tail(statistic: Floats, freedom: int) -> Floats:
    """Chernoff's bound on the tail of a chi-squared, as a negative logarithm."""
    ratio = np.maximum(statistic / freedom, 1)
    return np.asarray(freedom * (ratio - 1 - np.log(ratio)) / 2)
