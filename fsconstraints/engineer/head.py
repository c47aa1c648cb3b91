"""A linear model of the target, which weighs the evidence for thousands of new columns at once."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock

_PRIOR = 0.1
"""The variance of a standardised column's coefficient, for a standardised quantity."""
_CLASS_PENALTY = 2.0
_EXACT = 1e-6
"""A residual variance below this is rounding."""


class Head:
    """Ridge or logistic regression. `Y` has one standardised quantity, or a flag for each class.

    The rows of `design` are standardised columns.
    """

    def __init__(self, design: Floats, Y: Floats, clock: Clock | None = None) -> None:
        self._clock = clock or Clock()
        self.Y, self.classified = Y, Y.shape[1] > 1
        self._X = X = _with_intercept(design)
        self._penalised = np.diag(np.r_[1e-9, np.ones(len(design))])
        self.coefficients, self._penalty = self._logistic() if self.classified else self._ridge()
        predicted = self.predict(design)
        self.residuals = Y - predicted
        self._variances = predicted * (1 - predicted) if self.classified else np.ones_like(Y)
        self._weights = self._variances.sum(axis=1)
        weighted = X * self._weights
        gram = weighted @ X.T + self._penalty * self._penalised
        self._solver = np.linalg.solve(gram, weighted).T
        self._loss = (self.residuals**2).sum() + self._penalty * (self.coefficients[1:] ** 2).sum()

    def predict(self, design: Floats) -> Floats:
        scores = _with_intercept(design).T @ self.coefficients
        return np.exp(log_softmax(scores, axis=1)) if self.classified else scores

    def evidence(self, block: Floats) -> Floats:
        """For each standardised row, about minus the log of the chance to gain as much by luck.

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
            together = _surprise(tests.sum(axis=1) * (classes - 1) / classes, classes - 1)
            alone = _surprise(tests.max(axis=1), 1) - math.log(classes)
            return np.maximum(together, alone)
        size, slope, n = squares.sum(axis=1) + penalty + 1e-9, slopes[:, 0], len(self.Y)
        freedom, floor = max(n - len(self._X) / 2, 1), _EXACT * n
        left = np.maximum(self._loss - slope**2 / size, 0)
        by_ratio = freedom * np.log((self._loss + floor) / (left + floor))
        unseen = self.residuals[:, 0] - novel * (slope / size)[:, None]
        unseen /= 1 - squares / size[:, None]
        by_rows = slope**2 / (np.vecdot(squares, unseen * unseen) + 1e-12)
        return _surprise(np.minimum(by_ratio, by_rows * freedom / n), 1)

    def _ridge(self) -> tuple[Floats, float]:
        X, noise = self._X, 0.5
        gram, moments = X @ X.T, X @ self.Y
        for _ in range(4):
            penalty = max(noise, _EXACT) / _PRIOR
            inverse = np.linalg.inv(gram + penalty * self._penalised)
            coefficients, used = inverse @ moments, (inverse * gram).sum()
            noise = ((self.Y - X.T @ coefficients) ** 2).sum() / max(len(self.Y) - used, 1)
        return coefficients, penalty

    def _logistic(self) -> tuple[Floats, float]:
        X, Y = self._X, self.Y
        penalties = _CLASS_PENALTY * self._penalised.diagonal()[:, None]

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


def _surprise(statistic: Floats, freedom: int) -> Floats:
    """Chernoff's bound on the tail of a chi-squared, as a negative logarithm."""
    ratio = np.maximum(statistic / freedom, 1)
    surprise: Floats = freedom * (ratio - 1 - np.log(ratio)) / 2
    return surprise
