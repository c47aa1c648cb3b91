"""A regression problem as arrays, and the room that fitting it needs.

A loss is the negative log-likelihood plus half the ridge penalty. For least squares it is the share
of the variance that is left unexplained.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints

GAUSSIAN, LOGISTIC, MULTINOMIAL, COX = range(4)

LEAST_LOSS = 1e-14
"""Least squares cannot tell smaller shares of the variance apart."""
ALIASED = 1e-12
"""A column is left out of a fit if the others leave less than this share of its variance."""


class Regression(NamedTuple):
    """A regression problem with standardised columns."""

    family: int
    X: Floats
    """A row for each column, and a last row of ones for the intercept."""
    Y: Floats
    """A row for each output: a target, a flag for a class, or the flag for an event."""
    weights: Floats
    total_weight: float
    total_rows: float
    """The number of observations that the weights stand for."""
    start: Ints
    """Feature j has the columns from `start[j]` up to `start[j + 1]`."""
    owner: Ints
    """Each column's feature."""
    ridge: float
    null: float
    """The loss without features."""
    intercepts: Floats
    """Those of the model without features. Cox has none."""
    ties: Ints
    """For Cox, whose rows run from the last time to the first: for each time of events, its first
    row of events, the row after its last, and the number of steps of Efron's correction."""
    ranges: Floats
    """For each row of X, its largest size or, for Cox, its largest difference."""
    gram: Floats
    """For least squares, the columns' correlations plus the ridge. Empty if that is too large."""
    cross: Floats
    """With `gram`, each target's covariance with the columns."""


class Workspace(NamedTuple):
    """Room for Newton's method. Coefficient `output` of column `i` is at `i * outputs + output`."""

    columns: Ints
    kept: Ints
    beta: Floats
    gradient: Floats
    step: Floats
    spare: Floats
    hessian: Floats
    factor: Floats
    pinned: Floats
    """Two more matrices, for bounds with some rows pinned."""
    eta: Floats
    """The linear predictor of each output and row."""
    change: Floats
    """What the Newton step adds to `eta`."""
    pinned_change: Floats
    mean: Floats
    """Each row's probabilities or, for Cox, its risk beside the largest at its time."""
    residual: Floats
    curvature: Floats
    pinned_curvature: Floats
    gathered: Floats
    """Some of the pinned rows, side by side."""
    listed: Ints
    """Room for a list of rows or of coefficients."""
    counting: Ints
    """0, 1, 2 and so on."""
    risk: Floats
    """For Cox, the sums of each time of events."""
    risk_means: Floats
    """For Cox, two numbers for each column and time, whose products the Hessian subtracts."""
    ones: Floats
    """A weight for each of those numbers, short of the second ones if no times are tied."""
    basis: Floats
    """An orthonormal basis of one set's columns."""
    counter: Ints
    """Holds the count of work."""

    @classmethod
    def of(cls, design: Regression, n_columns: int, n_basis: int) -> Workspace:
        """Room for fits of `n_columns` columns and a basis of `n_basis`, besides the intercept."""
        outputs, n = design.Y.shape
        size, times = (n_columns + 1) * outputs, len(design.ties)
        arrays: list[Any] = [
            *np.empty((2, len(design.X)), np.int64),
            *np.empty((4, size)),
            *np.empty((2, size, size)),
            np.empty((2, size + 1, size)),
            *np.empty((5, outputs, n)),
            *np.empty((2, n)),
            np.empty((size + 2, 256)),
            np.empty(max(n, size) + 1, np.int64),
            np.arange(size),
            np.empty((times, 6)),
            np.empty((max(len(design.X), n_basis + 1), 2 * times)),
            np.ones(times * (1 + int(design.ties[:, 2].max(initial=1) > 1))),
            np.empty((n_basis + 1, n)),
            np.zeros(1, np.int64),
        ]
        return cls(*arrays)
