"""Columns that cannot predict anything: constants and identifiers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target

_HEAD, _LONGER_HEAD = 32, 4096
"""Most columns show within this many rows that they are neither constant nor a counter."""

_COUNTER_ROWS = 50
"""In a shorter table 0, 1, 2... may well be the steps of an experiment."""

_YEARS = 1700, 2050

_NEARLY_ALL = 0.9
_MOST_COPIES = 10

_ID_NAME = re.compile(
    r"(?i:^(?:[pu]|[gu]u)?id$|^id[\W_]|[\W_](?:id|uuid|key)$|^unnamed: \d+$"
    r"|^(?:index|idx|key|no\.|nr|order|row|serial|#)$"
    r"|(?:account|case|claim|client|cust|customer|employee|encounter|hospital|invoice|loan|member"
    r"|order|participant|patient|person|phone|policy|record|respondent|row|sample|serial|student"
    r"|subj|subject|ticket|transaction|user)[\W_]?(?:id|no|nr|num|number|index)$"
    r"|(?:event|item|product|session|study|visit)id$)"
    r"|[a-z]I[Dd]$|^No$"
)
_ID_HINT = re.compile(r"id|key|index|n[or]|num|order|row|serial|#|unnamed")
"""Every name of an identifier holds one of these, which a wide table can test far faster."""

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MEASURE = re.compile(
    r"(?:age|altitude|amount|angle|conc|concentration|cost|count|cycle|date|day|depth|distance"
    r"|dosage|dose|duration|epoch|frequency|height|hour|income|length|level|load|mass|mg|minute"
    r"|month|percent|percentile|position|pressure|price|quantity|rank|salary|score|second|size"
    r"|speed|temp|temperature|time|timestamp|voltage|volume|wavelength|week|weight|width|year|yr)s?"
)
"""Words for what is often set or recorded in even steps, so that its values resemble a counter."""


def constants(table: Table, features: Ints) -> Ints:
    """Those of the features that have one value. Missing counts as a value."""
    suspects = features[_head(table, _HEAD).measure(_is_constant, features)]
    return suspects[table.measure(_is_constant, suspects)]


def identifiers(
    table: Table, names: Sequence[str], target: Target, is_date: Callable[[int], bool]
) -> list[int]:
    """Find text that hardly repeats, row counters, and unique integers named like `id`."""
    named = [j for j, x in enumerate(names) if _ID_HINT.search(x.lower()) and _ID_NAME.search(x)]
    texts = np.flatnonzero(table.levels > table.n_rows / _MOST_COPIES).tolist()
    found = [j for j in named + texts if _labels_rows(_without_copies(table, j, target)[0])]
    return found + [
        j
        for j in _may_count(table).tolist()
        if not any(_MEASURE.fullmatch(word.lower()) for word in _WORDS.findall(names[j]))
        if _is_counter(*_without_copies(table, j, target), names[j]) and not is_date(j)
    ]


def _head(table: Table, n_rows: int) -> Table:
    return table.take(np.arange(min(n_rows, table.n_rows)))


def _is_constant(block: Floats) -> Flags:
    return np.asarray((block == block[:, :1]).all(axis=1) | np.isnan(block).all(axis=1))


def _labels_rows(values: Floats) -> bool:
    """Whether most rows have a value, and the values are whole and nearly all different."""
    present = values[np.isfinite(values)]
    return (
        2 * len(present) > len(values)
        and bool((present == np.floor(present)).all())
        and len(np.unique(present)) > _NEARLY_ALL * len(present)
    )


def _without_copies(table: Table, j: int, target: Target) -> tuple[Floats, Target]:
    """A column and the target. If the column repeats only in copied rows, each of them once."""
    values = table.block([j])[0]
    _, first, which = np.unique(values, return_index=True, return_inverse=True)
    again = np.flatnonzero((first[which] != np.arange(len(values))) & ~np.isnan(values))
    if len(again) and len(first) >= _COUNTER_ROWS and len(table.values) > 2:
        again, features = again[:: len(again) // _HEAD + 1], np.arange(len(table.values))
        copies, originals = (
            np.vstack([table.take(rows).block(features), target.values[rows]])
            for rows in (again, first[which[again]])
        )
        if np.array_equal(copies, originals, equal_nan=True):
            return values[np.sort(first)], target.take(np.sort(first))
    return values, target


def _may_count(table: Table) -> Ints:
    """The features whose first rows could be those of a counter, in order or shuffled."""

    def may_start_counter(head: Floats) -> Flags:
        flags = np.asarray(~(np.isinf(head) | (head > np.floor(head))).any(axis=1))
        moves, steps = np.diff(head[flags]), np.diff(np.sort(head[flags]))
        smallest = np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)
        dense = (steps != 0).all(axis=1) & (np.nansum(steps, axis=1) <= 2 * table.n_rows * smallest)
        turns = np.minimum((moves > 0).sum(axis=1), (moves < 0).sum(axis=1))
        varied = (steps > 0).sum(axis=1) >= min(head.shape[1] / 4, _COUNTER_ROWS - 1)
        flags[flags] = (dense | (10 * turns <= head.shape[1])) & varied
        return flags

    features = np.flatnonzero(table.levels == 0)
    for n_rows in _HEAD, _LONGER_HEAD:
        features = features[_head(table, n_rows).measure(may_start_counter, features)]
    return features


def _is_counter(values: Floats, target: Target, name: str) -> bool:
    """Whole numbers in even steps, perhaps with some left out, and hardly any twice.

    Measurements that lie so close together would also coincide. What could as well be a planned
    series, such as 0, 5, 10, counts only if the target shows that the rows were sorted by it.
    """
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[np.argsort(values[rows], kind="stable")]
    if len(rows) < max(10, len(values) / 2) or (values[rows] % 1).any():
        return False
    steps, low, high = np.diff(values[rows]), values[rows[0]], values[rows[-1]]
    step = steps[steps > 0].min(initial=np.inf)
    even, ties = int((steps == step).sum()), int((steps == 0).sum())
    if even < max(8, len(steps) / 10, 20 * ties) or _YEARS[0] <= low < high <= _YEARS[1]:
        return False
    turns = min(np.count_nonzero(np.diff(rows) > 0), np.count_nonzero(np.diff(rows) < 0))
    if 20 * turns > len(rows):
        # Shuffled numbers under the name NO are nitric oxide.
        if 2 * even < len(steps) or len(rows) < _COUNTER_ROWS or name.lower() == "no":
            return False
    elif len(rows) >= _COUNTER_ROWS and (step == 1 or low >= 1000):
        return True
    return bool(len(rows) >= 15 or low >= 100) and _is_sorted(target.take(rows))


def _is_sorted(target: Target) -> bool:
    """Whether classes come in long runs, or a quantity in order but not along a smooth curve."""
    values = target.values[~np.isnan(target.values)]
    steps = np.diff(values)
    if target.classes is not None:
        return bool(np.count_nonzero(steps) <= max(len(target.classes) - 1, len(values) / 20))
    bends = np.diff(steps)
    bends = np.sign(bends[np.abs(bends) > 1e-6 * np.abs(steps).max(initial=0)])
    uneven = np.count_nonzero(np.diff(bends)) > 4
    return bool(uneven and ((steps >= 0).all() or (steps <= 0).all()))
