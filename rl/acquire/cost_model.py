"""The prices and rules of buying, as arrays by feature number."""

from __future__ import annotations

import functools
import graphlib
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.core.errors import Error, Source
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import (
    AnyOf,
    Compare,
    Exact,
    Members,
    Needs,
    Not,
    Preference,
    Rule,
    Sum,
)
from fsconstraints.rl.acquire.schema import Schema
from fsconstraints.rl.masking import BatchMask
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.lowering import literal, lower

_RANGE = 2**40


@dataclass(frozen=True, eq=False)
class CostModel:
    """The prices, the budget and the rules that govern purchases.

    Rules count a field once, however many items it is bought for. The budget counts each item.
    """

    schema: Schema
    rules: tuple[Rule, ...]
    preferences: tuple[Preference, ...]
    cost: Sum
    """Its weights are paid for each item, and its terms are fees that are paid once."""
    budget: Fraction | None

    @functools.cached_property
    def scale(self) -> Fraction:
        """How many whole units make a cost of 1. Prices are exact unless they span 12 digits."""
        amounts = [*self.cost.weights.values(), *(t.weight for t in self.cost.terms)]
        amounts.append(self.cost.constant)
        exact = math.lcm(*(amount.denominator for amount in amounts))
        return min(Fraction(exact), Fraction(_RANGE) / (max(amounts) or 1))

    def units(self, amount: Exact) -> int:
        """Convert an amount to whole units, rounding up."""
        return math.ceil(amount * self.scale)

    def amounts(self, units: Ints) -> Floats:
        """Convert whole units back to the user's amounts."""
        return units * float(self.scale.denominator) / float(self.scale.numerator)

    @functools.cached_property
    def limit(self) -> int | None:
        """The budget in whole units."""
        return None if self.budget is None else min(math.floor(self.budget * self.scale), 2**62)

    @functools.cached_property
    def prices(self) -> Ints:
        """Each field's price in whole units."""
        numbers = range(len(self.schema.catalog))
        return np.array([self.units(self.cost.weights.get(j, 0)) for j in numbers], np.int64)

    def fees_due(self, bought: Flags) -> Ints:
        """For each case and field, the fees that buying it would add."""
        members, fees = self._fees
        if not len(fees):
            return np.zeros(bought.shape, np.int64)
        return np.asarray((~_meets(bought, members.T) * fees) @ members.astype(float), np.int64)

    def total(self, bought: Flags) -> float:
        """The cost of one set of fields, each bought once, with its fees."""
        members, fees = self._fees
        units = self.prices @ bought + fees @ (members @ bought) + self.units(self.cost.constant)
        return float(self.amounts(units))

    def cheapest_purchase(self) -> float:
        """The least that a case can cost if anything is paid for. It is 0 if all is free."""
        due = (self.prices + self.fees_due(np.zeros_like(self.banned)[None])[0])[~self.banned]
        if not due.any():
            return 0.0
        return float(self.amounts(due[due > 0].min() + self.units(self.cost.constant)))

    def at_most(self, limit: Fraction, text: str) -> Rule:
        """Return the rule that a set costs no more than this."""
        return Rule(Source(text), (Compare(self.cost, "<=", Sum(constant=limit)),))

    def waiting(self, bought: Flags, among: Ints | slice = slice(None)) -> Flags:
        """For each row and each field `among` these, whether one that it needs is not bought."""
        wanting, needed = (flags[:, among] for flags in self._needs)
        return _meets(_meets(~bought, needed.T), wanting)

    @functools.cached_property
    def linked(self) -> list[Flags]:
        """For each level, the fields that need, or are needed by, another of the same item."""
        found = []
        for position, level in enumerate(self.schema.levels):
            wanting, needed = (flags[:, level.numbers] for flags in self._needs)
            both = wanting.any(axis=1) & needed.any(axis=1) & (position > 0)
            found.append(np.asarray((wanting | needed)[both].any(axis=0)))
        return found

    @functools.cached_property
    def awaited(self) -> Flags:
        """Fields that others need, and the lists that hold them."""
        awaited = np.asarray(self._needs[1].any(axis=0))
        for level in self.schema.levels[:0:-1]:
            awaited[level.opener] |= awaited[level.numbers].any()
        return awaited

    @functools.cached_property
    def automatic(self) -> Flags:
        """Free fields that no rule or fee concerns. They show as soon as their item does."""
        model = lower(self.schema.catalog, self.rules, self.preferences)
        literals = [v for clause in model.clauses for v in clause.literals]
        literals += [v for row in model.rows for v in row.literals]
        ruled = np.isin(np.arange(model.n_features) + 1, np.abs([*literals, *dict(model.bonuses)]))
        for condition, _ in model.checks:
            ruled[sorted(getattr(condition, "members", range(len(ruled))))] = True
        return np.asarray((self.prices == 0) & ~ruled & ~self._fees[0].any(axis=0))

    @functools.cached_property
    def mask(self) -> BatchMask:
        """The solver that says which purchases can still lead to a valid set within the budget.

        Its variables are the fields, and then the binary digits of the spend on repeat purchases.
        """
        model = lower(self.schema.catalog, (*self.rules, *self.nesting()), self.preferences)
        if self.limit is None:
            return BatchMask(model)
        terms = {j + 1: price for j, price in enumerate(self.prices.tolist())}
        for term in self.cost.terms:
            gate = literal(model, term.truth)
            terms[gate] = terms.get(gate, 0) + self.units(term.weight)
        room = self.limit - self.units(self.cost.constant)
        digits = [model.new_variable() for _ in range(self._n_digits)]
        model.add_at_most(terms | {v: 1 << k for k, v in enumerate(digits)}, room)
        return BatchMask(model, digits)

    def limited(self, clock: Clock) -> AbstractContextManager[None]:
        """Return a context in which the solver, if there is one, stops when the time is up."""
        return nullcontext() if self.is_plain else self.mask.limited(clock)

    def joined(self, bought: Flags, repeats: Ints) -> Flags:
        """Build the mask's input from the fields bought and the spend on repeat purchases."""
        digits = (repeats[:, None] >> np.arange(self._n_digits)) & 1
        return np.hstack([bought, digits.astype(bool)])

    def nesting(self) -> Iterator[Rule]:
        """Yield a rule for each list: it must be opened before its items' fields are bought."""
        for level in self.schema.levels[1:]:
            text = f"the list {level.fields[0].within} is opened before its fields are bought"
            needs = Needs(frozenset(level.numbers.tolist()), frozenset([level.opener]))
            yield Rule(Source(text), (needs,))

    @functools.cached_property
    def banned(self) -> Flags:
        """Fields that a rule plainly forbids."""
        banned = np.zeros(len(self.schema.catalog), bool)
        for condition in (condition for rule in self.rules for condition in rule.conditions):
            if (members := _forbidden(condition)) is not None:
                banned[sorted(members)] = True
        for level in self.schema.levels[1:]:
            banned[level.numbers] |= banned[level.opener]
        return banned

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether bans and the budget are all there is, so that no solver is needed."""
        conditions = (condition for rule in self.rules for condition in rule.conditions)
        return not self.preferences and all(_forbidden(c) is not None for c in conditions)

    @property
    def unread(self) -> set[str]:
        """The names of the forbidden fields, whose values are never read."""
        return {self.schema.catalog.names[j] for j in np.flatnonzero(self.banned)}

    def check(self, bought: Flags) -> None:
        """Check every set with the plain evaluator, which shares no code with the mask."""
        for flags in np.unique(bought, axis=0) if self.rules else ():
            features = self.schema.catalog.numbered(np.flatnonzero(flags))
            if broken := evaluate.broken(self.rules, features):
                raise RuntimeError(f"{features} breaks {broken[0].source}. Please report this.")

    def check_order(self) -> None:
        """Refuse `needs` rules that form a cycle, as none of their fields could be bought first."""
        order: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter()
        for rule in (*self.rules, *self.nesting()):
            for k, needs in enumerate(c for c in rule.conditions if isinstance(c, Needs)):
                order.add((rule, k), *needs.needed)
                for j in needs.wanting - needs.needed:
                    order.add(j, (rule, k))
        try:
            order.prepare()
        except graphlib.CycleError as cycle:
            rules = dict.fromkeys(node[0] for node in cycle.args[1] if isinstance(node, tuple))
            raise Error(
                "These rules make fields wait for each other, so that none can be bought first. "
                "Write together(...) or -> where the order does not matter:"
                + "".join(f"\n  {rule.source}" for rule in rules)
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached properties, as the solver cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def _n_digits(self) -> int:
        return 0 if self.limit is None or self.schema.is_flat else self.limit.bit_length()

    @functools.cached_property
    def _fees(self) -> tuple[Flags, Ints]:
        groups = [term.truth.members for term in self.cost.terms if isinstance(term.truth, AnyOf)]
        return self._flags(groups), np.array([self.units(t.weight) for t in self.cost.terms], int)

    @functools.cached_property
    def _needs(self) -> tuple[Flags, Flags]:
        needs = [c for rule in self.rules for c in rule.conditions if isinstance(c, Needs)]
        wanting = self._flags([need.wanting - need.needed for need in needs])
        return wanting, self._flags([need.needed for need in needs])

    def _flags(self, groups: list[Members]) -> Flags:
        flags = np.zeros((len(groups), len(self.schema.catalog)), bool)
        for row, members in zip(flags, groups, strict=True):
            row[sorted(members)] = True
        return flags


def _meets(rows: Flags, columns: Flags) -> Flags:
    """The product of two matrices of flags. NumPy multiplies floats many times faster."""
    return np.asarray(rows.astype(np.float32) @ columns.astype(np.float32) > 0)


def _forbidden(condition: object) -> Members | None:
    """Return the features that a condition bans, or None if it is no plain ban."""
    match condition:
        case Not(AnyOf(members)):
            return members
    return None
