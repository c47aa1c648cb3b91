"""What a scorecard's validator measures on the binned features of the training rows."""

from __future__ import annotations

import functools

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import conform, fit_schema
from fsconstraints.data.table import Table, positions_of
from fsconstraints.evaluation.linear.binning import BinPlan, equal_bins, equal_starts, learn_bins
from fsconstraints.evaluation.linear.bins import WoeBins
from fsconstraints.evaluation.linear.evidence import Evidence
from fsconstraints.evaluation.linear.model import evidence_of
from fsconstraints.evaluation.linear.plan import CodingPlan
from fsconstraints.evaluation.linear.weights import counted_rows
from fsconstraints.io.tables.cells import Spelling

_PERIODS = 4


class Screening:
    """Information values, stability indexes and weights of evidence.

    Under the coding "woe" all use the model's own bins. Otherwise a number has ten bins of equal
    size, so that a curve of any shape counts. `weights` has one for each row of the dataset.
    """

    def __init__(self, dataset: Dataset, plan: CodingPlan, weights: Floats | None) -> None:
        train = dataset.train
        own = None if weights is None else weights[train]
        counted, self._weights, _ = counted_rows(len(train), own)
        self._dataset, self._plan, self._rows = dataset, plan, train[counted]
        self._table = dataset.table.take(self._rows)
        self._features = [j for j in range(len(dataset.names)) if j not in dataset.left_out]
        self._learnt: dict[int, WoeBins] = {}

    @functools.cached_property
    def coded(self) -> Dataset:
        """The training rows, with each feature replaced by its weights of evidence."""
        values = [self._bins(j)(self._values(j)) for j in range(len(self._dataset.names))]
        table = Table(values, np.zeros(len(values), np.int64), len(self._rows))
        return self._dataset.subset(self._rows).recoded(table)

    def information_values(self) -> Floats:
        """Each feature's information value. A constant or an identifier has 0."""
        classes = self._dataset.target.classes
        if classes is None or len(classes) != 2:
            raise Error(
                "An information value compares two classes, and this target is of another kind. "
                "Use the attribute quality, or give an attribute iv of your own."
            )
        if not 0 < self._evidence.rate < 1:
            raise Error("The training rows that have weight are all of one class.")
        found = np.zeros(len(self._dataset.names))
        found[self._features] = [self._bins(j).information_value for j in self._features]
        return found

    def stability_against(self, frame: pd.DataFrame) -> Floats:
        """Each feature's population stability index between the training rows and another table."""
        names = [self._dataset.names[j] for j in self._features]
        if absent := sorted(set(names).difference(positions_of(frame))):
            raise Error(f"The second table lacks {listed(absent)}. Add or ignore those columns.")
        if not len(frame):
            raise Error("The second table has no rows.")
        other = conform(fit_schema(self._dataset, self._features), frame, Spelling())
        found = np.zeros(len(self._dataset.names))
        for at, j in enumerate(self._features):
            size = len((bins := self._stable_bins(j)).woe)
            here = np.bincount(bins.index(self._values(j)), self._weights, size)
            found[j] = _stability_index(
                here, np.bincount(bins.index(other.block([at])[0]), minlength=size)
            )
        return found

    def stability_over_time(self) -> Floats:
        """The largest index between the earlier and the later training rows, when they are parted
        after a quarter, a half or three quarters of them. Rows of one time are never parted."""
        if (times := self._dataset.time_ranks) is None:
            raise Error(
                "It compares earlier rows with later ones, or the table with a second one. "
                "Give time (--time), psi_against (--psi-against) or your own attribute psi."
            )
        ranks = np.unique(times[self._rows], return_inverse=True)[1]
        starts = equal_starts(np.bincount(ranks, self._weights).astype(np.float64), _PERIODS)
        if (n := len(starts)) < 2:
            raise Error("All training rows have the same time. Give psi_against (--psi-against).")
        periods = np.searchsorted(starts, ranks, side="right") - 1
        found = np.zeros(len(self._dataset.names))
        for j in self._features:
            size = len((bins := self._stable_bins(j)).woe)
            cells = np.bincount(
                periods * size + bins.index(self._values(j)), self._weights, n * size
            )
            rows = cells.reshape(n, size)
            found[j] = max(
                _stability_index(rows[:k].sum(axis=0), rows[k:].sum(axis=0)) for k in range(1, n)
            )
        return found

    @functools.cached_property
    def _evidence(self) -> Evidence:
        return evidence_of(self._dataset.target.take(self._rows), self._weights)

    def _values(self, j: int) -> Floats:
        return np.asarray(self._table.block([j])[0])

    def _bins(self, j: int) -> WoeBins:
        if j not in self._learnt:
            values, plan = self._values(j), self._plan.bins_of(j)
            is_category = bool(self._table.levels[j])
            if self._plan.name != "woe" and not is_category:
                plan = BinPlan(cuts=tuple(equal_bins(values, False, self._weights).cuts))
            self._learnt[j] = learn_bins(values, is_category, self._evidence, plan)
        return self._learnt[j]

    def _stable_bins(self, j: int) -> WoeBins:
        """The bins for a stability index: the model's under "woe", or else of equal size."""
        if self._plan.name == "woe":
            return self._bins(j)
        return equal_bins(self._values(j), bool(self._table.levels[j]), self._weights)


def _stability_index(before: Floats | Ints, after: Floats | Ints) -> float:
    """The stability index of two counts by bin. A bin that only one side fills gets half a row."""
    filled = (before > 0) | (after > 0)
    a, b = (np.where(rows > 0, rows, 0.5)[filled] / rows.sum() for rows in (before, after))
    return float((a - b) @ np.log(a / b))
