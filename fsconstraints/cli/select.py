"""`fsconstraints select`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_with_table
from fsconstraints.cli.options import (
    BlackBoxOptions,
    CheapestOptions,
    DistanceOptions,
    FormatOption,
    Inputs,
    Reading,
    SearchOptions,
)
from fsconstraints.cli.outputs import Outputs, show_and_save
from fsconstraints.cli.terminal import show, showing_progress

if TYPE_CHECKING:
    from fsconstraints.report.result import Result


def select(
    inputs: Inputs,
    search: SearchOptions,
    distances: DistanceOptions,
    cheap: CheapestOptions,
    black_box: BlackBoxOptions,
    reading: Reading,
    outputs: Outputs,
    format: FormatOption = "table",
) -> int:
    """Find the best feature sets that obey the rules and differ.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the best so far is still printed).
    """
    arguments = search.arguments() | distances.arguments() | cheap.arguments()
    arguments |= black_box.arguments(inputs)
    outputs.check(inputs, search.sets, black_box.checkpoint)
    with showing_progress():
        problem, notices, saved = load_with_table(inputs, reading)
        table = saved if outputs.write_table else None
        del saved  # It holds the file's whole text.
        result = problem.alternatives(**arguments)
    weighted = {} if inputs.weights is None else {"weights": inputs.weights}
    result = _completed(result, notices, weighted | asdict(reading))
    finished = result.stop != "interrupted"

    def save() -> None:
        outputs.write_result(result, format, inputs)
        if finished:
            outputs.write_columns(result, table, inputs)
            outputs.write_page(result, problem, arguments)

    code = show_and_save(lambda: show(result, format), save)
    return code if finished else INTERRUPTED


def _completed(result: Result, notices: list[str], options: dict[str, Any]) -> Result:
    """With what only the command knows."""
    from fsconstraints.core.result import Deferred

    origin = Deferred(lambda: {**result.origin, "options": result.origin["options"] | options})
    return replace(result, notices=[*notices, *result.notices], origin=origin)
