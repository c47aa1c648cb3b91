"""Measured sets against their cost: the frontier, and the cheapest sets that are good enough."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.result import Stop
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain.cost import Cost
from fsconstraints.explain.exchange import loses_nothing
from fsconstraints.explain.frontier import Frontier, compared
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.near import Within
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, SearchRequest

_POINTS = 12
_HALVINGS = 5


class CostSearch:
    """Searches under limits on a cost, each near the set before. The finder has its best set."""

    def __init__(self, finder: MeasuredFinder, cost: Cost) -> None:
        self.finder, self.cost = finder, cost

    def price(self, features: Features) -> Fraction:
        return self.cost.of(self.finder.question.catalog.numbered(features))

    def frontier(self, clock: Clock) -> Frontier:
        """The sweep's sets and all others that have a score, less those not worth their cost."""
        finder, question = self.finder, self.finder.question
        points = [finder.top]
        try:
            found = list(self._sweep(clock.share(0.7)))
            for features in self._unbeaten([*found, *finder.known()], clock):
                lean = finder.measure.pruned(question, features, clock)
                if finder.out_of(clock):  # The set may still hold features that add nothing.
                    break
                points.append(finder.selection(lean))
            stop = self.stop
        except KeyboardInterrupt:
            stop = "interrupted"
        pairs = [(each, self.cost.of(each.features)) for each in points]
        told = finder.measure.caveats(question)
        return compared(Frontier.of(pairs, self.cost.name, stop, told), finder.exchange)

    @property
    def stop(self) -> Stop:
        return "time_limit" if self.finder.cut_short else "complete"

    def cheapest(
        self, request: SearchRequest, within: Within, sets: Sequence[Features], clock: Clock
    ) -> Features | None:
        """The cheapest good alternative to these sets that is found by halving the costs."""
        finder, top, others = self.finder, self.finder.top, [*request.away_from, *sets]
        question = replace(finder.question, model=request.model([Found(s, 0) for s in sets])[0])

        def good(features: Features | None) -> Features | None:
            """The set without what adds nothing, if that is good enough and an alternative."""
            if features is None:
                return None
            lean = finder.measure.pruned(finder.question, features, clock)
            for each in [lean] if others else [lean, features]:
                step = finder.exchange(top, finder.selection(each))
                most = 0.0 if within == "level" else float(within) * abs(top.objective)
                enough = loses_nothing(step) if within == "level" else step.loss <= most
                if enough and request.distance.all_apart([each], others):
                    return each
            return None

        best: Features | None = None if others else top.features.numbers
        bottom = self.cost.least
        with suppress(OutOfTime):
            best = best or good(finder.search(question, clock.share(0.3), [top.features.numbers]))
            for left in range(_HALVINGS, 0, -1):
                if best is None or finder.out_of(clock):
                    break
                price = self.price(best)
                limit = price if left == 1 else (bottom + price) / 2
                found = good(self._below(question, limit, best, clock.share(1 / (left + 1))))
                best, bottom = (found, bottom) if found else (best, limit)
        apart = (s for s in finder.known() if request.distance.all_apart([s], others))
        for features in self._unbeaten(list(apart), clock):
            if (best and self.price(features) >= self.price(best)) or finder.out_of(clock):
                break
            if found := good(features):
                return found
        return best

    def _sweep(self, clock: Clock) -> Iterator[Features]:
        """Lower the limit step by step, in smaller steps at the cheap end."""
        last = self.finder.top.features.numbers
        bottom, limit = self.cost.least, self.price(last)
        with suppress(OutOfTime):
            for left in range(_POINTS, 0, -1):
                if self.finder.out_of(clock):
                    return
                progress.info("Searching for point %d of the frontier", _POINTS - left + 2)
                found = self._below(self.finder.question, limit, last, clock.share(3 / (left + 2)))
                if found is not None:
                    yield (last := found)
                    step = Fraction(2 * left - 2, 2 * left + 1)
                    limit = min(self.price(last), bottom + (limit - bottom) * step)
                elif limit < self.price(last):
                    bottom, limit = limit, self.price(last)
                else:
                    return

    def _below(
        self, question: Question, limit: Fraction, near: Features, clock: Clock
    ) -> Features | None:
        return self.finder.search(question.adding([self.cost.rule(("<", limit))]), clock, [near])

    def _unbeaten(self, sets: Sequence[Features], clock: Clock) -> list[Features]:
        """Those that no set of the same cost or less outranks, cheapest first."""
        kept: list[Features] = []
        for features in self.finder.ranked(sets, clock):
            if not kept or self.price(features) < self.price(kept[-1]):
                kept.append(features)
        return kept[::-1]
