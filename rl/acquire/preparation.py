"""From what `fit` is given to lessons: the schema, the labels, the split and the tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.reader_json import read_json
from fsconstraints.data.table import Values, as_series
from fsconstraints.errors import Error, suggest
from fsconstraints.rl.acquire.cells import LISTS, labels_in
from fsconstraints.rl.acquire.lessons import Lessons
from fsconstraints.rl.acquire.records import (
    Given,
    Items,
    as_given,
    check_present,
    rows_of,
    summary,
    take_apart,
)
from fsconstraints.rl.acquire.schema import Described, Schema, described, infer
from fsconstraints.rl.acquire.terms import Terms
from fsconstraints.rl.acquire.tokens import Coder, fit_coders, tokenise

_VALIDATION_SHARE = 0.2
_VALIDATION_CASES = 4000


@dataclass(frozen=True, eq=False)
class Labelled:
    cases: Given
    y: pd.Series[Any]
    groups: pd.Series[Any] | None
    kept: Ints
    """Where these cases stood among those given, some of which had no label."""


def labelled(X: Any, y: Any, groups: Any = None) -> Labelled:
    cases = as_given(X)
    labels = _for_each(cases, y, "the target y")
    if not len(kept := np.flatnonzero(labels.notna())):
        raise Error("There is no case with a label.")
    return Labelled(
        cases if len(kept) == len(cases) else rows_of(cases, kept),
        labels.iloc[kept].infer_objects(),
        None if groups is None else _for_each(cases, groups, "the groups").iloc[kept].rename(None),
        kept,
    )


def _for_each(cases: Given, given: Any, role: str) -> pd.Series[Any]:
    series = _field_of(cases, given) if isinstance(given, str) else as_series(given)
    if series is None or len(series) != len(cases):
        raise Error(
            f"Give {role} as a field's name, or a value for each of the {len(cases):,} cases."
        )
    return series


def has_values(cases: Given, name: str) -> bool:
    return name in _keys(cases) and bool(_field_of(cases, name).notna().any())


def _keys(cases: Given) -> set[str]:
    return set(cases.columns) if isinstance(cases, pd.DataFrame) else set().union(*cases)


def _field_of(cases: Given, name: str) -> pd.Series[Any]:
    if name not in (keys := _keys(cases)):
        raise Error(f"No field is named {name!r}.{suggest(name, map(str, keys))}")
    if isinstance(cases, pd.DataFrame):
        return cases[name]
    values = pd.Series([case.get(name) for case in cases], dtype=object, name=name)
    if any(isinstance(value, (Mapping, *LISTS)) for value in values):
        raise Error(f"The field {name!r} must hold one plain value in each record.")
    return values


def read_schema(schema: Any) -> Described | None:
    if schema is None:
        return None
    return described(schema if isinstance(schema, Mapping) else read_json(schema))


def class_numbers(classes: Values, y: pd.Series[Any]) -> Ints:
    """Each label's place among the classes, or -1. A label is the same as text and as a number."""
    codes, names = labels_in(y)
    places, known = labels_in(pd.Series(classes))
    numbers = {known[place]: number for number, place in enumerate(places)}
    return np.array([*(numbers.get(name, -1) for name in names), -1], np.int64)[codes]


@dataclass(frozen=True, eq=False)
class Prepared:
    lessons: Lessons
    coders: list[list[Coder]]
    classes: Values


