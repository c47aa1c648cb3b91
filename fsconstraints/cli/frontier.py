"""`fsconstraints frontier`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_with_table
from fsconstraints.cli.models import ModelOptions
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
from fsconstraints.cli.outputs import show_and_save
from fsconstraints.cli.terminal import show_answers, showing_progress

if TYPE_CHECKING:
    from fsconstraints.core.answer import Answer
    from fsconstraints.core.result import Selection
    from fsconstraints.problem import Problem


def frontier(
    inputs: Inputs,
    black_box: BlackBoxOptions,
    reading: Reading,
    models: ModelOptions,
    cost: Annotated[str, option("TEXT", COST_HELP)] = "cost",
    size: SizeOption = None,
    time_limit: TimeLimitOption = None,
    format: AnswerFormat = "table",
) -> int:
    """Show the best set at every cost.

    A budget that --cost names by its label is lifted. All other rules hold. With --holdout, each
    set is also scored beside the forced features alone.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the points so far are still printed).
    """
    from fsconstraints.explain.wording import amount

    sizes, options = parse_size(size), black_box.arguments(inputs)
    files = {"the checkpoint": black_box.checkpoint, "--report": None}
    models.check(inputs, files, ["-cost-0"])
    with showing_progress():
        problem, notices, table = load_with_table(inputs, reading)
        saver = models.saver(problem, table, inputs)
        del table  # It holds the file's whole text.
        answer = problem.frontier(cost, sizes, time_limit=time_limit_of(time_limit), **options)
        points = {amount(point.cost): point for point in answer}
        answers: dict[str, Answer] = {"frontier": answer}
        if inputs.quality == "linear":
            answers |= _coefficients(problem, points)
    notices += [*problem.notices, *answer.notices]
    finished = answer.stop != "interrupted"

    def save() -> None:
        if finished and saver is not None:
            saver.save({f"-cost-{price}": each for price, each in points.items()}, files.values())

    code = show_and_save(lambda: show_answers(answers, format, notices), save)
    return code if finished else INTERRUPTED


def _coefficients(problem: Problem, points: Mapping[str, Selection]) -> dict[str, Answer]:
    from fsconstraints.fitted.comparison import CoefficientGrid

    models = {price: problem.model(point) for price, point in points.items()}
    summaries = {price: model.summary() for price, model in models.items() if model.is_linear}
    return {"coefficients": CoefficientGrid(summaries)} if summaries else {}
