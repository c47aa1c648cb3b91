"""From the shared options to rules, tables and a problem."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fsconstraints import cli
from fsconstraints.cli.options import Inputs, Reading, ignored_names, maybe_no_features
from fsconstraints.core.errors import Error
from fsconstraints.runtime.clock import progress

if TYPE_CHECKING:
    import pandas as pd

    from fsconstraints.dsl import Program, Rules
    from fsconstraints.io.tables.reader import FileTable
    from fsconstraints.problem import Problem


class Roles(Protocol):
    """The options, in any command's group, that bear on how its table is read."""

    @property
    def target(self) -> str | None: ...
    @property
    def attributes(self) -> str | None: ...
    @property
    def ignore(self) -> list[str] | None: ...
    @property
    def groups(self) -> str | None: ...


class Tables(NamedTuple):
    saved: FileTable
    attributes: pd.DataFrame | None
    ignored: list[str]
    notices: list[str]


def load_problem(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str]]:
    """The problem, and the notices from reading its files."""
    return load_with_table(inputs, reading)[:2]


def load_with_table(inputs: Inputs, reading: Reading) -> tuple[Problem, list[str], FileTable]:
    rules = load_rules(inputs.rules)
    quality, formulas = _quality(inputs), None
    if inputs.formulas is not None:
        from fsconstraints.engineer.formulas import load_formulas

        formulas = load_formulas(inputs.formulas)
    saved, attributes, ignored, notices = read_tables(inputs.table, inputs, reading)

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


def read_tables(table: str, roles: Roles, reading: Reading) -> Tables:
    progress.info("Reading the table")
    from fsconstraints.io.tables.reader import read_attributes, read_data

    hints = reading.hints(roles.target, maybe_no_features(roles.ignore, roles.groups))
    saved, notices = read_data(table, hints)
    columns, attributes = list(saved.frame.columns), None
    if roles.attributes is not None:
        attributes, more = read_attributes(roles.attributes, columns, hints.spelling)
        notices += more
    return Tables(saved, attributes, ignored_names(roles.ignore, columns), notices)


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
        from fsconstraints.evaluation.spec import ModelScore

        return ModelScore(inputs.model, inputs.scoring)
    for name in ("model", "scoring", "weights"):
        if getattr(inputs, name) is not None:
            raise Error(f"--{name} needs --quality model.")
    return inputs.quality
