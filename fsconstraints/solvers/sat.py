"""The incremental engine for one question: can these decisions be completed to a valid set?"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pysolvers  # type: ignore[import-not-found]
from pysat.solvers import Cadical195

from fsconstraints.dsl.logic import PairLimit, Rule
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.signals import exceptions_deferred
from fsconstraints.solvers.cuts import cuts_for, long_row_cuts
from fsconstraints.solvers.inference import Floor
from fsconstraints.solvers.linear import Engine, LinearProgram, fallback_engine
from fsconstraints.solvers.model import Check, Clause, Model, is_true
from fsconstraints.solvers.objective import Objective
from fsconstraints.solvers.propagator import RowPropagator

PATIENCE = range(16, 513)
"""How many conflicts the SAT solver may meet before CP-SAT gets the question."""

_KERNEL_WORK = 30_000_000
_BATCH = 4096
"""How many variables or clauses are read between two looks at the clock."""

# Open variables start false, and no step assigns or removes one behind the propagator's back.
_OPTIONS = {"phase": 0, "forcephase": 1} | dict.fromkeys(
    ("lucky", "chrono", "ilb", "inprocessing", "search", "rephase", "compact"), 0
)


class Core(NamedTuple):
    """Decisions and switchable rules that no set obeys together. Fewer of them may do."""

    decisions: tuple[int, ...] = ()
    rules: tuple[Rule, ...] = ()


class _Answer(NamedTuple):
    true: set[int] | None
    """The true variables of a solution, or None if there is none."""
    greedy: bool = False
    """Whether it is known to grant the wishes in order."""


class Feasibility:
    """An incremental SAT solver for one model, to which the caller may add between questions.

    Learnt clauses are kept, so the set that a question gets can depend on the questions before it.
    A wish is a literal that should hold if it can. Questions that are too hard go to CP-SAT.
    """

    def __init__(self, model: Model, switchable: Iterable[Rule] = ()) -> None:
        self.model = model
        self.core = Core()
        """The decisions and rules that made the last answer None."""
        self.n_hard = 0
        """How often the SAT solver has given up. Unlike time, it is the same on every run."""
        # The switches take the numbers after the model's variables, and later ones move up.
        self._base = model.n_variables
        self._switches = {r: v for v, r in enumerate(dict.fromkeys(switchable), self._base + 2)}
        self._shift = len(self._switches) + 1
        self._always = self._base + 1
        """The switch of all other rows. CaDiCaL hides what is inferred before any assumption."""
        self._rows = RowPropagator()
        self._solver = Cadical195()
        self._solver.configure(_OPTIONS)
        self._solver.connect_propagator(self._rows)
        self._n_variables = self._n_clauses = self._n_cuts = self._n_rows = 0
        self._cuts: list[Clause] = []
        self._unread: deque[Clause] = deque()
        self._expanded: dict[int, set[int]] = {}
        self._patience = PATIENCE[-1]

    def complete(
        self,
        decisions: Sequence[int],
        clock: Clock,
        *,
        without: Collection[Rule] = (),
        prefer: Sequence[int] = (),
    ) -> tuple[int, ...] | None:
        """A valid set in which the decided literals hold, or None if there is proven to be none.

        The rules in `without` must be switchable. The literals in `prefer` are tried first.
        """
        true = self._answer(decisions, clock, set(without), prefer).true
        return None if true is None else self.model.features_in(true)

    def keep(
        self,
        wishes: Sequence[int],
        clock: Clock,
        decisions: Sequence[int] = (),
        most_hard: float = math.inf,
    ) -> tuple[int, ...] | None:
        """The valid set in which each wished literal holds, unless earlier wishes rule it out.

        Once `n_hard` has reached `most_hard`, the remaining wishes are passed over.
        """
        settled = list(decisions)
        true, greedy = self._answer(settled, clock, set(), wishes)
        if true is None:
            return None
        for position, wish in enumerate(wishes):
            if greedy or self.n_hard >= most_hard:
                break
            if not is_true(wish, true):
                other = self._answer([*settled, wish], clock, set(), wishes[position + 1 :])
                if other.true is not None:
                    true, greedy = other.true, other.greedy
            settled.append(wish if is_true(wish, true) else -wish)
        return self.model.features_in(true)

    def _answer(
        self, decisions: Sequence[int], clock: Clock, off: set[Rule], wishes: Sequence[int]
    ) -> _Answer:
        if not off <= self._switches.keys():
            raise ValueError("Only a switchable rule can be left out.")
        if not all(0 < abs(v) <= self.model.n_variables for v in (*decisions, *wishes)):
            raise ValueError("A literal is a variable's number or its negation, counted from 1.")
        checks = [check for check in self.model.checks if check.rule not in off]
        while True:
            self._catch_up(clock)
            answer = self._search(decisions, clock, off, wishes)
            if answer is None and len(wishes):  # Its own order of decisions may do better.
                answer = self._search(decisions, clock, off, ())
                answer = answer and answer._replace(greedy=False)
            answer = answer or self._hand_over(decisions, clock, off, wishes)
            if answer.true is None or not checks:
                return answer
            cuts = cuts_for(self.model, checks, self.model.features_in(answer.true))
            if not cuts:
                return answer
            self._cuts.extend(cuts)
            self._cuts.extend(self._pairs_like(cuts, checks, clock))

    def _search(
        self, decisions: Sequence[int], clock: Clock, off: set[Rule], wishes: Sequence[int]
    ) -> _Answer | None:
        """Ask the SAT solver. None means that it gave up."""
        clock.check()
        decided = self._numbered(decisions)
        switches = [-v if rule in off else v for rule, v in self._switches.items()]
        assumed = [self._always, *switches, *decided]
        steps = self._patience * 100 + 8 * self._n_variables
        self._rows.begin(self._numbered(wishes), clock, steps)
        self._solver.conf_budget(self._patience)
        with exceptions_deferred(self._stop):
            # PySAT's own method would answer Ctrl-C by jumping out of the running propagator.
            status = pysolvers.cadical195_solve_lim(self._solver.cadical, assumed, 0)
        if status < 0:
            failed = set(pysolvers.cadical195_core(self._solver.cadical, assumed) or ())
            self.core = Core(
                tuple(d for d, own in zip(decisions, decided, strict=True) if own in failed),
                tuple(rule for rule, v in self._switches.items() if v in failed),
            )
            return _Answer(None)
        if status == 0 or self._rows.stopped:
            self.n_hard += 1
            return None
        if self._rows.steps_left < steps // 2:
            self._patience = min(2 * self._patience, PATIENCE[-1])
        values = pysolvers.cadical195_model(self._solver.cadical)
        del values[self._base : self._base + self._shift]
        return _Answer({v for v, value in enumerate(values, 1) if value > 0}, greedy=True)

    def _stop(self) -> None:
        self._rows.stopped = True

    def _hand_over(
        self, decisions: Sequence[int], clock: Clock, off: set[Rule], wishes: Sequence[int]
    ) -> _Answer:
        """Ask CP-SAT, whose linear relaxation sees counting arguments at once."""
        clock.check()
        model = self.model.copy(off)
        model.clauses += [cut for cut in self._cuts if cut.rule not in off]
        model.clauses += [Clause((literal,)) for literal in decisions]
        if engine := fallback_engine():
            self._patience = max(self._patience // 2, PATIENCE[0])
            true = _by_engine(engine, model, wishes, clock)
        else:
            true = self._beside_kernel(model, decisions, clock, off)
        if true is None:
            rules = tuple(rule for rule in self._switches if rule not in off)
            self.core = Core(tuple(decisions), rules)
            refuted = [*self._numbered(decisions), *(self._switches[rule] for rule in rules)]
            with exceptions_deferred(self._stop):
                self._solver.add_clause([-literal for literal in refuted])
        return _Answer(true)

    def _beside_kernel(
        self, model: Model, decisions: Sequence[int], clock: Clock, off: set[Rule]
    ) -> set[int] | None:
        """Where CP-SAT cannot be loaded, the kernel and the SAT solver take turns."""
        from fsconstraints.solvers.kernel.search import KernelSearch

        search = KernelSearch(
            model, Objective.of_weights(np.zeros(model.n_features)), 0, climb=True
        )
        while not (found := next(search.batches(clock, _KERNEL_WORK), None)):
            if search.closed:
                return None
            if answer := self._search(decisions, clock, off, ()):
                return answer.true
        return found.true_variables(0)

    def _pairs_like(
        self, cuts: Sequence[Clause], checks: Sequence[Check], clock: Clock
    ) -> Iterator[Clause]:
        """Every other conflict of the features that a correlation limit has just rejected."""
        rejected = {-literal - 1 for cut in cuts for literal in cut.literals}
        for condition, rule in checks:
            if isinstance(condition, PairLimit) and rule is cuts[0].rule:
                members = np.array(sorted(condition.members), np.int64)
                done = self._expanded.setdefault(id(condition), set())
                for j in sorted((rejected & condition.members) - done):
                    clock.check()
                    near = members[condition.measure.block([j], members)[0] > condition.limit]
                    done.add(j)
                    yield from (
                        Clause((-j - 1, -i - 1), rule) for i in near.tolist() if i not in done
                    )

    def _catch_up(self, clock: Clock) -> None:
        """Read what was added to the model since the last question."""
        model, n_variables = self.model, self.model.n_variables + self._shift
        self._unread += model.clauses[self._n_clauses :] + self._cuts[self._n_cuts :]
        self._n_clauses, self._n_cuts = len(model.clauses), len(self._cuts)
        while self._unread or self._n_variables < n_variables:
            clock.check()
            with exceptions_deferred(self._stop):
                for _ in range(min(_BATCH, n_variables - self._n_variables)):
                    self._solver.observe(self._n_variables + 1)
                    self._n_variables += 1
                if self._n_variables == n_variables:
                    for _ in range(min(_BATCH, len(self._unread))):
                        self._add_clause(*self._unread.popleft())
        for row in model.rows[self._n_rows :]:
            clock.check()
            weights = dict(zip(self._numbered(row.literals), row.weights, strict=True))
            self._rows.add_limit(weights, row.bound, self._switch(row.rule))
            self._n_rows += 1

    def _add_clause(self, literals: Sequence[int], rule: Rule | None) -> None:
        own, switch = self._numbered(literals), self._switch(rule)
        self._solver.add_clause(own if switch == self._always else [*own, -switch])
        if len(own) > 1 and min(own) > 0:
            self._rows.note_floor(Floor(frozenset(own), 1, switch))

    def _switch(self, rule: Rule | None) -> int:
        return self._switches.get(rule, self._always) if rule else self._always

    def _numbered(self, literals: Iterable[int]) -> list[int]:
        """The model's literals as the solver numbers them."""
        base, shift = self._base, self._shift
        plain = map(int, literals)
        return [v + shift if v > base else v - shift if v < -base else v for v in plain]


def _by_engine(
    engine: Engine, model: Model, wishes: Sequence[int], clock: Clock
) -> set[int] | None:
    """The true variables of a solution, or None if there is proven to be none."""
    hint = list({abs(wish): wish for wish in reversed(wishes)}.values())
    while True:
        clock.check()
        found: list[set[int]] = []
        bound = engine(LinearProgram(model, hint=hint), clock, found.append)
        if found:
            if not (cuts := long_row_cuts(model, found[-1])):
                return found[-1]
            model.clauses += cuts
        elif bound == -math.inf:
            return None
