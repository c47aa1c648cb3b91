"""What a group of rows says about the target: its weight of evidence, and how sure that is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import unit_of
from fsconstraints.data.target import Target, cumulative_hazard
from fsconstraints.evaluation.linear.design import COX, GAUSSIAN, LOGISTIC
from fsconstraints.evaluation.linear.weights import are_repeats

ROWS, OBSERVED, EXPOSED = range(3)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The target as three amounts for each row, which add up over any group of rows.

    They are the row's weight, what was observed (an event, or the standardised quantity), and its
    exposure (the weight again or, for survival, the expected events). The methods take such sums,
    with the three along the first axis. A group's rate is the observed over the exposed.
    """

    family: int
    amounts: Floats
    total: Floats
    dispersion: float
    """The factor by which fractional sample weights raise the variance of a sum."""
    mean: float = 0.0
    spread: float = 1.0
    """For a quantity, what standardising took out."""

    @classmethod
    def of(cls, target: Target, weights: Floats, event: int = 1) -> Evidence:
        """Of two classes, `event` is the code of the one that is modelled."""
        mean, spread, exposed = 0.0, 1.0, weights
        if target.times is not None and target.events is not None:
            family, observed = COX, target.events.astype(np.float64)
            exposed = weights * cumulative_hazard(target.times, target.events, weights)
        elif target.classes is not None:
            family, observed = LOGISTIC, (target.values == event).astype(np.float64)
        else:
            unit = float(unit_of(target.values[None])[0, 0])
            centre = np.average(target.values / unit, weights=weights)
            observed = target.values / unit - centre
            deviation = float(np.sqrt(np.average(observed**2, weights=weights))) or 1.0
            family, observed = GAUSSIAN, observed / deviation
            mean, spread = float(centre * unit), deviation * unit
        dispersion = (
            1.0 if are_repeats(weights) else float(np.square(weights).sum() / weights.sum())
        )
        amounts = np.array([weights, weights * observed, exposed])
        return cls(family, amounts, amounts.sum(axis=1), dispersion, mean, spread)

    @property
    def rate(self) -> float:
        """The rate of all rows."""
        return float(self.total[OBSERVED] / self.total[EXPOSED])

    def events(self, sums: Floats) -> Floats:
        """The events or, for a quantity, its total."""
        return np.asarray(sums[OBSERVED] * self.spread + sums[ROWS] * self.mean)

    @np.errstate(all="ignore")
    def woe(self, sums: Floats) -> Floats:
        """A group's log odds, log hazard or mean, less that of all rows. An empty group has NaN.

        A group that lacks one outcome gets half a case of it, and of the other in proportion.
        """
        _, observed, exposed = sums
        if self.family == GAUSSIAN:
            return np.asarray((observed / exposed - self.rate) * self.spread)
        rest = exposed if self.family == COX else exposed - observed
        odds = self.rate if self.family == COX else self.rate / (1 - np.float64(self.rate))
        tiny = 1e-12 * self.total[EXPOSED]  # Sums that are differences do not cancel exactly.
        added = np.where(observed < tiny, 0.5, np.where(rest < tiny, 0.5 * odds, 0))
        return np.asarray(np.log((observed + added) / (rest * odds + added)))

    @np.errstate(all="ignore")
    def gain(self, sums: Floats) -> Floats:
        """By how much the deviance falls if a group gets a rate of its own."""
        _, observed, exposed = sums
        expected = exposed * self.rate
        if self.family == GAUSSIAN:
            fall = (observed - expected) ** 2 / exposed
        elif self.family == COX:
            fall = 2 * (_log_ratio(observed, expected) - observed + expected)
        else:
            others = _log_ratio(exposed - observed, exposed - expected)
            fall = 2 * (_log_ratio(observed, expected) + others)
        return np.asarray(fall / self.dispersion)

    def pvalue(self, sums: Floats) -> float:
        """Pearson's test of whether these groups all have the same rate."""
        from scipy.special import chdtrc

        _, observed, exposed = sums[:, sums[EXPOSED] > 0]
        if len(observed) < 2:
            return 1.0
        rate = observed.sum() / exposed.sum()
        variance = {GAUSSIAN: 1.0, COX: rate, LOGISTIC: rate * (1 - rate)}[self.family]
        if not variance > 0:
            return 1.0
        statistic = ((observed - rate * exposed) ** 2 / exposed).sum() / variance
        return float(chdtrc(len(observed) - 1, statistic / self.dispersion))


def sums_by_group(amounts: Floats, groups: Ints, n_groups: int) -> Floats:
    """Add up the three amounts within groups. `groups` has the group of each entry."""
    return np.array([np.bincount(groups, each, n_groups) for each in amounts])


def _log_ratio(observed: Floats, expected: Floats) -> Floats:
    return np.where(observed > 0, observed * np.log(observed / expected), 0.0)
