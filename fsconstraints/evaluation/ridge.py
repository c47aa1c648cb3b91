"""Ridge regression in closed form, which takes a fraction of an estimator's overhead."""

from __future__ import annotations

from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats

_LEAST_RIDGE, _LEAST_EIGENVALUE = 1e-9, 1e-6
"""The normal equations are accurate enough if the ridge or the least eigenvalue is above this,
relative to the Gram matrix's diagonal."""


def solve_ridge(gram: Floats, moments: Floats, penalty: float | Floats) -> Floats:
    """Solve `(gram + diag(penalty)) @ x = moments`. To save a copy, `gram` is overwritten."""
    from scipy.linalg.lapack import dposv

    gram.flat[:: len(gram) + 1] += penalty
    _, solution, singular = dposv(gram.T, moments)
    return np.asarray(np.linalg.lstsq(gram, moments)[0] if singular else solution)


def least_squares(X: Floats, y: Floats, weights: Floats | None, ridge: float) -> tuple[Floats, Any]:
    """Return the coefficients and the unpenalised intercept, for one or many columns of `y`.

    Of equally good coefficients, these are the shortest.
    """
    centre, level = np.average(X, axis=0, weights=weights), np.average(y, axis=0, weights=weights)
    X, y = X - centre, y - level
    if weights is not None:
        X, y = X * np.sqrt(weights)[:, None], (y.T * np.sqrt(weights)).T
    wide = X.shape[1] > len(X)  # The dual problem is then the smaller one.
    gram = X @ X.T if wide else X.T @ X
    if not _is_well_posed(gram, ridge):
        padded = np.vstack([X, np.sqrt(ridge) * np.eye(X.shape[1])])
        zeros = np.zeros((X.shape[1], *y.shape[1:]))
        coefficients = np.linalg.lstsq(padded, np.concatenate([y, zeros]))[0]
    elif wide:
        coefficients = X.T @ solve_ridge(gram, y, ridge)
    else:
        coefficients = solve_ridge(gram, X.T @ y, ridge)
    return coefficients, level - centre @ coefficients


def _is_well_posed(gram: Floats, ridge: float) -> bool:
    if ridge > _LEAST_RIDGE * gram.diagonal().max():
        return True
    scale = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)
    return bool(np.linalg.eigvalsh(gram / scale / scale[:, None])[0] > _LEAST_EIGENVALUE)
