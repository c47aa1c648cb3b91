"""Greedy replacement and balancing. Each proposes a set, which is repaired and then improved."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.request import Found, Outcome, SearchRequest
from fsconstraints.search.sequential import one_by_one
from fsconstraints.search.swaps import swap
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.objective import Objective


def replace(request: SearchRequest, clock: Clock) -> Outcome:
    """Keep as many of the first set's best features as the distance allows, and renew the rest."""

    def step(best: Best, sets: list[Found], share: Clock) -> None:
        kept = _core(request, sets[0].features) if sets else []
        _repair_and_swap(best, kept, [j for found in sets for j in found.features], (), share)

    return _unproven(one_by_one(request, clock, step))


def balance(request: SearchRequest, clock: Clock) -> Outcome:
    """Share the best features, and give each next best to the set that is weakest so far."""
    planned: list[list[int]] = []

    def step(best: Best, sets: list[Found], share: Clock) -> None:
        if not planned:
            first = Best(best.model, best.objective)
            _repair_and_swap(first, (), (), (), share.share(0.5))
            planned.extend(_shared_out(request, first.features or ()))
        own, later = planned[len(sets)], planned[len(sets) + 1 :]
        reserved = sorted({j for other in later for j in other}.difference(own))
        _repair_and_swap(best, own, reserved, reserved, share)

    return _unproven(one_by_one(request, clock, step))


def _unproven(outcome: Outcome) -> Outcome:
    outcome.sets = [found._replace(gap=max(found.gap, 1)) for found in outcome.sets]
    return outcome


def _repair_and_swap(
    best: Best, wanted: Sequence[int], last: Sequence[int], avoid: Sequence[int], clock: Clock
) -> None:
    """Keep what the rules allow of `wanted`, fill up greedily, and improve the filling."""
    shape = shape_of(best.model)
    others = sorted(set(shape.possible).difference(wanted, last))
    order = _greedy_order(best.objective, wanted, others, shape.high - len(wanted))
    worthless = best.objective.alone[order] < 0 if shape.low < shape.high else [False] * len(order)
    wishes = [j + 1 for j in wanted]
    wishes += [-j - 1 if bad else j + 1 for j, bad in zip(order, worthless, strict=True)]
    # If the greedy set is valid as it is, the solver would only confirm it.
    best.start_from([wish - 1 for wish in wishes if wish > 0][: shape.high])
    if best.features is None:
        best.repair([*wishes, *(-j - 1 for j in last if j not in wanted)], clock)
    swap(best, clock, sorted(set(wanted).intersection(best.features or ())), avoid)
    best.tighten_bound()


def _greedy_order(
    objective: Objective, chosen: Sequence[int], candidates: Sequence[int], places: int
) -> list[int]:
    """The first `places` are each the best addition to those before; the rest follow by gain."""
    order, rest = list(chosen), np.array(candidates, np.int64)
    for _ in range(min(places, len(rest)) if objective.pairs else 0):
        position = int(_gains(objective, order)[rest].argmax())
        order.append(int(rest[position]))
        rest = np.delete(rest, position)
    ranked = rest[np.argsort(-_gains(objective, order)[rest], kind="stable")]
    return [*order[len(chosen) :], *ranked.tolist()]


def _gains(objective: Objective, chosen: Sequence[int]) -> Floats:
    if objective.pairs is None or not chosen:
        return objective.alone
    return np.asarray(objective.linear + objective.pairs.store.rows(chosen).sum(axis=0))


def _core(request: SearchRequest, first: Sequence[int]) -> list[int]:
    """The features of the first set that all sets can share: required ones, then the best."""
    distance, question = request.distance, request.question
    required = sorted(shape_of(question.model).required.intersection(first))
    optional = [j for j in first if j not in required]
    allowed = distance.most_shared(2 * len(distance.units_in(first)))
    core, used = required, distance.units_in(required)
    for j in _greedy_order(question.objective, required, optional, len(optional)):
        if len(used.union(distance.units_of(j))) <= allowed:
            core.append(j)
            used.update(distance.units_of(j))
    return core


def _shared_out(request: SearchRequest, first: Sequence[int]) -> list[list[int]]:
    objective, core = request.question.objective, _core(request, first)
    planned = [list(core) for _ in range(request.n_sets)]
    values = [0.0] * request.n_sets
    unused = np.setdiff1d(shape_of(request.question.model).possible, core)
    for _ in range(min(len(unused), request.n_sets * (len(first) - len(core)))):
        waiting = (i for i, own in enumerate(planned) if len(own) < len(first))
        weakest = min(waiting, key=values.__getitem__)
        gains = _gains(objective, planned[weakest])[unused]
        planned[weakest].append(int(unused[gains.argmax()]))
        values[weakest] += gains.max()
        unused = np.delete(unused, gains.argmax())
    return planned
