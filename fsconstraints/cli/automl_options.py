"""The options of `fsconstraints automl`, kept apart from its work so that help stays quick."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fsconstraints.cli.options import (
    AnswerFormat,
    Reading,
    SaveOption,
    TableArgument,
    TableOptions,
    option,
)


@dataclass(frozen=True, kw_only=True)
class AutoMLTraining(TableOptions):
    rules: Annotated[Path | None, option("FILE", "The rules that the columns must obey.")] = None
    time_limit: Annotated[
        float | None, option("SECONDS", "For the training. Default: 60, or none with evaluations.")
    ] = None
    evaluations: Annotated[
        int | None, option("N", "Pipelines to try. Alone, it makes the model reproducible.")
    ] = None
    holdout: Annotated[
        float | None, option("SHARE", "Test the model on this share of rows, kept from it.")
    ] = None
    store: Annotated[Path | None, option("FOLDER", "Also start from the runs saved here.")] = None
    seed: Annotated[int, option("N", "For the folds and the search.")] = 0
    jobs: Annotated[int, option("N", "Processes to use; -1 is all cores, up to 8.")] = -1
    save: SaveOption = None
    save_run: Annotated[
        Path | None, option("FILE.json", "Save what the search learnt, for a store.")
    ] = None
    predict: Annotated[
        str | None, option("TABLE", "After training, predict for this table. Needs --output.")
    ] = None


@dataclass(frozen=True)
class AutoMLFiles:
    table: TableArgument
    model: Annotated[
        Path | None, option("FILE", "Do not train: predict for TABLE with this saved model.")
    ] = None
    output: Annotated[
        Path | None,
        option("FILE", "For the rows and their predictions: .csv or .parquet. Default: print CSV."),
    ] = None


def automl(
    files: AutoMLFiles, training: AutoMLTraining, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Train a model whose columns obey the rules, or predict with a saved one.

    Exit codes: 0 done, 1 the rules cannot be met, 2 bad input, 3 out of time with no valid set,
    130 interrupted (the best model so far is still shown and saved).
    """
    from fsconstraints.cli.automl import apply, train

    if files.model is not None:
        return apply(files, files.model, training, reading, format)
    return train(files, training, reading, format)
