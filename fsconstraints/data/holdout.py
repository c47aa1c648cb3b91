"""The user's own split: which rows a `holdout` names, and which others may still be learnt from."""

from __future__ import annotations

import datetime
import hashlib
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.text import listed
from fsconstraints.data.outcomes import flags_of
from fsconstraints.data.splits import Design, Split
from fsconstraints.data.table import as_series, kind_of, type_column

Columns = Mapping[str, Callable[[], "pd.Series[Any]"]]
"""For each column's name, a function that reads it."""

_FORMS = (
    "a share between 0 and 1, such as 0.25, the rows as positions or a mask, a column that "
    'marks them, as in "split=test", or the first date to hold out'
)


@dataclass(frozen=True, eq=False)
class GivenHoldout:
    """The rows that a user chose to hold out, as a flag for each row of their table."""

    held: Flags
    text: str
    """How a result's record describes the choice."""
    kind: Literal["rows", "time"] = "rows"
    column: str | None = None
    """The column that marks the rows, which is then no feature."""


def read_holdout(
    holdout: Any,
    columns: Columns,
    n_rows: int,
    index: pd.Index | None,
    time: pd.Series[Any] | None,
) -> float | GivenHoldout | None:
    """Turn the `holdout` argument into a share of the rows, or into the rows themselves.

    `index` has the labels of the table's rows, or is None if they are not known.
    """
    if holdout is None:
        return None
    if isinstance(holdout, numbers.Real) and 0 < float(holdout) < 1:
        return float(holdout)
    if isinstance(holdout, str):
        if holdout in columns or "=" in holdout:
            return _marked(holdout, columns)
        return _from_time(holdout, time, columns)
    if isinstance(holdout, datetime.date | np.datetime64 | pd.Period):
        start = holdout.start_time if isinstance(holdout, pd.Period) else holdout
        return _from_time(pd.Timestamp(start).isoformat(), time, ())
    if (series := as_series(holdout)) is None:
        hint = ""
        if time is not None and isinstance(holdout, numbers.Real):
            hint = f' For the rows from that time on, write "{float(holdout):g}..".'
        raise Error(f"The holdout must be {_FORMS}, not {holdout!r}.{hint}")
    if isinstance(holdout, pd.Index) and not pd.RangeIndex(n_rows).equals(index):
        raise Error(
            "The holdout takes positions, and this table's index labels are not its positions. "
            "Give a mask instead, as in holdout=X.index.isin(labels)."
        )
    held = _listed_rows(series, n_rows)
    return GivenHoldout(held, f"{np.count_nonzero(held)} given rows")


def split_at(design: Design, held: Flags, kind: str) -> tuple[Split, list[str]]:
    """The training and test rows, and a notice for each kind of row that must be in neither.

    Given rows are all tested. With a date, a group stays on the side where it starts.
    """
    if held.all() or not held.any():
        which = "every row" if held.any() else "no row"
        raise Error(f"The holdout names {which} that has a target. Both sides need some rows.")
    train, test, notices = ~held, held.copy(), []

    def drop(side: Flags, rows: Flags, why: str, advice: str) -> None:
        n, what = np.count_nonzero(side & rows), "learnt from" if side is train else "held out"
        side &= ~rows
        if not side.any():
            raise Error(f"No rows are left to be {what}, as all of them {why}. {advice}")
        if n:
            notices.append(f"Rows that {why} are neither learnt from nor held out: {n:,}.")

    if (groups := design.groups) is not None and kind == "time":
        advice = "To test on the later rows of the same groups, give no groups."
        drop(test, np.isin(groups, groups[train]), "continue a group of earlier rows", advice)
    elif groups is not None:
        advice = "Hold out whole groups, or give no groups."
        drop(train, np.isin(groups, groups[test]), "share a group with held-out rows", advice)
    if (time := design.time) is not None:
        if later := np.count_nonzero(train & (time > (first := time[test].min()))):
            raise Error(
                f"With a time column the held-out rows must come last, but {later:,} of the "
                "others are later than the first of them. Hold out by a date, or give no time."
            )
        drop(train, time == first, "share their time with held-out rows", "Give no time.")
    if (copies := design.copies) is not None:
        advice = "Check the rows that are held out."
        drop(train, np.isin(copies, copies[test]), "are copies of held-out rows", advice)
    return (np.flatnonzero(train), np.flatnonzero(test)), notices


def digest_of(split: Split) -> str:
    """A digest of both sides of a split, for a result's record."""
    train, test = split
    return "sha256:" + hashlib.sha256(np.r_[train, -1, test].astype("<i8").tobytes()).hexdigest()


