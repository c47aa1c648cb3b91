"""Learns a feature's bins from the training rows.

The values are first cut into fine bins of about equal size, without the target. Neighbours are then
joined in the way that fits best while the weight of evidence stays monotone and every bin has its
least share. A category's levels are put in the order of their rates for this.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear.bins import WoeBins
from fsconstraints.evaluation.linear.evidence import (
    EXPOSED,
    OBSERVED,
    ROWS,
    Evidence,
    sums_by_group,
)
from fsconstraints.evaluation.linear.monotone import rising_partition

_FINE_BINS = 40
_EQUAL_BINS = 10
_BIN_CHARGE = 1.0
"""A further bin must lower the deviance by this much."""
_FEWEST_ROWS = 10
"""A smaller bin has no evidence, and a smaller level is never placed by its own rate."""
_PRIOR_ROWS = 20
"""A level's rate is drawn towards that of all rows, as by this many further rows."""
_RARE_LEVELS_DIFFER = 0.01
"""The p-value below which a category's rare levels are told apart."""


@dataclass(frozen=True)
class BinPlan:
    """What the user said about one feature's bins. Levels are given by their codes."""

    cuts: tuple[float, ...] | None = None
    groups: tuple[tuple[float, ...], ...] | None = None
    special: tuple[float, ...] = ()
    trend: int = 0
    """1 if the outcome must rise with the number, -1 if it must fall, and 0 for the better fit."""
    least_share: float = 0.05


def learn_bins(values: Floats, is_category: bool, evidence: Evidence, plan: BinPlan) -> WoeBins:
    """Learn the bins of one column of numbers or level codes, from the rows of `evidence`."""
    distinct, inverse = np.unique(
        np.where(np.isfinite(values), values, np.nan), return_inverse=True
    )
    sums = sums_by_group(evidence.amounts, inverse, len(distinct))
    special = _special_places(plan.special)
    ordinary = ~np.isnan(distinct) & ~np.isin(distinct, list(special))
    seen, own = distinct[ordinary], sums[:, ordinary]
    least = max(plan.least_share * evidence.total[ROWS], _FEWEST_ROWS) * (1 - 1e-12)
    cuts, hidden, places = np.array(plan.cuts or (), np.float64), 0, dict[float, int]()
    if is_category and plan.groups is not None:
        places = {code: k for k, group in enumerate(plan.groups) for code in group}
        places = dict.fromkeys(seen.tolist(), len(plan.groups)) | places
    elif is_category and len(seen):
        groups, hidden = _grouped_levels(own, evidence, least)
        places = dict(zip(seen.tolist(), groups.tolist(), strict=True))
    elif plan.cuts is None and len(seen):
        starts = _monotone_starts(own, evidence, least, [plan.trend] if plan.trend else [1, -1])
        cuts = np.array([_round_cut(seen[at - 1], seen[at]) for at in starts[1:]], np.float64)
    is_flag = len(seen) == 2 and [*seen, *cuts] == [0, 1, 1]
    bins = replace(_laid_out(is_category, cuts, places, special), is_flag=is_flag)
    totals = sums_by_group(sums, bins.index(distinct), len(bins.woe))
    enough = totals[ROWS] >= _FEWEST_ROWS * (1 - 1e-12)
    woe = np.where(enough & (np.count_nonzero(enough) > 1), np.nan_to_num(evidence.woe(totals)), 0)
    freedom = max(int(np.count_nonzero(enough)) - 1, 0) + hidden
    return replace(
        bins, woe=woe, rows=totals[ROWS], events=evidence.events(totals), freedom=freedom
    )


def equal_bins(values: Floats, is_category: bool, weights: Floats) -> WoeBins:
    """Make about ten bins of equal size, without the target. Levels are sorted by frequency."""
    known = np.isfinite(values)
    seen, inverse = np.unique(values[known], return_inverse=True)
    if not len(seen):
        return _laid_out(is_category, seen, {}, {})
    rows = np.bincount(inverse, weights[known]).astype(np.float64)
    if not is_category:
        return _laid_out(False, seen[equal_starts(rows, _EQUAL_BINS)[1:]], {}, {})
    order = np.argsort(-rows, kind="stable")
    starts = equal_starts(rows[order], _EQUAL_BINS)
    groups = np.searchsorted(starts, np.arange(len(seen)), side="right") - 1
    places = dict(zip(seen[order].tolist(), groups.tolist(), strict=True))
    return _laid_out(True, seen[:0], places, {})


