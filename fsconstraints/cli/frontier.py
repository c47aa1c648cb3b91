"""`fsconstraints frontier`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_with_table
from fsconstraints.cli.models import ANY_COST, ModelOptions
from fsconstraints.cli.options import (
    COST_HELP,
    AnswerFormat,
    BlackBoxOptions,
    Inputs,
    Reading,
    SizeOption,
    TimeLimitOption,
    option,
    parse_size,
    time_limit_of,
)
from fsconstraints.cli.outputs import Outputs, show_and_save, with_reading
from fsconstraints.cli.terminal import show_answers, showing_progress

if TYPE_CHECKING:
    from fsconstraints.core.answer import Answer


def frontier(
    inputs: Inputs,
    black_box: BlackBoxOptions,
    reading: Reading,
    models: ModelOptions,
    cost: Annotated[str, option("TEXT", COST_HELP)] = "cost",
    size: SizeOption = None,
    time_limit: TimeLimitOption = None,
    report: Annotated[
        Path | None, option("FILE.html", "Also write a page on the best set within all rules.")
    ] = None,
    format: AnswerFormat = "table",
) -> int:
    """Show the best set at every cost.

    A budget that --cost names by its label is lifted. All other rules hold. With --holdout, each
    set is also scored beside the forced features alone.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the points so far are still printed).
    """
    from fsconstraints.explain.wording import amount, warnings_in

    arguments: dict[str, Any] = {"size": parse_size(size), "time_limit": time_limit_of(time_limit)}
    arguments |= black_box.arguments(inputs)
    outputs = Outputs(report=report)
    outputs.check(inputs, 1, black_box)
    files = outputs.files(black_box.checkpoint)
    models.check(inputs, files, ["-cost-0", *[""] * bool(report)], by_cost=True)
    with showing_progress():
        problem, notices, table = load_with_table(inputs, reading)
        saver = models.saver(problem, table, inputs)
        del table  # It holds the file's whole text.
        found = problem.frontier(cost, **arguments)
        answers: dict[str, Answer] = {"frontier": found}
        if inputs.quality == "linear":
            from fsconstraints.problem.models import coefficient_grid

            answers["coefficients"] = coefficient_grid(problem._prepared, found)
    finished = found.stop != "interrupted"

    def save() -> None:
        if not finished:
            return
        if saver is not None:
            saver.save({f"-cost-{amount(point.cost)}": point for point in found})
        if report is not None:
            with showing_progress():
                result = problem.alternatives(2, **arguments)
            if result.stop == "interrupted":
                raise KeyboardInterrupt
            if saver is not None:
                saver.save({"": result[0]})
            result = with_reading(result, notices, inputs, reading)
            known = cost, replace(found, notices=())
            outputs.write_page(result, problem, arguments, inputs, known)
        if saver is not None:
            saver.note_others(["", ANY_COST], files.values())

    printed = [] if format == "json" else list(warnings_in(found.notices))
    told = [each for each in (*notices, *problem.notices, *found.notices) if each not in printed]
    code = show_and_save(lambda: show_answers(answers, format, told), save)
    return code if finished else INTERRUPTED
