"""Plain forward mRMR under a budget, a correlation limit and a distance from earlier sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fsconstraints.core.arrays import Floats
    from fsconstraints.quality.base import Quality


@dataclass(frozen=True)
class Limits:
    size: int
    shared: int
    """The most features in common with any earlier set."""
    budget: int
    correlation: float


def mrmr(
    quality: Quality, X: Floats, costs: Floats, limits: Limits, earlier: Sequence[list[int]]
) -> float | None:
    """The greedy set's quality, or None at a dead end. Columns are in the quality's order."""
    assert quality.pairs is not None
    spread = X.std(axis=0)
    allowed = spread > 0
    unit = (X - X.mean(axis=0)) / np.where(allowed, spread, 1) / np.sqrt(len(X))
    redundancy = np.zeros(len(costs))
    chosen: list[int] = []
    for step in range(limits.size):
        reserve = (limits.size - step - 1) * costs.min()
        allowed &= costs <= limits.budget - costs[chosen].sum() - reserve
        for other in earlier:
            if len({*other} & {*chosen}) >= limits.shared:
                allowed[other] = False
        if not allowed.any():
            return None
        merit = quality.scores - redundancy / max(1, step)
        best = int(np.where(allowed, merit, -np.inf).argmax())
        chosen.append(best)
        allowed &= np.abs(unit[:, best] @ unit) <= limits.correlation
        allowed[best] = False
        redundancy += quality.pairs.block([best], np.arange(len(costs)))[0]
    return quality.of(chosen, limits.size)
