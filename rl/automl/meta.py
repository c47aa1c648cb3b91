"""Meta-features: a table's statistics, and the scores of a few simple models on a sample of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.rl.automl.fitting import Data
from fsconstraints.rl.automl.predictors import squared_distances
from fsconstraints.rl.automl.training_set import targets_of
from fsconstraints.rl.automl.trials import Columns

_ROWS, _COLUMNS = 1000, 100


@dataclass(frozen=True)
class Describe:
    """A worker's job: compute the meta-features of these columns."""

    columns: Columns

    def __call__(self, data: Data) -> dict[str, float]:
        rng, n_rows, n_columns = np.random.default_rng(0), len(data.y), len(self.columns)
        rows, columns = rng.permutation(n_rows)[:_ROWS], rng.permutation(self.columns)[:_COLUMNS]
        X, (Z, _, y) = data.X[np.ix_(rows, columns)], data.encoded("standard", rows, columns)
        prior = data.log_prior if data.n_classes else None
        described = {
            "log rows": np.log(n_rows),
            "log columns": np.log(n_columns),
            "log rows a column": np.log(n_rows / n_columns),
            "regression": not data.n_classes,
            "log classes": np.log(max(data.n_classes, 2)),
            "class entropy": 1 if prior is None else -np.exp(prior) @ prior / np.log(len(prior)),
            "categorical": np.mean(data.levels[columns] > 0),
            "few values": np.mean([len(np.unique(column)) <= 10 for column in X.T]),
            "missing": np.isnan(X).mean() ** 0.5,
            **_shape(Z),
            **_landmarks(Z, targets_of(y, data.n_classes)),
        }
        return {name: float(np.nan_to_num(float(value))) for name, value in described.items()}


def _shape(Z: Floats) -> dict[str, float]:
    Z = Z[:, np.ptp(Z, axis=0) > 0]
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    pairs = np.abs(Z.T @ Z / len(Z))[np.triu_indices(Z.shape[1], 1)]
    return {
        "log skewness": np.log1p(np.abs((Z**2 * Z).mean(axis=0))).mean(),
        "log kurtosis": np.log(((Z**2) ** 2).mean(axis=0)).mean(),
        "correlation": pairs.mean(),
    }


def _landmarks(Z: Floats, targets: Floats) -> dict[str, float]:
    """The share of the variance that each model explains, and how far each is from the linear."""
    cut = len(Z) * 2 // 3
    spread = np.mean((targets[cut:] - targets[:cut].mean(axis=0)) ** 2) + 1e-9
    errors = {
        name: np.mean((targets[cut:] - predicted.reshape(targets[cut:].shape)) ** 2) / spread + 0.01
        for name, predicted in _simple_models(Z[:cut], targets[:cut], Z[cut:])
    }
    linear = errors.pop("linear")
    ratios = {f"{name} against linear": np.log(error / linear) for name, error in errors.items()}
    return {"linear": max(1 - linear, 0), **ratios}


def _simple_models(X: Floats, targets: Floats, others: Floats) -> Iterator[tuple[str, Any]]:
    from sklearn.tree import DecisionTreeRegressor

    weights, bias = least_squares(X, targets, None, 30)
    yield "linear", others @ weights + bias
    nearest = np.argsort(squared_distances(others, X), axis=1, kind="stable")
    yield "one neighbour", targets[nearest[:, 0]]
    yield "ten neighbours", targets[nearest[:, :10]].mean(axis=1)
    for name, depth in (("stump", 1), ("tree", 6)):
        tree = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=5, random_state=0)
        yield name, tree.fit(X, targets).predict(others)
