"""Made features under a linear model and LightGBM.

Features are made once a split, from its training rows, and serve both models. The error is the mean
squared error of the quantity or of the class probabilities (the Brier score). OPENFE_PYTHON names
the Python of an environment that has OpenFE.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks import engineer_ablation as ablation
from benchmarks import engineer_recovery as recovery
from benchmarks import engineer_tables as tables
from benchmarks import summary
from benchmarks.engineer_tables import REPORTED, SPLITS, Split
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

Made = tuple[pd.DataFrame, Record]
"""The features for the training rows and then the test rows, and what to record of them."""
Maker = Callable[[Split, Cell], Made]
Records = dict[str, list[Record]]
MODELS = (tables.linear, tables.lightgbm)


def none(given: Split, cell: Cell) -> Made:
    return given.all_rows[[]], {"features": []}


def openfe(given: Split, cell: Cell) -> Made:
    table = given.all_rows
    table.columns = [f"c{j}" for j in range(table.shape[1])]  # It parses names as formulas.
    categories = list(table.select_dtypes(exclude="number"))
    facts = {
        "y": given.y.tolist(),
        "task": given.task,
        "seed": cell["split"],
        "categories": categories,
    }
    command = [
        os.environ["OPENFE_PYTHON"],
        Path(__file__).resolve().with_name("engineer_openfe.py"),
    ]
    with tempfile.TemporaryDirectory() as name:
        table.to_csv((folder := Path(name)) / "table.csv", index=False)
        (folder / "given.json").write_text(json.dumps(facts))
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        record = json.loads((folder / "made.json").read_text())
        kinds = dict.fromkeys(record.pop("categories"), str)
        return pd.read_csv(folder / "made.csv", dtype=kinds), record


def ours(given: Split, cell: Cell) -> Made:
    import fsconstraints as fs

    engineer = fs.FeatureEngineer(task=given.task, random_state=cell["split"], time_limit=None)
    formulas = engineer.fit(given.X, given.y).formulas_
    return formulas.compute(given.all_rows), {"features": [each.formula for each in formulas]}


def judged(maker: Maker, cell: Cell) -> Job:
    """Records the features, and each model's squared error on each test row."""

    def run(folders: Folders, cell: Cell) -> Record:
        given = tables.split(folders, cell["table"], cell["split"])
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            with stopwatch() as times:
                made, record = maker(given, cell)
            wider = tables.widened(given, made)
            errors = {m.__name__: tables.row_errors(wider, m).tolist() for m in MODELS}
        return {**times, **record, **errors}

    run.__name__ = maker.__name__
    return Job("peer" if maker in (none, openfe) else "ours", cell, run)


def jobs(folders: Folders) -> list[Job]:
    cells = grid(split=SPLITS, table=REPORTED)
    made = [judged(maker, cell) for maker in (none, openfe, ours) for cell in cells]
    made += (judged(ablation.ablated, cell) for cell in ablation.cells())
    return [*made, *(Job("ours", cell, recovery.recovered) for cell in recovery.CELLS)]


def _change(records: Records, maker: str, model: str, table: str) -> tuple[float, float, float]:
    """The change of the error in percent, its standard error, and the p-value for a rise."""
    pairs = summary.paired(summary.where(records[maker], table=table), records["none"])
    own, plain = (np.concatenate([pair[side][model] for pair in pairs]) for side in (0, 1))
    rise = 100 * (own - plain) / plain.mean()
    p_value = stats.ttest_1samp(rise, 0, alternative="greater").pvalue if rise.any() else 1
    return float(rise.mean()), float(stats.sem(rise)), float(p_value)


def _changes(records: Records, maker: str, model: str) -> np.ndarray:
    return np.array([_change(records, maker, model, table) for table in REPORTED])


def _overall(records: Records) -> Iterator[summary.Row]:
    for model in (each.__name__ for each in MODELS):
        own = _changes(records, "ours", model)[:, 0]
        for maker in (name for name in ("ours", "openfe") if records[name]):
            change, _, p_value = _changes(records, maker, model).T
            lead = summary.mean_and_error(change - own, 1)
            yield {
                "Model": model,
                "Features": maker,
                "Mean change, %": summary.mean_and_error(change, 1),
                "Median, %": f"{np.median(change):+.1f}",
                "Worse at p < 0.05": int((p_value < 0.05).sum()),
                "Our lead, points": "" if maker == "ours" else lead,
                "We are ahead on": "" if maker == "ours" else int((own < change).sum()),
                "CPU s a fit": float(np.mean([record["cpu"] for record in records[maker]])),
            }


def _by_table(records: Records) -> Iterator[summary.Row]:
    for table in REPORTED:
        kept = (str(len(run["features"])) for run in summary.where(records["ours"], table=table))
        row = {"Table": table.split("/")[-1], "Kept": ", ".join(kept)}
        for model in (each.__name__ for each in MODELS):
            for maker in (name for name in ("ours", "openfe") if records[name]):
                row[f"{model}, {maker}"] = "{:+.1f} ± {:.1f}".format(
                    *_change(records, maker, model, table)
                )
        yield row


def report(records: Records) -> list[str]:
    if not (records["ours"] and records["none"]):
        return [summary.table([])]
    return [
        *("### Overall", summary.table(_overall(records))),
        *("### Change of the error by table, %", summary.table(_by_table(records))),
        *("### Known formulas", summary.table(recovery.rows(records["recovered"]))),
        *("### What each part adds", summary.table(ablation.rows(records["ablated"]))),
    ]
