"""The black-box searches that weigh score against cost, in stages with a limit on the cost."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain.cost import Cost
from fsconstraints.explain.near import Within, share_of
from fsconstraints.search.blackbox.alternatives import greedy_combination
from fsconstraints.search.blackbox.staged import StagedSearch
from fsconstraints.search.measured.measure import loss_over_folds

_LEVELS = 8
_HALVINGS = 4


class FrontierSearch:
    """Looks for the best set at each cost, by spreading the evaluations over the range of costs."""

    def __init__(self, staged: StagedSearch, cost: Cost) -> None:
        self.staged, self.cost = staged, cost

    def price(self, features: Features) -> Fraction:
        return self.cost.of(self.staged.request.question.catalog.numbered(features))

    def sweep(self) -> None:
        """Search without a limit, then under falling limits that are closest at the cheap end."""
        staged, least = self.staged, self.cost.least
        if staged.score_all() or (best := staged.run_stage(staged.whole, 1 / 3)) is None:
            return
        limit = self.price(best)
        for level in range(_LEVELS, 0, -1):
            if (found := self._below(limit, 1 / level)) is None:
                lowest = min(self.price(features) for features, _ in staged.scored())
                if (found := self._below(lowest, 1 / level)) is None:
                    break
            shrunk = least + (limit - least) * Fraction(level - 1, level + 1)
            limit = min(self.price(found), shrunk)
        staged.run_stage(staged.whole, 1)

    def _below(
        self, limit: Fraction, share: float, others: Sequence[Features] = ()
    ) -> Features | None:
        """Spend this share of the remaining evaluations on sets that cost less than `limit`."""
        rule = self.cost.rule(("<", limit))
        return self.staged.run_stage(self.staged.stage(others, [rule]), share)


class CheapestSearch(FrontierSearch):
    """Looks for the cheapest alternatives whose value is within a share of the best set's.

    The best set need not keep its distance from `away_from`. So the staged search is not told about
    those sets, and this class applies the distance.
    """

    def __init__(
        self, staged: StagedSearch, cost: Cost, within: Within, away_from: Sequence[Sequence[int]]
    ) -> None:
        super().__init__(staged, cost)
        self.within, self._given = within, [tuple(features) for features in away_from]

    def run(self) -> None:
        staged, n_sets = self.staged, self.staged.request.n_sets
        if staged.score_all() or staged.run_stage(staged.whole, 1 / (n_sets + 1)) is None:
            return
        for place in range(n_sets):
            self._fill(place, (n_sets - place) * _HALVINGS)
        staged.settle(staged.whole, self._good_enough())

    def chosen(self) -> list[Features]:
        """Return the cheapest of the good sets scored so far that keep their distances."""
        least, distance = self._good_enough(), self.staged.request.distance
        scored = self.staged.scored()
        good = [s for s, value in scored if value >= least or self._is_level(s, scored[0][0])]
        far = [s for s in good if all(distance.apart(s, other) for other in self._given)]
        return greedy_combination(sorted(far, key=self.price), distance, self.staged.request.n_sets)

    def _good_enough(self) -> float:
        top = max((value for _, value in self.staged.scored()), default=0.0)
        return top - float(share_of(self.within)) * abs(top)

    def _is_level(self, features: Features, top: Features) -> bool:
        """With `within="level"`, whether the folds cannot tell this set from the best one."""
        if self.within != "level":
            return False
        own, best = (self.staged.cache.entries[each] for each in (features, top))
        return loss_over_folds(best.trial.folds, own.trial.folds).low + best.bonus <= own.bonus

    def _fill(self, place: int, stages_left: int) -> None:
        """Find the alternative at this position, by bisecting on its cost.

        The last stage asks for any set that is cheaper at all.
        """
        bottom = self.cost.least
        for stage in range(_HALVINGS):
            chosen, share = self.chosen(), 1 / (stages_left - stage)
            others = [*self._given, *chosen[:place]]
            if len(chosen) <= place:
                self.staged.run_stage(self.staged.stage(others), share)
                continue
            price = self.price(chosen[place])
            limit = price if stage == _HALVINGS - 1 else min(price, (bottom + price) / 2)
            self._below(limit, share, others)
            if self.chosen()[place : place + 1] == [chosen[place]]:
                bottom = limit
