"""A diagonal that makes dense pair terms concave without changing any set's value."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock


def concave_diagonal(terms: Floats, clock: Clock) -> Floats:
    """A small d for which `terms - diag(d)` is concave among choices of one size.

    A barrier method lowers the sum of d. Every step keeps the concavity, so it can stop anywhere.
    """
    scale = float(np.abs(terms).max()) or 1.0
    base = 10 - terms / scale  # Within one size, a constant on every entry changes nothing.
    d = np.full(len(terms), 0.05 - np.linalg.eigvalsh(base)[0])
    weight = 0.1
    for _ in range(40):
        if weight < 1e-3 or clock.expired:
            break
        inverse = np.linalg.inv(base + np.diag(d))
        slope = 1 / weight - np.diag(inverse)
        step = -np.linalg.solve(inverse * inverse, slope)
        if -slope @ step < len(d) / 4:
            weight /= 3
        while not _is_positive(base + np.diag(d + 1.25 * step)):
            step /= 2
        d += step
    return np.asarray((d + 1e-9) * scale)


def _is_positive(matrix: Floats) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
