"""Gives a formula coefficients, and tunes them by gradient descent."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.merit import MeritScorer
from fsconstraints.engineer.scaling import rounded
from fsconstraints.engineer.trees import Operation, Tree, TreeEvaluator, call, filled, tidy

_EPSILON = 1e-5
_PROBES = np.array([-2, -1, -0.5, -0.2, 0.2, 0.5, 1, 2])
_MOST_EVALUATIONS = 25


class Template:
    """A tree with a slot for each constant, for each column's offset and for each addend's weight.

    So `a / b` becomes `(a + c0) / (b + c1)`. A slot moves in units of its own natural size.
    """

    def __init__(self, tree: Tree, scorer: MeritScorer) -> None:
        self._scorer, self._evaluate = scorer, TreeEvaluator(scorer.sample.values)
        self._slots: list[tuple[float, float, float]] = []
        """The start, the unit, and the value at which the slot vanishes."""
        self._tree = self._slotted(tree)
        self.start, self._units, self.neutral = np.array(self._slots).reshape(-1, 3).T
        self._names = [f"\0{at}" for at in range(len(self._slots))]

    def at(self, constants: Floats) -> Tree:
        return tidy(filled(self._tree, dict(zip(self._names, constants.tolist(), strict=True))))

    def descend(self, start: Floats, free: Floats) -> Floats:
        """Run L-BFGS on the `free` slots, with finite differences taken in one batch."""
        axes = np.diag(self._units)[free > 0]
        if not len(axes):
            return start
        offsets = _EPSILON * np.vstack([np.zeros_like(start), axes])

        def loss(move: Floats) -> tuple[float, Floats]:
            losses = -np.log1p(self._evidence(start + move @ axes + offsets))
            return losses[0], (losses[1:] - losses[0]) / _EPSILON

        options = {"maxfun": _MOST_EVALUATIONS, "maxls": 8, "ftol": 1e-4}
        found = minimize(loss, np.zeros(len(axes)), jac=True, method="L-BFGS-B", options=options)
        moved: Floats = start + found.x @ axes
        return moved

    def probed(self) -> Floats:
        """Find the best start one long step away, as no gradient moves a pole past a row."""
        moves = (_PROBES[:, None, None] * np.diag(self._units)).reshape(-1, len(self.start))
        tries = np.vstack([self.start, self.start + moves])
        best: Floats = tries[self._evidence(tries).argmax()]
        return best

    def _evidence(self, constants: Floats) -> Floats:
        slots = dict(zip(self._names, constants.T[:, :, None], strict=True))
        return self._scorer.evidence(TreeEvaluator(self._scorer.sample.values | slots)(self._tree))

    def _slotted(self, tree: Tree, shifted: bool = False) -> Tree:
        match tree:
            case float():
                return self._slot(tree, abs(tree) / 2 or 1, 1.0)
            case Operation("/", (1.0, divisor)):
                return call("/", 1.0, self._slotted(divisor))
            case Operation("+" | "-" as op, (left, float(number))):
                shift = self._slot(number if op == "+" else -number, self._spread(left), 0.0)
                return call("+", self._slotted(left, True), shift)
            case Operation("+" | "-" as op, (left, right)):
                weighted = right[1][0] if isinstance(right, Operation) and right.op == "*" else None
                addend = self._slotted(right, True)
                if not isinstance(weighted, float):
                    unit = (self._spread(left) or 1) / (self._spread(right) or 1) / 2
                    addend = call("*", self._slot(1.0, unit, 1.0), addend)
                total: Tree = call(op, self._slotted(left, True), addend)
            case Operation("*", (float() as weight, right)):
                return call("*", self._slotted(weight), self._slotted(right, shifted))
            case Operation(op, operands):
                return Operation(op, tuple(map(self._slotted, operands)))
            case _:
                total = tree
        return total if shifted else call("+", total, self._slot(0.0, self._spread(tree), 0.0))

    def _slot(self, start: float, unit: float, neutral: float) -> str:
        self._slots.append((start, unit, neutral))
        return f"\0{len(self._slots) - 1}"

    def _spread(self, tree: Tree) -> float:
        ordered = np.sort(np.ravel(self._evaluate(tree)))
        tail = len(ordered) // 20
        with np.errstate(all="ignore"):
            spread = float(ordered[-1 - tail] - ordered[tail]) / 3
        return spread if np.isfinite(spread) else 0.0


def tuned(tree: Tree, scorer: MeritScorer) -> Tree:
    """Give a formula coefficients, tune them, and keep only those that raise its merit."""
    template = Template(tree, scorer)
    if not len(template.start):
        return tree
    constants = template.descend(template.probed(), np.ones_like(template.start))
    found = [template.neutral, constants]
    while len(free := np.flatnonzero(constants != template.neutral)) > 1:
        fewer = np.where(np.eye(len(constants), dtype=bool)[free], template.neutral, constants)
        constants = fewer[scorer.merits([template.at(each) for each in fewer]).argmax()]
        constants = template.descend(constants, constants != template.neutral)
        found.append(constants)
    forms = [(tree, 0.0)] + [
        (template.at(np.array([rounded(value, digits) for value in constants])), digits / 4)
        for constants in found
        for digits in (1, 2, 3, 4, 6)
    ]
    trees, extra = zip(*forms, strict=True)
    best: Tree = trees[np.argmax(scorer.merits(trees) - np.array(extra))]
    return best
