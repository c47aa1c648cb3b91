"""Ways to come by a good valid set without cross-validation. None of them wins everywhere."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features
from fsconstraints.search.measured.valid import ValidSets

_MOST_CELLS = 1_500_000
"""For one tree of an elimination, in rows times columns."""


class Proposers:
    """Each proposer weighs the features given those chosen or left, and lets the solver choose."""

    def __init__(self, scores: QuickScores, valid: ValidSets) -> None:
        self.scores, self.valid, self.sample = scores, valid, scores.sample
        self.candidates = self.sample.features[np.isin(self.sample.features, valid.possible)]
        self.n = len(self.sample.slots)
        self.floor = 0.0 if valid.fixed else math.log(len(self.candidates) + 1) / self.sample.n_rows
        """Where the size is free, a feature must promise to explain this much."""
        self.alone = self.additive_gains(())[1]
        self.lasted = np.zeros(self.n)
        """For how many rounds of elimination each feature stayed."""

    def __iter__(self) -> Iterator[Features]:
        priced = np.ptp(self.valid.prices[self.candidates]) > 0 if len(self.candidates) else False
        powers = (0.0, 0.5, 1.0) if priced else (0.0,)
        for power in powers:
            yield from self.forward(power)
        for power in powers[-2:]:
            yield from self.eliminate(power, 0.5)
        yield from self.eliminate(powers[len(powers) // 2], 1.0)

    def additive_gains(self, features: Features) -> tuple[float, Floats]:
        """What the additive model explains with these features, and what each other would add."""
        gains = np.zeros(self.n)
        explained, gains[self.candidates] = self.scores.additive.gains(features, self.candidates)
        gains[list(features)] = 0
        return explained, gains

    def forward(self, power: float) -> Iterator[Features]:
        """Beam search on the additive model. A step takes a member of the best valid completion."""
        beam: list[tuple[Features, float, Floats]] = [((), 0.0, self.alone)]
        finished: dict[Features, float] = {}
        width = 3 if self.valid.shape.high <= 12 and not power else 1
        while beam and not self.valid.clock.expired:
            grown: dict[Features, float] = {}
            for chosen, explained, gains in beam:
                if (whole := self.valid.best(gains - self.floor * (1 - explained), chosen)) is None:
                    continue
                if not (new := [j for j in whole if j not in chosen]):
                    finished[chosen] = explained
                new.sort(key=lambda j: -gains[j] / self.valid.prices[j] ** power)
                grown |= {tuple(sorted((*chosen, j))): explained + gains[j] for j in new[:width]}
            best = sorted(grown, key=lambda s: -grown[s])[:width]
            beam = [(chosen, *self.additive_gains(chosen)) for chosen in best]
        for chosen in sorted(finished, key=lambda s: -finished[s])[:2]:
            yield self._swapped(chosen, finished[chosen])

    def _swapped(self, features: Features, explained: float) -> Features:
        """Replace the weakest members while the additive model gains by it."""
        for _ in range(len(features)):
            if self.valid.clock.expired or not set(features) <= set(self.candidates.tolist()):
                break
            for at in np.argsort(self.scores.additive.losses(features))[:3].tolist():
                rest = features[:at] + features[at + 1 :]
                other = self.valid.best(self.additive_gains(rest)[1] - self.floor, rest)
                if (
                    other
                    and other != features
                    and (new := self.additive_gains(other)[0]) > explained
                ):
                    features, explained = other, new
                    break
            else:
                break
        return features

    def eliminate(self, power: float, share: float) -> Iterator[Features]:
        """Fit trees, drop the features that gain least for their price, and fit again.

        Each tree sees a `share` of the columns.
        The solver's choice among those that are left is never dropped. A strong feature that the
        rules keep out of that choice goes early, so that others can take its credit.
        """
        left, valid, earlier = self._screened(), self.valid, None
        while len(left) and not valid.clock.expired:
            gains = self._tree_gains(left, share)
            weights = np.full(self.n, -1.0)
            weights[left] = gains[left] - 4 * self.floor
            if (chosen := valid.best(weights)) is None:
                return
            spare = left[~np.isin(left, chosen)]
            self.lasted[left] += 1
            if len(spare) <= len(chosen) and chosen != earlier:
                yield (earlier := chosen)
            if not len(spare):
                return
            worth = gains / valid.prices**power
            order = spare[np.argsort(worth[spare], kind="stable")]
            going = order[: max(1, int(len(spare) * (0.5 if len(spare) > 30 else 0.3)))]
            if len(spare) <= 60 and worth[order[-1]] > np.median(worth[list(chosen)]):
                going = np.append(going, order[-1])
            left = left[~np.isin(left, going)]

    def _screened(self) -> Ints:
        """On a very wide table, only the features that do best alone take part."""
        most = max(1500, 4 * self.valid.shape.low)
        kept = np.argsort(-self.alone[self.candidates], kind="stable")[:most]
        return self.candidates[np.sort(kept)]

    def _tree_gains(self, features: Ints, share: float) -> Floats:
        scores, n = self.scores, self.sample.n_rows
        share = 1.0 if len(features) <= 6 else share
        columns = min(
            math.ceil(share * len(features)) + 3, max(_MOST_CELLS // n, len(features) // 5, 30)
        )
        growth = scores.growth._replace(trees=40, rate=0.15, columns=columns)
        return scores.gains(features, self.sample.Y, growth)
