"""Training and test rows that respect classes, groups, time and copied rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error

Split = tuple[Ints, Ints]
"""Training rows and test rows."""

_TIME_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Design:
    """What a split must respect: for each row a class, a group and a rank in time."""

    n_rows: int
    classes: Ints | None = None
    groups: Ints | None = None
    time: Ints | None = None
    copies: Ints | None = None
    """A number that only the copies of one row share."""

    def take(self, rows: Ints) -> Design:
        """The design of these rows."""
        parts = (self.classes, self.groups, self.time, self.copies)
        return Design(len(rows), *(None if part is None else part[rows] for part in parts))

    @property
    def unit(self) -> str:
        """What resampling keeps whole."""
        if self.time is not None:
            return "blocks of time" if self.groups is None else "blocks of groups"
        return "rows" if self.groups is None else "groups"


def hold_out(design: Design, share: float, seed: int) -> Split:
    """About `share` of the rows for testing. Every class keeps a training row where it can."""
    train, test = _with_copies(design, _hold_out(_originals(design), share, seed))
    if not (len(train) and len(test)):
        raise Error("The rows to hold out are all copies of training rows. Drop the copies.")
    return train, test


def make_folds(design: Design, n: int, seed: int) -> tuple[list[Split], str]:
    """Up to `n` folds, and the reason why there would be fewer."""
    folds, reason = _make_folds(_originals(design), n, seed)
    kept = [fold for fold in (_with_copies(design, fold) for fold in folds) if all(map(len, fold))]
    return kept, reason if len(kept) == len(folds) else "too many rows are copies"


def copies_apart(design: Design, split: Split) -> Split:
    """Where copies of a row are on both sides, keep them only on the side of one drawn by lot."""
    if (copies := design.copies) is None:
        return split
    train, test = split
    lots = np.random.default_rng(0).permutation(design.n_rows)
    best = np.full((2, copies.max() + 1), -1)
    for side, rows in zip(best, split, strict=True):
        np.maximum.at(side, copies[rows], lots[rows])
    tested = best[1] > best[0]
    return train[~tested[copies[train]]], test[tested[copies[test]]]


def _originals(design: Design) -> Design:
    """The rows to split: one of each set of copies, unless groups or times decide where they go."""
    if design.copies is None or design.groups is not None or design.time is not None:
        return design
    return design.take(np.unique(design.copies, return_index=True)[1])


def _with_copies(design: Design, split: Split) -> Split:
    """Turn a split of the originals into one of all rows."""
    if design.copies is None or design.groups is not None or design.time is not None:
        return copies_apart(design, split)
    tested = np.isin(_dense(design.copies), split[1])
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _hold_out(design: Design, share: float, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    if design.time is not None:
        splits = _forward(design, design.time, np.array([1 - share]), rng)
        if not splits:
            raise Error(
                "No later rows can be held out: the rows share one time, or one group. "
                "Check the time and groups columns."
            )
        return splits[0]
    if design.groups is not None:
        groups = _dense(design.groups)
        if not groups.any():
            raise Error("All rows are in one group, so none can be held out. Check the groups.")
        held = _cut(_shuffled_groups(groups, design.classes, rng), np.array([1 - share])) == 1
    else:
        strata = np.zeros(design.n_rows, np.int64) if design.classes is None else design.classes
        sizes = np.bincount(strata)
        quota = np.clip(np.rint(share * sizes), 1, np.maximum(sizes - 1, 0))
        held = _places(strata, rng) < quota[strata]
        if not held.any():
            raise Error("Every class has one row, so none can be held out. Drop the holdout.")
    return np.flatnonzero(~held), np.flatnonzero(held)


def _make_folds(design: Design, n: int, seed: int) -> tuple[list[Split], str]:
    rng = np.random.default_rng(seed)
    if design.time is not None:
        splits = _forward(design, design.time, np.arange(1, n + 1) / (n + 1), rng)
        return splits, "there are too few different times"
    grouped = design.groups is not None
    units = np.arange(design.n_rows) if design.groups is None else _dense(design.groups)
    unit, n_units = "groups" if grouped else "rows", int(units.max()) + 1
    n, reason = min(n, n_units), f"there are only {n_units} {unit}"
    classes = np.zeros(design.n_rows, np.int64) if design.classes is None else design.classes
    spans = np.bincount(np.unique(classes * n_units + units) // n_units)
    rarest = int(spans[spans > 1].min(initial=n))  # No number of folds helps a class of one.
    if rarest < n:
        n, reason = rarest, f"a class has only {rarest} {unit}"
    if n < 2:
        return [], reason
    if grouped:
        fold = _deal_groups(units, classes, n, rng)
    else:
        fold = (_places(classes, rng) + (np.cumsum(spans) - spans)[classes]) % n
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n)], reason


def subsample(design: Design, share: float, rng: np.random.Generator) -> Ints:
    """About `share` of the rows, none twice, in whole units and with the classes in proportion."""
    units = resampling_units(design, rng)
    if not units.any():
        raise Error("The rows share one group or one time, so they cannot be resampled.")
    order = _shuffled_groups(units, design.classes, rng)
    return np.flatnonzero(_cut(order, np.array([share])) == 0)


def sampling_chances(strata: Ints | None, n_rows: int, size: int, n_counted: int = 0) -> Floats:
    """Each row's chance to be in a sample of about `size` rows, which can come out above 1.

    Rare classes together get up to a fifth more. Only `n_counted` rows count, by default all.
    """
    chances = np.full(n_rows, size / (n_counted or n_rows))
    if strata is None:
        return chances
    counts = np.bincount(strata)
    return np.asarray(np.maximum(chances, size / 5 / len(counts) / counts[strata]))


def resampling_units(design: Design, rng: np.random.Generator) -> Ints:
    """Each row's unit, from 0. Copies, and rows of one group or time, are not independent."""
    if design.time is None:
        units = design.copies if design.groups is None else design.groups
        return np.arange(design.n_rows) if units is None else _dense(units)
    shares = np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS
    return _cohorts(design, design.time, shares, rng)


