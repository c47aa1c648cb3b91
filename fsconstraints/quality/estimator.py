"""The importance of each feature to a scikit-learn estimator or pipeline."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import scale
from sklearn.utils.validation import check_is_fitted

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.encoding import fit_encoder
from fsconstraints.evaluation.estimator import (
    for_outputs,
    labels_for,
    refers_to_columns,
    seeded_clone,
    whole_table,
)
from fsconstraints.quality.base import Quality

_FAILURES = (ValueError, TypeError, KeyError, AttributeError)
_PERMUTED_ROWS = 5_000


def model_importance(estimator: Any, dataset: Dataset, used: Ints, held_out: bool) -> Quality:
    """A fitted estimator is read as it is. Of an unfitted one, a clone is fitted."""
    scores = np.zeros(len(dataset.names))
    if not len(used):
        return Quality("importance", scores)
    try:
        fitted = is_fitted(estimator)
        by_name, notices = (_of_fitted if fitted else _of_clone)(estimator, dataset, used)
    except Error:
        raise
    except _FAILURES as error:
        raise Error(
            f"{type(estimator).__name__} cannot score the features of this {dataset.task} task: "
            f"{error}\nCheck that it suits the task and the columns, or choose a quality by name."
        ) from error
    if fitted and held_out:
        notices += (
            "The model was fitted beforehand. If it saw the held-out rows, their scores are too "
            "high: pass it unfitted.",
        )
    scores[used] = [by_name.get(dataset.names[j], 0.0) for j in used]
    return Quality("importance", np.nan_to_num(scores, posinf=0, neginf=0), notices=notices)


_Measured = tuple[dict[str, float], tuple[str, ...]]
"""Importances by name, and notices."""


def is_fitted(estimator: Any) -> bool:
    """Whether scikit-learn takes the estimator to be fitted."""
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _of_fitted(estimator: Any, dataset: Dataset, used: Ints) -> _Measured:
    names = _fitted_names(estimator, dataset)
    X = dataset.original(names, dataset.train)
    if not hasattr(estimator, "feature_names_in_"):
        X = np.asarray(X)
    elif not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X, columns=names)
    values = _built_in(estimator, X)
    if values is None:
        values = _permuted(
            estimator, X, labels_for(estimator, dataset.target, dataset.train), dataset
        )
    unknown = sorted({dataset.names[j] for j in used} - set(names))
    notice = f"The model was fitted without {len(unknown)} of the features, which score 0"
    notices = (f"{notice}: {listed(unknown)}",) if unknown else ()
    return dict(zip(names, values.tolist(), strict=True)), notices


def _fitted_names(estimator: Any, dataset: Dataset) -> list[str]:
    """The table's columns in the order in which the estimator was given them."""
    known = [*dataset.columns, *dataset.other_columns]
    # LightGBM writes spaces as underscores, and makes up names for the columns of an array.
    spelling = {name.replace(" ", "_"): name for name in known} | {name: name for name in known}
    names = list(map(str, getattr(estimator, "feature_names_in_", ())))
    if all(name == f"Column_{j}" and name not in spelling for j, name in enumerate(names)):
        n = getattr(estimator, "n_features_in_", len(dataset.columns))
        if n != len(dataset.columns):
            raise Error(
                f"The model was fitted on {n} unnamed columns, but the table has "
                f"{len(dataset.columns)} features. Pass it unfitted, or fit it on a DataFrame."
            )
        return list(dataset.columns)
    if absent := [name for name in names if name not in spelling]:
        raise Error(
            f"The model was fitted on a column {absent[0]!r} that the table lacks. "
            "Pass it unfitted, or fit it on this table."
        )
    return [spelling[name] for name in names]


def _of_clone(estimator: Any, dataset: Dataset, used: Ints) -> _Measured:
    model = seeded_clone(estimator, dataset.random_state)
    names = [dataset.names[j] for j in used]
    if refers_to_columns(estimator):
        names, X = list(dataset.columns), whole_table(dataset, set(names), dataset.train)
    else:
        X = dataset.original(names, dataset.train)
    try:
        return dict(zip(names, _fit(model, X, dataset).tolist(), strict=True)), ()
    except _FAILURES:
        encoder, numbers = fit_encoder(dataset.table.pick(used.tolist()), dataset.target, "linear")
        owners = used[encoder.owners]
        with suppress(*_FAILURES):
            totals = np.bincount(owners, _fit(model, numbers, dataset), len(dataset.names))
            notice = (
                f"{type(estimator).__name__} does not take the table as it is, so categories were "
                "encoded as numbers, gaps filled and columns standardised."
            )
            return dict(zip(dataset.names, totals.tolist(), strict=True)), (notice,)
        raise  # Encoding did not help, so the first failure is the one to tell.


def _fit(model: Any, X: Any, dataset: Dataset) -> Floats:
    y = labels_for(model, dataset.target, dataset.train)
    if y.ndim == 2:  # Otherwise the target with the smallest unit would decide alone.
        model, y = for_outputs(model, y), scale(y)
    values = _built_in(clone(model).fit(X, y), X)
    if values is not None:
        return values
    # On the rows it was fitted to, a flexible model seems to need its noise columns too.
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    drops = [
        _permuted(clone(model).fit(rows[train], y[train]), rows[test], y[test], dataset)
        for train, test in dataset.folds(3, quiet=True)
    ]
    return np.asarray(np.mean(drops, axis=0))


def _built_in(model: Any, X: Any) -> Floats | None:
    """The model's own importances, if it has them and they belong to the columns of `X`."""
    final = model[-1] if isinstance(model, Pipeline) else model
    if not hasattr(final, "feature_importances_") and not hasattr(final, "coef_"):
        return None
    values, places = np.zeros(X.shape[1]), np.arange(X.shape[1])
    if isinstance(model, Pipeline) and len(model) > 1:
        inputs = pd.Index(getattr(model, "feature_names_in_", [f"x{j}" for j in places]))
        try:
            places = inputs.get_indexer(model[:-1].get_feature_names_out())
        except (AttributeError, ValueError):
            return None
        if (places < 0).any():
            return None
        X = model[:-1].transform(X)
    if hasattr(final, "feature_importances_"):
        own = np.asarray(final.feature_importances_, np.float64)
    else:
        spread = np.nanstd(np.asarray(X, np.float64), axis=0)
        own = np.linalg.norm(np.atleast_2d(final.coef_), axis=0) * spread
    np.add.at(values, places, own)
    return values


def _permuted(model: Any, X: Any, y: Any, dataset: Dataset) -> Floats:
    """How much the score drops when each column is shuffled."""
    result = permutation_importance(
        model,
        X,
        y,
        scoring=_brier if hasattr(model, "predict_proba") else None,
        random_state=dataset.random_state % 2**32,
        max_samples=min(len(y), _PERMUTED_ROWS),
    )
    return np.asarray(np.maximum(result.importances_mean, 0))


def _brier(model: Any, X: Any, y: Any) -> float:
    """Unlike accuracy, this moves even when a rare class is never the likeliest."""
    return -float(np.mean((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2))
