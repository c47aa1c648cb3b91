"""A result and the reasons for it, as one page that opens offline."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsconstraints
from fsconstraints.core.answer import Grid
from fsconstraints.core.result import Result
from fsconstraints.io.files import File, as_path, check_ending, writable, write_whole
from fsconstraints.report import text
from fsconstraints.runtime.clock import Clock

if TYPE_CHECKING:
    from fsconstraints.problem import Problem

SECTION_SECONDS = 10


def write_report(
    path: File,
    problem: Problem,
    result: Result,
    options: Mapping[str, Any],
    section_time_limit: float | None = SECTION_SECONDS,
) -> None:
    """Write the page whole or not at all. `options` are those that `alternatives` was given."""
    target, inputs = report_path(path), result.origin.get("rule_files", ())
    page = _page(problem, result, options, section_time_limit)
    write_whole(target, page.encode(errors="backslashreplace"), inputs)


def report_path(path: File) -> Path:
    """The path, once it is fit for a report. Call it before a long search."""
    target = as_path(path)
    check_ending(target, "a report", ".html", ".htm")
    writable(target)
    return target


def _page(
    problem: Problem, result: Result, options: Mapping[str, Any], seconds: float | None
) -> str:
    from fsconstraints.report.markup import filled
    from fsconstraints.report.sections import sections

    Clock(seconds)  # Refuses a bad limit, which each section would only call not applicable.
    dataset, bound = problem._facts.dataset, problem._bound
    sources = dict.fromkeys([r.source for r in bound.rules] + [p.source for p in bound.preferences])
    return filled(
        "report.html",
        title=f"Feature sets for {dataset.target_name}" if dataset else "Feature sets",
        headline=text.headline(result),
        facts=_facts(problem, result, len(sources)),
        matrix=_matrix(result),
        scored=bool(result.scores),
        summary=_summary(result),
        legend=list(text.legend(result)),
        notices=result.notices,
        sections=list(sections(problem, result, options, seconds)),
        rules=sorted(sources, key=lambda source: (source.file or "", source.line or 0)),
        settings=_settings(problem, result, options),
        version=fsconstraints.__version__,
    )


def _facts(problem: Problem, result: Result, n_rules: int) -> dict[str, str]:
    dataset, proven = problem._facts.dataset, sum(s.status == "optimal" for s in result)
    return ({"Rows": f"{dataset.n_rows:,}"} if dataset else {}) | {
        "Features": f"{len(problem.catalog):,}",
        "Rules": f"{n_rules:,}",
        "Sets proven optimal": f"{proven} of {len(result)}",
        "Features in every set": f"{len(result.common):,}",
    }


def _matrix(result: Result) -> list[dict[str, Any]]:
    top, shown = max(result.scores.values(), default=0), text.number_format(result.scores.values())
    return [
        {
            "name": name,
            "score": shown(result.scores.get(name)),
            "percent": round(100 * max(result.scores.get(name, 0), 0) / top) if top > 0 else 0,
            "used": [name in selection.features for selection in result],
        }
        for name in text.features_by_use(result)
    ]


def _summary(result: Result) -> Grid:
    """The sets' figures, turned to stand under the matrix's columns."""
    rows = text.sets_grid(result)[: len(result) + 1]
    budgets = text.budgets_grid(result)[1:]
    return [
        *map(list, zip(*rows, strict=True)),
        *([f"{name} (limit {limit})", *used] for name, limit, *used in budgets),
    ]


def _settings(problem: Problem, result: Result, options: Mapping[str, Any]) -> str:
    dataset = problem._facts.dataset
    parameters = inspect.signature(problem.alternatives).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    settings = {"quality": result.quality, **defaults, **options}
    settings["away_from"] = [list(each) for each in problem._sets(options.get("away_from"))]
    if result.evaluations is None:
        settings |= {"method": None, "random_state": dataset.random_state if dataset else None}
    else:
        method = getattr(settings["method"], "__name__", settings["method"])
        settings |= {"method": method, "evaluations": result.evaluations, "checkpoint": None}
    given = (
        f"{name} = {value}" for name, value in settings.items() if str(value) not in ("None", "[]")
    )
    return f"Settings: {', '.join(given)}."
