"""The options that commands share, in groups. A command takes a group as one parameter."""

from __future__ import annotations

import csv
import dataclasses
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from fsconstraints.core.errors import Error
from fsconstraints.io.files import as_path, writable
from fsconstraints.solvers.registry import SOLVERS

if TYPE_CHECKING:
    from fsconstraints.io.tables.table import FileTable, ReadOptions

    Solver = str
else:
    Solver = Literal[SOLVERS]

Format = Literal["table", "json", "csv"]
FormatOption = Annotated[Format, Option(help="A table for people, or JSON or CSV for scripts.")]
AnswerFormat = Annotated[
    Literal["table", "json"], Option(help="Text for people, or JSON for scripts.")
]


def option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


QueryTimeLimit = Annotated[float, option("SECONDS", "For each question.")]
TableArgument = Annotated[
    str,
    Argument(metavar="TABLE", help="CSV, Excel, Parquet, Stata and more; - for standard input."),
]
AttributesOption = Annotated[
    str | None, option("FILE", "A table with a row for each feature: its cost, group, ...")
]
IgnoreOption = Annotated[
    list[str] | None, option("COLUMN", "A column that is no feature. Repeat it, or use commas.")
]
GroupsOption = Annotated[
    str | None, option("COLUMN", "Rows with the same value here are never split up.")
]
HOLDOUT_FORMS = "SHARE|COLUMN[=VALUE]|DATE"


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The roles of a table's columns, and its rules. A command may reword an option's help."""

    target: Annotated[str | None, option("COLUMN", "The column to predict.")] = None
    rules: Annotated[Path | None, option("FILE", "The rules that every set must obey.")] = None
    attributes: AttributesOption = None
    task: Annotated[
        Literal["classification", "regression"] | None, Option(help="Overrides the guess.")
    ] = None
    ignore: IgnoreOption = None
    holdout: Annotated[
        str | None,
        option(HOLDOUT_FORMS, "Score the sets on these rows, which are kept from the search."),
    ] = None
    groups: GroupsOption = None
    time: Annotated[str | None, option("COLUMN", "Validate on later rows by this column.")] = None
    seed: Annotated[int, option("N", "The same seed gives the same sets.")] = 0

    @property
    def first_target(self) -> str | None:
        """The column by which the reader finds the header."""
        return self.target

    def dataset_arguments(self, table: FileTable) -> dict[str, Any]:
        """Return the keywords that `Problem`, `Dataset` and AutoML's task share."""
        ignored = ignored_names(self.ignore, list(table.frame.columns))
        roles = {"ignore": ignored, "groups": self.groups, "time": self.time}
        holdout: str | float | None = self.holdout
        if self.holdout is not None and self.holdout not in table.frame.columns:
            with suppress(ValueError):
                holdout = float(self.holdout)
        return {**roles, "task": self.task, "holdout": holdout, "random_state": self.seed}


