"""Simultaneous alternatives as one linear program, with a copy of the rules for each set."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.distance import Side
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.pricing import overlaps_of
from fsconstraints.search.request import Found
from fsconstraints.solvers.linear import Goal, Linearised, Sets, engine_named
from fsconstraints.solvers.presolve import alike


def stacked(joint: JointSearch, clock: Clock, eager: bool = False) -> tuple[Linearised, list[Goal]]:
    """The program, and the goals of which the least is to be maximised."""
    linear = Linearised(joint.model, joint.objective, joint.n_sets, eager, clock)
    sides = [
        Side({j: linear.literal(copy, j + 1) for j in linear.shape.possible}, joint.side.size)
        for copy in range(joint.n_sets)
    ]
    for a, b in clock.watching(itertools.combinations(sides, 2)):
        joint.distance.separate(linear.model, a, b)
    if not joint.summed:
        return linear, linear.goals
    return linear, [{v: weight for goal in linear.goals for v, weight in goal.items()}]


def by_engine(joint: JointSearch, solver: str, clock: Clock) -> None:
    """Search with a general engine. Raises `OutOfTime` if the program is not built in time."""
    linear, goals = stacked(joint, clock)
    _count_uses(joint, linear, clock)

    def accept(sets: Sets, values: Sequence[int]) -> None:
        joint.offer(list(map(Found, sets, values)))

    start = [found.features for found in joint.sets]
    joint.limit(linear.optimise(engine_named(solver), goals, start, clock, accept))


def _count_uses(joint: JointSearch, linear: Linearised, clock: Clock) -> None:
    """Say what the distances imply for how often features are used, which a relaxation misses.

    Among features that the rules treat alike, a better one is used no less for the best sum, and
    is not left unused for the best minimum.
    """
    model, overlaps, copies = linear.model, overlaps_of(joint), range(joint.n_sets)
    more_than: dict[int, list[int]] = {}
    sharing: Counter[int] = Counter()
    for j in clock.watching(linear.shape.possible):
        levels = more_than[j] = [model.new_variable() for _ in copies]
        balance = {linear.literal(copy, j + 1): 1 for copy in copies} | dict.fromkeys(levels, -1)
        model.add_at_most(balance, 0)
        model.add_at_most({v: -weight for v, weight in balance.items()}, 0)
        for lower, higher in itertools.pairwise(levels):
            model.add_clause((lower, -higher))
        if overlaps.priced[j]:
            sharing.update(dict(zip(levels, copies, strict=True)))
    model.add_at_most(sharing, sum(copies) * overlaps.overlap)
    kinds = {j: joint.distance.kind_of(j) for j in more_than}
    for group in alike(joint.model, joint.objective, kinds):
        for better, worse in clock.watching(itertools.pairwise(group)):
            for level in copies if joint.summed else (0,):
                model.add_clause((more_than[better][level], -more_than[worse][level]))
