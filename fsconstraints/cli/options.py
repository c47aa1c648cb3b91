"""The options that commands share, in groups. A command takes a group as one parameter."""

from __future__ import annotations

import csv
import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_type_hints

from typer import Argument, Option

from fsconstraints.errors import Error
from fsconstraints.files import writable
from fsconstraints.solvers.registry import SOLVERS

if TYPE_CHECKING:
    Solver = str
else:
    Solver = Literal[SOLVERS]

Format = Literal["table", "json", "csv"]
FormatOption = Annotated[Format, Option(help="A table for people, or JSON or CSV for scripts.")]


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


TableArgument = Annotated[
    str, Argument(metavar="TABLE", help="CSV, TSV, gzip, xlsx or Parquet; - for standard input.")
]
AttributesOption = Annotated[
    str | None, _option("FILE", "A table with a row for each feature: its cost, group, ...")
]
TaskOption = Annotated[
    Literal["classification", "regression"] | None, Option(help="Overrides the guess.")
]
IgnoreOption = Annotated[
    list[str] | None, _option("COLUMN", "A column that is no feature. Repeatable.")
]
GroupsOption = Annotated[
    str | None, _option("COLUMN", "Rows with the same value here are never split up.")
]


@dataclass(frozen=True)
class Inputs:
    """What makes a problem: the table, the rules and the quality."""

    table: TableArgument
    target: Annotated[str, _option("COLUMN", "The column to predict.")]
    rules: Annotated[Path | None, _option("FILE", "The rules that every set must obey.")] = None
    attributes: AttributesOption = None
    quality: Annotated[
        str, _option("NAME", "gain, mi, correlation, f, importance, fcbf, mrmr, jmi or model.")
    ] = "gain"
    model: Annotated[
        str | None, _option("NAME", "For --quality model: lightgbm, linear, knn, tree or forest.")
    ] = None
    scoring: Annotated[
        str | None, _option("NAME", "A scikit-learn scoring for it. Default: ROC AUC or R2.")
    ] = None
    weights: Annotated[str | None, _option("COLUMN", "Sample weights for it.")] = None
    task: TaskOption = None
    ignore: IgnoreOption = None
    holdout: Annotated[
        float | None,
        _option("SHARE", "Score the sets on this share of rows, kept from the search."),
    ] = None
    groups: GroupsOption = None
    time: Annotated[str | None, _option("COLUMN", "Hold out the latest rows by this column.")] = (
        None
    )
    seed: Annotated[int, _option("N", "The same seed gives the same sets.")] = 0
    jobs: Annotated[int, _option("N", "Threads to use; -1 is all cores.")] = -1
    formulas: Annotated[
        Path | None, _option("FILE", "Also choose among the features that engineer saved here.")
    ] = None

    def files(self) -> list[str | Path]:
        return [file for file in (self.table, self.rules, self.attributes, self.formulas) if file]


@dataclass(frozen=True)
class Reading:
    """What settles a file that can be read in two ways."""

    decimal: Annotated[
        str | None, _option("MARK", "The decimal mark, . or , where the file leaves it open.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read 01/02/2024, where it is open."),
    ] = None
    missing: Annotated[
        list[str] | None, _option("WORD", "Another word for a missing value. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, _option("COLUMN", "Read this column as categories. Repeatable.")
    ] = None


SizeOption = Annotated[
    str | None, _option("K|LOW..HIGH", "Features in a set. Default: up to 10, or by the rules.")
]
TimeLimitOption = Annotated[
    float | None,
    _option("SECONDS", "Then the best so far is given. Default: 60, or none with --quality model."),
]


def time_limit_of(seconds: float | None) -> float | Literal["auto"]:
    return "auto" if seconds is None else seconds


@dataclass(frozen=True)
class Search:
    """Which sets to look for, and how."""

    sets: Annotated[int, _option("N", "How many sets to find.")] = 3
    size: SizeOption = None
    search: Annotated[
        Literal["sequential", "sum", "min", "replace", "balance"],
        Option(help="One set after another, all at once (sum, min), or by a heuristic."),
    ] = "sequential"
    solver: Annotated[Solver, Option(help="The engine that searches.")] = "auto"
    time_limit: TimeLimitOption = None

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Problem.alternatives`."""
        return {
            "n_sets": self.sets,
            "size": parse_size(self.size),
            "search": self.search,
            "solver": self.solver,
            "time_limit": time_limit_of(self.time_limit),
        }


@dataclass(frozen=True)
class Apart:
    """What makes sets alternatives."""

    tau: Annotated[float, _option("SHARE", "How much any two sets must differ, from 0 to 1.")] = 0.5
    distance: Annotated[
        Literal["dice", "jaccard"], Option(help="How the difference is measured.")
    ] = "dice"
    over: Annotated[
        str | None, _option("TEXT", "Measure it over 'optional' features, a group or a family.")
    ] = None
    away_from: Annotated[
        list[str] | None, _option("A,B,C", "A set that all must differ from. Repeatable.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Problem.alternatives`."""
        away_from = [parse_names(names) for names in self.away_from or ()]
        return {**dataclasses.asdict(self), "away_from": away_from}


@dataclass(frozen=True)
class Effort:
    """How to search with `--quality model`."""

    evaluations: Annotated[
        int | None, _option("N", "Sets that the model scores. Default: 100, and 50 a further set.")
    ] = None
    method: Annotated[
        Literal["marlfs", "paper", "greedy"] | None,
        Option(help="What picks those sets. Default: marlfs. Only greedy runs without PyTorch."),
    ] = None
    checkpoint: Annotated[
        Path | None, _option("FILE", "Log every score here, and resume from it if it exists.")
    ] = None

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """Arguments of `Problem.alternatives` and `Problem.frontier`."""
        if self.checkpoint is not None:
            writable(self.checkpoint, inputs.files())
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {**given, "random_state": inputs.seed}


COST_HELP = "A budget's label, an attribute, size, or a number such as count(by(site))."


@dataclass(frozen=True)
class Thrift:
    """What turns a search for the best sets into one for the cheapest good ones."""

    cheapest: Annotated[str | None, _option("COST", f"Lower this instead. {COST_HELP}")] = None
    within: Annotated[
        float | None,
        _option("SHARE", "How much of the best score the cheapest sets may lose. Default: 0.05."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Problem.alternatives`."""
        return {name: value for name, value in vars(self).items() if value is not None}


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", text.replace(" ", ""))
    if found is None:
        raise Error(f"--size takes a number, such as 5, or a range, such as 4..8, not {text!r}.")
    return int(found[1]) if found[2] is None else (int(found[1]), int(found[2]))


def parse_names(text: str) -> list[str]:
    """Names between commas. One that holds a comma stands in double quotes."""
    rows = csv.reader(text.splitlines(keepends=True), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def flattened(command: Callable[..., int]) -> Callable[..., int]:
    """The command as typer needs it, with a parameter for each field of each group."""
    own = _parameters(command)
    groups: dict[str, Any] = {
        p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)
    }
    flat = [q for p in own for q in (_parameters(p.annotation) if p.name in groups else [p])]

    @functools.wraps(command)
    def call(**values: Any) -> int:
        filled = {
            name: group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
            for name, group in groups.items()
        }
        return command(**filled, **values)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def _parameters(function: Any) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        p.replace(kind=p.KEYWORD_ONLY, annotation=hints[p.name])
        for p in inspect.signature(function).parameters.values()
    ]
