"""A result as text for a person."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fsconstraints.core.answer import Grid, Part
from fsconstraints.core.result import Result
from fsconstraints.core.text import listed, printable

_GAP = 2
_LONG_LABEL = 32
_STOPS = {
    "complete": "",
    "exhausted": " There are no more.",
    "time_limit": " The time limit ended the search.",
    "interrupted": " The search was interrupted.",
    "evaluations": " The evaluations found no more.",
}


def notice_line(notice: str) -> str:
    return f"note: {printable(notice)}"


def plain_text(result: Result) -> str:
    """The result and its notices, for `print`."""
    return "\n".join([render(result), *map(notice_line, result.notices)]).rstrip()


def render(result: Result, width: int = 80, styled: bool = False) -> str:
    """The sets, their features and their budgets."""
    return render_parts(result_parts(result), width, styled)


def result_parts(result: Result) -> list[Part]:
    grids = sets_grid(result), *_features(result), budgets_grid(result)
    return [headline(result), *grids, *legend(result)]


def render_parts(parts: Iterable[Part], width: int = 80, styled: bool = False) -> str:
    """Lines and tables, the first line as a headline. Nothing is cut off: long names wrap."""
    page = io.StringIO()
    console = Console(
        file=page, width=max(width, 40), force_terminal=styled, force_jupyter=False, highlight=False
    )
    after_table = False
    for position, part in enumerate(parts):
        if isinstance(part, str):
            console.line(after_table)
            console.print(Text(printable(part), style="" if position else "bold"))
            after_table = False
        else:
            for table in _tables(part, console.width):
                console.line()
                console.print(table)
                after_table = True
    return "".join(line.rstrip() + "\n" for line in page.getvalue().splitlines())


def headline(result: Result) -> str:
    sets = "1 feature set" if len(result) == 1 else f"{len(result)} feature sets"
    task = f" for {result.task}" if result.task else ""
    return f"{sets}{task}, by {result.quality}.{_STOPS[result.stop]}"


def sets_grid(result: Result) -> Grid:
    score = number_format([value for s in result for value in (s.quality, s.objective)], apart=True)
    columns = {
        "Set": [str(number) for number in range(1, len(result) + 1)],
        "Size": [str(len(s.features)) for s in result],
        "Search score": [score(s.quality) for s in result],
    }
    if any(s.objective != s.quality for s in result):
        columns["With preferences"] = [score(s.objective) for s in result]
    if costs := [record["cost"] for record in result.records() if "cost" in record]:
        columns["Cost"] = list(map(_amount, costs))
    columns["Status"] = [s.status for s in result]
    if any(s.status != "optimal" for s in result) and result.evaluations is None:
        columns["Gap"] = ["" if s.status == "optimal" else score(s.gap) for s in result]
    if result.holdout is None:
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]
    held_out = [*(s.holdout for s in result), result.holdout.all_features]
    columns = {heading: [*cells, ""] for heading, cells in columns.items()}
    columns["Set"][-1] = "All features"
    columns[f"Held-out {result.holdout.metric}"] = list(map(number_format(held_out), held_out))
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def features_by_use(result: Result) -> list[str]:
    """The features of all sets, then each set's new ones, the highest score first."""
    groups = [result.common, *(selection.features for selection in result)]
    ranked = (sorted(group, key=lambda name: -result.scores.get(name, 0.0)) for group in groups)
    return list(dict.fromkeys(name for group in ranked for name in group))


def _features(result: Result) -> tuple[Grid, Grid]:
    """The features that all sets share, and which sets have each of the others."""
    common, score = result.common, number_format(result.scores.values())
    score_heading = ["Score"] if result.scores else []

    def row(name: str) -> list[str]:
        return [name, score(result.scores.get(name))] if result.scores else [name]

    names = features_by_use(result)
    shared = [["Features" if len(result) == 1 else "In every set", *score_heading]]
    shared += map(row, names[: len(common)])
    differing = [["In some sets", *score_heading, *map(str, range(1, len(result) + 1))]]
    for name in names[len(common) :]:
        differing.append([*row(name), *("x" if name in s.features else "." for s in result)])
    return shared, differing


def budgets_grid(result: Result) -> Grid:
    rows: dict[str, list[str]] = {}
    for i, selection in enumerate(result):
        for name, budget in zip(selection.budget_names, selection.budgets, strict=True):
            row = rows.setdefault(name, [name, _amount(budget.limit), *[""] * len(result)])
            row[2 + i] = _amount(budget.used)
    return [["Budget use", "Limit", *(f"Set {i + 1}" for i in range(len(result)))], *rows.values()]


def legend(result: Result) -> Iterator[str]:
    unproven = any(s.status != "optimal" for s in result)
    if result.classes:
        yield f"The {len(result.classes)} classes are {listed(result.classes)}."
    if result.evaluations is None:
        yield "The search score only ranks the sets. It is not a model's performance."
        if unproven:
            yield "A feasible set obeys the rules, but another may score higher by up to its gap."
    else:
        sets = "1 set was" if result.evaluations == 1 else f"{result.evaluations:,} sets were"
        yield f"{sets} scored." + " One that was not may score higher." * unproven
        if result.task is not None:
            yield "The search score is the best of many tries, so it overstates performance."
    for number, selection in enumerate(result, 1):
        if (sources := selection.features.sources) != selection.features:
            yield f"Set {number} is computed from {', '.join(sources)}."
    if result.holdout is not None:
        yield f"Held-out scores test a model on {result.holdout.rows:,} rows the search never saw."


def _amount(number: Fraction | float) -> str:
    return f"{float(number):.12g}"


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


def _tables(grid: Grid, width: int) -> Iterator[Table]:
    """The grid as one table, or as several with the same labels if it is too wide."""
    if len(grid) < 2:
        return
    labels, *columns = ([printable(cell) for cell in column] for column in zip(*grid, strict=True))
    room = width - min(max(map(cell_len, labels)), _LONG_LABEL, width // 2)
    block: list[list[str]] = []
    for column in columns:
        if block and sum(_GAP + max(map(cell_len, c)) for c in [*block, column]) > room:
            yield _table(labels, block)
            block = []
        block.append(column)
    yield _table(labels, block)


def _table(labels: Sequence[str], columns: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, padding=(0, 0, 0, _GAP), pad_edge=False)
    table.add_column(Text(labels[0]), overflow="fold")
    for column in columns:
        table.add_column(Text(column[0]), justify="right", no_wrap=True)
    for row in list(zip(labels, *columns, strict=True))[1:]:
        table.add_row(*map(Text, row))
    return table
