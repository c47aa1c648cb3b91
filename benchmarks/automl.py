"""Finished models in 30 and 120 seconds on one core, against AutoGluon, CatBoost and random search.

Each table is split into two thirds for training and a third for testing, with another split for
each time limit. The loss is 1 - AUC for two classes, log loss for more, and RMSE for amounts. The
budget is a quarter of what all columns cost. AUTOGLUON_PYTHON names the Python of an environment
that has AutoGluon.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks import automl_peers as peers
from benchmarks import automl_tables, summary
from benchmarks.harness import Folders, Job, Record, draw, grid

LIMITS = 30, 120
_EVALUATIONS = 20
_TITLES = {
    "ours": "Ours",
    "autogluon_best": "AutoGluon, best",
    "autogluon_default": "AutoGluon, default",
    "catboost": "CatBoost",
    "random_search": "Random search",
}

Records = dict[str, list[Record]]


def jobs(folders: Folders) -> list[Job]:
    """The tables come in a random order, so that a run that is cut short is a fair sample."""
    from benchmarks import automl_ours as own

    names = list(automl_tables.REPORTED)
    short, long = (
        draw(grid(seconds=[seconds], seed=[seed], table=names), len(names), "automl")
        for seed, seconds in enumerate(LIMITS)
    )
    parts = grid(evaluations=[_EVALUATIONS], seed=[0], table=names, search=own.ABLATIONS)
    sides = {
        "peer": (peers.autogluon_best, peers.autogluon_default, peers.catboost),
        "ours": (own.ours, own.random_search),
    }
    timed = [Job(side, cell, run) for cell in short + long for side in sides for run in sides[side]]
    on_a_budget = [Job("ours", cell, own.ours_on_a_budget) for cell in short]
    on_a_budget += [Job("peer", cell, peers.catboost_on_best_value) for cell in short]
    return [*timed, *on_a_budget, *(Job("ours", cell, own.ablated) for cell in parts)]


def _losses(columns: dict[str, list[Record]], key: str = "loss") -> pd.DataFrame:
    """A row for each table that every method has finished, and a column for each method."""
    by_table = {t: {run["cell"]["table"]: run[key] for run in runs} for t, runs in columns.items()}
    losses = pd.DataFrame(by_table).dropna()
    return losses.loc[[name for name in automl_tables.REPORTED if name in losses.index]]


def _timed(records: Records, limit: int) -> pd.DataFrame:
    """On each table, AutoGluon gets whichever of its presets did better on the test rows."""
    runs = {name: summary.where(records[name], seconds=limit) for name in _TITLES}
    presets = runs.pop("autogluon_best") + runs.pop("autogluon_default")
    columns = {_TITLES[name]: found for name, found in runs.items()}
    return _losses(columns | {"AutoGluon": sorted(presets, key=lambda run: -run["loss"])})


def _compared(losses: pd.DataFrame) -> str:
    """The losses, and how the first column does against each of the others."""
    if losses.empty:
        return summary.table([])
    ranks, logs = losses.rank(axis=1), np.log(losses.rdiv(losses.iloc[:, 0], axis=0)).iloc[:, 1:]
    totals = {
        "Mean rank": ranks.apply(lambda each: f"{each.mean():.2f} ± {each.sem():.2f}"),
        "Tables on which ours is better": (logs < 0).sum(),
        "Our loss against this one, median": logs.apply(
            lambda each: f"{np.expm1(each.median()):+.1%}"
        ),
        "The same, geometric mean": logs.apply(
            lambda each: f"{np.expm1(each.mean()):+.1%} ± {np.exp(each.mean()) * each.sem():.1%}"
        ),
    }
    rows = {name: row.map(_figure) for name, row in losses.iterrows()} | totals
    return summary.table({"Table": name, **row.to_dict()} for name, row in rows.items())


def _figure(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 1000 else f"{loss:.4g}"


def _times(records: Records) -> str:
    return summary.table(
        {"Method": title, "Limit, s": limit, "Mean, s": np.mean(walls), "Longest, s": max(walls)}
        for limit in LIMITS
        for name, title in _TITLES.items()
        if (walls := [run["wall"] for run in summary.where(records[name], seconds=limit)])
    )


def report(records: Records) -> list[str]:
    searches = dict.fromkeys(run["cell"]["search"] for run in records["ablated"])
    short = {"Ensemble": summary.where(records["ours"], seconds=LIMITS[0])}
    budget = {"Ours": "ours_on_a_budget", "CatBoost on the best value": "catboost_on_best_value"}
    comparisons = {
        **{f"In {limit} seconds": _timed(records, limit) for limit in LIMITS},
        "Under a budget": _losses({title: records[name] for title, name in budget.items()}),
        "The ensemble": _losses(short).assign(Single=_losses(short, "single")["Ensemble"]),
        "Parts of the search": _losses(
            {name: summary.where(records["ablated"], search=name) for name in searches}
        ),
    }
    parts = [f"### {title}\n\n{_compared(losses)}" for title, losses in comparisons.items()]
    return [*parts, "### Time", _times(records)]
