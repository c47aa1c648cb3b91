"""From the shared options to rules, tables and a problem."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fsconstraints import cli
from fsconstraints.cli.options import (
    Inputs,
    Reading,
    TableOptions,
    maybe_no_features,
)
from fsconstraints.cli.terminal import hold_notices
from fsconstraints.core.errors import Error
from fsconstraints.io.files import as_path
from fsconstraints.runtime.clock import progress

if TYPE_CHECKING:
    import pandas as pd

    from fsconstraints.dsl import Program, Rules
    from fsconstraints.io.tables.table import FileTable, ReadOptions
    from fsconstraints.problem import Problem

_SECONDS_TO_CONNECT = 15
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
    if inputs.is_partitioned:
        table, saved, attributes, notices = _open_partitions(inputs, reading)
    else:
        saved, attributes, notices = read_tables(inputs.table, inputs, reading)
        table = saved.frame

    from fsconstraints.problem import Problem

    boosts = inputs.quality in ("auto", "gain", "importance", "model") or bool(inputs.holdout)
    boosts = boosts and inputs.quality != "linear"
    if boosts and inputs.weights is None and not inputs.is_partitioned:
        _import_lightgbm_alone()
    problem = Problem(
        table,
        _target(inputs, saved),
        rules=rules,
        attributes=attributes,
        quality=quality,
        derived=formulas,
        sample_weight=inputs.weights,
        psi_against=_second_table(inputs, reading, saved, notices),
        sample_rows=inputs.sample_rows,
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
    from fsconstraints.io.tables.reader import read_data

    if as_path(file).is_dir():
        raise Error(
            f"{file} is a folder, and this command needs a table that fits in memory. Save a "
            "sample of its rows as one file."
        )
    table, notices = read_data(file, _read_options(roles, reading))
    hold_notices(notices)
    return table, _attributes(roles, reading, table, notices), notices


def _open_partitions(
    inputs: Inputs, reading: Reading
) -> tuple[Any, FileTable, pd.DataFrame | None, list[str]]:
    """As `read_tables`, with a Dask DataFrame in front. The `FileTable` has only its columns."""
    progress.info("Opening the Parquet files")
    from fsconstraints.io.tables.cells import Spelling
    from fsconstraints.io.tables.folders import read_folder
    from fsconstraints.io.tables.table import FileTable

    options = _read_options(inputs, reading)
    table, empty, notices = read_folder(as_path(inputs.table), options)
    hold_notices(notices)
    saved = FileTable(empty, None, Spelling(missing=options.spelling.missing))
    if inputs.scheduler is not None:
        _connect(inputs.scheduler)
    return table, saved, _attributes(inputs, reading, saved, notices), notices


def _connect(address: str) -> None:
    """Send Dask's work to this scheduler until the command ends."""
    from fsconstraints.io.tables.folders import dask_module

    progress.info("Connecting to the scheduler")
    try:
        client = dask_module("distributed").Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise Error(
            f"No Dask scheduler answers at {address}: {error}. Give its address as in "
            "tcp://host:8786, or leave --scheduler out to work on this machine."
        ) from None
    cli.resources.enter_context(client)
    if not client.nthreads():
        progress.warning("The scheduler at %s has no workers yet. Waiting for one.", address)


def _read_options(roles: TableOptions, reading: Reading) -> ReadOptions:
    return reading.read_options(roles.first_target, maybe_no_features(roles.ignore, roles.groups))


def _attributes(
    roles: TableOptions, reading: Reading, table: FileTable, notices: list[str]
) -> pd.DataFrame | None:
    """The table of `--attributes`, if there is one. Its notices are added to `notices`."""
    if roles.attributes is None:
        return None
    from fsconstraints.io.tables.reader import read_attributes

    spelling = reading.read_options(None).spelling
    attributes, more = read_attributes(roles.attributes, table.frame.columns, spelling)
    hold_notices(more)
    notices += more
    return attributes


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
    hold_notices(more)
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
