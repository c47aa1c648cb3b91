"""The rules, the quality and the size together: what every search and query starts from."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.checks import is_whole
from fsconstraints.core.errors import NO_SET_IN_TIME, Error, OutOfTime, Source
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.result import BudgetUse, Selection
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import And, Compare, Condition, Preference, Rule, Sum
from fsconstraints.quality.base import Quality
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.distance import Distance, Side
from fsconstraints.search.scaling import objective_for
from fsconstraints.solvers.lowering import add_rule
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

Size = int | tuple[int, int] | None

ABOUT_A_SET = "The set ("
"""How a warning about one set starts. An answer prints such notices beside its sets."""
_MOST_WARNINGS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Added(Rule):
    """A rule that the library adds, such as the default size. Repairs cannot drop or edit it."""

    remedy: str = ""
    """What the user can do that is sure to lift it, if anything."""


@dataclass(frozen=True, eq=False)
class Question:
    """Which sets are valid and what each is worth. Its methods return changed copies."""

    rules: tuple[Rule, ...]
    """The user's rules, those that the data and the quality add, and the size."""
    preferences: tuple[Preference, ...]
    quality: Quality
    model: Model
    """The rules lowered, and the demand for at least one feature. Copy it to add to it."""
    k: int
    """The size that the quality's formula uses."""
    size: int | None = None
    """The size, if it is fixed."""
    size_rule: Rule | None = None
    notices: tuple[str, ...] = ()
    example: tuple[int, ...] = ()
    """A set that was found while choosing the default size, for a search that finds no other."""

    @property
    def catalog(self) -> Catalog:
        return self.model.catalog

    @functools.cached_property
    def formula(self) -> Quality:
        """The quality as it is maximised."""
        return self.quality if self.size is not None else self.quality.for_any_size()

    @functools.cached_property
    def objective(self) -> Objective:
        return objective_for(self.model, self.formula, self.k, self.size is not None)

    @functools.cached_property
    def side(self) -> Side:
        """The set that is searched for."""
        return Side({j: j + 1 for j in range(len(self.catalog))}, self.size)

    def adding(self, rules: Iterable[Rule]) -> Question:
        added, model = tuple(rules), self.model.copy()
        for rule in added:
            add_rule(model, rule)
        return replace(self, rules=self.rules + added, model=model)

    def without(self, rules: Collection[Rule]) -> Question:
        """The same question, and the same formula for the quality, less some rules."""
        kept = tuple(rule for rule in self.rules if rule not in rules)
        looser = replace(self, rules=kept, model=self.model.copy(rules))
        return replace(looser, size=None, size_rule=None) if self.size_rule in rules else looser

    def sized(self, size: Size, clock: Clock) -> Question:
        """The question at this size or, with None, at the default."""
        if size is None:
            return self._with_default_size(clock)
        low, high = _size_range(size)
        text = f"size {low}" if low == high else f"size {low} to {high}"
        return replace(self._limited(low, high, text), k=high, size=low if low == high else None)

    def _limited(self, low: int, high: int, text: str, kind: type[Rule] = Rule) -> Question:
        count = Sum(dict.fromkeys(range(len(self.catalog)), 1), text="size")
        limits = Compare(count, ">=", Sum(constant=low)), Compare(count, "<=", Sum(constant=high))
        rule = kind(Source(text), limits)
        return replace(self.adding([rule]), size_rule=rule)

    def _with_default_size(self, clock: Clock) -> Question:
        possible = shape_of(self.model).possible
        conditions = (condition for rule in self.rules for condition in rule.conditions)
        capped = (total for condition in conditions for total in _capped_sums(condition))
        totals = list(capped)
        if any(s.terms or all(j in s.weights for j in possible) for s in totals if s.has_attribute):
            return self
        if any(all(s.weights.get(j, 0) > 0 for j in possible) for s in totals):
            return self
        if any(s.has_attribute for s in totals):
            notice = "No size was given, and the budgets leave some features unlimited."
            return replace(self, notices=(*self.notices, notice))
        cap, why, example = self.k, "", tuple[int, ...]()
        if self.rules:
            smallest = Best(self.model.copy(), Objective.of_weights(-np.ones(len(self.catalog))))
            smallest.bound = min(smallest.bound, -cap)  # Any set within the cap will do.
            if smallest.run("auto", clock.share(0.5)).features is None and not smallest.proven:
                smallest.repair((), clock)
            if smallest.features is None:
                if smallest.proven:
                    return self
                raise OutOfTime(NO_SET_IN_TIME)  # The rules may need more than any cap chosen now.
            if len(example := smallest.features) > cap:
                fewest = "that the rules allow" if smallest.proven else "found in the time limit"
                cap, why = len(example), f", the fewest {fewest}"
        features = "1 feature" if cap == 1 else f"{cap} features"
        notice = f"No size was given, so sets have at most {features}{why}."
        limited = self._limited(1, cap, f"at most {features} (the default size)", Added)
        return replace(limited, notices=(*self.notices, notice), example=example)

    def checked(self, features: Iterable[int]) -> FeatureSet:
        """A solver's set, once the plain evaluator agrees that it obeys the rules."""
        chosen = self.catalog.numbered(features)
        if (broken := evaluate.broken(self.rules, chosen)) or not chosen:
            raise RuntimeError(f"A solver's set {chosen} breaks {[r.source for r in broken]}.")
        return chosen

    def budgets(self, features: FeatureSet) -> tuple[BudgetUse, ...]:
        return tuple(evaluate.budgets(self.rules, features))

    def selection(self, features: Sequence[int], gap: float) -> Selection:
        """A checked set as the user sees it.

        `gap` is in the objective's units. Anything below 1 is a proof.
        """
        chosen = self.checked(features)
        quality = self.formula.of(chosen.numbers, self.k)
        objective = quality + float(evaluate.bonus(self.preferences, chosen))
        return Selection(
            chosen,
            quality,
            objective,
            "optimal" if gap < 1 else "feasible",
            objective if gap < 1 else objective + math.floor(gap) * self.objective.unit,
            self.budgets(chosen),
        )

    def warnings(self, sets: Iterable[Selection | None]) -> tuple[str, ...]:
        """What a user must know about these sets' scores, such as that a fit does not exist."""
        distinct = dict.fromkeys(each.features for each in sets if each is not None)
        told = [
            f"{ABOUT_A_SET}{', '.join(features)}) {text}"
            for features in distinct
            for text in self.quality.warnings(features.numbers, self.catalog.names)
        ]
        if (more := len(told) - _MOST_WARNINGS) > 1:
            told[_MOST_WARNINGS:] = [f"{more:,} more such warnings are not shown."]
        return tuple(told)

    def keep_away(self, model: Model, distance: Distance, features: Sequence[int], of: str) -> Rule:
        """Demand an alternative to a known set. The rule that stands for this is returned."""
        text = f"a {distance.name} distance of at least {float(distance.tau):g} from {of}"
        if distance.required:
            text += ", not counting required features"
        if distance.valued is not None:
            text += ", and more than trimming or padding it"
        rule = Rule(Source(text), ())
        distance.separate(model, self.side, Side.known(model, features), rule)
        return rule


def _size_range(size: object) -> tuple[int, int]:
    ends = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(ends) != 2 or not all(map(is_whole, ends)) or not 0 <= ends[0] <= ends[1] or ends[1] < 1:
        raise Error(
            f"The size must be a whole number from 1, or a range (low, high), not {size!r}."
        )
    return max(1, int(ends[0])), int(ends[1])


def _capped_sums(condition: Condition) -> Iterator[Sum]:
    match condition:
        case And(operands):
            for operand in operands:
                yield from _capped_sums(operand)
        case Compare(left, relation, right):
            if relation in ("<", "<=", "==") and right.is_constant and not left.is_constant:
                yield left
            if relation in (">", ">=", "==") and left.is_constant and not right.is_constant:
                yield right
