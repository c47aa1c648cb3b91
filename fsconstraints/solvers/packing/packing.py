"""A list of sets as arrays, and the searches for alternatives within it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.packing import branching
from fsconstraints.solvers.packing.prices import Relaxation, SmallInts, most_paid

_BATCH_WORK = 5_000_000
_FIRST_ROUNDS = 100, 600
"""The subgradient steps at the root of a search, without and with prices on bundles."""
_MOST_BUNDLES = 600
_MOST_IN_A_SET = 45
_MOST_CODES = 20_000_000
_SAMPLE = 3000


class Overlaps(NamedTuple):
    """What makes sets alternatives. Arrays by feature end with an entry for the padding."""

    n_sets: int
    planes: Sequence[Callable[[int], Sequence[int]]]
    """What each feature sets in each plane of `branching.BitSets`."""
    most_shared: Ints
    priced: Flags
    """Two sets share no more of these features than they share units."""

    @property
    def overlap(self) -> int:
        return max(0, int(self.most_shared[-1]))

    def most_paid(self, prices: Floats) -> float:
        """What the alternatives can pay together at most."""
        order = np.argsort(-prices)[: np.count_nonzero(prices)]
        taken, slope = np.empty(self.n_sets, np.int64), np.empty(len(prices))
        return most_paid(order, prices, taken, self.overlap, slope)[0]


class SetPool(NamedTuple):
    """A list of valid sets with their values."""

    members: SmallInts
    """Each set's feature numbers, padded with the number of features."""
    value: Floats

    def where(self, kept: Flags | Ints) -> SetPool:
        return SetPool(self.members[kept], self.value[kept])

    @classmethod
    def joined(cls, pools: Sequence[SetPool]) -> SetPool:
        return cls(*(np.concatenate(parts) for parts in zip(*pools, strict=True)))