def prepare(
    training: Labelled,
    validation: Labelled | None,
    given: Schema | None,
    terms: Terms,
    skip: Sequence[str],
    class_weight: Any,
    seed: int,
) -> Prepared:
    """The fields in `skip` are no features: the target, and those that the user ignores."""
    n = len(training.cases)
    schema = infer(training.cases, skip) if given is None else given.without(skip)
    _check_known(training.cases, skip)
    if not schema.fields:
        raise Error("There is no field besides the target.")
    check_present(schema, training.cases, ())
    if validation is not None:
        check_present(schema, validation.cases, ())
    levels = take_apart(schema, _joined(training, validation))
    dataset = Dataset(
        summary(schema, levels).iloc[:n], training.y.rename(None), task="classification",
        groups=training.groups, random_state=seed,
        holdout=None if validation else min(_VALIDATION_SHARE, _VALIDATION_CASES / n),
    )  # fmt: skip
    shop = terms.shop(
        schema, dataset, {} if given else _left_out(schema, levels, dataset, training)
    )
    classes = _classes(dataset)
    labels, checked = class_numbers(classes, training.y), dataset.test
    if validation is not None:
        labels = np.concatenate([labels, class_numbers(classes, validation.y)])
        if not len(checked := n + np.flatnonzero(labels[n:] >= 0)):
            raise Error("No validation case has a label that the training cases have.")
    weights = _class_weights(class_weight, classes, labels[dataset.train])
    shares = np.zeros(len(labels))
    shares[dataset.train] = weights[labels[dataset.train]]
    coders = fit_coders(schema, levels, labels, shares, shop.unread)
    tokens, rng = tokenise(coders, levels), np.random.default_rng(seed)
    lessons = Lessons(shop, tokens, labels, weights, dataset.train, checked, rng)
    return Prepared(lessons, coders, classes)


def _check_known(cases: Given, names: Sequence[str]) -> None:
    """A misspelt name must not let the field in."""
    if unknown := set(names) - _keys(cases):
        paths = {
            field.name for field in infer(cases, [n for n in names if n not in unknown]).fields
        }
        for name in sorted(unknown):
            if not any(f"{path}.".startswith(f"{name}.") for path in paths):
                raise Error(f"There is no field {name!r} to ignore.{suggest(name, paths)}")


def _joined(training: Labelled, validation: Labelled | None) -> Given:
    if validation is None:
        return training.cases
    parts = training.cases, validation.cases
    if all(isinstance(part, pd.DataFrame) for part in parts):
        return pd.concat(parts, ignore_index=True)
    lists: Any = (p.to_dict("records") if isinstance(p, pd.DataFrame) else p for p in parts)
    return [record for part in lists for record in part]


def _left_out(
    schema: Schema, levels: Sequence[Items], dataset: Dataset, training: Labelled
) -> dict[str, str]:
    """Records often bring their label along, under a name that `y` does not tell."""
    found, reasons = {}, {dataset.names[j]: reason for j, reason in dataset.left_out.items()}
    codes, labels = labels_in(training.y)
    for field, column in zip(schema.levels[0].fields, levels[0].columns, strict=True):
        if field.kind == "list":
            continue
        if field.name in reasons:
            found[field.name] = reasons[field.name]
        elif not isinstance(training.cases, pd.DataFrame) or field.name == str(training.y.name):
            own_codes, own_labels = labels_in(column.iloc[: len(codes)])
            if own_labels == labels and np.array_equal(own_codes, codes):
                found[field.name] = "a copy of the target"
    return found


def _classes(dataset: Dataset) -> Values:
    classes = pd.Series(dataset.target.classes).infer_objects()
    return np.array(
        sorted(classes, key=lambda c: (isinstance(c, str), c)), classes.to_numpy().dtype
    )


def _class_weights(class_weight: Any, classes: Values, labels: Ints) -> Floats:
    counts = np.maximum(np.bincount(labels, minlength=len(classes)), 1)
    weights = np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        weights /= counts
    elif isinstance(class_weight, Mapping):
        numbers = class_numbers(classes, pd.Series(list(class_weight), dtype=object))
        given = pd.to_numeric(pd.Series(list(class_weight.values())), errors="coerce")
        if (numbers < 0).any() or not given.between(0, np.inf, "neither").all():
            raise Error(f"class_weight must give positive numbers to labels in {classes.tolist()}.")
        weights[numbers] = given
    elif class_weight is not None:
        raise Error(f'class_weight is "balanced" or a weight by label, not {class_weight!r}.')
    return np.asarray(weights / weights[labels].mean())
