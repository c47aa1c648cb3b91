"""Reads the columns of a new table as those that a model was fitted on.

`fit_schema` records each column's kind and levels. `conform` then gives a new table the numbers and
codes of the training table, whatever its order of columns, its types or its spelling of values.
"""

from __future__ import annotations

import numbers
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table, encode, is_plain, kind_of, positions_of, type_column
from fsconstraints.io.tables.cells import (
    NO_NUMBER,
    TRUTH,
    Spelling,
    TextColumn,
    data_values,
    look_alike_key,
    tidy,
)
from fsconstraints.runtime.clock import progress

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_PLURALS = {"number": "numbers", "date": "dates", "duration": "durations", "category": "categories"}
_FEWEST_ROWS_TO_WARN = 10
_FEW_NUMBERS, _FEW_LABELS = 20, 100


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """One column as it was at fit."""

    name: str
    kind: str
    """One of "numbers", "dates", "durations" and "categories"."""
    levels: tuple[str, ...] = ()
    """The text of each of a category's levels, in the order of their codes."""

    def read(self, series: pd.Series[Any], spelling: Spelling, new_apart: bool = False) -> Floats:
        """Numbers or codes. Text is read as the training file's was.

        A new level is a gap or, with `new_apart`, gets the code after the one that encoders keep
        for a gap, which is the number of levels.
        """
        if spelling.missing:
            codes, labels = encode(series)
            is_gap = [_text(label).strip() in spelling.missing for label in labels]
            series = series.mask(np.array([*is_gap, False])[codes])
        if self.kind != "categories":
            return numbers_in(series, self.kind.removesuffix("s"), spelling)
        codes, labels = encode(series)
        places = places_among(self.levels, list(map(_text, labels)))
        if new_apart:
            return np.append(self._with_new(places, labels), np.nan)[codes]
        note_unseen(self.name, places[codes[codes >= 0]])
        return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]

    def _with_new(self, places: Ints, labels: Any) -> Ints:
        """Place the labels that match no level, and warn of them.

        One that differs from a single level only in case or a final period counts as that level.
        """
        new = {int(k): _text(labels[k]) for k in np.flatnonzero(places < 0)}
        if not new:
            return places
        keys = list(map(look_alike_key, self.levels))
        counts, index = Counter(keys), {key: place for place, key in enumerate(keys)}
        alike = {k: index[key] for k, x in new.items() if counts[key := look_alike_key(x)] == 1}
        if alike:
            pairs = [f"{new[k]!r} as {self.levels[place]!r}" for k, place in alike.items()]
            progress.warning("In the column %r, the model reads %s.", self.name, listed(pairs))
        if unseen := [f"{label!r:.40}" for k, label in new.items() if k not in alike]:
            message = "The column %r has values that were not seen in training: %s."
            progress.warning(message, self.name, listed(unseen))
        places[list(new)] = [alike.get(k, len(self.levels) + 1) for k in new]
        return places

    def shown(self, value: float) -> str:
        """A value that `read` returned for a number, date or duration, as exact text."""
        if self.kind == "dates":
            return str(pd.Timestamp(round(value * 1e6), unit="us")).removesuffix(" 00:00:00")
        if self.kind == "durations":
            return str(pd.Timedelta(seconds=value)).removesuffix(" 00:00:00")
        return repr(float(value) + 0.0).removesuffix(".0")


def fit_schema(dataset: Dataset, features: Numbers) -> list[ColumnSchema]:
    """The schema of each of these features."""
    return [
        ColumnSchema(dataset.names[j], _PLURALS[kind], tuple(map(_text, labels)))
        for j, (kind, labels) in zip(features, dataset.column_kinds(features), strict=True)
    ]


def conform(
    schema: Sequence[ColumnSchema], frame: pd.DataFrame, spelling: Spelling, new_apart: bool = False
) -> Table:
    """The schema's columns, found in the frame by name. No other column is read."""
    places, dtypes = find_columns([column.name for column in schema], frame), frame.dtypes.tolist()
    ready = [
        at
        for column, at in zip(schema, places, strict=True)
        if column.kind == "numbers" and is_plain(dtypes[at]) and not spelling.missing
    ]
    values = dict(zip(ready, frame.iloc[:, ready].to_numpy(np.float64).T, strict=True))
    for column, at in zip(schema, places, strict=True):
        if at not in values:
            values[at] = column.read(frame.iloc[:, at], spelling, new_apart)
    levels = np.array([len(column.levels) for column in schema], np.int64)
    return Table([values[at] for at in places], levels, len(frame))


def find_columns(names: Sequence[str], frame: pd.DataFrame) -> list[int]:
    """The position of each column that a model reads, or an error that names those missing."""
    positions = positions_of(frame)
    if absent := [name for name in names if name not in positions]:
        hint = suggest(absent[0], positions.keys() - set(names))
        raise Error(f"The model needs columns that the table lacks: {listed(absent)}.{hint}")
    return [positions[name] for name in names]


