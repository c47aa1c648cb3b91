"""Known formulas among ten noise columns, and a target that is noise itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import summary
from benchmarks.harness import Cell, Folders, Record, grid, stopwatch

ROWS, NOISE, RECOVERED = 600, 0.05, 0.999
FORMULAS = {
    "a / b": ("ab", lambda a, b: a / b),
    "(a - b) / (c - d)": ("abcd", lambda a, b, c, d: (a - b) / (c - d)),
    "a * b": ("ab", lambda a, b: a * b),
    "1 / (5 x + 8 x^2)": ("x", lambda x: 1 / (5 * x + 8 * x**2)),
}
RANGES = [[0, 1], [1, 5], [-1, 1]]
CELLS = [
    *grid(target=FORMULAS, range=RANGES, seed=[10, 11, 12]),
    *grid(target=["noise", "noise classes"], range=RANGES[:1], seed=range(10, 30)),
]


def recovered(folders: Folders, cell: Cell) -> Record:
    """The best correlation of a feature with the true formula, on fresh rows but its extremes."""
    import fsconstraints as fs

    rng = np.random.default_rng(cell["seed"])
    names, formula = FORMULAS.get(cell["target"], ("", None))
    columns = [*names, *(f"noise{j}" for j in range(10))]
    X = pd.DataFrame(rng.uniform(*cell["range"], (2 * ROWS, len(columns))), columns=columns)
    noise = rng.standard_normal(len(X))
    truth = formula(*(X[name] for name in names)).to_numpy() if formula else noise
    y = truth + NOISE * stats.iqr(truth) * noise
    y = y > 0 if cell["target"] == "noise classes" else y
    with stopwatch() as times:
        formulas = fs.FeatureEngineer(random_state=cell["seed"]).fit(X[:ROWS], y[:ROWS]).formulas_
    low, high = np.quantile(truth, [0.05, 0.95])
    fresh = (np.arange(len(X)) >= ROWS) & (low < truth) & (truth < high)
    made = formulas.compute(X[fresh])
    match = max((abs(np.corrcoef(made[n], truth[fresh])[0, 1]) for n in made), default=0.0)
    return {**times, "features": [each.formula for each in formulas], "match": float(match)}


def rows(records: list[Record]) -> Iterator[summary.Row]:
    for target in dict.fromkeys(record["cell"]["target"] for record in records):
        runs = summary.where(records, target=target)
        firsts = Counter((run["features"] or ["nothing"])[0] for run in runs)
        yield {
            "Target": target,
            "Runs": len(runs),
            "Recovered": sum(run["match"] >= RECOVERED for run in runs)
            if target in FORMULAS
            else "",
            "Nothing kept": sum(not run["features"] for run in runs),
            "Mean features kept": float(np.mean([len(run["features"]) for run in runs])),
            "Commonest first formula": "`{}` ({})".format(*firsts.most_common(1)[0]),
        }
