"""The nearest value of one number in a rule at which a request can be met."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.dsl.logic import (
    Compare,
    Condition,
    DistanceLimit,
    Members,
    Relation,
    Rule,
    Sum,
)
from fsconstraints.explain.joint import one_set, witness
from fsconstraints.explain.limits import Limit, is_number, parts_of, use_of, written_limit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.backbone import required_features
from fsconstraints.search.best import Best
from fsconstraints.search.request import SearchRequest
from fsconstraints.solvers.lowering import literal
from fsconstraints.solvers.objective import VALUE_RANGE, Objective

_MEASURE_STEP = Fraction(1, 1000)
"""Limits on measures, such as correlations and p-values, move in these steps."""
_MOST_VIF = 10**6
_MOST_TRIES = 32


@dataclass(frozen=True)
class MovableLimit:
    """One number written in a rule, and the direction in which a repair may move it.

    Under `for`, the number limits every group. A position is a value of the number, counted in
    `step`s in the direction of `sign`, so a higher position is always looser.
    """

    rule: Rule
    limits: Sequence[Limit]
    others: Sequence[Condition]
    sign: Literal[1, -1]

    @property
    def relation(self) -> Relation:
        return written_limit(self.limits[0])[0]

    @property
    def written(self) -> Fraction:
        return written_limit(self.limits[0])[1]

    @property
    def step(self) -> Fraction:
        """Every value that matters is a multiple of this."""
        if units := [limit.unit for limit in self.limits if isinstance(limit, DistanceLimit)]:
            return Fraction(1, math.lcm(*(unit.denominator for unit in units)))
        sums = [limit.left for limit in self.limits if isinstance(limit, Compare)]
        amounts = (
            amount
            for used in sums
            for amount in (used.constant, *used.weights.values(), *(t.weight for t in used.terms))
        )
        return Fraction(1, math.lcm(*{a.denominator for a in amounts})) if sums else _MEASURE_STEP

    def needed_by(self, sets: Sequence[FeatureSet]) -> int:
        """Return the lowest position that admits these sets."""
        most = max(self.sign * use_of(limit, s) for limit in self.limits for s in sets)
        exact = Fraction(str(min(most, _MOST_VIF))) if isinstance(most, float) else most
        return math.ceil(exact / self.step)

    def rule_between(self, low: int | None, high: int | None) -> Rule:
        """The rule, admitting the positions from `low` to `high`."""
        conditions, step = list(self.others), self.sign * self.step
        ends: tuple[Relation, Relation] = (">=", "<=") if self.sign > 0 else ("<=", ">=")
        for limit in self.limits:
            if isinstance(limit, Compare):
                conditions += [
                    Compare(limit.left, relation, Sum(constant=end * step))
                    for relation, end in zip(ends, (low, high), strict=True)
                    if end is not None
                ]
            elif isinstance(limit, DistanceLimit):
                conditions += [] if high is None else [limit.at(">=", high * step)]
            else:
                value = _MOST_VIF if high is None else float(high * step)
                conditions.append(replace(limit, limit=value))
        return Rule(self.rule.source, tuple(conditions))


class MovedLimit(NamedTuple):
    """A request with a limit moved to `value`, and whether no smaller move would do."""

    request: SearchRequest
    value: Fraction
    smallest: bool


def movable_limits(rule: Rule) -> Iterator[MovableLimit]:
    groups = [list(parts_of(condition)) for condition in rule.conditions]
    for at, first in enumerate(groups[0] if groups else ()):
        limits = [limit for parts in groups if isinstance(limit := parts[at], Limit)]
        others = [part for parts in groups for i, part in enumerate(parts) if i != at]
        if isinstance(first, Limit) and not isinstance(first, Compare):
            yield MovableLimit(rule, limits, others, -1 if isinstance(first, DistanceLimit) else 1)
        elif isinstance(first, Compare) and is_number(first.right):
            if any(isinstance(other, Compare) and other.right is first.right for other in others):
                continue  # In `a <= 3 <= b`, one number sets two limits.
            if first.relation in ("<", "<=", "=="):
                yield MovableLimit(rule, limits, others, 1)
            if first.relation in (">", ">=", "=="):
                yield MovableLimit(rule, limits, others, -1)


def relax(request: SearchRequest, movable: MovableLimit, clock: Clock) -> MovedLimit | None:
    """Find the nearest value of a limit at which a request can be met, or None if none helps.

    `request` lacks the limit's rule, and cannot be met with the rule as written.
    """
    start = math.ceil(movable.sign * movable.written / movable.step)
    tight, covered = None, True
    if request.distance.over_optional:
        tight, covered = _among_tight(request, movable, start, clock.share(0.3))
    bisected = _bisected(request, movable, start, clock)
    found = [relaxed for relaxed in (tight, bisected) if relaxed]
    if not found:
        return None
    nearest = min(found, key=lambda relaxed: movable.sign * relaxed.value)
    return nearest._replace(smallest=covered and all(relaxed.smallest for relaxed in found))


def _among_tight(
    request: SearchRequest, movable: MovableLimit, start: int, clock: Clock
) -> tuple[MovedLimit | None, bool]:
    """The first position that works only because it makes more features required.

    Those leave the distance, so bisection can miss it. Also says whether none was passed over.
    """
    exact = movable.relation == "=="

    def at(position: int) -> MovedLimit:
        return _relaxed(request, movable, position if exact else None, position, True)

    def required_at(position: int) -> Members:
        clock.check()
        return required_features(at(position).request.question.model, clock)[0]

    def changes(required: Members, position: int) -> bool:
        return required_at(position) != required or bool(witness(at(position).request, clock))

    with suppress(OutOfTime):
        if (
            first := _least(
                one_set(request.question), movable, start, start if exact else None, clock
            )
        ) is None:
            return None, True
        always, position = required_features(request.question.model, clock)[0], first[0]
        for _ in range(_MOST_TRIES):
            if (required := required_at(position)) <= always and not exact:
                return None, first[1]  # Looser limits require no more features than this one.
            if required - always and witness(at(position).request, clock):
                return at(position), first[1]
            position = position + 1 if exact else _next(position, partial(changes, required))
        return None, exact
    return None, False


def _next(start: int, holds: Callable[[int], bool]) -> int:
    """The first position after `start` from which on the test holds."""
    reach = 1
    while not holds(start + reach) and reach < VALUE_RANGE:
        reach *= 2
    return start + bisect.bisect_left(range(start, start + reach), True, reach // 2 + 1, key=holds)


def _bisected(
    request: SearchRequest, movable: MovableLimit, start: int, clock: Clock
) -> MovedLimit | None:
    if movable.relation != "==":
        found = _least(request, movable, start, None, clock)
        return None if found is None else _relaxed(request, movable, None, *found)
    while found := _least(request, movable, start, start, clock):
        # Several sets or groups may fit below a value, and yet not all meet it exactly.
        relaxed = _relaxed(request, movable, found[0], *found)
        if request.n_sets == len(movable.limits) == 1 or witness(relaxed.request, clock):
            return relaxed
        start = found[0] + 1
    return None


def _relaxed(
    request: SearchRequest, movable: MovableLimit, low: int | None, high: int, smallest: bool
) -> MovedLimit:
    changed = _adding(request, movable.rule_between(low, high))
    return MovedLimit(changed, movable.sign * high * movable.step, smallest)


def _adding(request: SearchRequest, rule: Rule) -> SearchRequest:
    return replace(request, question=request.question.adding([rule]))


def _least(
    request: SearchRequest, movable: MovableLimit, low: int, floor: int | None, clock: Clock
) -> tuple[int, bool] | None:
    """The first position from `low` that works, and whether it is proven to be the first."""
    unlimited = _adding(request, movable.rule_between(floor, None))
    if (sets := witness(unlimited, clock)) is None:
        return None
    high = movable.needed_by(sets)
    if (best := _cheapest(unlimited, movable, clock.share(0.5))) and best.features:
        alone = movable.needed_by([request.question.catalog.numbered(best.features)])
        low = max(low, alone) if best.proven else low
        high = min(high, alone) if request.n_sets == 1 else high
    with suppress(OutOfTime):
        while low < high:
            middle = (low + high) // 2
            if sets := witness(_adding(request, movable.rule_between(floor, middle)), clock):
                high = min(middle, movable.needed_by(sets))
            else:
                low = middle + 1
    return high, low >= high


def _cheapest(request: SearchRequest, movable: MovableLimit, clock: Clock) -> Best | None:
    """For one sum and one set, a search for its minimum is much quicker than bisection."""
    limit, *more = movable.limits
    if more or not isinstance(limit, Compare):
        return None
    model, used, scale = request.model()[0], limit.left, -movable.sign / movable.step
    weights = [int(used.weights.get(j, 0) * scale) for j in range(model.n_features)]
    fees: dict[int, int] = {}
    for term in used.terms:
        paid = literal(model, term.truth)
        fees[paid] = fees.get(paid, 0) + int(term.weight * scale)
    amounts = [*weights, *fees.values()]
    least, most = sum(a for a in amounts if a < 0), sum(a for a in amounts if a > 0)
    if most - least > VALUE_RANGE:
        return None
    objective = Objective(np.array(weights, float), fees, None, least, most)
    return Best(model, objective).run("auto", clock)
