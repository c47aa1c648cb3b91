"""How the queries find and compare sets when the quality is measured."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from fsconstraints.core.errors import OutOfTime, Source
from fsconstraints.core.result import Selection
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import AnyOf, Members, Not, Rule, Truth
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain.exchange import Exchange, loses_nothing, measured_exchange, really_loses
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.sampling import first_sets
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.existence import some_valid_set
from fsconstraints.search.measured.measure import Measure, bonus_of
from fsconstraints.search.measured.valid import ValidSets
from fsconstraints.search.question import Question
from fsconstraints.solvers.lowering import breach
from fsconstraints.solvers.model import shape_of

_ALIKE, _NEWCOMERS, _PLACES = 4, 6, 10
"""How many features are tried in another's place, by likeness and by promise, and in how many
places one feature is tried."""
_ENTERING = 3
"""How many features of a group are tried in the best set."""
_TWIN = 0.8
"""From this association on, substitutes that lose nothing come first, the most alike first."""
_NEIGHBOURS, _MISSES = 60, 8
_WORK_TO_LIST = 10_000_000
CUT_SHORT = "The time limit cut a search short. Better sets may exist."


class MeasuredFinder(Finder):
    """The searches of one query, by a `Measure`. Call `best` first.

    Every other set's score is the best set's less its loss, so all share one correction for the
    search. A set that differs more from the best must really score higher to be preferred.
    """

    metric: str
    top: Selection

    def __init__(self, question: Question, measure: Measure) -> None:
        super().__init__(question)
        self.measure, self.metric = measure, measure.metric
        self.cut_short = False

    def having_any(self, group: Members, clock: Clock) -> Selection | None:
        """Try its likeliest features in each member's place and beside them, and then search."""
        members, edits = self.top.features.numbers, list[Features]()
        entering = sorted(group.intersection(shape_of(self.question.model).possible))
        if len(entering) > _ENTERING:
            promising = self.measure.newcomers(members, len(self.question.catalog))
            entering = [j for j in promising if j in entering][:_ENTERING]
        for feature in entering:
            likeness = self.measure.likeness(feature)
            places = sorted(members, key=lambda j: -likeness[j])[: _PLACES // len(entering)]
            edits += [_edited(members, [j], [feature]) for j in places]
            edits.append(_edited(members, [], [feature]))
        forced = _demanding(self.question, AnyOf(group))
        ranked = self.ranked(filter(self.obeys, edits), clock.share(0.4))
        direct = [self.measure.pruned(forced, each, clock) for each in ranked[:1]]
        if (found := self.search(forced, clock, [*direct, members])) is None:
            return None
        searched = self.selection(found)
        for each in map(self.selection, direct):
            if not really_loses(self.exchange(searched, each)):
                return each
        return searched

    def lacking(self, group: Members, near: Selection, clock: Clock) -> Selection | None:
        """What is left of the set without the group, unless a search finds a really better one."""
        rest = _edited(near.features.numbers, group, [])
        left = self.ranked(filter(self.obeys, [rest]), clock.share(0.3))
        without = _demanding(self.question, Not(AnyOf(group)))
        if (found := self.search(without, clock, [*left, near.features.numbers])) is None:
            return None
        searched = self.selection(found)
        kept = (
            s for s in map(self.selection, left) if not really_loses(self.exchange(searched, s))
        )
        return next(kept, searched)

    def replacements(
        self, group: Members, having: Selection, best: Selection, most: int, clock: Clock
    ) -> Iterator[Selection]:
        """Where the set loses one feature, score each plausible newcomer in its place first."""
        members = having.features.numbers
        feature, *more = group.intersection(members)
        if more or (len(group) > 1 and having is not best):
            yield from super().replacements(group, having, best, most, clock)
            return
        lacking = _demanding(self.question, Not(AnyOf(group)))
        rest, likeness = _edited(members, [feature], []), self.measure.likeness(feature)
        outside = [j for j in shape_of(lacking.model).possible if j not in members]
        alike = sorted((j for j in outside if likeness[j] > 0), key=lambda j: -likeness[j])[:_ALIKE]
        newcomers = dict.fromkeys([*alike, *self.measure.newcomers(rest, _NEWCOMERS + most)])
        tried = (self._closest(lacking, rest, j, clock) for j in newcomers if j in outside)
        ranked = self.ranked([*filter(None, tried), *filter(self.obeys, [rest])], clock.share(0.5))
        found = self.search(lacking, clock.share(0.8), [*ranked[:1], members])
        if found is None:
            return

        swapped = {_edited(rest, [], [j]): likeness[j] for j in alike if likeness[j] >= _TWIN}
        kept = [s for place, s in enumerate(ranked) if place <= most or s == rest or s in swapped]
        direct = {s: self.exchange(having, self.selection(s)) for s in kept}
        twins = {s: swapped[s] for s in direct if s in swapped and loses_nothing(direct[s])}
        if rest in direct:  # A newcomer that adds nothing is no substitute.
            alone = direct[rest].after
            for s in [s for s in direct if s != rest and s not in twins]:
                if loses_nothing(self.exchange(direct[s].after, alone)):
                    del direct[s]
        options = [direct[s].after for s in sorted(direct, key=lambda s: direct[s].loss)]
        searched = self.selection(found)
        if not options or really_loses(self.exchange(searched, options[0])):
            options.insert(0, searched)
        options.sort(key=lambda option: -twins.get(option.features.numbers, 0))
        used: set[int] = set()
        for option in dict.fromkeys(options):
            added = set(option.features.numbers).difference(members)
            if most and used.isdisjoint(added):
                yield option
                used, most = used | added, most - 1

    def without(self, rule: Rule, best: Selection, clock: Clock) -> Selection:
        """A better set that obeys the rule is no cost of the rule, and does not count."""
        looser = self.question.without([rule])
        if _is_implied(looser, rule, clock) or not self.measure.may_bind(looser, rule, clock):
            return best
        found = self.search(looser, clock, [best.features.numbers])
        if found is None or self.obeys(found):
            return best
        freed = self.selection(found, looser)
        return freed if freed.objective > best.objective else best

    def near_best(self, share: float, limit: int, clock: Clock) -> tuple[list[Selection], bool]:
        """Sets within a share of the best objective, best first, and whether all were scored.

        It holds one more than `limit` if more were found.
        """
        scoring = clock.share(0.5)
        sets, whole = first_sets(self.question.model, _NEIGHBOURS, scoring, _WORK_TO_LIST)
        new = self.ranked(sets if whole else self._neighbours(scoring), scoring)
        found, misses = {self.top.features.numbers: self.top}, 0
        least = self.top.objective - share * abs(self.top.objective)
        for features in self.ranked([*new, *self.known()], clock):
            if self.out_of(clock) or (not whole and (misses == _MISSES or len(found) > 2 * limit)):
                break
            if (each := self.selection(features)).objective >= least:
                found[features], misses = each, 0
            else:
                misses += 1
        ranked = sorted(found.values(), key=lambda each: -each.objective)
        least = ranked[0].objective - share * abs(ranked[0].objective)
        near = [each for each in ranked if each.objective >= least]
        if not whole:  # The sets that pad a good one would fill the list.
            near = [each for each in near if each is self.top or not self._pads(each, near)]
        return near[: limit + 1], whole and len(new) == len(sets) and not self.cut_short

    def exchange(self, before: Selection, after: Selection) -> Exchange:
        loss = self.measure.loss(before.features.numbers, after.features.numbers)
        return measured_exchange(before, after, loss, self.metric)

    def notices(self, sets: Iterable[Selection | None] = ()) -> tuple[str, ...]:
        return (*self.measure.caveats(self.question), *[CUT_SHORT] * self.cut_short)

    def search(self, question: Question, clock: Clock, near: Sequence[Features]) -> Features | None:
        """The best set that a search finds, or None if there is proven to be none."""
        try:
            if some_valid_set(question.model, clock) is None:
                return None
            return self.measure.best(question, clock, near)
        finally:
            self.out_of(clock)

    def selection(self, features: Features, question: Question | None = None) -> Selection:
        """A checked set, scored by its loss against the best. The question may be a looser one."""
        question, top = question or self.question, self.top
        if features == top.features.numbers:
            return top
        chosen = question.checked(features)
        score = top.quality - self.measure.loss(top.features.numbers, features).value
        objective = score + bonus_of(question, features)
        return Selection(chosen, score, objective, "feasible", math.inf, question.budgets(chosen))

    def obeys(self, features: Features) -> bool:
        chosen = self.question.catalog.numbered(features)
        return bool(chosen) and not evaluate.broken(self.question.rules, chosen)

    def known(self) -> list[Features]:
        """The valid sets among all that have been scored."""
        return list(filter(self.obeys, self.measure.scored()))

    def ranked(self, sets: Iterable[Features], clock: Clock) -> list[Features]:
        """Score valid sets while there is time, and give those that got a score, best first."""
        values, known = dict[Features, float](), set(self.measure.scored())
        for features in sets:
            if features in known or not self.out_of(clock):
                with suppress(OutOfTime):
                    values[features] = self.measure.rank(self.question, features, clock)
        scored = (s for s, value in values.items() if value > -math.inf)
        return sorted(scored, key=lambda s: (-values[s], len(s)))

    def out_of(self, clock: Clock) -> bool:
        """Whether the time is up. If so, the answer will say that it was cut short."""
        self.cut_short |= (expired := clock.expired)
        return expired

    def _best(self, clauses: Sequence[Sequence[int]], clock: Clock) -> Selection | None:
        if (found := self.search(self.question, clock.share(0.75), ())) is None:
            return None
        self.top = self.measure.selection(self.question, found, clock)
        return self.top

    def _pads(self, larger: Selection, sets: Sequence[Selection]) -> bool:
        """Whether a set holds one of these, and does not really score higher."""
        within = (each for each in sets if each.features < larger.features)
        return any(not really_loses(self.exchange(larger, each)) for each in within)

    def _neighbours(self, clock: Clock) -> Iterator[Features]:
        """Valid sets one step from the best. Each member in turn gives way to its next rival."""
        members = self.top.features.numbers
        each = max(_NEIGHBOURS // len(members), 2)
        rivals = {}
        for j in members[:_NEIGHBOURS]:
            if not self.out_of(clock):
                twins = np.flatnonzero(self.measure.likeness(j) >= _TWIN)[:_ALIKE].tolist()
                others = self.measure.newcomers(_edited(members, [j], []), each)
                rivals[j] = [[], *([i] for i in [*twins, *others] if i not in members)]
        for turn in range(each):
            edits = (_edited(members, [j], new[turn]) for j, new in rivals.items() if new[turn:])
            yield from filter(self.obeys, edits)

    def _closest(
        self, question: Question, rest: Features, newcomer: int, clock: Clock
    ) -> Features | None:
        """The valid set with the newcomer that changes the rest least."""
        if self.obeys(plain := _edited(rest, [], [newcomer])):
            return plain
        weights = np.full(len(question.catalog), -1.0)
        weights[list(rest)] = 2
        return ValidSets(question.model, clock).best(weights, [newcomer])


def _edited(features: Features, leaving: Iterable[int], entering: Iterable[int]) -> Features:
    return tuple(sorted(set(features).difference(leaving).union(entering)))


def _demanding(question: Question, truth: Truth) -> Question:
    return question.adding([Rule(Source("the features that were asked about"), (truth,))])


def _is_implied(looser: Question, rule: Rule, clock: Clock) -> bool:
    """Whether every set that obeys the other rules is proven to obey this one too."""
    model = looser.model.copy()
    if (broken := breach(model, rule)) is None:
        return False
    model.add_clause((broken,))
    with suppress(OutOfTime):
        return some_valid_set(model, clock.share(0.2, 0.2)) is None
    return False
