"""Local search: exchanging a few of a set's members for the features most worth trying."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Flags
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.search.neighbourhoods import exchange, forward_selection
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

_CANDIDATES = 120
_SWAPS_AT_ONCE = (1, 4)


def swap(
    best: Incumbent, clock: Clock, keep: Sequence[int] = (), avoid: Sequence[int] = ()
) -> None:
    """Exchange a few features at a time, within the rules, for as long as that helps."""
    if (fit := best.objective.fit) is not None:
        exchange(best, clock, 2 if len(fit.design.gram) else 1, keep, avoid)
        return
    while best.features and not best.proven and not clock.expired:
        features, before = best.features, best.value
        allowed = [*features, *_candidates(best.model, best.objective, features, avoid)]
        for swaps in _SWAPS_AT_ONCE:
            if best.value == before:
                best.search_near(features, keep, allowed, swaps, clock)
        if best.value == before:
            return


def iterated_swaps(best: Incumbent, clock: Clock) -> None:
    """Until time is up: force a few members out, swap without them, and swap on freely."""
    rng = np.random.default_rng(0)
    swap(best, clock)
    while best.features and not best.proven and not clock.expired:
        kicked = Incumbent(best.model.copy(), best.objective)
        kicked.model.exclude(rng.permutation(best.features)[: rng.integers(1, 5)].tolist())
        if best.objective.fit is None:
            kicked.features = best.features
        else:
            forward_selection(kicked, clock, [j for j in best.features if rng.random() < 0.5])
        swap(kicked, clock)
        if kicked.features is not None and kicked.value > -math.inf:
            kicked.model, kicked.bound = best.model, best.bound
            swap(kicked, clock)
            best.offer([kicked.features], [kicked.value])


def _candidates(
    model: Model, objective: Objective, features: Sequence[int], avoid: Sequence[int]
) -> list[int]:
    """For each member, the features that would add most in its place, fitting there or not."""
    outside = np.setdiff1d(shape_of(model).possible, [*features, *avoid]).astype(np.int64)
    if len(outside) <= _CANDIDATES:
        return list(outside.tolist())
    gain = np.tile(objective.linear, (len(features), 1))
    if objective.pairs is not None:
        terms = objective.pairs.store.rows(features)
        gain += terms.sum(axis=0) - terms
    fitting = np.where(_fits(model, features), gain, -np.inf)
    rankings = np.argsort(-np.vstack([fitting, gain])[:, outside], kind="stable")[:, :_CANDIDATES]
    in_turn = dict.fromkeys(outside[rankings].T.ravel().tolist())
    return list(in_turn)[:_CANDIDATES]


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
