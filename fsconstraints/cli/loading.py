"""From the shared options to a problem."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from fsconstraints import cli
from fsconstraints.cli.options import Inputs, Reading, parse_names
from fsconstraints.clock import progress
from fsconstraints.errors import Error

if TYPE_CHECKING:
    import pandas as pd

    from fsconstraints.cli.engineer import Material
    from fsconstraints.data.reader import Saved
    from fsconstraints.problem import Problem


def load_problem(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str]]:
    """The problem, and the notices from reading its files."""
    return load_with_table(inputs, reading)[:2]


def load_with_table(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str], Saved]:
    from fsconstraints import dsl

    rules = dsl.load(inputs.rules)
    rules.check_syntax()
    quality, formulas = _quality(inputs), None
    if inputs.formulas is not None:
        from fsconstraints.engineer.formulas import load_formulas

        formulas = load_formulas(inputs.formulas)
    saved, attributes, ignored, notices = read_tables(inputs, reading)

    from fsconstraints.problem import Problem

    boosts = inputs.quality in ("gain", "importance", "model") or inputs.holdout
    if boosts and inputs.weights is None:
        _import_lightgbm_alone()
    problem = Problem(
        saved.frame,
        inputs.target,
        rules=rules,
        attributes=attributes,
        quality=quality,
        derived=formulas,
        task=inputs.task,
        ignore=ignored,
        groups=inputs.groups,
        time=inputs.time,
        sample_weight=inputs.weights,
        holdout=inputs.holdout,
        random_state=inputs.seed,
        n_jobs=inputs.jobs,
    )
    if formulas is not None:
        from fsconstraints.data.writer import with_columns

        made = formulas.compute(saved.frame)
        saved = with_columns(saved, made.drop(columns=saved.frame.columns, errors="ignore"))
    return problem, notices, saved


def read_tables(
    inputs: Inputs | Material, reading: Reading
) -> tuple[Saved, pd.DataFrame | None, list[str], list[str]]:
    """The table, the attributes, the ignored columns and the notices."""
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
    table, attributes = saved.frame, None
    if inputs.attributes is not None:
        attributes, more = read_attributes(inputs.attributes, list(table.columns), spelling)
        notices += more
    ignored = [name for text in given for name in ([text] if text in table else parse_names(text))]
    return saved, attributes, ignored, notices


def _import_lightgbm_alone() -> None:
    """LightGBM would load scikit-learn, a third of a small run, for wrappers that weights need."""
    if cli.owns_process and "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            import lightgbm  # noqa: F401
        finally:
            del sys.modules["sklearn"]


def _quality(inputs: Inputs) -> object:
    if inputs.quality == "model":
        from fsconstraints.quality.spec import ModelScore

        return ModelScore(inputs.model, inputs.scoring)
    for name in ("model", "scoring", "weights"):
        if getattr(inputs, name) is not None:
            raise Error(f"--{name} needs --quality model.")
    return inputs.quality
