"""How uncertain a score is, and whether one model is ahead of another on the same rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Floats, Ints


def bootstrap_rows(units: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield bootstrap samples without end, as row positions.

    `units` numbers each row's unit from 0. The rows of a unit, such as a group, are drawn together.
    To compare models, score all of them on the same samples.
    """
    n, rows = int(units.max()) + 1, np.arange(len(units))
    while True:
        yield rows.repeat(np.bincount(rng.integers(n, size=n), minlength=n)[units])


def bootstrap_z(differences: Floats) -> float:
    """Return a difference between two scores in standard errors, or NaN if that is not known.

    The first entry is the difference on all rows, and the others are those on bootstrap samples.
    """
    draws = differences[1:][np.isfinite(differences[1:])]
    return float(differences[0] / (draws.std() + 1e-300)) if len(draws) > 1 else math.nan


def paired_z(differences: Floats) -> float:
    """Return the mean of independent differences, such as those by row, in standard errors."""
    return float(differences.mean() / (differences.std() / math.sqrt(len(differences)) + 1e-300))
