"""How late searches and queries return on large and hard inputs, and their peak memory.

Each call has a time limit of two seconds, and must end within that plus 20% and one second, in a
process that stays under 2 GB. `many` is 1,000 scores without rules. `pairs` is mRMR on 500
features. `wide` is 10,000 scores under a budget and 200 implications. `hard` is 200 scores under 90
rules `count({12 names}) == 2` that a hidden set of 33 obeys. A valid set exists in every case, so
`Infeasible` would be a false verdict. It needs no data.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from benchmarks import child, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, stopwatch

LIMIT = 2
ALLOWED = 1.2 * LIMIT + 1
_CAP = 30
_N_FEATURES = {"many": 1000, "hard": 200, "pairs": 500, "wide": 10_000}
_QUERIES: list[tuple[str, dict[str, Any]]] = [
    *((name, {}) for name in ("conflict", "forced", "review", "impact", "count", "valid_sets")),
    *((name, {"feature": "x7"}) for name in ("why_not", "substitutes")),
    ("sample", {"n": 100}),
    ("near_best", {"share": 0.05}),
    ("frontier", {}),
    ("export", {}),
    ("alternatives", {"cheapest": "cost"}),
    *(("alternatives", {"search": s}) for s in ("sequential", "sum", "min", "replace", "balance")),
    *(("alternatives", {"search": "sum", "solver": s}) for s in ("kernel", "cpsat", "z3")),
]
_MANY_SETS: list[tuple[str, dict[str, Any]]] = [
    *(("alternatives", {"search": s}) for s in ("sequential", "sum", "min", "replace", "balance")),
    *(("alternatives", {"search": "sum", "solver": s}) for s in ("cpsat", "z3")),
    ("alternatives", {"cheapest": "cost"}),
    ("conflict", {}),
    ("export", {}),
]
_CASES: list[tuple[str, dict[str, Any], list[tuple[str, dict[str, Any]]]]] = [
    ("many", {"n_sets": 50, "size": [50, 100]}, _MANY_SETS),
    ("many", {"n_sets": 200, "size": 50}, _MANY_SETS),
    ("many", {"n_sets": 20, "size": 50, "tau": 0.9}, _MANY_SETS),
    ("hard", {}, _QUERIES),
    ("hard", {"size": 33}, _QUERIES),
    ("pairs", {"size": 30}, _QUERIES),
    ("wide", {"size": [50, 100]}, _QUERIES),
]


def hard_rules(names: list[str], rng: np.random.Generator) -> list[str]:
    hidden, others = np.split(rng.permutation(names), [33])
    groups = ([*rng.choice(hidden, 2, False), *rng.choice(others, 10, False)] for _ in range(90))
    return [f"count({{{', '.join(group)}}}) == 2" for group in groups]


def _problem(name: str) -> Any:
    import fsconstraints as fs

    rng, n = np.random.default_rng(0), _N_FEATURES[name]
    names = [f"x{j}" for j in range(n)]
    scores, rules = pd.Series(rng.uniform(size=n), names), []
    if name == "hard":
        rules = hard_rules(names, rng)
    elif name == "wide":
        rules = ["sum(cost) <= 400", *(" -> ".join(rng.choice(names, 2)) for _ in range(200))]
    redundancy = rng.uniform(0, 0.4, (n, n)) if name == "pairs" else None
    return fs.Problem.from_scores(scores, redundancy, rules, tables.costs(scores.index, rng))


def _measure(cell: Cell) -> Record:
    import fsconstraints as fs

    for solver in ("auto", "cpsat"):  # Loading the solvers takes no time from a limit.
        fs.Problem.from_scores([3, 2, 1]).alternatives(2, 1, search="sum", solver=solver)
    call, outcome = getattr(_problem(cell["input"]), cell["call"]), "answer"
    with child.cap(_CAP), stopwatch() as times:
        try:
            call(**cell["options"], time_limit=LIMIT)
        except (fs.Error, fs.OutOfTime) as error:
            outcome = type(error).__name__
    return {**times, "outcome": outcome, "mb": child.peak_mb()}


def ours(folders: Folders, cell: Cell) -> Record:
    return child.call(_measure, cell) or {"wall": _CAP, "outcome": "no end", "mb": 0}


def jobs(folders: Folders) -> list[Job]:
    return [
        Job("ours", {"input": name, "call": call, "options": shared | options}, ours)
        for name, shared, calls in _CASES
        for call, options in calls
    ]


def _row(name: str, records: list[Record]) -> summary.Row:
    if not records:
        return {}
    return {
        "Input": name,
        "In time": f"{sum(record['wall'] <= ALLOWED for record in records)} of {len(records)}",
        "Slowest, seconds": max(record["wall"] for record in records),
        "Peak MB": round(max(record["mb"] for record in records)),
        "False verdicts": sum(record["outcome"] == "Infeasible" for record in records),
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    names = dict.fromkeys(name for name, _, _ in _CASES)
    return [summary.table(_row(n, summary.where(records["ours"], input=n)) for n in names)]
