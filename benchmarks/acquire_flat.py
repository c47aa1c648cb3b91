"""Costly classification on flat tables, against the default's fixed set at equal mean cost.

For each table, budget and split, `fixed` is the set of `Problem.best` under the budget, with the
model of `problem.model`. `policy` is `CostlyClassifier` with that set's cost as its `mean_cost`,
and again with 70% of it. A third of the rows are held out. Tables of under 1,000 rows have three
splits, and the others one. With more than two classes, AUC is the mean of each class against the
rest. The calibration error is that of each class's probability, over ten bins of equal size.
Standard errors are over the tables.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks import acquire_tables, summary
from benchmarks.harness import Cell, Folders, Job, Record, by_method, grid, key, stopwatch

SMALL = ("heart", "pima", "wdbc", "ionosphere", "crx", "tokyo1")
SHARES = (1.0, 0.7)


def n_splits(name: str) -> int:
    return 3 if name in SMALL else 1


def jobs(folders: Folders) -> Iterator[Job]:
    for name in acquire_tables.REPORTED:
        for cell in grid(data=[name], seed=range(n_splits(name)), budget=range(3)):
            yield Job("peer", cell, fixed)
            yield from (Job("ours", cell | {"share": share}, policy) for share in SHARES)


def split(folders: Folders, cell: Cell) -> tuple[acquire_tables.Table, Any, Any]:
    """The table with its training and test rows. Copies of a row stay on one side."""
    table = acquire_tables.load(folders, cell["data"])
    copies = pd.util.hash_pandas_object(table.X, index=False).factorize()[0]
    folds = StratifiedGroupKFold(3, shuffle=True, random_state=cell["seed"])
    return table, *next(folds.split(table.X, table.y, copies))


def measured(y: pd.Series, classes: Any, chances: Any) -> Record:
    flags = y.to_numpy()[:, None] == np.asarray(classes)
    errors = [
        sum(abs((own - p)[part].sum()) for part in np.array_split(np.argsort(p, kind="stable"), 10))
        for own, p in zip(flags.T, chances.T, strict=True)
    ]
    return {
        "auc": roc_auc_score(flags, chances),
        "calibration": np.mean(errors) / len(y),
        "brier": ((flags - chances) ** 2).sum(axis=1).mean(),
    }


def fixed(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    table, train, test = split(folders, cell)
    rules = [*table.rules, f"{table.cost} <= {table.budgets[cell['budget']]}"]
    with stopwatch() as times, warnings.catch_warnings(action="ignore"):
        X, y = table.X.iloc[train], table.y.iloc[train]
        problem = fs.Problem(X, y, rules, table.attributes, task="classification", n_jobs=1)
        model = problem.model(best := problem.best())
    found = measured(table.y.iloc[test], model.classes_, model.predict_proba(table.X.iloc[test]))
    return {**times, **found, "cost": float(best.budgets[0].used)}


def policy(folders: Folders, cell: Cell) -> Record:
    (peer,) = summary.where(by_method(folders, "acquire_flat")["fixed"], **_without_share(cell))
    return fitted(folders, cell, cell["share"] * peer["cost"], "auto")


def fitted(folders: Folders, cell: Cell, mean_cost: float, method: str) -> Record:
    import fsconstraints as fs

    table, train, test = split(folders, cell)
    options = {"attributes": table.attributes, "cost": table.cost, "mean_cost": mean_cost}
    model = fs.CostlyClassifier(table.rules, method=method, **options)
    with stopwatch() as times, warnings.catch_warnings(action="ignore"):
        model.fit(table.X.iloc[train], table.y.iloc[train])
    chances, spent = model.trained_.outcomes(table.X.iloc[test])
    found = measured(table.y.iloc[test], model.classes_, chances)
    return {**times, **found, "cost": spent.mean(), "chosen": model.method_}


def _without_share(cell: Cell) -> Cell:
    return {axis: value for axis, value in cell.items() if axis != "share"}


def report(records: Mapping[str, list[Record]]) -> list[str]:
    peers, rows = {key(peer["cell"]): peer for peer in records["fixed"]}, []
    for ours in records["policy"]:
        peer = peers[key(_without_share(ours["cell"]))]
        row = ours["cell"] | {"fixed": peer["auc"], "spent": ours["cost"] / peer["cost"]}
        row |= {name: ours[name] - peer[name] for name in ("auc", "brier", "calibration")}
        rows.append(row | {"fixed calibration": peer["calibration"], "seconds": ours["cpu"]})
    if not rows:
        return [summary.table([])]
    parts = []
    for share, own in pd.DataFrame(rows).groupby("share"):
        cells = own.drop(columns=["seed", "share"]).groupby(["data", "budget"]).mean()
        tables = cells.groupby("data").mean().assign(worst=cells.auc.groupby("data").min())
        tables = pd.concat([tables, tables.agg(["mean", "sem", "median"])]).map("{:.4f}".format)
        parts += [f"At {share:.0%} of the cost, as differences from the fixed set:"]
        parts += [summary.frame_table(tables.rename_axis("table"))]
    return parts
