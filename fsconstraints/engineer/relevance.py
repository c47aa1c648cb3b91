"""Finds the columns that may be pure noise, so that a formula needs more evidence to use one."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.engineer.aggregates import Category
from fsconstraints.engineer.baseline import log_tail
from fsconstraints.engineer.scaling import leading_directions, standard

_BINS = 8
_MARGIN, _LEAST = 1.5, 3.0
"""The evidence that a column needs beyond the logarithm of the number of columns, and in all."""


def doubtful_columns(
    values: Mapping[str, Floats], categories: Mapping[str, Category], Y: Floats
) -> frozenset[str]:
    """Return the columns in which neither a straight line nor group means tell about the target.

    `Y` has the training rows, which come first in each column.
    """
    n, signal = len(Y), leading_directions(Y - Y.mean(axis=0)) * math.sqrt(len(Y))
    evidence = {name: _by_group(own.codes[:n] + 1, signal) for name, own in categories.items()}
    for name, column in values.items():
        edges = np.sort(column[:n])[n * np.arange(1, _BINS) // _BINS]
        bins = edges.searchsorted(column[:n], "left") + edges.searchsorted(column[:n], "right")
        straight = log_tail(np.square(standard(column[:n]) @ signal).sum() / n, signal.shape[1])
        evidence[name] = max(float(straight), _by_group(bins, signal))
    least = max(math.log(len(evidence) or 1) + _MARGIN, _LEAST)
    return frozenset(name for name, own in evidence.items() if own < least)


def _by_group(groups: Ints, signal: Floats) -> float:
    """Test whether standardised signals have other means in these groups, as -log(p-value)."""
    sizes = np.bincount(groups)
    explained = sum((np.bincount(groups, y) ** 2 / np.maximum(sizes, 1)).sum() for y in signal.T)
    freedom = max(int(np.count_nonzero(sizes)) - 1, 1) * signal.shape[1]
    return float(log_tail(np.array(explained), freedom))
