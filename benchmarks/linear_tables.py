"""The tables of the benchmarks of linear models, with numbers for features and no gaps."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.harness import Cell, Folders

SURVIVAL = {
    "survival/pbc": (["time", "status"], ["id"]),
    "survival/rotterdam": (["dtime", "death"], ["pid", "rtime", "recur"]),
}
"""The columns of the time and the outcome, and those that are not features."""

Table = tuple[pd.DataFrame, pd.Series | pd.DataFrame]


def of(folders: Folders, cell: Cell) -> Table:
    """A survival target has two columns: the time, and whether it ended in the event."""
    if "correlation" in cell:
        return generated(cell["model"], cell["rows"], cell["columns"], cell["correlation"])
    X, y = _read(folders, cell["table"])
    X = X.iloc[:, : cell.get("columns")]
    if cell["model"] == "cox":
        return X, pd.DataFrame({"time": y.iloc[:, 0], "event": y.iloc[:, 1] == y.iloc[:, 1].max()})
    is_quantity = cell["table"].startswith("regression/") and cell["model"] == "least squares"
    if not is_quantity and cell["model"] != "multinomial":
        y = (y > (y.median() if y.nunique() > 2 else y.min())).astype(int)
    return X, y


@lru_cache(1)
def _read(folders: Folders, name: str) -> Table:
    if name in SURVIVAL:
        target, unused = SURVIVAL[name]
        frame = tables.frame(folders, name).drop(columns=unused).dropna()
        X, y = pd.get_dummies(frame.drop(columns=target), drop_first=True), frame[target]
    else:
        X, y = tables.read_clean(folders, name)
    X = X.loc[:, X.notna().all() & (X.nunique() > 1)].astype(float)
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1), y


def generated(model: str, rows: int, columns: int, correlation: float) -> Table:
    """The problems of OKRidge's paper (Liu, Rosen, Zhong and Rudin, 2023), and a Cox version.

    Columns i and j have the correlation `correlation ** abs(i - j)`. Ten evenly spaced columns have
    a coefficient of 1, and the signal has five times the variance of the noise. For Cox the
    coefficients are 0.3, and about a third of the times are censored.
    """
    rng = np.random.default_rng(0)
    values = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        values[j] = correlation * values[j - 1] + np.sqrt(1 - correlation**2) * values[j]
    signal = values[columns // 10 - 1 :: columns // 10].sum(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    values /= values.std(axis=1, keepdims=True)
    X = pd.DataFrame(values.T, columns=[f"x{j}" for j in range(columns)], copy=False)
    if model == "cox":
        event, censoring = rng.exponential(np.exp(-0.3 * signal)), rng.exponential(2, rows)
        return X, pd.DataFrame({"time": np.minimum(event, censoring), "event": event <= censoring})
    y = signal + rng.standard_normal(rows) * np.sqrt(signal.var() / 5)
    return X, pd.Series(y - y.mean())
