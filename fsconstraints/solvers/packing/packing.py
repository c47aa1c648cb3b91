"""A list of sets as arrays, and the searches for alternatives within it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.packing import branching
from fsconstraints.solvers.packing.bundles import bundles_in
from fsconstraints.solvers.packing.prices import Market, Places, most_paid

_BATCH_WORK = 5_000_000
_FIRST_ROUNDS = 100, 600
"""Without and with bundles."""


class Terms(NamedTuple):
    """What makes sets alternatives. Arrays by feature end with an entry for the padding."""

    n_sets: int
    planes: Sequence[Callable[[int], Sequence[int]]]
    """What each feature sets in each plane of `branching.Shapes`."""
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


class Pool(NamedTuple):
    members: Places
    """Each set's feature numbers, padded with the number of features."""
    value: Floats

    def where(self, kept: Flags | Ints) -> Pool:
        return Pool(self.members[kept], self.value[kept])

    def widened(self, width: int, padding: int) -> Pool:
        if not (missing := width - self.members.shape[1]):
            return self
        members = np.pad(self.members, ((0, 0), (0, missing)), constant_values=padding)
        return Pool(members, self.value)

    @classmethod
    def joined(cls, pools: Sequence[Pool]) -> Pool:
        return cls(*(np.concatenate(parts) for parts in zip(*pools, strict=True)))


class Packing:
    """Alternatives within one pool. `prices` are by feature, and are where each search starts."""

    def __init__(self, pool: Pool, terms: Terms, prices: Floats, bundled: bool = False) -> None:
        self.pool, self._terms, self.prices = pool, terms, prices.copy()
        used = np.zeros(len(prices), bool)
        used[pool.members] = True
        self._features = np.flatnonzero(used)
        members = (np.cumsum(used, dtype=np.int32) - 1)[pool.members]
        priced, n_sets = terms.priced[self._features], terms.n_sets
        self._first_rounds = _FIRST_ROUNDS[bundled]
        if bundled:
            net = pool.value - prices[pool.members].sum(axis=1)
            bundles = bundles_in(members, priced, terms.overlap + 1, net)
            members = np.hstack([members, bundles + np.int32(len(priced))])
            priced = np.r_[priced, False, np.ones(bundles.max(initial=0), bool)]
        n = len(priced)
        self._market = Market(
            members,
            len(self._features),
            pool.value,
            False,
            priced,
            terms.overlap,
            order=np.empty(n, np.int64),
            trial=np.zeros(n),
            slope=np.zeros(n),
            heading=np.zeros(n),
            top=np.zeros(n_sets, np.int64),
            taken=np.zeros(n_sets, np.int64),
            work=np.zeros(1, np.int64),
        )
        self._shapes = branching.Shapes(
            np.empty((0, 0, 0), np.uint64), np.empty((0, 0), np.int64), terms.most_shared
        )
        self.closed = False
        self.bound = math.inf
        """On the sum, as the last search's first node had it."""

    @property
    def work(self) -> int:
        return int(self._market.work[0])

    def settle_prices(self, need: float, rounds: int) -> None:
        """Move `prices` to where they lower `bound` most."""
        stack = self._stack(np.arange(len(self.pool.value)), rounds)
        branching.advance(self._market, self._shapes, stack, need, self.work + 1, False)
        self.prices[:] = 0
        self.prices[self._features] = stack.prices[0, : len(self._features)]
        self.bound = float(stack.total[-1])

    def best_sums(self, need: float, clock: Clock, work: float) -> Iterator[Pool]:
        """Ever better alternatives, whose values add up to at least `need`."""
        return self._search(self._market, np.arange(len(self.pool.value)), need, clock, work)

    def any_above(self, floor: float, clock: Clock, work: float) -> Pool | None:
        """Alternatives that are each worth at least `floor`."""
        market = self._market._replace(worth=np.zeros(len(self.pool.value)), flat=True)
        sets = np.flatnonzero(self.pool.value >= floor)
        return next(self._search(market, sets, 0.0, clock, work), None)

    def _search(
        self, market: Market, sets: Ints, need: float, clock: Clock, work: float
    ) -> Iterator[Pool]:
        if not len(self._shapes.bits):
            self._shapes = self._shaped()
        stack, until = self._stack(sets, self._first_rounds), self.work + work
        self.closed = False
        while not self.closed and self.work < until and not clock.expired:
            status = branching.advance(
                market, self._shapes, stack, need, self.work + _BATCH_WORK, True
            )
            self.closed = status == branching.CLOSED
            self.bound = float(stack.total[-1])
            if status == branching.FOUND:
                need = market.worth[stack.chosen].sum() + 1
                yield self.pool.where(stack.chosen)

    def _stack(self, sets: Ints, first_rounds: int) -> branching.Stack:
        n_sets, size = self._terms.n_sets, len(sets)
        stack = branching.Stack(
            at=np.array([0, first_rounds]),
            sets=np.empty((n_sets, size + 1), np.int32),
            net=np.empty((n_sets, size + 1)),
            prices=np.zeros((n_sets, len(self._market.priced))),
            length=np.full(n_sets, size),
            cursor=np.full(n_sets, branching.UNBOUNDED),
            pivot=np.zeros(n_sets, np.int64),
            paid=np.zeros(n_sets),
            rent=np.zeros(n_sets),
            chosen=np.zeros(n_sets, np.int64),
            total=np.array([*[0.0] * n_sets, math.inf]),
        )
        stack.sets[0, :size] = sets
        stack.prices[0, : len(self._features)] = self.prices[self._features]
        return stack

    def _shaped(self) -> branching.Shapes:
        padding, flags = len(self.prices) - 1, []
        for plane in self._terms.planes:
            marks = [plane(j) if j < padding else () for j in self._features.tolist()]
            place = {mark: i for i, mark in enumerate(sorted(set().union(*marks)))}
            flags.append([(i, place[mark]) for i, own in enumerate(marks) for mark in own])
        width = max((mark for plane in flags for _, mark in plane), default=0) // 64 + 1
        masks = np.zeros((len(flags), len(self._features), width), np.uint64)
        for plane_masks, plane_flags in zip(masks, flags, strict=True):
            for i, mark in plane_flags:
                plane_masks[i, mark // 64] |= np.uint64(1 << mark % 64)
        bits = np.zeros((len(flags), len(self.pool.value), width), np.uint64)
        for column in self._market.members.T[: self.pool.members.shape[1]]:
            bits |= masks.take(column, axis=1)
        counts = np.bitwise_count(bits).sum(axis=2, dtype=np.int64)
        return branching.Shapes(bits, counts, self._terms.most_shared)
