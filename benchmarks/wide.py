"""arcene (200 x 10,000): 5 sets of 10, tau 0.5, under a budget of 80 and correlation at most 0.7.

Each run is a fresh process with a 50 s limit. The time covers imports, scoring and
search; the memory is the whole process's peak. The greedy baseline has the same rules and
objective, and at each step it too must differ from our earlier sets.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarks import child, greedy, our_side, summary, tables, verdict
from benchmarks.harness import Cell, Folders, Job, Record, grid

if TYPE_CHECKING:
    from fsconstraints import Problem

LIMITS = greedy.Limits(size=10, shared=5, budget=80, correlation=0.7)
RULES = f"sum(cost) <= {LIMITS.budget}\ncorrelation(features) <= {LIMITS.correlation}"


def measure(X: pd.DataFrame, y: pd.Series, quality: str, baseline: bool = False) -> Record:
    import fsconstraints as fs

    costs = tables.costs(X.columns, np.random.default_rng(0))

    @cache
    def problem() -> Problem:
        return fs.Problem(X, y, rules=RULES, attributes=costs, quality=quality)

    before = child.peak_mb()
    record = our_side.solve(problem, n_sets=5, size=LIMITS.size, tau=0.5, time_limit=50)
    record |= {"before_mb": before, "peak_mb": child.peak_mb()}
    if baseline:
        record["greedy"] = _greedy_values(problem(), X, costs["cost"], record["sets"])
    return record


def _greedy_values(
    problem: Problem, X: pd.DataFrame, costs: pd.Series, sets: list[list[str]]
) -> list[float | None]:
    """The baseline needs our fitted numbers, to be on the same objective."""
    catalog, quality = problem.catalog, problem.quality
    names = list(catalog.names)
    values, prices = X[names].to_numpy(float), costs[names].to_numpy()
    earlier = [[catalog.number(name) for name in features] for features in sets]
    return [
        greedy.mrmr(quality, values, prices, LIMITS, earlier[:step]) for step in range(len(sets))
    ]


def _arcene(folders: Folders, quality: str) -> Record:
    return measure(*tables.read(folders, "wide/arcene"), quality, baseline=quality == "mrmr")


def ours(folders: Folders, cell: Cell) -> Record:
    our_side.warm_up()  # fills the kernels' cache on disk
    return child.call(_arcene, folders, cell["quality"]) or {}


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, ours) for cell in grid(quality=("gain", "mi", "mrmr"))]


def row(record: Record) -> summary.Row:
    return {
        "Quality": record["cell"]["quality"],
        "Seconds": record["wall"],
        "CPU seconds": record["cpu"],
        "Peak, MB": record["peak_mb"],
        "Sets": len(record["sets"]),
        "Proven": "yes" if record["proven"] else "no",
        "Largest gap": max(record["gaps"], default=""),
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    steps = [
        {
            "mRMR set": step + 1,
            "Ours": f"{value:.5f}",
            "Gap": record["gaps"][step],
            "Greedy": "no set" if baseline is None else f"{baseline:.5f}",
            "Ours lower": verdict.of_values(value, baseline, False) == verdict.WORSE,
        }
        for record in summary.where(records["ours"], quality="mrmr")
        for step, (value, baseline) in enumerate(
            zip(record["values"], record["greedy"], strict=True)
        )
    ]
    return [summary.table(map(row, records["ours"])), summary.table(steps)]
