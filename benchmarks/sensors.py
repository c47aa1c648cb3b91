"""Five channels of the Tecator spectra for fat, water and protein at once.

Each of 30 splits holds out a quarter of the samples, with repeated rows on one side. Every method
chooses its channels on the other rows, and least squares on those channels predicts the held-out
ones. The error is the root mean squared error over the target's standard deviation, averaged over
the three targets. "Apart" means at least 20 nm, which is ten channels. Times are on one core.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks import our_side, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

TABLE, TARGETS = "regression/tecator", ["fat", "water", "protein"]
SIZE, APART, N_SPLITS = 5, 10, 30
RULE = rf"distance(/_(\d+)$/) >= {APART}"
Choose = Callable[[np.ndarray, np.ndarray], list[list[int]]]
"""From standardised training rows to a set of channels, and perhaps its fallback."""


def _tested(folders: Folders, cell: Cell, choose: Choose) -> Record:
    table = tables.frame(folders, TABLE)
    samples = table.groupby(list(table.columns)).ngroup().to_numpy()
    drawn = np.random.default_rng(cell["split"]).permutation(samples.max() + 1)
    test = drawn[samples] < len(drawn) / 4
    table = (table - table[~test].mean()) / table[~test].std()
    X, Y = table.drop(columns=TARGETS).to_numpy(), table[TARGETS].to_numpy()
    with our_side.one_core(), stopwatch() as times:
        sets = choose(X[~test], Y[~test])
    errors = []
    for channels in sets:
        slopes = np.linalg.lstsq(X[~test][:, channels], Y[~test])[0]
        misses = X[test][:, channels] @ slopes - Y[test]
        errors.append(float(np.sqrt((misses**2).mean(axis=0)).mean()))
    return {**times, "errors": errors, "sets": sets}


def _by_us(X: np.ndarray, Y: np.ndarray, rule: str, quality: str) -> list[list[int]]:
    import fsconstraints as fs

    frame = pd.DataFrame(X).add_prefix("x_")
    result = fs.Problem(frame, Y, rule, quality=quality, n_jobs=1).alternatives(2, SIZE, tau=1)
    return [[frame.columns.get_loc(name) for name in each.features] for each in result]


def ours_apart(folders: Folders, cell: Cell) -> Record:
    return _tested(folders, cell, lambda X, Y: _by_us(X, Y, RULE, "linear"))


def default_quality_apart(folders: Folders, cell: Cell) -> Record:
    return _tested(folders, cell, lambda X, Y: _by_us(X, Y, RULE, "auto"))


def multi_task_lasso(folders: Folders, cell: Cell) -> Record:
    """The five largest rows of coefficients, at the first penalty that leaves five or more."""
    from sklearn.linear_model import MultiTaskLasso

    def choose(X: np.ndarray, Y: np.ndarray) -> list[list[int]]:
        lasso = MultiTaskLasso(warm_start=True, max_iter=5000)
        for alpha in np.linalg.norm(X.T @ Y, axis=1).max() / len(X) * np.geomspace(1, 1e-4, 100):
            with warnings.catch_warnings(action="ignore"):
                sizes = np.linalg.norm(lasso.set_params(alpha=alpha).fit(X, Y).coef_, axis=0)
            if np.count_nonzero(sizes) >= SIZE:
                break
        return [np.argsort(-sizes)[:SIZE].tolist()]

    return _tested(folders, cell, choose)


def sequential_feature_selector(folders: Folders, cell: Cell) -> Record:
    """scikit-learn's forward selection, by five-fold cross-validation."""
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold

    folds = KFold(shuffle=True, random_state=0)
    selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=SIZE, cv=folds)
    return _tested(folders, cell, lambda X, Y: [selector.fit(X, Y).get_support(True).tolist()])


def greedy_apart(folders: Folders, cell: Cell) -> Record:
    """Forward selection by least squares that keeps the distance, and again for the fallback."""

    def forward(X: np.ndarray, Y: np.ndarray, taken: list[int]) -> list[int]:
        chosen: list[int] = []
        for _ in range(SIZE):
            free = set(range(X.shape[1])).difference(taken)
            allowed = [j for j in sorted(free) if all(abs(j - i) >= APART for i in chosen)]
            chosen.append(
                min(allowed, key=lambda j: np.linalg.lstsq(X[:, [*chosen, j]], Y)[1].sum())
            )
        return chosen

    return _tested(folders, cell, lambda X, Y: [first := forward(X, Y, []), forward(X, Y, first)])


def jobs(folders: Folders) -> list[Job]:
    cells = grid(split=range(N_SPLITS)) if (folders.data / f"{TABLE}.csv.gz").exists() else []
    peers = (multi_task_lasso, sequential_feature_selector, greedy_apart)
    sides = {"peer": peers, "ours": (ours_apart, default_quality_apart)}
    return [Job(side, cell, run) for side in sides for run in sides[side] for cell in cells]


def report(records: dict[str, list[Record]]) -> list[str]:
    ours = {run["cell"]["split"]: run["errors"][0] for run in records["ours_apart"]}
    rows = []
    for method, runs in records.items():
        paired = [
            r["errors"][0] - ours[r["cell"]["split"]] for r in runs if r["cell"]["split"] in ours
        ]
        if len(paired) < 2:
            continue
        fallbacks = [error for run in runs for error in run["errors"][1:]]
        rows.append(
            {
                "Method": method,
                "Error": f"{fmean(run['errors'][0] for run in runs):.3f}",
                "Above ours": summary.mean_and_error(paired, 3),
                "Splits below ours": sum(difference < 0 for difference in paired),
                "Fallback's error": f"{fmean(fallbacks):.3f}" if fallbacks else "",
                "CPU s": fmean(run["cpu"] for run in runs),
            }
        )
    return [summary.table(rows)]
