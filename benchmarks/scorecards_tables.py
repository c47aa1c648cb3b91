"""The tables of the scorecard benchmark, and their splits. Both sides read them from here."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.harness import Cell, Folders

SIZES = range(6, 11)
BARRED = {
    "credit_data": ["Age", "Marital"],
    "lending_club": ["addr_state"],
    "lending_club without grades": ["addr_state", "int_rate", "sub_grade"],
    "generated": ["age", "sex"],
}
"""The columns that no side may use: protected ones, and the lender's own estimate of the risk."""


def load(folders: Folders, cell: Cell) -> tuple[pd.DataFrame, pd.Series[int]]:
    """The applicants, and 1 for each who went bad."""
    if (name := cell["table"].split()[0]) == "generated":
        return applicants(10_000, cell["split"], cell["factors"])
    X, y = tables.read_clean(folders, f"credit/{name}")
    return X, (y == "bad").astype(int)


def split(y: pd.Series[int], cell: Cell) -> list[np.ndarray]:
    """The positions of the training rows, and of the 30% that are held out."""
    parts = train_test_split(
        np.arange(len(y)), test_size=0.3, stratify=y, random_state=cell["split"]
    )
    return [np.sort(part) for part in parts]


def gini(y: pd.Series[int], risks: np.ndarray) -> float:
    return float(2 * roc_auc_score(y, risks) - 1)


def applicants(n: int, seed: int, factors: int) -> tuple[pd.DataFrame, pd.Series[int]]:
    """Thirty characteristics that each measure a few hidden factors, of which the risk is made.

    With few factors many characteristics are alike, and with many they all add something. Some
    are skewed, counted, categorical, gappy or drifting, and some give away age or sex.
    """
    rng = np.random.default_rng([seed, factors])
    hidden, month = rng.normal(size=(n, factors)), np.arange(n) * 24 // n
    loadings = rng.normal(size=(factors, 28)) * (rng.random((factors, 28)) < 2 / factors)
    loadings[np.arange(28) % factors, np.arange(28)] += 1.5
    x = hidden @ loadings + rng.normal(size=(n, 28))
    x /= x.std(axis=0)
    X = pd.DataFrame(x, columns=[f"c{j:02}" for j in range(28)])
    for j, name in enumerate(X.columns):
        if j % 7 == 1:
            X[name] = np.exp(x[:, j] + 8).round()
        elif j % 7 == 2:
            X[name] = rng.poisson(np.exp(x[:, j] - 0.5))
        elif j % 7 == 3:
            X[name] = pd.qcut(x[:, j], 2 * j, labels=False).astype(str)
        elif j % 7 == 4:
            X[name] = np.where(rng.random(n) < 0.1 + 0.1 * (x[:, j] > 0), np.nan, x[:, j])
    X["c05"] += month / 10
    X["age"] = (42 + 6 * x[:, 0] + 5 * x[:, 6] + 8 * rng.normal(size=n)).round()
    X["sex"] = np.where(x[:, 7] + x[:, 12] + 2 * rng.normal(size=n) > 0, "f", "m")
    risk = hidden @ rng.uniform(0.3, 1, factors)
    bad = 1.4 * risk / risk.std() + rng.logistic(size=n) > 2.6
    return X.assign(month=month), pd.Series(bad.astype(int))
