"""A formula's merit: the evidence for it, less the price of having picked it from so many."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.head import Head
from fsconstraints.engineer.sample import Sample
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.trees import UNARY, Call, Tree, columns, walk
from fsconstraints.runtime.clock import Clock

MOST_NODES, _MOST_BENDS = 13, 2
"""A formula with more parts, or more functions, is no longer read."""
_SHARE, _CURVE = 0.006, 5.0
"""The share for each unit of price, and the units that any formula of one column counts as."""


@dataclass(frozen=True, eq=False)
class Scales:
    """Weighs formulas by what they add to the table's columns and to those chosen so far."""

    sample: Sample
    head: Head

    @classmethod
    def beside(cls, sample: Sample, chosen: Sequence[Tree], clock: Clock | None = None) -> Scales:
        return cls(sample, Head(sample.design(chosen), sample.Y, clock))

    def evidence(self, block: Floats) -> Floats:
        return self.head.evidence(standard(block))

    def merits(self, trees: Sequence[Tree]) -> Floats:
        """A longer formula must also gain a share, or it would be fitted to the fences."""
        prices = price_list(trees, self.sample)
        shares = _SHARE * np.where([len(columns(tree)) > 1 for tree in trees], prices, _CURVE)
        return self.evidence(self.sample.block(trees)) / (1 + shares) - prices


def price_list(trees: Sequence[Tree], sample: Sample) -> Floats:
    """For each, about the logarithm of the number of formulas that are as simple."""
    return np.array([_price(tree, math.log(max(sample.n_choices, 4))) for tree in trees])


def _price(tree: Tree, of_column: float) -> float:
    parts = [part for _, part in walk(tree)]
    named = len({part for part in parts if isinstance(part, str)})
    bends = sum(isinstance(part, Call) and part.op in UNARY for part in parts)
    if len(parts) > MOST_NODES or bends > _MOST_BENDS:
        return math.inf
    return named * (of_column - 1) + len(parts) + bends**2 / 2


def rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
