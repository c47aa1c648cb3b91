"""Fits one pipeline to some rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.splits import Split
from fsconstraints.data.target import Target
from fsconstraints.rl.automl import shallow, trees
from fsconstraints.rl.automl.network import network
from fsconstraints.rl.automl.predictors import Network, Predictor
from fsconstraints.rl.automl.preprocessing import Preprocessor, fit_preprocessor, rotated
from fsconstraints.rl.automl.space import Pipeline
from fsconstraints.rl.automl.training_set import Stopping, TrainingSet, targets_of
from fsconstraints.runtime.clock import Clock

_LEARNERS: dict[str, tuple[Callable[[TrainingSet], Predictor], str]] = {
    "lightgbm": (trees.boosted, "odds"),
    "random_lightgbm": (trees.boosted, "odds"),
    "extra_trees": (trees.forest, "shares"),
    "forest": (trees.forest, "shares"),
    "ridge": (shallow.ridge, "flags"),
    "logistic": (shallow.logistic, "odds"),
    "kernel": (shallow.kernel_ridge, "flags"),
    "network": (network, "odds"),
    "neighbours": (shallow.neighbours, "shares"),
}
"""Each model's learner, and what it outputs for classes: log odds, vote shares or 0/1 fits."""

_CHUNK = 2000
_CORRELATION_CELLS = 300_000


