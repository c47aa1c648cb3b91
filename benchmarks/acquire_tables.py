"""The flat tables of the benchmark of costly features, with their prices and budgets."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.harness import Folders

TUNING = {
    "twonorm": ("pmlb/twonorm", "target"),
    "chess": ("pmlb/chess", "target"),
    "hypothyroid": ("pmlb/hypothyroid", "target"),
    "credit_g": ("pmlb/credit_g", "target"),
    "tokyo1": ("pmlb/tokyo1", "target"),
    "coil2000": ("pmlb/coil2000", "target"),
    "crx": ("uci/crx", "a16"),
    "abalone": ("uci/abalone", "sex"),
}
"""The settings were chosen on these."""
REPORTED = {
    "thyroid": ("costs/ann_thyroid", "target"),
    "heart": ("costs/heart", "target"),
    "pima": ("costs/pima", "target"),
    "churn": ("costs/churn", "churn"),
    "spambase": ("pmlb/spambase", "target"),
    "ring": ("pmlb/ring", "target"),
    "mushroom": ("pmlb/mushroom", "target"),
    "wdbc": ("pmlb/wdbc", "target"),
    "ionosphere": ("pmlb/ionosphere", "target"),
    "credit_data": ("credit/credit_data", "Status"),
    "lending_club": ("credit/lending_club", "Class"),
    "covertype": ("covertype", "Cover_Type"),
}
PRICED = ("thyroid", "heart", "pima")
"""These have Turney's prices and shared fees. The others get random prices from 1 to 20."""
SHARED_FEES = "sum(discounted_cost) + sum(cost - discounted_cost, by(group))"
THYROID_RULES = "FTI needs {TT4, T4U}"


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame
    y: pd.Series
    attributes: pd.DataFrame
    cost: str
    rules: list[str]
    budgets: list[float]


def load(folders: Folders, name: str) -> Table:
    """Real prices get budgets of 30%, 50% and 70% of the whole, and random ones 10, 20 and 40."""
    file, target = (TUNING | REPORTED)[name]
    X = tables.frame(folders, file).drop(columns="Id", errors="ignore")
    y = X.pop(target)
    if name not in PRICED:
        prices = np.random.default_rng(zlib.crc32(name.encode())).integers(1, 21, X.shape[1])
        return Table(X, y, pd.DataFrame({"cost": prices}, X.columns), "sum(cost)", [], [10, 20, 40])
    prices, rules = pd.read_csv(folders.data / f"{file}.features.csv", index_col=0), []
    if name == "thyroid":
        prices.loc["FTI", ["cost", "discounted_cost"]], rules = 0, [THYROID_RULES]
    fees = (prices.cost - prices.discounted_cost).groupby(prices.group).max().sum()
    whole = prices.discounted_cost.sum() + fees
    return Table(X, y, prices, SHARED_FEES, rules, [round(s * whole) for s in (0.3, 0.5, 0.7)])
