"""Finds rows of totals, wherever they stand. Read as data, they would swamp the other rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product, takewhile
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
    """The rows with a label such as "Total" or "North total" whose numbers sum up other rows.

    A firm may be called Total and a loss "total", so neither the label nor a gap is evidence.
    """
    worded = [column for column in columns if isinstance(column, TextColumn)][:50]
    labelled = [(column, labels) for column in worded if (labels := _labels(column))]
    if not labelled:
        return set()
    every = [numbers_in(c, spelling) if isinstance(c, TextColumn) else c for c in columns[:50]]
    numeric = [values for values in every if values is not None][:_MOST_COLUMNS]
    numbers = np.array(numeric, float).reshape(len(numeric), len(worded[0].codes)).T
    leads_numbers = isinstance(columns[0], TextColumn) and every[0] is not None
    anywhere = np.concatenate([rows for _, labels in labelled for _, rows in labels])
    found: set[int] = set()
    for column, labels in reversed(labelled):  # The inner levels of a report come first.
        own = np.concatenate([rows for _, rows in labels])
        outer = anywhere[np.array([not text for text in column.texts])[column.codes[anywhere]]]
        sums, longer = _Sums(numbers, own, [*found, *outer]), []
        others = [other for other in columns if other is not column]
        for label, rows in labels[:_MOST_LABELS]:
            evidence = sums.evidence(label, rows)
            if not _LABEL.fullmatch(label):
                longer.append((evidence, rows))
            elif (
                evidence >= 2
                or (leads_numbers and column is columns[0])  # The label stands among numbers.
                or (len(others) > 1 and not any(_filled(other, rows) for other in others))
            ):
                found.update(rows.tolist())
        adding_up = [rows.tolist() for evidence, rows in longer if evidence]
        if 2 * len(adding_up) >= len(longer) and sum(evidence for evidence, _ in longer) >= 4:
            found.update(*adding_up)  # Among many names or few numbers, some add up by chance.
    return found.union(*(_statistics_beside(found, c) for c, _ in labelled)) if found else found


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
    """Return the position of a row that holds the sums of all other rows, or None.

    It must do so roughly in most columns or, as the first or last row, exactly in some.
    """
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
            exact = np.isclose(totals - own, own, rtol=1e-12, atol=0)[equal]
            is_likely |= row in (0, last) and exact @ [n * (n > 3) for n in terms] >= 10
            if is_likely and any(_stands_out(numeric[j], row, int(sums)) for j in equal):
                return row
    return None


def _stands_out(values: Any, row: int, sums: int) -> bool:
    """Whether this value is unlikely to equal the others' sum by chance, as -1 or 1 would."""
    has_digits = round(float(values[row]), 1) != values[row]
    return bool((has_digits and sums > 1) or (np.abs(values) >= abs(values[row])).sum() == 1)


