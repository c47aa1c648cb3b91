"""A problem's questions about its rules and single features. None of them fits anything."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from fsconstraints.core.errors import Error, Source, whole
from fsconstraints.core.result import Result, Selection
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Members
from fsconstraints.explain import losses
from fsconstraints.explain.audit import Audit, audit
from fsconstraints.explain.diagnosis import Conflict, conflict_of
from fsconstraints.explain.forced import Forced, forced
from fsconstraints.explain.impact import Impact, impact
from fsconstraints.explain.limits import as_written
from fsconstraints.explain.recheck import Recheck, Rechecked, changes
from fsconstraints.explain.review import Review, review
from fsconstraints.problem.base import Names
from fsconstraints.problem.origin import origin_of
from fsconstraints.problem.searching import Searching
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question, Size


class Why(Searching):
    def check(self, features: Names | Selection) -> list[Source]:
        """The rules that this set breaks."""
        broken = evaluate.broken(self._bound.rules, self._set(features))
        return [rule.source for rule in broken]

    def audit(self, features: Names | Selection, size: Size = None) -> Audit:
        """Each rule as kept or broken by this set, with its slack and the items of each sum."""
        chosen, question = self._set(features), self._given(size, Clock())
        if not chosen:
            raise Error("A set has at least one feature. Name those to check.")
        sizes = [as_written(question, question.size_rule)] if question.size_rule else []
        added = evaluate.broken(self._question.rules[len(self._bound.rules) :], chosen)
        return audit([*self._bound.rules, *added, *sizes], chosen)

    def recheck(self, result: Result, size: Size = None) -> Recheck:
        """Which sets of an earlier result are valid here, and which inputs have changed since."""
        if not isinstance(result, Result):
            raise Error("recheck takes a result. Open a saved one with fsconstraints.load_result.")
        now = origin_of(self.catalog, self._program, self._facts.dataset)
        sets = tuple(self._rechecked(tuple(each.features), size) for each in result)
        return Recheck(sets, changes(result.origin, now))

    def review(self, size: Size = None, *, time_limit: float | None = 60) -> Review:
        """What the rules expanded to, which of them the others imply, and any conflict."""
        clock = Clock(time_limit)
        return review(self._given(size, clock), self._bound, clock)

    def conflict(
        self,
        n_sets: int = 1,
        size: Size = None,
        tau: float = 0.5,
        *,
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        time_limit: float | None = 60,
    ) -> Conflict:
        """Why no `n_sets` alternatives exist, and the smallest repairs. False if they do exist."""
        clock = Clock(time_limit)
        request = self._request(n_sets, size, tau, distance, over, away_from, "auto", clock)
        return conflict_of(request, clock)

    def forced(self, size: Size = None, *, time_limit: float | None = 60) -> Forced:
        """The features in every valid set and those in none, with the rules responsible."""
        clock = Clock(time_limit)
        return forced(self._at(size, clock), self._unfitted, clock)

    def why_not(
        self, feature: Hashable, size: Size = None, *, time_limit: float | None = 60
    ) -> losses.WhyNot:
        """The rules that exclude a feature, or else the best set that has it and the loss."""
        self._needs_white_box("why_not")
        number, clock = self._feature(feature), Clock(time_limit)
        return losses.why_not(self._at(size, clock), number, self._unfitted, clock)

    def substitutes(
        self, feature: Hashable, size: Size = None, *, n: int = 3, time_limit: float | None = 60
    ) -> losses.Substitutes:
        """Up to `n` ways to do without a feature: what takes its place, and at what loss."""
        self._needs_white_box("substitutes")
        n = whole("The number of substitutes", n)
        number, clock = self._feature(feature), Clock(time_limit)
        return losses.substitutes(self._at(size, clock), number, n, self._unfitted, clock)

    def impact(self, size: Size = None, *, time_limit: float | None = 60) -> Impact:
        """For each rule, the quality that it costs and the share of sets that it prunes."""
        self._needs_white_box("The impact of the rules")
        clock = Clock(time_limit)
        question = self._at(size, clock, lifting=True)
        return impact(question, self._bound.rules, self._unfitted, clock)

    def _rechecked(self, names: tuple[str, ...], size: Size) -> Rechecked:
        dataset, unusable = self._facts.dataset, {}
        for name in names:
            if (j := self.catalog.index.get(name)) is None:
                unusable[name] = self._facts.other_columns.get(name, "missing")
            elif dataset and j in dataset.left_out and j not in self._bound.named:
                unusable[name] = dataset.left_out[j]
        return Rechecked(names, unusable, None if unusable else self.audit(names, size))

    @property
    def _unfitted(self) -> Members:
        """Scores that came without a table are known for forbidden features too."""
        return self._bound.unfitted if self._facts.dataset else frozenset()

    def _given(self, size: Size, clock: Clock) -> Question:
        """The question without a default size, which is no part of the rules."""
        return self._question if size is None else self._question.sized(size, clock)

    def _feature(self, name: Hashable) -> int:
        if role := self._facts.other_columns.get(str(name)):
            raise Error(f"{name!r} is {role}, not a feature.")
        return self.catalog.number(name)