@dataclass(frozen=True, eq=False)
class Data:
    """Rows to learn from. A category is a code from 0, and a gap is NaN."""

    X: Floats
    levels: Ints
    """How many levels each column has, or 0 for numbers."""
    y: Floats
    n_classes: int
    """0 for a quantity."""
    folds: list[Split]
    seed: int
    rankings: dict[tuple[bytes, bytes], Ints] = field(default_factory=dict)
    """Columns from the most useful down, for the rows and columns that have been screened."""

    @property
    def truth(self) -> Floats:
        """The targets of the validation rows, fold after fold."""
        return np.concatenate([self.y[test] for _, test in self.folds])

    @functools.cached_property
    def correlations(self) -> Floats:
        """Each column's correlation with the target, on a sample that takes only a moment."""
        width = len(self.levels)
        rows = np.random.default_rng(self.seed).permutation(len(self.y))
        rows = rows[: max(100, _CORRELATION_CELLS // width)]
        Z, owners, y = self.encoded("plain", rows, np.arange(width))
        Z, targets = np.clip(np.nan_to_num(Z), -5, 5), targets_of(y, self.n_classes)
        products = np.linalg.norm((targets - targets.mean(axis=0)).T @ Z, axis=0)
        correlations = np.zeros(width)
        np.maximum.at(correlations, owners, products / (Z.std(axis=0) + 1e-9))
        return correlations

    def likeliest(self, columns: Sequence[int], n: int) -> tuple[int, ...]:
        """At most `n` of these columns: those that correlate most with the target."""
        if len(columns) > n:
            order = np.argsort(-self.correlations[list(columns)], kind="stable")
            columns = sorted(columns[i] for i in order[:n])
        return tuple(columns)

    def encoded(self, kind: str, rows: Ints, columns: Ints) -> tuple[Floats, Ints, Floats]:
        """These cells preprocessed, each output's place in `columns`, and the scaled target."""
        y, levels = self.y[rows], self.levels[columns]
        y = y if self.n_classes else TargetScale.of(y, False).forward(y)
        target = Target(y, np.arange(self.n_classes) if self.n_classes else None)
        encoder, Z = fit_preprocessor(kind, self.X[rows], self.levels, columns, target)
        widths = np.array([lookup.shape[1] for lookup in encoder.lookups], np.int64)
        return Z, np.r_[np.flatnonzero(levels == 0), np.flatnonzero(levels).repeat(widths)], y

    @property
    def log_prior(self) -> Floats:
        """The logarithm of each class's share of the rows."""
        counts = np.bincount(self.y.astype(np.int64), minlength=self.n_classes) + 0.5
        return np.asarray(np.log(counts / counts.sum()))


@dataclass(frozen=True, eq=False)
class TargetScale:
    """How a quantity was standardised. With a `shift`, it was added and the logarithm taken."""

    shift: float | None
    centre: float
    spread: float
    highest: float

    @classmethod
    def of(cls, y: Floats, logged: bool) -> TargetScale:
        """Fit the scale to these targets."""
        shift = float(0 if y.min() > 0 else y.mean() / 4 or 1) if logged else None
        z = cls(shift, 0, 1, 0).forward(y)
        return cls(shift, float(z.mean()), float(z.std()) or 1.0, float(z.max()))

    def forward(self, y: Floats) -> Floats:
        """Scale targets. Calling the object does the reverse."""
        z = y if self.shift is None else np.log(np.maximum(y + self.shift, 1e-300))
        return (z - self.centre) / self.spread

    def __call__(self, outputs: Floats) -> Floats:
        z = outputs * self.spread + self.centre
        return z if self.shift is None else np.exp(np.minimum(z, self.highest + 0.1)) - self.shift


@dataclass(frozen=True, eq=False)
class ClassScores:
    """From a predictor's outputs to a score for each class, on the scale of log odds."""

    outputs: str
    seen: Ints
    n_classes: int

    def __call__(self, outputs: Floats) -> Floats:
        if len(self.seen) == 2:
            outputs = np.hstack([0 * outputs if self.outputs == "odds" else 1 - outputs, outputs])
        if self.outputs == "shares":
            outputs = np.log(np.maximum(outputs, 0) + 0.02 / len(self.seen))
        elif self.outputs == "flags":
            outputs = outputs * 2 * np.log(2 * len(self.seen))
        scores = np.repeat(outputs.min(axis=1, keepdims=True) - 3, self.n_classes, axis=1)
        scores[:, self.seen] = outputs
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A pipeline fitted to one set of rows."""

    encoder: Preprocessor
    predictor: Predictor
    link: TargetScale | ClassScores

    def __call__(self, X: Floats) -> Floats:
        """A score for each class, or one column for the quantity."""
        chunks = (X[start : start + _CHUNK] for start in range(0, len(X), _CHUNK))
        return np.vstack([self.link(self.predictor(self.encoder(chunk))) for chunk in chunks])


def fit(
    data: Data, pipeline: Pipeline, columns: Ints, split: Split, stopping: Stopping, clock: Clock
) -> Fitted:
    """Fit every step on the split's training rows. Its other rows only say when to stop."""
    (train, check), (preprocessing, features, model) = split, pipeline.steps
    (learn, outputs), X, y = _LEARNERS[model], data.X[train], data.y[train]
    link: TargetScale | ClassScores
    if data.n_classes:
        seen = np.unique(y).astype(np.int64)
        link, n_classes = ClassScores(outputs, seen, data.n_classes), len(seen)
        check = check[np.isin(data.y[check], seen)]
        y, check_y = (seen.searchsorted(part).astype(np.float64) for part in (y, data.y[check]))
    else:
        link, n_classes = TargetScale.of(y, bool(pipeline["log_target"])), 0
        y, check_y = link.forward(y), link.forward(data.y[check])
    if features == "screen":
        key = train.tobytes(), columns.tobytes()
        if key not in data.rankings:
            order = np.argsort(-usefulness(data, train, columns), kind="stable")
            data.rankings[key] = columns[order]
        columns = np.sort(data.rankings[key][: max(2, round(pipeline["keep"] * len(columns)))])
    target, pieces = Target(y, np.arange(n_classes) if n_classes else None), int(pipeline["pieces"])
    encoder, Z = fit_preprocessor(preprocessing, X, data.levels, columns, target, pieces)
    if np.ptp(y) == 0 or not Z.shape[1]:
        targets = targets_of(y, n_classes)
        return Fitted(encoder, Network((0 * Z.T @ targets,), (targets.mean(axis=0),)), link)
    if features == "pca":
        encoder, Z = rotated(encoder, Z, int(pipeline["components"]), pipeline["whiten"])
    checked = (encoder(data.X[check]), check_y) if len(check) else None
    stopping.next_fold()
    if checked is None and stopping.fixed is None:
        stopping = replace(stopping, fixed=50)
    seed = (data.seed + int(train.sum())) % 2**31
    training = TrainingSet(pipeline, Z, y, n_classes, checked, stopping, clock, seed)
    return Fitted(encoder, learn(training), link)


def usefulness(data: Data, rows: Ints, columns: Ints) -> Floats:
    """Each of these columns' importance to a small forest."""
    Z, owners, y = data.encoded("plain", rows, columns)
    return np.asarray(np.bincount(owners, trees.importances(Z, y, data.n_classes), len(columns)))
