"""`fsconstraints engineer`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fsconstraints.cli.loading import load_rules, read_tables
from fsconstraints.cli.options import (
    HOLDOUT_FORMS,
    AnswerFormat,
    Reading,
    TableArgument,
    TableOptions,
    changed_flags,
    option,
)
from fsconstraints.cli.outputs import check_outputs, save_with, write_file
from fsconstraints.cli.terminal import hold_notices, show_answers, showing_progress
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File
from fsconstraints.runtime.clock import Clock

if TYPE_CHECKING:
    from fsconstraints.engineer.fitting import Engineered
    from fsconstraints.engineer.formulas import Formulas
    from fsconstraints.io.tables.table import FileTable


@dataclass(frozen=True, kw_only=True)
class EngineerOptions(TableOptions):
    """The table, and how to search for formulas in it."""

    table: TableArgument
    rules: Annotated[Path | None, option("FILE", "The rules that the sources must obey.")] = None
    features: Annotated[int, option("N", "The most new features to keep.")] = 10
    model: Annotated[
        str | None,
        option(
            "NAME", "They must help lightgbm, linear, knn, tree or forest. Default: the first two."
        ),
    ] = None
    scoring: Annotated[
        str | None, option("NAME", "A scikit-learn scoring for --model. Default: ROC AUC or R2.")
    ] = None
    holdout: Annotated[
        str | None, option(HOLDOUT_FORMS, "Test the features on these rows, kept from the search.")
    ] = None
    time_limit: Annotated[float, option("SECONDS", "Then what is validated so far is kept.")] = 60
    seed: Annotated[int, option("N", "The same seed gives the same formulas.")] = 0


@dataclass(frozen=True)
class EngineerFiles:
    output: Annotated[
        Path | None, option("FILE", "Write the table with the new columns, as .csv or .parquet.")
    ] = None
    save: Annotated[Path | None, option("FILE.json", "Save the formulas.")] = None
    formulas: Annotated[
        Path | None, option("FILE", "Do not search: apply these saved formulas. Needs --output.")
    ] = None


def engineer(
    options: EngineerOptions, files: EngineerFiles, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Find formulas of the columns that help a model, or apply saved ones to a table.

    Exit codes: 0 done, even if no feature helps, 1 the rules cannot be met, 2 bad input.
    """
    from fsconstraints.engineer.formulas import load_formulas
    from fsconstraints.io.tables.reader import read_data
    from fsconstraints.io.tables.writer import table_file, with_columns

    inputs = _checked(options, files)
    found: Engineered | Formulas
    with showing_progress():
        if files.formulas is None:
            table, found, notices = _search(options, reading)
            formulas = replace(found.formulas, spelling=table.spelling)
        else:
            found = formulas = load_formulas(files.formulas)
            hints = reading.read_options(options.target or next(iter(formulas.columns), None))
            keys = [name for name in formulas.columns if name not in formulas.fills]
            hints = replace(hints, earlier=formulas.spelling, needed=formulas.columns)
            hints = replace(hints, categorical=[*hints.categorical, *keys], fixed_kinds=True)
            table, notices = read_data(options.table, hints)
            hold_notices(notices)
    # Files come first, so that a closed pipe cannot lose them.
    save_with(formulas.save, files.save)
    if files.output is not None:
        wider = with_columns(table.as_it_stands(), formulas.compute(table.frame))
        content, changes = table_file(wider, list(wider.frame.columns), files.output)
        write_file(files.output, content, inputs, changes)
    show_answers({"engineered": found}, format, notices)
    return 0


def _checked(options: EngineerOptions, files: EngineerFiles) -> list[File]:
    """Refuses before the search what would fail after it. Returns the input files."""
    from fsconstraints.engineer.formulas import FORMAT
    from fsconstraints.io.tables.writer import check_format

    if files.formulas is None and options.target is None:
        raise Error("Give --target to search for formulas, or --formulas to apply saved ones.")
    if files.formulas is not None:
        harmless = EngineerOptions(
            table=options.table, target=options.target, ignore=options.ignore
        )
        if unused := changed_flags(options, harmless) + ["--save"] * bool(files.save):
            raise Error(f"--formulas applies saved formulas as they are. Leave out {unused[0]}.")
        if files.output is None:
            raise Error("--formulas needs --output, the file for the wider table.")
    given = options.table, options.rules, options.attributes, files.formulas
    inputs: list[File] = [file for file in given if file]
    check_outputs({"--output": files.output, "--save": files.save}, inputs)
    if files.output is not None:
        check_format(files.output)
    if files.save is not None:
        FORMAT.check_target(files.save, inputs)
    return inputs


def _search(options: EngineerOptions, reading: Reading) -> tuple[FileTable, Engineered, list[str]]:
    from fsconstraints.data.dataset import Dataset
    from fsconstraints.engineer.fitting import engineered, model_score

    rules, spec = load_rules(options.rules), model_score(options.model, options.scoring)
    clock = Clock(options.time_limit)
    with clock.stopped():
        table, attributes, notices = read_tables(options.table, options, reading)
    dataset = Dataset(table.frame, options.target, **options.dataset_arguments(table))
    found = engineered(dataset, rules, attributes, spec, options.features, clock)
    return table, found, [*notices, *found.notices]
