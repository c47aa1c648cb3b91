"""The options of `acquire` and `automl`. Printing their help imports no heavy library."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fsconstraints.cli.options import (
    HOLDOUT_FORMS,
    AttributesOption,
    GroupsOption,
    IgnoreOption,
    TableArgument,
    TableOptions,
    option,
)

SaveOption = Annotated[Path | None, option("FILE", "Save the model.")]


@dataclass(frozen=True)
class AcquireTraining:
    rules: Annotated[Path | None, option("FILE", "The rules that every case must obey.")] = None
    attributes: AttributesOption = None
    schema: Annotated[str | None, option("FILE", "The fields' types and costs, as JSON.")] = None
    budget: Annotated[float | None, option("COST", "No case may cost more.")] = None
    mean_cost: Annotated[float | None, option("COST", "The most to spend on average.")] = None
    cost: Annotated[
        str | None, option("TEXT", "The price, if not the attribute cost: say, a budget's label.")
    ] = None
    cost_weight: Annotated[
        list[float] | None,
        option("W", "The accuracy that one unit of cost is worth. Repeat it for a curve."),
    ] = None
    curve: Annotated[bool, Option("--curve", help="Train at five cost weights.")] = False
    within: Annotated[
        float | None,
        option("COST", "Of a curve, use the best model at this mean cost. Default: the best."),
    ] = None
    balanced: Annotated[bool, Option("--balanced", help="Let every class count alike.")] = False
    ignore: IgnoreOption = None
    groups: GroupsOption = None
    holdout: Annotated[float, option("SHARE", "Test on this share of the cases. 0 for none.")] = 0.2
    method: Annotated[str, option("NAME", "auto, fixed, greedy, learnt or a2c.")] = "auto"
    updates: Annotated[int, option("N", "The length of training for a2c.")] = 600
    time_limit: Annotated[float, option("SECONDS", "For each cost weight.")] = 180
    device: Annotated[str, option("NAME", "Where to train a2c: cpu, cuda or auto.")] = "cpu"
    seed: Annotated[int, option("N", "The same seed gives the same model.")] = 0
    save: SaveOption = None
    plot: Annotated[Path | None, option("FILE", "Draw the curve, as .png, .svg or .pdf.")] = None


@dataclass(frozen=True)
class AcquireFiles:
    data: Annotated[
        str, Argument(metavar="DATA", help="A table, or JSON Lines; - for standard input.")
    ]
    target: Annotated[
        str | None, option("FIELD", "The label. Default: the schema's, or the saved model's.")
    ] = None
    model: Annotated[Path | None, option("FILE", "Use this saved model; do not train.")] = None
    trace: Annotated[
        int | None, option("N", "The case to trace, from 1. Default: the first that is tested.")
    ] = None
    paths: Annotated[bool, Option("--paths", help="Show the common paths as a tree.")] = False
    output: Annotated[
        Path | None, option("FILE", "With --model, write every case's outcome: .csv or .jsonl.")
    ] = None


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
        str | None, option(HOLDOUT_FORMS, "Test the model on these rows, which are kept from it.")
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
