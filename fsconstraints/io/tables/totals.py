"""Rows that sum up other rows, wherever they stand. Read as data, they would swamp the rest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.io.tables.cells import Spelling, TextColumn, numbers_in

_SUMS = ("total", "totaal", "sum", "gesamt", "somme", "合计", "合計", "итого")
_MEANS = ("mean", "average", "avg", "mittelwert", "moyenne", "median")
_SUM = rf"(?:grand |sub[- ]?|ins|zwischen)?(?:{'|'.join(_SUMS)})(?:s|e|es|a|me|summe)?"
_TOTAL = re.compile(rf"{_SUM}(?: ?[:(].*)?")
_LABEL = re.compile(rf"(?:{_SUM}|{'|'.join(_MEANS)})(?: ?[:(].*)?")
_IN_LABEL = re.compile(rf"\b(?:{_SUM}|{'|'.join(_MEANS)})\b|^(?:all|overall)\b")
_STATISTIC = re.compile(
    r"mean|average|avg|median|mode|sum|n|count|min(imum)?|max(imum)?|range|var(iance)?|se|sem"
    r"|s\.?d\.?|std?\.? ?(dev|deviation)?\.?|standard (deviation|error)"
)
_MOST_COLUMNS, _MOST_LABELS = 20, 5000


def labelled_totals(columns: Sequence[TextColumn | Any], spelling: Spelling) -> set[int]:
    """The rows with a label such as "Total" or "North total" that the rest of the table bears out.

    A firm may be called Total and a grade "average", so the label alone is not enough.
    """
    worded = [column for column in columns if isinstance(column, TextColumn)]
    labels = [(column, *label) for column in worded[:3] for label in _labels(column)]
    if not labels:
        return set()
    is_data = np.ones(len(worded[0].codes), bool)
    is_data[np.concatenate([rows for *_, rows in labels])] = False
    if is_data.sum() < 2:
        return set()
    every = [numbers_in(c, spelling) if isinstance(c, TextColumn) else c for c in columns[:50]]
    numeric = [values for values in every if values is not None][:_MOST_COLUMNS]
    numbers = np.array(numeric, float).reshape(len(numeric), len(is_data)).T
    holds_numbers = {id(c) for c, values in zip(columns, every, strict=False) if values is not None}
    gaps = [np.array([not text for text in column.texts])[column.codes] for column in worded[:50]]
    rare_gaps = [gap for gap in (*gaps, *np.isnan(numbers).T) if gap[is_data].mean() < 0.05]
    sums, found, longer = _Sums(numbers, is_data), set[int](), []
    for column, label, rows in labels[:_MOST_LABELS]:
        is_total = bool(_TOTAL.fullmatch(label))
        is_mean = label == "overall" or any(word in label for word in _MEANS)
        adds_up = np.mean([sums.explain(row, is_mean, is_total) for row in rows[:50]]) >= 0.8
        if not _LABEL.fullmatch(label):
            longer.append(rows.tolist() if adds_up else [])
            continue
        leads = not any(_filled(other, rows[:50]) for other in _before(columns, column))
        out_of_place = leads and id(column) in holds_numbers
        is_rare = "total" in label or (len(rows) == 1 and (is_total or leads))
        sparse = is_rare and any(gap[rows].all() for gap in rare_gaps)
        at_an_end = not (is_data[: rows[0]].any() and is_data[rows[0] :].any())
        alone = is_total and len(rows) == 1 and ((leads and at_an_end) or sums.towers(rows[0]))
        if adds_up or out_of_place or sparse or alone:
            found.update(rows.tolist())
    if 2 * sum(map(bool, longer)) >= len(longer):  # Among many names, a few add up by chance.
        found.update(*longer)
    return found | _statistics_beside(found, labels[0][0]) if found else found


def _statistics_beside(found: set[int], column: TextColumn) -> set[int]:
    """The rows such as "SD" and "Max" in a block of summaries at the table's top or bottom."""
    beside: set[int] = set()
    counts, n_rows = np.bincount(column.codes), len(column.codes)

    def is_summary(row: int) -> bool:
        label = column.texts[code := column.codes[row]].casefold().rstrip(":")
        return row in found or (counts[code] == 1 and bool(_STATISTIC.fullmatch(label)))

    for rows in (range(n_rows), reversed(range(n_rows))):
        if found.intersection(block := list(takewhile(is_summary, rows))):
            beside.update(block)
    return beside


