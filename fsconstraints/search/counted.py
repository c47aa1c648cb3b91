"""Simultaneous alternatives by counting, for a sum of scores where rules only fix features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.request import Found, Outcome, SearchRequest
from fsconstraints.search.sequential import first_set
from fsconstraints.solvers.model import is_plain, shape_of
from fsconstraints.solvers.packing.designs import MOST_SETS, best_design


def counted_sum(request: SearchRequest, clock: Clock) -> Outcome | None:
    """As many of the sets as exist with the best sum, or None unless counting proves them."""
    question, (model, _) = request.question, request.model()
    for n_sets in range(request.n_sets, 1, -1):
        joint = JointSearch(
            model, question.objective, question.side, request.distance, n_sets, True
        )
        by_counting(joint, clock.share(0.2))
        if not joint.proven:
            return None
        if joint.sets:
            return Outcome(
                list(joint.sets), "complete" if n_sets == request.n_sets else "exhausted"
            )
    only = first_set(request, clock)
    return replace(only, stop="exhausted") if only.stop == "complete" else only


def by_counting(joint: JointSearch, clock: Clock) -> None:
    """Offer the alternatives with the best sum and bound all others, if counting can tell them."""
    objective, distance, shape = joint.objective, joint.distance, shape_of(joint.model)
    scores_only = objective.pairs is None and objective.fit is None and not objective.bonuses
    one_size = shape.low == shape.high and distance.groups is None and distance.valued is None
    if joint.proven or joint.n_sets > MOST_SETS:
        return
    if not (scores_only and one_size and is_plain(joint.model)):
        return
    required = sorted(shape.required | distance.required)
    counted = len(required) - len(distance.required)
    overlap = distance.most_shared(2 * (shape.high - len(distance.required))) - counted
    size = shape.high - len(required)
    if overlap < 0 or size < 0 or not shape.required.issubset(shape.possible):
        joint.limit(-np.inf)
        return
    optional = np.array([j for j in shape.possible if j not in required], np.int64)
    ranked = optional[np.argsort(-objective.linear[optional], kind="stable")]
    design = best_design(objective.linear[ranked], joint.n_sets, size, overlap, clock)
    sets = [sorted([*required, *ranked[places].tolist()]) for places in design.sets]
    joint.offer([Found(tuple(each), float(objective.linear[each].sum())) for each in sets])
    best_sum = design.bound + joint.n_sets * objective.linear[required].sum()
    if sets:
        best_sum = max(best_sum, sum(objective.linear[each].sum() for each in sets))
    joint.limit(best_sum if joint.summed else best_sum / joint.n_sets)