class _Sums:
    """Running sums of the rows of data, to test a row against the rows above or below it."""

    def __init__(self, numbers: Floats, labelled: Ints, other_totals: Sequence[int]) -> None:
        self._numbers, is_data = numbers, np.ones(len(numbers), bool)
        is_data[[*labelled, *other_totals]] = False
        known = np.isfinite(numbers) & is_data[:, None]
        terms = np.where(known, numbers, 0)
        self._running = [
            np.pad(np.cumsum(values, axis=0), ((1, 0), (0, 0)))
            for values in (terms, terms**2, known, terms != 0)
        ]
        self._largest = np.abs(terms).max(axis=0)
        self._data, self._breaks = np.flatnonzero(is_data), np.sort(labelled)

    def evidence(self, label: str, rows: Ints) -> int:
        """How many numbers bear out the label. It is 0 unless nearly all of its rows add up."""
        each = [self._evidence(label, row, rows) for row in rows[:50]] if len(self._data) else [0]
        return sum(each) if np.count_nonzero(each) >= 0.8 * len(each) else 0

    def _evidence(self, label: str, row: int, alike: Ints) -> int:
        own, data, end, best = self._numbers[row], self._data, len(self._numbers), 0
        is_total, at_an_end = bool(_TOTAL.fullmatch(label)), not data[0] < row < data[-1]
        as_mean = label == "overall" or any(word in label for word in _MEANS)
        at = int(np.searchsorted(data, row))
        spans, towers = {(0, end), (0, row)}, np.abs(own) > self._largest
        for neighbour, breaks in product(data[max(at - 1, 0) : at + 1], (self._breaks, alike)):
            i = int(np.searchsorted(breaks, neighbour))
            spans.add((breaks[i - 1] if i else 0, breaks[i] if i < len(breaks) else end))
        for start, stop in spans:
            sums, squares, count, terms = (values[stop] - values[start] for values in self._running)
            counted = np.isfinite(own) & ((own != 0) | (terms > 0))
            is_sum = _close(sums, own) & (terms > (not is_total))
            if is_total and len(alike) == 1 and stop - start == end:  # It may cover unlisted rows.
                exceeds = (own > sums) & (sums > 0) & (terms > 4) & towers
                is_sum |= exceeds & (2 * exceeds.sum() > max(counted.sum(), 2))
            centres = sums / np.fmax(count, 1)
            varies = squares > 1.000001 * sums * centres
            if "median" in label and at_an_end:
                centres = pd.DataFrame(self._numbers[data]).median().to_numpy()
            is_mean = _close(centres, own) & (terms > 1) & varies & ~is_sum
            if as_mean or is_sum.any():
                added = int(terms[is_sum].sum())
                is_most = 2 * (is_sum | is_mean).sum() > counted.sum()
                if is_most or (is_sum & (terms > 3) & towers).any():
                    best = max(best, added + int(is_mean.sum()) * (1 + at_an_end))
        return best


def _close(exact: Floats, shown: Floats) -> Flags:
    """Whether the numbers are equal but for the rounding that reports apply."""
    return np.isclose(exact, shown, rtol=5e-3, atol=0)


def _labels(column: TextColumn) -> list[tuple[str, Ints]]:
    """Each text that has a word such as "total", in lower case, and its rows.

    One that fills four rows on end is a category.
    """
    together = "\n".join(["", *column.texts, ""]).casefold()
    if not any(word in together for word in (*_SUMS, *_MEANS, "\nall", "\noverall")):
        return []
    is_label = [len(text) < 60 and bool(_IN_LABEL.search(text.casefold())) for text in column.texts]
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(np.array(is_label)[column.codes]).tolist():
        rows.setdefault(column.texts[column.codes[row]].casefold(), []).append(row)
    labels = [(label, np.array(its_rows)) for label, its_rows in rows.items()]
    return [(label, at) for label, at in labels if not (at[3:] - at[:-3] == 3).any()]


def stored_totals(frame: pd.DataFrame) -> list[int]:
    """The positions of the rows that sum up others, in a table whose columns have types."""
    columns: list[Any] = []
    for name, values in frame.iloc[:, :50].items():
        if values.dtype.kind in "iuf":
            columns.append(values.to_numpy(float, na_value=np.nan))
        elif pd.api.types.infer_dtype(values) in ("string", "categorical"):
            codes, texts = pd.factorize(values)
            columns.append(TextColumn(str(name), ["", *map(str, texts.tolist())], codes + 1, codes))
    found = labelled_totals(columns, Spelling())
    rows = np.delete(np.arange(len(frame)), list(found))
    total = unlabelled_total([column.take(rows) for column in columns] if found else columns)
    return sorted(found if total is None else {*found, int(rows[total])})


def _filled(column: TextColumn | Any, rows: Ints) -> bool:
    if isinstance(column, TextColumn):
        return any(column.texts[code] for code in column.codes[rows])
    return bool(pd.notna(column[rows]).any())
