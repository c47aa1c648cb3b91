"""A minimal group of rules that cannot hold together."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl.logic import Rule
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility


def minimal_conflict(
    model: Model,
    rules: Sequence[Rule],
    clock: Clock,
    decisions: Sequence[int] = (),
    engine: Feasibility | None = None,
    off: Collection[Rule] = (),
) -> tuple[list[Rule], bool]:
    """Those of `rules` that clash, in their order, and whether each was proven to be needed.

    The model, with the decided literals, must have no solution. Its other rules always hold,
    except those that are `off`. An `engine` for this model, with all of `rules` and `off`
    switchable, can be shared between questions.
    """
    feasibility = engine or Feasibility(model, [*rules, *off])

    def clash_within(kept: list[Rule]) -> list[Rule] | None:
        without = {*rules, *off}.difference(kept)
        if feasibility.complete(decisions, clock, without=without) is not None:
            return None
        core = set(feasibility.core.rules)
        return [rule for rule in kept if rule in core]

    conflict, needed, stride = list(dict.fromkeys(rules)), 0, 1
    try:
        first = clash_within(conflict)
        if first is None:
            raise ValueError("These rules can be met, so there is no conflict among them.")
        conflict = first
        # A core from a counting argument names every rule, so strides grow while they succeed.
        while needed < len(conflict):
            smaller = clash_within(conflict[:needed] + conflict[needed + stride :])
            if smaller is not None:
                conflict, stride = smaller, 2 * stride
            elif stride > 1:
                stride //= 2
            else:
                needed += 1
    except OutOfTime:
        return conflict, False
    return conflict, True
