"""Plain values of any spelling as numbers or labels."""

from __future__ import annotations

import numbers
from typing import Any, Literal

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.table import encode, type_column
from fsconstraints.io.tables.cells import NO_NUMBER, TRUTH

LISTS = (list, tuple, np.ndarray)

_FEW_NUMBERS = 20
_FEW_LABELS = 100
_DATES = ("datetime", "datetime64", "date", "period")
_TRUTHS = {word: str(int(truth)) for word, truth in TRUTH.items()}


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or _is_nan(value)


def as_column(values: Any, name: str) -> pd.Series[Any]:
    return values if isinstance(values, pd.Series) else pd.Series(values, dtype=object, name=name)


def kind_of(values: Any, name: str) -> Literal["number", "date", "category", "text"]:
    """Many different numerals are numbers even if some are in quotes, as JSON often has them."""
    column = as_column(values, name)
    if _holds_dates(column):
        return "date"
    if not type_column(column).levels:
        return "number"
    distinct = pd.Series([x for x in labels_in(column)[1] if x.lower() not in NO_NUMBER])
    if len(distinct) and not isinstance(column.dtype, pd.CategoricalDtype):
        n_numbers = pd.to_numeric(distinct, errors="coerce").notna().sum()
        unquoted = n_numbers == len(distinct) and pd.api.types.infer_dtype(column) != "string"
        if unquoted or n_numbers > max(_FEW_NUMBERS, 0.9 * len(distinct)):
            return "number"
        whole_days = distinct.str.len().min() >= len("2024-01-31")
        if whole_days and _as_dates(distinct).notna().all():
            return "date"
    return "text" if len(distinct) > _FEW_LABELS else "category"


def numbers_in(column: pd.Series[Any], kind: str) -> Floats:
    """NaN where missing. Dates are seconds."""
    typed = type_column(column)
    if not typed.levels and (kind != "date" or _holds_dates(column) or column.isna().all()):
        return typed.values.astype(np.float64)
    codes, labels = labels_in(column)
    texts = pd.Series(labels)
    parsed = _as_dates(texts) if kind == "date" else pd.to_numeric(texts, errors="coerce")
    if len(odd := texts[parsed.isna() & ~texts.str.lower().isin(NO_NUMBER)]):
        raise Error(
            f"The field {column.name!r} holds {kind}s, and {odd.iloc[0]!r:.40} is not one. "
            "Correct it, or leave it empty."
        )
    return np.append(type_column(parsed).values, np.nan)[codes]


def labels_in(column: pd.Series[Any]) -> tuple[Ints, list[str]]:
    """Codes, -1 where missing or blank, and their labels. 1, 1.0, "1" and true are alike."""
    codes, labels = encode(column)
    alike, names = pd.factorize(np.array([_label(label) or None for label in labels], object))
    return np.append(alike, -1)[codes], names.tolist()


def _holds_dates(column: pd.Series[Any]) -> bool:
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in _DATES


def _label(value: Any) -> str:
    if isinstance(value, numbers.Integral | np.bool_):
        return str(int(value))
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(int(float(value)))
    if isinstance(value, pd.Period):
        value = value.to_timestamp()
    text = str(pd.Timestamp(value) if isinstance(value, np.datetime64) else value).strip()
    return _TRUTHS.get(text.lower(), text)


def _as_dates(texts: pd.Series[str]) -> pd.Series[Any]:
    return pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and value != value
