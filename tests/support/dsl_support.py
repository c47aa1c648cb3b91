"""A small stand-in for a table, and shortcuts for the tests of the rule language."""

import itertools
from fractions import Fraction
from types import SimpleNamespace

import numpy as np

from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl import bind, load
from fsconstraints.dsl.evaluate import broken


def cell(value):
    if value is None or value != value:
        return None
    return value if isinstance(value, str) else Fraction(str(value))


class Table:
    """Facts from given numbers. Features i and j correlate by 0.1 * (i + j), or half that."""

    def __init__(self, names="abcd", left_out=(), **attributes):
        self.catalog = Catalog(
            names,
            {k: dict(zip(names, map(cell, v), strict=True)) for k, v in attributes.items()},
        )
        self.left_out = frozenset(map(self.catalog.number, left_out))
        self.other_columns = {"y": "the target", "row_id": "ignored"}
        self.steps = np.arange(len(self.catalog)) / 10
        self.fits = []

    def quality(self, without):
        self.fits.append(without)
        return self.steps

    def missing(self):
        return self.steps[::-1]

    information_values = stability_indexes = missing

    def corr(self, column):
        return self.steps * 3

    def association(self, method):
        numbers = np.arange(len(self.catalog))
        return Pairwise.of_matrix(
            np.add.outer(numbers, numbers) / (10 if method == "pearson" else 20)
        )

    def vif(self, features):
        return float(len(features))

    def proxies(self, column):
        return SimpleNamespace(has_classes=True)


def subsets(names):
    return [frozenset(c) for k in range(len(names) + 1) for c in itertools.combinations(names, k)]


def bound(rules, table=None):
    return bind(load(rules), table or Table())


def valid(rules, table=None):
    """Every set of names that obeys the rules."""
    table = table or Table()
    rules = bound(rules, table).rules
    return {s for s in subsets(table.catalog.names) if not broken(rules, table.catalog.set(s))}
