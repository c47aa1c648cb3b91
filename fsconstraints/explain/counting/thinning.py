"""Keeping a random few of too many states, each weighted by the inverse of its chance to stay.

The count stays unbiased whatever the chances. They follow a guess at each state's number of
completions, so that even very rare valid sets are reached.
"""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.explain.counting.diagram import States
from fsconstraints.explain.counting.plan import Plan

_WIDE = 12
_LOGISTIC = 1.7
"""Makes a logistic curve fit the normal one. Its longer tails never write a state off."""


class Thinner:
    def __init__(self, plan: Plan, width: int, rng: np.random.Generator) -> None:
        self.plan, self.width, self.rng = plan, width, rng
        self._tilt, chances = _tilted(plan)
        self._rest: list[tuple[Floats, Floats]] = []
        """After each step, the mean and variance of what is still to come in the step's rows."""
        mean, variance = np.zeros((2, len(plan.bounds)))
        for step, p in zip(plan.steps[::-1], chances[::-1], strict=True):
            self._rest.insert(0, (mean[step.rows], variance[step.rows]))
            weights, n = step.weights.astype(float), len(step.variables)
            mean[step.rows] += n * np.where(weights > 0, weights * p, weights * (p - 1))
            variance[step.rows] += n * weights**2 * p * (1 - p)
        self._mean, self._variance = mean, variance

    def __call__(self, position: int, states: States) -> tuple[Ints, Floats]:
        rows = self.plan.steps[position].rows
        self._mean[rows], self._variance[rows] = self._rest[position]
        if len(states.logs) <= self.width:
            return np.arange(len(states.logs)), states.logs
        promise = states.logs + self._outlook(states)
        sizes = states.slack[:, 0].astype(int) if 0 in states.rows else np.zeros_like(states.tags)
        # The guess can be far off, so each size and each broken rule is sure of some states.
        strata = [np.zeros_like(sizes), sizes * 2 + (states.tags > 0)]
        strata += [states.tags] if states.tags.any() else []
        chance = _capped(np.sum([_evened(promise, s) for s in strata], axis=0), self.width)
        order = np.argsort(strata[1] + (states.tags / (states.tags.max() + 1)), kind="stable")
        marks = np.floor(np.cumsum(chance[order]) + self.rng.random())
        kept = order[np.diff(marks, prepend=0) > 0]
        return kept, states.logs[kept] - np.log(chance[kept])

    def _outlook(self, states: States) -> Floats:
        """The logarithm of each state's number of completions, roughly and up to a constant."""
        tilt, variance = self._tilt[states.rows], self._variance[states.rows] + 0.01
        room = states.slack.astype(float) + (0.5 - self._mean[states.rows])
        z = room * (_LOGISTIC / np.sqrt(variance))
        fits = np.minimum(z, 0) - 0.7 / (1 + z * z)
        wide = tilt > 0
        useful = np.minimum(room[:, wide], tilt[wide] * variance[wide])
        gain = tilt[wide] * useful - np.maximum(useful, 0) ** 2 / (2 * variance[wide])
        return np.asarray(fits.sum(1) + gain.sum(1))


def _evened(logs: Floats, strata: Ints) -> Floats:
    """Shares in proportion within a stratum, with the same total for each stratum."""
    peak = np.full(strata.max() + 1, -np.inf)
    np.maximum.at(peak, strata, logs)
    weights = np.exp(np.maximum(logs - peak[strata], -50))
    totals = np.bincount(strata, weights)
    return np.asarray(weights / (totals[strata] * np.count_nonzero(totals)))


def _capped(shares: Floats, total: int) -> Floats:
    """Chances of at most 1, else in proportion to the shares, that add up to `total`."""
    tails = np.cumsum(np.sort(shares))[::-1][:total]
    return np.asarray(np.minimum(1, shares / (tails / np.arange(total, 0, -1)).min()))


def _tilted(plan: Plan) -> tuple[Floats, Floats]:
    """The most even independent coin flips that meet the wide rows on average.

    Returns each row's price, and the chance that a variable of each step is true.
    """
    counts = np.array([len(step.variables) for step in plan.steps])
    lengths = np.zeros(len(plan.bounds))
    for step in plan.steps:
        lengths[step.rows] += len(step.variables)
    wide = np.flatnonzero(lengths >= max(_WIDE, lengths[0] / 4))
    matrix, column = np.zeros((len(wide), len(counts))), np.zeros(len(lengths))
    for i, step in enumerate(plan.steps):
        column[step.rows] = step.weights
        matrix[:, i], column[step.rows] = column[wide], 0
    limits = plan.bounds[wide].astype(float) + np.minimum(matrix, 0) @ counts + 0.25
    tilt, odds = np.zeros(len(lengths)), np.zeros(len(counts))
    for _ in range(100):  # Damped Newton steps, one row at a time.
        before = odds
        for r, weights, limit in zip(wide, matrix, limits, strict=True):
            p = (1 + np.tanh(odds / 2)) / 2
            spread = counts @ (weights**2 * p * (1 - p)) + 1e-9
            reach = 1 / np.sqrt((counts * p * (1 - p)) @ weights**2 / (counts @ (p * (1 - p))))
            move = max(np.clip((counts @ (weights * p) - limit) / spread, -reach, reach), -tilt[r])
            tilt[r] += move
            odds = np.clip(odds - move * weights, -30, 30)
        if np.allclose(odds, before, atol=1e-3):
            break
    return tilt, (1 + np.tanh(odds / 2)) / 2
