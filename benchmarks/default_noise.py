"""What the default quality says about 20 tables whose target is independent of every column.

Five shapes are each drawn with four kinds of target. Chance is an AUC of 0.5, or an R² of 0. The
score is the first set's, with its 95% interval, from a search with every default.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks import our_side, summary
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

SHAPES = ((60, 200), (100, 20), (300, 50), (500, 300), (2000, 30))
CLASS_SHARES = {"two classes": (0.5, 0.5), "a rare class": (0.85, 0.15), "four classes": [0.25] * 4}
TARGETS = ("a number", *CLASS_SHARES)


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    shape, shares = cell["shape"], CLASS_SHARES.get(cell["target"])
    rng = np.random.default_rng([*shape, TARGETS.index(cell["target"]), 1])
    X = pd.DataFrame(rng.standard_normal(shape)).add_prefix("x")
    y = rng.choice(len(shares), len(X), p=shares) if shares else rng.standard_normal(len(X))
    with our_side.one_core(), stopwatch() as times:
        result = fs.Problem(X, y, n_jobs=1).alternatives()
    chance = 0.5 if shares else 0.0
    return {
        **times,
        "above_chance": result[0].quality - chance,
        "interval": [end - chance for end in result[0].interval],
        "nothing_found": any(text.startswith("Nothing was found") for text in result.notices),
    }


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, ours) for cell in grid(shape=SHAPES, target=TARGETS)]


def report(records: dict[str, list[Record]]) -> list[str]:
    by_target = {target: summary.where(records["ours"], target=target) for target in TARGETS}
    return [
        summary.table(
            {
                "Target": target,
                "Tables": len(runs),
                "Mean score less chance": f"{np.mean([run['above_chance'] for run in runs]):+.3f}",
                "Interval holds chance": sum(
                    run["interval"][0] <= 0 <= run["interval"][1] for run in runs
                ),
                "Interval above chance": sum(run["interval"][0] > 0 for run in runs),
                "Says that nothing was found": sum(run["nothing_found"] for run in runs),
            }
            for target, runs in {**by_target, "All": records["ours"]}.items()
            if runs
        )
    ]
