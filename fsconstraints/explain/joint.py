"""Whether a request can be met at all: its sets side by side in one model."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from fsconstraints.core.errors import OutOfTime, Source, TooLarge
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl.logic import (
    PairLimit,
    Predicate,
    ProxyMeasure,
    Revealing,
    RevealLimit,
    Rule,
    VifLimit,
)
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.backbone import required_features
from fsconstraints.search.best import any_set
from fsconstraints.search.distance import Distance, Side
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, SearchRequest
from fsconstraints.solvers.linear import check_size, fallback_engine
from fsconstraints.solvers.model import Check, Clause, Model
from fsconstraints.solvers.objective import WHOLE
from fsconstraints.solvers.registry import FALLBACK
from fsconstraints.solvers.sat import Feasibility

_FEW = 3
"""Whether more sets than these exist is mostly a matter of counting, which CP-SAT is better at."""
_MOST_COUNTED = 10_000
_TANGENTS = 6


def one_set(question: Question) -> SearchRequest:
    """Return the request for a single valid set."""
    return SearchRequest(question, 1, Distance(Fraction(0)), (), "auto")


def witness(request: SearchRequest, clock: Clock) -> list[FeatureSet] | None:
    """Any sets that meet the request, or None if there are proven to be none."""
    catalog = request.question.catalog
    if request.distance.over_optional:  # A repair may have changed the rules that require them.
        required, _ = required_features(request.question.model, clock)
        request = replace(request, distance=replace(request.distance, required=required))
    share = 0.2 if request.n_sets == 1 or _fits_in_memory(request) else 1
    in_turn = request.n_sets > 1 or has_many_pairs(request.question.model)
    if in_turn and (sets := _in_turn(request, clock.share(share))):
        return [catalog.numbered(each.features) for each in sets]
    if request.n_sets > _FEW and fallback_engine():
        search = any_set(Joint.of(request, clock, counting=True).model)
        search.by_engine(FALLBACK, search.model, clock)
        if (found := search.features) is None and not search.proven:
            raise OutOfTime("The time limit passed before there was an answer. Allow more time.")
    else:
        found = Feasibility(Joint.of(request, clock).model).complete((), clock)
    return None if found is None else [_part(found, catalog, i) for i in range(request.n_sets)]


def has_many_pairs(model: Model) -> bool:
    """Whether the kernel goes first, as the SAT solver needs a clause for each clashing pair."""
    limits = (check.condition for check in model.checks)
    return any(isinstance(limit, PairLimit) and len(limit.members) > WHOLE for limit in limits)


def _fits_in_memory(request: SearchRequest) -> bool:
    try:
        check_size(request.question.model, request.n_sets, n_features=len(request.question.catalog))
    except TooLarge:
        return False
    return True


def deciding(question: Question, literals: Sequence[int]) -> Question:
    """Return the question with these literals fixed to true."""
    model = question.model.copy()
    for literal in literals:
        model.add_clause((literal,))
    return replace(question, model=model)


def _in_turn(request: SearchRequest, clock: Clock) -> list[Found] | None:
    """Look for the sets one after another, which is far quicker. A failure proves nothing."""
    sets: list[Found] = []
    model, _ = request.model()
    while len(sets) < request.n_sets:
        if clock.expired or not (features := any_set(model).run("auto", clock).features):
            return None
        sets.append(Found(features, 0))
        request.question.keep_away(model, request.distance, features, f"set {len(sets)}")
    return sets


@dataclass(frozen=True)
class Joint:
    """One model that holds a copy of the rules for each set, and the distances between them.

    Feature j of set i is feature `i * n + j`. A rule is on or off for all sets at once.
    """

    model: Model
    distances: list[Rule]

    @classmethod
    def of(cls, request: SearchRequest, clock: Clock, counting: bool = False) -> Joint:
        """`counting` adds implied rows, which help a linear relaxation but slow the SAT solver."""
        # The distances must stay right when the size is switched off.
        single, distances = replace(request, question=replace(request.question, size=None)).model()
        if request.n_sets == 1:
            return cls(single, distances)
        n, copies, distance = single.n_features, range(request.n_sets), request.distance
        check_size(single, request.n_sets, n_features=n)
        model = Model(Catalog(map(str, range(request.n_sets * n))))
        for i in clock.watching(copies):
            _add_copy(model, single, i)
        text = f"{request.n_sets} sets at a {distance.name} distance of at least"
        rule = Rule(Source(f"{text} {float(distance.tau):g}"), ())
        sides = [Side({j: i * n + j + 1 for j in range(n)}, None) for i in copies]
        pairs = clock.watching(itertools.combinations(sides, 2))
        shared = [v for a, b in pairs for v in distance.separate(model, a, b, rule)]
        if counting and len(shared) <= _MOST_COUNTED:
            _count_sharing(model, [distance.unit_literals(model, side) for side in sides], shared)
        return cls(model, [*distances, rule])


def _count_sharing(model: Model, units: Sequence[Mapping[int, int]], shared: Sequence[int]) -> None:
    """A unit in c sets is shared by c(c-1)/2 pairs. The tangents prove when sets are too many."""
    for slope in range(1, min(len(units), _TANGENTS + 1)):
        terms = Counter(v for side in units for v in side.values() for _ in range(slope))
        terms.subtract(shared)
        model.add_at_most(terms, len(units[0]) * slope * (slope + 1) // 2)


def _add_copy(model: Model, single: Model, i: int) -> None:
    n = single.n_features
    variables = [0, *range(i * n + 1, i * n + n + 1), model.true]
    variables += [model.new_variable() for _ in range(single.n_variables - single.true)]

    def moved(literals: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(variables[v] if v > 0 else -variables[-v] for v in literals)

    model.clauses += [Clause(moved(literals), rule) for literals, rule in single.clauses]
    model.rows += [row._replace(literals=moved(row.literals)) for row in single.rows]
    model.checks += [_moved_check(check, single.catalog, i) for check in single.checks]


def _moved_check(check: Check, catalog: Catalog, i: int) -> Check:
    condition, start = check.condition, i * len(catalog)
    if isinstance(condition, RevealLimit):
        measure = _MovedProxies(condition.measure, range(start, start + len(catalog)))
        return Check(replace(condition, measure=measure), check.rule)
    if isinstance(condition, Predicate):
        moved = Predicate(lambda sets: condition.accepts(_part(sets.numbers, catalog, i)))
        return Check(moved, check.rule)
    members = frozenset(j + start for j in condition.members)
    if isinstance(condition, PairLimit):
        block = condition.measure.block
        pairs = Pairwise(start + len(catalog), lambda a, b: block(a - start, b - start))
        return Check(PairLimit(members, condition.limit, pairs), check.rule)
    vif = condition.measure
    limit = VifLimit(members, condition.limit, lambda chosen: vif([j - start for j in chosen]))
    return Check(limit, check.rule)


@dataclass(frozen=True)
class _MovedProxies:
    """The measure of `reveals` for the one set whose features have these numbers."""

    measure: ProxyMeasure
    numbers: range
    has_classes = False
    leading = ()

    def __call__(self, features: Sequence[int]) -> Iterator[Revealing]:
        numbers = self.numbers
        for score, *sides in self.measure([j - numbers.start for j in features if j in numbers]):
            yield Revealing(score, *(tuple(numbers[j] for j in side) for side in sides))


def _part(features: tuple[int, ...], catalog: Catalog, i: int) -> FeatureSet:
    n = len(catalog)
    return catalog.numbered(j % n for j in features if j // n == i)
