"""The policy for tables without each of its parts, on the tables that tuned it.

The method is that of `acquire_flat`, at the two higher budgets and the fixed set's whole cost.
Each row is the mean change from the full method, with its standard error over the tables.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import acquire_flat, acquire_tables, summary
from benchmarks.harness import Cell, Folders, Job, Record, by_method, grid
from fsconstraints.rl.acquire import classifier
from fsconstraints.rl.acquire.tables import policies, predictor, trainer
from fsconstraints.rl.acquire.tables.stages import losses_of

_BOOST, _LINEAR = predictor.boost_in_folds, predictor._linear


def _no_trees(*arguments: Any) -> Any:
    return _BOOST(*arguments[:5], arguments[5]._replace(trees=0), *arguments[6:])


def _unscaled(graph: Any, own: Any, other: Any) -> Any:
    stakes = other.chances * graph.models.stakes
    return (stakes * losses_of(own.weighted)).sum(axis=1) - other.doubt


METHODS = {"the fixed set only": "fixed", "greedy only": "greedy", "learnt only": "learnt"}
PATCHES: dict[str, list[tuple[Any, str, Any]]] = {
    "no added sets": [(trainer, "_ROUNDS", 0)],
    "no other opening orders": [(trainer, "_OPENING", 1)],
    "gains from the doubt alone": [
        (policies, "_GAIN_TREES", policies._GAIN_TREES._replace(trees=0))
    ],
    "gains learnt from labels": [(policies.Graph, "_gain", lambda _, a, b: a.losses - b.losses)],
    "gains not scaled": [(policies.Graph, "_gain", _unscaled)],
    "cases alike, not classes": [(classifier, "class_weights", lambda _, c, y: np.ones(len(c)))],
    "no linear model": [(predictor, "_linear", lambda *a: [0 * part for part in _LINEAR(*a)])],
    "no boosted trees": [(predictor, "boost_in_folds", _no_trees)],
}


def jobs(folders: Folders) -> Iterator[Job]:
    cells = [
        cell
        for name in acquire_tables.TUNING
        for cell in grid(data=[name], seed=range(acquire_flat.n_splits(name)), budget=(1, 2))
    ]
    yield from (Job("peer", cell, acquire_flat.fixed) for cell in cells)
    for variant in ("full", *METHODS, *PATCHES):
        yield from (Job("ours", cell | {"variant": variant}, ablated) for cell in cells)


def ablated(folders: Folders, cell: Cell) -> Record:
    place, variant = {axis: cell[axis] for axis in ("data", "seed", "budget")}, cell["variant"]
    (peer,) = summary.where(by_method(folders, "acquire_ablation")["fixed"], **place)
    with ExitStack() as stack:
        for change in PATCHES.get(variant, ()):
            stack.enter_context(patch.object(*change))
        found = acquire_flat.fitted(folders, place, peer["cost"], METHODS.get(variant, "auto"))
    return found | {"spent": found["cost"] / peer["cost"]}


def report(records: Mapping[str, list[Record]]) -> list[str]:
    if not records["ablated"]:
        return [summary.table([])]
    runs = pd.DataFrame([record["cell"] | record for record in records["ablated"]])
    means = runs.groupby(["variant", "data"], sort=False)[["auc", "brier", "spent"]].mean()
    rows = []
    for variant in means.index.unique("variant")[1:]:
        change = means.loc[variant] - means.loc["full"]
        shown = {name: f"{own.mean():+.4f} ± {own.sem():.4f}" for name, own in change.items()}
        rows.append({"Variant": variant, **shown})
    return [summary.table(rows)]
