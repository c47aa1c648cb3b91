"""Scores that the user brings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.data.dataset import Dataset
from fsconstraints.quality.base import Quality


def quality_from_scores(relevance: Any, redundancy: Any = None) -> tuple[list[str], Quality]:
    """The features' names in the order given, and their quality: mRMR if there is `redundancy`."""
    columns, values = _named(relevance)
    if not columns:
        raise Error("There are no scores. Give one for each feature.")
    order = np.array(sorted(range(len(columns)), key=columns.__getitem__))
    scores = _finite(values, columns)[order]
    if redundancy is None:
        return columns, Quality("scores", scores)
    pairs = Pairwise.of_matrix(_matrix(redundancy, columns, order))
    return columns, Quality("mrmr", scores, "mrmr", pairs)


def given(scores: Any, dataset: Dataset, used: Ints) -> Quality:
    """Scores matched to a table by name. Those of other columns are not read."""
    labels, values = _named(scores)
    wanted = [dataset.names[j] for j in used]
    matched = np.zeros(len(dataset.names))
    matched[used] = _finite(values[_places(wanted, labels, "The scores have")], wanted)
    return Quality("scores", matched)


def _named(scores: Any) -> tuple[list[str], Floats]:
    if isinstance(scores, Mapping):
        labels, values = list(scores), _numbers(list(scores.values()), "scores")
    else:
        values = _numbers(scores, "scores")
        named = isinstance(scores, pd.Series)
        labels = scores.index.tolist() if named else [f"x{j}" for j in range(values.size)]
    if values.ndim != 1:
        raise Error("Give one score for each feature, as a Series, a mapping or a 1-d array.")
    return _names(labels), values


def _names(labels: Sequence[object]) -> list[str]:
    names = list(map(str, labels))
    if len(set(names)) < len(names):
        Catalog(names)  # Raises the error that names both positions.
    return names


def _numbers(values: Any, what: str) -> Floats:
    try:
        plain = values.to_numpy() if isinstance(values, pd.Series | pd.DataFrame) else values
        return np.asarray(plain, np.float64)
    except (TypeError, ValueError):
        raise Error(f"The {what} must all be numbers. Replace any text or empty cells.") from None


def _finite(values: Floats, names: Sequence[str]) -> Floats:
    if not np.isfinite(values).all():
        j = int(np.isfinite(values).argmin())
        raise Error(f"The score of {names[j]!r} is {values[j]}. Give it a finite number.")
    return values


def _places(wanted: Sequence[str], labels: Sequence[str], owner: str) -> Ints:
    place = {label: i for i, label in enumerate(labels)}
    try:
        return np.array([place[name] for name in wanted], np.int64)
    except KeyError as absent:
        name = absent.args[0]
        hint = suggest(name, set(labels) - set(wanted))
        raise Error(f"{owner} no entry for the feature {name!r}. Add one.{hint}") from None


def _matrix(redundancy: Any, columns: list[str], order: Ints) -> Floats:
    """By feature number, symmetric, and zero on the diagonal."""
    values, n = _numbers(redundancy, "redundancies"), len(columns)
    rows = across = order
    if isinstance(redundancy, pd.DataFrame):
        rows, across = (
            _places(columns, _names(axis.tolist()), f"The redundancy's {side} have")[order]
            for side, axis in (("rows", redundancy.index), ("columns", redundancy.columns))
        )
    elif values.shape != (n, n):
        raise Error(f"The redundancy must be {n} by {n}, like the scores, not {values.shape}.")
    matrix = values.take(rows, axis=0).take(across, axis=1)
    np.fill_diagonal(matrix, 0)
    if not np.isfinite(matrix).all():
        i, j = np.argwhere(~np.isfinite(matrix))[0]
        raise Error(
            f"The redundancy of {columns[order[i]]!r} and {columns[order[j]]!r} is "
            f"{matrix[i, j]}. Give it a finite number."
        )
    return (matrix + matrix.T) / 2
