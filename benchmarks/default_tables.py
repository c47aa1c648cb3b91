"""The tables, splits, prices and judges of the benchmark of the default quality."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.harness import Folders

MOST_ROWS = 2500
JUDGES = "LightGBM", "Random forest", "Linear"
OTHER_TABLES = (
    "regression/tecator",
    "regression/communities_crime",
    "credit/lending_club",
    "costs/ann_thyroid",
    "covertype",
    "uci/soybean_large",
    "wide/colon",
)


@dataclass(frozen=True, eq=False)
class Split:
    """Training and test rows, all numbers. `classes` is 0 for regression."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classes: int
    seed: int

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    def lightgbm(self, **settings: Any) -> dict[str, Any]:
        """LightGBM's parameters for this task, with leaves small enough for its rows."""
        task = {0: {"objective": "regression"}, 2: {"objective": "binary"}}
        return {
            **task.get(self.classes, {"objective": "multiclass", "num_class": self.classes}),
            "min_data_in_leaf": int(np.clip(len(self.y) // 25, 3, 20)),
            "lambda_l2": 1.0,
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
            **settings,
        }

    def squared_error(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """The sum of squared errors. For classes it is that of the probabilities (Brier)."""
        truth = np.eye(self.classes)[y] if self.classes > 2 else y
        return float(np.square(truth - predicted).sum())


def names(folders: Folders) -> list[str]:
    """Every second PMLB table, and seven more. None of them was used to tune the search."""
    return [*(f"pmlb/{name}" for name in tables.pmlb_names(folders)[1::2]), *OTHER_TABLES]


@cache
def split(folders: Folders, name: str, seed: int) -> Split:
    """Hold out a third of the distinct rows of each class, so that copies stay on one side."""
    X, target = tables.read_clean(folders, name)
    text = X.select_dtypes(exclude="number")
    X = X.assign(**{column: pd.factorize(X[column], sort=True)[0] for column in text}).astype(float)
    if name.startswith("regression/"):
        y, classes = target.to_numpy(float), 0
    else:
        y, classes = pd.factorize(target, sort=True)[0], target.nunique()
    rng = np.random.default_rng(seed)
    hashes = pd.util.hash_pandas_object(X, index=False)
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), y[first] * bool(classes)))
    held_out = np.isin(copy_of, order[2::3])
    train, test = (
        rng.permutation(np.flatnonzero(side))[:MOST_ROWS] for side in (~held_out, held_out)
    )
    return Split(X.iloc[train], y[train], X.iloc[test], y[test], classes, seed)


def prices(data: Split) -> pd.DataFrame:
    """Log-normal prices whose logarithm correlates at 0.6 with a feature's rank by the F test."""
    from scipy.stats import norm, rankdata
    from sklearn.feature_selection import f_classif, f_regression

    test = f_classif if data.classes else f_regression
    strength = np.nan_to_num(test(data.X.fillna(data.X.median()), data.y)[0])
    normal = norm.ppf(rankdata(strength) / (len(strength) + 1))
    noise = np.random.default_rng(data.seed).standard_normal(len(strength))
    cost = np.ceil(100 * np.exp(0.6 * normal + 0.8 * noise)).astype(int)
    return pd.DataFrame({"cost": cost}, index=data.X.columns)


def budget_rule(prices: pd.DataFrame) -> str:
    """A budget of six median prices."""
    return f"sum(cost) <= {6 * prices['cost'].median()}"


@cache
def judged(
    data: Split, features: frozenset[str], judges: tuple[str, ...] = JUDGES
) -> dict[str, float]:
    """The share of the test rows' variance that each judge explains from these features."""
    import lightgbm
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    keep = data.X.columns.isin(features)
    X, X_test = data.X.to_numpy()[:, keep], data.X_test.to_numpy()[:, keep]
    settings = data.lightgbm(num_leaves=15, learning_rate=0.05)
    booster = lightgbm.train(settings, lightgbm.Dataset(X, data.y), 100)
    predicted = {"LightGBM": np.asarray(booster.predict(X_test, num_threads=1))}
    forest = RandomForestClassifier if data.classes else RandomForestRegressor
    linear = LogisticRegression() if data.classes else Ridge()
    for judge, model in {
        "Random forest": forest(50, min_samples_leaf=3, max_features=0.5, random_state=0),
        "Linear": make_pipeline(SimpleImputer(), StandardScaler(), linear),
    }.items():
        if judge not in judges:
            continue
        model.fit(X, data.y)
        if data.classes:
            shares = np.zeros((len(X_test), data.classes))
            shares[:, model.classes_] = model.predict_proba(X_test)
            predicted[judge] = shares if data.classes > 2 else shares[:, 1]
        else:
            predicted[judge] = model.predict(X_test)
    truth = np.eye(data.classes)[data.y_test] if data.classes > 2 else data.y_test
    total = data.squared_error(data.y_test, truth.mean(axis=0))
    return {
        judge: 1 - data.squared_error(data.y_test, values) / total
        for judge, values in predicted.items()
    }
