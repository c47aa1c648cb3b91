"""The cases that have a label, their classes, and how much each class counts."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.outcomes import as_survival
from fsconstraints.data.schema import labels_in
from fsconstraints.data.table import Values, as_series
from fsconstraints.rl.acquire.records import Cases, as_cases, keys_of, rows_of
from fsconstraints.rl.acquire.schema import LISTS

_FEWEST_TO_BALANCE = 10
"""A class with fewer cases gets no extra weight by default."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """The cases that have a label, with their labels and groups."""

    cases: Cases
    y: pd.Series[Any]
    groups: pd.Series[Any] | None
    kept: Ints
    """Where these cases stood among those given, some of which had no label."""


def labelled(X: Any, y: Any, groups: Any = None) -> Labelled:
    """Pair the cases with their labels and groups, and drop those that have no label."""
    cases = as_cases(X)
    labels = _for_each(cases, y, "the target y")
    codes = labels_in(labels)[0]
    if not len(kept := np.flatnonzero(codes >= 0)):
        raise Error("There is no case with a label.")
    _, firsts, alike = np.unique(codes[kept], return_index=True, return_inverse=True)
    return Labelled(
        cases if len(kept) == len(cases) else rows_of(cases, kept),
        labels.iloc[kept[firsts][alike]].infer_objects(),  # One spelling for each class.
        None if groups is None else _for_each(cases, groups, "the groups").iloc[kept].rename(None),
        kept,
    )


def name_in(given: object) -> str | None:
    """Return the field name that an argument gives, or None if it holds the values itself."""
    return str(given) if isinstance(given, str | numbers.Integral) else None


def has_values(cases: Cases, name: str) -> bool:
    """Whether any case has a value in this top-level field."""
    return name in keys_of(cases) and bool(labels_in(_field_of(cases, name))[1])


def classes_of(y: pd.Series[Any]) -> Values:
    """Return the distinct labels in order, numbers before text."""
    classes = pd.Series(np.asarray(y.unique())).infer_objects()
    ordered = sorted(classes, key=lambda label: (isinstance(label, str), label))
    return np.array(ordered, classes.to_numpy().dtype)


def class_numbers(classes: Values, y: pd.Series[Any]) -> Ints:
    """Each label's place among the classes, or -1. A label is the same as text and as a number."""
    codes, names = labels_in(y)
    places = {name: place for place, name in enumerate(labels_in(pd.Series(classes))[1])}
    return np.array([*(places.get(name, -1) for name in names), -1], np.int64)[codes]


def class_weights(class_weight: Any, classes: Values, labels: Ints) -> Floats:
    """Return each class's weight, scaled so that the mean over the cases is 1."""
    weights = np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        weights /= np.maximum(np.bincount(labels, minlength=len(classes)), 1)
    elif isinstance(class_weight, Mapping):
        places = class_numbers(classes, pd.Series(list(class_weight), dtype=object))
        given = pd.to_numeric(pd.Series(list(class_weight.values())), errors="coerce")
        if (places < 0).any() or not given.between(0, np.inf, "neither").all():
            raise Error(f"class_weight must give positive numbers to labels in {classes.tolist()}.")
        weights[places] = given
    elif class_weight is not None:
        raise Error(f'class_weight is "balanced" or a weight by label, not {class_weight!r}.')
    return np.asarray(weights / weights[labels].mean())


def balanced_weights(classes: Values, labels: Ints) -> Floats:
    """Weigh all classes alike, except for stray labels, whose noise would decide what is bought."""
    weights = class_weights("balanced", classes, labels)
    weights[np.bincount(labels, minlength=len(classes)) < _FEWEST_TO_BALANCE] = weights.min()
    return np.asarray(weights / weights[labels].mean())


def _for_each(cases: Cases, given: Any, role: str) -> pd.Series[Any]:
    if as_survival(given) is not None:
        raise Error(f"Give {role} as one value for each case. Survival cannot be learnt here.")
    series = as_series(given) if (name := name_in(given)) is None else _field_of(cases, name)
    if series is None or len(series) != len(cases):
        raise Error(
            f"Give {role} as a field's name, or a value for each of the {len(cases):,} cases."
        )
    return series


def _field_of(cases: Cases, name: str) -> pd.Series[Any]:
    if name not in (keys := keys_of(cases)):
        raise Error(f"No column or top field is named {name!r}.{suggest(name, map(str, keys))}")
    if isinstance(cases, pd.DataFrame):
        return cases[name]
    values = pd.Series([case.get(name) for case in cases], dtype=object, name=name)
    if any(isinstance(value, (Mapping, *LISTS)) for value in values):
        raise Error(f"The field {name!r} must hold one plain value in each record.")
    return values
