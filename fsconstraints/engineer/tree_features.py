"""Features for tree models: differences, sums, ratios, products and aggregates by category.

Trees split on one column at a time, so they gain from a direction that cuts across columns. A
linear model's residuals do not show those, so quick boosted trees choose them by cross-validation.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.encoding import Bins
from fsconstraints.engineer.by_category import means_and_counts, relative_to_means
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import leading_directions
from fsconstraints.engineer.trees import (
    Operation,
    Tree,
    call,
    columns,
    numeric_columns,
)
from fsconstraints.evaluation.intervals import paired_z
from fsconstraints.evaluation.quick.sample import Sample
from fsconstraints.evaluation.quick.trees import BINS, Bytes, Growth, boost
from fsconstraints.runtime.clock import Clock

_PAIRED, _AVERAGED = 14, 8
"""So many of the columns that the trees use most are paired, and so many averaged by category."""
_TRIALS, _MOST = 12, 5
"""How many candidates are cross-validated, and how many of them may be kept."""
_LEAST_Z, _SURE_Z = 1.0, 3.0
"""The lead that a formula needs, in standard errors, and that which a doubtful column needs."""
_GROWTH = Growth(trees=40, depth=4, rate=0.15, penalty=10.0, columns=10**6)
_OUTPUTS = 4


def tree_features(
    sample: SearchRows,
    beside: Sequence[Tree],
    admissible: Callable[[Tree, Sequence[Tree]], bool],
    clock: Clock,
) -> list[Tree]:
    """Choose formulas that lower the trees' error, beside the columns and `beside`."""
    if any(map(sample.is_law, beside)):  # What is left is only the coarseness of the trees' steps.
        return []
    try:
        trees = _Trees(sample, beside)
    except Error:  # The rows have too few groups or times to be split once more.
        return []
    pool = [
        *_pairs(sample, trees.ranked[:_PAIRED]),
        *means_and_counts(sample, trees.ranked[:_AVERAGED]),
        *relative_to_means(sample, trees.ranked[:_AVERAGED]),
    ]
    pool = list(filter(sample.guard.is_smooth, pool))
    bins, chosen, tried = _binned(sample, pool), list[Tree](), set[int]()
    ranked = trees.ranking(bins)
    while len(chosen) < _MOST and len(tried) < _TRIALS and not clock.expired:
        fresh = (at for at in ranked.tolist() if at not in tried)
        if (at := next((at for at in fresh if admissible(pool[at], [*beside, *chosen])), -1)) < 0:
            break
        tried.add(at)
        if trees.add(pool[at]):
            chosen.append(pool[at])
            longer = list(_longer_sums(sample, pool[at], trees.ranked[:_PAIRED]))
            pool, bins = [*pool, *longer], np.vstack([bins, _binned(sample, longer)])
            ranked = trees.ranking(bins)
    return trees.still_needed(chosen)


def _pairs(sample: SearchRows, names: Sequence[str]) -> Iterator[Tree]:
    names = sorted(name for name in names if len(np.unique(sample.values[name])) > 2)
    for a, b in itertools.combinations(names, 2):
        if sample.are_alike(a, b):
            yield from (call("-", a, b), call("+", a, b))
        yield call("*", a, b)
        # For trees, a ratio and its inverse are the same feature. An unshifted divisor is shorter.
        top, bottom = (a, b) if sample.divisor(b) == b or sample.divisor(a) != a else (b, a)
        yield call("/", top, sample.divisor(bottom))


def _longer_sums(sample: SearchRows, tree: Tree, names: Sequence[str]) -> Iterator[Tree]:
    if isinstance(tree, Operation) and tree.op in "+-" and set(tree.args) <= sample.values.keys():
        for name in names:
            if name not in columns(tree) and sample.are_alike(str(tree.args[0]), name):
                yield from (call("+", tree, name), call("-", tree, name))


def _binned(sample: SearchRows, formulas: Sequence[Tree]) -> Bytes:
    block = sample.block(formulas)
    return np.nan_to_num(Bins.fit(block, BINS - 1)(block)).astype(np.uint8)


