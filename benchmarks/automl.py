"""Finished models in 30 seconds on one core, against FLAML, LightGBM and random search.

Twelve tables are each split twice into two thirds for training and a third for testing. The loss
is 1 - AUC for two classes, log loss for more, and RMSE for amounts. The budget is a quarter of what
all columns cost. Warm and cold starts are counted in evaluations, on at most 1,000 training rows
and 100 columns.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks import automl_tables, summary
from benchmarks.harness import Folders, Job, Record, grid

SEEDS = range(2)
_FREE = {"ours": "Ours", "flaml": "FLAML", "random_search": "Random", "lightgbm": "LightGBM"}

Records = dict[str, list[Record]]


def jobs(folders: Folders) -> list[Job]:
    from benchmarks import automl_ours as own
    from benchmarks import automl_peers as peers

    cells = grid(seed=SEEDS, table=automl_tables.REPORTED)
    sides = {
        "peer": (peers.lightgbm, peers.flaml, peers.flaml_on_best_value),
        "ours": (own.ours, own.ours_on_a_budget, own.random_search, own.cold, own.warm),
    }
    return [Job(side, cell, run) for side, runs in sides.items() for run in runs for cell in cells]


def _by_run(records: Records, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """A row for each split that every method has finished, and a column for each (method, key)."""
    return pd.DataFrame(
        {
            title: {
                (run["cell"]["table"], run["cell"]["seed"]): run[key] for run in records[method]
            }
            for title, (method, key) in columns.items()
        }
    ).dropna()


def _losses(runs: pd.DataFrame) -> str:
    """Means by table, and how the first column does against each of the others."""
    if runs.empty:
        return summary.table([])
    means = runs.groupby(level=0, sort=False).mean()
    first = means.iloc[:, 0]
    rows = [{"Table": name, **row.map(_figure)} for name, row in means.iterrows()]
    totals = {
        "Mean rank, by table": means.rank(axis=1).mean(),
        "Mean rank, by split": runs.rank(axis=1).mean(),
        f"Tables on which {first.name} is better": means.gt(first, axis=0).sum(),
        f"Loss over that of {first.name}, median": means.div(first, axis=0).median(),
    }
    return summary.table(
        [*rows, *({"Table": name, **row.to_dict()} for name, row in totals.items())]
    )


def _figure(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 1000 else f"{loss:.4g}"


def _reaching(records: Records) -> str:
    """Where the warm start's best validation loss first matches the cold start's last."""
    pairs = summary.paired(records["warm"], records["cold"])
    if not pairs:
        return summary.table([])
    warm, cold = (np.array([run["curve"] for run in side]) for side in zip(*pairs, strict=True))
    warm, cold = warm / cold[:, -1:], cold / cold[:, -1:]
    return summary.table(
        {
            "Evaluations": n,
            "Cold, over its last loss": f"{np.exp(np.log(cold[:, n - 1]).mean()):.3f}",
            "Warm, over the same": f"{np.exp(np.log(warm[:, n - 1]).mean()):.3f}",
            "Warm, median": f"{np.median(warm[:, n - 1]):.3f}",
            "Cold runs that are there": f"{(cold[:, n - 1] <= 1).sum()} of {len(pairs)}",
            "Warm runs that are there": f"{(warm[:, n - 1] <= 1).sum()} of {len(pairs)}",
        }
        for n in range(4, warm.shape[1] + 1, 4)
    )


def _times(records: Records) -> str:
    timed = ("ours", "ours_on_a_budget", "random_search", "flaml", "flaml_on_best_value")
    walls = {name: [run["wall"] for run in records[name]] for name in timed if records[name]}
    return summary.table(
        {
            "Method": name,
            "Runs": len(wall),
            "Mean, s": float(np.mean(wall)),
            "Longest, s": max(wall),
        }
        for name, wall in walls.items()
    )


def report(records: Records) -> list[str]:
    comparisons = {
        "Without rules": {title: (method, "loss") for method, title in _FREE.items()},
        "Under a budget": {
            "Ours": ("ours_on_a_budget", "loss"),
            "FLAML on the best value": ("flaml_on_best_value", "loss"),
        },
        "The ensemble": {"Ensemble": ("ours", "loss"), "Best pipeline": ("ours", "single")},
        "Warm start, test loss": {"Warm, 20": ("warm", "loss"), "Cold, 40": ("cold", "loss")},
    }
    parts = [f"### {title}\n\n{_losses(_by_run(records, c))}" for title, c in comparisons.items()]
    return [
        *parts,
        "### Warm start, validation loss",
        _reaching(records),
        "### Time",
        _times(records),
    ]
