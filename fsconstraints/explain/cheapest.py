"""The cheapest alternatives among the sets that are nearly as good as the best."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction

from fsconstraints.core.result import Priced
from fsconstraints.explain.cost import Cap, Cost
from fsconstraints.explain.near import least_value, least_worth, range_shown, worth
from fsconstraints.explain.wording import amount
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.best import Best
from fsconstraints.search.request import Found, Outcome, SearchRequest
from fsconstraints.search.sequential import first_set
from fsconstraints.solvers.model import Model

_TIME_FOR_ONE = 0.25


@dataclass
class Cheapest:
    """A search for the cheapest alternatives that score nearly as well as the best set.

    Sets come one after another, and of two that cost the same the better wins.
    """

    request: SearchRequest
    cost: Cost
    share: Fraction
    top: Found | None = field(init=False, default=None)
    """The best valid set, whatever its cost and its distance from others."""
    _proven: bool = field(init=False, default=True)

    def run(self, clock: Clock) -> Outcome:
        first = first_set(replace(self.request, away_from=()), clock)
        if not first.sets:
            return first
        self.top, self._proven = first.sets[0], first.stop == "complete"
        # The best set is the first candidate, so that there is an answer whatever happens next.
        sets = [] if self.request.away_from else [self._unproven(self.top)]
        if first.stop == "interrupted":
            return Outcome(sets, "interrupted")
        try:
            for place in range(self.request.n_sets):
                progress.info("Searching for set %d of %d", place + 1, self.request.n_sets)
                self._fill(sets, place, clock)
                if len(sets) == place:
                    return Outcome(sets, "exhausted" if self._proven else "time_limit")
                if clock.expired and len(sets) < self.request.n_sets:
                    return Outcome(sets, "time_limit")
        except KeyboardInterrupt:
            return Outcome(sets, "interrupted")
        return Outcome(sets, "complete" if self._proven else "time_limit")

    def priced(self, result: Result) -> Result:
        """The result with each set's cost, and a notice that compares them with the best set."""
        sets = tuple(Priced.of(each, self.cost.of(each.features)) for each in result)
        assert self.top is not None
        top = self.request.question.selection(self.top.features, self.top.gap)
        notice = (
            f"Chosen for the lowest {self.cost.name} ({', '.join(amount(s.cost) for s in sets)}) "
            f"{self.range}. The best set{' found' * (top.status != 'optimal')} scores "
            f"{top.objective:.4g} at {amount(self.cost.of(top.features))}."
        )
        if any(each.status != "optimal" for each in sets):
            notice += " Where the status is feasible, a cheaper set may exist."
        return replace(result, sets=sets, notices=[*result.notices, notice])

    @property
    def range(self) -> str:
        return range_shown(self.share)

    def _fill(self, sets: list[Found], place: int, whole: Clock) -> None:
        """Halve the range of costs, and after each miss ask for anything cheaper at all.

        The proof rests on the last hit and the last miss alone.
        """
        model, _ = self.request.model(sets[:place])
        clock = whole.share(2 / (self.request.n_sets - place + 1))
        bottom, hit_proven = self.cost.least, True
        if len(sets) == place:
            start, hit_proven = self._good_enough(model, None, clock)
            if start is None and not hit_proven and not whole.expired:
                start, hit_proven = self._good_enough(model, None, whole)
            if start is None:
                self._proven &= hit_proven
                return
            sets.append(start)
        while not clock.expired:
            price = self.cost.of(model.catalog.numbered(sets[place].features))
            middle = min(price, (bottom + price) / 2)
            cheaper, proven = self._good_enough(model, ("<", middle), clock.share(_TIME_FOR_ONE))
            if cheaper is None:
                bottom = middle
                cheaper, proven = self._good_enough(model, ("<", price), clock)
            if cheaper is None:
                self._proven &= proven and hit_proven
                sets[place] = sets[place]._replace(gap=0.0) if self._proven else sets[place]
                return
            sets[place], hit_proven = cheaper, proven
        self._proven = False

    def _good_enough(
        self, model: Model, limit: Cap | None, clock: Clock
    ) -> tuple[Found | None, bool]:
        """The best set within the limit, if it is near enough, and whether that is proven."""
        assert self.top is not None
        question = self.request.question
        least = least_worth(question, self.top, self.share)
        objective = question.objective
        need = max(objective.least, least_value(question, least))
        best = Best(self.cost.limited(model, limit), replace(objective, least=need))
        best.run(self.request.solver, clock)
        found = None if best.features is None else Found(best.features, best.value)
        if found is None or worth(question, found) < least:
            return None, best.proven
        return self._unproven(found), best.proven

    def _unproven(self, found: Found) -> Found:
        assert self.top is not None
        return found._replace(gap=max(1.0, self.top.value + self.top.gap - found.value))
