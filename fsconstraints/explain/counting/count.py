"""How many sets obey the rules, and what share of them each rule prunes."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl.logic import Predicate, Rule
from fsconstraints.explain.counting.diagram import Diagram, diagram_of
from fsconstraints.explain.counting.draws import SetChecks, log_passing
from fsconstraints.explain.counting.plan import Plan, plan_for
from fsconstraints.explain.counting.thinning import Thinner
from fsconstraints.explain.wording import counted
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility

# Effort is counted, never timed, so that a busy machine gives the same numbers.
EXACT_WORK = 40_000_000
_RUN_WORK = 100_000
"""States in all the layers of one thinned diagram."""
_DRAWS = 200
_MOST_TESTED = 20_000
_RUNS = 12
_FEWEST_RUNS = 4
_WIDEST_SHARE = 0.25


@dataclass(frozen=True)
class Count(Answer):
    """The number of valid sets, counted or estimated.

    Attributes
    ----------
    value : int
        The number. Only a proof makes it 0, so it is 1 if no draw found a valid set. `low` is
        then 0, unless some set is known to be valid.
    exact : bool
        Whether it was counted rather than estimated.
    low, high : int
        The ends of an estimate's 95% interval. They equal `value` if it is exact.
    notices : tuple of str
        What the user should know about the answer.
    """

    value: int
    exact: bool
    low: int
    high: int
    notices: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the count as plain values.

        Returns
        -------
        dict
            A number too long for a float is given as rounded text.
        """
        value, low, high = (
            n if n < 10**300 else _short(n) for n in (self.value, self.low, self.high)
        )
        return {"value": value, "exact": self.exact, "low": low, "high": high}

    def parts(self) -> Iterator[Part]:
        value, low, high = map(_short, (self.value, self.low, self.high))
        if not self.exact and self.value == 1 and (self.high > 1000 or not self.low):
            yield f"Valid sets are too rare to estimate: there are from {low} to {high}."
        elif not self.exact:
            yield f"About {value} valid sets (an estimate; 95% interval {low} to {high})."
        elif self.value >= 10**30:
            yield f"{value} valid sets (counted exactly, rounded here)."
        else:
            yield f"Exactly {counted(self.value, 'valid set')}."


class Share(NamedTuple):
    """Of the sets that obey all other rules, the share that breaks one rule."""

    value: float
    exact: bool


def count_sets(question: Question, clock: Clock, seed: int = 0, runs: int = _RUNS) -> Count:
    """Count the valid sets, or estimate their number. Raises `OutOfTime` if time is too short."""
    plan, rng = plan_for(question.model), np.random.default_rng(seed)
    tests = SetChecks(question.catalog, plan.checks, clock)
    whole = diagram_of(plan, clock, work=EXACT_WORK)
    most = 2**question.model.n_features - 1
    if whole is not None:
        most = whole.counts().get(0, 0)
        if not tests:
            return _exactly(most)
        if most <= _MOST_TESTED:
            with suppress(OutOfTime):  # A slow predicate leaves time for an estimate.
                hurried = SetChecks(question.catalog, plan.checks, clock.share(0.5))
                return _exactly(sum(map(hurried.passes, whole.sets(0))))
    diagrams, logs = each_diagram(plan, whole, clock, rng), list[float]()
    exists = None
    try:
        while len(logs) < runs or (len(logs) < 3 * runs and _error(logs) > 0.1):
            logs.append(log_passing(next(diagrams), 0, tests, _DRAWS, rng))
            none_yet = logs == [-math.inf] * _FEWEST_RUNS
            if none_yet and (exists := _has_a_set(question.model, clock)) is False:
                return _exactly(0)
    except OutOfTime:
        if len(logs) < _FEWEST_RUNS:
            raise
    if max(logs) == -math.inf:
        return Count(1, False, 1 if exists else 0, most)
    return _estimate(logs, most)


