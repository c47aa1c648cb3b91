"""Local search: exchanging a few of a set's members for the features most worth trying."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.search.neighbourhoods import exchange, forward_selection
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

_FEWEST_TRIES = 6


class SwapRange(NamedTuple):
    """The sets that one step of a local search looks at."""

    candidates: int
    """How many features from outside the set are tried."""
    swaps: tuple[int, ...]
    """How many members may leave at once. Each number is tried if those before it gain nothing."""
    work: int


THOROUGH = SwapRange(120, (1, 4), 50_000_000)
QUICK = SwapRange(80, (3,), 10_000_000)


def swap(
    best: Incumbent, clock: Clock, keep: Sequence[int] = (), avoid: Sequence[int] = ()
) -> None:
    """Exchange a few features at a time, within the rules, for as long as that helps."""
    _descend(best, THOROUGH, clock, keep, avoid)


def _descend(
    best: Incumbent,
    near: SwapRange,
    clock: Clock,
    keep: Sequence[int] = (),
    avoid: Sequence[int] = (),
    known: Sequence[int] = (),
) -> None:
    """Move to better sets nearby, until there is none or the set is the `known` local optimum."""
    if (fit := best.objective.fit) is not None:
        exchange(best, clock, 2 if len(fit.design.gram) else 1, keep, avoid)
        return
    while best.features and best.features != known and not best.proven and not clock.expired:
        features, before = best.features, best.value
        others = _candidates(best.model, best.objective, features, avoid, near.candidates)
        for swaps in near.swaps:
            if best.value == before:
                model = best.model.copy()
                model.add_at_most({-j - 1: 1 for j in features}, swaps)
                model.require(keep)
                best.climb_among(model, [*features, *others], clock, near.work)
        if best.value == before:
            return


def iterated_swaps(best: Incumbent, clock: Clock, patience: float = 1.0) -> None:
    """Force a few members out, swap without them, and swap on freely, again and again.

    It ends once several tries and the share `patience` of the remaining time have gained nothing.
    """
    rng = np.random.default_rng(0)
    misses, waiting = 0, clock.share(patience)
    while best.features and not best.proven and not clock.expired:
        if misses >= _FEWEST_TRIES and waiting.expired:
            return
        misses += 1
        kicked = Incumbent(best.model.copy(), best.objective)
        kicked.model.exclude(rng.permutation(best.features)[: rng.integers(1, 5)].tolist())
        if best.objective.fit is None:
            kicked.features = best.features
        else:
            forward_selection(kicked, clock, [j for j in best.features if rng.random() < 0.5])
        _descend(kicked, QUICK, clock)
        if kicked.features is not None and kicked.value > -math.inf:
            kicked.model, kicked.bound = best.model, best.bound
            _descend(kicked, QUICK, clock, known=best.features)
            if kicked.value > best.value:
                best.offer([kicked.features], [kicked.value])
                swap(best, clock)
                misses, waiting = 0, clock.share(patience)


def _candidates(
    model: Model, objective: Objective, features: Sequence[int], avoid: Sequence[int], count: int
) -> list[int]:
    """For each member, the features that would add most in its place, fitting there or not."""
    possible = np.array(shape_of(model).possible, np.int64)
    outside = possible[~np.isin(possible, [*features, *avoid])]
    if len(outside) <= count:
        return list(outside.tolist())
    gain = np.tile(objective.linear, (len(features), 1))
    if objective.pairs is not None:
        terms = objective.pairs.store.rows(features)
        gain += terms.sum(axis=0) - terms
    fitting = np.where(_fits(model, features), gain, -np.inf)
    rankings = np.array([_largest(row, count) for row in np.vstack([fitting, gain])[:, outside]])
    in_turn = dict.fromkeys(outside[rankings].T.ravel().tolist())
    return list(in_turn)[:count]


def _largest(values: Floats, count: int) -> Ints:
    """The places of the `count` largest values, largest first, without sorting them all."""
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _fits(model: Model, features: Sequence[int]) -> Flags:
    """By member and feature, whether that exchange keeps the limits and meets no clash."""
    n = model.n_features
    fits = np.ones((len(features), n), bool)
    if store := clash_rows(model):
        clashes = store.rows(features)
        fits &= clashes.sum(axis=0) == clashes
    for row in (row.in_range() for row in shape_of(model).rows):
        if min(row.literals) > 0 and row.literals[-1] <= n:
            weights = np.zeros(n, np.int64)
            weights[np.array(row.literals) - 1] = row.weights
            own = weights[list(features)]
            fits &= weights - own[:, None] <= row.bound - own.sum()
    return fits
