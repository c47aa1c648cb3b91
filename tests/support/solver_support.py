"""Models for the tests of the engines: random ones with their truth tables, and hard ones."""

import itertools
import os
import random
import signal
import threading
from contextlib import contextmanager

import numpy as np

from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl.logic import PairLimit, Predicate, Rule, VifLimit
from fsconstraints.solvers.linear import LinearProgram
from fsconstraints.solvers.model import Check, Model, is_true


def empty_model(n):
    return Model(Catalog(f"f{j:05}" for j in range(n)))


def new_rule(name):
    return Rule(Source(str(name)), ())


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

    def grow(self, rule, checks=True):
        kind = self.rng.choice(("clause",) * 3 + ("row",) * 4 + ("gate",) + ("check",) * checks)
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


def random_program(seed, top=10**13):
    """A program, and the value of each valid set by its mask."""
    rng = random.Random(seed)
    twin = Twin(rng, rng.randint(4, 8))
    for number in range(rng.randint(0, 6)):
        twin.grow(new_rule(number), checks=False)
    goals = [
        {v: rng.choice((top, -top, 0)) + rng.randint(-9, 9) for v in twin.literals(twin.n)}
        for _ in range(rng.choice((0, 1, 1, 1, 2, 3)))
    ]
    totals = [sum(twin.value(v).astype(object) * w for v, w in goal.items()) for goal in goals]
    valid = twin.valid(()).nonzero()[0].tolist()
    values = {m: min((total[m] for total in totals), default=0) for m in valid}
    return LinearProgram(twin.model, goals), values


def value_of(program, true):
    totals = [sum(w for v, w in goal.items() if is_true(v, true)) for goal in program.goals]
    return min(totals, default=0)


def market_split(rule=None):
    """Six equations on 50 features, which no engine solves or refutes within a test."""
    rng, model = random.Random(0), empty_model(50)
    for _ in range(6):
        terms = {v: rng.randint(1, 999) for v in range(1, 51)}
        half = sum(terms.values()) // 2
        model.add_at_most(terms, half, rule)
        model.add_at_most({v: -w for v, w in terms.items()}, -half, rule)
    return model


@contextmanager
def ctrl_c_after(seconds):
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
