"""Simultaneous alternatives from a list of all the sets that could be one of them.

A set can only be part of a better combination if its value net of prices is close to the best.
Short lists of such sets give good combinations, which shorten the full list until it can be
searched.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.featureset import Catalog
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.distance import Distance, Side, exact_tau
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.listing import SetListing, list_sets
from fsconstraints.search.pricing import Pricing, find_prices, has_enough_features, overlaps_of
from fsconstraints.search.request import Found
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective
from fsconstraints.solvers.packing.packing import Packing, SetPool

_POOL_SIZES = (2_000, 30_000, 400_000, 4_000_000)
_MOST_MEMBERS = 25_000_000
_WORK_PER_SET = 4_000
_SECONDS_PER_MEMBER = 2e-7
"""The time to set up a search, for each entry of its list. That cannot be interrupted."""
_PLAIN_WORK = 15_000_000
_PRICING_WORK = 300_000_000


@functools.cache
def load_packing() -> None:
    """Compile or load the kernels now, so that no time limit pays for it."""
    model, objective = Model(Catalog("xy")), Objective.of_weights(np.ones(2))
    joint = JointSearch(model, objective, Side({0: 1, 1: 2}, None), Distance(exact_tau(1)), 2, True)
    Pooled(joint, Clock()).run(math.inf)


class Pooled:
    """Improves and bounds a `JointSearch` from ever longer lists of sets."""

    def __init__(self, joint: JointSearch, clock: Clock) -> None:
        self.joint, self.clock = joint, clock
        self.overlaps = overlaps_of(joint)
        self.work = 0

    @property
    def _sum_needed(self) -> float:
        return self.joint.need * (1 if self.joint.summed else self.joint.n_sets)

    @property
    def _width(self) -> int:
        """The longest array that a search keeps for each listed set, in 32-bit numbers."""
        model = self.joint.model
        bits = len(self.overlaps.planes) * len(shape_of(model).possible) // 64
        return max(1, shape_of(model).high, self.joint.n_sets // 2, bits)

    def _from_sum(self, total: float) -> float:
        return total if self.joint.summed else total / self.joint.n_sets

    def run(self, work: float) -> None:
        joint = self.joint
        if not has_enough_features(joint, self.overlaps):
            joint.limit(-math.inf)
        if joint.proven:
            return
        lister = functools.partial(self._listed, work=_PRICING_WORK)
        pricing = find_prices(joint, self.overlaps, self._sum_needed, lister, self.clock)
        joint.limit(self._from_sum(pricing.bound))
        largest = _MOST_MEMBERS // self._width
        for size in sorted({min(size, largest) for size in _POOL_SIZES}):
            if joint.proven or self.clock.expired or self.work >= work:
                return
            to_list = min(work, _PRICING_WORK + size * _WORK_PER_SET)
            pool, rest = self._candidates(pricing, size, to_list)
            last = rest < joint.need or size >= min(largest, _POOL_SIZES[-1])
            allowed = min(work - self.work, math.inf if last else 2 * size * _WORK_PER_SET)
            joint.limit(max(rest, self._search(pool, pricing.prices, allowed)))
            if size == _POOL_SIZES[1] and joint.n_sets > 1 and not (last or joint.summed):
                self._without_the_strongest(work - self.work)

    def _candidates(self, pricing: Pricing, size: int, work: float) -> tuple[SetPool, float]:
        """The sets that can be in a better combination, and a bound on those with any other set."""
        joint, prices = self.joint, pricing.prices
        floor = -math.inf if joint.summed else joint.need
        if not joint.summed:
            model, objective = joint.model, joint.objective
            plain = list_sets(model, objective, floor, size, self.clock, work, all_or_nothing=True)
            self.work += plain.work
            if plain.rest < floor:
                return plain.pool, -math.inf
        need = max(self._sum_needed - pricing.others, joint.objective.least - prices.sum())
        pool, rest, _ = self._listed(need, size, prices, work=work, floor=floor)
        return pool, self._from_sum(rest + pricing.others) if rest > -math.inf else rest

    def _listed(
        self, need: float, most: int, prices: Floats, *, work: float, floor: float = -math.inf
    ) -> SetListing:
        joint = self.joint
        listing = list_sets(
            joint.model, joint.objective, need, most, self.clock, work, prices, floor
        )
        self.work += listing.work
        return listing

    def _search(self, pool: SetPool, prices: Floats, work: float) -> float:
        """Offer the pool's best combination, and return a bound on any better one within it."""
        joint = self.joint
        if len(pool.value) < joint.n_sets:
            return -math.inf
        if not joint.summed:  # Steps among equal worths scale prices, so none may start at 0.
            prices = prices + self.overlaps.priced * (prices.max() // 1000 or 1e9)
        bound = math.inf
        for bundled, allowed in ((False, min(work, _PLAIN_WORK)), (True, work - _PLAIN_WORK)):
            in_time = self.clock.remaining > _SECONDS_PER_MEMBER * self._width * len(pool.value)
            if allowed > 0 and bound >= joint.need and in_time:
                packing = Packing(pool, self.overlaps, prices, bundled)
                bound = min(
                    bound, (self._climb if joint.summed else self._bisect)(packing, allowed)
                )
                self.work += packing.work
        return bound

    def _climb(self, packing: Packing, work: float) -> float:
        for chosen in packing.best_sums(self.joint.need, self.clock, work):
            self._offer(chosen)
        return -math.inf if packing.closed else packing.bound

    def _bisect(self, packing: Packing, work: float) -> float:
        """Halve the range of values that the worst set can have, passing over the hard tries."""
        joint, values = self.joint, np.unique(packing.pool.value)
        high = easy = int(np.searchsorted(values, joint.bound, "right"))
        while (low := int(np.searchsorted(values, joint.need))) < high:
            if packing.work >= work or self.clock.expired:
                return float(values[high - 1])
            easy = easy if easy > low else high
            middle, allowed = (low + easy) // 2, work - packing.work
            if middle > low:
                allowed = min(allowed, max(10**7, packing.work // 2, 3000 * len(values)))
            if (chosen := packing.any_above(values[middle], self.clock, allowed)) is not None:
                self._offer(chosen)
            else:
                easy, high = middle, middle if packing.closed else high
        return -math.inf

    def _offer(self, chosen: SetPool) -> None:
        n = self.joint.model.n_features
        sets = (tuple(sorted(members[members < n].tolist())) for members in chosen.members)
        self.joint.offer(list(map(Found, sets, chosen.value.tolist())))

    def _without_the_strongest(self, work: float) -> None:
        """Bound the minimum by a combination of one set fewer, and try to complete it.

        A few outstanding features make countless sets good enough, but only one set can have
        more of them than alternatives share. The others must do without.
        """
        joint, count = self.joint, self.overlaps.overlap + 1
        if joint.proven:
            return
        first = joint.beside(()).run("kernel", self.clock).features or ()
        priced = [j for j in first if self.overlaps.priced[j]]
        strongest = sorted(priced, key=lambda j: -joint.objective.alone[j])[:count]
        if len(strongest) < count:
            return
        fewer = replace(joint, model=joint.model.copy(), n_sets=joint.n_sets - 1)
        fewer.model.add_clause(-j - 1 for j in strongest)
        others = [found for found in joint.sets if not set(strongest).issubset(found.features)]
        fewer.offer(others[: fewer.n_sets])
        fewer.limit(joint.bound)
        pooled = Pooled(fewer, self.clock.share(0.6))
        pooled.run(work / 2)
        self.work += pooled.work
        joint.limit(fewer.bound)
        if fewer.sets and (last := joint.beside(fewer.sets).run("kernel", self.clock)).features:
            joint.offer([*fewer.sets, Found(last.features, last.value)])
