"""Short weighted sums of columns, which help models such as nearest neighbours and single trees."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.baseline import LinearBaseline
from fsconstraints.engineer.merit import above, doubt_of
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import LARGEST, rounded, z_scores
from fsconstraints.engineer.source_rules import Allowed
from fsconstraints.engineer.trees import Tree, call, tidy

_ADDENDS, _CLASSES, _SUM_EVIDENCE = 6, 3, 0.5


def weighted_sums(sample: SearchRows, beside: Sequence[Tree], allowed: Allowed) -> list[Tree]:
    """Return a short weighted sum of columns for the target, or one for each common class."""
    Y, found = sample.Y, list[Tree]()
    commonest = np.argsort(-Y.sum(axis=0), kind="stable")[:_CLASSES]
    known = sample.bare().design(beside)
    for target in [Y] if Y.shape[1] < 3 else [np.c_[1 - Y[:, k], Y[:, k]] for k in commonest]:
        weights = _sum_weights(sample, known, target, allowed, [*beside, *found])
        if len(weights) > 1:
            found.append(_written(weights))
    return found


def _sum_weights(
    sample: SearchRows, known: Floats, Y: Floats, allowed: Allowed, others: Sequence[Tree]
) -> dict[str, float]:
    """Return each chosen column's weight. The first two must be beyond chance."""
    names = [name for name, values in sample.values.items() if np.abs(values).max() < LARGEST]
    raw, by_chance = sample.block(names), math.log(sample.n_choices)
    block, picked = z_scores(raw, sample.n_train), list[int]()
    doubts = np.array([doubt_of(name, sample) for name in names])
    while True:
        baseline = LinearBaseline(np.vstack([known, block[picked]]), Y)
        least = _SUM_EVIDENCE if len(picked) > 1 else by_chance / (1 + len(picked))
        ranked = (at for at in above(baseline.evidence(block) - doubts, least) if at not in picked)
        fitting = (at for at in ranked if allowed([*others, *(names[j] for j in (*picked, at))]))
        if len(picked) == _ADDENDS or (best := next(fitting, None)) is None:
            weights = baseline.coefficients[1 + len(known) :, -1] / raw[picked].std(axis=1)
            return {names[at]: float(weight) for at, weight in zip(picked, weights, strict=True)}
        picked.append(best)


def _written(weights: dict[str, float]) -> Tree:
    """Write the sum as a tree, scaled so that the first column has the weight 1."""
    (first, unit), *rest = weights.items()
    total: Tree = first
    for name, weight in rest:
        term = tidy(call("*", rounded(abs(weight / unit), 2), name))
        total = call("+" if weight * unit > 0 else "-", total, term)
    return total
