"""Every valid set above a value, or the best so many of them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import search_for
from fsconstraints.solvers.kernel.state import Solutions
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective
from fsconstraints.solvers.packing.packing import SetPool


class SetListing(NamedTuple):
    pool: SetPool
    rest: float
    """No wanted set that is missing from the pool has a higher net value."""
    work: int


def list_sets(
    model: Model,
    objective: Objective,
    need: float,
    most: int,
    clock: Clock,
    work: float = math.inf,
    prices: Floats | None = None,
    floor: float = -math.inf,
    all_or_nothing: bool = False,
) -> SetListing:
    """The sets worth at least `floor`, and at least `need` net of their features' `prices`.

    Past `most` sets, those with the lowest net values give way or, with `all_or_nothing`, the
    listing ends empty. Prices are whole numbers, and end with a 0 for the padding.
    """
    n, width = model.n_features, max(1, shape_of(model).high)
    prices = np.zeros(n + 1) if prices is None else prices
    net_objective = replace(objective, linear=objective.linear - prices[:n])
    search = search_for(model, net_objective, need, climb=False)
    parts, nets, count = [SetPool(np.empty((0, width), np.int32), np.empty(0))], [np.empty(0)], 0
    rest = -math.inf
    for found in search.batches(clock, work):
        members = _members(found, n, width)
        value = found.value + prices[members].sum(axis=1)
        parts.append(SetPool(members, value).where(value >= floor))
        nets.append(found.value[value >= floor])
        count += len(nets[-1])
        if count > most and all_or_nothing:
            return SetListing(parts[0], math.inf, search.work)
        if count > most:
            net = np.concatenate(nets)
            kept = np.argpartition(-net, most // 2)[: most // 2]
            parts, nets, count = [SetPool.joined(parts).where(kept)], [net[kept]], len(kept)
            rest = float(nets[0].min())
            search.need = rest + 1
    return SetListing(SetPool.joined(parts), max(rest, search.bound), search.work)


def _members(found: Solutions, n: int, width: int) -> np.ndarray:
    variables, count = found.variables[: found.end[-1]], len(found.value)
    is_feature = variables < n
    sizes = np.add.reduceat(is_feature, found.end[:-1], dtype=np.int64)
    members = np.full((count, width), n, np.int32)
    members[np.arange(width) < sizes[:, None]] = variables[is_feature]
    return members
