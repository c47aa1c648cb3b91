"""How well a set of features predicts another column, which is what `reveals(column)` limits.

A cross-validated score can fall when a feature is added, so a set that scores too high says nothing
about the sets that contain it. The measure is therefore the best score among several parts of the
set: each member alone, its first two, first three... in one fixed order, and the whole. A part that
scores too high then rules out every set that has the same part, and the search can skip them all.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.association import DIGITS
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.encoding import Standard
from fsconstraints.data.splits import Design, make_folds
from fsconstraints.data.target import Target
from fsconstraints.dsl.logic import Revealing
from fsconstraints.evaluation.metrics import AUC, R2
from fsconstraints.evaluation.quick.sample import Sample
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.quick.trees import boost
from fsconstraints.runtime.parallel import one_blas_thread

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 6000, 1000, 20_000_000
_FEWEST_IN_A_CLASS = 20
"""The AUC of a rarer class is mostly chance."""
_LEADING = 16
"""Only so many features have a place in the fixed order, which bounds the fits for one set."""
_RANKING_FITS, _RANKING_COLUMNS = 8, 100


class ProxyScores:
    """Scores sets as predictors of one column, on the training rows. No part is fitted twice."""

    def __init__(self, dataset: Dataset, name: str) -> None:
        column, self._dataset = dataset.column(name), dataset
        self._itself = dataset.names.index(name) if name in dataset.names else None
        rows = dataset.train[np.isfinite(column.values[dataset.train])]
        distinct, codes = np.unique(column.values[rows], return_inverse=True)
        self.has_classes = bool(column.levels) or len(distinct) == 2
        if len(distinct) < 2:
            raise Error(f"{name} has fewer than two values in the training rows.")
        if len(rows) < 2 * _FEWEST_IN_A_CLASS:
            raise Error(f"{name} is known in only {len(rows)} training rows, too few for a model.")
        if self.has_classes and np.bincount(codes).max() < _FEWEST_IN_A_CLASS:
            raise Error(f"No value of {name} has {_FEWEST_IN_A_CLASS} rows. Merge rare values.")
        strata = codes if self.has_classes else np.zeros_like(codes)
        kept = _drawn(strata, len(dataset.names), dataset.random_state)
        self._rows, whole = rows[kept], dataset.design.take(rows[kept])
        values = np.asarray((codes if self.has_classes else column.values[rows])[kept], np.float64)
        self._target = Target(values, distinct if self.has_classes else None)
        common = np.where(np.bincount(strata)[strata] < _FEWEST_IN_A_CLASS, 0, strata + 1)
        self._design = Design(len(kept), common[kept], whole.groups, None, whole.copies)
        if not (folds := make_folds(self._design, 2, dataset.random_state))[0]:
            raise Error(f"The rows that have {name} cannot be split into folds: {folds[1]}.")
        self._scores: dict[tuple[int, ...], float] = {}

    def __call__(self, features: Sequence[int]) -> Iterator[Revealing]:
        """The parts of a set with their scores. Those that rule out the most sets come first."""
        order, chosen = self.leading, set(features)
        first = [j for j in order if j in chosen]
        for j in [*first, *sorted(chosen.difference(first))]:
            yield Revealing(self._score([j]), (j,), ())
        for end in range(2, len(first) + 1):
            skipped = tuple(j for j in order[: order.index(first[end - 1])] if j not in chosen)
            yield Revealing(self._score(first[:end]), tuple(first[:end]), skipped)
        if len(chosen) > max(len(first), 1):
            others = tuple(j for j in range(len(self._dataset.names)) if j not in chosen)
            yield Revealing(self._score(features), tuple(features), others)

    @functools.cached_property
    def leading(self) -> list[int]:
        """The features that tell most about the column, by their gain in trees.

        Most fits see a random half of the features, so that a perfect proxy does not hide the rest.
        """
        quick, rng = self._quick, np.random.default_rng(0)
        sample, growth = quick.sample, quick.growth._replace(columns=_RANKING_COLUMNS)
        barred = [*self._dataset.left_out, *[self._itself] * (self._itself is not None)]
        usable = sample.features[~np.isin(sample.features, np.array(barred, np.int64))]
        best, rows = np.zeros(len(sample.features)), np.arange(sample.n_rows)
        halves = (np.array_split(rng.permutation(usable), 2) for _ in range(_RANKING_FITS // 2))
        for part in filter(len, [usable, *(half for pair in halves for half in pair)]):
            columns, owners = sample.columns_of(part)
            _, gains = boost(
                sample.bins, columns, rows, len(rows), sample.Y, sample.weights, growth
            )
            best = np.maximum(best, np.bincount(owners, gains, len(best)))
        order: list[int] = usable[np.argsort(-best[usable], kind="stable")][:_LEADING].tolist()
        return order

    @functools.cached_property
    def _quick(self) -> QuickScores:
        dataset = self._dataset
        table, features = dataset.table.take(self._rows), np.arange(len(dataset.names))
        return QuickScores(
            Sample.of(table, self._target, self._design, None, features, dataset.random_state)
        )

    def _score(self, features: Sequence[int]) -> float:
        """The best of boosted trees, an additive model and least squares, on unseen rows."""
        if self._itself in features:
            return 1.0
        if (key := tuple(sorted(features))) not in self._scores:
            quick, sample = self._quick, self._quick.sample
            columns, _ = sample.columns_of(np.array(key, np.int64))
            straight, trees, curves, lines = self._straight(key), [], [], []
            for train, test in sample.folds:
                rows, Y, weights = np.r_[train, test], sample.Y[train], sample.weights[train]
                fitted = boost(sample.bins, columns, rows, len(train), Y, weights, quick.growth)
                trees.append(fitted[0])
                curves.append(quick.additive.predict(key, train, test))
                lines.append(straight[test] @ _least_squares(straight[train], Y))
            tested = np.concatenate([test for _, test in sample.folds])
            best = max(self._metric(tested, np.vstack(each)) for each in (trees, curves, lines))
            self._scores[key] = round(best, DIGITS)
        return self._scores[key]

    def _straight(self, features: Sequence[int]) -> Floats:
        """A constant and the numbers as they are, with gaps at the mean.

        Bins and shrunken curves would miss a small difference between two similar columns.
        """
        table = self._quick.sample.table
        block = table.block([j for j in features if not table.levels[j]])
        scores = Standard.fit(block).scores(block) if len(block) else block
        return np.vstack([np.ones(table.n_rows), scores]).T

    def _metric(self, rows: Ints, predicted: Floats) -> float:
        """R², or the AUC of the class that differs most from the rest. Never below chance."""
        sample = self._quick.sample
        if not self.has_classes:
            return max(0.0, R2.score(sample.Y[rows, 0], predicted[:, 0], None))
        scores = [0.5]
        for label, guess in zip(sample.classes, predicted.T, strict=True):
            own = self._target.values[rows] == label
            if not own.all() and (own.sum() >= _FEWEST_IN_A_CLASS or len(sample.classes) == 1):
                scores.append(AUC.score(own * 1.0, np.column_stack([-guess, guess]), None))
        return max(scores)


@one_blas_thread()
def _least_squares(X: Floats, Y: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(X.T @ X, X.T @ Y)[0])


def _drawn(strata: Ints, n_features: int, seed: int) -> Ints:
    """The rows to use of a long table. Rare classes keep all theirs, which does not bias an AUC."""
    most, sizes = max(min(_MOST_ROWS, _MOST_CELLS // n_features), _FEWEST_ROWS), np.bincount(strata)
    quota = most / max(int(np.count_nonzero(sizes >= _FEWEST_IN_A_CLASS)), 1)
    shares = np.ones(len(sizes)) if len(strata) <= most else quota / sizes
    return np.flatnonzero(np.random.default_rng(seed).random(len(strata)) < shares[strata])
