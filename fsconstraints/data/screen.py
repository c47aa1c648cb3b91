"""Columns that cannot predict anything: constants and identifiers."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.encoding import standard_outputs
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target

_HEAD, _LONGER_HEAD = 32, 4096
"""Most columns show within this many rows that they are neither constant nor a counter."""

_COUNTER_ROWS = 50
"""In a shorter table 0, 1, 2... may well be the steps of an experiment."""

_YEARS = 1700, 2050

_NEARLY_ALL = 0.9
_MOST_COPIES = 10
_REACH = 5
"""How many rows on each side decide which class a run has."""

_ID_NAME = re.compile(
    r"(?i:^(?:[pu]|[gu]u)?id$|^id[\W_]|[\W_](?:id|uuid|key)$|^unnamed: \d+$"
    r"|^(?:index|idx|key|mrn|no\.|nr|order|row|serial|#)$"
    r"|(?:account|applicant|application|case|claim|client|cust|customer|employee|encounter"
    r"|hospital|invoice|loan|member|order|participant|patient|person|phone|policy|record"
    r"|respondent|row|sample|serial|student|subj|subject|ticket|transaction|user)"
    r"[\W_]?(?:id|no|nr|num|number|index)$"
    r"|(?:event|item|product|session|study|visit)id$)"
    r"|[a-z]I[Dd]$|^No$"
)
_ID_HINT = re.compile(r"id|key|index|mrn|n[or]|num|order|row|serial|#|unnamed")
"""Every name of an identifier holds one of these, which a wide table can test far faster."""

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MEASURE = re.compile(
    r"(?:age|altitude|amount|angle|conc|concentration|cost|count|cycle|date|day|depth|distance"
    r"|dosage|dose|duration|epoch|frequency|height|hour|income|length|level|load|mass|mg|minute"
    r"|month|percent|percentile|position|pressure|price|quantity|rank|salary|score|second|size"
    r"|speed|temp|temperature|time|timestamp|voltage|volume|wavelength|week|weight|width|year|yr)s?"
)
"""Words that settle what the values cannot: a dose with a sharp threshold looks like a counter."""


def constants(table: Table, features: Ints) -> Ints:
    """Those of the features that have one value. Missing counts as a value."""
    suspects = features[_head(table, _HEAD).measure(_is_constant, features)]
    if not len(suspects):
        return suspects
    first = _head(table, 1).block(suspects)[:, 0]
    return np.extract(table.count(functools.partial(_differs, first), suspects) == 0, suspects)


def identifiers(
    table: Table, names: Sequence[str], target: Target, is_date: Callable[[int], bool]
) -> list[int]:
    """Find text that hardly repeats, row counters, and unique integers named like `id`."""
    named = [j for j, x in enumerate(names) if _ID_HINT.search(x.lower()) and _ID_NAME.search(x)]
    texts = np.flatnonzero(table.levels > table.n_rows / _MOST_COPIES).tolist()
    found = [j for j in named + texts if _labels_rows(_without_copies(table, j, target)[0])]
    return found + [
        j
        for j in sorted({*_may_count(table).tolist(), *named} - {*found})
        if not table.levels[j]
        if _is_counter(*_without_copies(table, j, target), names[j]) and not is_date(j)
    ]


def repeats(table: Table, j: int, target: Target) -> bool:
    """Whether an identifier's values recur in rows that are no copies, such as visits."""
    return not _labels_rows(_without_copies(table, j, target)[0])


def _head(table: Table, n_rows: int) -> Table:
    return table.take(np.arange(min(n_rows, table.n_rows)))


def _is_constant(block: Floats) -> Flags:
    return np.asarray((block == block[:, :1]).all(axis=1) | np.isnan(block).all(axis=1))


def _differs(first: Floats, values: Floats, columns: Ints) -> Flags:
    own = first[columns]
    return np.asarray((values != own) & ((values == values) | (own == own)))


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
        varied = (steps > 0).sum(axis=1) >= min(
            head.shape[1] // _MOST_COPIES - 1, _COUNTER_ROWS - 1
        )
        flags[flags] = (dense | (10 * turns <= head.shape[1])) & varied
        return flags

    features = np.flatnonzero(table.levels == 0)
    for n_rows in _HEAD, _LONGER_HEAD:
        features = features[_head(table, n_rows).measure(may_start_counter, features)]
    return features


