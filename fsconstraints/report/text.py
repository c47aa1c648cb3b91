"""A result as text for a person."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

from fsconstraints.core.rendering import Grid, Part
from fsconstraints.core.result import PlainResult, Priced
from fsconstraints.core.text import listed, printable

_STOPS = {
    "complete": "",
    "exhausted": " There are no more.",
    "time_limit": " The time limit ended the search.",
    "interrupted": " The search was interrupted.",
    "evaluations": " The evaluations found no more.",
}


def notice_line(notice: str) -> str:
    return f"note: {printable(notice)}"


def result_parts(result: PlainResult) -> list[Part]:
    grids = sets_grid(result), *_features(result), budgets_grid(result)
    return [headline(result), *grids, *legend(result)]


def headline(result: PlainResult) -> str:
    sets = "1 feature set" if len(result) == 1 else f"{len(result)} feature sets"
    task = f" for {result.task}" if result.task else ""
    unsure = result.stop == "exhausted" and _is_measured(result)
    stop = " No more were found." if unsure else _STOPS[result.stop]
    return f"{sets}{task}, by {result.quality}.{stop}"


def _is_measured(result: PlainResult) -> bool:
    """Whether the default quality found the sets. It proves nothing, so they have no status."""
    return result.quality == "auto"


def _score_name(result: PlainResult) -> str:
    return (result.metric or "Search score").removeprefix("Cross-validated ")


def sets_grid(result: PlainResult) -> Grid:
    measured, name = _is_measured(result), _score_name(result)
    values = [value for s in result for value in (s.quality, s.objective)]
    score = _thousandths if measured else number_format(values, apart=True)
    columns = {
        "Set": [str(number) for number in range(1, len(result) + 1)],
        "Size": [str(len(s.features)) for s in result],
        name: [score(s.quality) for s in result],
    }
    if any(s.interval for s in result):
        columns["95% interval"] = [" to ".join(map(score, s.interval or ())) for s in result]
    if any(s.objective != s.quality for s in result):
        columns["With preferences"] = [score(s.objective) for s in result]
    if costs := [s.cost for s in result if isinstance(s, Priced)]:
        columns["Cost"] = list(map(_amount, costs))
    if not measured:
        columns["Status"] = [s.status for s in result]
    if any(s.status != "optimal" for s in result) and result.evaluations is None and not measured:
        columns["Gap"] = ["" if s.status == "optimal" else score(s.gap) for s in result]
    if result.holdout is not None:
        held_out = [*(s.holdout for s in result), result.holdout.all_features]
        columns = {heading: [*cells, ""] for heading, cells in columns.items()}
        columns["Set"][-1] = "All features"
        same = measured and result.holdout.metric == name
        heading = "Held-out" if same else f"Held-out {result.holdout.metric}"
        columns[heading] = list(map(score if measured else number_format(held_out), held_out))
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def features_by_use(result: PlainResult) -> list[str]:
    """The features of all sets, then each set's new ones, the highest score first."""
    groups = [result.common, *(selection.features for selection in result)]
    ranked = (sorted(group, key=lambda name: -result.scores.get(name, 0.0)) for group in groups)
    return list(dict.fromkeys(name for group in ranked for name in group))


def _features(result: PlainResult) -> tuple[Grid, Grid]:
    """The features that all sets share, and which sets have each of the others."""
    common, score = result.common, number_format(result.scores.values())
    score_heading = ["Score"] if result.scores else []
    if result.scores and _is_measured(result):
        score_heading, score = ["Share"], lambda share: f"{share:.0%}"

    def row(name: str) -> list[str]:
        return [name, score(result.scores.get(name))] if result.scores else [name]

    names = features_by_use(result)
    shared = [["Features" if len(result) == 1 else "In every set", *score_heading]]
    shared += map(row, names[: len(common)])
    differing = [["In some sets", *score_heading, *map(str, range(1, len(result) + 1))]]
    for name in names[len(common) :]:
        differing.append([*row(name), *("x" if name in s.features else "." for s in result)])
    return shared, differing


def budgets_grid(result: PlainResult) -> Grid:
    rows: dict[str, list[str]] = {}
    for i, selection in enumerate(result):
        for name, budget in zip(selection.budget_names, selection.budgets, strict=True):
            row = rows.setdefault(name, [name, _amount(budget.limit), *[""] * len(result)])
            row[2 + i] = _amount(budget.used)
    return [["Budget use", "Limit", *(f"Set {i + 1}" for i in range(len(result)))], *rows.values()]


def legend(result: PlainResult) -> Iterator[str]:
    unproven = any(s.status != "optimal" for s in result)
    if result.classes:
        yield f"The {len(result.classes)} classes are {listed(result.classes)}."
    if _is_measured(result):
        yield f"The {_score_name(result)} is cross-validated, and corrected for winning the search."
        yield "A share is a feature's part in the model of the first set that has it."
        yield 'For sets that are proven best, use a white-box quality: "gain" or "linear".'
    elif result.evaluations is None:
        if result.metric is None:
            yield "The search score only ranks the sets. It is not a model's performance."
        else:
            yield f"{result.metric} flatters the sets: it is measured on the rows that chose them."
            if result.metric.endswith("IC"):
                fit = "R2" if result.task == "regression" else "fall in deviance"
                yield f"It charges for size. A feature's score does not: it is its own {fit}."
        if unproven:
            yield "A feasible set obeys the rules, but another may score higher by up to its gap."
    else:
        sets = "1 set was" if result.evaluations == 1 else f"{result.evaluations:,} sets were"
        yield f"{sets} scored." + " One that was not may score higher." * unproven
        if result.task is not None:
            yield "The search score was picked from many tries, so it overstates performance."
    for number, selection in enumerate(result, 1):
        if (sources := selection.features.sources) != selection.features:
            yield f"Set {number} is computed from {', '.join(sources)}."
    if result.holdout is not None:
        yield f"Held-out scores test a model on {result.holdout.rows:,} rows the search never saw."


def _amount(number: Fraction | float) -> str:
    return f"{float(number):.12g}"


def _thousandths(value: float | None) -> str:
    return "?" if value is None or not math.isfinite(value) else f"{value:z.3f}"


def number_format(
    values: Iterable[float | None], apart: bool = False
) -> Callable[[float | None], str]:
    """One format for a column: four digits of its largest value, or enough to tell them apart."""
    finite = {value for value in values if value is not None and math.isfinite(value)}
    magnitude = math.floor(math.log10(max(map(abs, finite), default=0) or 1))

    def spec(digits: int) -> str:
        if -4 <= magnitude < 9:
            return f".{max(0, digits - 1 - magnitude)}f"
        return f".{digits - 1}e"

    def distinct(digits: int) -> int:
        return len({format(value, spec(digits)) for value in finite})

    chosen = spec(max(range(4, 8), key=distinct) if apart else 4)
    return lambda value: "?" if value is None or not math.isfinite(value) else format(value, chosen)
