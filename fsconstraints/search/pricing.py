"""Prices on the features that a combination's sets compete for, and the bound that they give."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.listing import SetListing
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.packing.packing import Overlaps, Packing, SetPool

_MOST_TURNS = 30
_ROUNDS = 200
_SETS_A_TURN = 40
"""How many new sets one turn of column generation lists for each set of the combination."""

Lister = Callable[[float, int, Floats], SetListing]
"""Lists so many of the sets whose value net of these prices is at least so much."""


class Pricing(NamedTuple):
    """A Lagrange multiplier for each feature, and the bounds that these prove."""

    prices: Floats
    bound: float = math.inf
    """An upper bound on the sum of any combination's values."""
    others: float = math.inf
    """No combination's sum exceeds the net value of any one of its sets by more."""


def overlaps_of(joint: JointSearch) -> Overlaps:
    distance, n, high = joint.distance, joint.model.n_features, shape_of(joint.model).high
    planes: list[Callable[[int], Sequence[int]]] = [distance.units_of]
    if (valued := distance.valued) is not None:
        planes.append(lambda j: distance.units_of(j) if j in valued else ())
        planes.append(lambda j: (j,) if j in valued else ())
    groups, most_units = distance.groups, max(0, high - len(distance.required))
    if groups is not None:
        widths = sorted(len(distance.units_of(j)) for j in range(n))
        most_units = min(sum(widths[n - high :]), len(groups))
    most_shared = np.array([distance.most_shared(total) for total in range(2 * most_units + 1)])
    priced = np.arange(n + 1) < (n if groups is None else 0)
    priced[list(distance.required)] = False
    priced[[j for g in groups or () if len(g) == 1 or most_shared[-1] <= 0 for j in g]] = True
    return Overlaps(joint.n_sets, planes, most_shared, priced)


def has_enough_features(joint: JointSearch, overlaps: Overlaps) -> bool:
    """False if counting alone shows that the sets do not fit."""
    shape, price = shape_of(joint.model), 10**6
    possible = np.isin(np.arange(len(overlaps.priced)), shape.possible)
    priced_places = joint.n_sets * (shape.low - int((possible & ~overlaps.priced).sum()))
    return (
        overlaps.most_paid(np.where(possible & overlaps.priced, price, 0.0))
        >= priced_places * price
    )


def find_prices(
    joint: JointSearch, overlaps: Overlaps, need: float, listed: Lister, clock: Clock
) -> Pricing:
    """Column generation: price the sets seen so far, and add those that beat them at that price.

    It ends early once the bound is below `need`, or the clock has run out.
    """
    n_sets, most = joint.n_sets, _SETS_A_TURN * joint.n_sets
    best = Pricing(np.zeros(len(overlaps.priced)))
    prices, pool, floor = best.prices, _own_sets(joint), joint.objective.least
    dense = joint.objective.dense
    for turn in range(_MOST_TURNS if dense else 2):
        listing = listed(floor, most, prices)
        pool = _distinct(pool, listing.pool, joint.model.n_features)
        if len(pool.value) < n_sets:
            break
        nets = np.maximum(_best_nets(pool, prices, n_sets), listing.rest)
        bound = overlaps.most_paid(prices) + nets.sum()
        if bound < best.bound:
            best = Pricing(prices, bound, bound - nets[0])
        if best.bound < need or clock.expired:
            break
        if dense:
            packing = Packing(pool, overlaps, best.prices)
            packing.improve_prices(need, _ROUNDS)
            if best.bound - packing.bound < 0.05 * (best.bound - need) + 1:
                break
            # Few sets allow wild prices, which the sets not yet seen would refute.
            prices = (best.prices + packing.prices) // 2
        elif not turn:
            prices = _score_prices(joint, overlaps)
        floor = _best_nets(pool, prices, n_sets)[0] + 1
    return best


def _best_nets(pool: SetPool, prices: Floats, count: int) -> Floats:
    return np.sort(pool.value - prices[pool.members].sum(axis=1))[-count:]


def _score_prices(joint: JointSearch, overlaps: Overlaps) -> Floats:
    """Without pair terms and rules, the best prices are the scores' excess over some level."""
    shape = shape_of(joint.model)
    scores = np.full(len(overlaps.priced), -math.inf)
    scores[list(shape.possible)] = joint.objective.alone[list(shape.possible)]
    scores[~overlaps.priced] = -math.inf
    places = joint.n_sets * shape.high
    ranked = np.sort(scores[overlaps.priced & np.isfinite(scores)])[::-1][: places + 1]

    def bound(level: int) -> float:
        return overlaps.most_paid(np.maximum(scores - level, 0)) + places * level

    low, high = (int(ranked[-1]), int(ranked[0])) if len(ranked) else (0, 0)
    while high - low > 2:  # The bound is convex in the level.
        third = (high - low) * 4 // 9
        lower = bound(low + third) <= bound(high - third)
        low, high = (low, high - third) if lower else (low + third, high)
    return np.asarray(np.maximum(scores - min(range(low, high + 1), key=bound), 0))


def _own_sets(joint: JointSearch) -> SetPool:
    width = max(1, shape_of(joint.model).high)
    members = np.full((len(joint.sets), width), joint.model.n_features, np.int32)
    for row, found in zip(members, joint.sets, strict=True):
        row[: len(found.features)] = found.features
    return SetPool(members, np.array([found.value for found in joint.sets], float))


def _distinct(first: SetPool, second: SetPool, padding: int) -> SetPool:
    """Each set of both pools once. A listing's cut may have lowered the size for the second."""
    if missing := first.members.shape[1] - second.members.shape[1]:
        padded = np.pad(second.members, ((0, 0), (0, missing)), constant_values=padding)
        second = SetPool(padded, second.value)
    pool = SetPool.joined([first, second])
    members = np.sort(pool.members, axis=1)
    keys = members.view(np.dtype((np.void, members.itemsize * members.shape[1]))).ravel()
    return pool.where(np.unique(keys, return_index=True)[1])
