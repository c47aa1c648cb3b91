"""`ConstrainedSelector(quality="mi").fit` against `SelectKBest(mutual_info_classif).fit`.

Ten of 100 generated columns on 10,000 rows, on one thread. Each side first fits 200 of the rows,
untimed, to load its code. Then one fit is timed. The target is 10 times faster.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from benchmarks import summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, stopwatch

_CELL = {"rows": 10_000, "columns": 100, "size": 10}


def _timed(selector: Any, cell: Cell) -> Record:
    X, y = tables.generate(cell["rows"], cell["columns"], 0)
    selector.fit(X[:200], y[:200])
    with stopwatch() as times:
        selector.fit(X, y)
    return {**times, "kept": selector.get_support(indices=True).tolist()}


def peer(folders: Folders, cell: Cell) -> Record:
    from sklearn.feature_selection import SelectKBest, mutual_info_classif

    return _timed(SelectKBest(partial(mutual_info_classif, random_state=0), k=cell["size"]), cell)


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    return _timed(fs.ConstrainedSelector(size=cell["size"], quality="mi", n_jobs=1), cell)


def jobs(folders: Folders) -> list[Job]:
    return [Job("peer", _CELL, peer), Job("ours", _CELL, ours)]


def report(records: dict[str, list[Record]]) -> list[str]:
    rows = (
        {
            "Clock": clock,
            "SelectKBest, seconds": theirs[clock],
            "Ours, seconds": own[clock],
            "Times faster": theirs[clock] / own[clock],
            "Columns in common": len(set(theirs["kept"]) & set(own["kept"])),
        }
        for theirs, own in zip(records["peer"], records["ours"], strict=False)
        for clock in ("wall", "cpu")
    )
    return [summary.table(rows)]