@dataclass(frozen=True, kw_only=True)
class Inputs(TableOptions):
    """What makes a problem: the table, the rules and the quality."""

    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="CSV, Excel, Parquet, Stata and more; a folder of Parquet; - for standard input.",
        ),
    ]
    target: Annotated[
        list[str], option("COLUMN", "The column to predict. Repeat it for several quantities.")
    ] = dataclasses.field()  # type: ignore[assignment]
    event: Annotated[
        str | None,
        option("COLUMN[=VALUE]", "For survival: where the time in --target ended in the event."),
    ] = None
    quality: Annotated[
        str,
        option(
            "NAME",
            "auto or model, which cross-validate sets. For a proof: gain, linear, mi, correlation, "
            "f, importance, fcbf, mrmr or jmi.",
        ),
    ] = "auto"
    coding: Annotated[
        str | None,
        option("NAME", "For --quality linear: plain (default), woe, spline or log columns."),
    ] = None
    bins: Annotated[
        Path | None,
        option("FILE", "For --coding woe: your cuts, groups and special values, in TOML."),
    ] = None
    criterion: Annotated[
        str | None, option("NAME", "What decides between its sizes: bic (default), aic or none.")
    ] = None
    ridge: Annotated[
        float | None, option("AMOUNT", "Its penalty on squared coefficients. Default: 0.")
    ] = None
    model: Annotated[
        str | None, option("NAME", "For --quality model: lightgbm, linear, knn, tree or forest.")
    ] = None
    scoring: Annotated[
        str | None, option("NAME", "A scikit-learn scoring for it. Default: ROC AUC or R2.")
    ] = None
    weights: Annotated[
        str | None, option("COLUMN", "Sample weights, for --quality auto, linear or model.")
    ] = None
    time: Annotated[str | None, option("COLUMN", "Hold out the latest rows by this column.")] = None
    psi_against: Annotated[
        str | None, option("TABLE", "A second table, with which the attribute psi compares this.")
    ] = None
    jobs: Annotated[int, option("N", "Threads to use; -1 is all cores.")] = -1
    scheduler: Annotated[
        str | None, option("ADDRESS", "A Dask scheduler, whose workers read the Parquet files.")
    ] = None
    sample_rows: Annotated[
        int | None, option("N", "For a folder: the rows kept in memory for fitting models.")
    ] = None
    formulas: Annotated[
        Path | None, option("FILE", "Also choose among the features that engineer saved here.")
    ] = None

    @property
    def first_target(self) -> str:
        return self.target[0]

    @property
    def is_partitioned(self) -> bool:
        """Whether the table is read in partitions, and not loaded."""
        return self.scheduler is not None or as_path(self.table).is_dir()

    def event_in(self, columns: Collection[str]) -> tuple[str, str | None] | None:
        """The column and the value that `--event` names. A column's whole name is never split."""
        if self.event is None:
            return None
        if self.event in columns or "=" not in self.event:
            return self.event, None
        name, _, value = self.event.rpartition("=")
        return name, value

    def files(self) -> list[str | Path]:
        tables = self.table, self.attributes, self.psi_against
        parts = as_path(self.table).rglob("*.par*") if self.is_partitioned else ()
        return [file for file in (*tables, *parts, self.rules, self.formulas, self.bins) if file]


@dataclass(frozen=True)
class Reading:
    """The options that settle what a table's file leaves ambiguous."""

    decimal: Annotated[
        str | None, option("MARK", "The decimal mark, . or , where the file leaves it open.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read 01/02/2024, where it is open."),
    ] = None
    missing: Annotated[
        list[str] | None, option("WORD", "Another word for a missing value. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, option("COLUMN", "Read this column as categories. Repeatable.")
    ] = None
    sheet: Annotated[str | None, option("NAME", "The workbook's sheet that holds the table.")] = (
        None
    )
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Without a header, the columns are x0, x1 and so on."),
    ] = None

    def read_options(self, target: str | None, unchecked: Collection[str] = ()) -> ReadOptions:
        from fsconstraints.io.tables.cells import Spelling
        from fsconstraints.io.tables.table import ReadOptions

        spelling = Spelling(self.decimal, self.day_first, frozenset(self.missing or ()))
        return ReadOptions(
            target,
            spelling,
            self.categorical or (),
            unchecked,
            sheet=self.sheet,
            header=self.header,
        )


SizeOption = Annotated[
    str | None, option("K|LOW..HIGH", "Features in a set. Default: up to 10, or by the rules.")
]
TimeLimitOption = Annotated[
    float | None,
    option("SECONDS", "Then the best so far is given. Default: 60, or none with --quality model."),
]


def time_limit_of(seconds: float | None) -> float | Literal["auto"]:
    return "auto" if seconds is None else seconds


