import itertools
import random

import numpy as np
import pytest

from fsconstraints.arrays import Pairwise
from fsconstraints.clock import Clock
from fsconstraints.dsl.logic import PairLimit, Predicate, Rule, VifLimit
from fsconstraints.errors import Source
from fsconstraints.featureset import Catalog
from fsconstraints.solvers import sat
from fsconstraints.solvers.model import Check, Model
from fsconstraints.solvers.sat import Feasibility


def empty_model(n):
    return Model(Catalog(f"f{j:05}" for j in range(n)))


def new_rule(name):
    return Rule(Source(str(name)), ())


def signed(rng, n, count):
    return [v * rng.choice((1, -1)) for v in rng.sample(range(1, n + 1), count)]


class Twin:
    """A model that grows at random, beside the truth table of each of its rules."""

    def __init__(self, rng, n):
        self.rng, self.n, self.model = rng, n, empty_model(n)
        self.sets = np.array(list(itertools.product((False, True), repeat=n)))[:, ::-1]
        self.column = {j + 1: self.sets[:, j] for j in range(n)}
        self.tables = []

    def value(self, literal):
        return self.column[literal] if literal > 0 else ~self.column[-literal]

    def literals(self, most):
        chosen = self.rng.sample(sorted(self.column), self.rng.randint(1, most))
        return [v * self.rng.choice((1, -1)) for v in chosen]

    def within(self, terms, bound):
        return sum(self.value(v).astype(object) * w for v, w in terms.items()) <= bound

    def row(self):
        rng, kind = self.rng, self.rng.choice(("floor", "budget", "budget", "mixed"))
        members = rng.sample(range(1, self.n + 1), rng.randint(self.n // 2 + 1, self.n))
        if kind == "floor":
            return dict.fromkeys(members, -1), -rng.randint(1, len(members) // 2 + 1)
        top = rng.choice((1, 4, 100, 10**25))
        terms = {v: rng.randint(1, top) for v in members}
        if kind == "mixed":
            terms = {v: rng.randint(1, top) for v in self.literals(self.n)}
        return terms, sum(terms.values()) * rng.randint(25, 80) // 100

    def check(self):
        rng, members = self.rng, frozenset(self.rng.sample(range(self.n), self.n - 1))
        chosen = [[j for j in np.flatnonzero(row).tolist() if j in members] for row in self.sets]
        kind = rng.randrange(3)
        if kind == 0:
            matrix = np.triu(np.random.default_rng(rng.randrange(99)).random((self.n, self.n)), 1)
            table = [not (matrix[np.ix_(c, c)] > 0.85).any() for c in chosen]
            return PairLimit(members, 0.85, Pairwise.of_matrix(matrix + matrix.T)), table
        if kind == 1:
            return VifLimit(members, 2 * self.n, sum), [sum(c) <= 2 * self.n for c in chosen]
        return Predicate(lambda s: s.mask % 3 != 1), [m % 3 != 1 for m in range(len(chosen))]

    def grow(self, rule):
        kind = self.rng.choice(("clause",) * 3 + ("row",) * 4 + ("gate", "check"))
        if kind == "clause":
            literals = self.literals(4)
            literals = [abs(v) for v in literals] if self.rng.random() < 0.5 else literals
            self.model.add_clause(literals, rule)
            self.tables.append((rule, np.any([self.value(v) for v in literals], axis=0)))
        elif kind == "row":
            terms, bound = self.row()
            self.model.add_at_most(terms, bound, rule)
            self.tables.append((rule, self.within(terms, bound)))
        elif kind == "gate":
            terms, bound = self.row()
            if abs(gate := self.model.at_most(terms, bound)) != self.model.true:
                self.column[gate] = self.within(terms, bound)
        else:
            condition, table = self.check()
            self.model.checks.append(Check(condition, rule))
            self.tables.append((rule, np.array(table)))

    def valid(self, decisions, off=()):
        tables = [table for rule, table in self.tables if rule not in off]
        return np.all([np.ones(len(self.sets)), *tables, *map(self.value, decisions)], axis=0)


def mask(features):
    return sum(1 << j for j in features)


def agree_with_brute_force(seed, most=8):
    rng = random.Random(seed)
    twin = Twin(rng, rng.randint(4, most))
    switchable = [new_rule(i) for i in range(rng.choice((0, 3, 6)))]
    rules = [*switchable, new_rule("fixed")]
    twin.grow(rng.choice(rules))
    engine = Feasibility(twin.model, switchable)
    for _ in range(8):
        twin.grow(rng.choice(rules))
        for _ in range(3):
            decisions = twin.literals(3)[1:] + twin.literals(2)[1:]
            off = [rule for rule in switchable if rng.random() < 0.4]
            found = engine.complete(decisions, Clock(), without=off, prefer=twin.literals(4))
            if found is None:
                core = engine.core
                assert set(core.decisions) <= set(decisions)
                assert not set(core.rules) & set(off)
                assert not twin.valid(core.decisions, set(switchable) - set(core.rules)).any()
            else:
                assert twin.valid(decisions, off)[mask(found)]
        decisions, wishes = twin.literals(2)[1:], twin.literals(twin.n) + twin.literals(2)
        best = twin.valid(decisions)
        for wish in wishes:
            best = granted if (granted := best & twin.value(wish)).any() else best
        found = engine.keep(wishes, Clock(), decisions)
        assert not best.any() if found is None else best[mask(found)]


@pytest.mark.parametrize("seed", range(150))
def test_answers_agree_with_brute_force(seed):
    agree_with_brute_force(seed)


@pytest.mark.parametrize("seed", range(40))
def test_answers_agree_with_brute_force_when_the_sat_solver_gives_up(seed, monkeypatch):
    search, rng = Feasibility._search, random.Random(seed)
    monkeypatch.setattr(sat, "PATIENCE", range(1, 2))
    monkeypatch.setattr(
        Feasibility, "_search", lambda *question: search(*question) if rng.random() < 0.6 else None
    )
    agree_with_brute_force(seed)
