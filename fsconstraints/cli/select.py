"""`fsconstraints select`."""

from __future__ import annotations

from dataclasses import replace

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_problem
from fsconstraints.cli.options import Apart, FormatOption, Inputs, Reading, Search
from fsconstraints.cli.terminal import show, showing_progress


def select(
    inputs: Inputs, search: Search, apart: Apart, reading: Reading, format: FormatOption = "table"
) -> int:
    """Find the best feature sets that obey the rules and differ.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the best so far is still printed).
    """
    arguments = search.arguments() | apart.arguments()
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        result = problem.alternatives(**arguments)
    show(replace(result, notices=[*notices, *result.notices]), format)
    return INTERRUPTED if result.stop == "interrupted" else 0
