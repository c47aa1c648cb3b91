"""The features that every valid set has, and those that none has."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime, Source
from fsconstraints.core.records import picked
from fsconstraints.core.text import listed
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Members, Predicate, Rule
from fsconstraints.explain import wording
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.explain.diagnosis import no_valid_set
from fsconstraints.explain.joint import deciding
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import any_set
from fsconstraints.search.question import Question
from fsconstraints.solvers.cuts import turn_of
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility

Clash = tuple[list[Rule], bool]
"""Rules, and whether each is proven to be needed."""

_BASES = 16
_WISHES = 4
"""How many open features the solver is asked to prefer, so that one set settles several."""
_WIDE = 500
"""Beyond this many features, a call to the SAT solver costs more than swaps or the kernel."""


@dataclass(frozen=True)
class Reason:
    """The rules that together force a feature in or out.

    Attributes
    ----------
    rules : tuple of Source
        The rules. There are none if the only cause is that no set is empty.
    minimal : bool
        Whether each of them is proven to be needed.
    unfitted : bool
        Whether the feature was excluded before fitting, and so has no quality.
    """

    rules: tuple[Source, ...]
    minimal: bool = True
    unfitted: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, "rules", "minimal", "unfitted")

    def lines(self) -> Iterator[str]:
        """Give the rules as text.

        Returns
        -------
        iterator of str
            An indented line for each rule.
        """
        yield from wording.indented(self.rules or ["a set has at least one feature"])
        if not self.minimal:
            yield "  (fewer of these rules may be enough)"


@dataclass(frozen=True)
class Forced(Answer):
    """The features that are in every valid set, and those that are in none.

    Attributes
    ----------
    required, excluded : mapping of str to Reason
        Each such feature, with the rules that force it.
    undecided : tuple of str
        The features that the time limit left open.
    size : str or None
        The limit on the size that was in force, in words.
    """

    required: Mapping[str, Reason]
    excluded: Mapping[str, Reason]
    undecided: tuple[str, ...]
    size: str | None

    def to_dict(self) -> dict[str, Any]:
        return picked(self, "required", "excluded", "undecided", "size")

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each required, excluded or undecided feature, with the rules behind it.
        """
        rows = [
            (name, status, list(map(str, why.rules)), why.minimal, why.unfitted)
            for status, reasons in (("required", self.required), ("excluded", self.excluded))
            for name, why in reasons.items()
        ]
        rows += [(name, "undecided", [], False, False) for name in self.undecided]
        return pd.DataFrame(rows, columns=["feature", "status", "rules", "minimal", "unfitted"])

    def parts(self) -> Iterator[Part]:
        yield (
            f"Forced features{wording.with_size(self.size)}{', so far' * bool(self.undecided)}: "
            f"{len(self.required):,} in every valid set, {len(self.excluded):,} in none."
        )
        for heading, reasons in (("In every set", self.required), ("In no set", self.excluded)):
            alike: dict[Reason, list[str]] = {}
            for name, why in reasons.items():
                alike.setdefault(why, []).append(name)
            for why, names in alike.items():
                yield f"{heading}: {listed(names)}" + f" ({wording.UNFITTED})" * why.unfitted
                yield from why.lines()
        if self.undecided:
            yield f"The time limit passed before these were decided: {listed(self.undecided)}"


class Reasons:
    """Explains one forced feature after another, with one solver."""

    def __init__(self, question: Question, unfitted: Members) -> None:
        self.question, self.unfitted = question, unfitted
        self.engine = Feasibility(question.model, question.rules)
        units = (c for c in reversed(question.model.clauses) if len(c.literals) == 1)
        self.stated = {literals[0]: rule for literals, rule in units if rule}
        """The first rule that says a literal outright."""

    def clash(self, literal: int, clock: Clock) -> Clash:
        """The rules that force this literal."""
        if literal in self.stated:
            return [self.stated[literal]], True
        question = self.question
        return minimal_conflict(question.model, question.rules, clock, [-literal], self.engine)

    def reason(self, literal: int, clash: Clash) -> Reason:
        sources = tuple(rule.source for rule in clash[0])
        return Reason(sources, clash[1], -literal - 1 in self.unfitted)


