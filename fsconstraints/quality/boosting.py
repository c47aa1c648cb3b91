"""LightGBM on a dataset's rows, with the same result on any number of threads."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fsconstraints.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table

if TYPE_CHECKING:
    from lightgbm import Booster

THREAD_CELLS = 5_000_000
"""On a smaller table LightGBM's threads spend longer waiting for each other than they save."""

_CHUNK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Boosted:
    """A fitted model. Its trees add to `start`, on the scale of `labels`."""

    booster: Booster
    table: Table
    """The model's features, for all rows."""
    labels: Floats
    """For all rows: a flag for each class (for the second alone if two), or the scaled target."""
    start: Floats
    scale: tuple[float, float] | None
    """The mean and spread that were taken out of a quantity. None for classes."""
    threads: int

    def link(self, raw: Floats) -> Floats:
        """Sums of trees as predictions of `labels`."""
        if self.scale is not None:
            return raw
        if raw.shape[1] == 1:
            return np.asarray((1 + np.tanh(raw / 2)) / 2)
        odds = np.exp(raw - raw.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, rows: Ints) -> Floats:
        """The quantity, or a column of probabilities for each class."""
        predicted = self.link(self.start + self._apply(rows, raw_score=True))
        if self.scale is not None:
            return self.scale[0] + self.scale[1] * predicted[:, 0]
        return np.hstack([1 - predicted, predicted]) if predicted.shape[1] == 1 else predicted

    def leaves(self, rows: Ints) -> Ints:
        """The leaf that each row reaches in each tree."""
        return np.asarray(self._apply(rows, pred_leaf=True))

    def _apply(self, rows: Ints, **kind: Any) -> Any:
        step = max(1, _CHUNK_CELLS // len(self.table.values))
        chunks = (_matrix(self.table, rows[i : i + step]) for i in range(0, len(rows), step))
        parts = [self.booster.predict(chunk, num_threads=self.threads, **kind) for chunk in chunks]
        return np.concatenate(parts).reshape(len(rows), -1)


def boost(dataset: Dataset, features: Ints, rows: Ints, rounds: int, **settings: float) -> Boosted:
    """Fit these features on these rows. Classes that the rows lack keep a tiny probability."""
    import lightgbm

    table = dataset.table.pick(features.tolist())
    labels, start, scale = _labels(dataset, rows)
    threads = _threads(dataset.n_jobs, len(rows) * len(features))
    leaf = min(20, max(1, len(rows) // 10))
    parameters = {
        "objective": "regression" if scale else "binary" if len(start) == 1 else "multiclass",
        "num_class": len(start),
        "min_data_in_leaf": leaf,
        "min_data_in_bin": min(3, leaf),
        "min_data_per_group": leaf,
        "cat_smooth": min(10, leaf),
        "lambda_l2": 1.0,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "metric": "none",
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads,
        "seed": dataset.random_state % 2**31,
        "verbosity": -1,
        **settings,
    }
    data = lightgbm.Dataset(
        _matrix(table, rows),
        labels[rows, 0] if len(start) == 1 else dataset.target.values[rows],
        init_score=np.repeat(start, len(rows)),
        categorical_feature=np.flatnonzero(table.levels).tolist(),
        params=parameters,
    )
    booster = lightgbm.train(parameters, data, rounds, keep_training_booster=True).free_dataset()
    return Boosted(booster, table, labels, start, scale, threads)


def _labels(dataset: Dataset, rows: Ints) -> tuple[Any, Floats, tuple[float, float] | None]:
    values, classes = dataset.target.values, dataset.target.classes
    if classes is None:
        # LightGBM holds labels in single precision, and its least gain is absolute.
        # Squares of the target could overflow or vanish. Dividing by a power of two is exact.
        unit = math.ldexp(0.5, math.frexp(np.abs(values[rows]).max())[1])
        values = values / unit
        mean, spread = float(values[rows].mean()), float(values[rows].std()) or 1.0
        return ((values - mean) / spread)[:, None], np.zeros(1), (mean * unit, spread * unit)
    flags = values[:, None] == np.arange(len(classes))
    start = np.log(np.maximum(flags[rows].mean(axis=0), 1e-9))
    return (flags[:, 1:], np.diff(start), None) if len(classes) == 2 else (flags, start, None)


def _matrix(table: Table, rows: Ints) -> Floats:
    block = table.take(rows).block(np.arange(len(table.values)))
    return np.clip(block, -1e299, 1e299, out=block).T


def _threads(n_jobs: int, cells: int) -> int:
    if cells < THREAD_CELLS:
        return 1
    from joblib import effective_n_jobs

    return int(effective_n_jobs(n_jobs))
