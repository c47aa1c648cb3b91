"""From the shared options to rules, tables and a problem."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from fsconstraints import cli
from fsconstraints.cli.options import (
    Inputs,
    Reading,
    TableOptions,
    maybe_no_features,
)
from fsconstraints.core.errors import Error
from fsconstraints.runtime.clock import progress

if TYPE_CHECKING:
    import pandas as pd

    from fsconstraints.dsl import Program, Rules
    from fsconstraints.io.tables.reader import FileTable
    from fsconstraints.problem import Problem

_NEEDS = {
    **dict.fromkeys(("model", "scoring"), ("model",)),
    **dict.fromkeys(("coding", "bins", "criterion", "ridge"), ("linear",)),
    "weights": ("auto", "model", "linear"),
}
"""The qualities that an option is for."""


def load_problem(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str]]:
    """Return the problem, and the notices from reading its files."""
    return load_with_table(inputs, reading)[:2]


def load_with_table(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str], FileTable]:
    rules = load_rules(inputs.rules)
    quality, formulas = _quality(inputs), None
    if inputs.formulas is not None:
        from fsconstraints.engineer.formulas import load_formulas

        formulas = load_formulas(inputs.formulas)
    saved, attributes, notices = read_tables(inputs.table, inputs, reading)

    from fsconstraints.problem import Problem

    boosts = inputs.quality in ("auto", "gain", "importance", "model") or bool(inputs.holdout)
    boosts = boosts and inputs.quality != "linear"
    if boosts and inputs.weights is None:
        _import_lightgbm_alone()
    problem = Problem(
        saved.frame,
        _target(inputs, saved),
        rules=rules,
        attributes=attributes,
        quality=quality,
        derived=formulas,
        sample_weight=inputs.weights,
        psi_against=_second_table(inputs, reading, saved, notices),
        n_jobs=inputs.jobs,
        **inputs.dataset_arguments(saved),
    )
    if formulas is not None:
        from fsconstraints.io.tables.writer import with_columns

        made = formulas.compute(saved.frame)
        saved = with_columns(saved, made.drop(columns=saved.frame.columns, errors="ignore"))
    return problem, notices, saved


def load_rules(rules: Rules) -> Program:
    """Syntax errors are raised now, before a large table is read."""
    from fsconstraints import dsl

    program = dsl.load(rules)
    program.check_syntax()
    return program


def read_tables(
    file: str, roles: TableOptions, reading: Reading
) -> tuple[FileTable, pd.DataFrame | None, list[str]]:
    """Return the table, its attributes if there are any, and notices."""
    progress.info("Reading the table")
    from fsconstraints.io.tables.reader import read_attributes, read_data

    options = reading.read_options(
        roles.first_target, maybe_no_features(roles.ignore, roles.groups)
    )
    table, notices = read_data(file, options)
    if roles.attributes is None:
        return table, None, notices
    attributes, more = read_attributes(roles.attributes, table.frame.columns, options.spelling)
    return table, attributes, notices + more


def _second_table(
    inputs: Inputs, reading: Reading, first: FileTable, notices: list[str]
) -> pd.DataFrame | None:
    """The table of `--psi-against`. The first table's spelling settles what it leaves open."""
    if inputs.psi_against is None:
        return None
    from fsconstraints.io.tables.reader import read_data

    options = replace(
        reading.read_options(None),
        earlier=first.spelling,
        needed=list(first.frame.columns),
        sheet=None,
    )
    table, more = read_data(inputs.psi_against, options)
    notices += more
    return table.frame


def _import_lightgbm_alone() -> None:
    """Import LightGBM without scikit-learn, which takes a third of a small run.

    Only sample weights need its scikit-learn wrappers.
    """
    if cli.owns_process and "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            import lightgbm  # noqa: F401
        finally:
            del sys.modules["sklearn"]


def _target(inputs: Inputs, table: FileTable) -> object:
    from fsconstraints.data.outcomes import Survival

    if (event := inputs.event_in(list(table.frame.columns))) is not None:
        if len(inputs.target) > 1:
            raise Error("--event goes with one --target, which is the time.")
        return Survival(inputs.target[0], *event)
    return inputs.target if len(inputs.target) > 1 else inputs.target[0]


def _quality(inputs: Inputs) -> object:
    given = {name: v for name in _NEEDS if (v := getattr(inputs, name)) is not None}
    for name in given:
        if inputs.quality not in _NEEDS[name]:
            raise Error(f"--{name} needs --quality {' or '.join(_NEEDS[name])}.")
    from fsconstraints.evaluation.spec import Linear, ModelScore

    if inputs.quality == "linear":
        return Linear(**{name: v for name, v in given.items() if name != "weights"})
    return ModelScore(inputs.model, inputs.scoring) if inputs.quality == "model" else inputs.quality
