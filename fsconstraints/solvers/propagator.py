"""Rows and wishes inside CaDiCaL's search, through its propagator interface.

Rows stay as they are, in Python's exact integers, so no clause encoding grows with their weights.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pysat.engines import Propagator

from fsconstraints.clock import Clock

Assigned = set[int]
Inference = tuple[list[int], list[int]]
"""Literals that must be true, and the true literals that make it so."""


class Limit:
    """While `guard` is true, the weights of the true literals add up to at most `bound`."""

    def __init__(self, weights: dict[int, int], bound: int, guard: int) -> None:
        self.weights, self.bound, self.guard = weights, bound, guard
        self.heaviest_first = sorted(weights, key=weights.__getitem__, reverse=True)
        self.heaviest = max(weights.values(), default=0)
        self.slack = bound
        self.used: list[int] = []
        self.reserves: list[Reserve] = []

    @property
    def is_floor(self) -> bool:
        """Whether it asks for at least so many of some variables."""
        return self.heaviest == 1 and max(self.weights) < 0

    def too_heavy(self, room: int, true: Assigned) -> Iterator[int]:
        """The open literals that weigh more than `room`."""
        for literal in self.heaviest_first:
            if self.weights[literal] <= room:
                return
            if literal not in true and -literal not in true:
                yield literal

    def infer(self, true: Assigned) -> Inference | None:
        if self.slack >= self.heaviest or self.guard not in true:
            return None
        if self.slack < 0:
            return [-self.guard], list(self.used)
        barred = [-literal for literal in self.too_heavy(self.slack, true)]
        return (barred, [self.guard, *self.used]) if barred else None


class Reserve:
    """A limit must leave room for the cheapest variables that can still fill a floor.

    This is the counting argument of "exactly ten within a budget", which no search finds.
    """

    def __init__(self, limit: Limit, floor: Limit) -> None:
        self.limit, self.floor = limit, floor
        self.cost = {-literal: limit.weights.get(-literal, 0) for literal in floor.weights}
        self.cheapest_first = sorted(self.cost, key=self.cost.__getitem__)
        self.restart()

    def restart(self) -> None:
        self.unseen = iter(self.cheapest_first)
        self.held: list[int] = []
        self.lost: list[int] = []
        self.room = self.limit.bound + 1

    def infer(self, true: Assigned) -> Inference | None:
        limit, floor, cost = self.limit, self.floor, self.cost
        if limit.guard not in true or floor.guard not in true:
            return None
        missing = len(cost) - floor.bound - sum(literal in cost for literal in limit.used)
        if missing <= 0 or not self._hold(missing, true):
            return None
        cheapest = self.held[:missing]
        spare = limit.slack - sum(cost[v] for v in cheapest)
        room = spare + cost[cheapest[-1]]
        if spare < 0:
            return [-limit.guard], [floor.guard, *limit.used, *self.lost]
        if room >= self.room:
            return None
        self.room = room
        barred = [-literal for literal in limit.too_heavy(room, true)]
        return (barred, [limit.guard, floor.guard, *limit.used, *self.lost]) if barred else None

    def _hold(self, count: int, true: Assigned) -> bool:
        """Hold the cheapest variables that are neither false nor paid for, if there are enough."""
        candidates, self.held = self.held[::-1], []
        while candidates or len(self.held) < count:
            v = candidates.pop() if candidates else next(self.unseen, 0)
            if not v:
                return False
            if -v in true:
                self.lost.append(-v)
            elif v not in true or not self.cost[v]:
                self.held.append(v)
        return True


class Rows(Propagator):  # type: ignore[misc]
    """Mirrors the solver's assignment, propagates the rows, and decides the wishes in order.

    The solver cannot be stopped from here. So once `stopped` is set the rows fall silent, the
    solver soon finishes with the clauses alone, and its answer must be thrown away.
    """

    def __init__(self) -> None:
        super().__init__()
        self._limits: list[Limit] = []
        self._floors: list[Limit] = []
        self._reserves: list[Reserve] = []
        self._uses: defaultdict[int, list[tuple[Limit, int]]] = defaultdict(list)
        self._wakes: defaultdict[int, list[Limit | Reserve]] = defaultdict(list)
        self._awake: dict[Limit | Reserve, None] = {}
        self._true: Assigned = set()
        self._fixed: Assigned = set()
        self._trail: list[int] = []
        self._levels: list[tuple[int, int]] = []
        self._reasons: dict[int, list[int]] = {}
        self._conflict: list[int] = []
        self.stopped = False
        self.begin((), Clock(), 0)

    def add(self, limit: Limit) -> None:
        for literal, weight in limit.weights.items():
            self._uses[literal].append((limit, weight))
        limit.used = [literal for literal in self._trail if literal in limit.weights]
        limit.slack -= sum(limit.weights[literal] for literal in limit.used)
        self._wakes[limit.guard].append(limit)
        self._awake[limit] = None
        for floor in self._floors:
            self._pair(limit, floor)
        if limit.is_floor:
            self._floors.append(limit)
            for other in self._limits:
                self._pair(other, limit)
        self._limits.append(limit)

    def _pair(self, limit: Limit, floor: Limit) -> None:
        """Reserve room in a limit that weighs most of the floor's variables."""
        if 2 * sum(-literal in floor.weights for literal in limit.weights) > len(floor.weights):
            reserve = Reserve(limit, floor)
            self._reserves.append(reserve)
            limit.reserves.append(reserve)
            self._wakes[limit.guard].append(reserve)
            self._wakes[floor.guard].append(reserve)
            self._awake[reserve] = None

    def begin(self, wishes: Sequence[int], clock: Clock, steps: int) -> None:
        """Prepare a search that may undo this many assignments."""
        if self.stopped:
            self._awake.update(dict.fromkeys(self._limits))
        self._wishes, self._next_wish = wishes, 0
        self._levels = [(start, 0) for start, _ in self._levels]
        self._clock, self.steps_left = clock, steps + len(self._trail)
        self.stopped = False

    def on_assignment(self, literal: int, fixed: bool = False) -> None:
        if fixed:
            self._fixed.add(literal)
        if literal in self._true:
            return
        self._true.add(literal)
        self._trail.append(literal)
        for limit, weight in self._uses[literal]:
            limit.used.append(literal)
            limit.slack -= weight
            if limit.slack < limit.heaviest:
                self._awake[limit] = None
            for reserve in limit.reserves:
                self._awake[reserve] = None
        for reserve in self._reserves:
            if -literal in reserve.held:
                self._awake[reserve] = None
        if literal in self._wakes:
            self._awake.update(dict.fromkeys(self._wakes[literal]))

    def on_new_level(self) -> None:
        self._levels.append((len(self._trail), self._next_wish))

    def on_backtrack(self, level: int) -> None:
        if level >= len(self._levels):
            return
        start, self._next_wish = self._levels[level]
        undone = self._trail[start:]
        del self._levels[level:], self._trail[start:]
        self._true.difference_update(undone)
        for literal in undone:
            for limit, weight in self._uses[literal]:
                limit.used.pop()
                limit.slack += weight
        for reserve in self._reserves:
            reserve.restart()
            self._awake[reserve] = None
        for literal in sorted(self._fixed.intersection(undone)):
            self.on_assignment(literal)
        self.steps_left -= len(undone)
        if self.steps_left < 0 or self._clock.expired:
            self.stopped = True

    def decide(self) -> int:
        """Only earlier wishes are ever decided, so a wish fails only if they rule it out."""
        wishes, true = self._wishes, self._true
        while self._next_wish < len(wishes) and not self.stopped:
            wish = wishes[self._next_wish]
            if wish not in true and -wish not in true:
                return wish
            self._next_wish += 1
        return 0

    def propagate(self) -> list[int]:
        while self._awake and not self.stopped:
            source, _ = self._awake.popitem()
            if inference := source.infer(self._true):
                implied, because = inference
                if -implied[0] in self._true:
                    self._conflict = list({-literal: None for literal in [-implied[0], *because]})
                    self._awake[source] = None
                    return []
                self._reasons.update(dict.fromkeys(implied, because))
                return implied
        return []

    def provide_reason(self, literal: int) -> list[int]:
        return [literal, *{-cause: None for cause in self._reasons[literal]}]

    def add_clause(self) -> list[int]:
        conflict, self._conflict = self._conflict, []
        return conflict

    def check_model(self, model: list[int]) -> bool:
        if any(limit.slack < 0 and limit.guard in self._true for limit in self._limits):
            self.stopped = True
        return True
