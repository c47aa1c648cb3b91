"""Rules as clauses and integer rows: the one form that every engine reads.

Literals are numbered as in DIMACS. Feature j is variable j + 1. Every later variable is defined
as a function of earlier ones, so a feature set has exactly one assignment.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.logic import Members, PairLimit, Predicate, Rule, VifLimit

ROW_RANGE = 2**50
"""The largest sum of weights that engines with machine integers are given."""


class Clause(NamedTuple):
    """At least one literal is true. Without a rule, it defines a variable and always holds."""

    literals: tuple[int, ...]
    rule: Rule | None = None


class Row(NamedTuple):
    """The weights of the true literals, all positive, add up to at most `bound`."""

    literals: tuple[int, ...]
    weights: tuple[int, ...]
    bound: int
    rule: Rule | None = None

    def holds(self, true: Collection[int]) -> bool:
        used = zip(self.literals, self.weights, strict=True)
        return sum(weight for literal, weight in used if is_true(literal, true)) <= self.bound

    def in_range(self) -> Row:
        """This row or, if its weights are too long, a weaker one whose solutions need a recheck."""
        divisor = -(-sum(self.weights) // ROW_RANGE)
        if divisor <= 1:
            return self
        weights = tuple(weight // divisor for weight in self.weights)
        return Row(self.literals, weights, self.bound // divisor, self.rule)


class Check(NamedTuple):
    """A condition that is tested on solutions, and enforced by cuts."""

    condition: PairLimit | VifLimit | Predicate
    rule: Rule


def is_true(literal: int, true: Collection[int]) -> bool:
    """The literal's value when exactly the variables in `true` are true."""
    return (abs(literal) in true) == (literal > 0)


