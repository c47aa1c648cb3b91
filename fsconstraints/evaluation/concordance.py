"""Harrell's concordance: how often the row with the higher risk has its event first."""

from __future__ import annotations

import math

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.jit import kernel


def concordance(times: Floats, events: Flags, risks: Floats, weights: Floats | None) -> float:
    """The share of comparable pairs that the risks put in order, or NaN if there are none.

    An event is comparable with every later time, and with a row censored at the same time.
    Equal risks count a half, and a pair weighs the product of its rows' weights.
    """
    if np.isnan(risks).any():
        return math.nan
    order = np.lexsort((events, -times))
    ranks = np.unique(risks, return_inverse=True)[1].astype(np.int64) + 1
    weights = np.ones(len(times)) if weights is None else weights
    ordered, total = _count_pairs(times[order], events[order], ranks[order], weights[order])
    return ordered / total if total else math.nan


@kernel
def _count_pairs(times: Floats, events: Flags, ranks: Ints, weights: Floats) -> tuple[float, float]:
    """The rows run from the last time to the first, the censored ones first within a time.

    A Fenwick tree holds the weights, by rank, of the rows that outlast the current event.
    """
    tree = np.zeros(len(times) + 1)
    ordered, total, outlasting, added = 0.0, 0.0, 0.0, 0
    for i in range(len(times)):
        if not events[i]:
            continue
        while times[added] > times[i] or not events[added]:
            outlasting += weights[added]
            node = ranks[added]
            while node < len(tree):
                tree[node] += weights[added]
                node += node & -node
            added += 1
        total += weights[i] * outlasting
        for last in range(ranks[i] - 1, ranks[i] + 1):  # Lower risks count twice, equal ones once.
            node = last
            while node > 0:
                ordered += weights[i] * tree[node] / 2
                node -= node & -node
    return ordered, total
