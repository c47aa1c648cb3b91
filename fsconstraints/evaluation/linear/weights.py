"""How linear models treat sample weights."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats, Ints


def are_repeats(weights: Floats) -> bool:
    """Whether all weights are whole numbers, which count as that many copies of their rows."""
    return bool((weights == np.floor(weights)).all())


def counted_rows(n_rows: int, weights: Floats | None) -> tuple[Ints, Floats, bool]:
    """Return the rows whose weight is not 0, their weights, and whether those are repeats.

    Weights that are not repeats are scaled to a mean of 1.
    """
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    repeats = are_repeats(weights)
    return rows, weights if repeats else weights / weights.mean(), repeats
