"""Whether `substitutes` finds a feature's twin, and what the first substitute loses on other rows.

The three leading numeric features of a table's best set of five each get a twin: the same values
with noise of 5% of their standard deviation. On the churn table, the twins are its own minutes and
charges. A quarter of the rows is held out. There, LightGBM is tested on the set with the feature
and on its first substitute, by ROC AUC or R². Times are for one query, on one core.
"""

from __future__ import annotations

from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks import our_side, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

SIZE, N_TWINS, NOISE = 5, 3, 0.05
CHURN = "costs/churn"
TABLES = (CHURN, "pmlb/spambase", "pmlb/wdbc", "pmlb/ring", "regression/communities_crime")
PERIODS = ("day", "eve", "night", "intl")


def planted(X: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table with noisy twins, and each twinned feature's twin."""
    import fsconstraints as fs

    shares = fs.Problem(X, y, holdout=0.25).alternatives(1, SIZE).scores
    numeric = [name for name in shares if X[name].dtype.kind == "f"]
    chosen = sorted(numeric, key=lambda name: -shares[name])[:N_TWINS]
    rng = np.random.default_rng(0)
    noisy = {
        f"{name} twin": X[name] + rng.normal(0, NOISE * X[name].std(), len(X)) for name in chosen
    }
    return X.join(pd.DataFrame(noisy)), dict(zip(chosen, noisy, strict=True))


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    with our_side.one_core():
        if cell["table"] == CHURN:
            X = fs.read_table(folders.data / f"{CHURN}.csv.gz")
            y, twins = X.pop("churn"), {f"total_{p}_minutes": f"total_{p}_charge" for p in PERIODS}
            twins |= {twin: name for name, twin in twins.items()}
        else:
            X, y = tables.read_clean(folders, cell["table"])
            X, twins = planted(X, y)
        problem, found, losses = fs.Problem(X, y, holdout=0.25), [], []
        with stopwatch() as times:
            options = [problem.substitutes(name, SIZE, n=1).options[0] for name in twins]
        for twin, option in zip(twins.values(), options, strict=True):
            before, after = problem.held_out([option.before, option.after], time_limit=None).sets
            found.append(list(option.added) == [twin])
            losses.append(before.value - after.value)
    return {**times, "twin first": found, "losses": losses}


def jobs(folders: Folders) -> list[Job]:
    present = [name for name in TABLES if (folders.data / f"{name}.csv.gz").exists()]
    return [Job("ours", cell, ours) for cell in grid(table=present)]


def report(records: dict[str, list[Record]]) -> list[str]:
    rows = (
        {
            "Table": run["cell"]["table"],
            "Twin first": f"{sum(run['twin first'])} of {len(run['twin first'])}",
            "Mean held-out loss": f"{fmean(run['losses']):z.4f}",
            "Largest": f"{max(run['losses']):z.4f}",
            "CPU s a query": run["cpu"] / len(run["losses"]),
        }
        for run in records["ours"]
    )
    return [summary.table(rows)]