def _is_ahead(residuals: Floats, others: Floats, least: float) -> bool:
    return paired_z((np.square(others) - np.square(residuals)).sum(axis=1)) > least


class _Trees:
    """Cross-validated boosted trees on the sample's columns and on the formulas added so far."""

    def __init__(self, sample: SearchRows, formulas: Sequence[Tree]) -> None:
        features = np.arange(len(sample.table.values))
        quick = Sample.of(sample.table, sample.target, sample.design_of_rows, None, features, 0)
        self._sample, self._folds, self._Y = sample, quick.folds, quick.Y
        if quick.Y.shape[1] > _OUTPUTS:
            self._Y = quick.Y @ np.linalg.eigh(quick.Y.T @ quick.Y)[1][:, -_OUTPUTS:]
        used, owners = quick.columns_of(features)
        self._bins = quick.bins[used]
        n, every = len(self._Y), np.arange(len(used))
        _, gains = boost(self._bins, every, np.arange(n), n, self._Y, np.ones(n), _GROWTH)
        totals = np.bincount(owners, gains, len(features))
        names = np.array(list(sample.names.values()), object)[np.argsort(-totals, kind="stable")]
        self.ranked = [name for name in names if name in sample.values]
        """The columns that formulas may use, from the one that the trees gain most by."""
        self._bins = np.vstack([self._bins, _binned(sample, formulas)])
        self._tested = np.concatenate([test for _, test in self._folds])
        self._residuals = self._cross_validated(self._bins)

    def add(self, formula: Tree) -> bool:
        """Add the formula if it lowers the error, and tell whether it did.

        A strong column times noise can help binned trees too. So a formula must also beat itself
        with its weakest column shuffled, and by far with any column shuffled that may be noise.
        """
        sample, names = self._sample, set(numeric_columns(formula))
        residuals = self._residuals_with(sample, formula)
        needed = {max(names, key=self.ranked.index): _LEAST_Z} if len(columns(formula)) > 1 else {}
        needed |= dict.fromkeys(sorted(columns(formula) & sample.doubtful), _SURE_Z)
        if not _is_ahead(residuals, self._residuals, _LEAST_Z) or not all(
            _is_ahead(residuals, self._residuals_with(sample.shuffled(name), formula), least)
            for name, least in needed.items()
        ):
            return False
        self._bins, self._residuals = np.vstack([self._bins, _binned(sample, [formula])]), residuals
        return True

    def still_needed(self, added: Sequence[Tree]) -> list[Tree]:
        """Drop each of the added formulas that the later ones have made useless."""
        kept = list(added)
        for formula in added[:-1]:
            fewer = np.delete(self._bins, kept.index(formula) - len(kept), axis=0)
            if not _is_ahead(self._residuals, without := self._cross_validated(fewer), 0.0):
                self._bins, self._residuals = fewer, without
                kept.remove(formula)
        return kept

    def _residuals_with(self, sample: SearchRows, formula: Tree) -> Floats:
        return self._cross_validated(np.vstack([self._bins, _binned(sample, [formula])]))

    def ranking(self, candidates: Bytes) -> Ints:
        """Rank the candidates by how well the means of eight bins of each fit the residuals."""
        signal, fits = leading_directions(self._residuals).T, []
        for coarse in candidates[:, self._tested] // (BINS // 8):
            sizes = np.bincount(coarse) + _GROWTH.penalty
            fits.append(sum((np.bincount(coarse, each) ** 2 / sizes).sum() for each in signal))
        return np.argsort(-np.array(fits), kind="stable")

    def _cross_validated(self, bins: Bytes) -> Floats:
        """Return the residuals of the test rows of each fold in turn."""
        Y, found = self._Y, []
        for train, test in self._folds:
            rows, weights = np.r_[train, test], np.ones(len(train))
            fit = boost(bins, np.arange(len(bins)), rows, len(train), Y[train], weights, _GROWTH)
            found.append(Y[test] - fit[0])
        return np.concatenate(found)
