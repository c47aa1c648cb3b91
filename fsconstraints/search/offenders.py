"""A good first set under rules on coefficients, whose rejections tell an exact search nothing."""

from __future__ import annotations

from fsconstraints.dsl.logic import CoefficientRule, PValueLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.solvers.model import shape_of

_STEP_WORK = 3_000_000
_MOST_STEPS = 200


def drop_offenders(best: Incumbent, clock: Clock) -> None:
    """Take a good set under the other rules, and bar its worst offender, until a set passes.

    Otherwise a strong feature of the wrong sign would be tried in all its sets before any other.
    """
    checks = [(c, rule) for c, rule in best.model.checks if isinstance(c, CoefficientRule)]
    if not checks:
        return
    model = best.model.copy([rule for _, rule in checks])
    required = shape_of(model).required
    for _ in range(_MOST_STEPS):
        trial = Incumbent(model, best.objective)
        trial.branch(clock, _STEP_WORK)
        if trial.features is None:
            trial.branch(clock, 100 * _STEP_WORK)
        if trial.features is None or trial.value < best.need:
            return
        offences = [
            (used if isinstance(condition, PValueLimit) else 1.0, -best.objective.linear[j], j)
            for condition, _ in checks
            for j, used in condition.offenders(trial.features)
        ]
        if not offences:
            best.offer([trial.features], [trial.value])
            return
        optional = [offence for offence in offences if offence[-1] not in required]
        if not optional or clock.expired:
            return
        model.exclude([max(optional)[-1]])
