"""`fsconstraints frontier`."""

from __future__ import annotations

from typing import Annotated

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_problem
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
from fsconstraints.cli.terminal import show_answers, showing_progress


def frontier(
    inputs: Inputs,
    black_box: BlackBoxOptions,
    reading: Reading,
    cost: Annotated[str, option("TEXT", COST_HELP)] = "cost",
    size: SizeOption = None,
    time_limit: TimeLimitOption = None,
    format: AnswerFormat = "table",
) -> int:
    """Show the best set at every cost.

    A budget that --cost names by its label is lifted. All other rules hold.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the points so far are still printed).
    """
    sizes = parse_size(size)
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        limit, options = time_limit_of(time_limit), black_box.arguments(inputs)
        answer = problem.frontier(cost, sizes, time_limit=limit, **options)
    show_answers({"frontier": answer}, format, [*notices, *problem.notices, *answer.notices])
    return INTERRUPTED if answer.stop == "interrupted" else 0
