"""The options of `fsconstraints acquire`, kept apart from its work so that help stays quick."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fsconstraints.cli.options import (
    AnswerFormat,
    AttributesOption,
    GroupsOption,
    IgnoreOption,
    Reading,
    SaveOption,
    option,
)


@dataclass(frozen=True)
class AcquireTraining:
    rules: Annotated[Path | None, option("FILE", "The rules that every case must obey.")] = None
    attributes: AttributesOption = None
    schema: Annotated[str | None, option("FILE", "The fields' types and costs, as JSON.")] = None
    budget: Annotated[float | None, option("COST", "No case may cost more.")] = None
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
    updates: Annotated[int, option("N", "The length of training.")] = 600
    time_limit: Annotated[float, option("SECONDS", "For each cost weight.")] = 180
    device: Annotated[str, option("NAME", "Where to train: cpu, cuda or auto.")] = "cpu"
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
    output: Annotated[
        Path | None, option("FILE", "With --model, write every case's outcome: .csv or .jsonl.")
    ] = None


def acquire(
    files: AcquireFiles, training: AcquireTraining, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Learn what to buy for each case, or apply a saved model.

    It prints the accuracy and the cost on held-out cases, and the purchases for one case.

    Exit codes: 0 done, 1 the rules cannot be met, 2 bad input, 130 interrupted.
    """
    from fsconstraints.cli.acquire import apply, train

    if files.model is not None:
        return apply(files, files.model, training, reading, format)
    return train(files, training, reading, format)
