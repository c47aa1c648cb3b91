"""Whether the rules allow any set at all."""

from __future__ import annotations

from fsconstraints.core.errors import NO_SET_IN_TIME, OutOfTime
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import any_set
from fsconstraints.solvers.model import Model


def some_valid_set(model: Model, clock: Clock) -> tuple[int, ...] | None:
    """Any valid set, or None if there is proven to be none. Otherwise it raises `OutOfTime`."""
    search = any_set(model.copy()).run("auto", clock)
    if search.features is None and not search.proven:
        raise OutOfTime(NO_SET_IN_TIME)
    return search.features
