"""The pairs of features that a model's correlation limits keep apart."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.objective import RowStore


def clash_rows(model: Model) -> RowStore | None:
    """For each feature, on demand, the features that it clashes with."""
    limits = tuple(limit for limit, _ in model.checks if isinstance(limit, PairLimit))
    if not limits:
        return None
    if limits not in model.derived:
        members = [np.array(sorted(limit.members), np.int64) for limit in limits]
        compute = functools.partial(_clashes, model.n_features, limits, members)
        model.derived[limits] = RowStore(model.n_features, bool, compute)
    store: RowStore = model.derived[limits]
    return store


def cliques(store: RowStore, features: Iterable[int], among: Flags) -> Iterator[list[int]]:
    """Groups of mutually clashing features that cover every clash of `features` with `among`."""
    covered: dict[int, Flags] = {j: np.zeros_like(among) for j in features}
    for j, done in covered.items():
        neighbours = store.rows([j])[0] & among
        while (neighbours & ~done).any():
            clique, joinable = [j], neighbours.copy()
            while joinable.any():
                fresh = joinable & ~done
                clique.append(int((fresh if fresh.any() else joinable).argmax()))
                joinable &= store.rows(clique[-1:])[0]
            for member in covered.keys() & clique:
                covered[member][clique] = True
            yield clique


def _clashes(n: int, limits: Sequence[PairLimit], members: Sequence[Ints], rows: Ints) -> Flags:
    clashes = np.zeros((len(rows), n), bool)
    for limit, columns in zip(limits, members, strict=True):
        inside = np.flatnonzero(np.isin(rows, columns))
        clashes[np.ix_(inside, columns)] |= limit.measure.block(rows[inside], columns) > limit.limit
    clashes[np.arange(len(rows)), rows] = False
    return clashes
