"""Whether a request can be met at all: its sets side by side in one model."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from fractions import Fraction

from fsconstraints.arrays import Pairwise
from fsconstraints.clock import Clock
from fsconstraints.dsl.logic import PairLimit, Predicate, Rule, VifLimit
from fsconstraints.errors import Source
from fsconstraints.featureset import Catalog, FeatureSet
from fsconstraints.search.distance import Distance, Side
from fsconstraints.search.question import Question
from fsconstraints.search.request import Request
from fsconstraints.solvers.model import Check, Clause, Model
from fsconstraints.solvers.sat import Feasibility


def one_set(question: Question) -> Request:
    return Request(question, 1, Distance(Fraction(0)), (), "auto")


def witness(request: Request, clock: Clock) -> list[FeatureSet] | None:
    """Any sets that meet the request, or None if there are proven to be none."""
    found = Feasibility(Joint.of(request).model).complete((), clock)
    catalog = request.question.catalog
    return None if found is None else [_part(found, catalog, i) for i in range(request.n_sets)]


@dataclass(frozen=True)
class Joint:
    """Feature j of set i is feature `i * n + j`. A rule is on or off for all sets at once."""

    model: Model
    distances: list[Rule]

    @classmethod
    def of(cls, request: Request) -> Joint:
        # The distances must stay right when the size is switched off.
        single, distances = replace(request, question=replace(request.question, size=None)).model()
        if request.n_sets == 1:
            return cls(single, distances)
        n, copies, distance = single.n_features, range(request.n_sets), request.distance
        model = Model(Catalog(map(str, range(request.n_sets * n))))
        for i in copies:
            _add_copy(model, single, i)
        text = f"{request.n_sets} sets at a {distance.name} distance of at least"
        rule = Rule(Source(f"{text} {float(distance.tau):g}"), ())
        sides = [Side({j: i * n + j + 1 for j in range(n)}, None) for i in copies]
        for a, b in itertools.combinations(sides, 2):
            distance.separate(model, a, b, rule)
        return cls(model, [*distances, rule])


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


def _part(features: tuple[int, ...], catalog: Catalog, i: int) -> FeatureSet:
    n = len(catalog)
    return catalog.numbered(j % n for j in features if j // n == i)
