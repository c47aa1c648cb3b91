"""The interface of the general engines: a model with linear goals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.model import Model

Goal = dict[int, int]
"""The coefficient of each literal."""


class LinearProgram(NamedTuple):
    """Maximise the least of the goals. With none, any solution will do. Checks are not read."""

    model: Model
    goals: Sequence[Goal] = ()
    hint: Sequence[int] = ()
    """Literals of a good solution."""


Report = Callable[[set[int]], None]
"""Takes the true variables of a solution."""

Engine = Callable[[LinearProgram, Clock, Report], float]
"""Reports solutions, and returns a value that no solution better than those can exceed.

Minus infinity is a proof: the best one reported is optimal or, if none was, there is none.
"""
