"""Why a search found no set, or fewer than were asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fsconstraints.clock import Clock
from fsconstraints.errors import Infeasible, OutOfTime
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, Request
from fsconstraints.solvers.sat import Feasibility


def no_set(request: Request, clock: Clock) -> Infeasible:
    model, distances = request.model()
    conflict, minimal = minimal_conflict(model, [*request.question.rules, *distances], clock)
    return Infeasible([rule.source for rule in conflict], minimal)


def required_features(question: Question, clock: Clock) -> list[int]:
    """The features that are in every valid set."""
    engine = Feasibility(question.model)
    required = list(engine.complete((), clock) or ())
    for j in list(required):
        if j in required and (other := engine.complete([-j - 1], clock)):
            required = [i for i in required if i in other]
    return required


def optional_groups(question: Question, clock: Clock) -> list[frozenset[int]]:
    """What `over="optional"` measures."""
    required = required_features(question, clock)
    return [frozenset([j]) for j in range(len(question.catalog)) if j not in required]


def why_no_more(request: Request, sets: Sequence[Found], clock: Clock) -> str:
    """A notice for sets that ran out: no further valid set is far enough from them all."""
    question, distance = request.question, request.distance
    others = "it" if len(sets) + len(request.away_from) == 1 else "all of them"
    notice = (
        f"Found {len(sets)} of the {request.n_sets} sets asked for: no other valid set is at a "
        f"distance of {float(distance.tau):g} from {others}."
    )
    advice = " Lower tau or change the size." if distance.tau else ""
    rules = [rule for rule in question.rules if rule is not question.size_rule]
    if not rules:
        return notice + advice
    try:
        if distance.groups is None and (required := required_features(question, clock)):
            optional = replace(distance, groups=optional_groups(question, clock))
            model, _ = replace(request, distance=optional).model(sets)
            if Feasibility(model).complete((), clock):
                names = ", ".join(question.catalog.numbered(required))
                return (
                    f"{notice} The required features ({names}) use up the overlap: leave them out "
                    'of the distance with over="optional" (--over optional).'
                )
        conflict, minimal = minimal_conflict(request.model(sets)[0], rules, clock)
    except OutOfTime:
        return notice + advice
    if conflict and minimal:
        notice += f" In the way: {'; '.join(str(rule.source) for rule in conflict)}."
    return notice + advice
