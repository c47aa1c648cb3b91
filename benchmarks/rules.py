"""mRMR under rules: 5 sets of 10 of 100 features, tau 0.5, on one core, scoring included.

The rules are a budget of 80 (prices 1 to 20), 20 random logic rules and a correlation limit. They
are drawn around a hidden set, so that a solution exists. The limit is 0.7, or as little more as
that set needs. The tables are all those with at least 100 features, cut to their first 100, and
three generated ones; each has three draws of the rules.
"""

from __future__ import annotations

import math
import random

import numpy as np
import pandas as pd

from benchmarks import our_side, summary, tables
from benchmarks.constraints import obeyed_by
from benchmarks.harness import Cell, Folders, Job, Record, grid

SIZE, BUDGET = 10, 80
FORMS = (("implies", 2), ("implies", 3), ("nand", 2), ("iff", 2), ("xor", 2))
TABLES = (
    "pmlb/Hill_Valley_with_noise",
    "pmlb/clean1",
    "pmlb/clean2",
    "regression/communities_crime",
    "regression/tecator",
    "wide/arcene",
    "wide/colon",
    "wide/isolet",
    "wide/madelon",
    *(f"generated/{seed}" for seed in range(3)),
)


def _hidden_set(X: pd.DataFrame, rng: np.random.Generator) -> tuple[list[str], float]:
    """The least correlated of many random sets, and a limit that it obeys."""
    usable = X.loc[:, X.nunique() > 1]
    strength = usable.corr().abs().fillna(1).to_numpy() * (1 - np.eye(usable.shape[1]))
    sets = [rng.choice(usable.shape[1], SIZE, replace=False) for _ in range(1000)]
    highest = [strength[np.ix_(members, members)].max() for members in sets]
    limit = max(0.7, math.ceil(min(highest) * 1e6) / 1e6)
    return usable.columns[sets[np.argmin(highest)]].tolist(), limit


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    folder, name = cell["table"].split("/")
    if folder == "generated":
        X, y = tables.generate(2000, 100, int(name))
    else:
        X, y = tables.read_clean(folders, cell["table"])
    X = X.iloc[:, :100]
    rng = np.random.default_rng(cell["seed"])
    hidden, limit = _hidden_set(X, rng)
    costs = tables.costs(X.columns, rng)
    while costs["cost"][hidden].sum() > BUDGET:
        costs = tables.costs(X.columns, rng)
    lines = obeyed_by(hidden, list(X.columns), FORMS, 20, random.Random(cell["seed"]))
    text = "\n".join([f"sum(cost) <= {BUDGET}", f"correlation(features) <= {limit}", *lines])
    record = our_side.race(
        lambda: fs.Problem(X, y, rules=text, attributes=costs, quality="mrmr"),
        n_sets=5,
        size=SIZE,
        tau=0.5,
        time_limit=30,
    )
    return {**record, "limit": limit}


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, ours) for cell in grid(table=TABLES, seed=range(3))]


def _row(table: str, records: list[Record]) -> summary.Row:
    if not records:
        return {}
    seconds = [record["wall"] / max(1, len(record["sets"])) for record in records]
    return {
        "Table": table,
        "Highest correlation limit": str(max(record["limit"] for record in records)),
        "Sets": sum(len(record["sets"]) for record in records),
        "Runs proven": f"{sum(record['proven'] for record in records)} of {len(records)}",
        "Seconds a set, median run": float(np.median(seconds)),
        "Slowest run": max(seconds),
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    rows = [_row(table, summary.where(records["ours"], table=table)) for table in TABLES]
    return [summary.table([*rows, _row("All", records["ours"])])]
