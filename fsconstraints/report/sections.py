"""The parts of a report that need more searches or models, each within its own time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fsconstraints.answer import Answer, Part
from fsconstraints.clock import progress
from fsconstraints.errors import Error, OutOfTime
from fsconstraints.report.plots import as_image
from fsconstraints.result import Result

if TYPE_CHECKING:
    from fsconstraints.problem import Problem

_RESAMPLES = 20


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    parts: list[Part] = field(default_factory=list)
    image: str = ""
    folded: bool = False
    """Whether the plot says all that the tables do."""
    missing: str = ""
    """Why there is no answer."""


def sections(
    problem: Problem, result: Result, options: Mapping[str, Any], seconds: float | None
) -> Iterator[Section]:
    repeated = {**options, "time_limit": seconds}

    def performance() -> Answer:
        if result.holdout is not None:
            return problem.held_out(result, time_limit=seconds)
        return problem.cross_validate(**repeated | {"n_sets": len(result)})

    def stability() -> Answer:
        return problem.stability(n_resamples=_RESAMPLES, **repeated)

    yield _section("performance", "Performance", performance, seconds)
    yield _section("stability", "Stability", stability, seconds, folded=True)


def _section(
    key: str, title: str, ask: Callable[[], Answer], seconds: float | None, folded: bool = False
) -> Section:
    progress.info("Working on the report: %s", title.lower())
    try:
        answer = ask()
    except OutOfTime:
        return Section(key, title, missing=f"Cut short: there was no answer within {seconds:g} s.")
    except Error as error:
        return Section(key, title, missing=f"Not applicable. {error}")
    plot = getattr(answer, "plot", None)
    return Section(key, title, list(answer.parts()), as_image(plot()) if plot else "", folded)