def each_diagram(
    plan: Plan, whole: Diagram | None, clock: Clock, rng: np.random.Generator
) -> Iterator[Diagram]:
    """The whole diagram again and again or, without one, independently thinned ones."""
    while whole is not None:
        yield whole
    thinner = Thinner(plan, min(2000, max(64, _RUN_WORK // len(plan.steps))), rng)
    while diagram := diagram_of(plan, clock, thinner):
        yield diagram


def pruned_shares(
    question: Question, rules: Sequence[Rule], clock: Clock, seed: int = 0
) -> list[Share | None]:
    """A share for each rule, or None where there are no sets or no useful estimate in time.

    One pass serves all narrow rules: it counts the sets that break exactly one of them.
    """
    model, rng = question.model, np.random.default_rng(seed)
    reach = Counter[Rule | None]()
    for row in model.rows:
        reach[row.rule] = max(reach[row.rule], len(row.literals))
    wide = [rule for rule in rules if reach[rule] > max(20, model.n_features / 2)]
    narrow = [rule for rule in rules if rule not in wide]
    shares: dict[Rule, Share | None] = {}
    with suppress(OutOfTime):
        if narrow:
            shares.update(zip(narrow, _shares(model, narrow, clock, rng), strict=True))
        if wide:
            valid = count_sets(question, clock, seed, _FEWEST_RUNS)
            for rule in wide:
                looser = count_sets(question.without([rule]), clock, seed, _FEWEST_RUNS)
                shares[rule] = _share(valid, looser)
    return [shares.get(rule) for rule in rules]


def _share(valid: Count, looser: Count) -> Share | None:
    def pruned(kept: int, total: int) -> float:
        return max(0, total - kept) / total

    if not looser.value:
        return None
    if pruned(valid.low, looser.high) - pruned(valid.high, looser.low) > _WIDEST_SHARE:
        return None
    return Share(pruned(valid.value, looser.value), valid.exact and looser.exact)


def _shares(
    model: Model, rules: Sequence[Rule], clock: Clock, rng: np.random.Generator
) -> list[Share | None]:
    plan = plan_for(model, rules)
    every = SetChecks(model.catalog, plan.checks, clock)
    others = [[check for check in plan.checks if check.rule is not rule] for rule in rules]
    tests = [every if c == plan.checks else SetChecks(model.catalog, c, clock) for c in others]
    whole = diagram_of(plan, clock, work=EXACT_WORK)
    counts = whole.counts() if whole else {}
    if whole and (not every or sum(counts.values()) <= _MOST_TESTED):

        def count(tag: int, test: SetChecks) -> int:
            return sum(map(test.passes, whole.sets(tag))) if test else counts.get(tag, 0)

        valid = count(0, every)
        looser = [
            count(tag, test) + (valid if test is every else count(0, test))
            for tag, test in enumerate(tests, 1)
        ]
        return [Share((total - valid) / total, True) if total else None for total in looser]

    runs: list[list[float]] = []
    diagrams, few = each_diagram(plan, whole, clock, rng), max(4, _DRAWS // len(rules))
    try:
        while len(runs) < _FEWEST_RUNS:
            diagram = next(diagrams)
            logs = [log_passing(diagram, 0, every, _DRAWS, rng)]
            for tag, test in enumerate(tests, 1):
                kept = logs[0] if test is every else log_passing(diagram, 0, test, _DRAWS, rng)
                logs.append(np.logaddexp(kept, log_passing(diagram, tag, test, few, rng)))
            runs.append(logs)
    except OutOfTime:
        if not runs:
            raise
    log_valid, *totals = np.logaddexp.reduce(runs).tolist()
    return [
        Share(max(0.0, -math.expm1(log_valid - total)), False) if log_valid > -math.inf else None
        for total in totals
    ]


def _has_a_set(model: Model, clock: Clock) -> bool | None:
    """Whether any set is valid, or None if time or a rule that is a function leaves that open."""
    opaque = [rule for condition, rule in model.checks if isinstance(condition, Predicate)]
    with suppress(OutOfTime):
        if Feasibility(model.copy(opaque)).complete((), clock.share(0.5)) is None:
            return False
        return None if opaque else True
    return None


def _error(logs: Sequence[float]) -> float:
    """The standard error of the runs' mean, as a share of it."""
    if max(logs) == -math.inf:
        return math.inf
    runs = [math.exp(log - max(logs)) for log in logs]
    return statistics.stdev(runs) / statistics.mean(runs) / math.sqrt(len(runs))


def _estimate(logs: Sequence[float], most: int) -> Count:
    """The runs' mean, given that there are from 1 to `most` sets."""
    from scipy.special import stdtrit

    mean, error = float(np.logaddexp.reduce(logs)) - math.log(len(logs)), _error(logs)
    # Runs are skewed, so 99% by Student's t is taken for 95%. Runs that all agree can still
    # have missed what one draw in all of theirs would show.
    margin = max(float(stdtrit(len(logs) - 1, 0.995)) * error, 3 / (_DRAWS * len(logs)))
    low, value, high = (
        min(most, max(1, round(Decimal(mean + shift).exp()))) for shift in (-margin, 0, margin)
    )
    return Count(value, False, low, high if error < 0.5 else most)


def _short(number: int) -> str:
    return f"{number:,}" if number < 10**6 else f"{Decimal(number):.2e}"


def _exactly(value: int) -> Count:
    return Count(value, True, value, value)
