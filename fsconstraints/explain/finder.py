"""How the queries find and compare sets when the quality is a formula."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from fsconstraints.core.errors import NO_SET_IN_TIME, OutOfTime
from fsconstraints.core.result import Selection
from fsconstraints.dsl.logic import Members, Rule
from fsconstraints.explain.diagnosis import no_valid_set
from fsconstraints.explain.exchange import Exchange
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.question import Question
from fsconstraints.solvers.lowering import breach


class Finder:
    """The searches of one query, by the solvers. `MeasuredFinder` does the same by measuring."""

    metric: str | None = None
    earlier_best: Selection | None = None
    """The best set, if an earlier search has found it."""

    def __init__(self, question: Question) -> None:
        self.question = question

    def best(self, clock: Clock, share: float) -> Selection:
        """The best set found in a share of the time. Raises `Infeasible` if there is none."""
        if self.earlier_best is not None:
            return self.earlier_best
        try:
            best = self._best((), clock.share(share))
        except OutOfTime:  # Without a set, the rest of the time is of no use.
            best = self._best((), clock)
        if best is None:
            raise no_valid_set(self.question, clock)
        return best

    def having(self, feature: int, clock: Clock) -> Selection | None:
        """The best set that has a feature which the best of all lacks, or None if none does."""
        return self.having_any(frozenset([feature]), clock)

    def having_any(self, group: Members, clock: Clock) -> Selection | None:
        """The best set with a member of a group that the best of all lacks, if there is one."""
        return self._best([[j + 1 for j in group]], clock)

    def lacking(self, group: Members, near: Selection, clock: Clock) -> Selection | None:
        """The best set with no member of a group, if there is one. A search may start `near`."""
        return self._best([[-j - 1] for j in sorted(group)], clock)

    def replacements(
        self, group: Members, having: Selection, best: Selection, most: int, clock: Clock
    ) -> Iterator[Selection]:
        """Up to `most` sets without the group. Each also lacks what the earlier ones added."""
        other = best if having is not best else self.lacking(group, having, clock.share(0.5))
        for left in reversed(range(most)):
            if other is None:
                return
            yield other
            if not (added := Exchange(having, other).added) or not left:
                return
            group = group.union(added.numbers)
            other = self.lacking(group, having, clock.share(1 / left))

    def without(self, rule: Rule, best: Selection, clock: Clock) -> Selection:
        """Only a set that breaks the rule can beat a proven best, and those are far fewer."""
        looser = self.question.without([rule])
        search = Best(looser.model.copy(), looser.objective)
        search.start_from(best.features.numbers)
        if best.status == "optimal" and (broken := breach(search.model, rule)) is not None:
            search.model.add_clause((broken,))
        features = search.run("auto", clock).features or best.features.numbers
        if search.proven and features == best.features.numbers and best.status == "optimal":
            return best
        return looser.selection(features, search.bound - search.value)

    def exchange(self, before: Selection, after: Selection) -> Exchange:
        return Exchange(before, after)

    def notices(self, sets: Iterable[Selection | None]) -> tuple[str, ...]:
        """What a user must know about these sets' scores."""
        unit = self.question.formula.metric
        return (*self.question.warnings(sets), *([f"Unit of the scores: {unit}."] if unit else []))

    def _best(self, clauses: Sequence[Sequence[int]], clock: Clock) -> Selection | None:
        """The best set found in time in which the clauses hold, or None if there is none."""
        question, model = self.question, self.question.model.copy()
        for clause in clauses:
            model.add_clause(clause)
        best = Best(model, question.objective)
        if features := best.run("auto", clock).features:
            return question.selection(features, best.bound - best.value)
        if not best.proven:
            raise OutOfTime(NO_SET_IN_TIME)
        return None
