"""The models that go by name. They take text and missing values as they come."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from fsconstraints.arrays import Floats, Ints, Numbers
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table, level_codes
from fsconstraints.data.target import Target
from fsconstraints.quality.boosting import boost
from fsconstraints.quality.least_squares import least_squares
from fsconstraints.quality.metrics import Weights

Predict = Callable[[Ints], Floats]
"""From rows to the quantity, or to a column of probabilities for each class."""

_LEVELS = 32
_LARGEST = 1e30
"""Trees work in single precision."""


@dataclass(frozen=True, eq=False)
class Named:
    """A model on one set's columns. It holds no others, as it may travel to a worker."""

    name: str
    table: Table
    target: Target
    random_state: int
    n_jobs: int

    @classmethod
    def on(cls, name: str, dataset: Dataset, features: Numbers) -> Named:
        table = dataset.table.pick(sorted(set(features) - set(dataset.left_out)))
        return cls(name, table, dataset.target, dataset.random_state, dataset.n_jobs)

    def predictor(self, train: Ints, weights: Weights) -> Predict:
        y, n_features = self.target.values[train], len(self.table.values)
        if not n_features or np.ptp(y) == 0:
            return self._without_features(y, weights)
        if self.name == "lightgbm" and weights is None:
            own = cast(Dataset, self)
            return boost(own, np.arange(n_features), train, 100, num_leaves=31).predict
        X = _standardised(self._matrix, train) if self.name in ("linear", "knn") else self._matrix
        if self.name == "linear" and self.target.classes is None:
            coefficients, intercept = least_squares(X[train], y, weights, ridge=1e-3)
            return lambda rows: X[rows] @ coefficients + intercept
        weighted = {} if weights is None else {"sample_weight": weights}
        model = self._estimator(len(train)).fit(X[train], y, **weighted)
        if self.target.classes is None:
            return lambda rows: model.predict(X[rows])
        places = np.eye(len(self.target.classes))[model.classes_.astype(np.int64)]
        return lambda rows: model.predict_proba(X[rows]) @ places

    def _without_features(self, y: Floats, weights: Weights) -> Predict:
        if self.target.classes is None:
            return lambda rows: np.full(len(rows), np.average(y, weights=weights))
        counts = np.bincount(y.astype(np.int64), weights, len(self.target.classes))
        return lambda rows: np.tile(counts / counts.sum(), (len(rows), 1))

    @cached_property
    def _matrix(self) -> Floats:
        """Numbers as they are, and a flag for each common level of a category."""
        parts = []
        for j, values in enumerate(self.table.block(np.arange(len(self.table.values)))):
            if self.table.levels[j]:
                codes = level_codes(values, _LEVELS)
                parts.append(codes[:, None] == np.arange(codes.max() + 1))
            else:
                parts.append(np.where(np.abs(values) < _LARGEST, values, np.nan)[:, None])
        return np.hstack(parts, dtype=np.float64)

    def _estimator(self, n_rows: int) -> Any:
        from sklearn import ensemble, linear_model, neighbors, tree

        kind = "Regressor" if self.target.classes is None else "Classifier"
        seed, leaf = self.random_state % 2**31, min(5, max(1, n_rows // 10))
        match self.name:
            case "linear":
                return linear_model.LogisticRegression(max_iter=1000)
            case "knn":
                return getattr(neighbors, f"KNeighbors{kind}")(leaf)
            case "tree":
                return getattr(tree, f"DecisionTree{kind}")(
                    min_samples_leaf=leaf, random_state=seed
                )
            case "forest":
                return getattr(ensemble, f"RandomForest{kind}")(random_state=seed)
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(
            min_child_samples=min(20, max(1, n_rows // 10)), min_data_in_bin=min(3, leaf),
            reg_lambda=1.0, random_state=seed, n_jobs=1, verbosity=-1,
        )  # fmt: skip


def _standardised(X: Floats, train: Ints) -> Floats:
    """By the training rows' mean and spread. A gap gets the mean."""
    known = ~np.isnan(X)
    counts = np.maximum(known[train].sum(axis=0), 1)
    X = np.where(known, X - np.where(known, X, 0)[train].sum(axis=0) / counts, 0)
    seen = X[train]
    spread = np.sqrt((seen**2).sum(axis=0) / counts)
    return np.asarray(X / np.where(np.ptp(seen, axis=0) > 0, spread, np.inf))
