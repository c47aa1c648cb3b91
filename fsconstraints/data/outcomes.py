"""Targets of more than one column: survival, and several quantities."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.data import leaks
from fsconstraints.data.table import as_frame, encode, is_frame, type_column
from fsconstraints.data.target import TASKS, Target, martingale_residuals

_FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


@dataclass(frozen=True, eq=False)
class Survival:
    """A target of times to an event, of which some are censored.

    Parameters
    ----------
    time : array-like of shape (n_samples,) or str
        How long each row was followed, or the name of that column.
    event : array-like of shape (n_samples,) or str
        Whether that time ended in the event (1, true or yes) or was censored (0, false or no),
        or the name of that column.
    value : object, default=None
        The code of the event, if `event` has other codes. All the rest count as censored.
    """

    time: Any
    event: Any
    value: Any = None


def as_survival(y: Any) -> Survival | None:
    """The target as a `Survival`, if it is one or is scikit-survival's record array."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        if len(y.dtype) != 2 or y.dtype[0].kind != "b":
            raise Error(
                "A record array as the target needs two fields: the event as true or false, and "
                "then the time. Or give Survival(time, event)."
            )
        event, time = y.dtype.names
        return Survival(y[time], y[event])
    return y if isinstance(y, Survival) else None


def target_parts(y: Any, columns: Collection[str], n_rows: int) -> list[Any]:
    """Each column of the target, as values or as the name of one of the table's `columns`."""
    if (survival := as_survival(y)) is not None:
        return [survival.time, survival.event]
    if isinstance(y, list | tuple | pd.Index) and len(y):
        if pd.api.types.is_list_like(y[0]):
            y = pd.DataFrame(y).to_numpy()
        elif len(y) <= len(columns) and all(isinstance(name, str) for name in y):
            known = [name in columns for name in y]
            # With one for each row they are labels of classes, unless each is another column.
            if any(known) if len(y) != n_rows else all(known) and len(set(y)) == n_rows:
                if len(set(y)) < len(y):
                    raise Error("A target is named twice. Name each one once.")
                return list(y)
    if is_frame(y) and y.shape[1] > 1:
        return [column for _, column in as_frame(y).items()]
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        return list(np.asarray(y).T)
    return [y]


def survival_target(time: pd.Series[Any], event: pd.Series[Any], value: Any, task: Any) -> Target:
    """The target of every row. Its `values` are NaN where the time or the event is missing."""
    if task is not None and one_of("task", task, (*TASKS, "survival")) == "classification":
        raise Error("A survival target is no task for a classifier. Leave the task out.")
    if time.dtype.kind == "M":
        raise Error("The survival times are dates. Give how long each row was followed.")
    times = _numbers(time, "The survival times")
    if negative := np.count_nonzero(times < 0):
        raise Error(f"The survival time is negative in {negative} of the rows. Correct them.")
    events = _event_flags(event, value)
    known = ~(np.isnan(times) | np.isnan(events))
    if not events[known].any():
        raise Error("No row has an event, so there is nothing to predict. Check the event column.")
    values = np.full(len(times), np.nan)
    values[known] = martingale_residuals(times[known], events[known] == 1)
    if not values[known].any():
        raise Error("No row outlasts an event, so there is nothing to predict. Check the times.")
    return Target(values, times=times, events=events == 1)


def several_targets(parts: Sequence[pd.Series[Any]], names: Sequence[str], task: Any) -> Target:
    """The targets of every row. Its `values` are NaN where any of them is missing."""
    if task is not None and one_of("task", task, TASKS) != "regression":
        raise Error("Several targets are taken as quantities. For classes, give one target.")
    several = np.array(
        [_numbers(part, f"Of several targets, {n}") for part, n in zip(parts, names, strict=True)]
    )
    known = ~np.isnan(several).any(axis=0)
    if not known.any():
        raise Error("No row has all of the targets. Leave out those with the most gaps.")
    for name, values in zip(names, several[:, known], strict=True):
        if np.ptp(values) == 0:
            raise Error(f"The target {name} has only one value. Leave it out.")
    return Target(np.where(known, several[0], np.nan), several=several)


