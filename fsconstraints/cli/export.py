"""`fsconstraints export`."""

from __future__ import annotations

from typing import Annotated, Literal

from typer import Option

from fsconstraints.cli.loading import load_problem
from fsconstraints.cli.options import (
    DistanceOptions,
    Inputs,
    Reading,
    SizeOption,
    option,
    parse_size,
)
from fsconstraints.cli.terminal import show_notices, showing_progress, write


def export(
    inputs: Inputs,
    distances: DistanceOptions,
    reading: Reading,
    format: Annotated[Literal["smtlib", "lp"], Option(help="SMT-LIB 2 or CPLEX LP.")] = "smtlib",
    sets: Annotated[int, option("N", "How many sets to search for at once.")] = 1,
    size: SizeOption = None,
    search: Annotated[Literal["sum", "min"], Option(help="What several sets maximise.")] = "sum",
    time_limit: Annotated[float, option("SECONDS", "For building the text.")] = 60,
) -> int:
    """Write the compiled problem to standard output, for another solver."""
    sizes = parse_size(size)
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        text = problem.export(
            format, sets, sizes, search=search, time_limit=time_limit, **distances.arguments()
        )
    write(text, "utf-8")
    show_notices([*notices, *problem._prepared.formula.notices])
    return 0
