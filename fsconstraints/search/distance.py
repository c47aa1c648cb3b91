"""When two sets count as alternatives: as a plain test, and as constraints."""

from __future__ import annotations

import functools
import itertools
import numbers
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from fsconstraints.core.errors import Error
from fsconstraints.dsl.logic import Members, Rule
from fsconstraints.solvers.model import Model

DISTANCES = ("dice", "jaccard")
_SIMPLE = 10_000


def exact_tau(tau: object) -> Fraction:
    """A float stands for the simple fraction next to it, so 0.1 + 0.2 and 2 / 3 are exact."""
    if not isinstance(tau, numbers.Real) or not 0 <= float(tau) <= 1:
        raise Error(f"tau must be a number from 0 to 1, not {tau!r}.")
    if isinstance(tau, Fraction):
        return tau
    typed = Fraction(str(tau * 1))
    if typed.denominator <= _SIMPLE:
        return typed
    simple = typed.limit_denominator(_SIMPLE)
    return simple if abs(simple - typed) < Fraction(1, 10**12) else typed


class Side(NamedTuple):
    """One of two sets in a model: the literal of each feature that it can have."""

    literals: Mapping[int, int]
    size: int | None
    """The number of features, if that is known."""

    @classmethod
    def known(cls, model: Model, features: Collection[int]) -> Side:
        return cls(dict.fromkeys(features, model.true), len(features))


class _Bits(NamedTuple):
    """A set as bit masks, which makes comparing thousands of sets in pairs quick."""

    units: int
    valued_units: int
    valued: int


@dataclass(frozen=True, eq=False)
class Distance:
    """Two sets are alternatives if they differ, and their distance is at least `tau`."""

    tau: Fraction
    name: str = "dice"
    groups: Sequence[Members] | None = None
    """What is counted: the groups in use or, with None, the features."""
    valued: Members | None = None
    """With a size that is not fixed, the features of positive quality. Sets must then also be
    alternatives in these alone, where neither may contain the other."""
    required: Members = frozenset()
    """Without groups, the features that do not count, because every valid set has them."""
    over_optional: bool = False
    """Whether `required` follows the rules, and so must be found anew when they change."""

    def apart(self, a: Iterable[int], b: Iterable[int]) -> bool:
        return self._apart(self._bits(a), self._bits(b))

    def all_apart(self, sets: Iterable[Iterable[int]], given: Iterable[Iterable[int]]) -> bool:
        """Whether the sets are alternatives to each other and to each of the given sets."""
        own, others = list(map(self._bits, sets)), list(map(self._bits, given))
        pairs = itertools.chain(itertools.combinations(own, 2), itertools.product(own, others))
        return all(itertools.starmap(self._apart, pairs))

    def _bits(self, features: Iterable[int]) -> _Bits:
        chosen = set(map(int, features))
        valued = chosen & (self.valued or frozenset())
        parts = self.units_in(chosen), self.units_in(valued), valued
        return _Bits(*(sum(1 << j for j in part) for part in parts))

    def _apart(self, a: _Bits, b: _Bits) -> bool:
        if self.valued is None:
            return self._far(a.units, b.units)
        nested = a.valued & b.valued in (a.valued, b.valued)
        return (
            not nested and self._far(a.units, b.units) and self._far(a.valued_units, b.valued_units)
        )

    def _far(self, a: int, b: int) -> bool:
        whole = a.bit_count() + b.bit_count() if self.name == "dice" else (a | b).bit_count()
        return a != b and (a ^ b).bit_count() * self.tau.denominator >= self.tau.numerator * whole

    def units_in(self, features: Iterable[int]) -> set[int]:
        if self.groups is None:
            return set(features) - self.required
        return set().union(*map(self.units_of, features))

    def units_of(self, feature: int) -> Sequence[int]:
        """The counted units that a feature puts to use."""
        if self.groups is None:
            return () if feature in self.required else (feature,)
        return self._groups_of.get(feature, ())

    def kind_of(self, feature: int) -> Hashable:
        """A feature that no set uses can take the place of another of its kind."""
        groups = self.groups
        units = self.units_of(feature) if groups else ()
        kind = sorted(unit if groups and len(groups[unit]) > 1 else -1 for unit in units)
        valued = self.valued is not None and feature in self.valued
        return tuple(kind), valued, feature in self.required

    @functools.cached_property
    def _groups_of(self) -> dict[int, list[int]]:
        groups_of: dict[int, list[int]] = {}
        for unit, members in enumerate(self.groups or ()):
            for j in members:
                groups_of.setdefault(j, []).append(unit)
        return groups_of

    @functools.cached_property
    def _share(self) -> Fraction:
        """Both distances say that `shared <= share * (size of one + size of the other)`."""
        return (1 - self.tau) / (2 if self.name == "dice" else 2 - self.tau)

    def most_shared(self, total: int) -> int:
        """The most units that two alternatives share when their sizes add up to `total`."""
        return min(total * self._share.numerator // self._share.denominator, (total - 1) // 2)

    def separate(self, model: Model, a: Side, b: Side, rule: Rule | None = None) -> list[int]:
        """Make the two sides alternatives. Return a literal for each unit that they can share."""
        shared = self._keep_far(model, a, b, rule)
        if self.valued is not None:
            parts = [{j: v for j, v in s.literals.items() if j in self.valued} for s in (a, b)]
            for one, other in (parts, parts[::-1]):
                only = (model.both((v, -other[j])) if j in other else v for j, v in one.items())
                model.add_clause(list(only), rule)
            if not self.valued.issuperset({*a.literals, *b.literals}):
                self._keep_far(model, Side(parts[0], None), Side(parts[1], None), rule)
        return shared

    def _keep_far(self, model: Model, a: Side, b: Side, rule: Rule | None) -> list[int]:
        one, other = self.unit_literals(model, a), self.unit_literals(model, b)
        shared = [
            one[unit] if literal == model.true else model.both((one[unit], literal))
            for unit, literal in other.items()
            if unit in one
        ]
        if self.groups is None and a.size is not None and b.size is not None:
            uncounted = sum(j in side.literals for side in (a, b) for j in self.required)
            model.add_at_most(Counter(shared), self.most_shared(a.size + b.size - uncounted), rule)
            return shared
        share, differ = self._share, Fraction(1, 2)
        for ratio, bound in ((share, 0), (differ, -1)):
            terms = Counter({v: count * ratio.denominator for v, count in Counter(shared).items()})
            for literal in (*one.values(), *other.values()):
                terms[literal] -= ratio.numerator
            model.add_at_most(terms, bound, rule)
            if share < differ and model.true in other.values():
                break  # Being far from a set that is not empty implies differing from it.
        return shared

    def unit_literals(self, model: Model, side: Side) -> Mapping[int, int]:
        """For each unit that the side can use, a literal that says whether it does."""
        if self.groups is None and not self.required:
            return side.literals
        if self.groups is None:
            return {j: v for j, v in side.literals.items() if j not in self.required}
        members: dict[int, list[int]] = {}
        for j, literal in side.literals.items():
            for unit in self.units_of(j):
                members.setdefault(unit, []).append(literal)
        return {unit: model.either(literals) for unit, literals in members.items()}
