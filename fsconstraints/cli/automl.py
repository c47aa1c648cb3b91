"""`fsconstraints automl`: its options."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fsconstraints.cli.options import Reading
from fsconstraints.cli.options import _option as option
from fsconstraints.cli.terminal import AnswerFormat


@dataclass(frozen=True)
class Learning:
    target: Annotated[str | None, option("COLUMN", "The column to predict.")] = None
    rules: Annotated[Path | None, option("FILE", "The rules that the columns must obey.")] = None
    attributes: Annotated[
        str | None, option("FILE", "A table with a row for each feature: its cost, group, ...")
    ] = None
    time_limit: Annotated[
        float | None, option("SECONDS", "For the training. Default: 60, or none with evaluations.")
    ] = None
    evaluations: Annotated[
        int | None, option("N", "Pipelines to try. Alone, it makes the model reproducible.")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None, Option(help="Overrides the guess.")
    ] = None
    ignore: Annotated[list[str] | None, option("COLUMN", "No feature. Repeatable.")] = None
    holdout: Annotated[
        float | None, option("SHARE", "Test the model on this share of rows, kept from it.")
    ] = None
    groups: Annotated[str | None, option("COLUMN", "Rows that agree here stay together.")] = None
    time: Annotated[str | None, option("COLUMN", "Validate on later rows by this column.")] = None
    store: Annotated[Path | None, option("FOLDER", "Also start from the runs saved here.")] = None
    seed: Annotated[int, option("N", "For the folds and the search.")] = 0
    jobs: Annotated[int, option("N", "Processes to use; -1 is all cores, up to 8.")] = -1
    save: Annotated[Path | None, option("FILE", "Save the model.")] = None
    save_run: Annotated[
        Path | None, option("FILE.json", "Save what the search learnt, for a store.")
    ] = None
    predict: Annotated[
        str | None, option("TABLE", "After training, predict for this table. Needs --output.")
    ] = None


@dataclass(frozen=True)
class Files:
    table: Annotated[
        str,
        Argument(metavar="TABLE", help="CSV, TSV, gzip, xlsx or Parquet; - for standard input."),
    ]
    model: Annotated[
        Path | None, option("FILE", "Do not train: predict for TABLE with this saved model.")
    ] = None
    output: Annotated[
        Path | None,
        option("FILE", "For the rows and their predictions: .csv or .parquet. Default: print CSV."),
    ] = None


def automl(
    files: Files, learning: Learning, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Train a model whose columns obey the rules, or predict with a saved one.

    Exit codes: 0 done, 1 the rules cannot be met, 2 bad input, 3 out of time with no valid set,
    130 interrupted (the best model so far is still shown and saved).
    """
    from fsconstraints.cli import automl_steps

    if files.model is not None:
        return automl_steps.apply(files, files.model, learning, reading, format)
    return automl_steps.train(files, learning, reading, format)