@dataclass(frozen=True)
class SolverOptions:
    """Which sets to look for, and how."""

    sets: Annotated[int, option("N", "How many sets to find.")] = 3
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
class DistanceOptions:
    """How much the sets must differ, and how that is measured."""

    tau: Annotated[
        str,
        option(
            "SHARE|auto",
            "How much any two sets must differ, from 0 to 1. auto: as much as loses nothing.",
        ),
    ] = "0.5"
    distance: Annotated[
        Literal["dice", "jaccard"], Option(help="How the difference is measured.")
    ] = "dice"
    over: Annotated[
        str | None,
        option("TEXT", "Over 'optional' (default) or 'all' features, a group or a family."),
    ] = None
    away_from: Annotated[
        list[str] | None, option("A,B,C", "A set that all must differ from. Repeatable.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Problem.alternatives`."""
        away_from = [parse_names(names) for names in self.away_from or ()]
        return {**dataclasses.asdict(self), "tau": parse_tau(self.tau), "away_from": away_from}


@dataclass(frozen=True)
class BlackBoxOptions:
    """How to search under the default quality, or with `--quality model`."""

    evaluations: Annotated[
        int | None,
        option("N", "Sets that a model scores (100, and 50 a further set). Under auto, 30 a set."),
    ] = None
    method: Annotated[
        Literal["auto", "marlfs", "bayes", "paper", "greedy"] | None,
        Option(help="What picks those sets. Default: auto. Only paper needs PyTorch."),
    ] = None
    agents: Annotated[
        Path | None, option("FILE.json", "Agents that you trained, in place of the shipped ones.")
    ] = None
    checkpoint: Annotated[
        Path | None, option("FILE", "Log every score here, and resume from it if it exists.")
    ] = None

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """Arguments of `Problem.alternatives` and `Problem.frontier`."""
        if self.checkpoint is not None:
            writable(self.checkpoint, inputs.files())
        given = {name: value for name, value in vars(self).items() if value is not None}
        if given.pop("agents", None):
            from fsconstraints import MarlfsConfig, load_agents

            if self.method not in (None, "auto", "marlfs"):
                raise Error(f"--agents does not go with --method {self.method}. Give one of them.")
            given["method"] = MarlfsConfig(weights=load_agents(self.agents))
        return {**given, "random_state": inputs.seed}


COST_HELP = "A budget's label, an attribute, size, or a number such as count(by(site))."


@dataclass(frozen=True)
class CheapestOptions:
    """The options that ask for the cheapest good sets in place of the best ones."""

    cheapest: Annotated[str | None, option("COST", f"Lower this instead. {COST_HELP}")] = None
    within: Annotated[
        str | None,
        option("SHARE", "The share of the best score they may lose (0.05), or level for a tie."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Problem.alternatives`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        with suppress(KeyError, ValueError):  # The search says what is wrong with other text.
            given["within"] = float(given["within"])
        return given


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", text.replace(" ", ""))
    if found is None:
        raise Error(f"--size takes a number, such as 5, or a range, such as 4..8, not {text!r}.")
    return int(found[1]) if found[2] is None else (int(found[1]), int(found[2]))


def parse_tau(text: str) -> float | Literal["auto"]:
    try:
        return "auto" if text == "auto" else float(text)
    except ValueError:
        raise Error(f"--tau takes a number from 0 to 1, or auto, not {text!r}.") from None


def parse_names(text: str) -> list[str]:
    """Names between commas. One that holds a comma stands in double quotes."""
    rows = csv.reader(text.splitlines(keepends=True), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def ignored_names(ignore: Sequence[str] | None, columns: Collection[str]) -> list[str]:
    """What `--ignore` names. A column's whole name is never split at its commas."""
    return [n for text in ignore or () for n in ([text] if text in columns else parse_names(text))]


def maybe_no_features(ignore: Sequence[str] | None, groups: str | None) -> set[str]:
    """Return every name that `--ignore` and `--groups` could mean, before the header is read."""
    return {*(ignore or ()), *ignored_names(ignore, ()), *filter(None, [groups])}


def changed_flags(group: object, plain: object) -> list[str]:
    """The options of a group that differ from those in `plain`."""
    names = (name for name, value in vars(group).items() if value != getattr(plain, name))
    return [f"--{name.replace('_', '-')}" for name in names]


def refuse_training(group: object) -> None:
    """With `--model`, an option for training would silently do nothing."""
    if flags := changed_flags(group, type(group)()):
        raise Error(f"{flags[0]} is for training, so it cannot go with --model.")