class Packing:
    """Alternatives within one pool. `prices` are by feature, and are where each search starts."""

    def __init__(
        self, pool: SetPool, overlaps: Overlaps, prices: Floats, bundled: bool = False
    ) -> None:
        self.pool, self._overlaps, self.prices = pool, overlaps, prices.copy()
        used = np.zeros(len(prices), bool)
        used[pool.members] = True
        self._features = np.flatnonzero(used)
        members = (np.cumsum(used, dtype=np.int32) - 1)[pool.members]
        priced, n_sets = overlaps.priced[self._features], overlaps.n_sets
        self._first_rounds = _FIRST_ROUNDS[bundled]
        if bundled:
            net = pool.value - prices[pool.members].sum(axis=1)
            bundles = _bundles_in(members, priced, overlaps.overlap + 1, net)
            members = np.hstack([members, bundles + np.int32(len(priced))])
            priced = np.r_[priced, False, np.ones(bundles.max(initial=0), bool)]
        n = len(priced)
        self._dual = Relaxation(
            members,
            len(self._features),
            pool.value,
            False,
            priced,
            overlaps.overlap,
            order=np.empty(n, np.int64),
            trial=np.zeros(n),
            slope=np.zeros(n),
            heading=np.zeros(n),
            top=np.zeros(n_sets, np.int64),
            taken=np.zeros(n_sets, np.int64),
            work=np.zeros(1, np.int64),
        )
        self._bitsets = branching.BitSets(
            np.empty((0, 0, 0), np.uint64), np.empty((0, 0), np.int64), overlaps.most_shared
        )
        self.closed = False
        self.bound = math.inf
        """An upper bound on the sum of values, from the root of the last search."""

    @property
    def work(self) -> int:
        return int(self._dual.work[0])

    def improve_prices(self, need: float, rounds: int) -> None:
        """Move `prices` to where they lower `bound` most."""
        stack = self._stack(np.arange(len(self.pool.value)), rounds)
        branching.advance(self._dual, self._bitsets, stack, need, self.work + 1, False)
        self.prices[:] = 0
        self.prices[self._features] = stack.prices[0, : len(self._features)]
        self.bound = float(stack.total[-1])

    def best_sums(self, need: float, clock: Clock, work: float) -> Iterator[SetPool]:
        """Yield ever better combinations whose values add up to at least `need`."""
        return self._search(self._dual, np.arange(len(self.pool.value)), need, clock, work)

    def any_above(self, floor: float, clock: Clock, work: float) -> SetPool | None:
        """Alternatives that are each worth at least `floor`."""
        dual = self._dual._replace(worth=np.zeros(len(self.pool.value)), flat=True)
        sets = np.flatnonzero(self.pool.value >= floor)
        return next(self._search(dual, sets, 0.0, clock, work), None)

    def _search(
        self, dual: Relaxation, sets: Ints, need: float, clock: Clock, work: float
    ) -> Iterator[SetPool]:
        if not len(self._bitsets.bits):
            self._bitsets = self._as_bitsets()
        stack, until = self._stack(sets, self._first_rounds), self.work + work
        self.closed = False
        while not self.closed and self.work < until and not clock.expired:
            status = branching.advance(
                dual, self._bitsets, stack, need, self.work + _BATCH_WORK, True
            )
            self.closed = status == branching.CLOSED
            self.bound = float(stack.total[-1])
            if status == branching.FOUND:
                need = dual.worth[stack.chosen].sum() + 1
                yield self.pool.where(stack.chosen)

    def _stack(self, sets: Ints, first_rounds: int) -> branching.Stack:
        n_sets, size = self._overlaps.n_sets, len(sets)
        stack = branching.Stack(
            at=np.array([0, first_rounds]),
            sets=np.empty((n_sets, size + 1), np.int32),
            net=np.empty((n_sets, size + 1)),
            prices=np.zeros((n_sets, len(self._dual.priced))),
            length=np.full(n_sets, size),
            cursor=np.full(n_sets, branching.UNBOUNDED),
            pivot=np.zeros(n_sets, np.int64),
            paid=np.zeros(n_sets),
            pair_price=np.zeros(n_sets),
            chosen=np.zeros(n_sets, np.int64),
            total=np.array([*[0.0] * n_sets, math.inf]),
        )
        stack.sets[0, :size] = sets
        stack.prices[0, : len(self._features)] = self.prices[self._features]
        return stack

    def _as_bitsets(self) -> branching.BitSets:
        padding, flags = len(self.prices) - 1, []
        for plane in self._overlaps.planes:
            marks = [plane(j) if j < padding else () for j in self._features.tolist()]
            place = {mark: i for i, mark in enumerate(sorted(set().union(*marks)))}
            flags.append([(i, place[mark]) for i, own in enumerate(marks) for mark in own])
        width = max((mark for plane in flags for _, mark in plane), default=0) // 64 + 1
        masks = np.zeros((len(flags), len(self._features), width), np.uint64)
        for plane_masks, plane_flags in zip(masks, flags, strict=True):
            for i, mark in plane_flags:
                plane_masks[i, mark // 64] |= np.uint64(1 << mark % 64)
        bits = np.zeros((len(flags), len(self.pool.value), width), np.uint64)
        for column in self._dual.members.T[: self.pool.members.shape[1]]:
            bits |= masks.take(column, axis=1)
        counts = np.bitwise_count(bits).sum(axis=2, dtype=np.int64)
        return branching.BitSets(bits, counts, self._overlaps.most_shared)


def _bundles_in(members: SmallInts, priced: Flags, size: int, net: Floats) -> SmallInts:
    """For each set, its bundles among those most common in the best sets, numbered from 1.

    A bundle is one feature more than alternatives share, so only one of them can have it all.
    Prices on bundles say what prices on features cannot: that the best sets want the same pairs.
    Rarer bundles are 0. There are no columns if bundles would be too many, or single features.
    """
    n, width = len(priced), members.shape[1]
    if size < 2 or not 0 < math.comb(width, size) <= _MOST_IN_A_SET or n**size > _MOST_CODES:
        return members[:, :0]
    ordered, shape = np.sort(members, axis=1), (n,) * size
    columns = [list(part) for part in itertools.combinations(range(width), size)]
    best = ordered[np.argsort(-net)[:_SAMPLE]]
    seen = np.concatenate([best[:, part] for part in columns])
    seen = seen[priced[seen].all(axis=1)]
    codes, counts = np.unique(np.ravel_multi_index(tuple(seen.T), shape), return_counts=True)
    common = codes[np.argsort(-counts, kind="stable")[:_MOST_BUNDLES]]
    number = np.zeros(n**size, np.int32)
    number[common] = np.arange(1, len(common) + 1)
    number = number.reshape(shape)
    return np.stack([number[tuple(ordered[:, part].T)] for part in columns], axis=1)