def equal_starts(rows: Floats, n_bins: int) -> Ints:
    """Return where bins of about equal size start, given the rows of each sorted value."""
    ends = np.cumsum(rows)
    wanted = ends[-1] * (np.arange(1, n_bins) / n_bins + 1e-10)  # Rounding must not decide ties.
    starts = np.searchsorted(ends - rows / 2, wanted)
    common = np.flatnonzero(rows * n_bins >= ends[-1])
    starts = np.unique(np.concatenate([[0], starts, common, common + 1]))
    return starts[starts < len(rows)]


def _laid_out(
    is_category: bool, cuts: Floats, levels: dict[float, int], special: dict[float, int]
) -> WoeBins:
    """Empty bins for these ranges or groups of levels, and for the special values after them."""
    n_ordinary = max(levels.values(), default=-1) + 1 if is_category else len(cuts) + 1
    places = levels | {value: n_ordinary + k for value, k in special.items()}
    empty = np.zeros(n_ordinary + len(set(special.values())) + is_category + 1)
    values, at = np.array(list(places), np.float64), np.array(list(places.values()), np.int64)
    return WoeBins(is_category, cuts, values, at, empty, empty, empty, 0)


def _special_places(special: tuple[float, ...]) -> dict[float, int]:
    """Number the special values. A fraction such as 99.9 also matches its float32 rounding."""
    places = {value: k for k, value in enumerate(special)}
    for value, k in list(places.items()):
        if not value.is_integer():
            places.setdefault(float(np.float32(value)), k)
    return places


def _monotone_starts(sums: Floats, evidence: Evidence, least: float, trends: list[int]) -> Ints:
    """Return where the best monotone bins start, given the sums of each sorted value."""
    n = sums.shape[1]
    fine = np.arange(n) if n <= _FINE_BINS else equal_starts(sums[ROWS], _FINE_BINS)
    so_far = np.pad(np.add.reduceat(sums, fine, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    runs = so_far[:, None, :] - so_far[:, :, None]
    gains = np.where(runs[ROWS] >= least, np.nan_to_num(evidence.gain(runs)) - _BIN_CHARGE, -np.inf)
    woe = evidence.woe(runs)
    found = [rising_partition(trend * woe, gains) for trend in trends]
    return fine[max(found, key=lambda each: each[0])[1]]


def _grouped_levels(sums: Floats, evidence: Evidence, least: float) -> tuple[Ints, int]:
    """Return each level's bin, and the degrees of freedom that sorting the levels used up.

    Sorting many rare levels by their rates would find a pattern in any noise. So they count as one
    level, unless a test shows that their rates differ.
    """
    pooled = sums[ROWS] < least
    testable = pooled & (sums[ROWS] >= _FEWEST_ROWS)
    if evidence.pvalue(sums[:, testable]) < _RARE_LEVELS_DIFFER:
        pooled &= ~testable
    units = np.unique(np.where(pooled, -1, np.arange(len(pooled))), return_inverse=True)[1]
    sums = sums_by_group(sums, units, units.max() + 1)
    prior = evidence.total * _PRIOR_ROWS / evidence.total[ROWS]
    rates = (sums[OBSERVED] + prior[OBSERVED]) / (sums[EXPOSED] + prior[EXPOSED])
    distinct, ranks = np.unique(rates.round(12), return_inverse=True)
    starts = _monotone_starts(sums_by_group(sums, ranks, len(distinct)), evidence, least, [1])
    hidden = len(rates) - len(starts) if len(starts) > 1 else 0
    return np.searchsorted(starts, ranks[units], side="right") - 1, hidden


def _round_cut(low: float, high: float) -> float:
    """A number with few digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    rounded = (float(f"{x:.{d}g}") for d in range(1, 18) for x in (high, low / 2 + high / 2))
    return next(cut for cut in rounded if low < cut <= high)
