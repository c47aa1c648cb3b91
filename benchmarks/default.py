"""The default quality against `gain` and three other selectors, on held-out rows.

Each of 22 tables is split twice, into at most 2,500 training and 2,500 test rows. Every method
chooses 3, 5 and 10 features on the training rows. `auto` and `gain` also choose under a budget of
six median prices, and give sets 2 and 3 of size 5 at tau 0.8. Three judges are fitted on each set,
and scored by the share of the test rows' variance that they explain (for classes, by the Brier
score). Leads are differences between table means, with their standard error.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import wraps

import pandas as pd

from benchmarks import default_peers, default_tables, our_side, summary
from benchmarks.default_peers import Sets
from benchmarks.default_tables import Split
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch


def auto(data: Split) -> Sets:
    return _sets(data, "auto")


def gain(data: Split) -> Sets:
    return _sets(data, "gain")


def _sets(data: Split, quality: str) -> Sets:
    """Every search has a `Problem` of its own, so that none gains from another's scored sets."""
    import fsconstraints as fs

    def search(n_sets: int, size: int | None, *rules: object) -> list[list[str]]:
        problem = fs.Problem(data.X, data.y, *rules, quality=quality, task=data.task, n_jobs=1)
        return [list(found.features) for found in problem.alternatives(n_sets, size, 0.8)]

    prices = default_tables.prices(data)
    budget = default_tables.budget_rule(prices)
    return {
        "Size 3": search(1, 3)[0],
        "Size 10": search(1, 10)[0],
        "Budget": search(1, None, budget, prices)[0],
        **dict(zip(("Size 5", "Set 2", "Set 3"), search(3, 5), strict=True)),
    }


def _judged(select: Callable[[Split], Sets]) -> Callable[[Folders, Cell], Record]:
    @wraps(select)
    def run(folders: Folders, cell: Cell) -> Record:
        data = default_tables.split(folders, cell["table"], cell["split"])
        with our_side.one_core(), warnings.catch_warnings(action="ignore"):
            with stopwatch() as times:
                sets = select(data)
            scores = {name: default_tables.judged(data, frozenset(sets[name])) for name in sets}
        return {**times, "sets": sets, "scores": scores}

    return run


def jobs(folders: Folders) -> list[Job]:
    peers = (gain, default_peers.elimination, default_peers.catboost, default_peers.forward)
    return [
        Job("ours" if select is auto else "peer", cell, _judged(select))
        for cell in grid(split=range(2), table=default_tables.names(folders))
        for select in (auto, *peers)
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    if not (records["auto"] and records["gain"]):
        return [summary.table([])]
    scores = pd.DataFrame(
        {"method": method, **run["cell"], "case": case, "judge": judge, "score": score}
        for method, runs in records.items()
        for run in runs
        for case, by_judge in run["scores"].items()
        for judge, score in by_judge.items()
    ).pivot(index=["judge", "table", "case", "split"], columns="method", values="score")
    leads = scores.drop(columns="auto").rsub(scores["auto"], axis=0)
    parts = []
    for judge in leads.index.unique("judge"):
        rows = (_row(peer, leads.loc[judge, peer].dropna()) for peer in leads)
        parts += [f"Judge: {judge}", summary.table(rows)]
    by_table = leads.loc["LightGBM"].groupby("table").mean().map("{:+.3f}".format)
    seconds = {
        method: sum(run["cpu"] for run in runs) / len(runs) for method, runs in records.items()
    }
    return [
        *parts,
        "Leads by table, judged by LightGBM",
        summary.frame_table(by_table),
        "Mean CPU seconds for all of a method's sets on one split",
        summary.table([seconds]),
    ]


def _row(peer: str, leads: pd.Series) -> summary.Row:
    def mean(values: pd.Series) -> str:
        return summary.mean_and_error(values.groupby("table").mean(), 3)

    by_table = leads.groupby("table").mean()
    return {
        "Lead over": peer,
        "All": mean(leads),
        **{str(case): mean(values) for case, values in leads.groupby("case")},
        "Median table": f"{by_table.median():+.3f}",
        "Won, lost": summary.won_and_lost(by_table),
    }
