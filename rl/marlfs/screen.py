"""A test of hundreds of moves against the rules at once, far cheaper than a solver call each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.rl.marlfs.moves import Moves, membership
from fsconstraints.solvers.model import Model, Row, shape_of


class Screen:
    """It never discards a valid move. It may pass one that breaks `vif` or a predicate."""

    def __init__(self, model: Model) -> None:
        n, shape = model.n_features, shape_of(model)
        self.low, self.high = shape.low, shape.high
        self.free = membership(shape.possible, n)
        """The features that the rules do not simply forbid or require."""
        self.free[[v - 1 for v in shape.units if 0 < v <= n]] = False
        limits = (condition for condition, _ in model.checks if isinstance(condition, PairLimit))
        self._limits = [(limit, membership(limit.members, n)) for limit in limits]

        rows = _rows(model)
        self._bounds = np.array([_bound(row) for row in rows], float)
        weights = _signed_weights(rows, model.n_variables)
        self._by_feature = weights[:, :n]
        self._layers = []
        """For the defined variables of each depth: the rows that bar them, and their weights."""
        last = np.array([max(row.literals, key=abs) for row in rows], np.int64)
        depths = _depths(rows, last, model)
        for depth in range(1, depths.max() + 1):
            variables = np.flatnonzero(depths == depth)
            barring = np.flatnonzero(np.isin(last, variables))
            own = weights[:, variables - 1]
            room = self._bounds[barring] - own[barring].sum(axis=1)
            self._layers.append((barring, room[:, None], own[barring].T, own))

    def passes(self, moves: Moves) -> Flags:
        sizes = len(moves.centre) + moves.signs.sum(axis=1)
        within = (max(self.low, 1) <= sizes) & (sizes <= self.high)
        if len(self._bounds) and len(moves):
            within &= self._meets_rows(moves)
        for limit, members in self._limits:
            within &= ~_too_close(moves, limit, members)
        return np.asarray(within)

    def _meets_rows(self, moves: Moves) -> Flags:
        """A defined variable is true unless that breaks a row in which it is the last variable."""
        n, starts = len(self.free), np.arange(len(moves) + 1) * moves.flips.shape[1]
        changes = csr_array((moves.signs.ravel(), moves.flips.ravel(), starts), (len(moves), n))
        totals = (self._by_feature @ changes.T).toarray()
        totals += (self._by_feature @ membership(moves.centre, n))[:, None]
        for barring, room, barred, weights in self._layers:
            totals += weights @ (barred @ (totals[barring] > room) == 0)
        return np.asarray((totals <= self._bounds[:, None]).all(axis=0))


def _rows(model: Model) -> list[Row]:
    """Clauses and rows in one form. Rounded rows define nothing, so they keep to the features."""
    clauses = (clause.literals for clause in model.clauses if clause.literals)
    rows = [Row(tuple(-v for v in c), (1,) * len(c), len(c) - 1) for c in clauses]
    rows += shape_of(model).rows
    if any(row.in_range() is not row for row in rows):
        return [row.in_range() for row in rows if max(map(abs, row.literals)) <= model.n_features]
    return rows


def _bound(row: Row) -> int:
    """The row's bound once each negated literal is written as 1 - x."""
    return row.bound - sum(w for v, w in zip(row.literals, row.weights, strict=True) if v < 0)


def _signed_weights(rows: Sequence[Row], n_variables: int) -> csr_array:
    literals = np.array([v for row in rows for v in row.literals], np.int64)
    weights = np.array([w for row in rows for w in row.weights], float)
    starts = np.cumsum([0, *(len(row.literals) for row in rows)])
    cells = np.sign(literals) * weights, np.abs(literals) - 1, starts
    return csr_array(cells, (len(rows), n_variables))


def _depths(rows: Sequence[Row], last: Ints, model: Model) -> Ints:
    """By variable: 0 for a feature, else more than for all that its value is read from."""
    depths = (np.arange(model.n_variables + 1) > model.n_features).astype(np.int64)
    for r in np.argsort(last).tolist():
        if last[r] > model.n_features:
            inputs = [abs(v) for v in rows[r].literals if v != last[r]]
            depths[last[r]] = max(depths[last[r]], 1 + depths[inputs].max(initial=0))
    return depths


def _too_close(moves: Moves, limit: PairLimit, members: Flags) -> Flags:
    """Whether each move's result has a pair beyond the limit."""
    involved = np.union1d(moves.centre, moves.flips)
    involved = involved[members[involved]]
    places = np.full(len(members), len(involved))
    places[involved] = np.arange(len(involved))
    beyond = np.pad(np.triu(limit.measure.among(involved) > limit.limit, 1), (0, 1))
    return moves.pair_totals(places, (beyond | beyond.T)[:, :, None].astype(np.float64))[:, 0] > 0