def _is_counter(values: Floats, target: Target, name: str) -> bool:
    """Whether these numbers label the rows, as opposed to a sweep of some quantity.

    Both may be whole numbers in even steps. The target tells them apart: it is sorted or blocked
    along a counter, or has nothing to do with it, whereas it follows a sweep gradually.
    """
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[np.argsort(values[rows], kind="stable")]
    if len(rows) < max(10, len(values) / 2) or (values[rows] % 1).any():
        return False
    distinct = np.unique(values[rows])
    steps, low, high = np.diff(distinct), distinct[0], distinct[-1]
    if len(steps) < max(8, len(rows) / _MOST_COPIES - 1) or _YEARS[0] <= low < high <= _YEARS[1]:
        return False
    step, named = steps.min(), bool(_ID_NAME.search(name))
    numbered = step == 1 and low > 1 and low % 1000 == 1
    if not (named or numbered) and any(_MEASURE.fullmatch(x.lower()) for x in _WORDS.findall(name)):
        return False
    turns = min(np.count_nonzero(np.diff(rows) > 0), np.count_nonzero(np.diff(rows) < 0))
    in_order, long = 20 * turns <= len(rows), len(rows) >= _COUNTER_ROWS
    even, ties = np.count_nonzero(steps == step), len(rows) - len(distinct)
    if even < max(8, len(steps) / 10, 20 * ties):
        # Numbers with repeats or wide gaps need more signs. Measurements thin out at their ends.
        uneven = np.abs((distinct - low) / (high - low) - np.linspace(0, 1, len(distinct))).max()
        drawn = 20 * ties < len(rows) and uneven**2 * len(steps) < 4 and high < 10 * low
        spread = drawn or 2 * even > len(steps)
        from_one = low == 1 and high == len(distinct) >= _COUNTER_ROWS
        possible = len(distinct) >= 20 and (
            named or (in_order and spread and (low >= 1000 or from_one))
        )
    elif not in_order:
        # Shuffled numbers under the name NO are nitric oxide.
        possible = 2 * even >= len(steps) and long and name.lower() != "no"
    elif long and (step == 1 or low >= 1000):
        if numbered or low in (0, 1) or not _varies_along(target.take(rows)):
            return True
        possible = True
    else:
        possible = len(rows) >= 15 or low >= 100
    if not possible:
        return False
    ordered = target.values[rows][~np.isnan(target.values[rows])]
    return _is_sorted(ordered) if target.classes is None else _is_blocked(ordered)


def _varies_along(target: Target) -> bool:
    """Whether the target's mean differs beyond chance between a few, or many, runs of its rows."""
    known = target.take(np.flatnonzero(~np.isnan(target.values)))
    outputs, n = standard_outputs(known), len(known.values)
    for n_runs in 2, 4, 16:
        runs = np.arange(n) * n_runs // n
        sums = np.array([np.bincount(runs, row) for row in outputs])
        if (sums**2).sum(axis=1).max() * n_runs / n > 10 + 2 * n_runs:
            return True
    return False


def _is_sorted(values: Floats) -> bool:
    """Whether a quantity is in order but for a few strays, in a sorted sample's ragged steps."""
    steps = np.diff(values)
    back = min(steps < 0, steps > 0, key=np.count_nonzero)
    if len(steps) < 8 or 10 * back.sum() > len(steps):
        return False
    if back.any() and np.median(np.abs(steps[back])) < 3 * np.median(np.abs(steps)):
        return False
    sizes, bends = np.abs(steps[1:] + steps[:-1]), np.abs(np.diff(steps))
    return bool(sizes.any() and np.mean(bends[sizes > 0] / sizes[sizes > 0]) > 0.25)


def _is_blocked(classes: Floats) -> bool:
    """Whether classes come in long runs, with any strays all over and not just where runs meet."""
    labels, counts = np.unique(classes, return_counts=True)
    if np.count_nonzero(np.diff(classes)) < len(labels):
        return True
    nearby = np.lib.stride_tricks.sliding_window_view(
        np.pad(classes, _REACH, "reflect"), 2 * _REACH + 1
    )
    usual = np.median(nearby, axis=1)  # A class that fills most of the window is its median.
    strays, borders = classes != usual, np.flatnonzero(np.diff(usual)) + 0.5
    if not len(borders) or strays.sum() > 0.4 * (len(classes) - counts.max()):
        return False
    if np.count_nonzero(np.diff(np.r_[0, borders, len(classes)]) > len(classes) / 10) >= 5:
        return True
    places = np.arange(len(classes))
    after = borders.searchsorted(places)
    sides = np.r_[-np.inf, borders, np.inf]
    distance = np.minimum(places - sides[after], sides[after + 1] - places)
    # Strays that fall anywhere have a mean rank of 1/2 by distance, with a variance of 1/12 each.
    ranks = (np.flatnonzero(strays[np.argsort(distance, kind="stable")]) + 0.5) / len(classes)
    return bool((0.5 - ranks).sum() <= 2.2 * np.sqrt(len(ranks) / 12) or ranks.mean() > 0.4)
