"""Other ways to make ten features. Each returns them for the training rows, then the test rows."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from typing import Any
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import StratifiedKFold

from benchmarks.engineer_tables import Split

COUNT = 10
SMALL = 4000


def _both(given: Split) -> pd.DataFrame:
    return pd.concat([given.X, given.X_test], ignore_index=True)


def _numbers(given: Split) -> np.ndarray:
    known = given.X.select_dtypes("number")
    return _both(given)[known.columns].fillna(known.median()).to_numpy(float)


def none(given: Split, seed: int) -> pd.DataFrame:
    return _both(given)[[]]


def quick_score(maker: Any, candidate: Any, y: Any, y_valid: Any, *starts_and_loss: Any) -> float:
    """OpenFE's score of one candidate, without the wrappers that take most of its time."""
    start, start_valid, loss = starts_and_loss
    values = candidate.data
    categories = [0] if values.dtype == "category" else []
    values = values.cat.codes.replace(-1, np.nan) if categories else values
    classes = start.shape[1] if maker.metric == "multi_logloss" else 1
    objective = {"rmse": "regression", "binary_logloss": "binary"}.get(maker.metric, "multiclass")
    options = {"objective": objective, "num_class": classes, "metric": maker.metric, "seed": 1}
    options |= {"num_leaves": 16, "deterministic": True, "num_threads": 1, "verbose": -1}

    def part(target: Any, scores: Any, reference: Any = None) -> lightgbm.Dataset:
        column = values.loc[target.index].to_numpy(float)[:, None]
        return lightgbm.Dataset(
            column, target.to_numpy().ravel(), reference, init_score=scores.to_numpy(),
            categorical_feature=categories, params=options,
        )  # fmt: skip

    taught = part(y, start)
    booster = lightgbm.Booster(options, taught).add_valid(part(y_valid, start_valid, taught), "")
    losses: list[float] = []
    while len(losses) < 100 and (len(losses) < 4 or min(losses[-3:]) < min(losses[:-3])):
        booster.update()
        losses.append(booster.eval_valid()[0][2])
    return float(loss - min(losses))


def openfe(given: Split, seed: int) -> pd.DataFrame:
    """Its first halving round sees an eighth of the rows. On a small table that is too few for a
    tree to split, and nearly every candidate is lost, so there it gets all rows at once, and
    `quick_score`. Large tables, on which it is timed, run as released.
    """
    from openfe import OpenFE

    table = _both(given)
    table.columns = [f"c{j}" for j in range(table.shape[1])]  # It parses names as formulas.
    categories = table if given.coded else table.select_dtypes(exclude="number")
    table = table.astype(dict.fromkeys(categories, "category"))
    X, X_test = table[: len(given.X)].copy(), table[len(given.X) :].copy()
    small = len(X) < SMALL
    options: dict[str, Any] = {"n_data_blocks": 1} if small else {}
    if given.classes:  # Its own split fails on a class of two rows.
        parts = next(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, given.y))
        options |= {"train_index": X.index[parts[0]], "val_index": X.index[parts[1]]}
    # scikit-learn has since dropped the argument `squared`.
    rmse = mock.patch(
        "openfe.openfe.mean_squared_error", lambda a, b, squared: root_mean_squared_error(a, b)
    )
    # And pandas has since stopped giving a group to each unseen category.
    groupby = functools.partialmethod(pd.Series.groupby, observed=False)
    with (
        rmse,
        mock.patch.object(pd.Series, "groupby", groupby),
        mock.patch.object(OpenFE, "_evaluate", quick_score if small else OpenFE._evaluate),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(None),
    ):
        maker = OpenFE()
        task = "classification" if given.classes else "regression"
        found = maker.fit(X, pd.DataFrame({"y": given.y}), task, seed=seed, **options)
        wider = maker.transform(X, X_test, found[:COUNT], n_jobs=1)
    return pd.concat(wider, ignore_index=True).drop(columns=table.columns)


def gplearn(given: Split, seed: int) -> pd.DataFrame:
    from gplearn.genetic import SymbolicTransformer

    X = _numbers(given)
    maker = SymbolicTransformer(n_components=COUNT, random_state=seed)
    return pd.DataFrame(maker.fit(X[: len(given.X)], given.y).transform(X))


def random_formulas(given: Split, seed: int) -> pd.DataFrame:
    """Trees of two to four columns, held to the range that they take on the training rows."""
    X, rng = _numbers(given), np.random.default_rng(seed)
    operators = (np.add, np.subtract, np.multiply, lambda a, b: a / np.where(b == 0, np.inf, b))

    def grow(leaves: int) -> np.ndarray:
        if leaves == 1:
            return X[:, rng.integers(X.shape[1])]
        left = int(rng.integers(1, leaves))
        return operators[rng.integers(4)](grow(left), grow(leaves - left))

    made = np.column_stack([grow(int(rng.integers(2, 5))) for _ in range(COUNT)])
    known = made[: len(given.X)]
    return pd.DataFrame(made.clip(known.min(axis=0), known.max(axis=0)))
