"""The lowered model against the evaluator, with no solver in between."""

import random
from fractions import Fraction

import pytest
from dsl_support import Table, bound
from random_rules import RELATIONS, random_case

from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.dsl import logic
from fsconstraints.dsl.evaluate import bonus, broken
from fsconstraints.solvers.cuts import cuts_for, long_row_cuts
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.model import is_true, shape_of


def obeys(clauses, rows, true):
    met = all(any(is_true(v, true) for v in clause.literals) for clause in clauses)
    return met and all(row.holds(true) for row in rows)


def assignments(model):
    """Each feature set with its one assignment, which the definitions alone must settle."""
    definitions = {v: ([], []) for v in range(model.true, model.n_variables + 1)}
    for kind, parts in enumerate((model.clauses, model.rows)):
        for part in parts:
            if part.rule is None:
                definitions[max(map(abs, part.literals))][kind].append(part)
    for mask in range(2**model.n_features):
        features = FeatureSet(model.catalog, mask)
        true = {j + 1 for j in features.numbers}
        for v, (clauses, rows) in definitions.items():
            (true,) = [option for option in (true, true | {v}) if obeys(clauses, rows, option)]
        yield features, true


def assert_lowered_exactly(catalog, rules, preferences):
    model = lower(catalog, rules, preferences)
    alone = {rule: model.copy(set(rules) - {rule}) for rule in rules}
    shape, solutions, cuts = shape_of(model), [], []
    for features, true in assignments(model):
        failed = broken(rules, features)
        for rule, own in alone.items():
            found = cuts_for(own, own.checks, features.numbers)
            assert (obeys(own.clauses, own.rows, true) and not found) == (rule not in failed)
            cuts += found
        assert sum(w for v, w in model.bonuses if is_true(v, true)) == bonus(preferences, features)
        rounded = [row.in_range() for row in model.rows]
        too_long = long_row_cuts(model, true)
        assert obeys(too_long, rounded, true) == obeys((), model.rows, true)
        cuts += too_long
        in_shape = shape.low <= len(features) <= shape.high and obeys((), shape.rows, true)
        in_shape = in_shape and all(is_true(v, true) for v in shape.units)
        assert obeys(model.clauses, model.rows, true) == (
            in_shape and obeys(model.clauses, (), true)
        )
        if not failed:
            solutions.append(true)
    assert all(obeys(set(cuts), (), true) for true in solutions)


@pytest.mark.parametrize("seed", range(120))
def test_random_rule_text(seed):
    rng = random.Random(seed)
    names, attributes, text = random_case(rng, rng.randint(2, 8), whole_set=seed % 2)
    table = Table(names, **attributes.to_dict("list"))
    rules = bound(text, table)
    assert_lowered_exactly(table.catalog, rules.rules, rules.preferences)


class Nodes:
    """Random logic, with the empty groups and long decimals that rule text rarely reaches."""

    def __init__(self, rng, n):
        self.rng, self.n = rng, n

    def members(self):
        return frozenset(self.rng.sample(range(self.n), self.rng.randint(0, self.n)))

    def amount(self):
        tail = self.rng.choice((0, 0, Fraction(self.rng.randint(-2, 2), 10**30)))
        return self.rng.choice((1, 1, 2, -1, 0, Fraction(3, 10))) + tail

    def sum(self, depth):
        weights = {j: self.amount() for j in sorted(self.members())}
        terms = [logic.Term(self.amount(), self.truth(depth - 1)) for _ in range(depth)]
        return logic.Sum(weights, tuple(terms), self.amount())

    def truth(self, depth):
        def parts(count):
            return tuple(self.truth(depth - 1) for _ in range(count))

        def comparison():
            return logic.Compare(self.sum(depth), self.rng.choice(RELATIONS), self.sum(0))

        flat = [
            lambda: logic.AnyOf(self.members()),
            lambda: logic.AllOf(self.members()),
            lambda: logic.Needs(self.members(), self.members()),
            comparison,
            comparison,
        ]
        nested = [
            lambda: logic.Not(*parts(1)),
            lambda: logic.And(parts(self.rng.randint(0, 3))),
            lambda: logic.Or(parts(self.rng.randint(0, 3))),
            lambda: logic.Iff(*parts(2)),
        ]
        return self.rng.choice(flat + (nested if depth else []))()


@pytest.mark.parametrize("seed", range(120))
def test_random_logic_with_decimals_too_long_for_64_bits(seed):
    rng = random.Random(seed)
    nodes = Nodes(rng, rng.randint(1, 6))
    rules = [logic.Rule(Source(str(i)), (nodes.truth(2), nodes.truth(1))[: i + 1]) for i in (0, 1)]
    rules.append(logic.Rule(Source("predicate"), (logic.Predicate(lambda s: s.mask % 5 != 3),)))
    preferences = [logic.Preference(Source("wish"), Fraction(1, 3), nodes.truth(2))]
    assert_lowered_exactly(Catalog("abcdef"[: nodes.n]), rules, preferences)