def time_ranks(time: pd.Series[Any]) -> Ints:
    """Each row's place in time, from 0. Equal times share a place."""
    values = type_column(_typed_time(time)).values
    if gaps := int(np.isnan(values).sum()):
        raise Error(f"The time is missing in {gaps} of the rows. Fill it in or drop those rows.")
    return np.unique(values, return_inverse=True)[1]


def _typed_time(time: pd.Series[Any], errors: Literal["raise", "coerce"] = "raise") -> Any:
    """The time column as numbers or dates."""
    if _is_ordered(time):
        return time.cat.codes.where(time.notna())
    if not type_column(time).levels:
        return time
    try:
        return pd.to_datetime(time.astype(object), errors, format="ISO8601", utc=True)
    except (ValueError, TypeError):
        raise Error(
            "The time column must hold numbers, or dates written as 2024-01-31 or "
            "2024-01-31 14:30. Convert it first."
        ) from None


def _is_ordered(time: pd.Series[Any]) -> bool:
    return isinstance(time.dtype, pd.CategoricalDtype) and bool(time.dtype.ordered)


def _from_time(text: str, time: pd.Series[Any] | None, columns: Collection[str]) -> GivenHoldout:
    """The rows from a date on or, written as in "2020..", from a number or a level on."""
    first = text.strip().removesuffix("..")
    date = pd.to_datetime(first, errors="coerce", format="ISO8601") if first[:1].isdigit() else None
    if pd.isna(date) and first == text.strip():
        raise Error(
            f"The holdout {text!r} is neither a column nor a date written as 2024-01-31."
            f"{suggest(text, columns)} Give {_FORMS}."
        )
    if time is None:
        raise Error(f"To hold out the rows from {first} on, also give the time column (--time).")
    typed = _typed_time(time, "coerce")  # A row without a target needs no time.
    if _is_ordered(time):
        start = float(pd.Index(map(str, time.cat.categories)).get_indexer(pd.Index([first]))[0])
        start = np.nan if start < 0 else start
    elif kind_of(typed) == "date" and date is not None and not pd.isna(date):
        if date.tz is None:
            date = date.tz_localize(getattr(typed.dtype, "tz", None), True, "shift_forward")
        start = type_column(pd.Series([date])).values[0]
    else:
        start = pd.to_numeric(first, "coerce") if kind_of(typed) == "number" else np.nan
    if np.isnan(start):
        raise Error(
            f"{first} is not a time like those of the time column, such as {time.iloc[0]}. "
            'Give a date for dates, and as in "2020.." for numbers.'
        )
    return GivenHoldout(type_column(typed).values >= start, f"from {first}", "time")


def _marked(text: str, columns: Columns) -> GivenHoldout:
    """The rows that a column flags, or in which it has a value. A whole name is never split."""
    name, _, value = (text, "", None) if text in columns else text.rpartition("=")
    if name not in columns:
        raise Error(f"There is no column {name!r} to mark the holdout.{suggest(name, columns)}")
    flags, texts = flags_of(columns[name](), value)
    if flags is None and value is not None:
        raise Error(f"No row has {value!r} in {name}. Its values are {listed(texts)}.")
    if flags is None or (value is None and np.isnan(flags).any()):
        example = "test" if "test" in texts or not texts else texts[-1]
        raise Error(
            f"The column {name} is not true or false in every row. Its values are "
            f'{listed(texts) or "blank"}. Say which one to hold out, as in "{name}={example}".'
        )
    return GivenHoldout(flags == 1, text, column=name)


def _listed_rows(given: pd.Series[Any], n_rows: int) -> Flags:
    """A mask from a mask or from positions. A 0 or 1 for each row is a mask too."""
    kind = pd.api.types.infer_dtype(given)
    if len(given) and (kind not in ("boolean", "integer") or given.isna().any()):
        raise Error(
            "Give the rows to hold out as whole positions, or as true or false for each row, "
            "with none missing."
        )
    rows = given.to_numpy(np.int64)
    if kind == "boolean" or (len(rows) > 2 and np.isin(rows, (0, 1)).all()):
        if len(rows) != n_rows:
            raise Error(
                f"The table has {n_rows} rows but the holdout's mask has {len(rows)}. "
                "Give one value for each row."
            )
        return np.asarray(rows == 1)
    if len(outside := rows[(rows < 0) | (rows >= n_rows)]):
        raise Error(f"There is no row {outside[0]} to hold out. Positions are 0 to {n_rows - 1}.")
    counts = np.bincount(rows, minlength=n_rows)
    if counts.max(initial=0) > 1:
        raise Error(f"The holdout has the position {counts.argmax()} twice. Give each row once.")
    return np.asarray(counts == 1)
