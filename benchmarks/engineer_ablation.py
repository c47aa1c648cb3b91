"""The search for formulas without each of its parts, on the tables that tuned it.

The search runs once on the first split of each table, and all that it finds is kept, with no gate.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import summary
from benchmarks.engineer_tables import TUNING, Split
from benchmarks.harness import Cell, Record, grid

WHOLE = "whole"


def patches() -> dict[str, tuple[Any, str, Any]]:
    """For each variant, the object, its attribute and the value that takes one part away."""
    from fsconstraints.engineer import by_category, sample, screen, search

    return {
        "no evolution or mining": (search.Evolution, "run", lambda *_: {}),
        "no reshaping or tuning": (search, "improved", lambda tree, *_: tree),
        "no screen of compound terms": (screen, "_COMPOUND", 0),
        "no slopes by level": (by_category, "slopes", lambda *_: []),
        "no features for trees": (search, "tree_features", lambda *_: []),
        "no minor terms": (search.FormulaSearch, "_minor", lambda *_, **__: []),
        "no weighted sums": (search, "weighted_sums", lambda *_: []),
        "no doubt of columns": (sample, "doubtful_columns", lambda *_: frozenset()),
    }


def cells() -> list[Cell]:
    return grid(split=[0], variant=[WHOLE, *patches()], table=TUNING)


def ablated(given: Split, cell: Cell) -> tuple[pd.DataFrame, Record]:
    from fsconstraints.data.dataset import Dataset
    from fsconstraints.engineer import choices, finishing, sample, search
    from fsconstraints.runtime.clock import Clock

    dataset = Dataset(given.X, given.y, task=given.task, n_jobs=1)
    usable = np.setdiff1d(np.arange(len(dataset.names)), list(dataset.left_out))
    with patch.object(*change) if (change := patches().get(cell["variant"])) else nullcontext():
        rows = sample.draw(dataset, usable, lambda name: True, dataset.train, dataset.test)
        searcher = search.FormulaSearch(rows, 10, lambda trees: True, Clock(), 1)
        found = searcher.run(np.random.default_rng(0))
    formulas = finishing.finished(choices.default_choices(found, 10)[-1], dataset, dataset.train)
    return formulas.compute(given.all_rows), {"features": [each.formula for each in formulas]}


def rows(records: list[Record]) -> Iterator[summary.Row]:
    """For each variant, how much higher the errors are than with the whole search, in percent."""
    whole = {run["cell"]["table"]: run for run in summary.where(records, variant=WHOLE)}
    for variant in dict.fromkeys(record["cell"]["variant"] for record in records):
        runs, row = summary.where(records, variant=variant), {"Search": variant}
        for model in ("linear", "lightgbm"):
            ratios = (np.mean(r[model]) / np.mean(whole[r["cell"]["table"]][model]) for r in runs)
            row[f"{model}, %"] = summary.mean_and_error((100 * (x - 1) for x in ratios), 1)
        features, seconds = sum(len(run["features"]) for run in runs), sum(r["cpu"] for r in runs)
        yield row | {"Features": features, "CPU s": seconds}