def _dense(values: Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _places(strata: Ints, rng: np.random.Generator) -> Ints:
    """A random place for each row within its stratum, from 0."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    places = np.empty(len(strata), np.int64)
    places[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def _rarest_class(groups: Ints, classes: Ints) -> Ints:
    """For each group, the rarest class in it. Classes are renumbered from the rarest up."""
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[classes])
    return rarest


def _shuffled_groups(groups: Ints, classes: Ints | None, rng: np.random.Generator) -> Ints:
    """Each row's group, renumbered in a random order along which the classes are spread evenly."""
    strata = _rarest_class(groups, np.zeros_like(groups) if classes is None else classes)
    position = (_places(strata, rng) + 0.5) / np.bincount(strata)[strata]
    position[np.bincount(strata)[strata] == 1] = 0
    return np.argsort(np.lexsort((rng.random(len(strata)), position)))[groups]


def _deal_groups(groups: Ints, classes: Ints, n: int, rng: np.random.Generator) -> Ints:
    """Class by class, the largest group left goes to the fold that has least of that class."""
    sizes, strata = np.bincount(groups), _rarest_class(groups, classes)
    order = np.lexsort((rng.random(len(sizes)), -sizes, strata))
    loads, totals = [[0] * n for _ in range(strata.max() + 1)], [0] * n
    fold = np.empty(len(sizes), np.int64)
    for group, size, stratum in np.column_stack([order, sizes[order], strata[order]]).tolist():
        fold[group] = k = min(zip(loads[stratum], totals, range(n), strict=True))[2]
        loads[stratum][k] += size
        totals[k] += size
    return fold[groups]


def _cut(ranks: Ints, shares: Floats) -> Ints:
    """Each row's part, with the rows in order of rank and cut near the shares. Ties stay whole."""
    ranks = _dense(ranks)
    ends = np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
    cuts = np.unique([np.abs(ends - share).argmin() for share in shares] if len(ends) else [])
    return np.searchsorted(cuts, ranks)


def _cohorts(design: Design, time: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Each row's part in time. A group stays whole, in the part where it starts."""
    if design.groups is None:
        return _cut(time, shares)
    groups = _dense(design.groups)
    start = np.full(groups.max() + 1, time.max())
    np.minimum.at(start, groups, time)
    return _cut(np.argsort(np.lexsort((rng.random(len(start)), start)))[groups], shares)


def _forward(design: Design, time: Ints, shares: Floats, rng: np.random.Generator) -> list[Split]:
    """Test rows are later than all training rows and, with groups, also from other groups."""
    period, cohort = _cut(time, shares), _cohorts(design, time, shares, rng)
    splits = [
        (np.flatnonzero((cohort < k) & (period < k)), np.flatnonzero((cohort == k) & (period >= k)))
        for k in range(1, len(shares) + 1)
    ]
    return [(train, test) for train, test in splits if len(train) and len(test)]
