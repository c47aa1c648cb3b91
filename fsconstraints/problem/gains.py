"""Scores the points of a frontier on the held-out rows."""

from __future__ import annotations

from dataclasses import replace

from fsconstraints.explain.cost import cost_named
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.gains import HeldOutGains
from fsconstraints.problem.holdout import held_out
from fsconstraints.problem.prepared import Prepared
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.backbone import required_features

_MOST_POINTS = 50
_MOST_DRAWS, _MOST_RESCORED_ROWS = 500, 10_000_000
_SECONDS_FOR_FORCED = 20


def with_held_out(prepared: Prepared, frontier: Frontier) -> Frontier:
    """Add each point's held-out score and its gain over the forced features, if rows are held out.

    Long tables get fewer draws for the intervals, so that these take about two seconds at most.
    """
    dataset, catalog = prepared.dataset, prepared.catalog
    if dataset is None or not len(dataset.test) or frontier.stop == "interrupted":
        return frontier
    if len(frontier) > _MOST_POINTS:
        told = f"Over {_MOST_POINTS} points get no held-out scores. Test some with held_out."
        return replace(frontier, notices=(*frontier.notices, told))
    progress.info("Scoring the sets on the held-out rows")
    sets = [*(point.features for point in frontier), catalog.numbered(prepared.usable)]
    n_draws = min(_MOST_DRAWS, _MOST_RESCORED_ROWS // (len(dataset.test) * (len(sets) + 1)))
    try:
        forced = sorted(_forced(prepared, frontier))
        tested = held_out(prepared, sets, Clock(None), forced, n_draws)
    except KeyboardInterrupt:
        return replace(frontier, stop="interrupted")
    gains = HeldOutGains(tested.metric, len(dataset.test), tested.sets[:-1], tested.sets[-1])
    if forced:
        names = tuple(catalog.in_table_order(forced))
        alone, over = tested.all_features, tested.differences[:-1]
        gains = replace(gains, forced=names, forced_alone=alone, gains=over)
    scored = zip(frontier, gains.scores, strict=True)
    points = tuple(replace(point, holdout=score.value) for point, score in scored)
    return replace(frontier, points=points, held_out=gains)


def _forced(prepared: Prepared, frontier: Frontier) -> frozenset[int]:
    """The features that the rules put in every set, once any budget that is the cost is lifted."""
    common = frozenset.intersection(*(frozenset(point.features.numbers) for point in frontier))
    if not common:
        return common
    cost = cost_named(frontier.name, prepared.program, prepared.facts, prepared.bound)
    model = cost.lifted(prepared.question).model
    return common & required_features(model, Clock(_SECONDS_FOR_FORCED))[0]
