"""Rules bound to a catalog: frozen values over feature numbers that know nothing of solvers."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple, Protocol

from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.pairwise import Pairwise

Exact = Fraction | int
Members = frozenset[int]
Relation = Literal["<", "<=", "==", "!=", ">=", ">"]
RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
MIRRORED: dict[str, Relation] = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", ">=": "<=", ">": "<"}
"""Each relation with its sides exchanged."""


@dataclass(frozen=True, slots=True)
class AnyOf:
    """At least one member is selected. One feature is `AnyOf` itself; no member is false."""

    members: Members


@dataclass(frozen=True, slots=True)
class AllOf:
    """Every member is selected. No member is true."""

    members: Members


@dataclass(frozen=True, slots=True)
class Not:
    operand: Truth


@dataclass(frozen=True, slots=True)
class And:
    operands: tuple[Truth, ...]


@dataclass(frozen=True, slots=True)
class Or:
    operands: tuple[Truth, ...]


@dataclass(frozen=True, slots=True)
class Iff:
    left: Truth
    right: Truth


@dataclass(frozen=True, slots=True)
class Needs:
    """Any of `wanting` implies all of `needed`, and `needed` is bought first."""

    wanting: Members
    needed: Members


@dataclass(frozen=True, slots=True)
class Term:
    """An amount that counts when a truth holds, such as the fee of a group in use."""

    weight: Exact
    truth: Truth
    label: str = ""


@dataclass(frozen=True, slots=True)
class Sum:
    """The constant, plus the weight of each selected feature, plus each term that holds."""

    weights: Mapping[int, Exact] = field(default_factory=dict)
    terms: tuple[Term, ...] = ()
    constant: Exact = 0
    has_attribute: bool = field(default=False, compare=False)
    """Whether it adds up an attribute, which makes an upper limit on it a budget."""
    text: str = field(default="", compare=False)
    """How it was written, if it is one side of a comparison."""

    @property
    def is_constant(self) -> bool:
        return not self.weights and not self.terms


@dataclass(frozen=True, slots=True)
class Compare:
    """Both sides stay as written, so a budget can be shown as its use and its limit."""

    left: Sum
    relation: Relation
    right: Sum


Truth = AnyOf | AllOf | Not | And | Or | Iff | Needs | Compare


@dataclass(frozen=True, slots=True)
class PairLimit:
    """No two selected members measure more than `limit`, as in `correlation(G) <= r`."""

    members: Members
    limit: float
    measure: Pairwise


@dataclass(frozen=True, slots=True)
class DistanceLimit(PairLimit):
    """No two selected members lie nearer than `least`, as in `distance(wavelength) >= 20`.

    To a solver it is a limit on closeness, which is `top` less the distance in whole `unit`s.
    """

    top: int
    unit: Fraction
    text: str
    relation: Relation = ">="
    least: Fraction = Fraction(0)

    def at(self, relation: Relation, least: Fraction) -> DistanceLimit:
        """The same rule with another least distance, which is no larger than the written one."""
        steps = math.ceil(least / self.unit) if relation == ">=" else least // self.unit + 1
        return replace(self, limit=self.top - steps, relation=relation, least=least)

    def distance(self, closeness: float) -> Fraction:
        """The distance that a value of `measure` stands for."""
        return (self.top - int(closeness)) * self.unit


@dataclass(frozen=True, slots=True)
class VifLimit:
    """`measure`, the largest variance inflation factor of the selected members, is within `limit`.

    It never falls when a feature is added, so whatever contains a rejected set is rejected too.
    """

    members: Members
    limit: float
    measure: Callable[[Sequence[int]], float]


@dataclass(frozen=True, slots=True)
class Predicate:
    """A function that accepts or rejects a whole set, which says nothing about other sets."""

    accepts: Callable[[FeatureSet], bool]


@dataclass(frozen=True, slots=True)
class CoefficientRule(Predicate):
    """In the set's own linear model, each selected member measures within the limit.

    `measure` takes the set and the member. For a sign it is the coefficient, and the limit is 0.
    """

    accepts: Callable[[FeatureSet], bool] = field(init=False, compare=False, repr=False)
    members: Members
    measure: Callable[[Sequence[int], int], float]
    relation: Relation
    limit: float
    positive_class: str | None = None
    """For a sign, the class that it refers to, if the user must be told."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "accepts", self._accepts)

    def measures(self, features: Sequence[int]) -> Iterator[tuple[int, float]]:
        """Each selected member with its measure. Without any, no model is fitted."""
        return ((j, self.measure(features, j)) for j in features if j in self.members)

    def offenders(self, features: Sequence[int]) -> Iterator[tuple[int, float]]:
        """The selected members that break the rule, each with its measure."""
        within = RELATIONS[self.relation]
        return ((j, used) for j, used in self.measures(features) if not within(used, self.limit))

    def _accepts(self, features: FeatureSet) -> bool:
        return not any(self.offenders(features.numbers))


