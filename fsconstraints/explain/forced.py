"""The features that every valid set has, and those that none has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fsconstraints.answer import Answer, Part
from fsconstraints.clock import Clock
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Members, Predicate, Rule
from fsconstraints.errors import OutOfTime, Source
from fsconstraints.explain import wording
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.explain.shortage import no_valid_set, required_features
from fsconstraints.notices import listed
from fsconstraints.search.question import Question
from fsconstraints.solvers.sat import Feasibility

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Reason:
    """Rules that together force a feature in or out."""

    rules: tuple[Source, ...]
    minimal: bool = True
    """Whether each of them is proven to be needed."""
    unfitted: bool = False
    """Whether the feature was excluded before fitting, and so has no quality."""

    def to_dict(self) -> dict[str, Any]:
        rules = wording.as_dicts(self.rules)
        return {"rules": rules, "minimal": self.minimal, "unfitted": self.unfitted}

    def lines(self) -> Iterator[str]:
        yield from wording.indented(self.rules or ["a set has at least one feature"])
        if not self.minimal:
            yield "  (fewer of these rules may be enough)"


@dataclass(frozen=True)
class Forced(Answer):
    required: Mapping[str, Reason]
    excluded: Mapping[str, Reason]
    undecided: tuple[str, ...]
    """Not required, but the time ran out before a valid set with them was found or ruled out."""
    size: str | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "required": {name: why.to_dict() for name, why in self.required.items()},
            "excluded": {name: why.to_dict() for name, why in self.excluded.items()},
            "undecided": list(self.undecided),
            "size": self.size,
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            (name, status, list(map(str, why.rules)), why.minimal, why.unfitted)
            for status, reasons in (("required", self.required), ("excluded", self.excluded))
            for name, why in reasons.items()
        ]
        rows += [(name, "undecided", [], False, False) for name in self.undecided]
        return pd.DataFrame(rows, columns=["feature", "status", "rules", "minimal", "unfitted"])

    def parts(self) -> Iterator[Part]:
        yield (
            f"Forced features{wording.with_size(self.size)}: {len(self.required):,} in every "
            f"valid set, {'at least ' * bool(self.undecided)}{len(self.excluded):,} in none."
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

    def clash(self, literal: int, clock: Clock) -> tuple[list[Rule], bool]:
        """The rules that force this literal."""
        if literal in self.stated:
            return [self.stated[literal]], True
        question = self.question
        return minimal_conflict(question.model, question.rules, clock, [-literal], self.engine)

    def reason(self, literal: int, clash: tuple[list[Rule], bool]) -> Reason:
        sources = tuple(rule.source for rule in clash[0])
        return Reason(sources, clash[1], -literal - 1 in self.unfitted)


def forced(question: Question, unfitted: Members, clock: Clock) -> Forced:
    catalog, reasons = question.catalog, Reasons(question, unfitted)
    if (start := reasons.engine.complete((), clock)) is None:
        raise no_valid_set(question, clock)
    required = required_features(question, clock)
    excluded = {-literal - 1 for literal in reasons.stated if literal < 0}
    excluded.intersection_update(range(len(catalog)))
    unknown = set(range(len(catalog))).difference(start, excluded)
    neighbours, searching = _Neighbours(question, start), clock.share(0.8)
    with suppress(OutOfTime):
        for j in sorted(unknown):
            searching.check()
            if j in unknown and not neighbours.admit(j):
                if found := reasons.engine.complete([j + 1], searching):
                    unknown.difference_update(found)
                else:
                    excluded.add(j)
            unknown.discard(j)

    def explained(features: Sequence[int], sign: int) -> dict[str, Reason]:
        literals = {n: sign * (catalog.index[n] + 1) for n in catalog.in_table_order(features)}
        return {n: reasons.reason(v, reasons.clash(v, clock)) for n, v in literals.items()}

    undecided = tuple(catalog.in_table_order(unknown))
    size = wording.size_of(question)
    return Forced(explained(required, 1), explained(list(excluded), -1), undecided, size)


class _Neighbours:
    """Most features fit into a known valid set by one swap, which is cheaper than a solver."""

    def __init__(self, question: Question, start: Sequence[int]) -> None:
        self.catalog = question.catalog
        self.bases = [list(start), *([i for i in start if i != j] for j in start[:16])]
        conditions = (condition for rule in question.rules for condition in rule.conditions)
        self.conditions = sorted(conditions, key=lambda c: isinstance(c, Predicate))

    def admit(self, feature: int) -> bool:
        for at, base in enumerate(self.bases):
            features = self.catalog.numbered([*base, feature])
            if all(evaluate.holds(condition, features) for condition in self.conditions):
                self.bases.insert(0, self.bases.pop(at))
                return True
        return False
