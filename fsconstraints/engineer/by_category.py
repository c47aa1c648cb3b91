"""Candidate formulas that use a category: aggregates, and a slope for each level."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.engineer.aggregates import Category
from fsconstraints.engineer.baseline import LinearBaseline
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import leading_directions, round_quantiles, standard
from fsconstraints.engineer.trees import COUNT, LOOKUP, MEAN, Operation, Tree, call

_LEVELS, _FEWEST_ROWS, _LONGEST_LABEL = 12, 20, 100
"""Only the commonest levels get a slope, and only those with enough rows and a short label."""
_SHRINKAGE = 10.0
"""Each level's slope is shrunk as if it had this many more rows with no slope."""
_OFFERED = 4


def relative_to_means(sample: SearchRows, names: Iterable[str]) -> Iterator[Tree]:
    """Yield each column's difference from its mean in each category, and its ratio to that mean."""
    for name in names:
        for key in sample.categories:
            yield from (call(op, name, call(MEAN, name, key)) for op in "-/")


def means_and_counts(sample: SearchRows, names: Sequence[str]) -> Iterator[Tree]:
    """Yield the plain aggregates of the categories that have too many levels for trees to order."""
    for key, category in sample.categories.items():
        if len(np.unique(category.codes)) > 3:
            yield from (call(COUNT, key), *(call(MEAN, name, key) for name in names))


def slopes(sample: SearchRows, factors: Sequence[Tree], baseline: LinearBaseline) -> list[Tree]:
    """Return the products of a factor and a number for each level that fit the residuals best."""
    levels = {key: own for key, c in sample.categories.items() if len(own := _common(c)) > 1}
    if not levels:
        return []
    block, signal = standard(sample.block(factors)), leading_directions(baseline.residuals)[:, 0]
    flags = {
        key: 1.0 * (own[:, None] == sample.categories[key].codes) for key, own in levels.items()
    }
    fits = np.array([_fits(block, own, signal) for own in flags.values()])
    found: list[Tree] = []
    for at in np.argsort(-fits, axis=None, kind="stable")[:_OFFERED].tolist():
        key, factor = list(flags)[at // len(factors)], at % len(factors)
        weights = baseline.new_coefficients(block[factor] * flags[key], signal, _SHRINKAGE)
        if len(weights) == 2:  # The model has the factor itself, so one slope is enough.
            weights -= weights[0]
        if largest := weights[np.abs(weights).argmax()]:
            labels = (sample.categories[key].labels[code] for code in levels[key])
            numbers = (np.round(weights / largest, 1) + 0.0).tolist()
            lookup = Operation(LOOKUP, (key,), tuple(sorted(zip(labels, numbers, strict=True))))
            found.append(call("*", _centred(sample, factors[factor]), lookup))
    return found


def _common(category: Category) -> Ints:
    """Return the codes of the levels that may have a slope of their own, commonest first."""
    sizes = np.bincount(category.codes + 1)[1:]
    common = np.argsort(-sizes, kind="stable")[: min(_LEVELS, (sizes >= _FEWEST_ROWS).sum())]
    return common[[len(category.labels[code]) <= _LONGEST_LABEL for code in common]]


def _fits(block: Floats, flags: Floats, signal: Floats) -> Floats:
    """Estimate how much of the signal each row of `block` explains by its slopes, beyond chance."""
    sizes = flags.sum(axis=1)
    means = block @ flags.T / sizes
    spreads = block**2 @ flags.T - means**2 * sizes
    products = (block * signal) @ flags.T - means * (flags @ signal)
    explained: Floats = (products**2 / (spreads + _SHRINKAGE)).sum(axis=1)
    return explained * len(signal) - 2 * len(flags)


def _centred(sample: SearchRows, factor: Tree) -> Tree:
    """Subtract about the median, so that the product does not stand in for the levels' means."""
    (middle,) = round_quantiles(sample.block([factor])[0], (0.5,))
    return call("-" if middle > 0 else "+", factor, abs(middle)) if middle else factor
