"""A search as a file for other solvers."""

from __future__ import annotations

from fsconstraints.core.errors import Error, TooLarge
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.request import SearchRequest
from fsconstraints.search.stacked import stacked
from fsconstraints.solvers import formats
from fsconstraints.solvers.linear import MOST_LITERALS, LinearProgram

FORMATS = {"smtlib": formats.smtlib, "lp": formats.lp}


def exported(request: SearchRequest, summed: bool, format: str, clock: Clock) -> str:
    question, n_sets = request.question, request.n_sets
    model, _ = request.model()
    if by_cuts := dict.fromkeys(r.source for c, r in model.checks if not isinstance(c, PairLimit)):
        raise Error(
            "These rules are tested on each solution, so they cannot be written out. Remove them "
            "for the export:\n" + "\n".join(f"  {source}" for source in by_cuts)
        )
    joint = JointSearch(model, question.objective, question.side, request.distance, n_sets, summed)
    try:
        joint.check_size(6 * MOST_LITERALS)  # Text takes less memory than a solver does.
    except TooLarge as error:
        raise Error(str(error)) from None
    linear, goals = stacked(joint, clock, eager=True)
    header = [f"The best set by {question.quality.name}, with the preferences that hold."]
    if n_sets > 1:
        header = [
            f"{n_sets} alternatives with the best {'sum' if summed else 'minimum'} of "
            f"{question.quality.name}. The variables listed are the first set's.",
            f"Each further set's are {linear.literal(1, 1) - 1} higher.",
        ]
    if question.size is None:
        header.append("Each feature costs a trifle, so that ties go to the smaller set.")
    # An objective in very large units is written in those.
    divisor = max(1, round(1 / question.objective.unit))
    if question.objective.unit > 1:
        header.append(f"The objective is in units of {question.objective.unit:g}.")
    return FORMATS[format](LinearProgram(linear.model, goals), "\n".join(header), divisor, clock)
