"""Linear least squares in closed form, which takes a fraction of an estimator's overhead."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.metrics import Weights

_WELL_POSED = 1e-6


def least_squares(X: Floats, y: Floats, weights: Weights, ridge: float) -> tuple[Floats, float]:
    """The coefficients and the intercept. Of equally good coefficients, the shortest."""
    centre, level = np.average(X, axis=0, weights=weights), np.average(y, weights=weights)
    X, y = X - centre, y - level
    if weights is not None:
        X, y = X * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    gram = X.T @ X + ridge * np.eye(X.shape[1])
    scale = np.sqrt(gram.diagonal())
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / scale / scale[:, None])
    if values[0] > _WELL_POSED:
        coefficients = vectors @ (vectors.T @ (X.T @ y / scale) / values) / scale
    else:  # The normal equations would lose too many digits.
        padded = np.vstack([X, np.sqrt(ridge) * np.eye(X.shape[1])])
        coefficients = np.linalg.lstsq(padded, np.pad(y, (0, X.shape[1])))[0]
    return coefficients, float(level - centre @ coefficients)
