"""fsconstraints through its public API. It is imported on use, so a peer's run never loads it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import alfese_side, tables
from benchmarks.harness import Cell, Folders, Record, stopwatch

if TYPE_CHECKING:
    from fsconstraints import Problem


@cache
def warm_up() -> None:
    """Imports the solvers and loads the kernels, on a table that no benchmark uses."""
    import fsconstraints as fs

    X, y = tables.generate(300, 14, seed=99)
    costs = tables.costs(X.columns, np.random.default_rng(99))
    for rules in ("", "x0 -> x1\nsum(cost) <= 40\ncorrelation(features) <= 0.7"):
        for quality in ("gain", "mi", "mrmr"):
            problem = fs.Problem(X, y, rules=rules, attributes=costs, quality=quality)
            for search in ("sequential", "sum", "min"):
                problem.alternatives(n_sets=3, size=3, tau=0.5, search=search)
            problem.alternatives(n_sets=1, size=3, solver="cpsat")


@contextmanager
def one_core() -> Iterator[None]:
    """Holds native thread pools to one thread and, on Linux, every new thread to one core."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threadpool_limits(1):
        if cores:
            os.sched_setaffinity(0, {max(cores)})
        try:
            yield
        finally:
            if cores:
                os.sched_setaffinity(0, cores)


def solve(build: Callable[[], Problem], **query: Any) -> Record:
    """Times building the problem and searching it, together."""
    import fsconstraints as fs

    with stopwatch() as times:
        try:
            result = build().alternatives(**query)
            found, stop = list(result), result.stop
        except fs.Infeasible:
            found, stop = [], "exhausted"
        except fs.OutOfTime:
            found, stop = [], "time_limit"
    optimal = all(selection.status == "optimal" for selection in found)
    # The whole answer to a simultaneous search can be that so many sets do not exist.
    refuted = stop == "exhausted" and query.get("search", "sequential") != "sequential"
    return {
        **times,
        "sets": [list(selection.features) for selection in found],
        "values": [selection.quality for selection in found],
        "gaps": [selection.gap for selection in found],
        "stop": stop,
        "proven": refuted or (optimal and stop in ("complete", "exhausted")),
    }


def race(build: Callable[[], Problem], **query: Any) -> Record:
    """`solve` as the peers run: on one core, just after an untimed toy problem."""
    import fsconstraints as fs

    warm_up()
    with one_core():
        fs.Problem.from_scores(pd.Series({"a": 0.5, "b": 0.25}), rules="a or b").best()
        return solve(build, **query)


def query_of(cell: Cell) -> dict[str, Any]:
    return {"n_sets": cell["sets"], **{name: cell[name] for name in ("size", "tau", "search")}}


def from_alfese_scores(folders: Folders, cell: Cell, time_limit: float) -> Record:
    import fsconstraints as fs

    scores, _ = alfese_side.stored_scores(folders, cell)
    given = scores.symmetric()
    record = race(
        lambda: fs.Problem.from_scores(given.relevance, given.redundancy),
        **query_of(cell),
        time_limit=time_limit,
    )
    return {**record, "values": [scores.value(features) for features in record["sets"]]}


def from_table(folders: Folders, cell: Cell, time_limit: float) -> Record:
    import fsconstraints as fs

    X, y = tables.read(folders, f"pmlb/{cell['table']}")
    return race(
        lambda: fs.Problem(X, y, quality=cell["quality"]), **query_of(cell), time_limit=time_limit
    )
