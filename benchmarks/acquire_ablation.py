"""The policy for tables without each of its parts, on the tables that tuned it.

The method is that of `acquire_flat`, at the two higher budgets and the fixed set's whole cost.
Two variants are also tried at 70% of that cost.
Each row is the mean change from the full method, with its standard error over the tables.

In the generated switch task, one field says which of two others is the label, and every field costs
1. The best policy is always right at a cost of 2. It is fitted to five tables of 400 rows.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import acquire_flat, acquire_tables, summary
from benchmarks.harness import Cell, Folders, Job, Record, by_method, grid, stopwatch

METHODS = {"the fixed set only": "fixed", "greedy only": "greedy"}
TOGETHER = "none of five small parts"
SMALL_PARTS = (
    "no added sets",
    "no other opening orders",
    "gains from the doubt alone",
    "gains learnt from labels",
    "no linear model",
)


def patches() -> dict[str, tuple[Any, str, Any]]:
    """For each variant, the object, its attribute and the value that takes one part away."""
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
    variants = ["full", *METHODS, *patches(), TOGETHER]
    for variant in variants:
        yield from (Job("ours", cell | {"variant": variant}, ablated) for cell in cells)
    for variant in ("full", "no added sets", TOGETHER):
        yield from (Job("ours", c | {"variant": variant, "share": 0.7}, ablated) for c in cells)
    yield from (Job("ours", cell, switched) for cell in grid(variant=variants, seed=range(5)))


def _without(variant: str) -> ExitStack:
    stack = ExitStack()
    for name, change in patches().items():
        if name == variant or (variant == TOGETHER and name in SMALL_PARTS):
            stack.enter_context(patch.object(*change))
    return stack


def switched(folders: Folders, cell: Cell) -> Record:
    """The accuracy at a mean cost of 2, and the mean cost when no limit is given."""
    import fsconstraints as fs

    X = np.random.default_rng(cell["seed"]).integers(0, 2, (1400, 4))
    y, method = np.where(X[:, 0], X[:, 1], X[:, 2]), METHODS.get(cell["variant"], "auto")
    with stopwatch() as times, _without(cell["variant"]), warnings.catch_warnings(action="ignore"):
        limited, free = (
            fs.CostlyClassifier(mean_cost=limit, method=method)
            .fit(X[:400], y[:400])
            .evaluate(X[400:], y[400:])
            for limit in (2, None)
        )
    return {**times, "accuracy": limited.accuracy, "cost": free.mean_cost}


def ablated(folders: Folders, cell: Cell) -> Record:
    place, variant = {axis: cell[axis] for axis in ("data", "seed", "budget")}, cell["variant"]
    (peer,) = summary.where(by_method(folders, "acquire_ablation")["fixed"], **place)
    with _without(variant):
        mean_cost = cell.get("share", 1) * peer["cost"]
        found = acquire_flat.fitted(folders, place, mean_cost, METHODS.get(variant, "auto"))
    return found | {"spent": found["cost"] / peer["cost"]}


def report(records: Mapping[str, list[Record]]) -> list[str]:
    if not (records["ablated"] and records["switched"]):
        return [summary.table([])]
    runs = pd.DataFrame([{"share": 1} | record["cell"] | record for record in records["ablated"]])
    rows = []
    for share, part in runs.groupby("share", sort=False):
        means = part.groupby(["variant", "data"], sort=False)[["auc", "brier", "spent"]].mean()
        for variant in means.index.unique("variant")[1:]:
            change = means.loc[variant] - means.loc["full"]
            shown = {name: summary.mean_and_error(own) for name, own in change.items()}
            rows.append({"Variant": variant, "Share of the cost": share, **shown})
    switch = pd.DataFrame([record["cell"] | record for record in records["switched"]])
    means = switch.groupby("variant", sort=False)[["accuracy", "cost"]].mean()
    return [summary.table(rows), "The switch task:", summary.frame_table(means)]
