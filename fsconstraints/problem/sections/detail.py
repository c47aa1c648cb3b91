"""The sections that follow the signatures: the sets, the frontier, rule impact and stability."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from fsconstraints.core.answer import Answer
from fsconstraints.core.errors import Error
from fsconstraints.core.result import Priced
from fsconstraints.core.text import listed
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.impact import impact as rule_impact
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.measured_costs import CostSearch
from fsconstraints.explain.wording import amount, counted, scores_shown
from fsconstraints.problem import gains, resampling, searching
from fsconstraints.problem.models import coefficient_grid
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.problem.sections.scores import metric_name, number, with_span
from fsconstraints.report import text
from fsconstraints.report.html import Block, Paragraph, Picture, Tabulated
from fsconstraints.report.plots import as_image, step_plot
from fsconstraints.runtime.clock import Clock

_RESAMPLES, _FEWEST_RESAMPLES = 20, 5
_MOST_POINTS = 25
_SETS_ACROSS = 4
"""More would not fit the width of a printed page."""
_SHARE_WHEN_LARGE = 0.25
"""Of the time limit. Counting the sets that each rule prunes would use all that is left."""


def sets(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    result = evidence.result
    yield f"{text.headline(result)} A dot marks the sets that have a feature."
    is_share, shown = result.quality == "auto", text.number_format(result.scores.values())
    heading = ("Share" if is_share else "Score on its own") if result.scores else ""
    grid = [["Feature", heading, *(f"Set {i + 1}" for i in range(len(result)))]]
    for name in text.features_by_use(result):
        score = result.scores.get(name)
        cell = "" if score is None else f"{score:.0%}" if is_share else shown(score)
        grid.append([name, cell, *("●" if name in each.features else "·" for each in result)])
    figures = list(zip(*text.sets_grid(result)[: len(result) + 1], strict=True))[1:]
    summary = [[name, "", *cells] for name, *cells in figures]
    budgets = text.budgets_grid(result)[1:]
    summary += [[f"{name} (limit {limit})", "", *used] for name, limit, *used in budgets]
    below = range(len(grid) - 1, len(grid) + len(summary))
    for start in range(2, len(grid[0]), _SETS_ACROSS):
        rows = [[*row[:2], *row[start : start + _SETS_ACROSS]] for row in (*grid, *summary)]
        yield Tabulated(rows, marked=below, style="matrix")
    yield Paragraph("aside", " ".join(text.legend(result)))


def frontier(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    if (found := evidence.frontier or _frontier(evidence, clock)).stop == "interrupted":
        raise KeyboardInterrupt
    first, cost = evidence.first, evidence.cost
    points = list(found)[:: math.ceil(len(found) / _MOST_POINTS)]
    own = Priced.of(first, cost.of(first.features))
    points = [point for point in points if point.features != first.features]
    stands_in = evidence.is_best or evidence.options.cheapest is not None
    points = [own, *(point for point in points if point.cost != own.cost or not stands_in)]
    points.sort(key=lambda point: point.cost)
    kind = "proven best set" if found.exact else "best set found"
    yield f"The {kind} at each {'cost' if evidence.is_priced else 'size'}. Set 1 is highlighted."
    if len(found) > 1:
        yield Picture(as_image(found.plot()))
    columns = {"Features": [", ".join(point.features) for point in points]}
    columns["Cost" if evidence.is_priced else "Size"] = [amount(point.cost) for point in points]
    if found.losses and found.metric:
        metric = metric_name(found.metric.removeprefix("cross-validated "))
        columns[f"Cross-validated {metric}"] = [number(p.objective) for p in points]
    else:
        columns[metric_name(found.metric or "Search score")] = scores_shown(points)
    tested = _held_out(gains.with_held_out(evidence.prepared, replace(found, points=tuple(points))))
    yield Tabulated.of_columns(columns | tested, marked=[points.index(own)], style="cards")
    yield Paragraph("aside", " ".join(_on_frontier(found, bool(tested))))
    if evidence.result.quality == "linear" and not evidence.is_scorecard and len(points) > 1:
        for part in coefficient_grid(evidence.prepared, points).parts():
            yield part if isinstance(part, str) else Tabulated(part)


def _frontier(evidence: ReportEvidence, clock: Clock) -> Frontier:
    """The default quality starts from set 1, so that every score shares its correction."""
    prepared, first, cost = evidence.prepared, evidence.first, evidence.cost
    if prepared.auto is None:
        plain = SearchOptions(size=evidence.options.size, time_limit=evidence.seconds)
        options = replace(plain, evaluations=0) if prepared.is_black_box else plain
        return searching.frontier(prepared, evidence.cost_name, options)
    finder = evidence.finder(lifted := cost.lifted(evidence.question))
    assert isinstance(finder, MeasuredFinder)
    if cost.budget is not None or not evidence.is_best:
        found = finder.search(lifted, clock.share(0.3), [first.features.numbers])
        if found and (dearest := finder.selection(found)).objective > first.objective:
            finder.top = dearest
    told = ["Each cross-validated score is lowered as set 1's is, to allow for the search."]
    told += ["The budget is lifted here, to show what more would buy."] * (cost.budget is not None)
    told += ["Only sets near set 1 were tried, as the table is large."] * evidence.is_large
    return replace(CostSearch(finder, cost).frontier(clock), notices=tuple(told))


def _held_out(found: Frontier) -> dict[str, list[str]]:
    """Each point's held-out score and, if some features are required, its gain over those alone."""
    if (tested := found.held_out) is None:
        return {}
    heading = f"Held-out {metric_name(tested.metric)}"
    if tested.forced_alone is None:
        return {heading: list(map(with_span, tested.scores))}
    alone = f"{listed(tested.forced)} alone ({number(tested.forced_alone.value)})"
    gained = zip(found, tested.gains, strict=True)
    return {
        heading: [number(score.value) for score in tested.scores],
        f"Gain over {alone}": [
            with_span(gain, "+") if len(point.features) > len(tested.forced) else ""
            for point, gain in gained
        ],
    }


