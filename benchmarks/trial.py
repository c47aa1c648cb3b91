"""What every black-box search is given: training rows, a model and its folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.harness import Cell, Folders

SIZE, FOLDS, MOST_TRAINING, MOST_HELD_OUT = 10, 3, 1000, 3000


@dataclass(frozen=True)
class Trial:
    X: pd.DataFrame
    y: pd.Series
    model: Any
    cv: Any
    size: tuple[int, int]
    evaluations: int
    seed: int

    def validate(self, features: Iterable[str]) -> float:
        """The accuracy that `cross_val_score` gives, in two thirds of its time."""
        from sklearn import clone, config_context

        X, y, model = columns(self.X, features), self.y.to_numpy(), clone(self.model)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            folds = [
                np.mean(model.fit(X[train], y[train]).predict(X[test]) == y[test])
                for train, test in self.cv.split(X, y)
            ]
        return float(np.mean(folds))

    def test(self, features: Iterable[str], held_out: tables.Table, model: Any) -> float:
        from sklearn.base import clone

        X, y = held_out
        fitted = clone(model).fit(columns(self.X, features), self.y)
        return float(fitted.score(columns(X, features), y))


def columns(X: pd.DataFrame, features: Iterable[str]) -> np.ndarray:
    """In name order whoever chose them, since the order breaks a model's ties."""
    return X.to_numpy()[:, X.columns.get_indexer(pd.Index(sorted(features)))]


@cache
def _read(folders: Folders, name: str) -> tables.Table:
    X, y = tables.read_clean(folders, name)
    return pd.DataFrame(X.to_numpy(float), X.index, X.columns).sort_index(axis=1), y


def split(
    folders: Folders, name: str, share: float, seed: int, most: int | None = None
) -> tuple[tables.Table, tables.Table]:
    """Stratified training rows, `share` of the table but at `most` so many, and the rest."""
    from sklearn.model_selection import train_test_split

    X, y = _read(folders, name)
    rows = min(round(share * len(y)), most or len(y))
    X, X_rest, y, y_rest = train_test_split(X, y, train_size=rows, stratify=y, random_state=seed)
    return (X.reset_index(drop=True), y.reset_index(drop=True)), (X_rest, y_rest)


def forward_evaluations(features: int) -> int:
    return sum(features - chosen for chosen in range(SIZE))


def of_cell(folders: Folders, cell: Cell) -> tuple[Trial, tables.Table]:
    """A trial with a fifth of forward selection's evaluations, and its held-out rows."""
    from sklearn.model_selection import StratifiedKFold

    seed = cell["seed"]
    (X, y), (X_rest, y_rest) = split(folders, cell["table"], 0.7, seed, MOST_TRAINING)
    X = X.loc[:, X.nunique() > 1].copy()
    cv = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    evaluations = forward_evaluations(X.shape[1]) // 5
    trial = Trial(X, y, model(cell["model"]), cv, (SIZE, SIZE), evaluations, seed)
    return trial, (X_rest.head(MOST_HELD_OUT), y_rest.head(MOST_HELD_OUT))


def model(name: str) -> Any:
    from lightgbm import LGBMClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name == "neighbours":
        return make_pipeline(StandardScaler(), KNeighborsClassifier(5))
    return LGBMClassifier(n_estimators=30, num_leaves=8, random_state=0, n_jobs=1, verbose=-1)


def practice(model: Any) -> Trial:
    """A small trial on a table that no benchmark uses, to load imports and kernels."""
    from sklearn.model_selection import StratifiedKFold

    X, y = tables.generate(120, 14, seed=99)
    return Trial(X.sort_index(axis=1), y, model, StratifiedKFold(2), (2, 2), 40, 0)
