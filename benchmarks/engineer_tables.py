"""The tables, outer splits and models by which made features are judged, whoever made them."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import Folders

SPLITS = range(3)
NETWORK_SEEDS = range(5)
TIMED = "generated 5,000 x 30"
LATER = ["surgical_lesion", "lesion_type_1", "lesion_type_2", "lesion_type_3", "cp_data"]
# The target, whether it holds classes, and the identifiers and columns that leak it.
UCI = {
    "iris": ("species", True, []),
    "bupa": ("drinks", False, ["selector"]),
    "auto_mpg": ("mpg", False, ["name"]),
    "pima": ("class", True, []),
    "glass": ("type", True, ["id"]),
    "abalone": ("rings", False, []),
    "housing": ("medv", False, []),
    "wine": ("class", True, []),
    "crx": ("a16", True, []),
    "forestfires": ("area", False, []),
    "heart": ("num", True, []),
    "wdbc": ("diagnosis", True, ["id"]),
    "hepatitis": ("class", True, []),
    "wpbc": ("outcome", True, ["id", "time"]),
    "horse": ("outcome", True, ["hospital_num", *LATER]),
    "soybean_large": ("type", True, []),
}


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classes: int
    """0 for regression."""
    coded: bool = False
    """Whether every column holds categories as numbers, which a maker of features may be told."""


def _uci(folders: Folders, name: str) -> tuple[pd.DataFrame, pd.Series, bool]:
    target, classified, dropped = UCI[name]
    frame = pd.read_csv(folders.data / "uci" / f"{name}.csv.gz", na_values="?")
    frame = frame.dropna(subset=target)
    if classified:
        frame = frame[frame.groupby(target)[target].transform("size") >= len(SPLITS)]
    return frame.drop(columns=[target, *dropped]), frame[target], classified


def _generated() -> Split:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (7500, 30))).add_prefix("x")
    signal = X.x0 / X.x1 + 0.3 * (X.x2 - X.x3) * (X.x4 - 3) + np.log(X.x5) + 0.2 * X.x6
    y = (signal + 0.5 * rng.standard_normal(len(X))).to_numpy()
    return Split(X[:5000], y[:5000], X[5000:], y[5000:], 0)


def third(X: pd.DataFrame, target: pd.Series, classified: bool, number: int) -> Split:
    """The three test parts are disjoint, so each row is tested once."""
    y = pd.factorize(target, sort=True)[0] if classified else target.to_numpy(float)
    folds = (StratifiedKFold if classified else KFold)(len(SPLITS), shuffle=True, random_state=0)
    train, test = list(folds.split(X, y))[number]
    X = X.reset_index(drop=True)
    return Split(X.iloc[train], y[train], X.iloc[test], y[test], int(classified * (y.max() + 1)))


@cache
def split(folders: Folders, name: str, number: int) -> Split:
    if name == TIMED:
        return _generated()
    return replace(third(*_uci(folders, name), number), coded=name == "soybean_large")


def scaled(X: pd.DataFrame, X_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Numbers filled and standardised, and categories one-hot, by the training rows alone."""
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False),
    )
    return encoder.fit_transform(X), encoder.transform(X_test)


def _predict(model: Any, X: Any, classes: int) -> np.ndarray:
    return model.predict_proba(X) if classes else model.predict(X)[:, None]


def squared_errors(predicted: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """By row. For classes it is that of the probabilities: the Brier score."""
    return ((predicted - (np.eye(classes)[y] if classes else y[:, None])) ** 2).sum(axis=1)


def _stopped_network(X: np.ndarray, y: np.ndarray, classes: int, seed: int) -> Any:
    """Stopped by the error on a fifth of the rows. scikit-learn's own rule watches accuracy."""
    order = np.random.default_rng(seed).permutation(len(X))
    watched, taught = np.split(order, [len(X) // 5])
    model = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=(64, 32),
        learning_rate_init=0.003,
        batch_size=32,
        random_state=np.random.RandomState(seed),
    )
    labels = {"classes": np.arange(classes)} if classes else {}
    best, lowest, last = model, np.inf, 0
    for epoch in range(300):
        model.partial_fit(X[taught], y[taught], **labels)
        error = squared_errors(_predict(model, X[watched], classes), y[watched], classes).mean()
        if error < lowest:
            best, lowest, last = deepcopy(model), error, epoch
        elif epoch - last >= 10:
            break
    return best


def network(given: Split) -> list[np.ndarray]:
    X, X_test = scaled(given.X, given.X_test)
    if given.classes:
        models = (_stopped_network(X, given.y, given.classes, seed) for seed in NETWORK_SEEDS)
        return [model.predict_proba(X_test) for model in models]
    mean, spread = given.y.mean(), given.y.std()
    models = (_stopped_network(X, (given.y - mean) / spread, 0, seed) for seed in NETWORK_SEEDS)
    return [mean + spread * _predict(model, X_test, 0) for model in models]


def linear(given: Split) -> list[np.ndarray]:
    X, X_test = scaled(given.X, given.X_test)
    strengths = np.logspace(-2, 3, 6)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    model = (
        LogisticRegressionCV(Cs=1 / strengths, cv=folds, scoring="neg_brier_score", max_iter=300)
        if given.classes
        else RidgeCV(strengths)
    )
    return [_predict(model.fit(X, given.y), X_test, given.classes)]


def lightgbm(given: Split) -> list[np.ndarray]:
    X, X_test = scaled(given.X, given.X_test)
    model = (LGBMClassifier if given.classes else LGBMRegressor)(
        learning_rate=0.05, num_leaves=15, colsample_bytree=0.8, n_jobs=1, verbose=-1
    )
    return [_predict(model.fit(X, given.y), X_test, given.classes)]


MODELS = (network, linear, lightgbm)


def row_errors(given: Split, model: Any) -> np.ndarray:
    """The squared error of each test row, averaged over the model's seeds."""
    errors = [squared_errors(found, given.y_test, given.classes) for found in model(given)]
    return np.mean(errors, axis=0)
