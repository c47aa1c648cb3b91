"""A good first set under rules that fit a model, whose rejections tell an exact search little."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from fsconstraints.dsl.logic import CoefficientRule, PValueLimit, RevealLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.search.neighbourhoods import forward_selection
from fsconstraints.search.swaps import swap
from fsconstraints.solvers.cuts import cuts_for
from fsconstraints.solvers.model import Clause, Model, shape_of
from fsconstraints.solvers.objective import Objective

_STEP_WORK = 3_000_000
_MOST_BARRED = 200
_MOST_EXCHANGES = 2000
_CANDIDATES = 40

Features = tuple[int, ...]


def drop_offenders(best: Incumbent, clock: Clock) -> None:
    """Take a good set under the other rules, and bar its worst offender, until a set passes.

    Otherwise a strong feature of the wrong sign would be tried in all its sets before any other.
    A part that reveals too much is barred as a whole. It takes many fits to show that a set reveals
    little, so only the sets that pass all else are tested for that.
    """
    checks = [c for c in best.model.checks if isinstance(c[0], CoefficientRule | RevealLimit)]
    if not checks:
        return
    conditions = [c for c, _ in checks if isinstance(c, CoefficientRule)]
    reveals = [check for check in checks if isinstance(check[0], RevealLimit)]
    others = best.model.copy([rule for _, rule in checks])
    model, required, tried = others.copy(), shape_of(others).required, list[Features]()
    rules, start = {rule for _, rule in reveals}, list[int]()
    _bar(model, [cut for cut in best.model.clauses if cut.rule in rules])
    for _ in range(_MOST_BARRED):
        trial = _good_set(model, best.objective, start, clock)
        if trial.features is None or trial.value < best.need:
            break
        if not (offences := _offences(conditions, trial.features)):
            if not (cuts := cuts_for(best.model, reveals, trial.features)):
                best.offer([trial.features], [trial.value])
                break
            if clock.expired:
                break
            best.model.clauses.extend(cuts)
            _bar(model, cuts)
            start = [j for j in trial.features if -j - 1 not in cuts[0].literals]
            continue
        if not tried:
            _trim(best, conditions, trial.features, clock)
        tried.append(trial.features)
        optional, start = offences.keys() - required, [*trial.features]
        if not optional or clock.expired:
            break
        model.exclude([max(optional, key=lambda j: (offences[j], -best.objective.linear[j], j))])
    if best.features is None and (found := _exchange(conditions, others, tried, clock)):
        best.start_from(found)


def _bar(model: Model, cuts: Sequence[Clause]) -> None:
    """Bar the features of each cut from coming together, whatever else a set has."""
    for cut in cuts:
        model.add_clause(literal for literal in cut.literals if literal < 0)


def _good_set(model: Model, objective: Objective, start: Sequence[int], clock: Clock) -> Incumbent:
    """A short search. Among many rows it fits few sets, and forward selection gets further."""
    trial = Incumbent(model, objective)
    trial.branch(clock, _STEP_WORK)
    if objective.fit is not None and not trial.proven:
        forward_selection(trial, clock, start)
        swap(trial, clock)
    if trial.features is None:
        trial.branch(clock, 100 * _STEP_WORK)
    return trial


def _offences(conditions: Sequence[CoefficientRule], features: Features) -> dict[int, float]:
    """By how much each offender fails: 1 for a wrong sign, or else the excess of its p-value."""
    found: dict[int, float] = {}
    for rule in conditions:
        for j, used in rule.offenders(features):
            excess = used - rule.limit if isinstance(rule, PValueLimit) else 1.0
            found[j] = found.get(j, 0) + excess
    return found


def _trim(
    best: Incumbent, conditions: Sequence[CoefficientRule], features: Features, clock: Clock
) -> None:
    """Backward elimination, as far as the size allows. It gives a valid set after very few fits."""
    shape = shape_of(best.model)
    while offences := _offences(conditions, features):
        optional = sorted(offences.keys() - shape.required, key=offences.__getitem__)
        if not optional or len(features) <= shape.low or clock.expired:
            return
        features = tuple(j for j in features if j != optional[-1])
    best.start_from(features)


def _exchange(
    conditions: Sequence[CoefficientRule], model: Model, starts: Sequence[Features], clock: Clock
) -> Features | None:
    """Look for any set that passes, by exchanging one member of the set that comes nearest."""
    queue = sorted((sum(_offences(conditions, each).values()), each) for each in starts)
    seen, shape, rng = set(starts), shape_of(model), np.random.default_rng(0)
    indifferent = Objective.of_weights(np.zeros(model.n_features))
    while queue and len(seen) < _MOST_EXCHANGES:
        _, features = heapq.heappop(queue)
        offences, members = _offences(conditions, features), set(features) - shape.required
        outside = rng.permutation(np.setdiff1d(shape.possible, features))[:_CANDIDATES].tolist()
        leaving = max(sorted(members), key=lambda j: (offences.get(j, 0), rng.random()), default=-1)
        for joining in outside:
            if clock.expired:
                return None
            if (other := tuple(sorted({*features, joining} - {leaving}))) in seen:
                continue
            seen.add(other)
            (trial := Incumbent(model, indifferent)).start_from(other)
            if trial.features is not None:
                if not (offences := _offences(conditions, other)):
                    return other
                heapq.heappush(queue, (sum(offences.values()), other))
    return None
