"""Our search for the best linear model, and two baselines that are built on its fits."""

from __future__ import annotations

import math
import time
from functools import cache
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import harness, linear_peers, linear_tables, summary, tables
from benchmarks.harness import Cell, Folders, Record, stopwatch

if TYPE_CHECKING:
    from fsconstraints import Problem
    from fsconstraints.core.arrays import Floats, Ints

RULES = {
    "budget": "sum(cost) <= {budget}",
    "correlation": "correlation(features) <= 0.7",
    "groups": "for g in by(group): count(g) <= 1",
}
SAMPLE = 300


def _problem(X: Any, y: Any, cell: Cell) -> Problem:
    import fsconstraints as fs

    rules = attributes = None
    if "rule" in cell:
        rules = RULES[cell["rule"]].format(budget=8 * cell["size"])
        attributes = tables.costs(X.columns, np.random.default_rng(0))
        attributes["group"] = [f"g{j // 3}" for j in range(X.shape[1])]
    quality = fs.Linear(ridge=linear_peers.RIDGE) if cell["model"] == "ridge" else "linear"
    if cell["model"] == "cox":
        y, task = fs.Survival(y["time"], y["event"]), None
    else:
        task = "regression" if cell["model"] in ("least squares", "ridge") else "classification"
    return fs.Problem(X, y, rules, attributes, quality, task=task, n_jobs=1)


@cache
def _warm_up(model: str, rule: str | None) -> None:
    X, y = linear_tables.generated("cox" if model == "cox" else "ridge", 400, 210, 0.5)
    if model in ("logistic", "multinomial"):
        y = y > 0
    _problem(X, y, {"model": model, "size": 3} | ({"rule": rule} if rule else {})).best(3)


def ours(folders: Folders, cell: Cell) -> Record:
    """The time limit counts CPU seconds, so that a busy machine does not shorten it."""
    if cell["part"] == "leaps" and linear_peers.capped_before(folders, "ours", "ours", cell):
        return {"cpu": cell["limit"], "wall": cell["limit"], "proven": False, "loss": None}
    X, y = linear_tables.of(folders, cell)
    _warm_up(cell["model"], cell.get("rule"))
    with (
        threadpool_limits(1),
        stopwatch() as times,
        mock.patch("time.perf_counter", time.process_time),
    ):
        problem = _problem(X, y, cell)
        best = problem.best(cell["size"], time_limit=cell["limit"])
    record = {**times, "proven": best.status == "optimal", "gap": best.gap, "columns": X.shape[1]}
    record |= {"rows": len(X), "set": list(best.features), "loss": _loss(problem, best.features)}
    with threadpool_limits(1):
        for peer in summary.where(harness.read(folders.log("linear", "peer")), **cell):
            record["peer_loss"] = peer["set"] and _loss(problem, peer["set"])
        if cell["part"] == "unproven":
            record["forward_loss"] = _forward_selection(problem, cell["size"])
        if cell["part"] == "likelihood":
            record["enumeration"] = _enumeration(problem, cell["size"])
    return record


def _loss(problem: Problem, names: Any) -> float:
    return float(_losses(problem, np.array([[problem.catalog.number(name) for name in names]]))[0])


def _losses(problem: Problem, sets: Ints) -> Floats:
    """For each row of features, the share of the null loss that its fit leaves. One numba call."""
    from fsconstraints.evaluation.linear import newton
    from fsconstraints.evaluation.linear.design import Workspace

    design, (count, size) = problem.quality.models.design, sets.shape
    work, losses = Workspace.of(design, size, size), np.empty(count)
    each_set_a_feature = design._replace(start=np.arange(count + 1) * size)
    newton.fit_each(each_set_a_feature, np.arange(count), design.start[sets].ravel(), work, losses)
    return losses / design.null


def _used(problem: Problem) -> Ints:
    return np.flatnonzero(np.diff(problem.quality.models.design.start))


def _forward_selection(problem: Problem, size: int) -> float:
    """The loss after steps that each fit every feature that is left."""
    chosen, used = [], _used(problem)
    for _ in range(size):
        sets = np.array([[*chosen, j] for j in used if j not in chosen])
        losses = _losses(problem, sets)
        chosen = sets[losses.argmin()].tolist()
    return float(losses.min())


def _enumeration(problem: Problem, size: int) -> float:
    """The CPU seconds that fitting every set would take, from a random sample of them."""
    rng, used = np.random.default_rng(0), _used(problem)
    sets = np.array([rng.choice(used, size, replace=False) for _ in range(SAMPLE)])
    with stopwatch() as times:
        _losses(problem, sets)
    return times["cpu"] / SAMPLE * math.comb(len(used), size)
