"""The tables on which the agents are pretrained: real ones, and generated ones.

None of the real ones is in the benchmark of the agents, or shares its source with one that is.
"""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks import tables
from benchmarks.harness import Folders
from benchmarks.tables import Table

REAL = {
    "pmlb/backache": ("target", "id"),
    "pmlb/credit_a": ("target",),
    "pmlb/horse_colic": ("target",),
    "pmlb/molecular_biology_promoters": ("target",),
    "pmlb/ring": ("target",),
    "pmlb/spambase": ("target",),
    "pmlb/twonorm": ("target",),
    "costs/churn": ("churn",),
    "costs/heart": ("target",),
    "credit/credit_data": ("Status",),
    "regression/ames": ("SalePrice", "Order", "PID"),
    "survival/rotterdam": ("recur", "pid", "rtime", "dtime", "death"),
    "survival/pbc": ("bili", "id"),
    "uci/housing": ("medv",),
    "uci/wine": ("class",),
    "wide/arcene": ("target",),
    "wide/isolet": ("target",),
    "wide/madelon": ("target",),
    "digits": ("target",),
    "diabetes": ("target",),
}
"""For each table its target, and then the columns that are no features."""
_MOST_COLUMNS, _ROWS = 250, 4000


@cache
def _frame(folders: Folders, name: str) -> pd.DataFrame:
    if "/" not in name:
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    return tables.frame(folders, name).drop(columns=list(REAL[name][1:]))


def real(folders: Folders, rng: np.random.Generator) -> Table:
    """A real table with its own target or, for variety, with another column as the target.

    Tables of more cells are drawn more often, as they hold more different tasks.
    """
    sizes = np.array([min(_frame(folders, name).size, 200_000) for name in REAL]) ** 0.4
    name = str(rng.choice(list(REAL), p=sizes / sizes.sum()))
    frame, target = _frame(folders, name), REAL[name][0]
    if rng.random() < 0.45 and name.rpartition("/")[2] not in ("ring", "twonorm", "madelon"):
        some = frame.iloc[:, rng.permutation(frame.shape[1])[:30]].dropna(axis=1)
        varied = [c for c in some if some[c].value_counts(normalize=True).iloc[0] < 0.93]
        target = rng.choice(varied)
    X, y = frame.drop(columns=target), frame[target]
    if y.dtype.kind not in "fi" or (target == REAL[name][0] and y.nunique() < 30):
        classes = rng.permutation(y.unique())
        y = y.isin(classes[::2]) if len(classes) > 2 and rng.random() < 0.5 else y
        X, y = X[kept := y.isin(classes[:7]) | (y.dtype == bool)], y[kept].astype(str)
    elif (flags := y > y.quantile(rng.uniform(0.4, 0.93))).mean() > 0.04 and rng.random() < 0.6:
        y = flags
    else:
        y = y.clip(*y.quantile([0.005, 0.995])).astype(float) + rng.normal(0, 1e-6, len(y))
    if name == "wide/madelon":  # Its few informative columns would hardly be drawn otherwise.
        X = X.loc[:, X.corr().abs().gt(0.5).sum().gt(1) | (rng.random(X.shape[1]) < 0.15)]
    return X.iloc[:, rng.permutation(X.shape[1])[:_MOST_COLUMNS]], y


def generated(rng: np.random.Generator) -> Table:
    """Columns that read hidden factors, and a target made of curves, products and rules."""
    p = round(12 * 12 ** rng.random())
    factors = rng.standard_normal((max(2, round(p * rng.uniform(0.05, 0.8))), _ROWS))
    loadings = rng.normal(size=(p, len(factors))) * (
        rng.random((p, len(factors))) < 1 / len(factors)
    )
    loadings[np.arange(p), rng.integers(len(factors), size=p)] += 1.5
    X = loadings * rng.lognormal(rng.uniform(-1.5, 1), 0.7, (p, 1)) @ factors
    X = _scaled(X + rng.standard_normal(X.shape))
    if rng.random() < 0.12:  # A spectrum: neighbouring columns are alike.
        X = _scaled(np.cumsum(X, axis=0) + 0.3 * rng.standard_normal(X.shape))
    columns = _recorded(X, rng)
    causes = (factors, X, _scaled(columns))[rng.choice(3, p=[0.4, 0.2, 0.4])]
    outputs = 1 if rng.random() < 0.85 else int(rng.integers(3, 7))
    signals = _scaled(np.array([_signal(causes, rng) for _ in range(outputs)]))
    explained = rng.uniform(0.25, 0.99) if rng.random() < 0.8 else rng.uniform(0.05, 1)
    noisy = signals + (1 / explained - 1) ** 0.5 * rng.standard_normal(signals.shape)
    y = noisy.argmax(axis=0) if outputs > 1 else noisy[0]
    if outputs == 1 and rng.random() < 0.7:
        y = y > np.quantile(y, 0.5 + 0.45 * rng.random() ** 1.5)
    if rng.random() < 0.15:
        columns[rng.random(columns.shape) < 0.3 * rng.random((p, 1)) ** 3] = np.nan
    return pd.DataFrame(columns.T).add_prefix("x"), pd.Series(y)


def _recorded(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column as it is, skewed, mostly zero, rounded, or as a flag."""
    kinds = (
        lambda x: x,
        lambda x: np.exp(x * rng.uniform(0.3, 1.2)),
        lambda x: np.maximum(x - rng.uniform(-0.5, 1.3), 0),
        lambda x: np.round(x * rng.uniform(0.6, 2)),
        lambda x: 1.0 * (x > rng.uniform(-1.7, 1.7)),
    )
    shares = rng.dirichlet([0.8, 0.4, 0.3, 0.4, 0.5])
    return np.array([kinds[rng.choice(len(kinds), p=shares)](column) for column in X])


def _signal(causes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    terms = (
        lambda a, b, c: a,
        lambda a, b, c: np.tanh(2 * (a - rng.normal(0, 0.7))),
        lambda a, b, c: np.abs(a - rng.normal(0, 0.5)),
        lambda a, b, c: (a + rng.normal(0, 0.7)) * (b + rng.normal(0, 0.7)),
        lambda a, b, c: 1.0 * ((a > rng.normal(-0.3, 0.6)) & (b < rng.normal(0.3, 0.6))),
        lambda a, b, c: np.where(a > rng.normal(0, 0.5), b, c),
        lambda a, b, c: np.sign(a - np.median(a) - 1e-9) * np.sign(b - np.median(b) - 1e-9),
    )
    shares = rng.dirichlet([1.2, 0.5, 0.3, 0.3, 0.4, 0.3, 0.1])
    count, decay = round(2 * 20 ** rng.random()), rng.uniform(0.2, 1.3)
    causes = causes[rng.permutation(len(causes))[: max(3, round(count * rng.uniform(0.7, 2)))]]
    values = [
        terms[rng.choice(len(terms), p=shares)](*causes[rng.integers(len(causes), size=3)])
        for _ in range(count)
    ]
    weights = rng.choice([-1, 1], count) / np.arange(1, count + 1) ** decay
    return weights @ _scaled(np.array(values))


def _scaled(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(rows.std(axis=1, keepdims=True), 1e-9)
