"""From the shared options to a problem."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fsconstraints.cli.options import Inputs, Reading, parse_names
from fsconstraints.clock import progress
from fsconstraints.errors import Error

if TYPE_CHECKING:
    from fsconstraints.data.reader import Saved
    from fsconstraints.problem import Problem


def load_problem(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str]]:
    """The problem, and the notices from reading its files."""
    return load_with_table(inputs, reading)[:2]


def load_with_table(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str], Saved]:
    from fsconstraints import dsl

    rules = dsl.load(inputs.rules)
    rules.check_syntax()
    quality = _quality(inputs)

    progress.info("Reading the table")
    from fsconstraints.data.reader import Hints, read_attributes, read_data
    from fsconstraints.data.reader_cells import Spelling

    spelling = Spelling(reading.decimal, reading.day_first, frozenset(reading.missing or ()))
    given = inputs.ignore or []
    unchecked = {*given, *(name for names in given for name in parse_names(names))}
    if inputs.groups is not None:
        unchecked.add(inputs.groups)
    hints = Hints(inputs.target, spelling, reading.categorical or (), unchecked)
    saved, notices = read_data(inputs.table, hints)
    table = saved.frame
    attributes = None
    if inputs.attributes is not None:
        attributes, more = read_attributes(inputs.attributes, list(table.columns), spelling)
        notices += more

    from fsconstraints.problem import Problem

    problem = Problem(
        table,
        inputs.target,
        rules=rules,
        attributes=attributes,
        quality=quality,
        task=inputs.task,
        ignore=[
            name for text in given for name in ([text] if text in table else parse_names(text))
        ],
        groups=inputs.groups,
        time=inputs.time,
        sample_weight=inputs.weights,
        holdout=inputs.holdout,
        random_state=inputs.seed,
        n_jobs=inputs.jobs,
    )
    return problem, notices, saved


def _quality(inputs: Inputs) -> object:
    if inputs.quality == "model":
        from fsconstraints.quality.spec import ModelScore

        return ModelScore(inputs.model, inputs.scoring)
    for name in ("model", "scoring", "weights"):
        if getattr(inputs, name) is not None:
            raise Error(f"--{name} needs --quality model.")
    return inputs.quality
