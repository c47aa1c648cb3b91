"""What a user should know about a result that its sets do not show."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from fsconstraints.core.featureset import Catalog
from fsconstraints.core.result import Selection, Stop
from fsconstraints.core.text import listed
from fsconstraints.data.association import FEWEST_SHARED
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl.logic import (
    DistanceLimit,
    Members,
    PairLimit,
    RuleSet,
    VifLimit,
    class_of_signs,
)
from fsconstraints.problem.facts import is_auto
from fsconstraints.quality import Quality, shares_credit
from fsconstraints.quality.shortlist import shortlist_length

SECONDS_TO_EXPLAIN = 5
"""The most time to spend on saying why there are no more sets."""
_PAIRS_SHOWN = 3
_CUT_SHORT = {
    "time_limit": "The time limit passed",
    "interrupted": "The search was interrupted",
    "evaluations": "The evaluations ended",
}


def on_columns(
    catalog: Catalog, dataset: Dataset, bound: RuleSet, left_out: Iterable[int] = ()
) -> Iterator[str]:
    """Doubts about the columns that the rules leave to choose from."""
    barred = {*bound.unfitted, *dataset.left_out, *left_out}
    if names := catalog.in_table_order(set(dataset.sole_predictors.tolist()) - barred):
        who = f"{names[0]} alone" if len(names) == 1 else f"Each of {listed(names)} alone"
        yield (
            f"{who} predicts the target almost perfectly. Leave out any column that is made "
            "from the target, or known only after it."
        )
    yield from on_signs(dataset, bound)
    conditions = [condition for rule in bound.rules for condition in rule.conditions]
    of_rows = (each for each in conditions if not isinstance(each, DistanceLimit))
    groups = {each.members for each in of_rows if isinstance(each, PairLimit | VifLimit)}
    overlap, pairs = dataset.overlap(), set[str]()
    for group in sorted(map(sorted, groups)):
        members = np.setdiff1d(group, list(barred)).astype(np.int64)
        found = ((r, c) for r, thin in overlap.too_few(members, members) for c in thin if r < c)
        for pair in itertools.islice(found, _PAIRS_SHOWN + 1):
            pairs.add(" and ".join(catalog.in_table_order(members[list(pair)].tolist())))
    if pairs:
        shown = "; ".join(sorted(pairs)[:_PAIRS_SHOWN]) + "; and more" * (len(pairs) > _PAIRS_SHOWN)
        yield (
            f"Gaps leave these pairs under {FEWEST_SHARED} shared rows, too few to measure, so "
            f"they count as uncorrelated: {shown}."
        )


def on_signs(dataset: Dataset, bound: RuleSet) -> Iterator[str]:
    """Name the class that the sign rules refer to, if the labels leave that open."""
    conditions = (condition for rule in bound.rules for condition in rule.conditions)
    if positive := class_of_signs(conditions):
        yield (
            f"Signs refer to the class {positive}, which sorts last. positive() means that a "
            f"higher value makes {positive} likelier, and negative() that it makes "
            f"{dataset.class_names[0]} likelier."
        )


def on_shortlist(dataset: Dataset, quality: object) -> Iterator[str]:
    """Say that models read only some columns of a vast sparse table, if any model is fitted."""
    has_model = len(dataset.test) or shares_credit(quality) or is_auto(quality)
    if has_model and (length := shortlist_length(dataset)):
        yield (
            f"The sparse table has {len(dataset.names):,} columns. Models read the {length:,} that "
            "predict best alone, and some that the rules call for. The score of all features is "
            "that of those columns."
        )


def on_left_out(catalog: Catalog, reasons: Mapping[int, str], named: Members) -> Iterator[str]:
    for reason in sorted(set(reasons.values())):
        features = {j for j, its_reason in reasons.items() if its_reason == reason}
        if out := catalog.in_table_order(features - named):
            yield f"Left out as {reason}: {listed(out)}."
        if kept := catalog.in_table_order(features & named):
            yield f"Named in a rule, so selectable although {reason}, at quality 0: {listed(kept)}."


def on_baseline(catalog: Catalog, bound: RuleSet) -> Iterator[str]:
    """Say what the score of all features is without."""
    if forbidden := catalog.in_table_order(bound.unfitted):
        yield f"All features leaves out those that are forbidden: {listed(forbidden)}."


def on_stop(stop: Stop, found: int, asked: int, doubt: str) -> Iterator[str]:
    if stop in _CUT_SHORT:
        count = f" with {found} of {asked} sets found" if found < asked else ""
        yield f"{_CUT_SHORT[stop]}{count}.{doubt}"


def on_sets(sets: Sequence[Selection], quality: Quality, stop: Stop, asked: int) -> Iterator[str]:
    unproven = any(selection.status != "optimal" for selection in sets)
    yield from on_stop(stop, len(sets), asked, " Better sets may exist, within the gap." * unproven)
    if quality.shape == "jmi":  # A feature may be worthless alone and not in a pair.
        return
    numbers = [set(selection.features.numbers) for selection in sets]
    valued = [frozenset(j for j in s if quality.scores[j] > quality.negligible) for s in numbers]
    alike = sorted(range(len(sets)), key=lambda i: valued.index(valued[i]))
    for _, group in itertools.groupby(alike, key=valued.__getitem__):
        *others, last = (str(i + 1) for i in group)
        if others:
            which = f"{', '.join(others)} and {last}"
            yield f"Sets {which} differ only in features of no measured value."
