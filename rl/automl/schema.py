"""How the columns of a new table become the numbers that the models were fitted on."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Floats
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.data.levels import note_unseen, places_among
from fsconstraints.data.table import encode, type_column
from fsconstraints.io.tables.cells import Spelling, TextColumn, data_values
from fsconstraints.problem.notices import listed

_LARGEST = 1e200


@dataclass(frozen=True, eq=False)
class Input:
    """One column as it was at fit. A category has the text of each level, in order of code."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()

    def read(self, series: pd.Series[Any], spelling: Spelling) -> Floats:
        """A level that is new counts as a gap. Text is read as the training file's was."""
        if spelling.missing:
            series = series.mask(_is_among(series, spelling.missing))
        if series.isna().all():
            return np.full(len(series), np.nan)
        if self.kind == "categories":
            codes, labels = encode(series)
            places = places_among(self.levels, list(map(_text, labels)))
            note_unseen(self.name, places[codes[codes >= 0]])
            return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(object)
        if type_column(series).levels:
            series = _parsed(series, spelling)
        column = type_column(series)
        if (kind := "text" if column.levels else _kind(series)) != self.kind:
            raise Error(
                f"The column {self.name!r} held {self.kind} when the model was fitted, but now "
                f"holds {kind}, such as {_odd_one(series)!r:.40}. Convert it."
            )
        return column.values.astype(np.float64)


def inputs_of(frame: pd.DataFrame, names: Sequence[str], categories: Flags) -> list[Input]:
    """These columns of the table at fit, of which the flagged ones are categories."""
    position, plain, inputs = _positions(frame), _plain(frame), []
    for name, is_category in zip(names, categories, strict=True):
        if plain[j := position[name]]:
            inputs.append(Input(name, "numbers"))
        elif is_category:
            inputs.append(Input(name, "categories", tuple(map(_text, encode(frame.iloc[:, j])[1]))))
        else:
            inputs.append(Input(name, _kind(frame.iloc[:, j])))
    return inputs


def matrix(inputs: Sequence[Input | None], frame: pd.DataFrame, spelling: Spelling) -> Floats:
    """The named columns, wherever they stand. The place of a None is filled with gaps."""
    position, plain = _positions(frame), _plain(frame)
    wanted = {j: each for j, each in enumerate(inputs) if each is not None}
    if absent := [each.name for each in wanted.values() if each.name not in position]:
        hint = suggest(absent[0], position.keys() - {each.name for each in wanted.values()})
        raise Error(f"The model needs columns that the table lacks: {listed(absent)}.{hint}")
    X, at_once = np.full((len(frame), len(inputs)), np.nan), {}
    for j, each in wanted.items():
        if each.kind == "numbers" and plain[position[each.name]] and not spelling.missing:
            at_once[j] = position[each.name]
        else:
            X[:, j] = each.read(frame.iloc[:, position[each.name]], spelling)
    X[:, list(at_once)] = frame.iloc[:, list(at_once.values())].to_numpy(np.float64)
    return cleaned(X)


def _positions(frame: pd.DataFrame) -> dict[str, int]:
    """`Catalog` refuses a repeated name."""
    return {name: j for j, name in enumerate(Catalog(map(str, frame.columns.tolist())).columns)}


def _plain(frame: pd.DataFrame) -> list[bool]:
    """Which columns hold NumPy's numbers. Taking each one out would be slow in a wide table."""
    return [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes.tolist()]


def cleaned(values: Floats) -> Floats:
    """In place. An infinity becomes a gap, and sums of the rest cannot overflow."""
    values[np.isinf(values)] = np.nan
    return np.clip(values, -_LARGEST, _LARGEST, out=values)


def _text(label: object) -> str:
    """The same for 7, 7.0 and "7", as a gap in a column turns its integers into floats."""
    if isinstance(label, numbers.Real) and not isinstance(label, numbers.Integral):
        return str(int(float(label))) if float(label).is_integer() else str(label)
    return str(label)


def _is_among(series: pd.Series[Any], words: Collection[str]) -> Flags:
    codes, labels = encode(series)
    return np.array([*(_text(label).strip() in words for label in labels), False])[codes]


def _parsed(series: pd.Series[Any], spelling: Spelling) -> pd.Series[Any]:
    """Numbers, dates or truths, if that is what all the texts mean."""
    texts = series.astype(object).map(_text, na_action="ignore").fillna("").to_numpy()
    try:
        column = TextColumn.of(str(series.name), texts, np.arange(len(texts)), spelling)
        return pd.Series(data_values(column, spelling, []), name=series.name)
    except Error:
        return series


def _kind(series: pd.Series[Any]) -> str:
    inferred = pd.api.types.infer_dtype(series)
    if inferred.startswith(("date", "period")):
        return "dates"
    return "durations" if inferred.startswith("timedelta") else "numbers"


def _odd_one(series: pd.Series[Any]) -> object:
    known = series.dropna().astype(object)
    odd = known[pd.to_numeric(known.astype(str), errors="coerce").isna()]
    return (odd if len(odd) else known).iloc[0]
