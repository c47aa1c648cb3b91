"""The target, and whether it is classes or a quantity."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error
from fsconstraints.data.table import Column, Values, encode, type_column

TASKS = ("classification", "regression")

MOST_CLASSES = 30
"""Numbers with more values than this are never guessed to be classes."""


@dataclass(frozen=True, eq=False)
class Target:
    """What is to be predicted: a quantity, or a class for each row."""

    values: Floats
    """The quantity, or each row's index into `classes`.

    Of several targets it is the first. For survival it is the martingale residual among these rows.
    """
    classes: Values | None = None
    """The labels as the user gave them, in order of appearance. None for regression."""
    doubt: str = ""
    """A notice, if the task was guessed and the other one is plausible too."""
    times: Floats | None = None
    events: Flags | None = None
    """For survival, how long each row was followed, and whether that ended in the event."""
    several: Floats | None = None
    """For several targets, a row for each."""

    @property
    def outputs(self) -> Floats:
        """A row for each target of a regression."""
        return self.values[None] if self.several is None else self.several

    def take(self, rows: Ints) -> Target:
        """The target of these rows."""
        if self.times is not None and self.events is not None:
            times, events = self.times[rows], self.events[rows]
            return Target(martingale_residuals(times, events), times=times, events=events)
        several = None if self.several is None else self.several[:, rows]
        return replace(self, values=self.values[rows], several=several)

    @property
    def task(self) -> str:
        return TASKS[self.classes is None] if self.events is None else "survival"

    @property
    def is_compound(self) -> bool:
        """Whether it has more than one column."""
        return self.events is not None or self.several is not None

    @property
    def each(self) -> list[Target]:
        """Each of several targets alone, or else this one."""
        return [self] if self.several is None else list(map(Target, self.several))

    @property
    def strata(self) -> Ints | None:
        """What a split keeps in proportion: the classes, or the events."""
        if self.events is not None:
            # A few censored rows must not limit the number of folds, as a rare class does.
            few_censored = np.count_nonzero(~self.events) < min(20, self.events.sum())
            return None if few_censored else self.events.astype(np.int64)
        return None if self.classes is None else self.values.astype(np.int64)

    @property
    def varies(self) -> bool:
        """Whether there is anything to predict. For survival, a row must outlast an event."""
        return bool(np.ptp(self.outputs, axis=1).any())

    def exposures(self, rows: Ints, weights: Floats | None = None) -> Floats:
        """For survival, the events expected of each of these rows if all have the same risk."""
        assert self.times is not None and self.events is not None
        return cumulative_hazard(self.times[rows], self.events[rows], weights)

    def residuals(self, rows: Ints, weights: Floats | None = None) -> Floats:
        """For survival, the martingale residuals among these rows, for a regressor to learn."""
        assert self.events is not None
        return np.asarray(self.events[rows] - self.exposures(rows, weights))

    def labels(self, rows: Ints) -> Any:
        """These rows as scikit-learn, or for survival scikit-survival, takes a target."""
        if self.times is not None and self.events is not None:
            records = np.empty(len(rows), [("event", np.bool_), ("time", np.float64)])
            records["event"], records["time"] = self.events[rows], self.times[rows]
            return records
        if self.several is not None:
            return self.several[:, rows].T
        values = self.values[rows]
        return values if self.classes is None else self.classes[values.astype(np.int64)]

    @property
    def column(self) -> Column:
        """The target as a typed column, with classes as a category."""
        return Column(self.values, 0 if self.classes is None else len(self.classes))


def cumulative_hazard(times: Floats, events: Flags, weights: Floats | None = None) -> Floats:
    """The Nelson-Aalen estimate at each row's own time: its expected number of events."""
    weights = np.ones(len(times)) if weights is None else weights
    place = np.unique(times, return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    steps = np.bincount(place, weights * events) / np.where(at_risk > 0, at_risk, 1)
    return np.asarray(np.cumsum(steps)[place], np.float64)


def martingale_residuals(times: Floats, events: Flags) -> Floats:
    """Each row's events less those expected of it, which is high for an early event."""
    return np.asarray(events - cumulative_hazard(times, events))


def type_target(series: pd.Series[Any], task: str | None) -> Target:
    """The target of every row, NaN where it is missing."""
    if task is not None:
        one_of("task", task, TASKS)
    column = type_column(series)
    values = column.values.astype(np.float64)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        what = "only one value" if len(distinct) else "no values"
        raise Error(f"The target has {what}, so there is nothing to predict. Check the column.")
    if np.isinf(distinct).any():
        raise Error("The target has infinite values. Replace them or drop their rows.")
    doubt = ""
    if task is None:
        are_classes, sure = (True, True) if column.levels else _guess(distinct, counts)
        task, other = TASKS if are_classes else TASKS[::-1]
        if not sure:
            doubt = (
                f"The target has {len(distinct)} whole numbers from {distinct[0]:.0f} to "
                f"{distinct[-1]:.0f}, and the task is taken to be {task}. If they are "
                f'{"amounts" if are_classes else "classes"}, give task="{other}" (--task {other}).'
            )
    if task == "regression":
        if column.levels:
            raise Error(
                f"Regression needs a numeric target, but it holds labels such as "
                f"{series.dropna().iloc[0]!r}. Convert it to numbers, or use classification."
            )
        return Target(values, None, doubt)
    if len(distinct) > max(10, counts.sum() / 2):
        raise Error(
            f"The target has {len(distinct)} classes in {counts.sum()} rows, too many to learn. "
            "If it is a quantity, give it as numbers and use regression."
        )
    codes, classes = encode(series)
    return Target(np.where(codes < 0, np.nan, codes), classes, doubt)


def _guess(distinct: Floats, counts: Ints) -> tuple[bool, bool]:
    """Whether numbers with these frequencies are classes, and whether that is beyond doubt."""
    n, first, span = len(distinct), distinct[0], distinct[-1] - distinct[0]
    if n == 2:
        return True, True
    if n > MOST_CLASSES or (distinct != np.floor(distinct)).any():
        return False, True
    rows_a_class = 5 if n > 10 else 2 if span < 100 else 10
    if counts.sum() < n * rows_a_class:
        return False, True
    peaked, step = _has_one_peak(counts), span / (n - 1)
    if n > 10:
        numbered = first in (0, step) and (np.diff(distinct) == step).all()
        if numbered and counts.min() >= 5 + counts.max() / 4:
            return True, bool(step == 1)
        if numbered and step > 1 and not peaked:
            return True, False
        return False, peaked
    tail = counts[-1] / counts.max()
    thins_out = peaked and tail < (1 / 4 if n >= 7 else 1 / 20)
    if first in (0, 1) and n >= 4 and (thins_out or (n >= 7 and counts.min() == 1)):
        return False, False
    return True, bool(n == 3 or (step < 2 and not peaked))


def _has_one_peak(counts: Ints) -> bool:
    """Whether the frequencies fall off from a peak, as those of an amount do, up to noise."""
    roots, peak = np.sqrt(counts), counts.argmax()  # The root of a count varies by about 0.5.
    sides = roots[peak:], roots[peak::-1]
    rise = max((side - np.minimum.accumulate(side)).max() for side in sides)
    return bool(rise < 1.5 and min(counts[0], counts[-1]) < counts.max() / 3)
