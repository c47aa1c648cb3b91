"""The tables, splits, prices and losses of the AutoML benchmark, fixed before any result.

Reported are the tables of real measurements with at least 600 rows, one from each family: every
one with several classes, every regression, and the six smallest with two classes. The packaged
store is made from tables that are neither these nor their relatives.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.harness import Cell, Folders

BUDGET_SHARE = 0.25


@dataclass(frozen=True)
class Source:
    """A file of the data folder, and the columns in it that are not features."""

    name: str
    target: str = "target"
    regression: bool = False
    dropped: tuple[str, ...] = ()

    def read(self, folders: Folders) -> tables.Table:
        """Text comes as categories and classes as numbers, which every peer can take."""
        frame = tables.frame(folders, self.name).dropna(subset=self.target)
        X = frame.drop(
            columns=[self.target, *self.dropped, *tables.NOT_FEATURES.get(self.name, [])]
        )
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        y = frame[self.target]
        return X, y if self.regression else y.astype("category").cat.codes.astype(int)


REPORTED = {
    source.name: source
    for source in (
        Source("uci/crx", "a16"),
        Source("costs/pima"),
        Source("pmlb/tokyo1"),
        Source("pmlb/credit_g"),
        Source("pmlb/chess"),
        Source("pmlb/spambase"),
        Source("costs/ann_thyroid", dropped=("FTI",)),  # It has no price.
        Source("wide/isolet"),
        Source("covertype", "Cover_Type", dropped=("Id",)),
        Source("uci/abalone", "rings", True),
        Source("regression/communities_crime", "ViolentCrimesPerPop", True),
        Source("regression/ames", "SalePrice", True, ("Order", "PID")),
    )
}


@dataclass(frozen=True)
class Split:
    """Two thirds of a table to train on, a third to test on, and what each column costs."""

    X: pd.DataFrame
    y: pd.Series
    test_X: pd.DataFrame
    test_y: pd.Series
    metric: str
    costs: pd.Series

    @property
    def regression(self) -> bool:
        return self.metric == "rmse"

    @property
    def budget(self) -> float:
        return round(BUDGET_SHARE * float(self.costs.sum()), 2)

    def only(self, columns: list[str]) -> Split:
        return replace(self, X=self.X[columns], test_X=self.test_X[columns])

    def head(self, rows: int) -> Split:
        """With at most this many training rows, which are in random order."""
        return replace(self, X=self.X[:rows], y=self.y[:rows])

    @property
    def task(self) -> str:
        return "regression" if self.regression else "classification"

    def loss(self, predicted: np.ndarray) -> float:
        """On the test rows: 1 - AUC for two classes, log loss for more, RMSE for amounts."""
        if self.regression:
            return float(root_mean_squared_error(self.test_y, predicted.ravel()))
        if self.metric == "roc_auc":
            return 1 - float(roc_auc_score(self.test_y, predicted[:, 1]))
        chances = predicted / predicted.sum(axis=1, keepdims=True)
        return float(log_loss(self.test_y, chances, labels=np.unique(self.y)))


def split_of(folders: Folders, cell: Cell) -> Split:
    return split(folders, REPORTED[cell["table"]], cell["seed"])


def split(folders: Folders, source: Source, seed: int) -> Split:
    X, y = source.read(folders)
    return divided(X, y, source.regression, _costs(folders, source, X.columns, seed), seed)


def divided(X: pd.DataFrame, y: pd.Series, regression: bool, costs: pd.Series, seed: int) -> Split:
    strata = None if regression or y.value_counts().min() < 2 else y
    train, test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, random_state=seed, stratify=strata
    )
    metric = "rmse" if regression else "roc_auc" if y.nunique() == 2 else "log_loss"
    return Split(train, y_train, test, y_test, metric, costs)


def _costs(folders: Folders, source: Source, names: pd.Index, seed: int) -> pd.Series:
    """The published prices where there are any, otherwise drawn from 1 to 20."""
    prices = folders.data / f"{source.name}.features.csv"
    if prices.exists():
        return pd.read_csv(prices, index_col="feature")["cost"][names]
    return tables.costs(names, np.random.default_rng(seed))["cost"]


def best_value(given: Split) -> list[str]:
    """Columns by falling mutual information per cost, each taken if it still fits the budget."""
    numbers = given.X.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    numbers = numbers.fillna(numbers.median())
    discrete = (given.X.dtypes == "category") | (numbers.nunique() <= 2)
    numbers = numbers.apply(lambda c: c.rank(method="dense").astype(int) if discrete[c.name] else c)
    measure = mutual_info_regression if given.regression else mutual_info_classif
    gain = measure(numbers, given.y, discrete_features=discrete.to_numpy(), random_state=0)
    chosen, left = [], given.budget
    for name in (gain / given.costs).sort_values(ascending=False, kind="stable").index:
        if given.costs[name] <= left:
            chosen.append(name)
            left -= given.costs[name]
    return chosen
