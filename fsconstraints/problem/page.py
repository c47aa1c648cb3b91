"""The sections and settings of the HTML report. Each section has its own time limit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.explain.audit import RuleAudit
from fsconstraints.explain.exchange import legend, loss_shown, measured_exchange
from fsconstraints.explain.wording import amount
from fsconstraints.io.files import File
from fsconstraints.problem import queries, resampling, searching
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.report.html import Section, report_path, write_page
from fsconstraints.report.plots import as_image, step_plot
from fsconstraints.report.result import Result
from fsconstraints.report.text import number_format
from fsconstraints.runtime.clock import Clock, progress

_RESAMPLES = 20


def write_report(
    path: File,
    prepared: Prepared,
    result: Result,
    given: Mapping[str, Any],
    section_time_limit: float | None = 10,
) -> None:
    """Write a result with its reasons. `given` are the options that `alternatives` was given."""
    target, options = report_path(path), prepared.options(**given)
    Clock(section_time_limit)  # Refuses a bad limit, which a section would call not applicable.
    prepared = prepared if result.quality == "auto" else prepared.formula
    dataset, bound = prepared.dataset, prepared.bound
    sources = [rule.source for rule in bound.rules] + [each.source for each in bound.preferences]
    write_page(
        target,
        result,
        list(_sections(prepared, result, options, section_time_limit)),
        list(dict.fromkeys(sources)),
        title=f"Feature sets for {dataset.target_name}" if dataset else "Feature sets",
        n_rows=dataset.n_rows if dataset else None,
        settings=_settings(prepared, result, options),
    )


def _settings(prepared: Prepared, result: Result, options: SearchOptions) -> str:
    settings = {"quality": result.quality, **vars(options)}
    settings["away_from"] = list(map(list, options.away_from))
    if prepared.is_black_box:
        method = getattr(options.method, "__name__", options.method)
        settings |= {"method": method, "evaluations": result.evaluations, "checkpoint": None}
    else:
        seed = prepared.dataset.random_state if prepared.dataset else None
        settings |= {"method": None, "random_state": seed}
    shown = (f"{k} = {value}" for k, value in settings.items() if str(value) not in ("None", "[]"))
    return f"Settings: {', '.join(shown)}."


def _sections(
    prepared: Prepared, result: Result, options: SearchOptions, seconds: float | None
) -> Iterator[Section]:
    black_box, size = prepared.is_black_box, options.size

    def refuse_repeats(advice: str) -> None:
        if black_box:
            prepared.facts.table("Repeating the search on other rows")
            raise Error(f"This would repeat all the model fits of the search many times. {advice}")

    def performance(clock: Clock) -> Answer:
        if result.holdout is not None:
            return resampling.held_out(prepared, result, clock)
        refuse_repeats("Give a holdout share, or call cross_validate (explain --cross-validate).")
        return resampling.cross_validate(prepared, replace(options, n_sets=len(result)), 5, clock)

    def stability(clock: Clock) -> Answer:
        refuse_repeats("Call stability (explain --stability).")
        return resampling.stability(prepared, options, _RESAMPLES, 0.5, clock)

    def frontier(_: Clock) -> Answer:
        cost = _cost(result) if options.cheapest is None else options.cheapest
        plain = SearchOptions(size=size, time_limit=seconds, evaluations=0 if black_box else None)
        return searching.frontier(prepared, cost, plain)

    if prepared.auto is not None and result.holdout is None:
        yield Section("performance", "Performance", list(_corrected_scores(prepared, result)))
    else:
        yield _section("performance", "Performance", performance, seconds)
    if black_box:
        yield _learning_curve(result.curve)
    yield Section("slack", "Rule slack", list(_slack(prepared, result)))
    yield _section("impact", "Rule impact", partial(queries.rule_impact, prepared, size), seconds)
    yield _section("frontier", "Frontier", frontier, seconds, folded=True)
    yield _section("stability", "Stability", stability, seconds, folded=True)


def _section(
    key: str,
    title: str,
    ask: Callable[[Clock], Answer],
    seconds: float | None,
    folded: bool = False,
) -> Section:
    progress.info("Working on the report: %s", title.lower())
    try:
        answer = ask(Clock(seconds))
    except OutOfTime:
        return Section(key, title, missing=f"Cut short: there was no answer within {seconds:g} s.")
    except Error as error:
        return Section(key, title, missing=f"Not applicable. {error}")
    if getattr(answer, "stop", None) == "interrupted":
        raise KeyboardInterrupt
    notices = getattr(answer, "notices", ())
    parts = [part for part in answer.parts() if part not in notices]
    image = "" if type(answer).plot is Answer.plot else as_image(answer.plot())
    return Section(key, title, parts, image, folded, notices)


def _corrected_scores(prepared: Prepared, result: Result) -> Iterator[Part]:
    """The default quality's scores already allow for the search, so no search is repeated."""
    assert prepared.auto is not None
    metric, first = prepared.auto.metric, result[0]
    losses = (prepared.auto.loss(first.features.numbers, s.features.numbers) for s in result)
    steps = [
        measured_exchange(first, each, loss, metric)
        for each, loss in zip(result, losses, strict=True)
    ]
    grid = [["Set", metric, "95% interval", "Loss against set 1"]]
    for i, (each, step) in enumerate(zip(result, steps, strict=True), 1):
        ends = "{:.3f} to {:.3f}".format(*each.interval) if each.interval else "unknown"
        grid.append([str(i), f"{each.quality:.3f}", ends, loss_shown(step) if i > 1 else ""])
    yield f"Cross-validated {metric}, less what a set gains by having won the search."
    yield grid
    yield from legend(*steps)
    yield "For a test on other rows, beside all features, give a holdout share."


