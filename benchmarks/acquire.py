"""Costly classification: held-out accuracy against mean cost, three seeds, on one core.

Each seed draws its own test, validation and training cases, in the authors' sizes. `full` is our
classifier trained and tested with everything known. `random` buys at random up to a budget, with a
classifier trained on such states. `flat` is our agent, for which a purchase inside a list buys the
whole list. On the thyroid table, accuracy is balanced, the test rows are the original ones, and
`fixed` is LightGBM on the best set of `Problem.best`.
"""

from __future__ import annotations

import gzip
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import summary, tables
from benchmarks.acquire_tables import SHARED_FEES, THYROID_RULES
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

WEIGHTS = {
    "synthetic": (0.003, 0.01, 0.03),
    "hepatitis": (0.001, 0.004, 0.016),
    "mutagenesis": (0.001, 0.004, 0.016),
    "thyroid": (0.0005, 0.002, 0.006),
    "ingredients": (0.02,),
}
BUDGET_SHARES = (0.03, 0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Task:
    train: Any
    validation: Any
    test: Any
    label: str
    options: dict[str, Any]


def jobs(folders: Folders) -> Iterator[Job]:
    for cell in grid(seed=range(3), data=WEIGHTS):
        if cell["data"] == "ingredients" and cell["seed"]:
            continue
        yield Job("ours", cell, policy)
        peers = [fixed] if cell["data"] == "thyroid" else [full, random, flat]
        yield from (Job("peer", cell, peer) for peer in peers)


def synthetic(n: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """A selector names one of two lists. There, the value of the one keyed item is the label."""
    records = []
    for _ in range(n):
        named = str(rng.choice(["a", "b"]))
        record: dict[str, Any] = {"which_set": named}
        for name in "ab":
            values = rng.integers(2, size=10).tolist()
            record[f"set_{name}"] = [{"item_key": 0, "item_value": value} for value in values]
        keyed = record[f"set_{named}"][rng.integers(10)]
        keyed["item_key"], record["label"] = 1, keyed["item_value"]
        records.append(record)
    return records


def task(folders: Folders, cell: Cell) -> Task:
    name, rng = cell["data"], np.random.default_rng(cell["seed"])
    if name == "thyroid":
        table = tables.frame(folders, "costs/ann_thyroid")
        costs = pd.read_csv(folders.data / "costs/ann_thyroid.features.csv", index_col=0)
        costs.loc["FTI", ["cost", "discounted_cost"]] = 0
        options = {"rules": THYROID_RULES, "attributes": costs, "cost": SHARED_FEES}
        known = table.iloc[rng.permutation(3772)]
        parts = known[754:], known[:754], table[3772:]
        return Task(*parts, "target", options | {"class_weight": "balanced", "method": "a2c"})
    schema = json.loads((folders.data / f"trees/{name}.schema.json").read_text())
    if name == "synthetic":
        parts = (synthetic(n, rng) for n in (2000, 500, 2000))
        return Task(*parts, schema["label"], {"schema": schema})
    with gzip.open(folders.data / f"trees/{name}.jsonl.gz") as lines:
        records = list(map(json.loads, lines))
    records = [records[i] for i in rng.permutation(len(records))]
    tested, checked = schema["test_samples"], schema["test_samples"] + schema["val_samples"]
    parts = records[checked:], records[tested:checked], records[:tested]
    return Task(*parts, schema["label"], {"schema": schema})


def policy(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    data = task(folders, cell)
    model = fs.CostlyClassifier(**data.options, random_state=cell["seed"])
    with stopwatch() as times:
        weights, checked = WEIGHTS[cell["data"]], (data.validation, data.label)
        curve = model.curve(data.train, data.label, weights, validation=checked)
    curve = curve.tested(data.test, data.label)
    points = sorted((*curve.points, *curve.beaten), key=lambda point: point.cost_weight)
    found = [[p.cost_weight, p.test.mean_cost, p.test.weighted_accuracy] for p in points]
    return {**times, "points": found}


def _peer(folders: Folders, cell: Cell, method: str, settings: Sequence[float]) -> Record:
    from benchmarks import acquire_peers

    data = task(folders, cell)
    with stopwatch() as times:
        found = list(getattr(acquire_peers, method)(data, settings, cell["seed"]))
    return {**times, "points": [[x, *point] for x, point in zip(settings, found, strict=True)]}


def full(folders: Folders, cell: Cell) -> Record:
    return _peer(folders, cell, "full", [0])


def random(folders: Folders, cell: Cell) -> Record:
    return _peer(
        folders,
        cell,
        "random",
        BUDGET_SHARES[-1:] if cell["data"] == "ingredients" else BUDGET_SHARES,
    )


def flat(folders: Folders, cell: Cell) -> Record:
    return _peer(folders, cell, "flat", WEIGHTS[cell["data"]])


def fixed(folders: Folders, cell: Cell) -> Record:
    """The best set at the default size, and the best at each of two smaller ones."""
    from lightgbm import LGBMClassifier
    from sklearn.metrics import balanced_accuracy_score

    import fsconstraints as fs

    data, points = task(folders, cell), []
    table, costs = pd.concat([data.train, data.validation]), data.options["attributes"]
    with stopwatch() as times, warnings.catch_warnings(action="ignore"):
        rules = [THYROID_RULES, f"all: {SHARED_FEES} <= 1000"]
        problem = fs.Problem(
            table, data.label, rules, costs, "gain", random_state=cell["seed"], n_jobs=1
        )
        for size in (10, 5, 2):
            best = problem.best(size=(1, size))
            names = list(best.features)
            model = LGBMClassifier(class_weight="balanced", n_jobs=1, verbose=-1)
            predicted = model.fit(table[names], table[data.label]).predict(data.test[names])
            accuracy = balanced_accuracy_score(data.test[data.label], predicted)
            points.append([size, float(best.budgets[0].used), accuracy])
    return {**times, "points": points}


def report(records: Mapping[str, list[Record]]) -> list[str]:
    rows = []
    for name in WEIGHTS:
        for method in ("policy", "flat", "random", "full", "fixed"):
            if not (runs := summary.where(records[method], data=name)):
                continue
            points = np.array([run["points"] for run in runs])
            seconds = max(run["wall"] for run in runs)
            for (setting, cost, accuracy), spread in zip(
                points.mean(0), points.std(0), strict=True
            ):
                rows.append(
                    {
                        "Data": name,
                        "Method": method,
                        "Weight, budget share or size": f"{setting:g}",
                        "Mean cost": f"{cost:.1f} ± {spread[1]:.1f}",
                        "Accuracy": f"{accuracy:.3f} ± {spread[2]:.3f}",
                        "Slowest run of all points, s": seconds,
                    }
                )
    return [summary.table(rows)]
