"""Weighted rows and preferred decisions inside CaDiCaL's search, as a user propagator.

Rows stay as they are, so no clause encoding grows with their length or weights. Each has a switch,
which every search assumes anew, and which wakes it.
"""

# The kernel propagates rows too, but it gives no reasons, so it can neither learn nor name a core.
# CPU seconds on 200 features for 50 joint actions, a conflict with a budget, and `forced`:
#   this propagator                                    0.03    0.05    0.08
#   the same without `Reserve`                         0.35    0.94    0.13
#   the kernel, then CP-SAT                            2.3     0.72    0.49
#   PySAT's at-most (also in Python), then CP-SAT      over 4  over 4  0.18

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pysat.engines import Propagator

from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.inference import Assigned, Floor, Limit, Reserve, floors_for


class RowPropagator(Propagator):  # type: ignore[misc]
    """Mirrors the solver's assignment, propagates the rows, and decides the wishes in order.

    The solver cannot be stopped from here. So once `stopped` is set the rows fall silent, the
    solver soon finishes with the clauses alone, and its answer must be thrown away.
    """

    def __init__(self) -> None:
        super().__init__()
        self._limits: list[Limit] = []
        self._floors: list[Floor] = []
        self._planned = (0, 0)
        self._reserves: list[Reserve] = []
        self._uses: defaultdict[int, list[tuple[Limit, int]]] = defaultdict(list)
        self._switched: dict[int, dict[Limit | Reserve, None]] = {}
        self._holders: dict[int, list[Reserve]] = {}
        self._awake: dict[Limit | Reserve, None] = {}
        self._true: Assigned = set()
        self._fixed: Assigned = set()
        self._trail: list[int] = []
        self._levels: list[tuple[int, int]] = []
        self._reasons: dict[int, list[int]] = {}
        self._conflict: list[int] = []
        self.stopped = False
        self.begin((), Clock(), 0)

    def add_limit(self, weights: dict[int, int], bound: int, switch: int) -> None:
        limit = Limit(weights, bound, switch)
        for literal, weight in weights.items():
            self._uses[literal].append((limit, weight))
        limit.used = [literal for literal in self._trail if literal in weights]
        limit.slack -= sum(weights[literal] for literal in limit.used)
        self._limits.append(limit)
        if limit.heaviest == 1 and max(weights) < 0:
            self.note_floor(Floor(frozenset(-v for v in weights), len(weights) - bound, switch))

    def note_floor(self, floor: Floor) -> None:
        """Count on a floor that a row or a clause enforces."""
        self._floors.append(floor)

    def _plan(self, clock: Clock) -> None:
        """Give each limit its reserve, and index what each literal wakes."""
        self._reserves, self._switched, self._holders, self._awake = [], {}, {}, {}
        for limit in self._limits:
            clock.check()
            self._switched.setdefault(limit.switch, {})[limit] = None
            floors = floors_for(limit, self._floors)
            if not limit.reserve or limit.reserve.floors != floors:
                limit.reserve = Reserve(limit, floors) if floors else None
            if limit.reserve:
                self._reserves.append(limit.reserve)
                for switch in (limit.switch, *(floor.switch for floor in floors)):
                    self._switched.setdefault(switch, {})[limit.reserve] = None
                for v in frozenset().union(*(floor.variables for floor in floors)):
                    self._holders.setdefault(-v, []).append(limit.reserve)

    def begin(self, wishes: Sequence[int], clock: Clock, steps: int) -> None:
        """Prepare a search. A backtrack costs 50 steps, and one for each assignment undone."""
        if self._planned != (size := (len(self._limits), len(self._floors))):
            self._plan(clock)
            self._planned = size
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
            if limit.reserve:
                self._awake[limit.reserve] = None
        for reserve in self._holders.get(literal, ()):
            if -literal in reserve.held:
                self._awake[reserve] = None
        if literal in self._switched:
            self._awake.update(self._switched[literal])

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
        self.steps_left -= len(undone) + 50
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
        """The solver can fill its last variables without asking what the rows make of them."""
        for limit in self._limits:
            if limit.slack < 0 and limit.switch in self._true and not self.stopped:
                self._conflict = [-limit.switch, *(-literal for literal in limit.used)]
                return False
        return True