def forced(question: Question, unfitted: Members, clock: Clock) -> Forced:
    catalog, reasons = question.catalog, Reasons(question, unfitted)

    def witness(literals: Sequence[int], wishes: Sequence[int] = ()) -> Sequence[int] | None:
        if len(catalog) > _WIDE:
            search = any_set(deciding(question, literals).model).run("auto", clock)
            if search.features or search.proven:
                return search.features
        return reasons.engine.complete(literals, clock, prefer=wishes)

    if (start := witness(())) is None:
        raise no_valid_set(question, clock)
    stated = {v: reasons.clash(v, clock) for v in reasons.stated if abs(v) <= len(catalog)}
    required = {v - 1: clash for v, clash in stated.items() if v > 0}
    excluded = {-v - 1: clash for v, clash in stated.items() if v < 0}
    never_out = set(start).difference(required)
    never_in = set(range(len(catalog))).difference(start, excluded)
    neighbours = _Neighbours(question, start)
    occurrences = cache(partial(_occurrences, question.model))
    with suppress(OutOfTime):
        while never_out:
            if found := witness([-(j := min(never_out)) - 1]):
                never_out.intersection_update(found)
                never_in.difference_update(found)
            else:
                required[j] = reasons.clash(j + 1, clock.share(0.3))
                never_out.remove(j)
        for j in sorted(never_in):
            clock.check()
            if j not in never_in or neighbours.admit(j):
                never_in.discard(j)
            elif found := witness([j + 1], [i + 1 for i in itertools.islice(never_in, _WISHES)]):
                never_in.difference_update(found)
                neighbours.learn([i for i in found if i != j])
            else:
                clash = reasons.clash(-j - 1, clock.share(0.3))
                places = occurrences(frozenset([None, *clash[0]]))
                excluded |= {i: clash for i in never_in if places[i] == places[j]}
                never_in.difference_update(excluded)

    def explained(found: Mapping[int, Clash], sign: int) -> dict[str, Reason]:
        named = ((name, catalog.index[name]) for name in catalog.in_table_order(found))
        return {name: reasons.reason(sign * (j + 1), found[j]) for name, j in named}

    undecided = tuple(catalog.in_table_order(never_in | never_out))
    size = wording.size_of(question)
    return Forced(explained(required, 1), explained(excluded, -1), undecided, size)


class _Neighbours:
    """Shows that a feature fits into a known valid set by one swap, which spares a solver call.

    That makes the whole query about four times as fast on 400 features.
    `search.backbone` cannot stand in: it may leave a forced feature unreported, and its search for
    excluded ones heeds no time limit.
    """

    def __init__(self, question: Question, start: Sequence[int]) -> None:
        self.catalog = question.catalog
        self.bases = [list(start), *([i for i in start if i != j] for j in start[:_BASES])]
        conditions = (condition for rule in question.rules for condition in rule.conditions)
        self.conditions = sorted(conditions, key=turn_of)
        self.credit = 8
        """Under tight rules swaps seldom work. Then only the likeliest is tried."""

    def admit(self, feature: int) -> bool:
        self.credit -= 1
        for at, base in enumerate(self.bases[: None if self.credit > 0 else 1]):
            features = self.catalog.numbered([*base, feature])
            if all(evaluate.holds(condition, features) for condition in self.conditions):
                self.bases.insert(0, self.bases.pop(at))
                self.credit = max(self.credit, 0) + 2
                return True
        return False

    def learn(self, base: list[int]) -> None:
        """A set that had room for one feature is likely to have it for the next."""
        self.bases = [base, *self.bases[:_BASES]]
        self.credit = max(self.credit, 0) + (len(self.catalog) > _WIDE) * 2


def _occurrences(model: Model, rules: frozenset[Rule | None]) -> list[list[object]]:
    """For each variable, list where and how it occurs in these rules.

    The rules cannot tell features with equal lists apart, and so exclude them together.
    """
    places: list[list[object]] = [[] for _ in range(model.n_variables)]
    for at, (literals, rule) in enumerate(model.clauses):
        for v in literals if rule in rules else ():
            places[abs(v) - 1].append((at, v > 0))
    for at, row in enumerate(model.rows):
        for v, weight in zip(row.literals, row.weights, strict=True) if row.rule in rules else ():
            places[abs(v) - 1].append((at, v > 0, weight))
    for check, rule in model.checks:
        members = range(model.n_features) if isinstance(check, Predicate) else check.members
        for j in members if rule in rules else ():
            places[j].append(j)
    return places