def source_columns(
    parts: Sequence[pd.Series[Any]],
    survival: bool,
    features: Mapping[str, Callable[[], pd.Series[Any]]],
) -> Iterator[str]:
    """The features from which the parts of a target were taken, going by their names or values."""
    found = False
    for place, part in enumerate(parts):
        if (name := str(part.name)) in features:
            column = features[name]()
            computed = survival and isinstance(part.name, str) and _computed_from(column, part)
            sources = [name] if computed or leaks.is_copy(column, part) else []
        elif survival and place == 1:
            # Unless the table holds the time too, a flag like the event is a strong predictor.
            sources = [n for n, get in features.items() if found and _marks(get(), part)]
        else:
            values = part.to_numpy()
            sources = [n for n, get in features.items() if _equal(get().to_numpy(), values)]
        found |= bool(sources)
        yield from sources


def _computed_from(column: pd.Series[Any], part: pd.Series[Any]) -> bool:
    """Whether a time or an event comes from the column whose name it has, in all rows or many.

    It does in `X["status"] == 2` and `X["days"].clip(upper=365)`. A name alone is no evidence,
    as another table may use it too, and pandas passes it on through any arithmetic.
    """
    theirs, own = type_column(column), type_column(part).values
    x, y = np.nan_to_num(theirs.values[~np.isnan(own)], nan=np.inf), own[~np.isnan(own)]
    by_value = pd.Series(y).groupby(x)
    settled, sizes = by_value.min() == by_value.max(), by_value.size()
    if sizes[settled & (sizes >= 10)].sum() >= len(y) / 10:
        return True
    if theirs.levels or len(sizes) <= 10:
        return bool(settled.all())
    steps = np.diff(y[np.argsort(x)][: np.count_nonzero(x < np.inf)].astype(np.float64))
    return bool((steps >= 0).all() or (steps <= 0).all() or np.mean(x == y) >= 0.25)


def _equal(column: Any, values: Any) -> bool:
    known = ~pd.isna(values)
    return bool(np.array_equal(pd.isna(column), ~known) and (column[known] == values[known]).all())


def _marks(column: pd.Series[Any], event: pd.Series[Any]) -> bool:
    """Whether the column is a status, whose few codes each go with one code of the event."""
    codes, flags = encode(column)[0], encode(event)[0]
    pairs = np.unique(np.column_stack([codes, flags])[codes >= 0], axis=0)
    return flags.max() > 0 and 2 <= len(pairs) == codes.max() + 1 <= min(5, len(codes) / 5)


def _numbers(series: pd.Series[Any], subject: str) -> Floats:
    column = type_column(series)
    if column.levels:
        raise Error(f"{subject} must be numbers, not labels such as {series.dropna().iloc[0]!r}.")
    values = column.values.astype(np.float64)
    if np.isnan(values).all():
        raise Error(f"{subject} must be numbers, but all are missing. Check the column.")
    if np.isinf(values).any():
        raise Error(f"{subject} must be finite. Replace the infinite values or drop their rows.")
    return values


def _event_flags(event: pd.Series[Any], value: Any) -> Floats:
    """1 for an event, 0 for a censored time, and NaN where that is not known."""
    flags, texts = flags_of(event, value)
    if flags is not None:
        return flags
    if value is not None:
        raise Error(f"No row has the event {value!r}. The codes are {listed(texts)}.")
    name, last = "COLUMN" if event.name is None else event.name, texts[-1]
    example = last if last.isdigit() else repr(last)
    raise Error(
        f"The event column has the codes {listed(texts)}. Say which one is the event, "
        f"as in Survival(time, event, value={example}) or --event {name}={last}."
    )


def flags_of(column: pd.Series[Any], value: Any) -> tuple[Floats | None, list[str]]:
    """1 where a column has the value, 0 elsewhere and NaN in gaps, and its sorted values as text.

    Without a value, the column must hold true or false. The flags are None if it does not, or if
    no row has the value.
    """
    codes, labels = encode(column)
    texts = list(map(_as_text, labels.tolist()))
    wanted = True if value is None else _meaning(_as_text(value))
    flags = [_meaning(text) == wanted for text in texts]
    readable = all(text.lower() in _FLAGS for text in texts) if value is None else any(flags)
    return np.array([*flags, np.nan], np.float64)[codes] if readable else None, sorted(texts)


def _as_text(code: object) -> str:
    return str(code).strip().removesuffix(".0")


def _meaning(text: str) -> bool | str:
    """A file's "yes" may have been read as true, and must still match."""
    return _FLAGS.get(text.lower(), text)
