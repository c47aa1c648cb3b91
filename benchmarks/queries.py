"""Queries on 200 features and 100 rules at size 10, and an exact count, on one core.

Scores are uniform, alone or with uniform redundancies (mRMR). The rules are a budget (prices 1 to
20) and 99 random logic and counting rules that a hidden set obeys. For a conflict, the time
includes its repairs: the budget is cut to 1 below the least that works, or the last rules demand
a feature that a chain of five implications leads to contradict. The count is of 10 of 60 features
under 20 two-feature rules. Each case has five draws, and times exclude building the problem.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd

from benchmarks import our_side, summary, tables
from benchmarks.constraints import obeyed_by
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

SIZE, N_FEATURES, N_RULES = 10, 200, 100
TARGETS = {
    "conflict, budget": 1,
    "conflict, logic": 1,
    "forced": 1,
    "impact": 5,
    "impact, mRMR": 5,
    "count": 1,
}
_PAIRS = (("implies", 2), ("nand", 2), ("iff", 2), ("xor", 2))
_FORMS = (*_PAIRS, ("implies", 3), ("at-most", 6), ("at-least", 6))


def _query(name: str, seed: int) -> Callable[[], bool]:
    """The query, which says whether its answer is proven. Pruned shares may be estimates."""
    import fsconstraints as fs

    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    names = [f"x{j}" for j in range(60 if name == "count" else N_FEATURES)]
    hidden, scores = rng.sample(names, SIZE), pd.Series(numbers.uniform(size=len(names)), names)
    if name == "count":
        pairs = fs.Problem.from_scores(scores, None, obeyed_by(hidden, names, _PAIRS, 20, rng))
        return lambda: pairs.count(SIZE).exact
    costs = tables.costs(scores.index, numbers)
    logic = obeyed_by(hidden, names, _FORMS, N_RULES - 1, rng)
    redundancy = numbers.uniform(0, 0.4, (len(names),) * 2) if "mRMR" in name else None

    def build(budget: float) -> fs.Problem:
        text = "\n".join([f"sum(cost) <= {budget}", *logic])
        return fs.Problem.from_scores(scores, redundancy, text, costs)

    budget = float(costs["cost"][hidden].sum())
    if name == "conflict, budget":
        budget = -fs.Problem.from_scores(-costs["cost"], None, logic).best(SIZE).quality - 1
    elif name == "conflict, logic":
        chain = rng.sample(hidden, 6)
        logic[-7:] = [chain[0], *map(" -> ".join, itertools.pairwise(chain)), f"not {chain[-1]}"]
    problem = build(round(budget, 6))

    def conflict() -> bool:
        found = problem.conflict(size=SIZE)
        return found.minimal and bool(found.repairs) and all(r.smallest for r in found.repairs)

    def forced() -> bool:
        found = problem.forced(SIZE)
        reasons = [*found.required.values(), *found.excluded.values()]
        return not found.undecided and all(reason.minimal for reason in reasons)

    def impact() -> bool:
        return all(row.proven for row in problem.impact(SIZE))

    return {"conflict": conflict, "forced": forced, "impact": impact}[name.split(",")[0]]


def ours(folders: Folders, cell: Cell) -> Record:
    our_side.warm_up()
    query = _query(cell["query"], cell["seed"])
    with our_side.one_core(), stopwatch() as times:
        proven = query()
    return {**times, "proven": proven}


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, ours) for cell in grid(query=TARGETS, seed=range(5))]


def _row(query: str, records: list[Record]) -> summary.Row:
    if not records:
        return {}
    return {
        "Query": query,
        "Runs proven": f"{sum(record['proven'] for record in records)} of {len(records)}",
        "Seconds, median": median(record["wall"] for record in records),
        "Slowest": max(record["wall"] for record in records),
        "Target": TARGETS[query],
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    return [summary.table(_row(q, summary.where(records["ours"], query=q)) for q in TARGETS)]