class Model:
    """Clauses, rows and checks over numbered variables. Things are added, and never removed."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.n_features = len(catalog)
        self.true = self.n_variables = self.n_features + 1
        """The literal that always holds."""
        self.clauses = [Clause((self.true,))]
        self.rows: list[Row] = []
        self.checks: list[Check] = []
        self.bonuses: list[tuple[int, Fraction]] = []
        """Each preference's literal and weight."""
        self.derived: dict[object, Any] = {}
        """A cache of what is costly to work out. All copies share it."""
        self._gates: dict[object, int] = {}
        self._shape = _UNSEEN

    def copy(self, without: Collection[Rule] = ()) -> Model:
        """An independent model, less some rules. Variables keep their numbers."""
        dropped = set(without)
        other = copy.copy(self)
        other.clauses = [clause for clause in self.clauses if clause.rule not in dropped]
        other.rows = [row for row in self.rows if row.rule not in dropped]
        other.checks = [check for check in self.checks if check.rule not in dropped]
        other.bonuses = list(self.bonuses)
        other._gates = dict(self._gates)
        other._shape = _UNSEEN if dropped else self._shape
        return other

    def predicates(self) -> list[Rule]:
        """The rules that can only be tested on whole sets: functions, signs and p-values."""
        return [rule for condition, rule in self.checks if isinstance(condition, Predicate)]

    def features_in(self, true: Iterable[int]) -> tuple[int, ...]:
        """The feature numbers among these true variables."""
        return tuple(sorted(v - 1 for v in true if v <= self.n_features))

    def new_variable(self) -> int:
        self.n_variables += 1
        return self.n_variables

    def add_clause(self, literals: Iterable[int], rule: Rule | None = None) -> None:
        kept = self._open(literals)
        if kept is not None:
            self.clauses.append(Clause(kept, rule))

    def require(self, features: Iterable[int]) -> None:
        self.clauses.extend(Clause((j + 1,)) for j in features)

    def exclude(self, features: Iterable[int]) -> None:
        self.clauses.extend(Clause((-j - 1,)) for j in features)

    def add_at_most(self, terms: Mapping[int, int], bound: int, rule: Rule | None = None) -> None:
        """The coefficients of the true literals, of any sign, add up to at most `bound`."""
        row = self._row(terms, bound)
        if row.bound < 0:
            self.add_clause((), rule)
        elif sum(row.weights) > row.bound:
            self.rows.append(Row(*row[:3], rule))

    def either(self, literals: Iterable[int]) -> int:
        """A literal that is true exactly when one of these is."""
        kept = self._open(literals)
        if kept is None:
            return self.true
        if len(kept) <= 1:
            return kept[0] if kept else -self.true
        if kept not in self._gates:
            gate = self._gates[kept] = self.new_variable()
            self.clauses.append(Clause((*kept, -gate)))
            self.clauses.extend(Clause((-literal, gate)) for literal in kept)
        return self._gates[kept]

    def both(self, literals: Iterable[int]) -> int:
        """A literal that is true exactly when all of these are."""
        return -self.either(-literal for literal in literals)

    def at_most(self, terms: Mapping[int, int], bound: int) -> int:
        """A literal that is true exactly when `add_at_most` would be met."""
        row = self._row(terms, bound)
        total = sum(row.weights)
        if row.bound < 0 or total <= row.bound:
            return -self.true if row.bound < 0 else self.true
        if row not in self._gates:
            gate = self._gates[row] = self.new_variable()
            negated = tuple(-literal for literal in row.literals)
            self.rows.append(Row((*row.literals, gate), (*row.weights, total - row.bound), total))
            self.rows.append(Row((*negated, -gate), (*row.weights, row.bound + 1), total))
        return self._gates[row]

    def _open(self, literals: Iterable[int]) -> tuple[int, ...] | None:
        """A disjunction without repeats and constants, or None if it always holds."""
        kept = set(literals) - {-self.true}
        if self.true in kept or any(-literal in kept for literal in kept):
            return None
        return tuple(sorted(kept, key=abs))

    def _row(self, terms: Mapping[int, int], bound: int) -> Row:
        net = dict(terms)
        for literal in [literal for literal in net if literal < 0]:
            bound -= net[literal]
            net[-literal] = net.get(-literal, 0) - net.pop(literal)
        bound -= net.pop(self.true, 0)
        literals = tuple([v if net[v] > 0 else -v for v in sorted(net) if net[v]])
        signed = list(map(net.__getitem__, map(abs, literals)))
        weights = list(map(abs, signed))
        bound += (sum(weights) - sum(signed)) // 2
        if weights and max(weights) > bound >= 0:
            weights = [min(weight, bound + 1) for weight in weights]
        if (divisor := math.gcd(*weights)) > 1:
            weights, bound = [weight // divisor for weight in weights], bound // divisor
        return Row(literals, tuple(weights), bound)


class Shape(NamedTuple):
    """What can be read off a model without a search: fixed features and limits on the size."""

    units: Sequence[int]
    """The literals that are true in every solution."""
    low: int
    high: int
    """No solution has fewer than `low` or more than `high` features."""
    rows: Sequence[Row]
    """The rows that say more than `low` and `high` do."""
    possible: Sequence[int]
    """The features that no unit excludes."""
    required: Members = frozenset()
    """The features that a unit demands."""


_UNSEEN = 0, 0, Shape((), 0, 0, (), ())


def shape_of(model: Model) -> Shape:
    """The model's shape. Models only grow, so just what was added since the last call is read."""
    n_clauses, n_rows, shape = model._shape
    new_rows = model.rows[n_rows:]
    units = [c.literals[0] for c in model.clauses[n_clauses:] if len(c.literals) == 1]
    units += [-literal for row in new_rows if row.bound == 0 for literal in row.literals]
    if units or not n_clauses:
        units, new_rows = [*shape.units, *units], model.rows
        off = {-literal - 1 for literal in units}
        possible = [j for j in range(model.n_features) if j not in off]
        required = frozenset(v - 1 for v in units if 0 < v <= model.n_features)
        shape = Shape(units, 0, len(possible), (), possible, required)
    low, high, rows = shape.low, shape.high, list(shape.rows)
    for row in new_rows:
        fewest, most, says_more = _sizes_by(row, shape.possible, model.n_features)
        low, high = max(low, fewest), min(high, most)
        rows += [row] * says_more
    shape = Shape(shape.units, low, high, rows, shape.possible, shape.required)
    model._shape = len(model.clauses), len(model.rows), shape
    return shape


def is_plain(model: Model) -> bool:
    """Whether the rules do no more than require or forbid features and limit the size."""
    long_clauses = (len(clause.literals) != 1 for clause in model.clauses)
    return not (shape_of(model).rows or model.checks or any(long_clauses))


def _sizes_by(row: Row, possible: Sequence[int], n_features: int) -> tuple[int, int, bool]:
    """The fewest and the most features that the row allows, and whether it says more than that."""
    if len(row.literals) >= len(possible) and abs(row.literals[-1]) <= n_features:
        variables = [j + 1 for j in possible]
        counts = max(row.weights) == 1 and set(map(abs, row.literals)).issuperset(variables)
        if min(row.literals) > 0:
            return 0, row.bound if counts else _most_features(row, variables), not counts
        if counts and max(row.literals) < 0:
            return len(row.literals) - row.bound, n_features, False
    return 0, n_features, True


def _most_features(row: Row, possible: Sequence[int]) -> int:
    weight = dict(zip(row.literals, row.weights, strict=True))
    left = row.bound
    for count, cheapest in enumerate(sorted(weight.get(v, 0) for v in possible)):
        left -= cheapest
        if left < 0:
            return count
    return len(possible)
