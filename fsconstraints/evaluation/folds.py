"""The folds that every set is scored on. They lie within the training rows."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import Split, copies_apart, make_folds

_FORMS = "a number of folds, a scikit-learn splitter, or pairs of training and test row positions"


def folds_for(dataset: Dataset, cv: Any) -> list[Split]:
    """Turn a `cv` argument into folds of the dataset's rows, and refuse any that would leak."""
    folds = _asked_folds(dataset, cv)
    return with_events(dataset, folds) if dataset.task == "survival" else folds


def with_events(dataset: Dataset, folds: list[Split]) -> list[Split]:
    """The folds with an event on both sides, as concordance and a survival model need."""
    kept = [fold for fold in folds if all(dataset.target.take(rows).varies for rows in fold)]
    if not kept:
        raise Error("There are too few events: no fold has one both to learn from and to test on.")
    return kept


def _asked_folds(dataset: Dataset, cv: Any) -> list[Split]:
    if cv is None or isinstance(cv, numbers.Number):
        return dataset.folds(5 if cv is None else cv)  # type: ignore[arg-type]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise Error(f"cv must be {_FORMS}, not {cv!r}.")
    try:
        folds = _by_splitter(dataset, cv) if hasattr(cv, "split") else _as_given(dataset, cv)
    except (ValueError, TypeError, IndexError) as error:
        raise Error(f"cv gives no folds: {error}\nIt must be {_FORMS}.") from None
    folds = _non_empty(folds)
    for fold in folds:
        _refuse_leaks(dataset, *fold)
    folds = _non_empty(copies_apart(dataset.design, fold) for fold in folds)
    if not folds:
        raise Error("cv gives no fold with both training and test rows. Is it a used generator?")
    return folds


def _non_empty(folds: Iterable[Split]) -> list[Split]:
    return [(train, test) for train, test in folds if len(train) and len(test)]


def full_folds(dataset: Dataset, n: int) -> list[Split]:
    """Make `n` folds even if a class is too rare to be in each, as a pooled loss allows."""
    design, rows = dataset.design.take(dataset.train), dataset.train
    if (classes := design.classes) is not None and design.groups is None:
        once = slice(None) if design.copies is None else np.unique(design.copies, True)[1]
        rare = np.flatnonzero(np.bincount(classes[once])[classes] < n)
        apart = classes.copy()  # Each such row as a class of its own, which is dealt in turn.
        apart[rare[np.argsort(classes[rare], kind="stable")]] = (
            classes.max() + 1 + np.arange(len(rare))
        )
        design = replace(design, classes=apart)
    folds, reason = make_folds(design, n, dataset.random_state)
    if not folds:
        raise Error(f"The rows cannot be split into folds: {reason}.")
    return [(rows[train], rows[test]) for train, test in folds]


def _by_splitter(dataset: Dataset, splitter: Any) -> list[Split]:
    design, rows = dataset.design, dataset.train
    if design.time is not None:
        rows = rows[np.argsort(design.time[rows], kind="stable")]
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = dataset.random_state % 2**32
    X, y = dataset.original(dataset.columns, rows), dataset.original_target(rows)
    if dataset.target.events is not None:
        y = dataset.target.events[rows]
    groups = None if design.groups is None else design.groups[rows]
    return [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]


def _as_given(dataset: Dataset, pairs: Iterable[Any]) -> list[Split]:
    """Map the user's row positions to the dataset's, leaving out held-out and dropped rows."""
    place = np.full(len(dataset._frame), -1)
    place[dataset._source_rows(dataset.train)] = dataset.train

    def kept(positions: Any) -> Ints:
        rows: Ints = place[np.asarray(positions)] if len(positions) else place[:0]
        return rows[rows >= 0]

    return [(kept(train), kept(test)) for train, test in pairs]


def _refuse_leaks(dataset: Dataset, train: Ints, test: Ints) -> None:
    groups, time = dataset.design.groups, dataset.design.time
    if np.isin(test, train).any():
        raise Error("cv tests on rows that it also trains on. Keep the two parts of a fold apart.")
    if groups is not None and np.isin(groups[test], groups[train]).any():
        raise Error(
            "cv puts rows of one group on both sides of a fold. Give a number of folds, or a "
            "splitter for groups, such as GroupKFold."
        )
    if time is not None and time[train].max() > time[test].min():
        raise Error(
            "cv tests on rows that are earlier than some it trains on. Give a number of folds, "
            "or TimeSeriesSplit."
        )
