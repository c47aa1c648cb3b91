"""Turns weights on features into the valid set that has the most weight."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.scorer import Features
from fsconstraints.quality.base import Quality
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.existence import some_valid_set
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.search.scaling import objective_for
from fsconstraints.solvers.model import Model, shape_of

_WORK = 2_000_000
"""A proposal need not be proven, so the kernel stops after about two milliseconds."""


class ValidSets:
    """The sets that a model allows. Every set that the search scores comes from here."""

    def __init__(self, model: Model, clock: Clock) -> None:
        self.model, self.clock, self.shape = model, clock, shape_of(model)
        self.possible = np.array(self.shape.possible, np.int64)
        self.fixed = self.shape.low >= self.shape.high

    def best(
        self,
        weights: Floats,
        having: Iterable[int] = (),
        without: Iterable[int] = (),
        clock: Clock | None = None,
    ) -> Features | None:
        """A valid set of high weight, with the preferences, or None if none turns up quickly."""
        model = self.model.copy()
        model.exclude(without)
        for j in having:
            model.add_clause((j + 1,))
        return self._briefly_searched(model, weights, clock or self.clock).features

    def allows(self, features: Features) -> bool:
        """Whether the model allows exactly this set."""
        others = set(self.shape.possible).difference(features)
        return self.best(np.zeros(self.model.n_features), features, others, Clock()) == features

    def first(self, weights: Floats) -> Features | None:
        """Like `best`, but None means that no set is valid. It may raise `OutOfTime` instead."""
        found = self._briefly_searched(self.model.copy(), weights, self.clock)
        if found.features is None and not found.proven:
            return some_valid_set(self.model, self.clock)
        return found.features

    def dispensable(self, features: Iterable[int], most: int) -> list[int]:
        """The first `most` of these features that a valid set can lack together."""
        barred, anything = list[int](), np.zeros(self.model.n_features)
        for j in features:
            if len(barred) < most and self.best(anything, without=[*barred, j]):
                barred.append(j)
        return barred

    @functools.cached_property
    def prices(self) -> Floats:
        """Roughly the share of a set's size, or of a budget, that each feature takes."""
        model, n = self.model, self.model.n_features
        shares = np.zeros(model.n_variables + 1)
        for row in self.shape.rows:
            if row.rule is not None and min(row.literals) > 0 and max(row.weights) > 1:
                shares[list(row.literals)] += [weight / max(row.bound, 1) for weight in row.weights]
        prices = shares[1 : n + 1].copy()
        for literals, rule in model.clauses:  # A shared fee falls on each member in part.
            if rule is None and len(literals) == 2 and -n <= literals[0] < 0 < literals[1]:
                prices[-literals[0] - 1] += shares[literals[1]] / 2
        return np.maximum(prices, 0.5 / max(self.shape.high, 1))

    def _briefly_searched(self, model: Model, weights: Floats, clock: Clock) -> Incumbent:
        quality = Quality("", np.round(weights, 9))
        found = Incumbent(model, objective_for(model, quality, 1, self.fixed))
        found.branch(clock, _WORK)
        return found
