"""What rows imply about a partial assignment, and why, in exact integers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

Assigned = set[int]
"""The literals that are true so far."""


class Inference(NamedTuple):
    """The true literals of `because` imply each of `implied`. A conflict implies a false one."""

    implied: list[int]
    because: list[int]


class Limit:
    """While `switch` is true, the weights of the true literals add up to at most `bound`."""

    def __init__(self, weights: dict[int, int], bound: int, switch: int) -> None:
        self.weights, self.switch = weights, switch
        self.heaviest_first = sorted(weights, key=weights.__getitem__, reverse=True)
        self.heaviest = max(weights.values(), default=0)
        self.slack = bound
        self.used: list[int] = []
        self.reserve: Reserve | None = None

    def infer(self, true: Assigned) -> Inference | None:
        if self.slack >= self.heaviest or self.switch not in true:
            return None
        if self.slack < 0:
            return Inference([-self.switch], list(self.used))
        heavy = takewhile(lambda v: self.weights[v] > self.slack, self.heaviest_first)
        barred = [-v for v in heavy if v not in true and -v not in true]
        return Inference(barred, [self.switch, *self.used]) if barred else None


class Floor(NamedTuple):
    """While `switch` is true, at least `need` of the variables are."""

    variables: frozenset[int]
    need: int
    switch: int


def floors_for(limit: Limit, floors: Iterable[Floor]) -> list[Floor]:
    """Disjoint floors that the limit must pay for, then the neediest one, which may overlap."""
    paid = [
        floor
        for floor in floors
        if 2 * len(limit.weights) > len(floor.variables)
        and 2 * len(floor.variables & limit.weights.keys()) > len(floor.variables)
    ]
    paid.sort(key=lambda floor: (floor.need, len(floor.variables)))
    chosen: list[Floor] = []
    covered: set[int] = set()
    for floor in paid[:-1]:
        if covered.isdisjoint(floor.variables):
            chosen.append(floor)
            covered |= floor.variables
    chosen += paid[-1:]
    return chosen if sum(floor.need for floor in chosen) > 1 else []


class _Candidates:
    """A floor's variables, cheapest first, less those that are false or already paid for."""

    def __init__(self, floor: Floor, weights: dict[int, int]) -> None:
        self.floor, self._weights = floor, weights
        self._cheapest_first = sorted(floor.variables, key=lambda v: (weights.get(v, 0), v))
        self.restart()

    def restart(self) -> None:
        self._unseen = iter(self._cheapest_first)
        self._front: list[int] = []
        self.lost: list[int] = []
        """The negations of the false variables that were passed over."""

    def cheapest(self, count: int, true: Assigned, taken: set[int]) -> list[int]:
        """The first `count` that are not taken, or as many as there are."""
        candidates, self._front = self._front[::-1], []
        found: list[int] = []
        while len(found) < count:
            v = candidates.pop() if candidates else next(self._unseen, 0)
            if not v:
                break
            if -v in true:
                self.lost.append(-v)
            elif v not in true or v not in self._weights:
                self._front.append(v)
                if v not in taken:
                    found.append(v)
        self._front += reversed(candidates)
        return found


class Reserve:
    """A limit must leave room for the cheapest way to fill its floors.

    This is the counting in "exactly ten, one from each site, within a budget", which clause
    learning can only do case by case. What fills the disjoint floors counts for the last one too.
    """

    def __init__(self, limit: Limit, floors: Sequence[Floor]) -> None:
        self.limit, self.floors = limit, floors
        self._candidates = [_Candidates(floor, limit.weights) for floor in floors]
        self._home = {v: i for i, floor in enumerate(floors[:-1]) for v in floor.variables}
        self.restart()

    def restart(self) -> None:
        """Forget what was passed over, as assignments have been undone."""
        self.held: set[int] = set()
        """The cheapest filling. The reserve changes when one of these turns false."""
        self._n_weighed = 0
        self._spared: list[int] = []
        for candidates in self._candidates:
            candidates.restart()

    def infer(self, true: Assigned) -> Inference | None:
        limit = self.limit
        if limit.switch not in true:
            return None
        fillings = self._fill(true)
        if not fillings:
            return None
        because = list(limit.used)
        for i in fillings:
            because += [self.floors[i].switch, *self._candidates[i].lost]
        spare = limit.slack - sum(limit.weights.get(v, 0) for v in self.held)
        if spare < 0:
            return Inference([-limit.switch], because)
        barred = self._too_heavy(spare, fillings, true)
        return Inference(barred, [limit.switch, *because]) if barred else None

    def _fill(self, true: Assigned) -> dict[int, int]:
        """Hold the cheapest filling, and give the heaviest weight held for each unmet floor."""
        used, last = self.limit.used, len(self.floors) - 1
        met = Counter(map(self._home.get, used))
        self.held, fillings = set(), {}
        for i, candidates in enumerate(self._candidates):
            variables, need, switch = candidates.floor
            need -= met[i] if i < last else len(variables.intersection(used)) + len(self.held)
            if (
                need > 0
                and switch in true
                and (found := candidates.cheapest(need, true, self.held))
            ):
                self.held.update(found)
                fillings[i] = self.limit.weights.get(found[-1], 0)
        return fillings

    def _too_heavy(self, spare: int, fillings: dict[int, int], true: Assigned) -> list[int]:
        """Bar each open literal that would not fit even in place of one that is held."""
        weights, order = self.limit.weights, self.limit.heaviest_first
        room = spare + fillings.get(len(self.floors) - 1, 0)
        start = end = self._n_weighed
        while end < len(order) and weights[order[end]] > room:
            end += 1
        heavy, self._spared, self._n_weighed = self._spared + order[start:end], [], end
        barred = []
        for v in heavy:
            if v not in true and -v not in true:
                if weights[v] > max(room, spare + fillings.get(self._home.get(v, -1), 0)):
                    barred.append(-v)
                else:
                    self._spared.append(v)
        return barred
