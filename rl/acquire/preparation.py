"""Turns the cases given to `fit` into training data, and leaves out fields unfit to buy."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import labels_in
from fsconstraints.data.table import Values
from fsconstraints.rl.acquire.binding import CostModelBuilder
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.episodes import Episodes
from fsconstraints.rl.acquire.labels import Labelled, class_numbers, class_weights, classes_of
from fsconstraints.rl.acquire.records import Cases, Items, check_present, flatten, keys_of, summary
from fsconstraints.rl.acquire.schema import Schema, infer
from fsconstraints.rl.acquire.tokens import FieldEncoder, Tokens, fit_encoders, tokenise
from fsconstraints.runtime.clock import Clock

_POOL_CELLS = 4_000_000
_VALIDATION_SHARE = 0.2
_VALIDATION_CASES = 2000
_STEPS_SHARE = 0.3
_OVERTIME = 0.8
"""Seconds past the time limit after which reading the cases is given up."""
_SENTENCE = 3
"""With this many words on average, text that never repeats is prose and no identifier."""


@dataclass(frozen=True, eq=False)
class TableData:
    """The labelled rows of a flat table, which are cross-validated.

    The rows of `dataset` come first in `items` and `labels`, and then any validation cases.
    """

    costs: CostModel
    dataset: Dataset
    items: Items
    encoders: Sequence[FieldEncoder]
    classes: Values
    labels: Ints
    weights: Floats
    validation: Ints
    """The cases that choose the policy: those given for it, or else the training rows."""
    hurried: bool

    def full_cost(self) -> float:
        """The cost of all that is not forbidden."""
        return self.costs.total(~self.costs.banned)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The encoded, labelled cases, and their split into training and validation cases."""

    costs: CostModel
    encoders: Sequence[Sequence[FieldEncoder]]
    tokens: Sequence[Tokens]
    classes: Values
    labels: Ints
    weights: Floats
    """How much a right answer counts for each class. Their mean over the cases is 1."""
    train: Ints
    validation: Ints
    rng: np.random.Generator
    hurried: bool
    """Whether time was too short to look for the steps of every number."""

    def episodes(self, cases: Ints) -> Episodes:
        """Start an episode for each of these cases."""
        return Episodes(self.costs, self.tokens, cases)

    def draw(self, n: int) -> Episodes:
        """Start episodes on up to `n` random training cases, drawn by their class weights."""
        chances = self.weights[self.labels[self.train]]
        cases = self.rng.choice(self.train, self.fitting(n), p=chances / chances.sum())
        return self.episodes(cases)

    def fitting(self, n: int) -> int:
        """Reduce a number of episodes, if the records are so large that they would fill memory."""
        cells = sum(len(level.cells) for level in self.tokens) / len(self.labels)
        return min(n, max(n // 16, int(_POOL_CELLS / cells)))

    def full_cost(self) -> float:
        """The mean cost of a training case if all that is not forbidden is bought."""
        costs, pool = self.costs, self.episodes(self.train)
        items = (np.count_nonzero(~blank) / len(pool) for blank in pool.blank)
        prices = (costs.amounts(costs.prices[level.numbers].sum()) for level in pool.levels)
        fees = costs.cost.constant + sum(term.weight for term in costs.cost.terms)
        return float(np.dot(list(items), list(prices)) + fees)

    def labels_of(self, pool: Episodes) -> Ints:
        return self.labels[pool.source[0]]


def prepare(
    training: Labelled,
    validation: Labelled | None,
    given: Schema | None,
    builder: CostModelBuilder,
    skip: Sequence[str],
    class_weight: Any,
    seed: int,
    method: str,
) -> TrainingData | TableData:
    """Infer the fields, bind the costs, split the cases and encode them.

    The fields in `skip` are not features: they are the target, and those that the user ignores.
    """
    n, for_steps = len(training.cases), builder.clock.share(_STEPS_SHARE)
    late = Clock(builder.clock.remaining + _OVERTIME)
    schema = infer(training.cases, skip) if given is None else given.without(skip)
    _check_known(training.cases, skip)
    if not schema.fields:
        raise Error("There is no field besides the target.")
    if method not in ("auto", "a2c") and not schema.is_flat:
        raise Error(f'The method {method!r} is for flat tables. For lists, use "auto" or "a2c".')
    is_table = schema.is_flat and method != "a2c"
    parts = [part.cases for part in (training, validation) if part is not None]
    for cases in parts:
        check_present(schema, cases, ())
    levels = flatten(schema, _joined(parts) if validation else training.cases)
    dataset = Dataset(
        summary(schema, levels).iloc[:n], training.y.rename(None), task="classification",
        groups=training.groups, random_state=seed,
        holdout=None if validation or is_table else min(_VALIDATION_SHARE, _VALIDATION_CASES / n),
    )  # fmt: skip
    if is_table:
        _ = dataset.design  # The folds keep copied rows together, and the user is told so.
    attributes = builder.read_attributes(dataset, schema.catalog.columns)
    late.check()
    priced = set(builder.schema_costs).union(*attributes.values())
    left_out = _copies(levels[0], training.y, priced, skip)
    if given is None:
        left_out |= _useless(levels[0], dataset)
    else:
        _check_described(levels, training.cases)
    costs, classes = builder.build(schema, attributes, dataset, left_out), classes_of(training.y)
    labels, checked = class_numbers(classes, training.y), dataset.test
    if validation is not None:
        labels = np.concatenate([labels, class_numbers(classes, validation.y)])
        if not len(checked := n + np.flatnonzero(labels[n:] >= 0)):
            raise Error("No validation case has a label that the training cases have.")
    weights = class_weights(class_weight, classes, labels[dataset.train])
    shares = np.zeros(len(labels))
    shares[dataset.train] = weights[labels[dataset.train]]
    encoders = fit_encoders(levels, labels, shares, costs.unread, for_steps)
    hurried = for_steps.expired
    late.check()
    if is_table:
        judged = checked if validation else dataset.train
        return TableData(
            costs, dataset, levels[0], encoders[0], classes, labels, weights, judged, hurried
        )
    tokens, rng = tokenise(encoders, levels), np.random.default_rng(seed)
    return TrainingData(
        costs, encoders, tokens, classes, labels, weights, dataset.train, checked, rng, hurried
    )


def _joined(parts: Any) -> Cases:
    if all(isinstance(part, pd.DataFrame) for part in parts):
        return pd.DataFrame(pd.concat(parts, ignore_index=True))
    lists: Any = (p.to_dict("records") if isinstance(p, pd.DataFrame) else p for p in parts)
    return [record for part in lists for record in part]


def _useless(top: Items, dataset: Dataset) -> dict[str, str]:
    """Find the constants and identifiers among the plain fields outside lists, with reasons."""
    reasons = {dataset.names[j]: reason for j, reason in dataset.left_out.items()}
    found = {}
    for field, column in top.columns.items():
        if field.name in reasons and field.kind != "list":
            texts = labels_in(column)[1] if field.kind == "text" else []
            if field.kind != "text" or sum(len(t.split()) for t in texts) < _SENTENCE * len(texts):
                found[field.name] = reasons[field.name]
    return found


def _copies(top: Items, y: Any, priced: Collection[str], skip: Sequence[str]) -> dict[str, str]:
    """Find the fields that repeat the label, perhaps respelt, when `y` does not name a field.

    A field with a price is a feature on purpose, unless it has the target's own name.
    """
    if (target := str(y.name)) in skip:
        return {}
    codes = labels_in(y)[0]
    return {
        field.name: "a copy of the target"
        for field, column in top.columns.items()
        if field.kind != "list" and (field.name == target or field.name not in priced)
        if np.array_equal(labels_in(column.iloc[:50])[0][: len(codes)], codes[:50])
        if np.array_equal(labels_in(column.iloc[: len(codes)])[0], codes)
    }


def _check_known(cases: Cases, names: Sequence[str]) -> None:
    """Refuse a name to ignore that matches no field, as a misspelling would let the field in."""
    if unknown := set(names) - keys_of(cases):
        paths = infer(cases, [name for name in names if name not in unknown]).catalog.names
        for name in sorted(unknown):
            if not any(f"{path}.".startswith(f"{name}.") for path in paths):
                raise Error(f"There is no field {name!r} to ignore.{suggest(name, paths)}")


def _check_described(levels: Sequence[Items], cases: Cases) -> None:
    """Refuse a field of a schema file that no case has, as it is probably misspelt."""
    empty = [
        field
        for items in levels
        for field, column in items.columns.items()
        if not items.blank.all() and (column == 0 if field.kind == "list" else column.isna()).all()
    ]
    found = infer(cases).fields if empty else ()
    for field in empty:
        if not any((f.within, f.keys) == (field.within, field.keys) for f in found):
            hint = suggest(field.name, {f.name for f in found} - {field.name})
            raise Error(f"The schema describes {field.name!r}, but no case has such a key.{hint}")
