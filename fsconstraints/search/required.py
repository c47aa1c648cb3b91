"""The features that every valid set has, which the default distance does not count."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl.logic import Members, Predicate
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

_GLANCE = 20_000
_WORK = 10_000_000
_TIME_SHARE, _MOST_SECONDS = 0.2, 12


def required_features(model: Model, clock: Clock) -> tuple[Members, bool]:
    """The features proven to be in every valid set, and whether it is proven that no others are.

    This takes a small share of the time, as the search for the sets is still to come.
    """
    shape, n = shape_of(model), model.n_features
    required = {v - 1 for v in shape.units if 0 < v <= n}
    if not (shape.rows or model.checks or any(len(c.literals) > 1 for c in model.clauses)):
        return frozenset(shape.possible if shape.low == len(shape.possible) else required), True
    clock, doubtful = clock.share(_TIME_SHARE, _MOST_SECONDS), set(shape.possible) - required
    while doubtful:
        search = _lacking_some(model, doubtful, clock)
        if search.features is None:
            break
        doubtful.intersection_update(search.features)
    else:
        return frozenset(required), True
    if search.proven:  # If no set at all is valid, this says nothing about any feature.
        exists = len(required) + len(doubtful) < len(shape.possible) or _is_valid(model)
        return frozenset(required | doubtful if exists else required), True
    from fsconstraints.solvers.sat import Feasibility

    # A solver would have to try a predicate on every set, so those have no say from here on.
    engine = Feasibility(model.copy([r for c, r in model.checks if isinstance(c, Predicate)]))
    with suppress(OutOfTime):
        if engine.complete((), clock) is None:
            doubtful.clear()
        while doubtful:
            if (other := engine.complete([-(j := min(doubtful)) - 1], clock)) is None:
                required.add(j)
            doubtful.intersection_update(other or doubtful - {j})
    return frozenset(required), not doubtful


def _is_valid(model: Model) -> bool:
    """Whether the set of all possible features obeys the rules."""
    search = Incumbent(model, Objective.of_weights(np.zeros(model.n_features)))
    search.start_from(shape_of(model).possible)
    return search.features is not None


def _lacking_some(model: Model, features: set[int], clock: Clock) -> Incumbent:
    """A short search for a valid set that has few of these features, and not all of them."""
    weights = np.zeros(model.n_features)
    weights[list(features)] = -1
    search = Incumbent(model.copy(), Objective.of_weights(weights))
    search.model.add_clause(-j - 1 for j in features)
    for work in (_GLANCE, _WORK):
        if search.features is None and not clock.expired:
            search.walk(clock, work)
    return search
