"""The parts of a report that need more searches or models, each within its own time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.result import Result
from fsconstraints.explain.audit import RuleAudit
from fsconstraints.explain.wording import amount
from fsconstraints.report.plots import as_image, curve_plot, plot
from fsconstraints.report.text import number_format
from fsconstraints.runtime.clock import progress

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
    notices: Sequence[str] = ()
    missing: str = ""
    """Why there is no answer."""


def sections(
    problem: Problem, result: Result, options: Mapping[str, Any], seconds: float | None
) -> Iterator[Section]:
    repeated, size = {**options, "time_limit": seconds}, options.get("size")

    black_box = result.evaluations is not None

    def performance() -> Answer:
        if result.holdout is not None:
            return problem.held_out(result, time_limit=seconds)
        refuse_repeats("Give a holdout share, or call cross_validate (explain --cross-validate).")
        return problem.cross_validate(**repeated | {"n_sets": len(result)})

    def refuse_repeats(advice: str) -> None:
        if black_box:
            problem._facts.table("Repeating the search on other rows")
            raise Error(f"This would repeat all the model fits of the search many times. {advice}")

    def stability() -> Answer:
        refuse_repeats("Call stability (explain --stability).")
        return problem.stability(n_resamples=_RESAMPLES, **repeated)

    def impact() -> Answer:
        return problem.impact(size, time_limit=seconds)

    def frontier() -> Answer:
        cost = options.get("cheapest")
        cost = _cost(result) if cost is None else cost
        return problem.frontier(
            cost, size, time_limit=seconds, evaluations=0 if black_box else None
        )

    yield _section("performance", "Performance", performance, seconds)
    if black_box:
        yield _learning_curve(result)
    yield Section("slack", "Rule slack", list(_slack(problem, result)))
    yield _section("impact", "Rule impact", impact, seconds)
    yield _section("frontier", "Frontier", frontier, seconds, folded=True)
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
    if getattr(answer, "stop", None) == "interrupted":
        raise KeyboardInterrupt
    notices = getattr(answer, "notices", ())
    parts = [part for part in answer.parts() if part not in notices]
    image = as_image(plot(answer)) if type(answer) in plot.registry else ""
    return Section(key, title, parts, image, folded, notices)


def _learning_curve(result: Result) -> Section:
    shown, curve = number_format(result.curve, apart=True), result.curve
    steps = [i for i, value in enumerate(curve) if value > (curve[i - 1] if i else -math.inf)]
    grid = [["Evaluation", "Best search score"], *([str(i + 1), shown(curve[i])] for i in steps)]
    headline = f"The best score came at evaluation {steps[-1] + 1:,} of {len(curve):,}."
    return Section("curve", "Learning curve", [headline, grid], as_image(curve_plot(result)), True)


def _cost(result: Result) -> str:
    """What the first plain budget limits. One under a `for` has its group in its name."""
    limits = Counter(budget.rule for budget in result[0].budgets)
    for budget in result[0].budgets:
        if limits[budget.rule] == 1 and budget.name in (budget.rule.label or budget.rule.text):
            return budget.name
    return "size"


def _slack(problem: Problem, result: Result) -> Iterator[Part]:
    audits = [problem.audit(selection).rules for selection in result]
    rows = [row for by_set in zip(*audits, strict=True) for row in _slack_rows(by_set)]
    if not rows:
        yield "There are no rules."
        return
    yield "The room that each set leaves under each rule. At 0, the set is at the limit."
    yield [["Rule", "Limit", *(f"Set {i + 1}" for i in range(len(result)))], *rows]


def _slack_rows(by_set: Sequence[RuleAudit]) -> Iterator[list[str]]:
    """A row for each limit. A `for` may have thousands, so it gets one, with the least slack."""
    first = by_set[0]
    rule = str(first.rule)
    if not first.limits or first.limits[0].group:
        slacks = ("kept" if each.slack is None else amount(each.slack) for each in by_set)
        yield [rule, "tightest" if first.limits else "", *slacks]
        return
    for uses in zip(*(each.limits for each in by_set), strict=True):
        limits = {use.cells()[1] for use in uses}
        limit = limits.pop() if len(limits) == 1 else "varies"
        yield [rule, limit, *(use.cells()[2] or "kept" for use in uses)]
