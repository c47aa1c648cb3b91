"""CPU seconds of the default quality on generated tables, on one core, with kernels loaded.

Each time includes making the `Problem`. Three sets are asked for with every default, and on the
smallest table also with a fixed size, under which the search cannot stop at fewer. One set of five
is compared with scikit-learn's forward selection over three folds, by a LightGBM of 20 trees with
8 leaves.
"""

from __future__ import annotations

import warnings
from functools import cache

from benchmarks import our_side, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

TARGET_SECONDS = {(2500, 100): 5, (15_000, 300): 15, (1_000_000, 200): 60}
SIZE = 5


def three_sets(folders: Folders, cell: Cell) -> Record:
    _warm_up()
    return _search(cell, 3, cell.get("size"))


def one_set(folders: Folders, cell: Cell) -> Record:
    _warm_up()
    return _search(cell, 1, SIZE)


def forward(folders: Folders, cell: Cell) -> Record:
    from lightgbm import LGBMClassifier
    from sklearn.feature_selection import SequentialFeatureSelector

    X, y = tables.generate(cell["rows"], cell["columns"])
    model = LGBMClassifier(n_estimators=20, num_leaves=8, learning_rate=0.25, n_jobs=1, verbose=-1)
    selector = SequentialFeatureSelector(model, n_features_to_select=SIZE, scoring="roc_auc", cv=3)
    with our_side.one_core(), warnings.catch_warnings(action="ignore"), stopwatch() as times:
        selector.fit(X, y)
    return times


def _search(cell: Cell, n_sets: int, size: int | None) -> Record:
    import fsconstraints as fs

    X, y = tables.generate(cell["rows"], cell["columns"])
    with our_side.one_core(), stopwatch() as times:
        result = fs.Problem(X, y, n_jobs=1).alternatives(n_sets, size)
    return {**times, "sets": len(result), "stop": result.stop, "notices": result.notices}


@cache
def _warm_up() -> None:
    _search({"rows": 1500, "columns": 30}, 3, None)


def jobs(folders: Folders) -> list[Job]:
    shapes = [{"rows": rows, "columns": columns} for rows, columns in TARGET_SECONDS]
    shapes.append({**shapes[0], "size": 10})
    compared = grid(rows=[2500], columns=[50, 100])
    return [
        *(Job("ours", cell, three_sets) for cell in shapes),
        *(Job("ours", cell, one_set) for cell in compared),
        *(Job("peer", cell, forward) for cell in compared),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    return [
        summary.table(
            {
                "Three sets": summary.name(run["cell"]),
                "CPU s": run["cpu"],
                "Target": TARGET_SECONDS[run["cell"]["rows"], run["cell"]["columns"]],
                "Sets found": run["sets"],
                "Stop": run["stop"],
            }
            for run in records["three_sets"]
        ),
        summary.table(
            {
                "One set": summary.name(ours["cell"]),
                "Ours, CPU s": ours["cpu"],
                "Forward selection": peer["cpu"],
                "Times faster": peer["cpu"] / ours["cpu"],
            }
            for ours, peer in summary.paired(records["one_set"], records["forward"])
        ),
    ]
