"""Interval arithmetic that shows a formula to have no pole or jump in or near its inputs' range."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.trees import (
    COUNT,
    LOOKUP,
    MEAN,
    MISSING,
    Operation,
    Tree,
    TreeEvaluator,
)

Range = tuple[float, float]

_MARGIN = 0.2
_NEAR = 0.01
"""A divisor, or the operand of a logarithm, must stay above this share of its mean size."""
_NEAR_LOG = 1e-4
"""The same for the logarithm of a plain column, which is the usual cure for a long tail."""
_STEEPEST, _BEND, _ON_BEND = 6.0, 2.0, 0.1
"""`tanh` is a step if its operand has a larger standard deviation, or fewer rows on the bend."""


def plausible_range(values: Floats) -> Range:
    """Return a column's range, widened by a fifth on each side but at most halfway to zero."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = _MARGIN * (high - low)
    return (
        max(low - margin, low / 2) if low >= 0 else low - margin,
        min(high + margin, high / 2) if high <= 0 else high + margin,
    )


class Guard:
    """Checks formulas on every row whose cells lie within `ranges`, in any combination.

    The check errs on the safe side: it may refuse a smooth formula that names a column twice.
    """

    def __init__(self, ranges: Mapping[str, Range], values: Mapping[str, Floats]) -> None:
        self._known: dict[Tree, Range | None] = dict(ranges.items())
        self._values = values

    def is_smooth(self, tree: Tree) -> bool:
        return self.bounds(tree) is not None

    def bounds(self, tree: Tree) -> Range | None:
        """Return bounds on the formula's values, or None if it may have a pole, jump or gap."""
        if isinstance(tree, float):
            return tree, tree
        if tree not in self._known:
            assert isinstance(tree, Operation)
            found = self._bounds(tree)
            self._known[tree] = found if found and all(map(math.isfinite, found)) else None
        return self._known[tree]

    def _bounds(self, tree: Operation) -> Range | None:
        if tree.op in (MISSING, COUNT):
            return (0.0, 1.0) if tree.op == MISSING else (1.0, 1e18)
        if tree.op == LOOKUP:
            numbers = [0.0, *(number for _, number in tree.levels)]
            return min(numbers), max(numbers)
        if (first := self.bounds(tree.args[0])) is None or tree.op == MEAN:
            return first
        if len(tree.args) == 1:
            return self._of_function(tree.op, tree.args[0], *first)
        if (second := self.bounds(tree.args[1])) is None:
            return None
        if tree.op == "+":
            return first[0] + second[0], first[1] + second[1]
        if tree.op == "-":
            return first[0] - second[1], first[1] - second[0]
        if tree.op == "/" and not self._is_clear(max(second[0], -second[1]), tree.args[1], _NEAR):
            return None
        corners = [a * b if tree.op == "*" else a / b for a in first for b in second]
        return min(corners), max(corners)

    def _of_function(self, op: str, operand: Tree, low: float, high: float) -> Range | None:
        if op == "sqrt":
            return (math.sqrt(low), math.sqrt(high)) if low >= 0 else None
        if op == "log":
            share = _NEAR_LOG if isinstance(operand, str) else _NEAR
            return (math.log(low), math.log(high)) if self._is_clear(low, operand, share) else None
        if op == "tanh":
            with np.errstate(all="ignore"):
                values = TreeEvaluator(self._values)(operand)
                gentle = np.std(values) <= _STEEPEST and np.mean(np.abs(values) < _BEND) >= _ON_BEND
            return (math.tanh(low), math.tanh(high)) if gentle else None
        least, most = max(low, -high, 0.0), max(-low, high)
        return (least, most) if op == "abs" else (least * least, most * most)

    def _is_clear(self, least: float, tree: Tree, share: float) -> bool:
        """Whether the least size that the tree can take is well away from zero."""
        if isinstance(tree, Operation) and tree.op == MEAN:
            tree = tree.args[0]
        return least > 0 and least >= float(
            np.abs(share * TreeEvaluator(self._values)(tree)).mean()
        )
