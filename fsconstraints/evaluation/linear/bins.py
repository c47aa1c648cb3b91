"""One feature's fitted bins, each with its weight of evidence."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints


def plain_number(value: float) -> str:
    """The shortest text that gives the number back exactly."""
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class WoeBins:
    """A number has its ranges, then a bin for each special value, and then one for gaps.

    A category has its groups of levels, then a bin for all levels that the training rows lack, and
    then one for gaps. The last bin always exists, even if no training row fell into it.
    """

    is_category: bool
    cuts: Floats
    """Range i holds the numbers from `cuts[i - 1]` up to, but not including, `cuts[i]`."""
    values: Floats
    """A number's special values, or the codes of a category's levels."""
    places: Ints
    """The bin of each of those values."""
    woe: Floats
    """Each bin's weight of evidence, which rises with the outcome. It is 0 without evidence."""
    rows: Floats
    events: Floats
    """Each bin's weighted training rows, and their events or, for a quantity, their total."""
    freedom: int
    """How many parameters were fitted to the target, counting levels that were joined by it."""
    is_flag: bool = False
    """Whether the two ranges held only 0 and 1 in training, as for a column of no and yes."""

    def index(self, values: Floats) -> Ints:
        """The bin of each number or code. NaN and infinities are gaps."""
        last = len(self.woe) - 1
        if self.is_category:
            found = np.full(len(values), last - 1)
        else:
            found = np.searchsorted(self.cuts, values, side="right")
        if len(self.values):
            at = pd.Index(self.values).get_indexer(pd.Index(values))
            found = np.where(at < 0, found, self.places[at])
        return np.where(np.isfinite(values), found, last)

    def __call__(self, values: Floats) -> Floats:
        """The weight of evidence of each number or code."""
        return self.woe[self.index(values)]

    def labels(
        self, levels: Sequence[str] = (), show: Callable[[float], str] = plain_number
    ) -> list[str]:
        """A text for each bin. A category needs its `levels`, and `show` writes a number."""
        held: dict[int, list[float]] = {}
        for place, value in zip(self.places.tolist(), self.values.tolist(), strict=True):
            held.setdefault(place, []).append(value)
        if self.is_category:
            groups = (sorted(levels[int(code)] for code in held[k]) for k in sorted(held))
            return [*map(", ".join, groups), "(any other)", "(missing)"]
        cuts = list(map(show, self.cuts.tolist()))
        ranges = ["(any value)"]
        if self.is_flag:
            ranges = ["under 1 (no)", "1 or more (yes)"]
        elif cuts:
            inner = (f"{low} to under {high}" for low, high in itertools.pairwise(cuts))
            ranges = [f"under {cuts[0]}", *inner, f"{cuts[-1]} or more"]
        return [*ranges, *(f"{show(held[k][0])} (special)" for k in sorted(held)), "(missing)"]

    @property
    def information_value(self) -> float:
        """For two classes: the sum of each bin's share of events less its share of the other
        rows, times its weight of evidence."""
        others = self.rows - self.events
        return float((self.events / self.events.sum() - others / others.sum()) @ self.woe)
