"""Good sets for a fitted model, early: forward selection, and exact searches of neighbourhoods."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.solvers.model import Model, shape_of

_STEP_WORK = 300_000_000
_MOST_NEIGHBOURHOODS = 60


def forward_selection(best: Incumbent, clock: Clock, start: Sequence[int] = ()) -> None:
    """Add the best feature that the upper limits allow, again and again, and offer the set."""
    shape, n = shape_of(best.model), best.model.n_features
    chosen = [v - 1 for v in dict.fromkeys(shape.units) if 0 < v <= n]
    chosen += [j for j in start if j in shape.possible and j not in chosen]
    limits, value = _upper_limits(best.model), -np.inf
    objective = replace(best.objective, bonuses={}, least=-(2.0**48), most=2.0**48)
    while len(chosen) < shape.high and not clock.expired:
        step = Incumbent(_keeping(limits, chosen, len(chosen) + 1), objective)
        step.model.add_at_most(dict.fromkeys(range(1, n + 1), -1), -len(chosen) - 1)
        step.branch(clock, np.inf)
        if step.features is None or (step.value <= value and len(chosen) >= shape.low):
            break
        chosen, value = [*chosen, *set(step.features).difference(chosen)], step.value
    if chosen:
        best.start_from(chosen)
    if best.features is None and not best.model.predicates():
        best.repair([j + 1 for j in chosen], clock)


def exchange(
    best: Incumbent, clock: Clock, most: int, keep: Sequence[int] = (), avoid: Sequence[int] = ()
) -> None:
    """Release up to `most` members at a time and refill their places, while that helps."""
    rng, released = np.random.default_rng(0), 1
    while best.features and released <= most and not best.proven:
        before, members = best.value, [j for j in best.features if j not in keep]
        groups = list(itertools.islice(itertools.combinations(members, released), 10_000))
        for at in rng.permutation(len(groups))[:_MOST_NEIGHBOURHOODS].tolist():
            if clock.expired:
                return
            kept = [j for j in best.features if j not in groups[at]]
            if len(kept) + released == len(best.features):
                refill(best, kept, avoid, clock)
        released = 1 if best.value > before else released + 1


def refill(best: Incumbent, kept: Sequence[int], avoid: Sequence[int], clock: Clock) -> None:
    """Look for a better set that has the `kept` features, and is at most one larger."""
    model = _keeping(best.model, kept, len(best.features or ()) + 1)
    model.exclude(set(avoid).difference(best.features or ()))
    best.climb_within(model, clock, _STEP_WORK)


def _keeping(model: Model, kept: Sequence[int], most: int) -> Model:
    model = model.copy()
    model.require(kept)
    model.add_at_most(dict.fromkeys(range(1, model.n_features + 1), 1), most)
    return model


def _upper_limits(model: Model) -> Model:
    """The model without the rules that ask for more features, which a small set cannot meet yet."""
    rules = {c.rule for c in model.clauses} | {row.rule for row in model.rows}
    limits = model.copy([rule for rule in rules if rule])
    limits.clauses += [c for c in model.clauses if c.rule and max(c.literals, default=0) < 0]
    limits.rows += [row for row in model.rows if row.rule and min(row.literals) > 0]
    return limits
