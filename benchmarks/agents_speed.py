"""The time to act, mask and learn with 500 agents, without the time of the black box.

The table is generated, with 500 rows. The rules are a size of 20, a budget, a correlation limit
and 100 random logic rules. A step is everything between two calls of the black box, and proposes
one set or a batch. Each search makes 300 evaluations. Setting up is all before the first call.
"""

from __future__ import annotations

import random
import time
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import summary, tables
from benchmarks.constraints import pair_rules
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch
from benchmarks.our_wrappers import NO_HURRY

AGENTS, SIZE, EVALUATIONS, MARK_MS = 500, 20, 300, 5
METHODS = "marlfs", "bayes", "paper"


def _problem(features: int, seed: int) -> Any:
    import fsconstraints as fs

    X, y = tables.generate(500, features, seed)
    logic = pair_rules(list(X.columns), features // 5, random.Random(seed))
    rules = "\n".join([f"sum(cost) <= {8 * SIZE}", "correlation(features) <= 0.8", *logic])
    costs = tables.costs(X.columns, np.random.default_rng(seed))
    return fs.Problem(X, y, rules, costs, fs.ModelScore("knn", cv=3), n_jobs=1)


def _steps(features: int, evaluations: int, method: str, seed: int) -> Record:
    """CPU seconds before each call of the black box that scores something new."""
    from fsconstraints.search.blackbox.score_cache import ScoreCache

    problem, score, gaps = _problem(features, seed), ScoreCache.score, []
    since = time.process_time()

    def timed(cache: ScoreCache, *arguments: Any, **options: Any) -> list[float]:
        nonlocal since
        start, spent = time.process_time(), cache.spent
        values = score(cache, *arguments, **options)
        if cache.spent > spent:
            gaps.append(start - since)
            since = time.process_time()
        return values

    with mock.patch.object(ScoreCache, "score", timed), stopwatch() as times:
        result = problem.alternatives(
            1, SIZE, method=method, evaluations=evaluations, random_state=seed, time_limit=NO_HURRY
        )
    return {**times, "setup": gaps[0], "steps": gaps[1:], "evaluations": result.evaluations}


@cache
def _warm_up(method: str) -> None:
    _steps(100, 50, method, seed=99)


def ours(folders: Folders, cell: Cell) -> Record:
    with threadpool_limits(1):
        _warm_up(cell["method"])
        return _steps(AGENTS, EVALUATIONS, cell["method"], cell["seed"])


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, ours) for cell in grid(seed=range(3), method=METHODS)]


def _row(method: str, runs: list[Record]) -> summary.Row:
    if not runs:
        return {}
    steps = 1000 * np.concatenate([run["steps"] for run in runs])
    return {
        "Method": method,
        "Steps": len(steps),
        "Mean, CPU ms": float(steps.mean()),
        "Median": float(np.median(steps)),
        "Slowest": float(steps.max()),
        f"Under {MARK_MS} ms": f"{np.mean(steps < MARK_MS):.0%}",
        "For one evaluation, ms": float(steps.sum() / sum(run["evaluations"] for run in runs)),
        "Setting up, s": float(np.mean([run["setup"] for run in runs])),
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    runs = records["ours"]
    return [summary.table(_row(m, summary.where(runs, method=m)) for m in METHODS)]
