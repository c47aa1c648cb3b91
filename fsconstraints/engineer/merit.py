"""A formula's merit: the evidence for it, less a penalty for having picked it from so many."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.baseline import LinearBaseline
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.trees import MEAN, UNARY, Operation, Tree, columns, operations, walk
from fsconstraints.runtime.clock import Clock

MOST_NODES, _MOST_FUNCTIONS = 9, 2
"""A formula with more parts, or more functions, is too hard to read."""
_SHARE, _CURVE = 0.02, 5.0
"""The share for each unit of price, and the units that any formula of one column counts as."""
_DOUBT = 3.0


class MeritScorer:
    """Scores formulas by what they add to the table's columns and to those chosen so far."""

    def __init__(
        self, sample: SearchRows, chosen: Sequence[Tree], clock: Clock | None = None
    ) -> None:
        self.sample, self.baseline = sample, LinearBaseline(sample.design(chosen), sample.Y, clock)
        self.guarded = True
        """Whether a formula with a pole or a jump has no merit."""

    def evidence(self, block: Floats) -> Floats:
        return self.baseline.evidence(standard(block))

    def merits(self, trees: Sequence[Tree]) -> Floats:
        """Return evidence less penalty. A longer formula must also gain a share more."""
        costs = penalties(trees, self.sample)
        shares = _SHARE * np.where([len(columns(tree)) > 1 for tree in trees], costs, _CURVE)
        safe = np.flatnonzero([not self.guarded or self.sample.is_safe(tree) for tree in trees])
        evidence = self.evidence(self.sample.block([trees[at] for at in safe.tolist()]))
        merits = np.full(len(trees), -np.inf)
        merits[safe] = evidence / (1 + shares[safe]) - costs[safe]
        return merits


def penalties(trees: Sequence[Tree], sample: SearchRows) -> Floats:
    """Return for each tree about the logarithm of the number of formulas that are as simple.

    Each column that may be pure noise adds to it.
    """
    of_column = math.log(max(sample.n_choices, 4))
    return np.array([_penalty(tree, of_column) + doubt_of(tree, sample) for tree in trees])


def doubt_of(tree: Tree, sample: SearchRows) -> float:
    """Return the extra evidence that a formula needs for its columns that may be pure noise."""
    return _DOUBT * len(columns(tree) & sample.doubtful)


def _penalty(tree: Tree, of_column: float) -> float:
    parts = [part for _, part in walk(tree)]
    named = sum(isinstance(part, str) for part in parts)
    functions = sum(isinstance(part, Operation) and part.op in UNARY for part in parts)
    if len(parts) > MOST_NODES or functions > _MOST_FUNCTIONS:
        return math.inf
    steps = [part for part in parts if isinstance(part, Operation)]
    sums = (step.args for step in steps if step.op in "+-")
    sides = [(columns(a), columns(b)) for a, b in sums if not operations(b, MEAN)]
    if any(left & right for left, right in sides):  # As in `a + (a - 3)`, which hides a weight.
        return math.inf
    slopes = sum(len(step.levels) - 2 for step in steps if step.levels)
    return named * (of_column - 1) + len(parts) + functions**2 / 2 + slopes


def above(merits: Floats, least: float) -> list[int]:
    """Return the positions of the merits above `least`, best first."""
    return list(np.argsort(-merits, kind="stable")[: (merits > least).sum()].tolist())
