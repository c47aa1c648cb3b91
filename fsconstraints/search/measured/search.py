"""The search for the one valid set that cross-validates best."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features
from fsconstraints.search.measured.proposers import Proposers
from fsconstraints.search.measured.valid import ValidSets

_POOL = 40
_NEGLIGIBLE = 5e-4
_MAY_HELP = 0.005
"""A feature that clearly predicts alone is not dropped while it may well add this much. On few rows
most useful features cannot prove their worth."""
_TO_BEAT_THE_CONSENSUS = 0.5
"""In standard errors."""


class SetSearch:
    """Races the proposals, and swaps features while the evidence for a move is strong enough.

    `bonus` gives what a set's preferences add to its score. The larger `wary` is, the more
    evidence a feature needs for its place.
    """

    def __init__(
        self,
        scores: QuickScores,
        valid: ValidSets,
        bonus: Callable[[Features], float],
        wary: float = 0.4,
    ) -> None:
        self.scores, self.valid, self.bonus = scores, valid, bonus
        self.proposers = Proposers(scores, valid)
        self.tried = 0
        self.raced: dict[Features, None] = {}
        """The sets that were scored on all folds."""
        self._worth_a_place = wary * math.sqrt(2 * math.log(len(self.proposers.candidates) + 1))
        """By how many standard errors a larger set must lead. The best of many features of noise
        comes near this."""
        by_chance = 2 * math.log(len(self.proposers.candidates) + 1) + 3
        self._credible = self.proposers.alone * scores.sample.n_rows > by_chance

    @functools.cached_property
    def proposals(self) -> list[Features]:
        """The proposers' consensus, and then their own sets. None is scored yet."""
        proposed = list(dict.fromkeys(self.proposers))
        return list(dict.fromkeys([*self._consensus(proposed), *proposed]))

    def run(self, starts: Sequence[Features], swaps: int) -> Features:
        """`starts` are valid sets, at least one. `swaps` is how many more sets may be scored."""
        first, *others = dict.fromkeys([*self.proposals, *starts])
        best = self.pruned(self._winner(first, others, _TO_BEAT_THE_CONSENSUS))
        base = 0.15 * max(1, math.sqrt(3000 / self.scores.sample.n_rows))
        changed = True
        while changed and self.tried < swaps:
            changed = False
            for moves in self._moves(best):
                moves = [s for s in dict.fromkeys(moves) if s != best]
                self.tried += len(moves)
                margin = base * math.sqrt(2 * math.log(1 + self.tried))
                if changed := (winner := self._winner(best, moves, margin)) != best:
                    best = winner
                if changed or self.tried >= swaps or self.valid.clock.expired:
                    break
        return self.pruned(best)

    def closest(self, features: Features) -> Iterator[Features]:
        """Valid sets that keep as much as they can of a set that may break the rules."""
        if rest := tuple(j for j in features if j in set(self.valid.shape.possible)):
            yield from self._filled(rest, [], self._worth(rest))

    def finalists(self, best: Features, most: int) -> list[Features]:
        """The best set, and the next best of this search that are no larger."""
        others = [s for s in self.raced if s != best and len(s) <= len(best)]
        return [best, *sorted(others, key=lambda s: -self.scores.score(s) - self.bonus(s))][:most]

    def _consensus(self, proposals: Sequence[Features]) -> list[Features]:
        """The valid set whose members are worth most over all proposals, if there is time."""
        if not proposals or self.valid.clock.expired:
            return []
        floor, votes = self.proposers.floor, np.zeros(self.proposers.n)
        for features in proposals:
            votes += self._worth(features)
            votes[list(features)] += 0.01
        votes = votes / (len(proposals) + 1) - floor - (0 if self.valid.fixed else 0.002)
        return [voted] if (voted := self.valid.best(votes)) else []

    def _winner(self, holder: Features, rivals: Sequence[Features], margin: float) -> Features:
        """The best of the rivals that lead by `margin` standard errors, or else the holder."""
        if self.valid.clock.expired:
            return holder
        scores, best = self.scores, holder
        handicaps = [self.bonus(s) - self.bonus(holder) for s in rivals]
        running = scores.race(rivals, holder, handicaps, self.valid.clock)
        self.raced |= dict.fromkeys([holder, *running])
        for rival in sorted(running, key=lambda s: -scores.score(s) - self.bonus(s))[:3]:
            if self.beats(rival, best, margin if best == holder else 0.0):
                best = rival
        return best

    def beats(self, rival: Features, holder: Features, margin: float) -> bool:
        lead, error = self.scores.lead(rival, holder)
        lead += self.bonus(rival) - self.bonus(holder)
        if set(rival) < set(holder):
            if error - lead > _MAY_HELP and self._credible[list(set(holder) - set(rival))].any():
                return False
            return lead > -max(self._worth_a_place * error, _NEGLIGIBLE)
        if set(rival) > set(holder):
            return lead > max(max(self._worth_a_place, margin) * error, _NEGLIGIBLE)
        return lead > margin * error + 1e-9

    def pruned(self, features: Features) -> Features:
        """Where the size is free, drop each feature that adds nothing."""
        failures = 0
        for j in [] if self.valid.fixed else self.weakest_first(features):
            if len(features) <= self.valid.shape.low or failures >= 5 or self.valid.clock.expired:
                break
            if j not in features:
                continue
            weights = np.full(self.proposers.n, -2.0 * len(features))
            weights[list(features)] = 1
            fewer = self.valid.best(weights, without=[j])
            if fewer and set(fewer) < set(features):
                if self.beats(fewer, features, 0.0):
                    features = fewer
                else:
                    failures += 1
        return features

    def weakest_first(self, features: Features) -> list[int]:
        worth = self._worth(features)
        return sorted(features, key=lambda j: worth[j])

    def _worth(self, features: Features) -> Floats:
        """What each member adds, by the trees' gain and by the additive model's loss without it."""
        scores = self.scores
        worth = scores.gains(np.array(features), scores.sample.Y, scores.growth) / 3
        worth[list(features)] += 2 * scores.additive.losses(features)
        return worth / 3

    def _moves(self, features: Features) -> Iterator[list[Features]]:
        """For one member after another, the likeliest sets without it. Last come additions."""
        worth, valid = self._worth(features), self.valid
        required = set(valid.shape.required)
        weakest = sorted(features, key=lambda j: worth[j] / valid.prices[j])
        for j in [j for j in weakest if j not in required][:5]:
            rest = tuple(i for i in features if i != j)
            yield list(self._filled(rest, [j], worth))
        if not valid.fixed:
            yield list(self._filled(features, [], worth))

    def _filled(self, rest: Features, without: Iterable[int], worth: Floats) -> Iterator[Features]:
        """Valid sets with most of `rest`, and the newcomers that best explain what it leaves."""
        proposers, valid = self.proposers, self.valid
        additive = proposers.additive_gains(rest)[1]
        for gains, count in (
            (self._residual_gains(rest, additive), 2),
            (additive, 1),
        ):
            banned = list(without)
            for _ in range(count):
                weights = np.maximum(gains, 0) - proposers.floor + 1e-8 * np.tanh(gains)
                weights[list(rest)] = worth[list(rest)] + weights.max() + 1e-6
                if (found := valid.best(weights, without=banned)) is None:
                    break
                yield found
                if not (new := set(found).difference(rest)):
                    break
                banned.append(max(new, key=lambda j: weights[j]))

    def _residual_gains(self, rest: Features, additive: Floats) -> Floats:
        """Each promising feature's gain in a few trees on the out-of-fold residuals."""
        scores, candidates = self.scores, self.proposers.candidates
        pools = (self.proposers.lasted, additive)
        best = [
            candidates[np.argsort(-by[candidates], kind="stable")[: _POOL // 2]] for by in pools
        ]
        pool = np.unique(np.concatenate([*best, np.array(rest, np.int64)]))
        rows, residuals = scores.residuals(rest)
        growth = scores.growth._replace(trees=10, depth=min(scores.growth.depth, 4))
        return scores.gains(pool, residuals, growth, rows) * growth.rate