@dataclass(frozen=True, slots=True)
class PValueLimit(CoefficientRule):
    """`pvalue(G) <= p`. Unlike that of a sign, its limit is a number that a repair can move."""


class Revealing(NamedTuple):
    """Every set with all of `having` and none of `lacking` reveals a column at least this well."""

    score: float
    having: tuple[int, ...]
    lacking: tuple[int, ...]


class ProxyMeasure(Protocol):
    """How well sets of features predict one column."""

    @property
    def has_classes(self) -> bool:
        """Whether the scores are AUCs. Otherwise they are R²."""

    @property
    def leading(self) -> Sequence[int]:
        """A few features that tell most about the column."""

    def __call__(self, features: Sequence[int]) -> Iterator[Revealing]:
        """Score parts of the set, one at a time. The set's measure is the highest score."""


@dataclass(frozen=True, slots=True)
class RevealLimit(Predicate):
    """The set predicts `column` no better than `limit`, as in `reveals(sex) <= 0.7`."""

    accepts: Callable[[FeatureSet], bool] = field(init=False, compare=False, repr=False)
    column: str
    measure: ProxyMeasure
    limit: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "accepts", self._accepts)

    def breach(self, features: Sequence[int], most: int | None = None) -> Revealing | None:
        """The first part of the set that reveals too much, if any of the first `most` does."""
        parts = itertools.islice(self.measure(features), most)
        return next((part for part in parts if part.score > self.limit), None)

    def _accepts(self, features: FeatureSet) -> bool:
        return self.breach(features.numbers) is None


Condition = Truth | PairLimit | VifLimit | Predicate


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """One statement. A `for` has a condition for each of its groups."""

    source: Source
    conditions: tuple[Condition, ...]
    groups: tuple[str, ...] = ()
    """Under `for`, the name of each condition's group."""


@dataclass(frozen=True, slots=True, eq=False)
class Preference:
    """`weight` is added to the objective of each set for which `truth` holds."""

    source: Source
    weight: Fraction
    truth: Truth
    group: str = ""
    """Under `for`, the name of its group."""


@dataclass(frozen=True, slots=True)
class Expansion:
    """What a pattern, a `where` or a family stood for. A plain group has the name ""."""

    source: Source
    text: str
    groups: tuple[tuple[str, Members], ...]


@dataclass(frozen=True, slots=True)
class RuleSet:
    rules: tuple[Rule, ...] = ()
    preferences: tuple[Preference, ...] = ()
    unfitted: Members = frozenset()
    """Features of each top-level `forbid` that does not mention `quality`."""
    named: Members = frozenset()
    """Features whose names are spelled out in a statement other than `forbid`."""
    expansions: tuple[Expansion, ...] = ()
    reading_quality: frozenset[Source] = frozenset()
    """The statements that mention `quality`."""


def class_of_signs(conditions: Iterable[Condition]) -> str | None:
    """The class that the sign rules among these refer to, if the user must be told."""
    named = (each.positive_class for each in conditions if isinstance(each, CoefficientRule))
    return next(filter(None, named), None)


def conjuncts(*conditions: Condition) -> Iterator[Condition]:
    """Yield the parts that must all hold, with each `and` taken apart."""
    for condition in conditions:
        yield from conjuncts(*condition.operands) if isinstance(condition, And) else [condition]
