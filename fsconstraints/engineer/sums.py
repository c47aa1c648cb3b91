"""Short weighted sums of columns, which trees cannot form."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.head import Head
from fsconstraints.engineer.merit import rounded
from fsconstraints.engineer.sample import Sample
from fsconstraints.engineer.scaling import LARGEST, z_scores
from fsconstraints.engineer.trees import Tree, call, tidy

_TERMS, _CLASSES = 6, 3
_ENOUGH = 0.5


def weighted_sums(
    sample: Sample, beside: Sequence[Tree], allowed: Callable[[Sequence[Tree]], bool]
) -> list[Tree]:
    """One for the target or, of many classes, for each of the commonest against the rest."""
    Y, found = sample.Y, list[Tree]()
    commonest = np.argsort(-Y.sum(axis=0), kind="stable")[:_CLASSES]
    known = sample.bare().design(beside)
    for target in [Y] if Y.shape[1] < 3 else [np.c_[1 - Y[:, k], Y[:, k]] for k in commonest]:
        weights = _forward(sample, known, target, lambda names: allowed([*beside, *found, *names]))
        if len(weights) > 1:
            found.append(_written(weights))
    return found


def _forward(
    sample: Sample, known: Floats, Y: Floats, allowed: Callable[[Sequence[str]], bool]
) -> dict[str, float]:
    """Each column's weight, by forward selection. The first two must be beyond chance."""
    names = [name for name, values in sample.values.items() if np.abs(values).max() < LARGEST]
    raw = sample.block(names)
    block, picked, head = z_scores(raw, sample.n_train), list[int](), Head(known, Y)
    while len(picked) < _TERMS:
        evidence = head.evidence(block)
        evidence[picked] = 0
        least = _ENOUGH if len(picked) > 1 else math.log(sample.n_choices) / (1 + len(picked))
        order = np.argsort(-evidence, kind="stable")[: (evidence > least).sum()].tolist()
        fitting = (at for at in order if allowed([names[each] for each in (*picked, at)]))
        if (at := next(fitting, None)) is None:
            break
        picked.append(at)
        head = Head(np.vstack([known, block[picked]]), Y)
    weights = head.coefficients[1 + len(known) :, -1] / raw[picked].std(axis=1)
    return {names[at]: float(weight) for at, weight in zip(picked, weights, strict=True)}


def _written(weights: dict[str, float]) -> Tree:
    """Scaled so that the first column stands alone."""
    (first, unit), *rest = weights.items()
    total: Tree = first
    for name, weight in rest:
        term = tidy(call("*", rounded(abs(weight / unit), 3), name))
        total = call("+" if weight * unit > 0 else "-", total, term)
    return total
