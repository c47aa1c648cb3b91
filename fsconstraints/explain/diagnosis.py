"""Whether the rules, the size and the distances can be met, and if not, what to change."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import NO_SET_IN_TIME, Infeasible, OutOfTime, Repair, Source
from fsconstraints.core.result import Stop
from fsconstraints.core.text import listed
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.explain.joint import Joint, one_set, witness
from fsconstraints.explain.repairs import repairs
from fsconstraints.explain.wording import size_of, with_size
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.backbone import required_features
from fsconstraints.search.distance import Distance
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, SearchRequest
from fsconstraints.solvers.sat import Feasibility

SECONDS_FOR_REPAIRS = 2


@dataclass(frozen=True)
class Conflict(Answer):
    """Whether the rules can be met and, if not, which clash. It is false if there is no conflict.

    Attributes
    ----------
    rules : tuple of Source
        The rules that cannot hold together. It is empty if there is no conflict.
    minimal : bool
        Whether dropping any one of the rules is proven to resolve this conflict.
    repairs : tuple of Repair
        The smallest changes that allow the sets, as far as they were found in time.
    n_sets : int
        How many alternative sets were asked for.
    size : str or None
        The limit on the size that was in force, in words.
    """

    n_sets: int
    size: str | None
    rules: tuple[Source, ...] = ()
    minimal: bool = True
    repairs: tuple[Repair, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rules)

    def to_dict(self) -> dict[str, Any]:
        return {"feasible": not self, "n_sets": self.n_sets, **self._error().to_dict()}

    def parts(self) -> Iterator[Part]:
        several = self.n_sets > 1
        if not self:
            sets = f"{self.n_sets} alternative sets obey" if several else "a set obeys"
            yield f"No conflict: {sets} the rules{with_size(self.size)}."
        elif several:
            yield from self._error().lines(f"No {self.n_sets} feature sets obey")
        else:
            yield from self._error().lines()
        if self and not self.repairs:
            yield "No repair was found. Allow more time, or ask for fewer sets."

    def _error(self) -> Infeasible:
        return Infeasible(self.rules, self.minimal, self.repairs)


def conflict_of(request: SearchRequest, clock: Clock) -> Conflict:
    answer = Conflict(request.n_sets, size_of(request.question))
    if witness(request, clock) is not None:
        return answer
    error = diagnose(request, clock)
    return replace(
        answer, rules=tuple(error.conflict), minimal=error.minimal, repairs=tuple(error.repairs)
    )


def no_set(request: SearchRequest, clock: Clock) -> Infeasible:
    """Return the error for a search that is proven to have no set, with any quick repairs."""
    return diagnose(replace(request, n_sets=1), clock, SECONDS_FOR_REPAIRS)


def empty_handed(request: SearchRequest, stop: Stop, clock: Clock) -> BaseException:
    """What to raise for a search that stopped without any set."""
    if stop == "interrupted":
        return KeyboardInterrupt()
    if stop == "time_limit":
        return OutOfTime(NO_SET_IN_TIME)
    return no_set(request, clock)


def no_valid_set(question: Question, clock: Clock) -> Infeasible:
    return no_set(one_set(question), clock)


def diagnose(
    request: SearchRequest, clock: Clock, seconds_for_repairs: float = math.inf
) -> Infeasible:
    """Return the error, with its conflict and repairs, for a request proven impossible."""
    alone = replace(request, n_sets=1)  # Its conflict, if it has one, is quicker and plainer.
    joint = Joint.of(request if request.n_sets > 1 and witness(alone, clock) else alone, clock)
    rules = [*request.question.rules, *joint.distances]
    leaving_time = clock.share(0.5 if request.n_sets > 1 else 1)
    conflict, minimal = minimal_conflict(joint.model, rules, leaving_time)
    sources = [rule.source for rule in conflict]
    if conflict == [request.question.size_rule]:
        n_features = len(request.question.catalog)
        sources = [Source(f"{sources[0]}, with only {n_features:,} to choose from")]
    found = repairs(request, conflict, clock.share(at_most=seconds_for_repairs))
    return Infeasible(sources, minimal, found)


def why_no_more(request: SearchRequest, sets: Sequence[Found], clock: Clock) -> str:
    """A notice for sets that ran out: no further valid set is far enough from them all."""
    question, distance = request.question, request.distance
    found = f"Found {len(sets)} of the {request.n_sets} sets asked for"
    others = "it" if len(sets) + len(request.away_from) == 1 else "all of them"
    far = f"is at a distance of {float(distance.tau):g} from" if distance.tau else "differs from"
    notice = f"{found}: no other valid set {far} {others}."
    advice = " Lower tau or change the size." if distance.tau else ""
    rules = [rule for rule in question.rules if rule is not question.size_rule]

    def goes_on(looser: Distance) -> bool:
        model, _ = replace(request, distance=looser).model(sets)
        return Feasibility(model).complete((), clock) is not None

    try:
        counts_all = rules and distance.groups is None and not distance.required
        required = required_features(question.model, clock)[0] if counts_all else frozenset()
        if required and goes_on(replace(distance, required=required)):
            names = listed(question.catalog.in_table_order(required))
            return (
                f"{notice} The features required in every valid set ({names}) use up the "
                'overlap: leave them out of the distance with over="optional" (--over optional).'
            )
        if distance.valued is not None and goes_on(replace(distance, valued=None)):
            return (
                f"{found}: any other only trims or extends a set, or differs in features of no "
                "measured value. Give a fixed size to allow such sets."
            )
        if not rules:
            return notice + advice
        conflict, minimal = minimal_conflict(request.model(sets)[0], rules, clock)
    except OutOfTime:
        return notice + advice
    if conflict and minimal:
        notice += f" In the way: {'; '.join(str(rule.source) for rule in conflict)}."
    return notice + advice
