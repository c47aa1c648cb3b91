"""The policy for tables without each of its parts, on the tables that tuned it.

The method is that of `acquire_flat`, at the two higher budgets and the fixed set's whole cost.
The added sets are also tried at 70% of that cost.
Each row is the mean change from the full method, with its standard error over the tables.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import acquire_flat, acquire_tables, summary
from benchmarks.harness import Cell, Folders, Job, Record, by_method, grid

METHODS = {"the fixed set only": "fixed", "greedy only": "greedy", "learnt only": "learnt"}


def patches() -> dict[str, tuple[Any, str, Any]]:
    """For each variant, the object, its attribute and the value that takes one part away."""
    from fsconstraints.rl.acquire import classifier
    from fsconstraints.rl.acquire.tables import policies, predictor, trainer
    from fsconstraints.rl.acquire.tables.stages import losses_of

    boost, linear, growth = predictor.boost_in_folds, predictor._linear, policies._GAIN_TREES

    def no_trees(*arguments: Any) -> Any:
        return boost(*arguments[:5], arguments[5]._replace(trees=0), *arguments[6:])

    def unscaled(graph: Any, own: Any, other: Any) -> Any:
        stakes = other.chances * graph.models.stakes
        return (stakes * losses_of(own.weighted)).sum(axis=1) - other.doubt

    return {
        "no added sets": (trainer, "_ROUNDS", 0),
        "no other opening orders": (trainer, "_OPENING", 1),
        "gains from the doubt alone": (policies, "_GAIN_TREES", growth._replace(trees=0)),
        "gains learnt from labels": (policies.Graph, "_gain", lambda _, a, b: a.losses - b.losses),
        "gains not scaled": (policies.Graph, "_gain", unscaled),
        "cases alike, not classes": (classifier, "class_weights", lambda _, c, y: np.ones(len(c))),
        "no linear model": (predictor, "_linear", lambda *a: [0 * part for part in linear(*a)]),
        "no boosted trees": (predictor, "boost_in_folds", no_trees),
    }


def jobs(folders: Folders) -> Iterator[Job]:
    cells = [
        cell
        for name in acquire_tables.TUNING
        for cell in grid(data=[name], seed=range(acquire_flat.n_splits(name)), budget=(1, 2))
    ]
    yield from (Job("peer", cell, acquire_flat.fixed) for cell in cells)
    for variant in ("full", *METHODS, *patches()):
        yield from (Job("ours", cell | {"variant": variant}, ablated) for cell in cells)
    for variant in ("full", "no added sets"):
        yield from (Job("ours", c | {"variant": variant, "share": 0.7}, ablated) for c in cells)


def ablated(folders: Folders, cell: Cell) -> Record:
    place, variant = {axis: cell[axis] for axis in ("data", "seed", "budget")}, cell["variant"]
    (peer,) = summary.where(by_method(folders, "acquire_ablation")["fixed"], **place)
    with patch.object(*change) if (change := patches().get(variant)) else nullcontext():
        mean_cost = cell.get("share", 1) * peer["cost"]
        found = acquire_flat.fitted(folders, place, mean_cost, METHODS.get(variant, "auto"))
    return found | {"spent": found["cost"] / peer["cost"]}


def report(records: Mapping[str, list[Record]]) -> list[str]:
    if not records["ablated"]:
        return [summary.table([])]
    runs = pd.DataFrame([{"share": 1} | record["cell"] | record for record in records["ablated"]])
    rows = []
    for share, part in runs.groupby("share", sort=False):
        means = part.groupby(["variant", "data"], sort=False)[["auc", "brier", "spent"]].mean()
        for variant in means.index.unique("variant")[1:]:
            change = means.loc[variant] - means.loc["full"]
            shown = {name: f"{own.mean():+.4f} ± {own.sem():.4f}" for name, own in change.items()}
            rows.append({"Variant": variant, "Share of the cost": share, **shown})
    return [summary.table(rows)]
