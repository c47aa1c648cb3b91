"""From what `fit` is given to lessons: the schema, the labels, the split and the tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Values
from fsconstraints.io.tables.json_records import read_json
from fsconstraints.problem.lineage import all_sources
from fsconstraints.rl.acquire import screening
from fsconstraints.rl.acquire.labels import Labelled, class_numbers, class_weights, classes_of
from fsconstraints.rl.acquire.lessons import Lessons
from fsconstraints.rl.acquire.records import (
    Given,
    check_present,
    summary,
    take_apart,
)
from fsconstraints.rl.acquire.schema import Described, Schema, described, infer
from fsconstraints.rl.acquire.terms import Terms
from fsconstraints.rl.acquire.tokens import Coder, fit_coders, tokenise
from fsconstraints.runtime.clock import Clock

_VALIDATION_SHARE = 0.2
_VALIDATION_CASES = 2000
_STEPS_SHARE = 0.3
_OVERTIME = 0.8
"""Seconds past the time limit after which reading the cases is given up."""


def read_schema(schema: Any) -> Described | None:
    if schema is None:
        return None
    return described(schema if isinstance(schema, Mapping) else read_json(schema))


@dataclass(frozen=True, eq=False)
class Prepared:
    lessons: Lessons
    coders: list[list[Coder]]
    classes: Values
    hurried: bool
    """Whether time was too short to look for the steps of every number."""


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
    n, for_steps = len(training.cases), terms.clock.share(_STEPS_SHARE)
    late = Clock(terms.clock.remaining + _OVERTIME)
    schema = infer(training.cases, skip) if given is None else given.without(skip)
    screening.check_known(training.cases, skip)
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
    terms.sources = all_sources(dataset._frame, terms.program, terms.attributes, terms.sources)
    late.check()
    attributes = terms.read_attributes(schema)
    priced = set(terms.schema_costs).union(*attributes.values())
    left_out = screening.copies(schema, levels, training, priced, skip)
    if given is None:
        left_out |= screening.useless(schema, levels, dataset)
    else:
        screening.check_described(schema, levels, training.cases)
    shop, classes = terms.shop(schema, attributes, dataset, left_out), classes_of(training.y)
    labels, checked = class_numbers(classes, training.y), dataset.test
    if validation is not None:
        labels = np.concatenate([labels, class_numbers(classes, validation.y)])
        if not len(checked := n + np.flatnonzero(labels[n:] >= 0)):
            raise Error("No validation case has a label that the training cases have.")
    weights = class_weights(class_weight, classes, labels[dataset.train])
    shares = np.zeros(len(labels))
    shares[dataset.train] = weights[labels[dataset.train]]
    coders = fit_coders(schema, levels, labels, shares, shop.unread, for_steps)
    hurried = for_steps.expired
    late.check()
    tokens, rng = tokenise(coders, levels), np.random.default_rng(seed)
    lessons = Lessons(shop, tokens, labels, weights, dataset.train, checked, rng)
    return Prepared(lessons, coders, classes, hurried)


def _joined(training: Labelled, validation: Labelled | None) -> Given:
    if validation is None:
        return training.cases
    parts: Any = training.cases, validation.cases
    if all(isinstance(part, pd.DataFrame) for part in parts):
        joined: pd.DataFrame = pd.concat(parts, ignore_index=True)
        return joined
    lists: Any = (p.to_dict("records") if isinstance(p, pd.DataFrame) else p for p in parts)
    return [record for part in lists for record in part]
