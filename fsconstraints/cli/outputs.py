"""The commands' output files, which are checked before the work and written after it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fsconstraints.cli.options import BlackBoxOptions, Format, Inputs, Reading, option
from fsconstraints.cli.terminal import say, showing_progress
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, writable, write_whole

if TYPE_CHECKING:
    from fsconstraints.explain.frontier import Frontier
    from fsconstraints.io.tables.table import FileTable
    from fsconstraints.problem import Problem
    from fsconstraints.report.result import Result


@dataclass(frozen=True)
class Outputs:
    """The files that `select` writes beside what it prints."""

    output: Annotated[
        Path | None, option("FILE", "Also save the result: as .json, .csv, or else in --format.")
    ] = None
    write_table: Annotated[
        Path | None, option("FILE", "Write one set's columns and the target, as .csv or .parquet.")
    ] = None
    use: Annotated[
        int | None, Option(metavar="N", min=1, help="The set for --write-table. Default: 1.")
    ] = None
    report: Annotated[
        Path | None, option("FILE.html", "Also write a page to hand to a colleague.")
    ] = None

    def files(self, checkpoint: Path | None) -> dict[str, Path | None]:
        """Each output by its option."""
        return {
            "the checkpoint": checkpoint,
            "--output": self.output,
            "--write-table": self.write_table,
            "--report": self.report,
        }

    def check(self, inputs: Inputs, n_sets: int, black_box: BlackBoxOptions) -> None:
        """Refuse before the search what would fail after it."""
        if self.write_table is not None and inputs.is_partitioned:
            raise Error(
                "--write-table would load every row of a table in partitions. Save the result "
                "with --output, and read the set's columns from the Parquet files."
            )
        if self.use is not None and self.write_table is None:
            raise Error("--use needs --write-table.")
        if self.use is not None and self.use > n_sets:
            raise Error(f"--use {self.use} needs --sets {self.use} or more.")
        read = [*inputs.files(), *filter(None, [black_box.agents])]
        check_outputs(self.files(black_box.checkpoint), read)
        if self.write_table is not None:
            from fsconstraints.io.tables.writer import check_format

            check_format(self.write_table)
        if self.report is not None:
            from fsconstraints.report.html import report_path

            report_path(self.report)

    def write_result(self, result: Result, format: Format, inputs: Inputs) -> None:
        if self.output is None:
            return
        from fsconstraints.report import scripts

        kind = {".json": "json", ".csv": "csv"}.get(self.output.suffix.lower(), format)
        if kind == "json":
            text = scripts.as_json(result.to_dict())
        else:
            text = scripts.as_csv(result.records()) if kind == "csv" else f"{result}\n"
        write_file(self.output, text.encode(), inputs.files())

    def write_columns(self, result: Result, table: FileTable | None, inputs: Inputs) -> None:
        if self.write_table is None or table is None:
            return
        from fsconstraints.io.tables.writer import table_file

        number = self.use or 1
        if number > len(result):
            raise Error(f"Set {number} was not found, so {self.write_table} was not written.")
        event = inputs.event_in(list(table.frame.columns)) or ()
        kept = {*result[number - 1].features, *inputs.target, *event[:1]}
        names = [name for name in table.frame.columns if name in kept]
        content, notices = table_file(table, names, self.write_table)
        write_whole(self.write_table, content, inputs.files())
        say(" ".join([f"Wrote set {number} and the target to {self.write_table}.", *notices]))

    def write_page(
        self,
        result: Result,
        problem: Problem,
        options: Mapping[str, Any],
        inputs: Inputs,
        known: tuple[str, Frontier] | None = None,
    ) -> None:
        if self.report is None:
            return
        from fsconstraints.problem.page import write_report

        with showing_progress():
            prepared, name = problem._prepared, Path(inputs.table).name
            write_report(self.report, prepared, result, options, table_name=name, known=known)
        say(f"Wrote {self.report}.")


def with_reading(result: Result, notices: list[str], inputs: Inputs, reading: Reading) -> Result:
    """The result with the notices and options from reading its table."""
    from fsconstraints.core.result import Deferred

    weighted = {} if inputs.weights is None else {"weights": inputs.weights}
    given, own = weighted | asdict(reading), result.origin
    origin = Deferred(lambda: {**own, "options": own["options"] | given})
    return replace(result, notices=[*notices, *result.notices], origin=origin)


def check_outputs(files: Mapping[str, Path | None], inputs: Collection[File]) -> None:
    """Refuse a file that cannot be written, is an input, or is named by two options."""
    taken: dict[Path, str] = {}
    for flag, file in files.items():
        if file is not None:
            other = taken.setdefault(writable(file, inputs), flag)
            if other != flag:
                raise Error(f"{flag} would replace {other}. Give it another name.")


def write_file(
    file: Path, content: bytes, inputs: Collection[File], notices: Sequence[str] = ()
) -> None:
    write_whole(file, content, inputs)
    say(" ".join([f"Wrote {file}.", *notices]))


def show_and_save(show: Callable[[], None], save: Callable[[], None]) -> int:
    """Print and save, and return the exit code. The files are saved even if printing fails."""
    code = 0
    try:
        show()
    finally:
        try:
            save()
        except Error as error:  # Raising it would print a second JSON object.
            say(f"error: {error}")
            code = 2
    return code


def save_with(save: Callable[[Path], object], file: Path | None) -> None:
    """Save a model, a run or formulas, if a file was named for it."""
    if file is not None:
        save(file)
        say(f"Wrote {file}.")