def unlabelled_total(columns: Sequence[Any]) -> int | None:
    """The row, if any, in which most numbers are the sums of all the other rows."""
    numeric = [v for v in columns if isinstance(v, np.ndarray) and v.dtype.kind in "if"]
    if not numeric or len(numeric[0]) < 4:
        return None
    numeric, last = numeric[:_MOST_COLUMNS], len(numeric[0]) - 1
    with np.errstate(invalid="ignore", over="ignore"):
        totals = np.array([np.nansum(values, dtype=float) for values in numeric])
        peaks = {int(np.argmax(np.fmax(np.abs(values), 0))) for values in numeric[:5]}
        for row in (last, *peaks - {last}):
            own = np.array([values[row] for values in numeric], float)
            counted = np.isfinite(own) & (own != 0)
            equal = np.flatnonzero(counted & _close(totals - own, own))
            if len(equal) < 2:  # Alone, a number can come that close by chance.
                equal = equal[np.isclose(totals - own, own, rtol=1e-4, atol=0)[equal]]
            terms = [np.count_nonzero(np.nan_to_num(numeric[j])) - 1 for j in equal]
            sums = sum(count > (3 if len(equal) < 3 else 2) for count in terms)
            is_likely = 2 * sums > counted.sum() and (row == last or sums > 1)
            if is_likely and any(_stands_out(numeric[j], row, int(sums)) for j in equal):
                return row
    return None


def _stands_out(values: Any, row: int, sums: int) -> bool:
    """Among small numbers of both signs, such as -1 and 1, one often equals the others' sum."""
    has_digits = round(float(values[row]), 1) != values[row]
    return bool((has_digits and sums > 1) or (np.abs(values) >= abs(values[row])).sum() == 1)


class _Sums:
    """Running sums of the rows of data, to test a row against the rows above or below it."""

    def __init__(self, numbers: Floats, is_data: Flags) -> None:
        self._numbers = numbers
        known = np.isfinite(numbers) & is_data[:, None]
        terms = np.where(known, numbers, 0)
        self._sums, self._counts = (
            np.pad(np.cumsum(values, axis=0), ((1, 0), (0, 0))) for values in (terms, known)
        )
        self._largest = np.abs(terms).max(axis=0)
        self._data = np.flatnonzero(is_data)
        self._breaks = np.concatenate([[-1], np.flatnonzero(~is_data), [len(is_data)]])

    def explain(self, row: int, as_mean: bool, one_is_enough: bool) -> bool:
        """Whether most of the row's numbers sum up the block above, the one below, or all."""
        own, end = self._numbers[row], len(self._numbers)
        counted = np.isfinite(own) & (own != 0)
        at = int(np.searchsorted(self._data, row))
        spans = [(0, end), (0, row)]
        for neighbour in self._data[max(at - 1, 0) : at + 1]:
            after = np.searchsorted(self._breaks, neighbour)
            spans.append((self._breaks[after - 1] + 1, self._breaks[after]))
        for start, stop in spans:
            count, sums = (v[stop] - v[start] for v in (self._counts, self._sums))
            is_sum = _close(sums, own) & counted & (count > (not one_is_enough))
            is_sum &= one_is_enough or own != 1  # Among flags, one 1 often follows another.
            is_mean = _close(sums / np.fmax(count, 1), own) & counted & (count > 1)
            if 2 * (is_sum | is_mean).sum() > counted.sum() and (as_mean or is_sum.any()):
                return True
        return False

    def towers(self, row: int) -> bool:
        """Whether most of the row's numbers are over twice as large as any in their column."""
        own = np.abs(self._numbers[row])
        return bool(2 * (own > 2 * self._largest).sum() > np.isfinite(own).sum())


def _close(exact: Floats, shown: Floats) -> Flags:
    """Whether the numbers are equal but for the rounding that reports apply."""
    return np.isclose(exact, shown, rtol=5e-3, atol=0)


def _labels(column: TextColumn) -> list[tuple[str, Ints]]:
    """Each text that has a word such as "total", in lower case, and its rows."""
    together = "\n".join(["", *column.texts, ""]).casefold()
    if not any(word in together for word in (*_SUMS, *_MEANS, "\nall", "\noverall")):
        return []
    is_label = [len(text) < 60 and bool(_IN_LABEL.search(text.casefold())) for text in column.texts]
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(np.array(is_label)[column.codes]).tolist():
        rows.setdefault(column.texts[column.codes[row]].casefold(), []).append(row)
    return [(label, np.array(its_rows)) for label, its_rows in rows.items()]


def _before(columns: Sequence[Any], column: TextColumn) -> Sequence[Any]:
    return columns[: next(j for j, each in enumerate(columns) if each is column)]


def _filled(column: TextColumn | Any, rows: Ints) -> bool:
    if isinstance(column, TextColumn):
        return any(column.texts[code] for code in column.codes[rows])
    return bool(pd.notna(column[rows]).any())