def _on_frontier(found: Frontier, tested: bool) -> Iterator[str]:
    if not found.losses:
        score = metric_name(found.metric) if found.metric else "The search score"
        yield f"{score} ranks the sets on the training rows."
    if tested:
        yield (
            "The brackets hold 95% intervals. To pick a set by its held-out score would make that "
            "score too hopeful."
        )
    if len(found) > _MOST_POINTS:
        yield f"The table shows only some of the {counted(len(found), 'set')}."
    if found.stop == "time_limit":
        yield "The time limit passed, so sets may be missing or beaten."
    yield from found.notices


def impact(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    prepared, finder = evidence.prepared, evidence.finder(top=evidence.best)
    clock = clock.share(_SHARE_WHEN_LARGE) if evidence.is_large else clock
    yield from _shown(rule_impact(finder, prepared.bound.rules, prepared.unscored, clock), evidence)
    if evidence.is_large:
        yield Paragraph(
            "notice", "Only sets near set 1 were tried, so a rule may cost more than this."
        )


def stability(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    prepared, advice = evidence.prepared, "Call stability (explain --stability)."
    prepared.facts.table("Stability")
    if prepared.is_black_box:
        raise Error(f"This would repeat all the model fits of the search many times. {advice}")
    if evidence.is_large and _FEWEST_RESAMPLES * evidence.result.seconds > clock.remaining:
        raise Error(f"Repeating the search on a table of this size takes minutes. {advice}")
    answer = resampling.stability(prepared, evidence.options, _RESAMPLES, 0.5, clock)
    yield from _shown(answer, evidence, plotted=True)


def learning_curve(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    curve = evidence.result.curve
    shown = text.number_format(curve, apart=True)
    steps = [i for i, value in enumerate(curve) if value > (curve[i - 1] if i else -math.inf)]
    yield f"The best score came at evaluation {steps[-1] + 1:,} of {len(curve):,}."
    if evidence.is_best and evidence.first.objective < curve[-1]:
        yield "Set 1 scores lower than that, and the search expects it to do better on new rows."
    figure = step_plot(range(1, len(curve) + 1), curve, "Sets scored", "Best search score")
    yield Picture(as_image(figure))
    rows = ([str(i + 1), shown(curve[i])] for i in steps)
    yield Tabulated([["Evaluation", "Best search score"], *rows], style="folded")


def _shown(answer: Answer, evidence: ReportEvidence, plotted: bool = False) -> Iterator[Block]:
    """A query's own lines and tables. A plot that says all that the tables do folds them."""
    headline, *parts = (part for part in answer.parts() if part not in evidence.result.notices)
    yield str(headline)
    if plotted:
        yield Picture(as_image(answer.plot()))
    for part in parts:
        if not isinstance(part, str) and len(part) > 1:
            yield Tabulated(part, style="folded" if plotted else "")
    yield Paragraph("aside", " ".join(part for part in parts if isinstance(part, str)))