def _learning_curve(curve: Sequence[float]) -> Section:
    shown = number_format(curve, apart=True)
    steps = [i for i, value in enumerate(curve) if value > (curve[i - 1] if i else -math.inf)]
    grid = [["Evaluation", "Best search score"], *([str(i + 1), shown(curve[i])] for i in steps)]
    headline = f"The best score came at evaluation {steps[-1] + 1:,} of {len(curve):,}."
    figure = step_plot(range(1, len(curve) + 1), curve, "Sets scored", "Best search score")
    return Section("curve", "Learning curve", [headline, grid], as_image(figure), folded=True)


def _cost(result: Result) -> str:
    """What the first plain budget limits. One under a `for` has its group in its name."""
    limits = Counter(budget.rule for budget in result[0].budgets)
    for budget in result[0].budgets:
        if limits[budget.rule] == 1 and budget.name in (budget.rule.label or budget.rule.text):
            return budget.name
    return "size"


def _slack(prepared: Prepared, result: Result) -> Iterator[Part]:
    audits = [queries.audited(prepared, selection.features).rules for selection in result]
    rows = [row for by_set in zip(*audits, strict=True) for row in _slack_rows(by_set)]
    if not rows:
        yield "There are no rules."
        return
    yield "The room that each set leaves under each rule. At 0, the set is at the limit."
    yield [["Rule", "Limit", *(f"Set {i + 1}" for i in range(len(result)))], *rows]


def _slack_rows(by_set: Sequence[RuleAudit]) -> Iterator[list[str]]:
    """A row for each limit. A `for` or a rule on coefficients gets one, with the least slack."""
    rule = str(by_set[0].rule)
    uses = [use for each in by_set for use in each.limits]
    if not uses or uses[0].group or uses[0].name.startswith(("coefficient of ", "p-value of ")):
        slacks = ("kept" if each.slack is None else amount(each.slack) for each in by_set)
        yield [rule, "tightest" if uses else "", *slacks]
        return
    for row in zip(*(each.limits for each in by_set), strict=True):
        limits = {use.cells()[1] for use in row}
        limit = limits.pop() if len(limits) == 1 else "varies"
        yield [rule, limit, *(use.cells()[2] or "kept" for use in row)]