def numbers_in(series: pd.Series[Any], kind: str, spelling: Spelling | None = None) -> Floats:
    """A column of the kind "number", "date" or "duration" as numbers. Times become seconds.

    Text is read in the `spelling` of a table file or, without one, as JSON writes such values.
    """
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    column = type_column(series)
    if column.levels and spelling is not None:
        texts = series.astype(object).map(_text, na_action="ignore").fillna("").to_numpy()
        with suppress(Error):  # The message below names the value that does not fit.
            written = TextColumn.of(str(series.name), texts, np.arange(len(texts)), spelling)
            series = pd.Series(data_values(written, spelling, []), name=series.name)
            column = type_column(series)
    if not column.levels and (kind_of(series) == kind or series.isna().all()):
        return column.values.astype(np.float64)
    codes, labels = labels_in(series)
    parsed = _parsed(words := pd.Series(labels), kind)
    odd = words[parsed.isna() & ~words.str.lower().isin(NO_NUMBER)]
    if len(odd) or spelling is not None:
        raise Error(
            f"The column {series.name!r} holds {kind}s, and {[*odd, *labels, ''][0]!r:.40} is not "
            "one. Correct it, or leave it empty."
        )
    return np.append(type_column(parsed).values, np.nan)[codes]


def labels_in(series: pd.Series[Any]) -> tuple[Ints, list[str]]:
    """Codes, -1 where missing or blank, and their labels. 1, 1.0, "1" and true are alike."""
    codes, labels = encode(series)
    alike, names = pd.factorize(np.array([_label(label) or None for label in labels], object))
    return np.append(alike, -1)[codes], names.tolist()


def guess_kind(series: pd.Series[Any]) -> Literal["number", "date", "category", "text"]:
    """What a field of JSON records holds. Many different numerals are numbers even in quotes."""
    if kind_of(series) == "date":
        return "date"
    if not type_column(series).levels:
        return "number"
    distinct = pd.Series([x for x in labels_in(series)[1] if x.lower() not in NO_NUMBER])
    if len(distinct) and not isinstance(series.dtype, pd.CategoricalDtype):
        n_numbers = _parsed(distinct, "number").notna().sum()
        unquoted = n_numbers == len(distinct) and pd.api.types.infer_dtype(series) != "string"
        if unquoted or n_numbers > max(_FEW_NUMBERS, 0.9 * len(distinct)):
            return "number"
        whole_days = distinct.str.len().min() >= len("2024-01-31")
        if whole_days and _parsed(distinct, "date").notna().all():
            return "date"
    return "text" if len(distinct) > _FEW_LABELS else "category"


def places_among(levels: Sequence[str], labels: Sequence[str]) -> Ints:
    """Each label's place, or -1. Readers spell values differently, so `007` also finds `7.0`."""
    exact = dict(zip(levels[::-1], range(len(levels))[::-1], strict=True))
    if exact.keys() >= set(labels):
        return np.array([exact[label] for label in labels], np.int64)
    meanings = {level: _meaning(level) for level in exact}
    counts = Counter(meanings.values())
    alike = {meant: exact[level] for level, meant in meanings.items() if counts[meant] == 1}
    return np.array([exact.get(x, alike.get(_meaning(x), -1)) for x in labels], np.int64)


def note_unseen(name: object, places: Ints) -> None:
    """Warn if most of a column's values have no place, which points to another spelling."""
    if len(places) >= _FEWEST_ROWS_TO_WARN and (share := np.mean(places < 0)) > 0.5:
        message = "%.0f%% of the values in %r were not seen in training, and count as unknown."
        progress.warning(message, 100 * share, name)


def _text(label: object) -> str:
    """The same for 7, 7.0 and "7", as a gap in a column turns its integers into floats."""
    if isinstance(label, numbers.Real) and not isinstance(label, numbers.Integral):
        return str(int(float(label))) if float(label).is_integer() else str(label)
    return str(label)


def _label(value: object) -> str:
    value = value.to_timestamp() if isinstance(value, pd.Period) else value
    text = _text(pd.Timestamp(value) if isinstance(value, np.datetime64) else value).strip()
    return str(int(TRUTH[text.lower()])) if text.lower() in TRUTH else text


def _meaning(label: str) -> Hashable:
    text = tidy(label)
    if _DATE.fullmatch(text) and pd.notna(date := pd.to_datetime(text, utc=True, errors="coerce")):
        return date
    try:
        number = Decimal(text)
    except InvalidOperation:
        return TRUTH.get(text.casefold(), text)
    return number if number.is_finite() else text


def _parsed(texts: pd.Series[str], kind: str) -> pd.Series[Any]:
    if kind == "date":
        return pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    return pd.to_numeric(texts, errors="coerce")
