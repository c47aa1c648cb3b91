"""`fsconstraints select`."""

from __future__ import annotations

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_with_table
from fsconstraints.cli.models import ModelOptions, set_tags
from fsconstraints.cli.options import (
    BlackBoxOptions,
    CheapestOptions,
    DistanceOptions,
    FormatOption,
    Inputs,
    Reading,
    SolverOptions,
)
from fsconstraints.cli.outputs import Outputs, show_and_save, with_reading
from fsconstraints.cli.terminal import show, showing_progress

_MOST_CHECKED = 1000


def select(
    inputs: Inputs,
    search: SolverOptions,
    distances: DistanceOptions,
    cheap: CheapestOptions,
    black_box: BlackBoxOptions,
    reading: Reading,
    outputs: Outputs,
    models: ModelOptions,
    format: FormatOption = "table",
) -> int:
    """Find the best feature sets that obey the rules and differ.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the best so far is still printed).
    """
    arguments = search.arguments() | distances.arguments() | cheap.arguments()
    arguments |= black_box.arguments(inputs)
    outputs.check(inputs, search.sets, black_box)
    files = outputs.files(black_box.checkpoint)
    models.check(inputs, files, set_tags(min(search.sets, _MOST_CHECKED)))
    with showing_progress():
        problem, notices, saved = load_with_table(inputs, reading)
        saver = models.saver(problem, saved, inputs)
        table = saved if outputs.write_table else None
        del saved  # It holds the file's whole text.
        result = problem.alternatives(**arguments)
    result = with_reading(result, notices, inputs, reading)
    finished = result.stop != "interrupted"

    def save() -> None:
        outputs.write_result(result, format, inputs)
        if finished:
            if saver is not None:
                saver.save(dict(zip(set_tags(len(result)), result, strict=True)))
                saver.note_others(["", "-[0-9]", "-[0-9][0-9]"], files.values())
            outputs.write_columns(result, table, inputs)
            outputs.write_page(result, problem, arguments, inputs)

    code = show_and_save(lambda: show(result, format), save)
    return code if finished else INTERRUPTED
