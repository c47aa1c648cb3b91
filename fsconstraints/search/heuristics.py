"""Greedy replacement and balancing. Each proposes a set, which is repaired and then improved."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.request import Found, Outcome, Request
from fsconstraints.search.sequential import one_by_one
from fsconstraints.search.swaps import swap
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.objective import Objective


def replace(request: Request, clock: Clock) -> Outcome:
    """Keep as many of the first set's best features as the distance allows, and renew the rest."""

    def step(best: Best, sets: list[Found], share: Clock) -> None:
        kept = _core(request, sets[0].features) if sets else []
        _repair_and_swap(best, kept, [j for found in sets for j in found.features], (), share)

    return _unproven(one_by_one(request, clock, step))


def balance(request: Request, clock: Clock) -> Outcome:
    """Share the best features, and deal each next best to the set that is weakest so far."""
    hands: list[list[int]] = []

    def step(best: Best, sets: list[Found], share: Clock) -> None:
        if not hands:
            first = Best(best.model, best.objective)
            _repair_and_swap(first, (), (), (), share.share(0.5))
            hands.extend(_deal(request, first.features or ()))
        hand, later = hands[len(sets)], hands[len(sets) + 1 :]
        reserved = sorted({j for other in later for j in other}.difference(hand))
        _repair_and_swap(best, hand, reserved, reserved, share)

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
    worthless = best.objective.linear[order] < 0 if shape.low < shape.high else [False] * len(order)
    wishes = [j + 1 for j in wanted]
    wishes += [-j - 1 if bad else j + 1 for j, bad in zip(order, worthless, strict=True)]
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
        return objective.linear
    return np.asarray(objective.linear + objective.pairs.store.rows(chosen).sum(axis=0))


def _core(request: Request, first: Sequence[int]) -> list[int]:
    """The features of the first set that all sets can share: required ones, then the best."""
    distance, question = request.distance, request.question
    units = set(shape_of(question.model).units)
    required = [j for j in first if j + 1 in units]
    optional = [j for j in first if j + 1 not in units]
    allowed = distance.most_shared(2 * len(distance.units_in(first)))
    core, used = required, distance.units_in(required)
    for j in _greedy_order(question.objective, required, optional, len(optional)):
        if len(used.union(distance.units_of(j))) <= allowed:
            core.append(j)
            used.update(distance.units_of(j))
    return core


def _deal(request: Request, first: Sequence[int]) -> list[list[int]]:
    objective, core = request.question.objective, _core(request, first)
    hands = [list(core) for _ in range(request.n_sets)]
    values = [0.0] * request.n_sets
    deck = np.setdiff1d(shape_of(request.question.model).possible, core)
    for _ in range(min(len(deck), request.n_sets * (len(first) - len(core)))):
        waiting = (i for i, hand in enumerate(hands) if len(hand) < len(first))
        weakest = min(waiting, key=values.__getitem__)
        gains = _gains(objective, hands[weakest])[deck]
        hands[weakest].append(int(deck[gains.argmax()]))
        values[weakest] += gains.max()
        deck = np.delete(deck, gains.argmax())
    return hands
